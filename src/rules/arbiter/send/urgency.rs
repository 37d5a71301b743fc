//! How pressing a request is. It follows from the present state, so a request that waits for its turn can rise.

use super::Sender;
use crate::{
    api::Lock,
    rules::{
        Now, Target, Urgency,
        arbiter::{
            decide::{Ahead, once},
            known::{Knowledge, KnownClaim, turn},
        },
    },
};

/// A hold's request that has failed this often in a row must not keep the others waiting.
const FAILURES_BORNE_FOR_A_HOLD: u32 = 3;

impl Sender {
    pub fn urgency(&self, known: &Knowledge, ahead: &dyn Ahead, target: &Target, now: Now) -> Urgency {
        let (lock, failures) = (&known.lock, self.schedule.failures(target));
        let is_for_a_hold = match target {
            // Finishing the grants that are begun gives more first answers than beginning others.
            Target::Lock if failures == 0 && self.lock.is_just_prepared() => true,
            // A holder with no entry is revoked only after a read of the lock.
            Target::Lock | Target::Key => !lock.entries().is_empty() || self.claims.has_holder(),
            Target::Claim(uid) => {
                lock.has_permit_for(uid) || known.claims.get(uid).is_some_and(|it| ahead.needs_no_lock(known, it))
            }
            Target::Pod(id) => lock.entries().iter().any(|entry| turn::names(entry, id)),
            Target::Job(_) | Target::Offset | Target::Namespace(_) => true,
            Target::DoneKeys => !lock.entries().is_empty(),
            Target::DoneKey(_)
            | Target::Sequence(_)
            | Target::LoneClaims(_)
            | Target::HolderClaim(_)
            | Target::PodClaim(_) => false,
        };
        if is_for_a_hold && failures < FAILURES_BORNE_FOR_A_HOLD {
            Urgency::Hold
        } else if failures > 0 {
            Urgency::Retry
        } else if self.is_clean_up(known, target, now) {
            Urgency::CleanUp
        } else {
            Urgency::Answer
        }
    }

    fn is_clean_up(&self, known: &Knowledge, target: &Target, now: Now) -> bool {
        match target {
            // Thousands of locks may have keys to store after an upgrade.
            Target::Lock | Target::DoneKeys => {
                let is_chore = |lock: &Lock| self.lock.has_idled(now) || once::has_unstored(&lock.status);
                known.claims.queue().next().is_none()
                    && known.stored_lock().is_none_or(|lock| !lock.meta.deleting && is_chore(lock))
            }
            Target::Claim(uid) => known.claims.get(uid).is_some_and(KnownClaim::is_kept_for_people),
            _ => false,
        }
    }
}
