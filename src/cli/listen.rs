//! The listening sockets of the operator and the gateway.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
};

use socket2::SockRef;
use tokio::net::{TcpListener, TcpSocket};

const BACKLOG: u32 = 1024;

/// Writes out `:PORT`, which is short for `[::]:PORT`.
pub fn with_host(address: &str) -> String {
    if address.starts_with(':') { format!("[::]{address}") } else { address.to_owned() }
}

/// Listens on `HOST:PORT`. The host `[::]` is every address that the machine has, of IPv4 and of IPv6.
pub async fn bind(address: &str) -> io::Result<TcpListener> {
    match address.parse::<SocketAddr>() {
        Ok(address) if address.ip() == Ipv6Addr::UNSPECIFIED => bind_everywhere(address).await,
        _ => TcpListener::bind(address).await,
    }
}

async fn bind_everywhere(address: SocketAddr) -> io::Result<TcpListener> {
    // A kernel without IPv6 refuses the socket itself.
    let Ok(socket) = TcpSocket::new_v6() else {
        return TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await;
    };
    // The default is a setting of the machine.
    SockRef::from(&socket).set_only_v6(false)?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
