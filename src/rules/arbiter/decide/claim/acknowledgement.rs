//! A grant that would not free itself soon counts only once its client has acknowledged it.

use std::time::Duration;

use super::case::{Case, Step};
use crate::{
    api::{ClaimPhase, Condition, Entry, LONGEST_UNCLAIMED_HOLD, LockClaimStatus, Span, reason},
    rules::{Why, arbiter::decide::terms},
};

/// The condition to add to a grant, if its client can acknowledge it and has to.
pub fn request(case: &Case<'_>, entry: &Entry) -> Option<Condition> {
    let (claim, lock) = (case.claim(), case.known.stored_lock()?);
    let frees_itself_soon = !terms::recovers_manually(claim, lock)
        && case.ttl_wanted().get().is_some_and(|ttl| ttl + lock.spec.recovery_delay.get() <= LONGEST_UNCLAIMED_HOLD)
        && entry.min_hold.as_ref().map_or(Duration::ZERO, Span::get) <= LONGEST_UNCLAIMED_HOLD;
    (claim.is_unacknowledged() && !frees_itself_soon).then(|| {
        let time = case.known.settings.timers.acknowledgement;
        let message = format!("The grant is taken back unless its client renews it within {time:?}.");
        Condition::new(Condition::AWAITING_ACKNOWLEDGEMENT, true, reason::GRANTED, message, &[], case.now.wall)
    })
}

/// For a claim that awaits its acknowledgement. Nobody has acted on it, so its end is clean and leaves no rest.
pub fn take_back(case: &Case<'_>, why: Why) -> Step {
    case.write(LockClaimStatus { token: None, slot: None, acquired_at: None, ..case.status(ClaimPhase::Refused, why) })
}

pub fn lapsed() -> Why {
    Why::new(
        reason::NOT_ACKNOWLEDGED,
        "Granted, but its client never acknowledged the grant. Create a new claim to queue again.",
    )
}
