//! Making a connection: TCP, a proxy if there is one, and TLS.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use http::{Request, Uri, header::PROXY_AUTHORIZATION, uri::Scheme};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::{
    client::legacy::connect::{
        Connected, Connection, HttpConnector,
        proxy::{SocksV5, Tunnel},
    },
    rt::TokioIo,
};
use rustls::{ClientConfig, pki_types::ServerName, sign::CertifiedKey};
use tokio::{
    net::TcpStream,
    time::{Instant, sleep},
};
use tower::{BoxError, ServiceExt, service_fn, util::BoxCloneSyncService};

use super::{
    error::Error,
    proxy::Proxy,
    tls::{self, Trust},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const KEEPALIVE_IDLE: Duration = Duration::from_secs(10);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(3);
const KEEPALIVE_RETRIES: u32 = 3;
/// The head start of a direct connection over an optional proxy.
const HEAD_START: Duration = Duration::from_millis(300);

type Socket = MaybeHttpsStream<TokioIo<TcpStream>>;

/// A way to a server, before TLS with it.
pub struct Transport {
    socket: Socket,
    /// Whether it ends at a proxy that takes whole requests.
    is_forwarded: bool,
}

/// The versions of HTTP that a connection offers in its TLS handshake.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocols {
    /// Only HTTP/1.1.
    Http1,
    /// HTTP/2 and HTTP/1.1.
    Both,
}

/// The way to one server: whom to trust, and which proxy to use.
#[derive(Clone)]
pub struct Route {
    tls: ClientConfig,
    server_name: Option<ServerName<'static>>,
    proxy: Option<Proxy>,
}

impl Route {
    pub(crate) fn new(trust: Trust, server_name: Option<&str>, proxy: Option<Proxy>) -> Result<Self, Error> {
        let server_name = server_name.map(|name| ServerName::try_from(name.to_owned())).transpose();
        let server_name = server_name.map_err(|_| Error::Settings("tls-server-name is not a host name".to_owned()))?;
        Ok(Self { tls: tls::client_config(trust).map_err(Error::Settings)?, server_name, proxy })
    }

    /// Connections that show `certificate`. `on_transport` learns how long each took before its TLS began.
    pub fn connector(
        &self,
        certificate: Option<Arc<CertifiedKey>>,
        protocols: Protocols,
        on_transport: impl Fn(Duration) + Clone + Send + Sync + 'static,
    ) -> HttpsConnector<BoxCloneSyncService<Uri, Transport, BoxError>> {
        let route = Self { tls: tls::showing(&self.tls, certificate), ..self.clone() };
        let inner = route.clone();
        route.secure(
            protocols,
            BoxCloneSyncService::new(service_fn(move |target| {
                let (began, on_transport) = (Instant::now(), on_transport.clone());
                inner.transport(target).inspect_ok(move |_| on_transport(began.elapsed()))
            })),
        )
    }

    /// Adds the proxy's password to a request that the proxy reads.
    pub fn prepare<B>(&self, request: &mut Request<B>) {
        let reader = self.proxy.as_ref().filter(|proxy| is_forwarded(proxy, request.uri()));
        let password = reader.and_then(|proxy| proxy.way.basic_auth());
        request.headers_mut().extend(password.map(|password| (PROXY_AUTHORIZATION, password.clone())));
    }

    fn transport(&self, target: Uri) -> BoxFuture<'static, Result<Transport, BoxError>> {
        let direct = tcp_connector().oneshot(target.clone()).map_err(BoxError::from);
        let direct = direct.map_ok(|socket| Transport { socket: socket.into(), is_forwarded: false });
        let Some(proxy) = self.proxy.clone() else { return direct.boxed() };
        let is_optional = proxy.is_optional;
        let proxied = by_way_of(proxy, self.secure(Protocols::Http1, tcp_connector()), target).boxed();
        if !is_optional {
            return proxied;
        }
        let proxied = sleep(HEAD_START).then(|()| proxied).boxed();
        futures::future::select_ok([direct.boxed(), proxied]).map_ok(|(transport, _)| transport).boxed()
    }

    fn secure<C>(&self, protocols: Protocols, connector: C) -> HttpsConnector<C> {
        let builder = HttpsConnectorBuilder::new().with_tls_config(self.tls.clone()).https_or_http();
        let builder = match self.server_name.clone() {
            Some(name) => builder.with_server_name_resolver(FixedServerNameResolver::new(name)),
            None => builder,
        };
        match protocols {
            Protocols::Http1 => builder.enable_http1().wrap_connector(connector),
            Protocols::Both => builder.enable_all_versions().wrap_connector(connector),
        }
    }
}

/// As in Go, an HTTPS proxy is trusted by the same rules as the server.
async fn by_way_of(proxy: Proxy, secure: HttpsConnector<HttpConnector>, target: Uri) -> Result<Transport, BoxError> {
    let (url, is_forwarded) = (proxy.way.uri().clone(), is_forwarded(&proxy, &target));
    let socket = if proxy.is_socks() {
        // Made beforehand, because the SOCKS client hides why a connection failed.
        let mut socket = Some(tcp_connector().oneshot(url.clone()).await?);
        let connected = service_fn(move |_| std::future::ready(socket.take().ok_or(io::ErrorKind::NotConnected)));
        let socks = SocksV5::new(url, connected);
        match proxy.way.raw_auth() {
            Some((user, password)) => socks.with_auth(user.to_owned(), password.to_owned()).oneshot(target).await?,
            None => socks.oneshot(target).await?,
        }
        .into()
    } else if is_forwarded {
        secure.oneshot(url).await?
    } else {
        let tunnel = Tunnel::new(url, secure);
        match proxy.way.basic_auth() {
            Some(password) => tunnel.with_auth(password.clone()).oneshot(target).await?,
            None => tunnel.oneshot(target).await?,
        }
    };
    Ok(Transport { socket, is_forwarded })
}

/// Most HTTP proxies open tunnels only for TLS.
fn is_forwarded(proxy: &Proxy, target: &Uri) -> bool {
    !proxy.is_socks() && target.scheme() == Some(&Scheme::HTTP)
}

/// Without `TCP_NODELAY` a hand-off takes more than three times as long.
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

impl Connection for Transport {
    fn connected(&self) -> Connected {
        self.socket.connected().proxy(self.is_forwarded)
    }
}

impl Read for Transport {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: ReadBufCursor<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(cx, buffer)
    }
}

impl Write for Transport {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
