//! Freezes: which stand, who may pass them, and when the lock may say that no grant can happen any more.
//!
//! A grant is a swap of the lock, so none is made on a version that is frozen. One from before may still be on its way
//! to its claim, and the `Frozen` condition waits for that: for an entry, for the successor, and for a claim that was
//! found alone before the lock existed.
//!
//! An override is an annotation of the lock that names one claim's UID. So the API server checks the role.

use std::time::Duration;

use super::{knowledge::Knowledge, known_claim::KnownClaim};
use crate::{
    api::{Claim, Condition, DistributedLockStatus, Entry, Freeze, Lock, OVERRIDE_ANNOTATION_PREFIX, reason},
    rules::{Now, settings::Why},
};

/// Timers do not follow the wall clock when that is set, so the end of a freeze is looked at this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
/// A claim with `overrideFreeze` waits this long for the lock's record of it.
pub const TIME_TO_RECORD: Duration = Duration::from_secs(30);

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

/// Whether the claim asks to pass, and the lock does not say that it may. Until then it has no effect on others.
pub fn awaits_record(known: &Knowledge, claim: &Claim) -> bool {
    claim.spec.override_freeze.is_some()
        && known.stored_lock().is_none_or(|lock| !lock.overrides.contains_key(&claim.meta.uid))
}

/// What such a claim is told.
pub fn how_to_record(known: &Knowledge, claim: &Claim) -> String {
    let (namespace, name, uid) = (&known.id.namespace, &known.id.name, &claim.meta.uid);
    format!(
        "Passing a freeze needs the role dlock-admin in {namespace}, and the lock has no record of this override. \
         dlock's clients write that, and so does: kubectl annotate dlock -n {namespace} {name} {OVERRIDE_ANNOTATION_PREFIX}{uid}=REASON"
    )
}

/// Notes the ends that have passed.
pub fn plan(lock: &Lock, status: &mut DistributedLockStatus, now: Now) {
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
pub fn condition(known: &Knowledge, lock: &Lock, planned: &DistributedLockStatus, now: Now) -> Option<Condition> {
    let is_under_way = |entry: &&Entry| {
        let may_be_queued = known.claims.get(&entry.uid).map(|it| it.is_queued());
        entry.reenters.is_none()
            && entry.freeze_override.is_none()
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

fn says(lock: &Lock, why: &Why) -> bool {
    Condition::find(&lock.status.conditions, Condition::FROZEN).is_some_and(|it| it.message == why.message)
}
