//! The kinds of lifeline, and what follows from the kind alone.

use std::time::Duration;

use crate::{
    api::{Claim, ClaimPhase, Entry, LockClaimStatus, Origin, Outcome, PodId, reason},
    rules::settings::Why,
};

/// A gated Pod whose claim was refused asks again after this long.
const POD_RETRY: Duration = Duration::from_secs(15);

/// What keeps a hold alive.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lifeline {
    /// The claim itself, within its TTL.
    Renewals,
    /// The lock's `spec.holder`, within its TTL.
    Holder,
    /// A Pod, until it ends.
    Pod(PodId),
}

/// What a lifeline says of its claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pulse {
    Alive,
    /// It has not been seen yet. The claim keeps its place, and is not granted.
    Unknown,
    /// The operator filed the claim for something that no longer asks for it.
    Withdrawn,
    Ended(Outcome),
}

impl Lifeline {
    pub fn of_claim(claim: &Claim) -> Self {
        match PodId::of(&claim.meta.namespace, claim.spec.pod.as_ref()) {
            Some(pod) => Self::Pod(pod),
            None if claim.origin == Origin::Holder => Self::Holder,
            None => Self::Renewals,
        }
    }

    /// The lifeline of an entry, if it keeps the hold even after the claim is deleted.
    pub fn outliving_claim(entry: &Entry) -> Option<Self> {
        PodId::of(&entry.namespace, entry.pod.as_ref()).map(Self::Pod)
    }

    pub fn has_ttl(&self) -> bool {
        !matches!(self, Self::Pod(_))
    }

    pub fn grant_message(&self) -> &'static str {
        match self {
            Self::Pod(_) => "Granted until the Pod ends.",
            Self::Renewals | Self::Holder => "Granted. Delete this claim to release the lock.",
        }
    }

    /// After how long a refused claim is removed early, so that the operator files it again.
    pub fn retry_after(claim: &Claim) -> Option<Duration> {
        (claim.origin == Origin::Pod && claim.status.phase == Some(ClaimPhase::Refused)).then_some(POD_RETRY)
    }

    /// How a claim's status records that its lifeline has ended.
    pub fn record_end(claim: &Claim, outcome: Outcome) -> (ClaimPhase, Why) {
        if outcome == Outcome::PodVanished && claim.status.token.is_some() {
            let message = "The Pod is gone, and was not seen to stop. Check that its work has ended.";
            (ClaimPhase::Expired, Why::new(reason::POD_VANISHED, message))
        } else {
            (ClaimPhase::Released, Why::new(reason::POD_FINISHED, "The Pod has ended."))
        }
    }

    /// The reverse of [`Self::record_end`].
    pub fn outcome_recorded_in(status: &LockClaimStatus) -> Option<Outcome> {
        match (status.phase?, status.reason()) {
            (ClaimPhase::Expired, reason::POD_VANISHED) => Some(Outcome::PodVanished),
            (ClaimPhase::Released, reason::POD_FINISHED) => Some(Outcome::Released),
            _ => None,
        }
    }
}
