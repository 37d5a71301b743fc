//! A proxy that speaks HTTP, HTTPS and SOCKS5 on one port. Every host name leads to this machine.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use base64::{Engine, prelude::BASE64_STANDARD};
use rustls::ServerConfig;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;

const TLS_HANDSHAKE: u8 = 22;
const SOCKS5: u8 = 5;

pub struct ForwardProxy {
    pub address: SocketAddr,
    rules: Arc<Rules>,
    _serving: JoinSet<()>,
}

struct Rules {
    /// `USER:PASSWORD`, if one is asked for.
    login: Option<String>,
    was_used: AtomicBool,
}

impl ForwardProxy {
    pub async fn start(tls: Arc<ServerConfig>, login: Option<String>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, rules) = (listener.local_addr().unwrap(), Arc::new(Rules { login, was_used: false.into() }));
        let (mut serving, shared) = (JoinSet::new(), Arc::clone(&rules));
        serving.spawn(async move {
            loop {
                let (client, _) = listener.accept().await.unwrap();
                tokio::spawn(Arc::clone(&shared).serve(client, TlsAcceptor::from(Arc::clone(&tls))));
            }
        });
        Self { address, rules, _serving: serving }
    }

    /// Whether it has let a client through.
    pub fn was_used(&self) -> bool {
        self.rules.was_used.load(Ordering::SeqCst)
    }
}

impl Rules {
    async fn serve(self: Arc<Self>, client: TcpStream, tls: TlsAcceptor) -> io::Result<()> {
        let mut first = [0];
        client.peek(&mut first).await?;
        match first[0] {
            TLS_HANDSHAKE => self.http(tls.accept(client).await?).await,
            SOCKS5 => self.socks(client).await,
            _ => self.http(client).await,
        }
    }

    /// Like most proxies, it opens a tunnel only for TLS.
    async fn http(&self, client: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        let (mut client, mut head) = (BufReader::new(client), String::new());
        while client.read_line(&mut head).await? > 2 {}
        if self
            .login
            .as_ref()
            .is_some_and(|login| !head.contains(&format!(": Basic {}\r", BASE64_STANDARD.encode(login))))
        {
            return client.write_all(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n").await;
        }
        let target: http::Uri = head.split(' ').nth(1).unwrap_or_default().parse().map_err(io::Error::other)?;
        let mut server = self.connect(target.port_u16().ok_or(io::ErrorKind::InvalidInput)?).await?;
        if head.starts_with("CONNECT ") {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            if client.fill_buf().await?.first() != Some(&TLS_HANDSHAKE) {
                return Ok(());
            }
        } else {
            server.write_all(head.as_bytes()).await?;
        }
        copy_bidirectional(&mut client, &mut server).await.map(drop)
    }

    async fn socks(&self, mut client: TcpStream) -> io::Result<()> {
        let counted = async |client: &mut TcpStream| {
            let mut bytes = vec![0; client.read_u8().await?.into()];
            client.read_exact(&mut bytes).await.map(|_| String::from_utf8_lossy(&bytes).into_owned())
        };
        let _version_and_methods = (client.read_u8().await?, counted(&mut client).await?);
        client.write_all(&[SOCKS5, if self.login.is_some() { 2 } else { 0 }]).await?;
        if let Some(login) = &self.login {
            let (_, user, password) =
                (client.read_u8().await?, counted(&mut client).await?, counted(&mut client).await?);
            if *login != format!("{user}:{password}") {
                return client.write_all(&[1, 1]).await;
            }
            client.write_all(&[1, 0]).await?;
        }
        let has_name = client.read_u32().await? & 0xff == 3;
        if has_name { counted(&mut client).await.map(drop) } else { client.read_u32().await.map(drop) }?;
        let mut server = self.connect(client.read_u16().await?).await?;
        client.write_all(&[SOCKS5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
        copy_bidirectional(&mut client, &mut server).await.map(drop)
    }

    async fn connect(&self, port: u16) -> io::Result<TcpStream> {
        self.was_used.store(true, Ordering::SeqCst);
        TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await
    }
}
