//! The lock's next status.

mod catching_up;
mod ending;
mod granting;
mod journal;
mod key_record;
mod plan;
mod readiness;
mod rivals;
mod successor;
mod summary;

use std::time::Duration;

pub use self::{plan::Plan, readiness::holder_of_item};
use super::{freeze, knowledge::Knowledge, once, pool, recovery, schedule::Schedule};
use crate::{
    api::{Fault, Lock, reason},
    rules::{Now, Target, settings::Why, time::next_timer},
};

pub fn plan(known: &Knowledge, schedule: &Schedule, now: Now) -> Plan {
    let Some(lock) = known.stored_lock() else { return Plan::default() };
    let mut plan = Plan { status: lock.status.clone(), ..Plan::default() };
    // Without its policy nobody can tell when a permit may pass on, so nothing moves.
    if lock.fault.is_none() {
        plan.to_confirm = catching_up::unconfirmed(known, lock);
        let mut awaited = known.unknown_claims().map(|it| it.uid).chain(plan.to_confirm.iter().map(String::as_str));
        let mut in_doubt =
            lock.status.holders.iter().filter(|it| known.namespaces.is_in_doubt(lock, it, &known.claims));
        plan.undecided = awaited.any(|uid| !schedule.is_paused(&Target::Claim(uid.to_owned())))
            || in_doubt.any(|entry| !schedule.is_paused(&Target::Namespace(entry.uid.clone())));
    }
    if lock.fault.is_none() && plan.to_confirm.is_empty() {
        once::plan(known, lock, &mut plan.status, now);
        recovery::plan(lock, &mut plan.status);
        catching_up::plan(known, lock, &mut plan, now);
        ending::plan(known, lock, &mut plan, now);
        known.lifelines.holder.plan(lock, &known.claims, &mut plan.status);
        granting::plan(known, lock, &mut plan, now);
        pool::record_data(lock, &mut plan.status);
        freeze::plan(lock, &mut plan.status, now);
        journal::note_freezes(lock, &mut plan.status, now);
        plan.status.observed_generation = Some(lock.meta.generation);
        successor::plan(known, lock, &mut plan, now);
    }
    plan.obstacle = not_understood(lock).or(plan.obstacle).or_else(|| once::write_failure(known));
    summary::plan(known, lock, &mut plan, now);
    plan
}

/// When the plan could next change by time alone.
pub fn next_change(known: &Knowledge, now: Now) -> Option<Duration> {
    let lock = known.stored_lock()?;
    let entries = lock.status.holders.iter().map(|entry| ending::EntryTimers::of(known, lock, entry, now).next(now));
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
