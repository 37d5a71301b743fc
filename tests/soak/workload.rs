//! A client process: tasks that take locks through the public API, and journal what they believe.

use std::{cell::Cell, future::IntoFuture, path::Path, time::Duration};

use dlock::{Acquire, Client, Error, Guard};
use fastrand::Rng;
use futures::future::join_all;
use tokio::time::{Instant, interval_at, sleep, timeout};

use crate::history::{Event, Journal, Want, now, span};

pub const CLIENTS: usize = 4;
/// Each task asks this often, and catches up after a delay.
const PACE: Duration = Duration::from_millis(1400);
/// How often a holder looks at its guard.
const GLANCE: Duration = Duration::from_millis(100);
/// Deletions go on in the background, so a client that has finished stays until it is killed, or this long.
const LINGER: Duration = Duration::from_secs(300);

pub const BACKENDS: [&str; 2] = ["redis", "memcached"];
pub const POOL: &str = "pool";
pub const POOL_PERMITS: u32 = 5;
/// The locks that are always in demand. All but the pool are made by their first claim.
pub const BUSY_LOCKS: [&str; 5] = [POOL, "mutex", "read-write", "redis:hot", "memcached:hot"];
/// So many that each is often idle long enough to be removed, and then made again.
const RARE_LOCKS: u32 = 24;

fn choose(rng: &mut Rng) -> Want {
    let (lock, shared_in_100) = match rng.u32(..20) {
        0..6 => (POOL.to_owned(), 0),
        6..12 => ("read-write".to_owned(), 85),
        12..15 => ("mutex".to_owned(), 0),
        15..19 => (format!("{}:hot", BACKENDS[rng.usize(..2)]), 50),
        _ => (format!("{}:{}", ["order", "redis", "memcached"][rng.usize(..3)], rng.u32(..RARE_LOCKS)), 0),
    };
    let (capacity, permits) = if lock == POOL { (POOL_PERMITS, rng.u32(1..=2)) } else { (1, 1) };
    let backend = BACKENDS.into_iter().find(|backend| lock.starts_with(backend)).map(str::to_owned);
    Want { lock, capacity, permits, shared: rng.u32(..100) < shared_in_100, reenters: None, backend }
}

struct Worker<'a> {
    name: &'a str,
    client: Client,
    journal: Journal,
    requests: Cell<u64>,
    stopping: Cell<bool>,
}

/// Asks until stdin ends, as it also does when the test dies.
pub async fn run(folder: &Path, name: &str, seed: u64, tasks: u64) {
    let client = Client::from_config(kube::Config::infer().await.unwrap()).unwrap();
    let journal = Journal::create(folder, name);
    let worker = Worker { name, client, journal, requests: Cell::new(0), stopping: Cell::new(false) };
    let mut rng = Rng::with_seed(seed);
    let tasks = join_all((0..tasks).map(|_| worker.task(rng.fork())));
    tokio::select! {
        _ = async { (tasks.await, std::future::pending::<()>().await) } => {}
        () = async {
            tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await.unwrap();
            worker.stopping.set(true);
            sleep(LINGER).await;
        } => {}
    }
}

impl Worker<'_> {
    async fn task(&self, mut rng: Rng) {
        let mut pace = interval_at(Instant::now() + PACE.mul_f64(rng.f64()), PACE);
        loop {
            pace.tick().await;
            if self.stopping.get() {
                return;
            }
            self.turn(&mut rng).await;
        }
    }

    async fn turn(&self, rng: &mut Rng) {
        let want = choose(rng);
        let ttl = Duration::from_secs(rng.u64(3..=7));
        let plain = self.client.lock(&want.lock).ttl(ttl).holder(self.name).permits(want.permits);
        let plain = if want.shared { plain.shared() } else { plain };
        let (acquire, patience) = match rng.u32(..100) {
            0..10 => (plain.clone().timeout(Duration::ZERO), Duration::MAX),
            10..15 => (plain.clone().timeout(Duration::from_millis(rng.u64(100..2000))), Duration::MAX),
            15..18 => (plain.clone(), Duration::from_millis(rng.u64(..200))),
            _ => (plain.clone(), Duration::MAX),
        };
        let Some((id, guard)) = self.ask(&want, acquire, patience).await else { return };

        // A few holds outlast their TTL, so that faults meet holders and their renewals.
        let mut length =
            || if rng.u32(..100) < 2 { ttl.mul_f64(0.3 + rng.f64()) } else { Duration::from_millis(rng.u64(..60)) };
        let (outer_length, inner_length) = (length(), length());
        let (by_drop, reenters) = (rng.u32(..10) == 0, rng.u32(..10) == 0);
        let inner = match reenters {
            true => self.ask(&Want { reenters: Some(id.clone()), ..want }, plain.reenter(&guard), Duration::MAX).await,
            false => None,
        };
        // Either of the two may end first.
        let inner = inner.map(|(id, guard)| self.hold(id, guard, inner_length, false));
        tokio::join!(self.hold(id, guard, outer_length, by_drop), futures::future::OptionFuture::from(inner));
    }

    /// Drops the request, as a caller's own time-out would, after `patience`.
    async fn ask(&self, want: &Want, acquire: Acquire, patience: Duration) -> Option<(String, Guard)> {
        let id = format!("{}/{}", self.name, self.requests.replace(self.requests.get() + 1));
        self.journal.record(Event::Asked { id: id.clone(), by: self.name.to_owned(), want: want.clone() });
        let how = match timeout(patience, acquire.into_future()).await {
            Ok(Ok(guard)) => {
                let (token, slot, claim) = (guard.token(), guard.slot(), guard.claim().to_owned());
                self.journal.record(Event::Granted { id: id.clone(), token, slot, claim });
                self.glance(&id, &guard);
                return Some((id, guard));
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
        Error::Unavailable { message, .. } => format!("unavailable: {message}"),
        other => format!("refused: {other}"),
    }
}
