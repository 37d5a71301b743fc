//! Prometheus metrics. Those that name a lock are in `lock_metrics`.

use std::{
    collections::HashMap,
    fmt,
    sync::{Mutex, PoisonError, atomic::AtomicU64},
    time::{Duration, Instant},
};

use prometheus_client::{
    encoding::prometheus_text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::lock_metrics::{LockMetrics, add};
use crate::{
    api::reason,
    rules::{Census, Urgency},
};

type Labelled<M = Counter> = Family<[(&'static str, String); 1], M>;
type Seconds = Gauge<f64, AtomicU64>;

pub struct Metrics {
    registry: Registry,
    pub api_writes: Counter,
    pub written_bytes: Counter,
    pub api_errors: Counter,
    pub conflicts: Counter,
    pub rewinds: Counter,
    pub history_errors: Counter,
    pub by_lock: LockMetrics,
    grants: Counter,
    expiries: Labelled,
    revocations: Labelled,
    refusals: Labelled,
    backend_errors: Labelled,
    done_keys_near_limit: Labelled<Gauge>,
    watch_restarts: Labelled,
    wait: Histogram,
    hold: Histogram,
    leader: Gauge,
    locks: Gauge,
    locks_not_ready: Gauge,
    holders: Gauge,
    waiters: Gauge,
    longest_wait: Seconds,
    longest_unanswered: Seconds,
    write: Histogram,
    queued: Labelled<Gauge>,
    watch_staleness: Labelled<Seconds>,
    /// When each resource's watch last showed that it works.
    watch_worked_at: Mutex<HashMap<&'static str, Instant>>,
}

fn series<M: Clone + Default>(family: &Labelled<M>, label: &'static str, value: &str) -> M {
    family.get_or_create(&[(label, value.to_owned())]).clone()
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("dlock");
        let r = &mut registry;
        // From 5 ms to about 6 hours.
        let seconds = || Histogram::new(exponential_buckets(0.005, 4.0, 12));
        let metrics = Self {
            api_writes: add(r, "api_writes", "Writes sent to the API server", Counter::default()),
            written_bytes: add(r, "written_bytes", "Bytes of the objects that were written", Counter::default()),
            api_errors: add(r, "api_errors", "Requests to the API server that failed", Counter::default()),
            conflicts: add(r, "conflicts", "Writes that lost their compare-and-swap", Counter::default()),
            grants: add(r, "grants", "Claims granted", Counter::default()),
            expiries: add(r, "expiries", "Claims expired", Labelled::default()),
            revocations: add(r, "revocations", "Claims revoked", Labelled::default()),
            refusals: add(r, "refusals", "Claims refused", Labelled::default()),
            backend_errors: add(r, "backend_errors", "Calls to a backend that failed", Labelled::default()),
            done_keys_near_limit: add(
                r,
                "done_keys_near_limit_timestamp_seconds",
                "When a namespace was last seen to near its limit of done keys",
                Labelled::default(),
            ),
            watch_restarts: add(r, "watch_restarts", "Watches that failed or stalled", Labelled::default()),
            wait: add(r, "wait_seconds", "Time from a claim's arrival to its grant", seconds()),
            hold: add(r, "hold_seconds", "Time from a grant to the end of the hold", seconds()),
            leader: add(r, "leader", "1 if this operator decides, 0 on a standby", Gauge::default()),
            locks: add(r, "locks", "Locks that exist", Gauge::default()),
            locks_not_ready: add(r, "locks_not_ready", "Locks that need a person", Gauge::default()),
            holders: add(r, "holders", "Live holders of all locks", Gauge::default()),
            waiters: add(r, "waiters", "Waiters of all locks", Gauge::default()),
            longest_wait: add(r, "longest_wait_seconds", "How long the oldest waiter has waited", Gauge::default()),
            longest_unanswered: add(
                r,
                "longest_unanswered_seconds",
                "The age of the oldest claim with no phase",
                Gauge::default(),
            ),
            rewinds: add(r, "etcd_rewinds", "Times that etcd was seen to go back in time", Counter::default()),
            history_errors: add(r, "history_errors", "Failures to keep the history", Counter::default()),
            by_lock: LockMetrics::new(r),
            // From 2.5 ms to 20 s.
            write: add(
                r,
                "api_write_seconds",
                "How long writes took",
                Histogram::new(exponential_buckets(0.0025, 2.0, 14)),
            ),
            queued: add(r, "queued_requests", "Requests that wait for their turn", Labelled::default()),
            watch_staleness: add(
                r,
                "watch_staleness_seconds",
                "Time since a watch last showed that it works",
                Labelled::default(),
            ),
            watch_worked_at: Mutex::default(),
            registry,
        };
        // A series that is born at 1 shows no increase, so the first expiry would raise no alert.
        for reason in [reason::TTL_EXPIRED, reason::ABANDONED, reason::WAITER_EXPIRED, reason::POD_VANISHED] {
            series(&metrics.expiries, "reason", reason);
        }
        for reason in
            [reason::REVOKED, reason::PREEMPTED, reason::MAX_HOLD_EXCEEDED, reason::BACKEND_LOST, reason::LOCK_LOST]
        {
            series(&metrics.revocations, "reason", reason);
        }
        series(&metrics.refusals, "reason", reason::QUEUE_FULL);
        metrics
    }
}

impl Metrics {
    pub fn granted(&self, waited: Duration) {
        self.grants.inc();
        self.wait.observe(waited.as_secs_f64());
    }

    pub fn hold_ended(&self, held: Duration) {
        self.hold.observe(held.as_secs_f64());
    }

    pub fn expired(&self, reason: &str) {
        series(&self.expiries, "reason", reason).inc();
    }

    pub fn revoked(&self, reason: &str) {
        series(&self.revocations, "reason", reason).inc();
    }

    pub fn refused(&self, reason: &str) {
        series(&self.refusals, "reason", reason).inc();
    }

    pub fn backend_failed(&self, backend: &str) {
        series(&self.backend_errors, "backend", backend).inc();
    }

    pub fn done_keys_near_limit(&self, namespace: &str, now: jiff::Timestamp) {
        series(&self.done_keys_near_limit, "lock_namespace", namespace).set(now.as_second());
    }

    pub fn watch_restarted(&self, resource: &str) {
        series(&self.watch_restarts, "resource", resource).inc();
    }

    pub fn watch_worked(&self, resource: &'static str) {
        self.watch_worked_at.lock().unwrap_or_else(PoisonError::into_inner).insert(resource, Instant::now());
    }

    pub fn write_took(&self, time: Duration) {
        self.write.observe(time.as_secs_f64());
    }

    pub fn count_queued(&self, urgency: Urgency, requests: usize) {
        series(&self.queued, "urgency", &format!("{urgency:?}")).set(requests as i64);
    }

    pub fn count(&self, leading: bool, locks: impl Iterator<Item = Census>) {
        let locks: Vec<Census> = locks.collect();
        let sum = |of: fn(&Census) -> usize| locks.iter().map(of).sum::<usize>() as i64;
        self.leader.set(leading.into());
        self.locks.set(sum(|lock| lock.exists.into()));
        self.locks_not_ready.set(sum(|lock| lock.not_ready.into()));
        self.holders.set(sum(|lock| lock.holders));
        self.waiters.set(sum(|lock| lock.waiters));
        let longest = |of: fn(&Census) -> Duration| locks.iter().map(of).max().unwrap_or_default().as_secs_f64();
        self.longest_wait.set(longest(|lock| lock.longest_wait));
        self.longest_unanswered.set(longest(|lock| lock.longest_unanswered));
        for (resource, worked_at) in self.watch_worked_at.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            series(&self.watch_staleness, "resource", resource).set(worked_at.elapsed().as_secs_f64());
        }
    }

    pub fn encode(&self) -> Result<String, fmt::Error> {
        let mut text = String::new();
        encode(&mut text, &self.registry).map(|()| text)
    }
}
