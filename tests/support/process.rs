//! Child processes that never outlive their test.

use std::{
    ffi::OsStr,
    fs::{self, File},
    net::Ipv4Addr,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::net::TcpSocket;

use super::{eventually, eventually_some};

/// A path in this repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A command that finds `dlock` and the programs of `hack/tools.sh` on its PATH, with no stdin.
pub fn tool(program: impl AsRef<OsStr>) -> Command {
    let dlock = Path::new(env!("CARGO_BIN_EXE_dlock")).parent().unwrap();
    let inherited = std::env::var("PATH").unwrap();
    let tools = repository(".tools/bin").display().to_string();
    // `hack/with-cluster.sh` has put the tools in their right place already.
    let rest = match inherited.contains(&tools) {
        true => inherited,
        false => format!("{tools}:{inherited}"),
    };
    let mut command = Command::new(program);
    command.env("PATH", format!("{}:{rest}", dlock.display())).stdin(std::process::Stdio::null());
    command
}

/// A loopback port below the kernel's own range, so that it stays free across a restart. None is given out twice,
/// since its server may not be listening yet.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| AtomicU32::new(fastrand::u32(..10_000)));
    std::iter::repeat_with(|| 10_000 + (NEXT.fetch_add(1, Ordering::Relaxed) % 10_000) as u16)
        .find(|port| is_free(*port))
        .unwrap()
}

/// It does not listen. A child that another test starts just now would keep a listener open, and so take the port.
fn is_free(port: u16) -> bool {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind((Ipv4Addr::LOCALHOST, port).into()).is_ok()
}

/// Ways to run a [`Command`] with its output captured.
pub trait Run {
    /// Starts it in the background.
    fn start(&mut self) -> Process;

    /// Gives it `text` on stdin.
    fn input(&mut self, text: &str) -> &mut Self;

    /// Runs it to its end.
    async fn finishes(&mut self) -> Finished {
        self.start().wait().await
    }

    /// Expects exit code 0 and gives stdout, without trailing white space.
    async fn succeeds(&mut self) -> String {
        let mut process = self.start();
        let finished = process.wait().await;
        assert!(finished.status.success(), "{}", finished.status);
        finished.stdout.trim_end().to_owned()
    }

    /// Expects a failure and gives stderr.
    async fn fails(&mut self) -> String {
        let mut process = self.start();
        let finished = process.wait().await;
        assert!(!finished.status.success(), "it should have failed");
        finished.stderr
    }
}

impl Run for Command {
    fn start(&mut self) -> Process {
        let logs = TempDir::new().unwrap();
        let name = format!("{:?} {:?}", self.get_program(), self.get_args());
        let child = self
            .stdout(File::create(logs.path().join("stdout")).unwrap())
            .stderr(File::create(logs.path().join("stderr")).unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("{name}: {error}; `make tools` installs the tools"));
        Process { name, child, logs }
    }

    fn input(&mut self, text: &str) -> &mut Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        self.stdin(file.reopen().unwrap())
    }
}

/// How a process ended.
#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A child that is killed on drop. If the test is failing, its output is printed.
pub struct Process {
    name: String,
    pub child: Child,
    logs: TempDir,
}

impl Process {
    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub fn pause(&self) {
        self.signal(Signal::STOP);
    }

    pub fn resume(&self) {
        self.signal(Signal::CONT);
    }

    /// Sends SIGTERM and waits for the end.
    pub async fn terminate(&mut self) -> Finished {
        self.signal(Signal::TERM);
        self.wait().await
    }

    /// Sends SIGKILL and waits for the end.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub async fn wait(&mut self) -> Finished {
        let what = format!("{} ends", self.name);
        let status = eventually_some(&what, async || self.child.try_wait().unwrap()).await;
        Finished { status, code: status.code(), stdout: self.stdout(), stderr: self.stderr() }
    }

    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    pub fn stderr(&self) -> String {
        self.read("stderr")
    }

    /// Stdout, then stderr.
    pub fn logs(&self) -> String {
        self.stdout() + &self.stderr()
    }

    /// Waits until stdout or stderr contains `text`.
    pub async fn wait_for_log(&self, text: &str) {
        let what = format!("{} prints {text:?}", self.name);
        eventually(&what, async || self.logs().contains(text)).await;
    }

    fn read(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.logs.path().join(stream)).unwrap()).into_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let logs = self.logs();
            let lines: Vec<_> = logs.lines().collect();
            let tail = &lines[lines.len().saturating_sub(100)..];
            eprintln!("--- {}\n{}", self.name, tail.join("\n"));
        }
    }
}
