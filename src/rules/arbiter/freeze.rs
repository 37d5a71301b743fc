//! A freeze: whether it is in force, and when the lock may say that no grant can happen any more.
//!
//! A grant is a swap of the lock, so none is made on a version that is frozen. One from before may still be on its way
//! to its claim, and the `Frozen` condition waits for that.

use std::time::Duration;

use super::knowledge::Knowledge;
use crate::{
    api::{Condition, DistributedLockStatus, Entry, Freeze, Lock, reason},
    rules::{Now, settings::Why},
};

/// Timers do not follow the wall clock when that is set, so the end of a freeze is looked at this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

pub fn in_force(lock: &Lock, now: Now) -> Option<&Freeze> {
    // Once one operator has seen the end, a second with a slower clock must not take it back.
    let is_over = |freeze: &Freeze| freeze.until.is_some_and(|until| until <= now.wall) || says(lock, &over(freeze));
    lock.spec.frozen.as_ref().filter(|freeze| !is_over(freeze))
}

/// What to tell whoever is kept waiting.
pub fn hindrance(lock: &Lock, now: Now) -> Option<Why> {
    in_force(lock, now).map(frozen)
}

/// What to say of a freeze that is still in the spec, and whose time has passed.
pub fn past(lock: &Lock, now: Now) -> Option<Why> {
    lock.spec.frozen.as_ref().filter(|_| in_force(lock, now).is_none()).map(over)
}

pub fn next_change(lock: &Lock, now: Now) -> Option<Duration> {
    let left = Duration::try_from(in_force(lock, now)?.until?.duration_since(now.wall)).ok()?;
    Some(now.mono + left.min(LONGEST_SLEEP))
}

/// The `Frozen` condition. For one freeze it only moves forward, so operators that see differently do not fight.
pub fn condition(known: &Knowledge, lock: &Lock, planned: &DistributedLockStatus, now: Now) -> Option<Condition> {
    let is_under_way = |entry: &&Entry| {
        let may_be_queued = known.claims.get(&entry.uid).map(|it| it.is_queued());
        entry.reenters.is_none()
            && entry.ended.is_none()
            && may_be_queued.unwrap_or(known.claims.is_unknown(&entry.uid))
    };
    let why = match hindrance(lock, now) {
        None => past(lock, now)?,
        Some(why) => match planned.holders.iter().find(is_under_way).filter(|_| !says(lock, &why)) {
            Some(late) => {
                let message = format!("{} An earlier grant is still on its way to {}.", why.message, late.holder);
                Why::new(reason::GRANT_UNDER_WAY, message)
            }
            None => why,
        },
    };
    let holds = why.reason == reason::FROZEN;
    Some(Condition::new(Condition::FROZEN, holds, why.reason, why.message, &lock.status.conditions, now.wall))
}

fn frozen(freeze: &Freeze) -> Why {
    Why::new(reason::FROZEN, format!("Frozen {}.", freeze.describe()))
}

fn over(freeze: &Freeze) -> Why {
    Why::new(reason::FREEZE_OVER, format!("A freeze is over, as its time has passed ({}).", freeze.describe()))
}

fn says(lock: &Lock, why: &Why) -> bool {
    Condition::find(&lock.status.conditions, Condition::FROZEN).is_some_and(|it| it.message == why.message)
}
