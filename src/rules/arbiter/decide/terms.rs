//! The terms of a claim: its entry, its TTL, and what follows an unclean end.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    api::{Claim, ClaimPhase, Entry, LONGEST_UNCLAIMED_HOLD, Lock, Recovery, Ttl, WAITER_TTL},
    rules::arbiter::known::{KnownClaim, Lifeline},
};

/// A stale operator may give a second entry to a claim that was granted before, and may have ended long ago. That one
/// has another token, and is not the claim's hold.
pub fn is_its_hold(entry: &Entry, claim: &Claim) -> bool {
    claim.status.token == Some(entry.token)
}

pub fn new_entry(claim: &Claim, lock: &Lock, token: u64, slot: u32, acquired_at: Timestamp) -> Entry {
    let min_hold = [claim.spec.min_hold.as_ref(), lock.spec.max_hold.as_ref()].into_iter().flatten();
    let min_hold = claim.spec.min_hold.as_ref().and(min_hold.min_by_key(|span| span.get())).cloned();
    let mut entry = Entry { min_hold, ..Entry::new(claim, token, slot, acquired_at) };
    keep_in_entry(claim, lock, &mut entry);
    entry
}

/// The TTL that the claim's status shows, or else the one to write there.
pub fn ttl_in_force(claim: &Claim, lock: Option<&Lock>) -> Ttl {
    claim.status.ttl.clone().unwrap_or_else(|| ttl_asked_for(claim, lock))
}

/// The TTL that the claim's status should show. It is never shorter than the one in force.
pub fn ttl_wanted(claim: &Claim, lock: Option<&Lock>) -> Ttl {
    let in_force = ttl_in_force(claim, lock);
    let may_grow = claim.spec.ttl.is_some()
        // Or lifting maxHold would lengthen the hold of a holder that has died.
        && !claim.status.is_ttl_capped()
        && matches!(claim.status.phase, Some(ClaimPhase::Waiting | ClaimPhase::Held))
        // Without the lock's policy, nobody can tell whether maxHold allows more.
        && lock.is_some_and(|lock| lock.fault.is_none());
    may_grow.then(|| ttl_asked_for(claim, lock)).filter(|asked| asked.outlasts(&in_force)).unwrap_or(in_force)
}

fn ttl_asked_for(claim: &Claim, lock: Option<&Lock>) -> Ttl {
    if !Lifeline::of_claim(claim).has_ttl() {
        return Ttl::NEVER;
    }
    let policy = lock.map(|lock| &lock.spec);
    let ttl = claim.spec.ttl.clone().or_else(|| Some(policy?.ttl.clone())).unwrap_or_default();
    ttl.at_most(policy.and_then(|policy| policy.max_hold.as_ref()))
}

/// How long a waiter that renews may be silent.
pub fn waiter_ttl(claim: &Claim, lock: Option<&Lock>) -> Duration {
    ttl_in_force(claim, lock).get().map_or(WAITER_TTL, |ttl| ttl.min(WAITER_TTL))
}

/// When a waiter that renews is taken for dead. One with no phase may not renew yet.
pub fn waiter_deadline(waiter: &KnownClaim, lock: Option<&Lock>) -> Option<Duration> {
    let claim = waiter.claim();
    claim.spec.renew_time.as_ref().and(claim.status.phase)?;
    Some(waiter.since_renewal.after(waiter_ttl(claim, lock)))
}

/// Whether an unclean end of this claim keeps its permit until a person deletes it.
pub fn recovers_manually(claim: &Claim, lock: &Lock) -> bool {
    lock.spec.recovery == Recovery::Manual || claim.spec.recovery == Some(Recovery::Manual) || claim.fault.is_some()
}

/// A claim in another namespace can go with that namespace while its holder works, and its terms then still apply.
pub fn keep_in_entry(claim: &Claim, lock: &Lock, entry: &mut Entry) {
    if claim.meta.namespace != lock.meta.namespace {
        let ttl = Some(ttl_wanted(claim, Some(lock))).filter(|_| Lifeline::of_claim(claim).has_ttl());
        if ttl.as_ref().is_some_and(|ttl| entry.ttl.as_ref().is_none_or(|kept| ttl.outlasts(kept))) {
            entry.ttl = ttl;
        }
        entry.recovery = claim.spec.recovery;
    }
}

/// For a claim that expired with its mark: the longest rest that the policy at its grant can have asked for. It needed
/// no acknowledgement then, so perhaps nobody took it up, and a stricter policy since must not keep the lock for it.
pub fn longest_rest_if_untaken(claim: &Claim) -> Option<Duration> {
    let is_untaken = claim.is_unacknowledged() && claim.spec.abandon.is_none() && claim.fault.is_none();
    LONGEST_UNCLAIMED_HOLD.checked_sub(claim.status.ttl.as_ref().filter(|_| is_untaken)?.get()?)
}
