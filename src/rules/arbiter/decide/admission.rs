//! Which claims may queue at all, and which could ever be granted.

use super::{
    access,
    lifeline::{self, Pulse},
    once, overrides, pool, sequence,
};
use crate::{
    api::{Claim, Fault, Lock, Mode, Recovery, reason, text},
    rules::{
        Why,
        arbiter::known::{Knowledge, KnownClaim, Standing},
    },
};

/// Why this queued claim must be refused, by the lock as it is known.
pub fn objection(known: &Knowledge, claim: &Claim) -> Option<Why> {
    let mistake =
        || not_understood(claim).or_else(|| once::done_too_soon(claim)).or_else(|| lifeline::objection(claim));
    if let Some(why) = access::objection(known, claim).or_else(mistake) {
        return Some(why);
    }
    if let Some(why) = &claim.spec.revoke {
        return Some(Why::new(reason::REVOKED, format!("Revoked before the grant: {}", text::brief(why, 1024))));
    }
    if let Err(mistake) = claim.spec.check_expanded() {
        return Some(Why::new(reason::INVALID, format!("In {mistake}.")));
    }
    let lock = known.stored_lock();
    let verdict = || known.claims.get(&claim.meta.uid)?.verdict.as_deref().cloned();
    let remembered = || once::objection(known, claim).or_else(|| sequence::objection(known, claim));
    if let Some(why) = lock.and_then(|lock| pool::objection(claim, lock)).or_else(remembered).or_else(verdict) {
        return Some(why);
    }
    let lock = lock?;
    if lock.meta.deleting {
        let freeze = lock.status.frozen().map(|it| format!(" It stays while it is frozen. {}", it.message));
        let message =
            format!("The lock is being deleted. Claim it again once it is gone.{}", freeze.unwrap_or_default());
        return Some(Why::new(reason::LOCK_DELETED, message));
    }
    let max_hold = lock.spec.max_hold.as_ref().filter(|_| claim.spec.recovery == Some(Recovery::Manual))?;
    let message = format!("recovery: Manual could outlast the lock's maxHold of {max_hold}. Remove recovery.");
    Some(Why::new(reason::INVALID, message))
}

/// Why this operator cannot tell what the claim asks for. A grant could give it something else.
pub fn not_understood(claim: &Claim) -> Option<Why> {
    let message = match (&claim.fault, &claim.unknown_field) {
        (Some(Fault::Spec(error)), _) => {
            format!("The spec cannot be read: {error}. Delete this claim and create a correct one.")
        }
        (_, Some(field)) => format!("The operator does not know {field}. Upgrade the operator, or claim without it."),
        _ => return None,
    };
    Some(Why::new(reason::INVALID, message))
}

/// Whether a queued claim still wants the lock, and may have it.
pub fn is_candidate(known: &Knowledge, claim: &Claim) -> bool {
    claim.spec.abandon.is_none()
        && objection(known, claim).is_none()
        && !overrides::awaits_record(known, claim)
        && matches!(lifeline::pulse(known, claim), Pulse::Alive | Pulse::Unknown)
}

/// Whether its key or its number is yet to be looked up. Until then it gets no answer, and has no effect.
pub fn awaits_lookup(waiter: &KnownClaim) -> bool {
    (waiter.claim().spec.once.is_some() && waiter.recalled.is_none()) || waiter.awaits_comparison()
}

pub fn standing(known: &Knowledge, claim: &Claim) -> Standing {
    let needs_permits = known.stored_lock().filter(|_| claim.spec.reenters.is_none());
    match needs_permits.and_then(|lock| never_fits(claim, lock)) {
        _ if !is_candidate(known, claim) => Standing::Leaving,
        Some(_) => Standing::NeverFits,
        None if needs_permits.is_some() && claim.spec.item.is_some() => Standing::ForItem,
        None => Standing::InLine,
    }
}

/// Panics if news has changed a waiter's standing unnoticed.
pub fn assert_queue_is_sorted(known: &Knowledge) {
    for waiter in known.claims.queue() {
        let is_right = known.claims.standing(waiter).is_none_or(|it| it == standing(known, waiter.claim()));
        assert!(is_right, "the standing of {} is stale", waiter.uid());
    }
}

/// Why the claim could not be granted even on a free lock. Such a waiter blocks nobody.
pub fn never_fits(claim: &Claim, lock: &Lock) -> Option<Why> {
    let (asked, permits) = (claim.spec.permits, lock.spec.permits);
    if permits == 0 {
        Some(Why::new(reason::LOCK_CLOSED, "The lock is closed: it has permits: 0. Raise spec.permits to open it."))
    } else if claim.spec.mode == Mode::Exclusive && asked > permits {
        let message = format!(
            "It asks for {asked} permits and the lock has {permits}. Ask for fewer, or raise the lock's spec.permits."
        );
        Some(Why::new(reason::EXCEEDS_PERMITS, message))
    } else {
        pool::never_fits(claim, lock)
    }
}
