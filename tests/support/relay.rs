//! Network faults in front of any TCP server.

use std::net::{Ipv4Addr, SocketAddr};

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
};

use super::free_port;

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Up,
    Silent,
    Refusing,
}

/// Passes TCP connections on to a server until it is told to fail, or is dropped.
pub struct Relay {
    pub address: SocketAddr,
    server: watch::Sender<SocketAddr>,
    link: watch::Sender<Link>,
    listening: watch::Receiver<bool>,
}

/// Runs `task` on its own thread, so that a test that blocks does not stall it.
pub(super) fn in_background<F: Future<Output = ()>>(task: impl FnOnce() -> F + Send + 'static) {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    std::thread::spawn(move || runtime.enable_all().build().unwrap().block_on(task()));
}

impl Relay {
    pub fn to(server: SocketAddr) -> Self {
        let address = (Ipv4Addr::LOCALHOST, free_port()).into();
        let (link, changes) = watch::channel(Link::Up);
        let (report, listening) = watch::channel(false);
        let (server, target) = watch::channel(server);
        in_background(move || serve(address, target, changes, report));
        let relay = Self { address, server, link, listening };
        relay.heal();
        relay
    }

    /// Passes nothing more, with sockets open. As on a real network, `heal` delivers it late.
    pub fn blackhole(&self) {
        self.set(Link::Silent);
    }

    /// Closes every connection and refuses new ones.
    pub fn refuse(&self) {
        self.set(Link::Refusing);
    }

    /// Sends new connections to another server and leaves the open ones, as a Service does.
    pub fn redirect(&self, server: SocketAddr) {
        self.server.send_replace(server);
    }

    pub fn heal(&self) {
        self.set(Link::Up);
    }

    fn set(&self, link: Link) {
        self.link.send_replace(link);
        while *self.listening.borrow() == (link == Link::Refusing) {
            self.listening.has_changed().expect("the relay runs");
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }
}

async fn serve(
    address: SocketAddr,
    server: watch::Receiver<SocketAddr>,
    mut link: watch::Receiver<Link>,
    listening: watch::Sender<bool>,
) {
    while link.wait_for(|now| *now != Link::Refusing).await.is_ok() {
        let listener = TcpListener::bind(address).await.unwrap();
        listening.send_replace(true);
        let mut connections = tokio::task::JoinSet::new();
        let for_connections = link.clone();
        loop {
            tokio::select! {
                Ok((client, _)) = listener.accept() => {
                    connections.spawn(pass_on(client, *server.borrow(), for_connections.clone()));
                }
                Some(_) = connections.join_next() => {}
                _ = link.wait_for(|now| *now == Link::Refusing) => break,
            }
        }
        drop(listener);
        connections.shutdown().await;
        listening.send_replace(false);
        if link.has_changed().is_err() {
            return;
        }
    }
}

async fn pass_on(mut client: TcpStream, server: SocketAddr, mut link: watch::Receiver<Link>) -> std::io::Result<()> {
    let mut copy = std::pin::pin!(async {
        let mut server = TcpStream::connect(server).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        copy_bidirectional(&mut client, &mut server).await.map(drop)
    });
    while link.wait_for(|now| *now == Link::Up).await.is_ok() {
        tokio::select! {
            biased;
            changed = link.changed() => if changed.is_err() { break },
            result = &mut copy => return result,
        }
    }
    Ok(())
}
