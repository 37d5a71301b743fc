//! The lock's next status, and the one request that brings the lock object nearer to it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use super::{Arbiter, Requests, claims::Tracked};
use crate::{
    api::{Condition, DistributedLockSpec, DistributedLockStatus, Entry, FINALIZER, Fault, Lock},
    rules::{Request, Target, settings::Why, time::Timer},
};

/// An idle lock loses its finalizer after this long, and is removed if a claim created it.
const IDLE: Duration = Duration::from_secs(60);
/// How long counts and messages wait for a write that has to be made anyway.
pub const LAG: Duration = Duration::from_millis(750);

/// What the lock would be if one swap of its known version succeeded.
#[derive(Debug, Default)]
pub struct Plan {
    pub status: DistributedLockStatus,
    /// The claims that it grants, or will once the lock or its key is ready.
    pub granting: BTreeSet<String>,
    /// The claims whose turn has come and that cannot be granted.
    pub refused: BTreeMap<String, Why>,
    /// Whether an answer that is on its way could free the lock. Until then nobody is told that it is busy.
    pub undecided: bool,
    /// Why nothing can be granted, whatever the holders.
    pub obstacle: Option<Why>,
}

impl Arbiter {
    pub(super) fn plan(&self, timer: &mut Timer) -> Plan {
        let Some(lock) = self.record.lock() else { return Plan::default() };
        let mut plan = Plan { status: lock.status.clone(), ..Plan::default() };
        if let Some(Fault::Spec(error) | Fault::Status(error)) = &lock.fault {
            // Without its policy nobody can tell when a permit may pass on, so nothing moves.
            let part = if matches!(lock.fault, Some(Fault::Status(_))) { " --subresource=status" } else { "" };
            let message = format!("The lock cannot be read: {error}. Correct it with kubectl edit{part}.");
            plan.obstacle = Some(Why::new(crate::api::reason::INVALID, message));
        } else {
            plan.undecided =
                self.unknown_claims().any(|(uid, ..)| !self.agenda.is_cooling(&Target::Claim(uid.to_owned())));
            self.plan_endings(lock, &mut plan.status, timer);
            self.plan_holder(lock, &mut plan.status);
            self.plan_grants(lock, &mut plan, timer);
            plan.status.observed_generation = Some(lock.meta.generation);
        }
        self.summarize(lock, &mut plan, timer.now);
        plan
    }

    /// The first claim that wants the lock and may have it.
    pub(super) fn first_waiter(&self) -> Option<&Tracked> {
        self.claims.queue().find(|waiter| self.objection(&waiter.claim).is_none() && !self.is_stray(waiter))
    }

    pub(super) fn tend_lock(&mut self, plan: &Plan, timer: &mut Timer, requests: &mut Requests) {
        let request = match self.record.lock().cloned() {
            Some(lock) if matches!(lock.fault, Some(Fault::Status(_))) => None,
            Some(lock) => self.next_write(lock, &plan.status, timer),
            None => self.creation(),
        };
        match request {
            Some(request) => _ = self.send(Target::Lock, request, requests),
            // With nothing left to write, the last failure explains nothing.
            None if self.record.trouble.is_some() => _ = self.send(Target::Lock, Request::ReadLock, requests),
            None => {}
        }
    }

    fn creation(&mut self) -> Option<Request> {
        self.idle_since = None;
        let creator = Arc::clone(&self.first_waiter()?.claim);
        self.creator = Some(creator.meta.uid.clone());
        let backend = self.settings.backend_for_new_lock(&self.id.namespace, &creator.spec.lock);
        Some(Request::CreateLock(DistributedLockSpec { backend, ..DistributedLockSpec::default() }))
    }

    fn next_write(&mut self, lock: Arc<Lock>, status: &DistributedLockStatus, timer: &mut Timer) -> Option<Request> {
        let now = timer.now.mono;
        let unused = |status: &DistributedLockStatus| {
            status.holders.is_empty()
                && status.backend_key.is_none()
                && (status.holder_claim.is_none() || status.ended.is_some())
        };
        let idle = unused(&lock.status) && unused(status) && self.first_waiter().is_none();
        self.idle_since = idle.then(|| self.idle_since.unwrap_or(now));
        let differs = *status != lock.status;
        self.lagging_since = differs.then(|| self.lagging_since.unwrap_or(now));

        let mut finalizers = lock.finalizers.clone();
        if !idle && !lock.is_protected() && !lock.meta.deleting {
            finalizers.push(FINALIZER.to_owned());
            return Some(Request::SetFinalizers { lock, finalizers });
        }
        let finished = self.idle_since.is_some_and(|since| lock.meta.deleting || timer.reached(since + IDLE));
        if finished && lock.is_protected() {
            finalizers.retain(|finalizer| finalizer != FINALIZER);
            return Some(Request::SetFinalizers { lock, finalizers });
        }
        if finished && lock.disposable && !lock.meta.deleting {
            return Some(Request::DeleteLock(lock));
        }
        let since = self.lagging_since?;
        let due = !same_but_for_counts(&lock.status, status) || timer.reached(since + LAG);
        if due && self.agenda.is_free(&Target::Lock) {
            self.lagging_since = None;
        }
        due.then(|| Request::WriteLock { lock, status: status.clone() })
    }
}

/// Whether two statuses differ only in what decides nothing. Operators may see that differently for a
/// while, so writing it at once could also make them fight.
fn same_but_for_counts(old: &DistributedLockStatus, new: &DistributedLockStatus) -> bool {
    fn core(status: &DistributedLockStatus) -> impl PartialEq {
        let acquired = Condition::find(&status.conditions, Condition::ACQUIRED).map(Condition::holds);
        (status.observed_generation, &status.holder_claim, &status.ended, &status.backend_key, acquired)
    }
    fn entry(entry: &Entry) -> impl PartialEq {
        (&entry.uid, &entry.revoked, &entry.ended)
    }
    core(old) == core(new) && old.holders.iter().map(entry).eq(new.holders.iter().map(entry))
}
