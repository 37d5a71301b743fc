//! How long the key must last, and which promises it does not cover yet.

use std::time::Duration;

use crate::{
    api::{ClaimPhase, Entry, Lock, Span},
    rules::arbiter::{
        known_claim::{Coverage, KnownClaim},
        known_claims::KnownClaims,
        lifeline::kind::Lifeline,
        terms,
    },
};

/// The key outlives every promise by this much.
pub const MARGIN: Duration = Duration::from_secs(5);

/// The lease that covers every entry of the lock. `None` is for ever.
pub fn needed(lock: &Lock, claims: &KnownClaims) -> Option<Duration> {
    let mut promises = lock.status.holders.iter().map(|entry| promise(entry, lock, claims));
    Some(promises.try_fold(Duration::ZERO, |longest, promise| Some(longest.max(promise?)))? + MARGIN)
}

/// How long from now this entry could keep its permit with no further word. `None` is for ever.
fn promise(entry: &Entry, lock: &Lock, claims: &KnownClaims) -> Option<Duration> {
    let length = |span: Option<&Span>| span.map_or(Duration::ZERO, Span::get);
    let held = match (&entry.ended, claims.get(&entry.uid).map(KnownClaim::claim)) {
        (Some(end), _) if end.awaiting_recovery => return None,
        (Some(end), _) => length(end.rest.as_ref()),
        _ if Lifeline::outliving_claim(entry).is_some() => return None,
        (None, Some(claim)) if terms::recovers_manually(claim, lock) => return None,
        (None, Some(claim)) => terms::ttl_wanted(claim, Some(lock)).get()? + lock.spec.recovery_delay.get(),
        (None, None) => Duration::ZERO,
    };
    Some(held.max(length(entry.min_hold.as_ref())))
}

/// What an extension sent now would newly cover for this claim: its generation, or a longer TTL.
pub fn uncovered(known: &KnownClaim, lock: &Lock) -> Option<Coverage> {
    let claim = known.claim();
    let (ttl, generation) = (terms::ttl_wanted(claim, Some(lock)), claim.meta.generation);
    let confirmed = claim.status.confirmed_generation.filter(|_| claim.status.ttl.as_ref() == Some(&ttl));
    let is_covered = known.generation_covered_for(&ttl).max(confirmed) >= Some(generation);
    let counts = !claim.is_over() && claim.status.phase != Some(ClaimPhase::Revoked);
    (counts && !is_covered).then_some(Coverage { generation, ttl })
}
