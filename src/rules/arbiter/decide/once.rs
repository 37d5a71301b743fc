//! Work that must succeed only once: how its key is recorded, and what that means for a claim.
//!
//! A key goes into the lock's status before its claim is ended, or in the swap that removes the claim's entry. From
//! there it is copied to the namespace's `DoneKeys`, which alone say what is done. A claim with a key is granted only
//! after a read of those that can have missed nothing in the status.

use std::time::Duration;

use super::{plan::Plan, seam::View};
use crate::{
    api::{Claim, DONE_KEYS_SHOWN, DistributedLockStatus, DoneKey, Lock, MAX_DONE_KEYS, Recall, reason},
    rules::{
        Now, Why,
        arbiter::known::{Knowledge, KnownClaim},
        time::wall_after,
    },
};

/// Why a claim with a key cannot be granted yet.
pub enum Doubt {
    /// The lock has a key that is not stored.
    Unstored,
    /// Its key must be read again, perhaps after this failure.
    Unread(Option<Why>),
}

/// Adds the keys that holders report, and drops those that need not be shown.
pub fn record_keys(View { known, lock, now, .. }: View<'_>, Plan { status, .. }: &mut Plan) {
    status.done.retain(|done| !known.done_keys.is_retracted(done));
    status.done.iter_mut().for_each(|done| done.stored = known.done_keys.is_stored(done));
    let is_settled = |done: &DoneKey| done.stored && !lock.forgotten.contains(&done.uid);
    let is_holder = |done: &DoneKey| lock.status.entry(&done.uid).is_some();
    for entry in lock.status.holders.iter().filter(|it| it.ended.is_none() && !lock.forgotten.contains(&it.uid)) {
        let Some(claim) = known.claims.last_version(&entry.uid) else { continue };
        if let Some(key) = claim.key_to_record().filter(|_| status.done.iter().all(|done| done.uid != entry.uid)) {
            let until = claim.spec.remember_for.as_ref().map(|length| wall_after(now.wall, length.get()));
            status.done.retain(|done| done.key != key || !is_settled(done) || is_holder(done));
            status.done.insert(0, DoneKey { until, ..DoneKey::new(key, &entry.holder, now.wall, &entry.uid) });
            status.done_count += 1;
        }
    }
    let mut place = 0;
    status.done.retain(|done| {
        place += 1;
        let is_shown = place <= DONE_KEYS_SHOWN && done.until.is_none_or(|until| now.wall < until);
        // A holder whose record has left would be recorded again.
        is_shown || !is_settled(done) || is_holder(done)
    });
}

/// When a key that the lock shows lapses.
pub fn next_change(lock: &Lock, now: Now) -> Option<Duration> {
    let until = lock.status.done.iter().filter_map(|done| done.until).filter(|until| *until > now.wall).min()?;
    Some(now.mono + until.duration_since(now.wall).unsigned_abs())
}

/// Whether the lock has a key that would be lost with it, or one that is yet to be forgotten.
pub fn has_unsettled(lock: &Lock, status: &DistributedLockStatus) -> bool {
    has_unstored(status) || status.done.iter().any(|done| lock.forgotten.contains(&done.uid))
}

pub fn has_unstored(status: &DistributedLockStatus) -> bool {
    status.done.iter().any(|done| !done.stored)
}

pub fn doubt(known: &Knowledge, lock: &Lock, planned: &DistributedLockStatus, waiter: &KnownClaim) -> Option<Doubt> {
    waiter.claim().spec.once.as_ref()?;
    if has_unstored(planned) || lock.status.done.iter().any(|it| !known.done_keys.is_stored(it)) {
        return Some(Doubt::Unstored);
    }
    let Some(recalled) = waiter.recalled.as_deref() else { return Some(Doubt::Unread(None)) };
    if let Err(error) = &recalled.finding {
        return Some(Doubt::Unread(Some(unavailable("read", error))));
    }
    let is_complete = recalled.complete_to == Some((lock.meta.uid.clone(), planned.done_count));
    (!is_complete).then_some(Doubt::Unread(None))
}

/// Why the lock's keys are not stored.
pub fn write_failure(known: &Knowledge) -> Option<Why> {
    known.done_keys.write_failure.as_ref().map(|error| unavailable("store", error))
}

fn unavailable(verb: &str, error: &str) -> Why {
    let advice = "Check the CRD of donekeys, the operator's rights, and quotas";
    Why::new(
        reason::LOCK_UNAVAILABLE,
        format!("The operator cannot {verb} done keys, so once waits: {error}. {advice}."),
    )
}

/// Why a claim with a key must be refused.
pub fn objection(known: &Knowledge, claim: &Claim) -> Option<Why> {
    claim.spec.once.as_ref()?;
    let waiter = known.claims.get(&claim.meta.uid)?;
    match &waiter.recalled.as_deref()?.finding {
        Ok(Recall::Done(done)) => Some(Why::new(reason::ALREADY_DONE, done.describe())),
        // Released clients would take a new reason for a busy lock.
        Ok(Recall::NoRoom) => {
            let message = format!(
                "Namespace {} has more than {MAX_DONE_KEYS} done keys, which is the limit, so this work could not be \
                 remembered. Make room with dlock forget LOCK --older-than DURATION, and let keys lapse with --remember.",
                known.id.namespace
            );
            Some(Why::new(reason::INVALID, message))
        }
        _ => {
            let permits = known.stored_lock()?.spec.permits;
            let message =
                format!("once needs a mutex, and this lock has {permits} permits. Use a mutex, or leave once out.");
            (permits > 1).then(|| Why::new(reason::INVALID, message))
        }
    }
}

/// Why a claim that reports its work as done before any grant must be refused.
pub fn done_too_soon(claim: &Claim) -> Option<Why> {
    let message = "done was set before the grant, so nothing is recorded. Create a new claim, and set done when Held.";
    claim.spec.done.then(|| Why::new(reason::INVALID, message))
}

/// The lock's record of a claim that is done.
pub fn record_of<'a>(claim: &Claim, lock: &'a Lock) -> Option<&'a DoneKey> {
    lock.status.done.iter().find(|done| done.uid == claim.meta.uid)
}

/// Whether a claim that is done may end. A key that cannot be stored is safe on the lock, and must not keep it taken.
pub fn is_recorded(known: &Knowledge, claim: &Claim, lock: &Lock) -> bool {
    let is_safe = |done: &DoneKey| known.done_keys.is_stored(done) || known.done_keys.write_failure.is_some();
    record_of(claim, lock).is_some_and(is_safe) || lock.forgotten.contains(&claim.meta.uid)
}
