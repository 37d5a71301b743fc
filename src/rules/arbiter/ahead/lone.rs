//! A plain claim on a name that has no lock and no other claim is granted with no lock at all.
//!
//! Its token is the version of its own creation, plus the offset. That is above every earlier token, because the watch
//! showed every earlier claim's end before it, and a live read found the offset unchanged. It is below every later
//! one, because a live read found no lock after the claim and the offset were known.

use std::time::Duration;

use super::awaiting_entry;
use crate::rules::{
    Now,
    arbiter::{
        admission::{awaits_lookup, first_candidate},
        knowledge::Knowledge,
        known_claim::KnownClaim,
        known_offset,
    },
};

/// The lock is made once such a hold is this old. The history only counts a shorter one.
const WITHOUT_LOCK: Duration = Duration::from_secs(1);

/// Remembers for as long as an idle lock would stay that a name with no lock was used, so that it is not called new.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RecentUse(Option<Duration>);

impl RecentUse {
    pub fn updated(self, known: &Knowledge, now: Now) -> Self {
        match awaiting_entry(known).next() {
            _ if known.lock.get().is_some() => Self(None),
            Some(holder) => Self(Some(holder.since_creation().after(known.settings.timers.idle))),
            None => Self(self.0.filter(|end| now.mono < *end)),
        }
    }

    pub fn until(self) -> Option<Duration> {
        self.0
    }
}

/// Whether the claim is granted once live reads have found no lock and the same offset.
pub fn is_lone(known: &Knowledge, subject: &KnownClaim) -> bool {
    let (claim, settings) = (subject.claim(), &known.settings);
    !settings.has_two_sequences
        && known.lock.get().is_none()
        && subject.arrived_alone(known_offset::offset(known))
        && claim.meta.version > settings.tokens.version
        && known.claims.ahead().open() == 1
        && claim.may_be_granted_alone()
        && settings.backend_for_new_lock(&known.id.namespace, &claim.spec.lock).is_none()
        // After a failure the usual way takes over, which can tell the client what is wrong.
        && known.lock.failure().is_none()
        && known.offset.failure().is_none()
        && !subject.is_failing()
}

/// The UID of the lone claim, or of the lock with no token yet, whose grant waits for a read of the offset.
pub fn needing_offset(known: &Knowledge) -> Option<&str> {
    let waiter = first_candidate(known)?;
    match known.stored_lock() {
        Some(lock) => known.offset.is_awaited_by(lock).then_some(&lock.meta.uid),
        None => (is_lone(known, waiter) && !known.offset.is_read_for(waiter.uid())).then(|| waiter.uid()),
    }
}

/// The claim for which a missing lock must be made now.
pub fn needing_lock(known: &Knowledge, now: Now) -> Option<&KnownClaim> {
    let waiter = first_candidate(known).filter(|it| !is_lone(known, it) && !awaits_lookup(it));
    // A renewal may ask for a longer TTL, and a revocation or an abandoned hold belongs in the history.
    let is_due = |holder: &&KnownClaim| {
        waiter.is_some() || holder.claim().meta.generation > 1 || now.has_reached(Some(lock_due_at(holder)))
    };
    awaiting_entry(known).find(is_due).or(waiter)
}

/// When time alone makes a missing lock due.
pub fn next_change(known: &Knowledge) -> Option<Duration> {
    awaiting_entry(known).map(lock_due_at).min().filter(|_| known.lock.get().is_none())
}

fn lock_due_at(holder: &KnownClaim) -> Duration {
    holder.since_creation().after_by_wall_clock(WITHOUT_LOCK)
}
