//! The one request that brings the lock object nearer to the plan.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::{admission::first_candidate, freeze, knowledge::Knowledge, once, recovery};
use crate::{
    api::{Condition, DistributedLockStatus, DoneKey, Entry, FINALIZER, Lock},
    rules::{Now, Request, time::next_timer},
};

/// How long counts and messages wait for a write that has to be made anyway.
pub const LAG: Duration = Duration::from_millis(750);

/// Each of its timers is set only while its cause lasts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct LockWriter {
    /// The lock has been idle for long enough.
    idle: Option<Duration>,
    /// The stored status has lagged behind the plan for [`LAG`].
    lag: Option<Duration>,
    /// By its claim's UID: an override is dropped. The watch may bring that claim later than the annotation.
    unused_overrides: BTreeMap<String, Duration>,
    was_protected: bool,
    /// Whether the last request was to create or protect the lock.
    is_preparing: bool,
    is_just_prepared: bool,
    is_adding_entry: bool,
}

impl LockWriter {
    pub fn next_timer(&self, now: Now) -> Option<Duration> {
        next_timer(now.mono, [self.idle, self.lag, self.unused_overrides.values().min().copied()])
    }

    pub fn has_idled(&self, now: Now) -> bool {
        now.has_reached(self.idle)
    }

    /// Whether the request under way follows the one that created or protected the lock.
    pub fn is_just_prepared(&self) -> bool {
        self.is_just_prepared
    }

    /// Whether the request under way gives the lock an entry that it lacks.
    pub fn is_adding_entry(&self) -> bool {
        self.is_adding_entry
    }

    pub fn note_answer(&mut self) {
        self.is_adding_entry = false;
    }

    pub fn note_request(&mut self, request: &Request) {
        let protects = matches!(request, Request::SetFinalizers { lock, .. } if !lock.is_protected());
        let prepares = protects || matches!(request, Request::CreateLock(_));
        (self.is_just_prepared, self.is_preparing) = (self.is_preparing && !prepares, prepares);
        if let Request::WriteLock { lock, status } = request {
            self.lag = None;
            self.is_adding_entry = status.token > lock.status.token;
        }
    }

    pub fn next_write(&mut self, known: &Knowledge, planned: &DistributedLockStatus, now: Now) -> Option<Request> {
        let Some(lock) = known.lock.get().filter(|lock| !lock.is_unreadable()).map(Arc::clone) else {
            *self = Self::default();
            return None;
        };
        let is_kept = remembers(&lock, planned, now) && !known.namespaces.takes_lock(&lock);
        let is_idle = is_unused(&lock.status) && is_unused(planned) && first_candidate(known).is_none() && !is_kept;
        // Another operator that puts the finalizer back sees a waiter. Taking it off at once would start a fight.
        if lock.is_protected() && !self.was_protected {
            self.idle = None;
        }
        self.was_protected = lock.is_protected();
        self.idle = is_idle.then(|| self.idle.unwrap_or(now.mono + known.settings.timers.idle));
        self.lag = (*planned != lock.status).then(|| self.lag.unwrap_or(now.mono + LAG));

        let unused = lock.overrides.keys().filter(|uid| known.claims.get(uid).is_none_or(|it| !it.is_queued()));
        let drop_at =
            |uid: &String| self.unused_overrides.get(uid).copied().unwrap_or(now.mono + known.settings.timers.idle);
        self.unused_overrides = unused.map(|uid| (uid.clone(), drop_at(uid))).collect();
        let uids: Vec<_> =
            self.unused_overrides.iter().filter(|(_, at)| **at <= now.mono).map(|(uid, _)| uid.clone()).collect();

        let unrecovered = recovery::annotation(&lock);
        let is_finished = is_idle && (lock.meta.deleting || now.has_reached(self.idle));
        if !is_idle && !lock.is_protected() && !lock.meta.deleting {
            Some(set_finalizer(known, lock, true))
        } else if is_finished && lock.is_protected() {
            Some(set_finalizer(known, lock, false))
        } else if is_finished && is_disposable(known, &lock) && !lock.meta.deleting {
            Some(Request::DeleteLock(lock))
        } else if lock.fault.is_none() && unrecovered.as_ref() != lock.unrecovered.as_deref() {
            Some(Request::NoteUnrecovered { lock, record: unrecovered })
        } else if now.has_reached(self.lag) || !same_but_for_counts(&lock, planned) {
            Some(Request::WriteLock { lock, status: planned.clone() })
        } else {
            (!uids.is_empty()).then_some(Request::DropOverrides { lock, uids })
        }
    }
}

/// Whether the lock has something that must not go with it: a freeze, a recovery with no claim, or a key on its way.
pub fn remembers(lock: &Lock, planned: &DistributedLockStatus, now: Now) -> bool {
    let has_memory = |status: &DistributedLockStatus| {
        once::has_unsettled(lock, status) || status.holders.iter().any(Entry::is_claim_lost)
    };
    freeze::is_frozen(lock, now) || has_memory(&lock.status) || has_memory(planned)
}

/// A copy of a lock may have a backend that a person chose, and that a new lock would not get.
fn is_disposable(known: &Knowledge, lock: &Lock) -> bool {
    let text = lock.status.lock_name.as_ref().unwrap_or(&lock.meta.name);
    let by_default = || known.settings.backend_for_new_lock(&lock.meta.namespace, text);
    lock.disposable && (lock.spec.backend.is_none() || lock.spec.backend == by_default())
}

fn is_unused(status: &DistributedLockStatus) -> bool {
    status.holders.iter().all(Entry::is_claim_lost)
        && status.backend_key.is_none()
        && (status.holder_claim.is_none() || status.ended.is_some())
}

fn set_finalizer(known: &Knowledge, lock: Arc<Lock>, wanted: bool) -> Request {
    let others = lock.finalizers.iter().filter(|finalizer| *finalizer != FINALIZER).cloned();
    let finalizers = others.chain(wanted.then(|| FINALIZER.to_owned())).collect();
    let text = lock.given_name.as_deref().filter(|_| lock.awaits_backend && lock.spec.backend.is_none());
    let backend = text.and_then(|text| known.settings.backend_for_new_lock(&lock.meta.namespace, text));
    Request::SetFinalizers { lock, finalizers, backend }
}

/// Whether two statuses differ only in what decides nothing. Operators may see that differently for a
/// while, so writing it at once could also make them fight.
fn same_but_for_counts(lock: &Lock, new: &DistributedLockStatus) -> bool {
    fn core(status: &DistributedLockStatus) -> impl PartialEq {
        let acquired = Condition::find(&status.conditions, Condition::ACQUIRED).map(Condition::holds);
        let frozen = Condition::find(&status.conditions, Condition::FROZEN).map(|it| &it.reason);
        let (conditions, done) = ((acquired, frozen, &status.freezes_over), status.done_count);
        (status.observed_generation, &status.holder_claim, &status.ended, &status.backend_key, done, conditions)
    }
    fn entry(entry: &Entry) -> impl PartialEq {
        // A Pod that leaves a Job's hold delays nobody until the hold is closed.
        let job =
            entry.job.as_ref().map(|job| (job.recorded, &job.closed, job.closed.is_some() && job.pods.is_empty()));
        (&entry.uid, entry.token, &entry.revoked, &entry.ended, job)
    }
    let old = &lock.status;
    // A successor whose claim has changed is harmless, so dropping its name can wait.
    let names_successor = new.successor.is_some() && new.successor != old.successor;
    let is_forgotten = |done: &DoneKey| lock.forgotten.contains(&done.uid) && !new.done.contains(done);
    !names_successor
        && !old.done.iter().any(is_forgotten)
        && core(old) == core(new)
        && old.holders.iter().map(entry).eq(new.holders.iter().map(entry))
}
