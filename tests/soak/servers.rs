//! The control plane and the backends, and the faults that they suffer.

use std::{net::SocketAddr, process::Command, time::Duration};

use fastrand::Rng;
use futures::future::join_all;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufStream},
    net::TcpStream,
    time::{sleep, timeout},
};

use super::{
    history::{Event, Journal, SECOND, now},
    ledger::Ledger,
    nemesis::{Victim, outage},
};
use crate::support::{Cluster, Relay, Server, tool};

pub const API_SERVERS: [&str; 2] = ["kube-apiserver", "kube-apiserver-2"];

pub struct ControlPlane<'a> {
    pub cluster: &'a Cluster,
    pub ledger: &'a Ledger,
}

#[derive(Clone, Copy, Debug)]
pub enum ControlFault {
    Kill(Part),
    Pause(Part),
    Compact,
}

#[derive(Clone, Copy, Debug)]
pub enum Part {
    Etcd,
    /// The balancer goes on sending it every other connection.
    OneApiServer,
    BothApiServers,
}

impl Part {
    fn daemons(self, rng: &mut Rng) -> Vec<&'static str> {
        match self {
            Self::Etcd => vec!["etcd"],
            Self::OneApiServer => vec![API_SERVERS[rng.usize(..2)]],
            Self::BothApiServers => API_SERVERS.into(),
        }
    }
}

pub async fn output(command: &mut Command) -> Vec<u8> {
    let command = std::mem::replace(command, Command::new(""));
    let done = tokio::process::Command::from(command).output().await.unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    done.stdout
}

pub fn etcdctl(cluster: &Cluster) -> Command {
    let mut command = tool("etcdctl");
    command.args(["--endpoints", &cluster.address("etcd").to_string(), "--dial-timeout=60s", "--command-timeout=60s"]);
    command
}

impl ControlPlane<'_> {
    async fn script(&self, verb: &str, daemons: &[&str], rest: &[&str]) {
        join_all(daemons.iter().map(async |daemon| output(self.cluster.script(verb).arg(daemon).args(rest)).await))
            .await;
    }
}

impl Victim for ControlPlane<'_> {
    type Fault = ControlFault;
    const FAULTS: &'static [ControlFault] = &[
        ControlFault::Kill(Part::Etcd),
        ControlFault::Kill(Part::OneApiServer),
        ControlFault::Kill(Part::BothApiServers),
        ControlFault::Pause(Part::Etcd),
        ControlFault::Pause(Part::OneApiServer),
        ControlFault::Pause(Part::BothApiServers),
        ControlFault::Compact,
        ControlFault::Compact,
    ];

    fn name(&self) -> &str {
        "control-plane"
    }

    async fn suffer(&mut self, fault: ControlFault, rng: &mut Rng) {
        match fault {
            ControlFault::Kill(part) => self.script("restart", &part.daemons(rng), &[]).await,
            ControlFault::Pause(part) => {
                let daemons = part.daemons(rng);
                self.script("signal", &daemons, &["STOP"]).await;
                sleep(outage(rng)).await;
                self.script("signal", &daemons, &["CONT"]).await;
            }
            ControlFault::Compact => {
                let revision = self.ledger.catch_up().await;
                output(etcdctl(self.cluster).args(["compact", &revision.to_string()])).await;
            }
        }
    }
}

pub struct Backend<'a> {
    pub name: &'static str,
    pub server: Server,
    /// The operators' way to the server.
    relay: Relay,
    journal: &'a Journal,
}

#[derive(Clone, Copy, Debug)]
pub enum BackendFault {
    Kill,
    Pause,
    Blackhole,
    Refuse,
    Flush,
}

impl<'a> Backend<'a> {
    pub async fn start(name: &'static str, journal: &'a Journal) -> Self {
        let server = if name == "redis" { Server::redis().await } else { Server::memcached().await };
        Self { name, relay: Relay::to(server.address()), server, journal }
    }

    /// Its entry in the operator's config file.
    pub fn config(&self) -> Value {
        let url = self.server.url().replace(&self.server.address().to_string(), &self.relay.address.to_string());
        serde_json::json!({"name": self.name, "url": url, "namespaces": ["*"], "lockPrefixes": [format!("{}:", self.name)]})
    }
}

impl Victim for Backend<'_> {
    type Fault = BackendFault;
    const FAULTS: &'static [BackendFault] =
        &[BackendFault::Kill, BackendFault::Pause, BackendFault::Blackhole, BackendFault::Refuse, BackendFault::Flush];

    fn name(&self) -> &str {
        self.name
    }

    async fn suffer(&mut self, fault: BackendFault, rng: &mut Rng) {
        let since = now();
        match fault {
            BackendFault::Kill => self.server.process.kill(),
            BackendFault::Pause => self.server.process.pause(),
            BackendFault::Blackhole => self.relay.blackhole(),
            BackendFault::Refuse => self.relay.refuse(),
            BackendFault::Flush => self.server.flush().await,
        }
        if matches!(fault, BackendFault::Kill | BackendFault::Flush) {
            self.journal.record(Event::Wiped { backend: self.name.to_owned(), since });
        }
        sleep(outage(rng)).await;
        match fault {
            BackendFault::Kill => self.server.restart().await,
            BackendFault::Pause => self.server.process.resume(),
            _ => self.relay.heal(),
        }
    }
}

/// Now and then locks the backend's busy key directly, as a hand-written lock does. Never returns.
pub async fn stranger(backend: &str, server: SocketAddr, mut rng: Rng, journal: &Journal) {
    let lock = format!("{backend}:hot");
    // The key is taken for 3 s and trusted for 1 s, since memcached may end it almost 2 s early.
    let (request, won) = match backend {
        "redis" => (format!("SET {lock} stranger NX EX 3\r\n"), "+OK"),
        _ => (format!("add {lock} 0 3 8\r\nstranger\r\n"), "STORED"),
    };
    let take = async || {
        let mut stream = BufStream::new(TcpStream::connect(server).await?);
        stream.write_all(request.as_bytes()).await?;
        stream.flush().await?;
        stream.lines().next_line().await
    };
    loop {
        let asked = now();
        let has_key = matches!(timeout(Duration::from_secs(1), take()).await, Ok(Ok(Some(answer))) if answer == won);
        if has_key {
            journal.record(Event::Stranger { lock: lock.clone(), asked, until: asked + SECOND });
        }
        sleep(Duration::from_millis(if has_key { rng.u64(10_000..40_000) } else { rng.u64(20..200) })).await;
    }
}
