//! When a lock is idle, and so may lose its finalizer or be removed.

use crate::{
    api::{DistributedLockStatus, Entry, Lock},
    rules::{
        Now,
        arbiter::{
            decide::{freeze, once},
            known::Knowledge,
        },
    },
};

pub fn is_idle(known: &Knowledge, lock: &Lock, planned: &DistributedLockStatus, now: Now) -> bool {
    let is_kept = remembers(lock, planned, now) && !known.namespaces.takes_lock(lock);
    is_unused(&lock.status) && is_unused(planned) && known.claims.first_candidate().is_none() && !is_kept
}

/// Whether the lock has something that must not go with it: a freeze, a recovery with no claim, or a key on its way.
pub fn remembers(lock: &Lock, planned: &DistributedLockStatus, now: Now) -> bool {
    let has_memory = |status: &DistributedLockStatus| {
        once::has_unsettled(lock, status) || status.holders.iter().any(Entry::is_claim_lost)
    };
    freeze::is_frozen(lock, now) || has_memory(&lock.status) || has_memory(planned)
}

/// A copy of a lock may have a backend that a person chose, and that a new lock would not get.
pub fn is_disposable(known: &Knowledge, lock: &Lock) -> bool {
    let text = lock.status.lock_name.as_ref().unwrap_or(&lock.meta.name);
    let by_default = || known.settings.backend_for_new_lock(&lock.meta.namespace, text);
    lock.disposable && (lock.spec.backend.is_none() || lock.spec.backend == by_default())
}

fn is_unused(status: &DistributedLockStatus) -> bool {
    status.holders.iter().all(Entry::is_claim_lost)
        && status.backend_key.is_none()
        && (status.holder_claim.is_none() || status.ended.is_some())
}
