//! The metrics that name a lock: only for locks that a person applied, and only so many.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Mutex, MutexGuard, PoisonError, atomic::AtomicU64},
    time::Duration,
};

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::{Metric, Registry},
};

use crate::{
    api::{Lock, text},
    rules::{Arbiter, LockId, Now},
};

/// The most locks with series of their own. A lock keeps its place for as long as it exists.
const MOST_LOCKS: usize = 200;
/// The most series that name a holder, of which each lock may have an equal share.
const MOST_HOLDERS: usize = 2_000;

type Labels = Vec<(&'static str, String)>;
type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;
type Counters = Family<Labels, Counter<f64, AtomicU64>>;

#[derive(Clone, Copy, Default)]
struct Counts {
    grants: u64,
    waited: Duration,
    expiries: u64,
}

pub struct LockMetrics {
    named: Mutex<HashMap<LockId, Counts>>,
    left_out: Gauge,
    holders: Gauges,
    holder: Gauges,
    waiters: Gauges,
    longest_wait: Gauges,
    not_ready: Gauges,
    frozen: Gauges,
    grants: Counters,
    waited: Counters,
    expiries: Counters,
}

pub fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl LockMetrics {
    pub fn new(r: &mut Registry) -> Self {
        Self {
            named: Mutex::default(),
            left_out: add(r, "locks_left_out", "Applied locks past the limit of those with series", Gauge::default()),
            holders: add(r, "lock_holders", "Live holders of this lock", Family::default()),
            holder: add(r, "lock_holder", "1 while this holder has this lock", Family::default()),
            waiters: add(r, "lock_waiters", "Waiters of this lock", Family::default()),
            longest_wait: add(
                r,
                "lock_longest_wait_seconds",
                "How long its oldest waiter has waited",
                Family::default(),
            ),
            not_ready: add(r, "lock_not_ready", "1 if this lock needs a person", Family::default()),
            frozen: add(r, "lock_frozen", "1 if this lock is frozen", Family::default()),
            grants: add(r, "lock_grants", "Claims granted on this lock", Family::default()),
            waited: add(r, "lock_waited_seconds", "The time that those claims waited", Family::default()),
            expiries: add(r, "lock_expiries", "Holds of this lock that ended uncleanly", Family::default()),
        }
    }

    pub fn granted(&self, lock: Option<&Lock>, waited: Duration) {
        self.change(lock, |counts| (counts.grants, counts.waited) = (counts.grants + 1, counts.waited + waited));
    }

    pub fn expired(&self, lock: Option<&Lock>) {
        self.change(lock, |counts| counts.expiries += 1);
    }

    /// Writes every series anew, so that those of a lock or a holder that has gone end.
    pub fn count<'a>(&self, arbiters: impl Iterator<Item = &'a Arbiter>, now: Now) {
        let applied = arbiters.filter_map(|arbiter| Some((arbiter.lock().filter(|lock| !lock.disposable)?, arbiter)));
        let mut applied: Vec<_> = applied.map(|(lock, arbiter)| (LockId::of_lock(lock), lock, arbiter)).collect();
        let mut named = self.named();
        applied.sort_by_cached_key(|(id, lock, _)| (!named.contains_key(id), lock.meta.created, id.clone()));
        self.left_out.set(applied.len().saturating_sub(MOST_LOCKS) as i64);
        applied.truncate(MOST_LOCKS);
        *named = applied.iter().map(|(id, ..)| (id.clone(), named.get(id).copied().unwrap_or_default())).collect();

        let Self { holders, holder, waiters, longest_wait, not_ready, frozen, grants, waited, expiries, .. } = self;
        [holders, holder, waiters, longest_wait, not_ready, frozen].into_iter().for_each(Family::clear);
        [grants, waited, expiries].into_iter().for_each(Family::clear);
        for (id, lock, arbiter) in &applied {
            // Prometheus gives every series the operator's own `namespace`.
            let labels = vec![("lock_namespace", id.namespace.clone()), ("lock", id.name.clone())];
            let (census, counts) = (arbiter.census(now), named[id]);
            holders.get_or_create(&labels).set(census.holders as f64);
            waiters.get_or_create(&labels).set(census.waiters as f64);
            longest_wait.get_or_create(&labels).set(census.longest_wait.as_secs_f64());
            not_ready.get_or_create(&labels).set(census.not_ready.into());
            frozen.get_or_create(&labels).set(lock.status.frozen().is_some().into());
            grants.get_or_create(&labels).inc_by(counts.grants as f64);
            waited.get_or_create(&labels).inc_by(counts.waited.as_secs_f64());
            expiries.get_or_create(&labels).inc_by(counts.expiries as f64);
            let live = lock.status.holders.iter().filter(|entry| entry.ended.is_none());
            let holds: BTreeMap<_, _> = live.rev().map(|entry| ((entry.token, entry.hold()), entry)).collect();
            for entry in holds.into_values().take(MOST_HOLDERS / applied.len()) {
                let item = text::printable(entry.item.as_deref().unwrap_or_default());
                let who = [("holder", entry.holder.clone()), ("item", item)];
                holder.get_or_create(&[&labels[..], &who[..]].concat()).set(1.0);
            }
        }
    }

    fn change(&self, lock: Option<&Lock>, change: impl FnOnce(&mut Counts)) {
        let Some(id) = lock.filter(|lock| !lock.disposable).map(LockId::of_lock) else { return };
        let mut named = self.named();
        if named.len() < MOST_LOCKS || named.contains_key(&id) {
            change(named.entry(id).or_default());
        }
    }

    fn named(&self) -> MutexGuard<'_, HashMap<LockId, Counts>> {
        self.named.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
