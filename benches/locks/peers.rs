//! One client of each contender: it takes a lock, holds it briefly, releases it, and asks again at once.

#![allow(clippy::async_yields_async, reason = "acquiring gives the future that releases")]

use std::{
    io::Write,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    task::spawn_blocking,
    time::sleep,
};

use crate::{
    stage::{Room, Stage, now},
    support::{Process, Run, Server, repository, tool},
};

pub const HOLD: Duration = Duration::from_millis(5);

/// The moments of one turn.
#[derive(Clone, Copy)]
pub struct Turn {
    pub asked: f64,
    pub granted: f64,
    pub released: f64,
}

/// Takes turns until `end`. `acquire` gives the future that releases.
async fn take_turns<F: Future>(end: f64, mut acquire: impl AsyncFnMut() -> F) -> Vec<Turn> {
    let mut turns = Vec::new();
    while now() < end {
        let asked = now();
        let release = acquire().await;
        let granted = now();
        // tokio's timer would add a millisecond.
        spawn_blocking(|| thread::sleep(HOLD)).await.unwrap();
        turns.push(Turn { asked, granted, released: now() });
        release.await;
    }
    turns
}

pub async fn dlock(room: &Room, end: f64) -> Vec<Turn> {
    let client = room.client();
    let acquire = async || {
        let guard = client.lock("contended").await.unwrap();
        async { guard.release().await.unwrap() }
    };
    take_turns(end, acquire).await
}

pub fn etcdctl_lock(stage: &Stage) -> Command {
    let mut command = tool("etcdctl");
    command.args(["--endpoints", &stage.etcd(), "lock", "bench"]);
    command
}

/// Each turn is a process, which prints a line when it holds and releases on SIGINT.
pub async fn etcdctl(stage: &Stage, end: f64) -> Vec<Turn> {
    let acquire = async || {
        let mut child = tokio::process::Command::from(etcdctl_lock(stage)).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        lines.next_line().await.unwrap().expect("etcdctl prints its key");
        async move {
            kill_process(Pid::from_raw(child.id().unwrap() as i32).unwrap(), Signal::INT).unwrap();
            child.wait().await.unwrap();
            drop(lines);
        }
    };
    take_turns(end, acquire).await
}

/// `SET NX`, tried every millisecond, and a release that checks the owner.
pub async fn redis(server: &Server, end: f64) -> Vec<Turn> {
    let mut link = redis::Client::open(server.url()).unwrap().get_multiplexed_async_connection().await.unwrap();
    let owner = fastrand::u64(..);
    let unlock = &redis::Script::new("if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end");
    let acquire = async || {
        let mut set = redis::cmd("SET");
        set.arg("bench").arg(owner).arg(&["NX", "PX", "30000"]);
        while !set.query_async::<bool>(&mut link).await.unwrap() {
            sleep(Duration::from_millis(1)).await;
        }
        let mut link = link.clone();
        async move { unlock.key("bench").arg(owner).invoke_async::<()>(&mut link).await.unwrap() }
    };
    take_turns(end, acquire).await
}

/// A client in benches/peers. Its arguments are `defaults` or `fastest`, a namespace, a lock and the seconds
/// to hold it. It prints `ready`, reads the time at which to stop, and prints each [`Turn`] as three numbers.
pub struct Program(Process);

impl Program {
    pub fn sherlock(room: &Room, setting: &str) -> Self {
        let mut command = room.namespace.command(repository(".tools/peers/bin/python"));
        Self::start(command.arg(repository("benches/peers/sherlock_client.py")), room, setting)
    }

    pub fn lease_manager(room: &Room, setting: &str) -> Self {
        Self::start(&mut room.namespace.command(repository(".tools/peers/bin/lease-manager-client")), room, setting)
    }

    fn start(command: &mut Command, room: &Room, setting: &str) -> Self {
        let hold = HOLD.as_secs_f64().to_string();
        Self(command.args([setting, &room.namespace.name, "contended", &hold]).stdin(Stdio::piped()).start())
    }

    pub async fn ready(&self) {
        self.0.wait_for_log("ready\n").await;
    }

    /// A client that still waits at `end` is killed, since it may wait for minutes more.
    pub async fn take_turns(mut self, end: f64) -> Vec<Turn> {
        writeln!(self.0.child.stdin.take().unwrap(), "{end}").unwrap();
        sleep(Duration::from_secs_f64((end - now()).max(0.0))).await;
        assert!(self.0.child.try_wait().unwrap().is_none_or(|status| status.success()), "the peer failed");
        self.0.kill();
        let turn = |line: &str| {
            let moments: Vec<f64> = line.split(' ').map(|number| number.parse().unwrap()).collect();
            Turn { asked: moments[0], granted: moments[1], released: moments[2] }
        };
        self.0.stdout().lines().skip(1).map(turn).collect()
    }
}
