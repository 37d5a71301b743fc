//! The one place where a Kubernetes client is built.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::{
    FutureExt, TryFutureExt,
    future::{BoxFuture, select_all},
};
use http::{
    HeaderValue, Request, Uri,
    header::{AUTHORIZATION, USER_AGENT},
    uri::Scheme,
};
use hyper_util::client::legacy::connect::Connect;
use kube::client::{Body, ConfigExt};
use tokio::time::{Instant, sleep};
use tower::{BoxError, ServiceBuilder, ServiceExt, service_fn};

use super::{link::Link, pool::Pool};
use crate::login::{Credential, Login, Protocols, Route};

/// When further attempts at one connection begin, if none has got through.
const FURTHER_ATTEMPTS_MS: [u64; 4] = [400, 800, 1600, 3200];

/// A client that sends each request once and at once. kube's own resends writes behind the caller's back.
pub fn connect(
    Login { mut config, route, credentials }: Login,
    protocols: Protocols,
    link: &Arc<Link>,
) -> Result<kube::Client, kube::Error> {
    // kube sends none, which leaves dlock nameless in audit logs.
    config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("dlock/", env!("CARGO_PKG_VERSION")))));
    // kube still has the `gcp` provider that kubectl has dropped.
    let has_old_provider = config.auth_info.auth_provider.as_ref().is_some_and(|provider| provider.name != "oidc");
    let old_provider = if has_old_provider { config.auth_layer()? } else { None };

    let (link, pool) = (Arc::clone(link), Arc::new(Mutex::new(None)));
    let send = move |mut request: Request<Body>| {
        let credential = credentials.current();
        if let Some(authorization) = credential.authorization.clone() {
            request.headers_mut().entry(AUTHORIZATION).or_insert(authorization);
        }
        route.prepare(&mut request);
        let mut pool = pool.lock().unwrap_or_else(PoisonError::into_inner);
        // A connection keeps the certificate that it began with.
        let is_suspect = link.take_suspicion();
        pool.take_if(|(_, first): &mut (_, Arc<Credential>)| is_suspect || !first.has_certificate_of(&credential));
        pool.get_or_insert_with(|| (new_pool(&route, &credential, protocols, &link), credential)).0.send(request)
    };
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(old_provider)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service_fn(send);
    Ok(kube::Client::new(service, config.default_namespace))
}

fn new_pool(
    route: &Route,
    credential: &Credential,
    protocols: Protocols,
    link: &Arc<Link>,
) -> Pool<impl Connect + Clone + Send + Sync + use<>> {
    let (link, transport_link) = (Arc::clone(link), Arc::clone(link));
    let secure = route
        .connector(credential.certificate.clone(), protocols, move |took| transport_link.note_handshake(took, false));
    let connector = service_fn(move |uri: Uri| {
        let attempt = || {
            let (connecting, link) = (secure.clone().oneshot(uri.clone()).boxed(), Arc::clone(&link));
            let is_tls = uri.scheme() == Some(&Scheme::HTTPS);
            async move {
                let began = Instant::now();
                connecting.inspect_ok(|_| link.note_handshake(began.elapsed(), is_tls)).await
            }
        };
        first_to_connect(attempt, link.slack())
    });
    Pool::new(connector, protocols)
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
