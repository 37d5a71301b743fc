//! The one request that brings the lock object nearer to the plan.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::schedule::Schedule;
use crate::{
    api::{Condition, DistributedLockSpec, DistributedLockStatus, DoneKey, Entry, FINALIZER, Lock},
    rules::{
        Now, Request, Target,
        arbiter::{
            decide::{
                Ahead, Plan,
                admission::awaits_lookup,
                lifeline,
                lock::{self, keeping},
                recovery,
            },
            known::Knowledge,
        },
        time::next_timer,
        timing::STATUS_LAG,
    },
};

/// Each of its timers is set only while its cause lasts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct LockWriter {
    /// The lock has been idle for long enough.
    idle: Option<Duration>,
    /// The stored status has lagged behind the plan for [`STATUS_LAG`].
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
    pub fn poll(&mut self, known: &mut Knowledge, ahead: &dyn Ahead, plan: &Plan, schedule: &mut Schedule, now: Now) {
        let write = self.next_write(known, plan, now).or_else(|| creation(known, ahead, now));
        // A lock's first status can wait for its first grant.
        let write = write.filter(|write| {
            !plan.awaits_read || !matches!(write, Request::WriteLock { lock, .. } if lock.status.phase.is_none())
        });
        // With nothing left to write, a read shows whether the last failure still stands.
        if let Some(request) = write.or_else(|| known.lock.failure().map(|_| Request::ReadLock)) {
            self.send(known, schedule, request);
        }
        let own = [self.idle, self.lag, self.unused_overrides.values().min().copied()];
        let timers = own.into_iter().chain([lock::next_change(known, now), ahead.next_change(known, now)]);
        schedule.set_alarm(&Target::Lock, next_timer(now.mono, timers));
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

    /// Every request about the lock goes through here.
    pub fn send(&mut self, known: &mut Knowledge, schedule: &mut Schedule, request: Request) {
        if !schedule.is_free(&Target::Lock) {
            return;
        }
        known.lock.note_request();
        known.key.note_lock_request(&request);
        let protects = matches!(&request, Request::SetFinalizers { lock, .. } if !lock.is_protected());
        let prepares = protects || matches!(request, Request::CreateLock(_));
        (self.is_just_prepared, self.is_preparing) = (self.is_preparing && !prepares, prepares);
        if let Request::WriteLock { lock, status } = &request {
            self.lag = None;
            self.is_adding_entry = status.token > lock.status.token;
        }
        schedule.send(Target::Lock, request);
    }

    fn next_write(&mut self, known: &Knowledge, plan: &Plan, now: Now) -> Option<Request> {
        let Some(lock) = known.lock.get().filter(|lock| !lock.is_unreadable()).map(Arc::clone) else {
            *self = Self::default();
            return None;
        };
        let (planned, is_idle) = (&plan.status, keeping::is_idle(known, &lock, &plan.status, now));
        // Another operator that puts the finalizer back sees a waiter. Taking it off at once would start a fight.
        if lock.is_protected() && !self.was_protected {
            self.idle = None;
        }
        self.was_protected = lock.is_protected();
        self.idle = is_idle.then(|| self.idle.unwrap_or(now.mono + known.settings.timers.idle));
        self.lag = (*planned != lock.status).then(|| self.lag.unwrap_or(now.mono + STATUS_LAG));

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
        } else if is_finished && keeping::is_disposable(known, &lock) && !lock.meta.deleting {
            Some(Request::DeleteLock(lock))
        } else if lock.fault.is_none() && unrecovered.as_ref() != lock.unrecovered.as_deref() {
            Some(Request::NoteUnrecovered { lock, record: unrecovered })
        } else if plan.is_urgent || now.has_reached(self.lag) || !same_but_for_counts(&lock, planned) {
            Some(Request::WriteLock { lock, status: planned.clone() })
        } else {
            (!uids.is_empty()).then_some(Request::DropOverrides { lock, uids })
        }
    }
}

/// Creates a missing lock for the first claim that needs it.
fn creation(known: &mut Knowledge, ahead: &dyn Ahead, now: Now) -> Option<Request> {
    if known.lock.get().is_some() {
        return None;
    }
    let waiter = known.claims.first_candidate().filter(|it| !ahead.needs_no_lock(known, it) && !awaits_lookup(it));
    let creator = Arc::clone(ahead.needing_lock(known, waiter.is_some(), now).or(waiter)?.claim());
    known.lock.note_creation_for(&creator.meta.uid);
    let backend = known.settings.backend_for_new_lock(&known.id.namespace, &creator.spec.lock);
    Some(Request::CreateLock(DistributedLockSpec { backend, ..DistributedLockSpec::default() }))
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
        (&entry.uid, entry.token, &entry.revoked, &entry.ended, lifeline::progress(entry))
    }
    let old = &lock.status;
    let is_forgotten = |done: &DoneKey| lock.forgotten.contains(&done.uid) && !new.done.contains(done);
    !old.done.iter().any(is_forgotten)
        && core(old) == core(new)
        && old.holders.iter().map(entry).eq(new.holders.iter().map(entry))
}
