//! The next step for one claim.

mod acknowledgement;
mod case;
pub mod holding;
pub mod timers;
pub mod waiting;

use std::time::Duration;

pub use self::case::{Case, Step};
use self::timers::ClaimTimers;
use super::{
    Ahead, Plan,
    lifeline::{self, Pulse},
    terms,
};
use crate::{
    api::{ClaimPhase, LockClaimStatus, reason, text},
    rules::{
        Now, Why,
        arbiter::known::{Knowledge, KnownClaim},
    },
};

/// The step to take now, and when to look again.
pub fn decide(
    known: &Knowledge,
    ahead: &dyn Ahead,
    plan: &Plan,
    subject: &KnownClaim,
    now: Now,
) -> (Step, Option<Duration>) {
    let (awaits_entry, timers) = (ahead.awaits_entry(known, subject), ClaimTimers::of(known, subject));
    let case = Case { known, plan, subject, awaits_entry, timers, now };
    (next_step(&case, ahead), case.timers.next(now))
}

fn next_step(case: &Case<'_>, ahead: &dyn Ahead) -> Step {
    let (claim, entry) = (case.claim(), case.known.lock.entry(case.subject.uid()));
    if claim.is_unreadable() {
        return Step::Rest;
    }
    // Whoever owns the lock may have no right to a claim in another namespace.
    if entry.is_some()
        && !claim.meta.deleting
        && case.known.stored_lock().is_some_and(|it| it.broken.contains(&claim.meta.uid))
    {
        return Step::Delete;
    }
    if claim.is_final() {
        let is_due = case.has_run_out(case.timers.removal) && entry.is_none() && !case.known.lock.is_unreadable();
        let is_recovered = entry.is_none_or(|entry| entry.ended.is_some() && !entry.awaits_recovery());
        return if is_due {
            case.once_lock_is_fresh(Step::Delete)
        } else if is_recovered && !claim.status.replaceable && case.may_be_replaced() {
            case.once_lock_is_fresh(case.write(LockClaimStatus { replaceable: true, ..claim.status.clone() }))
        } else {
            Step::Rest
        };
    }
    if case.plan.to_confirm.contains(case.subject.uid()) {
        return Step::Read;
    }
    // Its end would be missing from the history. A lock that cannot be written must not delay that end, though.
    let lock_works = case.known.lock.failure().is_none()
        && case.known.stored_lock().is_none_or(|it| it.fault.is_none() && !it.status.is_halted());
    if lock_works && case.awaits_entry {
        return Step::Postpone;
    }
    if let Some(key) = claim.key_to_record() {
        return holding::finish(case, key, entry);
    }
    if let Some(why) = &claim.spec.abandon {
        let message = format!("Abandoned with its work unfinished: {}", text::brief(why, 1024));
        return case.mark(ClaimPhase::Expired, Why::new(reason::ABANDONED, message));
    }
    if claim.meta.deleting {
        return case.mark(ClaimPhase::Released, Why::new(reason::RELEASED, "The claim is being deleted."));
    }
    match (lifeline::pulse(case.known, claim), entry) {
        (Pulse::Ended(ending), _) => {
            let (phase, why) = ending.record(claim);
            case.mark(phase, why)
        }
        (Pulse::Withdrawn, _) => case.once_lock_is_fresh(Step::Delete),
        _ if !claim.is_queued() => holding::keep(case, entry.filter(|entry| terms::is_its_hold(entry, claim))),
        (_, Some(entry)) => holding::hand_over(case, entry),
        (_, None) if case.subject.needs_live_read => Step::Read,
        (_, None) => ahead.serve(case),
    }
}
