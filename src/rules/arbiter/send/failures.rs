//! What follows when a request fails: how long its object is left alone, and when the lock says so.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    time::Duration,
};

use super::schedule::Schedule;
use crate::rules::{
    Answer, LockId, Target,
    arbiter::{decide::access, known::Knowledge},
};

pub const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// A refusal lasts until someone changes a quota, a policy or a right.
const LONGEST_AFTER_REFUSAL: Duration = Duration::from_secs(60);
/// Silence may end at any moment, and nothing announces that.
const LONGEST_AFTER_SILENCE: Duration = Duration::from_secs(5);

/// After this many failures in a row, the lock says that a claim cannot be written.
const FAILURES_REPORTED: u32 = 3;

/// Counts a failure, and gives the pause that it causes. From here on, a refusal is like any other failure.
pub fn count(
    known: &mut Knowledge,
    schedule: &mut Schedule,
    target: &Target,
    answer: Answer,
) -> (Answer, Option<Duration>) {
    let (error, longest) = match answer {
        Answer::Refused(error) => (error, LONGEST_AFTER_REFUSAL),
        Answer::Failed(error) => (error, LONGEST_AFTER_SILENCE),
        answer => {
            forget(known, schedule, target);
            return (answer, None);
        }
    };
    let failures = schedule.count_failure(target);
    set_failing(known, target, true);
    if let Target::Claim(uid) = target
        && failures >= FAILURES_REPORTED
        && known.claims.get(uid).is_some_and(|it| !access::is_foreign(known, &it.claim().meta.namespace))
    {
        known.failing_claim.get_or_insert_with(|| Box::new((uid.clone(), error.clone())));
    }
    // A holder's time runs out unless its key is extended, which may need an answer about the lock first.
    let has_key =
        known.stored_lock().is_some_and(|it| it.status.backend_key.is_some() && !it.status.holders.is_empty());
    let pause = match target {
        Target::Key | Target::Lock if has_key && longest == LONGEST_AFTER_SILENCE => FIRST_PAUSE,
        _ => pause(&known.id, target, failures, longest),
    };
    (Answer::Failed(error), Some(pause))
}

pub fn forget(known: &mut Knowledge, schedule: &mut Schedule, target: &Target) {
    set_failing(known, target, false);
    schedule.forget_failures(target);
    known.failing_claim.take_if(|failing| matches!(target, Target::Claim(uid) if *uid == failing.0));
}

fn set_failing(known: &mut Knowledge, target: &Target, is_failing: bool) {
    if let Target::Claim(uid) = target
        && known.claims.get(uid).is_some_and(|claim| claim.is_failing != is_failing)
    {
        known.claims.change(uid, |claim| claim.is_failing = is_failing);
    }
}

/// Doubles with each failure in a row. From the second on, up to a quarter is taken off, so that objects which failed
/// together do not return together.
fn pause(lock: &LockId, target: &Target, failures: u32, longest: Duration) -> Duration {
    if failures <= 1 {
        return FIRST_PAUSE;
    }
    let full = (FIRST_PAUSE * (1 << (failures - 1).min(16))).min(longest);
    let jitter = BuildHasherDefault::<DefaultHasher>::default().hash_one((lock, target, failures)) as u8;
    full - full * jitter.into() / 1024
}
