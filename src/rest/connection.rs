//! The one place where a Kubernetes client is built.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::{
    FutureExt,
    future::{BoxFuture, select_all},
};
use http::{HeaderValue, Uri, header::USER_AGENT, uri::Scheme};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{Config, client::ConfigExt};
use tokio::time::{Instant, sleep};
use tower::{BoxError, Service, ServiceBuilder, ServiceExt, service_fn};

use super::link::Link;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const KEEPALIVE_IDLE: Duration = Duration::from_secs(10);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(3);
const KEEPALIVE_RETRIES: u32 = 3;
/// When further attempts at one connection begin, if none has got through.
const FURTHER_ATTEMPTS_MS: [u64; 4] = [400, 800, 1600, 3200];

/// A client that sends each request once, at once, and notices a dead peer.
///
/// kube's own stack resends writes behind the caller's back, and cannot set `TCP_NODELAY`, without
/// which a hand-off takes more than three times as long.
pub fn connect(mut config: Config, link: &Arc<Link>) -> Result<kube::Client, kube::Error> {
    config.default_retry = false;
    // kube sends none, which leaves dlock nameless in audit logs.
    config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("dlock/", env!("CARGO_PKG_VERSION")))));
    if config.proxy_url.is_some() {
        return kube::Client::try_from(config);
    }
    let is_tls = config.cluster_url.scheme() == Some(&Scheme::HTTPS);
    let (tcp, tcp_link) = (tcp_connector(), Arc::clone(link));
    let tcp = service_fn(move |uri| timed(tcp.clone(), uri, Arc::clone(&tcp_link), false).boxed());
    let (tls, tls_link) = (config.rustls_https_connector_with_connector(tcp)?, Arc::clone(link));
    let connector = service_fn(move |uri: Uri| {
        first_to_connect(|| timed(tls.clone(), uri.clone(), Arc::clone(&tls_link), is_tls), tls_link.slack())
    });

    let new_pool =
        move || legacy::Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector.clone());
    let (pool, link) = (Arc::new(Mutex::new(new_pool())), Arc::clone(link));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service_fn(move |request| {
            let mut pool = pool.lock().unwrap_or_else(PoisonError::into_inner);
            if link.take_suspicion() {
                *pool = new_pool();
            }
            pool.request(request)
        });
    Ok(kube::Client::new(service, config.default_namespace))
}

fn tcp_connector() -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp.set_keepalive(Some(KEEPALIVE_IDLE));
    tcp.set_keepalive_interval(Some(KEEPALIVE_INTERVAL));
    tcp.set_keepalive_retries(Some(KEEPALIVE_RETRIES));
    #[cfg(target_os = "linux")]
    tcp.set_tcp_user_timeout(Some(KEEPALIVE_IDLE + KEEPALIVE_INTERVAL * KEEPALIVE_RETRIES));
    tcp
}

async fn timed<C: Service<Uri>>(
    connector: C,
    uri: Uri,
    link: Arc<Link>,
    is_tls: bool,
) -> Result<C::Response, C::Error> {
    let began = Instant::now();
    connector.oneshot(uri).await.inspect(|_| link.note_handshake(began.elapsed(), is_tls))
}

/// A frozen API server behind a load balancer takes connections and never completes a handshake. A further attempt
/// may reach another server.
fn first_to_connect<F: Future + Send + 'static>(
    attempt: impl Fn() -> F,
    slack: Duration,
) -> BoxFuture<'static, F::Output> {
    let further = FURTHER_ATTEMPTS_MS.map(|after| {
        let attempt = attempt();
        sleep(Duration::from_millis(after) + slack).then(|()| attempt).boxed()
    });
    select_all([attempt().boxed()].into_iter().chain(further)).map(|(connected, ..)| connected).boxed()
}
