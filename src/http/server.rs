//! Listening, and stopping without stranding a waiter.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use axum_server::{Handle, Server, tls_rustls::RustlsAcceptor};
use hyper_util::rt::TokioTimer;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpListener;

use super::{gateway::Gateway, limits::HEAD_TIMEOUT, router::router, tls::TlsFiles};

/// Longer than any request takes once the waiting ones have been turned away.
const DRAINING: Duration = Duration::from_secs(20);
/// A caller whose machine vanishes leaves the queue after about 20 s.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(10)).with_interval(Duration::from_secs(3)).with_retries(3);

/// Serves until `stop`, then answers the requests under way.
pub(crate) async fn serve(
    gateway: Gateway,
    listener: TcpListener,
    tls: Option<TlsFiles>,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    let tls = match tls {
        Some(files) => Some(files.load().await?),
        None => None,
    };
    // Accepted sockets inherit both.
    SockRef::from(&listener).set_tcp_nodelay(true)?;
    SockRef::from(&listener).set_tcp_keepalive(&KEEPALIVE)?;
    let address = listener.local_addr()?;
    tracing::info!("listening on {}://{address}", if tls.is_some() { "https" } else { "http" });
    if tls.is_none() && !address.ip().is_loopback() {
        tracing::warn!("callers' tokens cross the network in the clear: set --tls-cert and --tls-key");
    }

    let (gateway, handle) = (Arc::new(gateway), Handle::new());
    let app = router(gateway.clone()).into_make_service_with_connect_info::<SocketAddr>();
    let mut server = Server::<SocketAddr>::from_listener(listener).handle(handle.clone()).http1_only();
    server.http_builder().http1().timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
    let serving = async {
        let Some((config, reloading)) = tls else { return server.serve(app).await };
        tokio::select! {
            served = server.acceptor(RustlsAcceptor::new(config)).serve(app) => served,
            () = reloading => Ok(()),
        }
    };
    let stopping = async {
        stop.await;
        tracing::info!("stopping");
        gateway.stop();
        handle.graceful_shutdown(Some(DRAINING));
        Ok(())
    };
    tokio::try_join!(serving, stopping).map(drop)
}
