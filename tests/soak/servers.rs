//! The control plane and the backends, and the faults that they suffer.

use std::{fs, net::SocketAddr, process::Command, time::Duration};

use fastrand::Rng;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufStream},
    net::TcpStream,
    time::{sleep, timeout},
};

use super::{
    history::{Event, Journal, SECOND, now},
    nemesis::{Victim, outage},
};
use crate::support::{Cluster, Relay, Server, tool};

pub struct ControlPlane(pub Cluster);

#[derive(Clone, Copy, Debug)]
pub enum ControlFault {
    Kill(&'static str),
    Pause(&'static str),
    Compact,
}

async fn output(command: &mut Command) -> Vec<u8> {
    let command = std::mem::replace(command, Command::new(""));
    let done = tokio::process::Command::from(command).output().await.unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    done.stdout
}

impl ControlPlane {
    fn etcdctl(&self) -> Command {
        let port = fs::read_to_string(self.0.kubeconfig().with_file_name("etcd.port")).unwrap();
        let mut command = tool("etcdctl");
        command.args([
            "--endpoints",
            &format!("127.0.0.1:{}", port.trim()),
            "--dial-timeout=60s",
            "--command-timeout=60s",
        ]);
        command
    }
}

impl Victim for ControlPlane {
    type Fault = ControlFault;
    const FAULTS: &'static [ControlFault] = &[
        ControlFault::Kill("kube-apiserver"),
        ControlFault::Kill("etcd"),
        ControlFault::Pause("kube-apiserver"),
        ControlFault::Pause("etcd"),
        ControlFault::Compact,
        ControlFault::Compact,
    ];

    fn name(&self) -> &str {
        "control-plane"
    }

    async fn suffer(&mut self, fault: ControlFault, rng: &mut Rng) {
        match fault {
            ControlFault::Kill(daemon) => _ = output(self.0.script("restart").arg(daemon)).await,
            ControlFault::Pause(daemon) => {
                output(self.0.script("signal").args([daemon, "STOP"])).await;
                sleep(outage(rng)).await;
                output(self.0.script("signal").args([daemon, "CONT"])).await;
            }
            ControlFault::Compact => {
                // The write makes a revision that no earlier compaction has reached.
                let written = output(self.etcdctl().args(["put", "/soak", "", "-w", "json"])).await;
                let revision = serde_json::from_slice::<Value>(&written).unwrap()["header"]["revision"].to_string();
                output(self.etcdctl().args(["compact", &revision])).await;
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
