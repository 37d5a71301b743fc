//! A program that locks with another library. It takes one order a line, and answers each with a word:
//!
//! ```text
//! try NAME      locked | busy
//! wait NAME     locked
//! unlock NAME   unlocked
//! ```

use std::process::Stdio;

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

use crate::support::{repository, tool, within};

/// Killed on drop.
pub struct Peer {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Peer {
    pub fn java(args: &[&str]) -> Self {
        let mut java = tool("java");
        java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"])
            .arg("-Dnet.spy.log.LoggerImpl=net.spy.memcached.compat.log.SLF4JLogger")
            .arg("--class-path")
            .arg(installed(".tools/java/libraries").join("*"))
            .arg(repository("tests/backends/libraries/JavaLocks.java"))
            .args(args);
        Self::start(java.into())
    }

    pub fn python(args: &[&str]) -> Self {
        let mut python = tool(installed(".tools/python/libraries").join("bin/python"));
        python.args(["-X", "utf8"]).arg(repository("tests/backends/libraries/python_locks.py")).args(args);
        Self::start(python.into())
    }

    fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        Self { answers: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    pub async fn try_lock(&mut self, name: &str) -> bool {
        let answer = self.ask("try", name).await;
        assert!(answer == "locked" || answer == "busy", "{answer}");
        answer == "locked"
    }

    pub async fn lock(&mut self, name: &str) {
        assert_eq!(self.ask("wait", name).await, "locked");
    }

    pub async fn unlock(&mut self, name: &str) {
        assert_eq!(self.ask("unlock", name).await, "unlocked");
    }

    async fn ask(&mut self, order: &str, name: &str) -> String {
        let line = format!("{order} {name}\n");
        self.child.stdin.as_mut().unwrap().write_all(line.as_bytes()).await.unwrap();
        let answer = within(&format!("the library answers {line:?}"), self.answers.next_line()).await;
        answer.unwrap().expect("the library's program ended; its error is above")
    }
}

fn installed(folder: &str) -> std::path::PathBuf {
    let path = repository(folder);
    assert!(path.exists(), "{folder} is missing; `make tools` installs it");
    path
}
