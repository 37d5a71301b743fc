//! The lock's next status.

mod ending;
mod granting;
pub mod journal;
pub mod keeping;
mod key_record;
pub mod readiness;
mod reentry;
mod revoking;
mod room;
mod safety;
mod summary;

use std::time::Duration;

use super::{
    Ahead, Plan, View, freeze,
    lifeline::{holder, lateness},
    once, pool, recovery,
};
use crate::{
    api::{Fault, Lock, reason},
    rules::{Now, Target, Why, arbiter::known::Knowledge, time::next_timer},
};

/// The steps, in their order. Each sees the status as the earlier ones have left it.
const STEPS: [fn(View<'_>, &mut Plan); 11] = [
    // What must be on the lock before a hold can end: its done key, a restored recovery, a missing entry.
    once::record_keys,
    |view, plan| recovery::restore(view.lock, &mut plan.status),
    |view, plan| view.ahead.catch_up(view, plan),
    // Ends come before grants, so that one swap hands a permit on.
    ending::end_holds,
    holder::update_record,
    granting::grant,
    // What follows from the new holders, and from the time.
    pool::record_data,
    freeze::note_ends,
    journal::note_freezes,
    |view, plan| plan.status.observed_generation = Some(view.lock.meta.generation),
    // Last, since it may take all of that back.
    |view, plan| view.ahead.name_successor(view, plan),
];

/// `is_paused` tells of a target whose requests fail, so that no answer about it is on its way.
pub fn plan(known: &Knowledge, ahead: &dyn Ahead, is_paused: impl Fn(Target) -> bool, now: Now) -> Plan {
    let Some(lock) = known.stored_lock() else { return Plan::default() };
    let (view, mut plan) = (View { known, lock, ahead, now }, Plan { status: lock.status.clone(), ..Plan::default() });
    // Without its policy nobody can tell when a permit may pass on, so nothing moves.
    if lock.fault.is_none() {
        plan.to_confirm = ahead.unconfirmed(view);
        let mut awaited = known.unknown_claims().map(|it| it.uid).chain(plan.to_confirm.iter().map(String::as_str));
        let mut in_doubt = lock.status.holders.iter().filter(|entry| known.is_deletion_in_doubt(entry));
        plan.undecided = awaited.any(|uid| !is_paused(Target::Claim(uid.to_owned())))
            || in_doubt.any(|entry| !is_paused(Target::Namespace(entry.uid.clone())));
    }
    if lock.fault.is_none() && plan.to_confirm.is_empty() {
        STEPS.iter().for_each(|step| step(view, &mut plan));
    }
    let mut plan = safety::checked(view, plan);
    plan.obstacle = not_understood(lock).or(plan.obstacle).or_else(|| once::write_failure(known));
    summary::describe(view, &mut plan);
    plan
}

/// When the plan could next change by time alone.
pub fn next_change(known: &Knowledge, now: Now) -> Option<Duration> {
    let lock = known.stored_lock()?;
    let entries = lock.status.holders.iter().flat_map(|entry| {
        let (rests, late) = (ending::rests(known, entry, now), lateness::timers(known, entry, now));
        rests.into_iter().chain(late).chain([revoking::max_hold_at(known, lock, entry, now)])
    });
    let others = [known.key.left_to_another_until(lock), freeze::next_change(lock, now), once::next_change(lock, now)];
    next_timer(now.mono, entries.chain(others))
}

fn not_understood(lock: &Lock) -> Option<Why> {
    let message = match (&lock.fault, &lock.unknown_field) {
        (Some(Fault::Spec(error)), _) => format!("The lock cannot be read: {error}. Correct it with kubectl edit."),
        (Some(Fault::Status(error)), _) => {
            format!("The lock cannot be read: {error}. Correct it with kubectl edit --subresource=status.")
        }
        (None, Some(field)) => {
            format!(
                "The operator does not know {field}, so it grants nothing. Upgrade the operator, or remove the field."
            )
        }
        (None, None) => return None,
    };
    Some(Why::new(reason::INVALID, message))
}
