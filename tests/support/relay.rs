//! Network faults in front of any TCP server.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::{mpsc, watch},
    time::{Instant, sleep_until},
};

use super::free_port;

const CHUNK_BYTES: usize = 16 * 1024;
/// Bounded, so that a reader that stalls still slows its sender.
const CHUNKS_UNDER_WAY: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Up,
    Silent,
    Refusing,
}

/// Passes TCP connections on to a server until it is told to fail, or is dropped.
pub struct Relay {
    pub address: SocketAddr,
    servers: watch::Sender<Vec<SocketAddr>>,
    delay: watch::Sender<Duration>,
    link: watch::Sender<Link>,
    listening: watch::Receiver<bool>,
    accepted: Arc<AtomicUsize>,
}

/// Runs `task` on its own thread, so that a test that blocks does not stall it.
pub(super) fn in_background<F: Future<Output = ()>>(task: impl FnOnce() -> F + Send + 'static) {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    std::thread::spawn(move || runtime.enable_all().build().unwrap().block_on(task()));
}

impl Relay {
    pub fn to(server: SocketAddr) -> Self {
        Self::round_robin(vec![server])
    }

    /// Gives each new connection to the next server, with no regard to its health.
    pub fn round_robin(servers: Vec<SocketAddr>) -> Self {
        let address = (Ipv4Addr::LOCALHOST, free_port()).into();
        let (link, changes) = watch::channel(Link::Up);
        let (report, listening) = watch::channel(false);
        let (servers, targets) = watch::channel(servers);
        let (delay, latency) = watch::channel(Duration::ZERO);
        let relay = Self { address, servers, delay, link, listening, accepted: Arc::default() };
        let accepted = Arc::clone(&relay.accepted);
        in_background(move || serve(address, targets, latency, changes, report, accepted));
        relay.heal();
        relay
    }

    /// How many connections it has taken.
    pub fn connections(&self) -> usize {
        self.accepted.load(Ordering::SeqCst)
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
        self.servers.send_replace(vec![server]);
    }

    /// From now on, each byte and hang-up arrives this late. As on a long line, the delays overlap and do not add up.
    /// Only TCP's own handshake is spared.
    pub fn delay(&self, each_way: Duration) {
        self.delay.send_replace(each_way);
    }

    /// Undoes `blackhole`, `refuse` and `delay`.
    pub fn heal(&self) {
        self.delay(Duration::ZERO);
        self.set(Link::Up);
    }

    fn set(&self, link: Link) {
        self.link.send_replace(link);
        while *self.listening.borrow() == (link == Link::Refusing) {
            self.listening.has_changed().expect("the relay runs");
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

async fn serve(
    address: SocketAddr,
    servers: watch::Receiver<Vec<SocketAddr>>,
    delay: watch::Receiver<Duration>,
    mut link: watch::Receiver<Link>,
    listening: watch::Sender<bool>,
    accepted: Arc<AtomicUsize>,
) {
    while link.wait_for(|now| *now != Link::Refusing).await.is_ok() {
        let listener = TcpListener::bind(address).await.unwrap();
        listening.send_replace(true);
        let mut connections = tokio::task::JoinSet::new();
        let for_connections = link.clone();
        loop {
            tokio::select! {
                Ok((client, _)) = listener.accept() => {
                    let servers = servers.borrow();
                    let server = servers[accepted.fetch_add(1, Ordering::SeqCst) % servers.len()];
                    connections.spawn(pass_on(client, server, delay.clone(), for_connections.clone()));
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

async fn pass_on(
    mut client: TcpStream,
    server: SocketAddr,
    delay: watch::Receiver<Duration>,
    mut link: watch::Receiver<Link>,
) -> io::Result<()> {
    let mut copy = std::pin::pin!(async {
        let mut server = TcpStream::connect(server).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
        tokio::try_join!(carry(from_client, to_server, &delay), carry(from_server, to_client, &delay)).map(drop)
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

/// One direction of a connection. It reads on while earlier bytes wait out their delay.
async fn carry(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, delay: &watch::Receiver<Duration>) -> io::Result<()> {
    let (line, mut under_way) = mpsc::channel(CHUNKS_UNDER_WAY);
    let reading = async {
        let mut buffer = vec![0; CHUNK_BYTES];
        loop {
            let read = from.read(&mut buffer).await.map(|count| buffer[..count].to_vec());
            let is_last = !read.as_ref().is_ok_and(|bytes| !bytes.is_empty());
            let due = Instant::now() + *delay.borrow();
            if line.send((due, read)).await.is_err() || is_last {
                return Ok(());
            }
        }
    };
    let writing = async {
        while let Some((due, read)) = under_way.recv().await {
            // Even a timer that is due costs up to a millisecond.
            if due > Instant::now() {
                sleep_until(due).await;
            }
            match read? {
                bytes if bytes.is_empty() => break,
                bytes => to.write_all(&bytes).await?,
            }
        }
        to.shutdown().await
    };
    tokio::try_join!(reading, writing).map(drop)
}
