//! A client process: tasks that take locks through the public API, and journal what they believe.

use std::{cell::Cell, future::IntoFuture, path::Path, time::Duration};

use dlock::{Acquire, Client, Error, Guard};
use fastrand::Rng;
use futures::future::join_all;
use tokio::time::{Instant, interval_at, sleep, timeout};

use super::{
    history::{Event, Journal, Want, now, span},
    people::DOOMED,
};

pub const CLIENTS: usize = 4;
/// Each task asks this often, and catches up after a delay.
const PACE: Duration = Duration::from_millis(1400);
/// Each client asks for a crowd of grants this often. They share the lock's writes, so they cost the least.
const CROWD_PACE: Duration = Duration::from_millis(3500);
const CROWD_TTL: Duration = Duration::from_secs(12);
/// Each client sends several to one mutex at once this often, so that order has something to decide.
const LINE_PACE: Duration = Duration::from_secs(7);
const LINE: usize = 4;
/// Each client starts two deploys and two test runs this often.
const PIPELINE_PACE: Duration = Duration::from_secs(7);
/// How often a holder looks at its guard.
const GLANCE: Duration = Duration::from_millis(250);
/// Deletions go on in the background, so a client that has finished stays until it is killed, or this long.
const LINGER: Duration = Duration::from_secs(300);

/// Crowds stay away while this file exists. On a slow machine they would be a fault of their own.
pub const CALM: &str = "calm";

pub const BACKENDS: [&str; 2] = ["redis", "memcached"];
/// The locks that the test makes, with their permits. Any other is made by its first claim.
pub const MADE_LOCKS: [(&str, u32); 5] = [("pool", 3), ("seats", 20), (STAGING, 1), (PROD, 1), (ENVS, 3)];
/// The lock on which the newest deploy wins, and which a person freezes.
pub const PROD: &str = "prod";
/// The pool, whose list a person edits.
pub const ENVS: &str = "envs";
pub const ITEMS: [&str; 3] = ["red", "green", "blue"];
/// The lock that a person also takes with `spec.holder`.
pub const STAGING: &str = "staging";
pub const STAGING_TTL: Duration = Duration::from_secs(3);
/// The locks that are always in demand.
pub const BUSY_LOCKS: [&str; 5] = ["pool", "mutex", "read-write", "redis:hot", "memcached:hot"];
/// So many that each is often idle long enough to be removed, and then made again.
const RARE_LOCKS: u32 = 4;

pub fn want(lock: &str, shared: bool) -> Want {
    let capacity = MADE_LOCKS.into_iter().find(|(name, _)| *name == lock).map_or(1, |(_, permits)| permits);
    let backend = BACKENDS.into_iter().find(|backend| lock.starts_with(backend)).map(str::to_owned);
    Want { lock: lock.to_owned(), capacity, permits: 1, shared, reenters: None, backend, ttl: None }
}

pub fn choose(rng: &mut Rng) -> Want {
    match rng.u32(..23) {
        0..4 => Want { permits: rng.u32(1..=2), ..want("pool", false) },
        4..8 => want("read-write", rng.u32(..3) > 0),
        8..14 => want("mutex", false),
        14..19 => want(&format!("{}:hot", BACKENDS[rng.usize(..2)]), rng.u32(..3) == 0),
        19..22 => want(STAGING, false),
        _ => want(&format!("{}:{}", ["order", "redis", "memcached"][rng.usize(..3)], rng.u32(..RARE_LOCKS)), false),
    }
}

pub fn priority(rng: &mut Rng) -> i32 {
    [-1, 0, 0, 0, 0, 0, 1, 2][rng.usize(..8)]
}

struct Worker<'a> {
    name: &'a str,
    folder: &'a Path,
    proxied: Client,
    /// For crowds, since the proxy costs as much as the API server.
    direct: Client,
    journal: Journal,
    requests: Cell<u64>,
    stopping: Cell<bool>,
}

/// Asks until stdin ends, as it also does when the test dies.
pub async fn run(folder: &Path, name: &str, seed: u64, tasks: u64, crowd: u64) {
    let proxied = Client::from_config(kube::Config::infer().await.unwrap()).unwrap();
    let direct = kube::config::Kubeconfig::read_from(folder.join("kubeconfig")).unwrap();
    let direct = kube::Config::from_custom_kubeconfig(direct, &Default::default()).await.unwrap();
    let direct = Client::from_config(direct).unwrap();
    let journal = Journal::create(folder, name);
    let worker = Worker { name, folder, proxied, direct, journal, requests: Cell::new(0), stopping: Cell::new(false) };
    let mut rng = Rng::with_seed(seed);
    let tasks = join_all((0..tasks).map(|_| worker.repeat(PACE, rng.fork(), Worker::turn)));
    let lines = worker.repeat(LINE_PACE, rng.fork(), Worker::line);
    let pipelines = worker.repeat(PIPELINE_PACE, rng.fork(), Worker::pipelines);
    let crowds = worker.repeat(CROWD_PACE, rng, async |worker, rng| worker.crowd(crowd, rng).await);
    tokio::select! {
        _ = async { tokio::join!(tasks, lines, pipelines, crowds, std::future::pending::<()>()) } => {}
        () = async {
            tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await.unwrap();
            worker.stopping.set(true);
            sleep(LINGER).await;
        } => {}
    }
}

impl Worker<'_> {
    async fn repeat(&self, period: Duration, mut rng: Rng, turn: impl AsyncFn(&Self, &mut Rng)) {
        let mut pace = interval_at(Instant::now() + period.mul_f64(rng.f64()), period);
        loop {
            pace.tick().await;
            if self.stopping.get() {
                return;
            }
            turn(self, &mut rng).await;
        }
    }

    fn request(&self, client: &Client, want: &Want) -> Acquire {
        let request = client.lock(&want.lock).ttl(Duration::from_micros(want.ttl.unwrap())).permits(want.permits);
        if want.shared { request.shared() } else { request }
    }

    fn new_id(&self) -> String {
        format!("{}/{}", self.name, self.requests.replace(self.requests.get() + 1))
    }

    /// Waits for a plain hold of this length.
    async fn visit(&self, client: &Client, want: Want, priority: i32, length: Duration) {
        self.visit_with(client, want, |request| request.priority(priority), length).await;
    }

    async fn visit_with(
        &self,
        client: &Client,
        want: Want,
        options: impl FnOnce(Acquire) -> Acquire,
        length: Duration,
    ) {
        let (id, want) = (self.new_id(), Want { ttl: Some(span(CROWD_TTL)), ..want });
        if let Some(guard) = self.ask(&id, &want, options(self.request(client, &want)), Duration::MAX).await {
            self.hold(id, guard, length, false).await;
        }
    }

    async fn line(&self, rng: &mut Rng) {
        let length = Duration::from_millis(rng.u64(..60));
        join_all((0..LINE).map(|_| self.visit(&self.proxied, want("line", false), rng.i32(0..2), length))).await;
    }

    async fn pipelines(&self, rng: &mut Rng) {
        let deploy = async |delay, preempts: bool, priority| {
            sleep(Duration::from_millis(delay)).await;
            let options = |request: Acquire| match request.supersede("web").priority(priority) {
                request if preempts => request.preempt(),
                request => request,
            };
            self.visit_with(&self.proxied, want(PROD, false), options, Duration::from_millis(1500)).await;
        };
        let length = Duration::from_millis(rng.u64(..1500));
        let item = ITEMS[rng.usize(..ITEMS.len())];
        tokio::join!(
            deploy(0, false, priority(rng)),
            deploy(rng.u64(..1000), rng.bool(), priority(rng)),
            self.visit_with(&self.proxied, want(ENVS, false), |request| request.item(item), length),
            self.visit(&self.proxied, want(ENVS, false), priority(rng), length),
        );
    }

    async fn crowd(&self, size: u64, rng: &mut Rng) {
        while self.folder.join(CALM).exists() {
            sleep(GLANCE).await;
        }
        if self.stopping.get() {
            return;
        }
        let readers = rng.bool();
        let members = (0..size).map(|_| {
            let want = if readers { want("library", rng.u32(..100) > 0) } else { want("seats", false) };
            self.visit(&self.direct, want, 0, Duration::from_millis(rng.u64(100..150)))
        });
        join_all(members).await;
    }

    async fn turn(&self, rng: &mut Rng) {
        let (want, ttl) = (choose(rng), Duration::from_secs(rng.u64(3..=6)));
        let want = Want { ttl: Some(span(ttl)), ..want };
        let plain = self.request(&self.proxied, &want).priority(priority(rng));
        let (acquire, patience) = match rng.u32(..100) {
            0..10 => (plain.clone().timeout(Duration::ZERO), Duration::MAX),
            10..15 => (plain.clone().timeout(Duration::from_millis(rng.u64(100..2000))), Duration::MAX),
            15..18 => (plain.clone(), Duration::from_millis(rng.u64(..200))),
            _ => (plain.clone(), Duration::MAX),
        };
        let id = self.new_id() + if rng.u32(..10) == 0 { DOOMED } else { "" };
        let Some(guard) = self.ask(&id, &want, acquire, patience).await else { return };

        // A few holds outlast their TTL, so that faults meet holders and their renewals.
        let mut length =
            || if rng.u32(..100) < 6 { ttl.mul_f64(0.3 + rng.f64()) } else { Duration::from_millis(rng.u64(..60)) };
        let (outer_length, inner_length) = (if id.ends_with(DOOMED) { ttl.mul_f64(1.3) } else { length() }, length());
        let (by_drop, reenters) = (rng.u32(..10) == 0, rng.u32(..10) == 0);
        let (inner_id, inner_want) = (self.new_id(), Want { reenters: Some(id.clone()), ..want });
        let inner = match reenters {
            true => self.ask(&inner_id, &inner_want, plain.reenter(&guard), Duration::MAX).await,
            false => None,
        };
        // Either of the two may end first.
        let inner = inner.map(|guard| self.hold(inner_id, guard, inner_length, false));
        tokio::join!(self.hold(id, guard, outer_length, by_drop), futures::future::OptionFuture::from(inner));
    }

    /// Drops the request, as a caller's own time-out would, after `patience`.
    async fn ask(&self, id: &str, want: &Want, acquire: Acquire, patience: Duration) -> Option<Guard> {
        let id = id.to_owned();
        self.journal.record(Event::Asked { id: id.clone(), by: self.name.to_owned(), want: want.clone() });
        let how = match timeout(patience, acquire.holder(&id).into_future()).await {
            Ok(Ok(guard)) => {
                let (token, slot, claim) = (guard.token(), guard.slot(), guard.claim().to_owned());
                self.journal.record(Event::Granted { id: id.clone(), token, slot, claim });
                if let Some(item) = guard.item() {
                    self.journal.record(Event::GotItem { id: id.clone(), item: item.to_owned() });
                }
                self.glance(&id, &guard);
                return Some(guard);
            }
            Ok(Err(error)) => describe(&error),
            Err(_) => "abandoned".to_owned(),
        };
        self.journal.record(Event::Ended { id, how });
        None
    }

    fn glance(&self, id: &str, guard: &Guard) {
        // The clock is read first, so that a pause between the two cannot stretch the promise.
        let (at, left) = (now(), guard.valid_for().expect("every hold has a TTL"));
        if !left.is_zero() {
            self.journal.record(Event::Promised { id: id.to_owned(), until: at + span(left) });
        }
    }

    async fn hold(&self, id: String, guard: Guard, length: Duration, by_drop: bool) {
        let end = Instant::now() + length;
        let how = loop {
            tokio::select! {
                biased;
                loss = guard.lost() => break describe(&loss),
                () = tokio::time::sleep_until(end) => break "released".to_owned(),
                () = sleep(GLANCE) => self.glance(&id, &guard),
            }
        };
        self.glance(&id, &guard);
        // A revoked holder keeps its permit for the time already promised, and this one uses some of it.
        if how == "lost (Revoked)" {
            sleep(length / 10).await;
        }
        self.journal.record(Event::Ended { id, how });
        if !by_drop {
            let _ = guard.release().await;
        }
    }
}

fn describe(error: &Error) -> String {
    match error {
        Error::Busy { reason, .. } => format!("busy ({reason})"),
        Error::Lost { reason, .. } => format!("lost ({reason})"),
        Error::Superseded { .. } => "superseded".to_owned(),
        Error::Unavailable { message, .. } => format!("unavailable: {message}"),
        other => format!("refused: {other}"),
    }
}
