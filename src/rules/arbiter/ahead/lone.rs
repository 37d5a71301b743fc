//! A plain claim on a name that has no lock and no other claim is granted with no lock at all.
//!
//! Its token is the version of its own creation, plus the offset. That is above every earlier token, because the watch
//! showed every earlier claim's end before it, and a live read found the offset unchanged. It is below every later
//! one, because a live read found no lock after the claim and the offset were known.

use std::time::Duration;

use super::record::{GrantsAhead, LoneGrants};
use crate::rules::{
    Now, Request, Target,
    arbiter::{
        decide::freeze,
        known::{Knowledge, KnownClaim},
    },
    timing::WITHOUT_LOCK,
};

/// Whether the claim is granted once live reads have found no lock and the same offset.
pub fn is_lone(ahead: &GrantsAhead, known: &Knowledge, subject: &KnownClaim) -> bool {
    let (claim, settings) = (subject.claim(), &known.settings);
    !settings.has_two_sequences
        && known.lock.get().is_none()
        && ahead.arrived_alone.as_ref().is_some_and(|(uid, offset)| uid == subject.uid() && *offset == known.token_offset())
        && claim.meta.version > settings.tokens.version
        && ahead.open == 1
        && claim.may_be_granted_alone()
        && settings.backend_for_new_lock(&known.id.namespace, &claim.spec.lock).is_none()
        // After a failure the usual way takes over, which can tell the client what is wrong.
        && known.lock.failure().is_none()
        && known.offset.failure().is_none()
        && !subject.is_failing
}

/// A renewal may ask for a longer TTL, and a revocation or an abandoned hold belongs in the history.
pub fn needs_lock(holder: &KnownClaim, now: Now) -> bool {
    holder.claim().meta.generation > 1 || now.has_reached(Some(lock_due_at(holder)))
}

pub fn lock_due_at(holder: &KnownClaim) -> Duration {
    holder.since_creation.after_by_wall_clock(WITHOUT_LOCK)
}

/// A freeze on a new lock waits for a live search of the claims. A watch cannot show that it has brought them all.
pub fn search(ahead: &GrantsAhead, known: &Knowledge, now: Now) -> Option<(Target, Request)> {
    let is_open = ahead.lone_grants == LoneGrants::MayArrive && ahead.unanswered(0..u64::MAX).next().is_none();
    let lock = known.stored_lock().filter(|lock| is_open && freeze::is_unconfirmed(lock, now))?;
    Some((Target::LoneClaims(lock.meta.uid.clone()), Request::FindLoneClaim))
}
