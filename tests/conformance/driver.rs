//! A running driver, and the requests that it has made.

use std::{
    collections::HashMap,
    fmt,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU64, Ordering},
    time::Instant,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::sync::watch;

use crate::support::{Namespace, tool, within};

const HABITAT: &str = "DRIVER_HABITAT";

/// A client, or a client in one of its habitats.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(dead_code, reason = "the benchmark has no use for habitats")]
pub enum Language {
    Rust,
    Python,
    Java,
    Go,
    Gevent,
    CommonPool,
    VirtualThreads,
}

impl Language {
    pub const ALL: [Self; 4] = [Self::Rust, Self::Python, Self::Java, Self::Go];

    /// Rust's driver is a part of the running program.
    pub fn command(self) -> Command {
        let (mut command, (name, value)) = match self {
            Self::Python | Self::Java | Self::Go => return tool(built(&self.to_string())),
            Self::Gevent => (Self::Python.command(), (HABITAT, "gevent")),
            Self::CommonPool => (Self::Java.command(), (HABITAT, "common-pool")),
            Self::VirtualThreads => (Self::Java.command(), (HABITAT, "virtual-threads")),
            Self::Rust => {
                let mut command = tool(std::env::current_exe().unwrap());
                command.args(["--exact", super::rust_driver::HOST_TEST, "--nocapture", "--quiet"]);
                (command, (super::rust_driver::SWITCH, "1"))
            }
        };
        command.env(name, value);
        command
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A file that `hack/clients.sh build` makes.
pub fn built(name: &str) -> PathBuf {
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("clients").join(name);
    assert!(file.exists(), "{} is missing: run `hack/clients.sh build`", file.display());
    file
}

/// What a driver has printed and nobody has taken yet, by `id`, with when it came.
#[derive(Default)]
struct Inbox {
    events: HashMap<String, Vec<(Value, Instant)>>,
    is_closed: bool,
}

/// It is killed on drop. If the test is failing, its stderr is printed.
pub struct Driver {
    pub language: Language,
    pub child: Child,
    inbox: watch::Sender<Inbox>,
    requests: AtomicU64,
    stderr: NamedTempFile,
}

impl Driver {
    pub async fn start(language: Language, ns: &Namespace) -> Self {
        Self::start_by(language, language.command(), ns).await
    }

    /// With a command that runs the language's own.
    pub async fn start_by(language: Language, mut command: Command, ns: &Namespace) -> Self {
        let stderr = NamedTempFile::new().unwrap();
        command.env("KUBECONFIG", ns.kubeconfig()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(stderr.reopen().unwrap()).spawn().unwrap();
        let (lines, inbox) = (BufReader::new(child.stdout.take().unwrap()).lines(), watch::Sender::<Inbox>::default());
        let driver = Self { language, child, inbox: inbox.clone(), requests: AtomicU64::new(0), stderr };
        std::thread::spawn(move || {
            for event in lines.map_while(Result::ok).filter_map(|line| serde_json::from_str::<Value>(&line).ok()) {
                let id = event["id"].as_str().unwrap_or_default().to_owned();
                inbox.send_modify(|inbox| inbox.events.entry(id).or_default().push((event, Instant::now())));
            }
            inbox.send_modify(|inbox| inbox.is_closed = true);
        });
        Request { driver: &driver, id: String::new() }.event(&["ready"]).await;
        driver
    }

    /// Begins to acquire one lock.
    pub fn ask(&self, lock: Value) -> Request<'_> {
        self.ask_for_all(json!({"locks": [lock]}))
    }

    pub fn ask_for_all(&self, order: Value) -> Request<'_> {
        self.begin("acquire", order)
    }

    pub fn take_over(&self, text: &str) -> Request<'_> {
        self.begin("takeOver", json!({"text": text}))
    }

    /// An order that is about no hold, and its answer.
    pub async fn question(&self, op: &str, fields: Value, event: &str) -> Value {
        self.begin(op, fields).event(&[event]).await
    }

    pub fn stderr(&self) -> String {
        std::fs::read_to_string(&self.stderr).unwrap()
    }

    fn begin(&self, op: &str, fields: Value) -> Request<'_> {
        let request = Request { driver: self, id: self.requests.fetch_add(1, Ordering::Relaxed).to_string() };
        request.order(op, fields);
        request
    }

    /// Acquires one lock, and gives its hold as the driver tells it.
    pub async fn hold(&self, lock: Value) -> (Request<'_>, Value) {
        let request = self.ask(lock);
        let hold = request.granted().await;
        (request, hold)
    }

    /// A new process is slow until its code is loaded, which a short TTL must not pay for.
    pub async fn warm_up(&self) {
        within("the client gets a first lock", async {
            loop {
                let request = self.ask(json!({"lock": "warm-up", "shared": true}));
                if request.event(&["granted", "failed"]).await["event"] == "granted" {
                    request.release().await;
                    return;
                }
            }
        })
        .await;
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn has_ended(&self) -> bool {
        self.inbox.borrow().is_closed
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        if std::thread::panicking() {
            eprintln!("--- the {} driver\n{}", self.language, std::fs::read_to_string(self.stderr.path()).unwrap());
        }
    }
}

/// One `acquire`, and what follows from it. Each method that ends or extends the hold gives the error, or null.
pub struct Request<'a> {
    driver: &'a Driver,
    pub id: String,
}

impl Request<'_> {
    /// An order to a driver that has ended is lost, which shows as a missing event.
    pub fn order(&self, op: &str, mut fields: Value) {
        (fields["id"], fields["op"]) = (json!(self.id), json!(op));
        let _ = self.driver.child.stdin.as_ref().unwrap().write_all(format!("{fields}\n").as_bytes());
    }

    /// The first event of one of these kinds and when it came, unless the driver ends first.
    pub async fn next(&self, kinds: &[&str]) -> Option<(Value, Instant)> {
        let mut changes = self.driver.inbox.subscribe();
        loop {
            let (mut taken, mut is_closed) = (None, false);
            self.driver.inbox.send_if_modified(|inbox| {
                let events = inbox.events.entry(self.id.clone()).or_default();
                taken = events.extract_if(.., |(event, _)| kinds.iter().any(|kind| event["event"] == *kind)).next();
                is_closed = inbox.is_closed;
                false
            });
            if taken.is_some() || is_closed {
                return taken;
            }
            changes.changed().await.unwrap();
        }
    }

    pub async fn event(&self, kinds: &[&str]) -> Value {
        within(&format!("the driver says {kinds:?}"), self.next(kinds)).await.expect("the driver has ended").0
    }

    pub async fn all_granted(&self) -> Value {
        let mut event = self.event(&["granted", "failed"]).await;
        assert_eq!(event["event"], "granted", "{event}");
        event["holds"].take()
    }

    pub async fn granted(&self) -> Value {
        self.all_granted().await[0].take()
    }

    pub async fn failed(&self) -> Value {
        let mut event = self.event(&["granted", "failed"]).await;
        assert_eq!(event["event"], "failed", "{event}");
        event["error"].take()
    }

    pub async fn cancel(&self) {
        self.order("cancel", json!({}));
        assert_eq!(self.failed().await["kind"], "Cancelled");
    }

    pub async fn lost(&self) -> Value {
        self.event(&["lost"]).await["error"].take()
    }

    pub async fn check(&self) -> Value {
        self.order("check", json!({}));
        self.event(&["checked"]).await
    }

    pub async fn is_valid(&self) -> bool {
        self.check().await["valid"].as_bool().unwrap()
    }

    pub async fn valid_for(&self) -> u64 {
        self.check().await["validFor"].as_u64().unwrap()
    }

    pub async fn extend(&self, ttl: u64) -> Value {
        self.order("extend", json!({"ttl": ttl}));
        self.event(&["extended"]).await["error"].take()
    }

    pub async fn end(&self, op: &str, fields: Value) -> Value {
        self.order(op, fields);
        self.event(&["ended"]).await["error"].take()
    }

    pub async fn release(&self) -> Value {
        self.end("release", json!({})).await
    }

    pub async fn release_cleanly(&self) {
        assert_eq!(self.release().await, Value::Null);
    }
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        self.driver.inbox.send_if_modified(|inbox| {
            inbox.events.remove(&self.id);
            false
        });
    }
}
