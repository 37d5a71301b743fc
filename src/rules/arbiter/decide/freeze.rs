//! Freezes: which stand, who may pass them, and when the lock may say that no grant can happen any more.
//!
//! A grant is a swap of the lock, so none is made on a version that is frozen. One from before may still be on its way
//! to its claim, and the `Frozen` condition waits for that.

use std::time::Duration;

use super::{plan::Plan, seam::View};
use crate::{
    api::{Condition, DistributedLockStatus, Entry, Freeze, Lock, reason},
    rules::{
        Now, Why,
        arbiter::known::{Knowledge, KnownClaim},
    },
};

/// Timers do not follow the wall clock when that is set, so the end of a freeze is looked at this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// Once one operator has noted an end, a second with a slower clock does not take it back.
pub fn standing(lock: &Lock, now: Now) -> impl Iterator<Item = &Freeze> {
    lock.freezes().filter(move |freeze| freeze.until.is_none_or(|until| now.wall < until))
}

pub fn is_frozen(lock: &Lock, now: Now) -> bool {
    standing(lock, now).next().is_some()
}

/// Whether a freeze keeps the claim with this UID from its grant.
pub fn holds_back(lock: &Lock, uid: &str, now: Now) -> bool {
    is_frozen(lock, now) && !lock.overrides.contains_key(uid)
}

/// The waiters that may pass.
pub fn overriding<'a>(known: &'a Knowledge, lock: &'a Lock) -> impl Iterator<Item = &'a KnownClaim> {
    lock.overrides.keys().filter_map(|uid| known.claims.get(uid)).filter(|it| it.is_queued())
}

pub fn note_ends(View { lock, now, .. }: View<'_>, Plan { status, .. }: &mut Plan) {
    let ends = lock.spec.all_freezes().filter_map(|freeze| freeze.until);
    status.freezes_over = ends.filter(|until| *until <= now.wall || lock.status.freezes_over.contains(until)).collect();
}

/// What to tell whoever is kept waiting.
pub fn hindrance(lock: &Lock, now: Now) -> Option<Why> {
    Freeze::describe_all(standing(lock, now)).map(|message| Why::new(reason::FROZEN, message))
}

/// What to say of the freezes that are still in the spec, once the time of all has passed.
pub fn past(lock: &Lock, now: Now) -> Option<Why> {
    let last = lock.spec.all_freezes().max_by_key(|freeze| freeze.until).filter(|_| !is_frozen(lock, now))?;
    Some(Why::new(reason::FREEZE_OVER, format!("A freeze is over, as its time has passed ({}).", last.describe())))
}

pub fn next_change(lock: &Lock, now: Now) -> Option<Duration> {
    let until = standing(lock, now).filter_map(|freeze| freeze.until).min()?;
    Some(now.mono + until.duration_since(now.wall).unsigned_abs().min(LONGEST_SLEEP))
}

/// The `Frozen` condition. For the same freezes it only moves forward, so operators that see differently do not fight.
pub fn condition(View { known, lock, ahead, now }: View<'_>, planned: &DistributedLockStatus) -> Option<Condition> {
    let is_under_way = |entry: &&Entry| {
        let may_be_queued = known.claims.get(&entry.uid).map(|it| it.is_queued());
        entry.reenters.is_none()
            && entry.freeze_override.is_none()
            && entry.ended.is_none()
            && may_be_queued.unwrap_or(known.claims.is_unknown(&entry.uid))
    };
    let may_arrive = ahead.may_yet_grant(planned);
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

/// Whether a freeze stands that the `Frozen` condition has yet to confirm.
pub fn is_unconfirmed(lock: &Lock, now: Now) -> bool {
    hindrance(lock, now).is_some_and(|why| !says(lock, &why))
}

fn says(lock: &Lock, why: &Why) -> bool {
    Condition::find(&lock.status.conditions, Condition::FROZEN).is_some_and(|it| it.message == why.message)
}
