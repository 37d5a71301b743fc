//! Grants that are written to the claim first and to the lock afterwards, which saves the client a write's wait.

use std::time::Duration;

use jiff::Timestamp;

use super::{Claim, ClaimPhase, Entry, Recovery, reason, text};

/// Bytes of a holder's label in the status. 1,000 entries with the longest names must fit in one object.
pub const HOLDER_BYTES: usize = 256;
/// The longest that a grant which nobody took up may keep its permit. A longer one needs an acknowledgement.
pub const LONGEST_UNCLAIMED_HOLD: Duration = Duration::from_secs(30);

impl Claim {
    /// Whether a program asks for one permit, with no option that the lock would have to check or remember.
    pub fn is_plain(&self) -> bool {
        let spec = &self.spec;
        spec.renew_time.is_some()
            && spec.permits == 1
            && spec.ttl.as_ref().is_none_or(|ttl| ttl.get().is_some_and(|ttl| ttl <= LONGEST_UNCLAIMED_HOLD))
            && self.lock_namespace() == self.meta.namespace
            && spec.recovery != Some(Recovery::Manual)
            && [&spec.once, &spec.supersede, &spec.item, &spec.override_freeze].into_iter().all(Option::is_none)
            && [&spec.reenters, &spec.pod, &spec.job].into_iter().all(Option::is_none)
            && spec.min_hold.is_none()
    }

    /// Whether an operator that found no lock could be granting this very version.
    pub fn may_be_granted_alone(&self) -> bool {
        self.status.phase.is_none() && self.meta.generation == 1 && !self.meta.deleting && self.is_plain()
    }

    /// Whether it was granted ahead of its lock, and still has its permit.
    pub fn holds_ahead(&self) -> bool {
        self.grant_ahead().is_some()
    }

    /// The entry that the lock gets for such a claim.
    pub fn entry_to_catch_up(&self) -> Option<Entry> {
        self.grant_ahead().map(|(token, acquired_at)| Entry::new(self, token, 0, acquired_at))
    }

    fn grant_ahead(&self) -> Option<(u64, Timestamp)> {
        let status = &self.status;
        let has_permit = matches!(status.phase, Some(ClaimPhase::Held | ClaimPhase::Revoked))
            && !self.meta.deleting
            && status.reason() != reason::LOCK_LOST;
        status.token.zip(status.acquired_at).filter(|_| status.granted_ahead && has_permit)
    }
}

impl Entry {
    /// The entry of a plain claim.
    pub(crate) fn new(claim: &Claim, token: u64, slot: u32, acquired_at: Timestamp) -> Self {
        Self {
            claim: claim.meta.name.clone(),
            namespace: claim.meta.namespace.clone(),
            uid: claim.meta.uid.clone(),
            holder: text::brief(claim.holder(), HOLDER_BYTES),
            mode: claim.spec.mode,
            permits: claim.spec.permits,
            slot,
            item: None,
            token,
            acquired_at,
            waited_ms: 0,
            note: None,
            freeze_override: None,
            part_ended: None,
            reenters: None,
            pod: None,
            round: None,
            job: None,
            not_started: None,
            min_hold: None,
            ttl: None,
            recovery: None,
            revoked: None,
            revocation: None,
            ended: None,
        }
    }
}
