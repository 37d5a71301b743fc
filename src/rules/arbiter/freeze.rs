//! A freeze: whether it is in force, and when the lock may say that no grant can happen any more.
//!
//! A grant is a swap of the lock, so none is made on a version that is frozen. One from before may still be on its way
//! to its claim, and the `Frozen` condition waits for that: for an entry, for the successor, and for a claim that was
//! found alone before the lock existed.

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
    let may_arrive = planned.successor.is_some() || known.lock.may_get_lone_grant();
    let doubt = match planned.holders.iter().find(is_under_way) {
        Some(late) => Some(format!("An earlier grant is still on its way to {}.", late.holder)),
        None => may_arrive.then(|| "The operator is checking that no earlier grant is on its way.".to_owned()),
    };
    let why = match hindrance(lock, now) {
        None => past(lock, now)?,
        Some(why) => match doubt.filter(|_| !says(lock, &why)) {
            Some(doubt) => Why::new(reason::GRANT_UNDER_WAY, format!("{} {doubt}", why.message)),
            None => why,
        },
    };
    let holds = why.reason == reason::FROZEN;
    Some(Condition::new(Condition::FROZEN, holds, why.reason, why.message, &lock.status.conditions, now.wall))
}

/// The lock, if its freeze waits for a live search of the claims. A watch cannot show that it has brought them all.
pub fn needing_search(known: &Knowledge, now: Now) -> Option<&Lock> {
    let is_unconfirmed = |lock: &&Lock| hindrance(lock, now).is_some_and(|why| !says(lock, &why));
    let knows_none = known.claims.ahead().unanswered(0..u64::MAX).next().is_none();
    known.stored_lock().filter(|_| known.lock.may_get_lone_grant() && knows_none).filter(is_unconfirmed)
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
