//! Prometheus metrics. No label holds a lock's name, so their number is bounded.

use std::{fmt, sync::atomic::AtomicU64, time::Duration};

use prometheus_client::{
    encoding::prometheus_text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};

use crate::{api::reason, rules::Census};

type Labelled = Family<[(&'static str, String); 1], Counter>;

pub struct Metrics {
    registry: Registry,
    pub api_writes: Counter,
    pub api_errors: Counter,
    pub conflicts: Counter,
    grants: Counter,
    expiries: Labelled,
    revocations: Labelled,
    refusals: Labelled,
    backend_errors: Labelled,
    watch_restarts: Labelled,
    wait: Histogram,
    hold: Histogram,
    leader: Gauge,
    locks: Gauge,
    locks_not_ready: Gauge,
    holders: Gauge,
    waiters: Gauge,
    longest_wait: Gauge<f64, AtomicU64>,
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn counter(family: &Labelled, label: &'static str, value: &str) -> Counter {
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
            api_errors: add(r, "api_errors", "Requests to the API server that failed", Counter::default()),
            conflicts: add(r, "conflicts", "Writes that lost their compare-and-swap", Counter::default()),
            grants: add(r, "grants", "Claims granted", Counter::default()),
            expiries: add(r, "expiries", "Claims expired", Labelled::default()),
            revocations: add(r, "revocations", "Claims revoked", Labelled::default()),
            refusals: add(r, "refusals", "Claims refused", Labelled::default()),
            backend_errors: add(r, "backend_errors", "Calls to a backend that failed", Labelled::default()),
            watch_restarts: add(r, "watch_restarts", "Watches that failed or stalled", Labelled::default()),
            wait: add(r, "wait_seconds", "Time from a claim's arrival to its grant", seconds()),
            hold: add(r, "hold_seconds", "Time from a grant to the end of the hold", seconds()),
            leader: add(r, "leader", "1 if this operator decides, 0 on a standby", Gauge::default()),
            locks: add(r, "locks", "Locks that exist", Gauge::default()),
            locks_not_ready: add(r, "locks_not_ready", "Locks whose Ready condition is false", Gauge::default()),
            holders: add(r, "holders", "Live holders of all locks", Gauge::default()),
            waiters: add(r, "waiters", "Waiters of all locks", Gauge::default()),
            longest_wait: add(r, "longest_wait_seconds", "How long the oldest waiter has waited", Gauge::default()),
            registry,
        };
        // A series that is born at 1 shows no increase, so the first expiry would raise no alert.
        for reason in [reason::TTL_EXPIRED, reason::ABANDONED, reason::WAITER_EXPIRED, reason::POD_VANISHED] {
            counter(&metrics.expiries, "reason", reason);
        }
        for reason in [reason::REVOKED, reason::MAX_HOLD_EXCEEDED, reason::BACKEND_LOST, reason::LOCK_LOST] {
            counter(&metrics.revocations, "reason", reason);
        }
        counter(&metrics.refusals, "reason", reason::QUEUE_FULL);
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
        counter(&self.expiries, "reason", reason).inc();
    }

    pub fn revoked(&self, reason: &str) {
        counter(&self.revocations, "reason", reason).inc();
    }

    pub fn refused(&self, reason: &str) {
        counter(&self.refusals, "reason", reason).inc();
    }

    pub fn backend_failed(&self, backend: &str) {
        counter(&self.backend_errors, "backend", backend).inc();
    }

    pub fn watch_restarted(&self, resource: &str) {
        counter(&self.watch_restarts, "resource", resource).inc();
    }

    pub fn count(&self, leading: bool, locks: impl Iterator<Item = Census>) {
        let locks: Vec<Census> = locks.collect();
        let sum = |of: fn(&Census) -> usize| locks.iter().map(of).sum::<usize>() as i64;
        self.leader.set(leading.into());
        self.locks.set(sum(|lock| lock.exists.into()));
        self.locks_not_ready.set(sum(|lock| lock.not_ready.into()));
        self.holders.set(sum(|lock| lock.holders));
        self.waiters.set(sum(|lock| lock.waiters));
        self.longest_wait.set(locks.iter().map(|lock| lock.longest_wait).max().unwrap_or_default().as_secs_f64());
    }

    pub fn encode(&self) -> Result<String, fmt::Error> {
        let mut text = String::new();
        encode(&mut text, &self.registry).map(|()| text)
    }
}
