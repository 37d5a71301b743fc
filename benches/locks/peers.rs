//! One client of each contender: it takes a lock, holds it briefly, releases it, and asks again at once.

use std::{
    env,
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
    contender,
    stage::{Room, Stage, now},
    support::{Process, Run, repository, tool},
};

const HOLD: Duration = Duration::from_millis(5);

/// The moments of one turn.
#[derive(Clone, Copy)]
pub struct Turn {
    pub asked: f64,
    pub granted: f64,
    pub released: f64,
}

pub fn etcdctl_lock(stage: &Stage) -> Command {
    let mut command = tool("etcdctl");
    command.args(["--endpoints", &stage.etcd(), "lock", "bench"]);
    command
}

/// Each turn is a process, which prints a line when it holds and releases on SIGINT.
pub async fn etcdctl(stage: &Stage, end: f64) -> Vec<Turn> {
    let mut turns = Vec::new();
    while now() < end {
        let asked = now();
        let mut child = tokio::process::Command::from(etcdctl_lock(stage)).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        lines.next_line().await.unwrap().expect("etcdctl prints its key");
        let granted = now();
        // tokio's timer would add a millisecond.
        spawn_blocking(|| thread::sleep(HOLD)).await.unwrap();
        turns.push(Turn { asked, granted, released: now() });
        kill_process(Pid::from_raw(child.id().unwrap() as i32).unwrap(), Signal::INT).unwrap();
        child.wait().await.unwrap();
    }
    turns
}

/// A client in benches/peers, or in `contender.rs`. Its arguments are `defaults` or `fastest`, a namespace, a lock and
/// the seconds to hold it. It prints `ready`, reads the time at which to stop, and prints each [`Turn`] as three numbers.
pub struct Program(Process);

impl Program {
    /// `kind` is `dlock`, or the URL of a Redis.
    pub fn own(room: &Room, kind: &str) -> Self {
        Self::start(room.namespace.command(env::current_exe().unwrap()).env(contender::SWITCH, kind), room, "defaults")
    }

    pub fn sherlock(room: &Room, setting: &str) -> Self {
        let mut command = room.namespace.command(repository(".tools/peers/bin/python"));
        Self::start(command.arg(repository("benches/peers/sherlock_client.py")), room, setting)
    }

    pub fn lease_manager(room: &Room, setting: &str) -> Self {
        Self::start(&mut room.namespace.command(repository(".tools/peers/bin/lease-manager-client")), room, setting)
    }

    pub fn client_go(room: &Room, setting: &str) -> Self {
        Self::start(&mut room.namespace.command(repository(".tools/peers/bin/client-go")), room, setting)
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
