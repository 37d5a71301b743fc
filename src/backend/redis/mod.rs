//! Redis and Valkey: one server, Sentinel or Cluster.

mod explain;
mod format;
mod link;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::{self, BoxFuture, Shared};
use futures::{FutureExt, TryFutureExt};
use redis::Cmd;
use tokio::time::{Instant, timeout_at};

use self::explain::explain;
pub(super) use self::format::Format;
use self::link::Link;
use super::source::Source;
use super::{BACKEND_CALL, Backend, Error, Owner, Release, STRANGER_BYTES, no_answer};

/// Sent whole each time: loading it would need another ACL right, and every node of a Cluster to be up.
const SCRIPT: &str = concat!(include_str!("announce.lua"), include_str!("key.lua"));

/// Far beyond any TTL, and far within what Lua's floating-point numbers hold exactly.
const MAX_LEASE: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// One attempt to connect. All calls share it, and then its connection.
type Attempt = Arc<Shared<BoxFuture<'static, Result<Arc<Link>, Error>>>>;

/// The script's word for who has the key, and a stranger's value.
type Reply = (String, Vec<u8>);

pub(super) struct Redis {
    source: Arc<Source>,
    format: Format,
    current: Mutex<Option<Attempt>>,
}

impl Redis {
    pub fn new(source: Arc<Source>, format: Format) -> Self {
        Self { source, format, current: Mutex::default() }
    }

    async fn call(&self, action: &str, key: &str, value: &str, lease: Option<Duration>) -> Result<Reply, Error> {
        let millis = lease.map(|lease| lease.as_nanos().div_ceil(1_000_000).max(1).to_string());
        let mut command = redis::cmd("EVAL");
        command.arg(SCRIPT).arg(1).arg(key).arg(action).arg(value).arg(millis.unwrap_or_default());
        self.send(command.arg(STRANGER_BYTES).arg(self.format.name())).await
    }

    async fn send(&self, command: &Cmd) -> Result<Reply, Error> {
        let deadline = Instant::now() + BACKEND_CALL;
        let mut first_try = true;
        loop {
            let attempt = self.attempt();
            let reused = matches!(attempt.peek(), Some(Ok(_)));
            let connected = timeout_at(deadline, Shared::clone(&attempt)).await.map_err(|_| no_answer("Redis"))?;
            let link = connected.inspect_err(|_| self.forget(&attempt))?;
            let error = match timeout_at(deadline, link.query(command)).await {
                Ok(Ok(answer)) => return Ok(answer),
                Ok(Err(error)) => error,
                Err(_) => {
                    self.forget(&attempt);
                    return Err(no_answer("Redis"));
                }
            };
            // A new connection may reach another server, which mends all but a lack of rights or memory.
            if !matches!(error.code(), Some("NOPERM" | "OOM")) {
                self.forget(&attempt);
            }
            // The server may have closed the connection while it was idle.
            if !(first_try && reused && error.is_connection_dropped()) {
                return Err(explain(&error));
            }
            first_try = false;
        }
    }

    /// The attempt that is under way or gave a usable connection, or else a new one.
    fn attempt(&self) -> Attempt {
        let mut current = self.current.lock().expect("no holder panics");
        current.take_if(|attempt| {
            attempt.peek().is_some_and(|link| link.as_ref().map_or(true, |link| link.is_outdated()))
        });
        let start = || {
            // A task of its own, so that it ends in time even if every caller gives up.
            let task = tokio::spawn(Link::open(self.source.clone()));
            Arc::new(task.map(|ended| ended.unwrap_or_else(|_| Err(no_answer("Redis")))).boxed().shared())
        };
        current.get_or_insert_with(start).clone()
    }

    fn forget(&self, failed: &Attempt) {
        self.current.lock().expect("no holder panics").take_if(|current| Arc::ptr_eq(current, failed));
    }
}

fn owner((word, found): Reply) -> Owner {
    match word.as_str() {
        "us" => Owner::Us,
        "nobody" => Owner::Nobody,
        _ => Owner::stranger(&found),
    }
}

impl Backend for Redis {
    fn take<'a>(&'a self, key: &'a str, value: &'a str, lease: Duration) -> BoxFuture<'a, Result<Owner, Error>> {
        // Only here: a key that was taken under another format must still be extended and released.
        if let Err(cause) = self.format.check_key(key) {
            return future::err(Error::InvalidKey(cause.to_owned())).boxed();
        }
        self.call("take", key, value, Some(lease.min(MAX_LEASE))).map_ok(owner).boxed()
    }

    fn extend<'a>(
        &'a self,
        key: &'a str,
        value: &'a str,
        lease: Option<Duration>,
    ) -> BoxFuture<'a, Result<Owner, Error>> {
        self.call("extend", key, value, lease.filter(|lease| *lease <= MAX_LEASE)).map_ok(owner).boxed()
    }

    fn release<'a>(&'a self, key: &'a str, value: &'a str) -> BoxFuture<'a, Result<Release, Error>> {
        let release = |(word, _): Reply| match word.as_str() {
            "unannounced" => Release::Unannounced(self.format.remedy_for_refused_signal()),
            _ => Release::Done,
        };
        self.call("release", key, value, None).map_ok(release).boxed()
    }
}
