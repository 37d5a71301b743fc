//! What keeps a hold alive: renewals, `spec.holder` or a Pod.
//!
//! The decisions about locks and claims ask [`Lifelines`] and [`Lifeline`], and never look at a Pod themselves.

pub mod delay;
pub mod gate;
mod holder;
pub mod kind;
pub mod known_pod;
mod pods;

use self::{
    delay::Delay,
    holder::SpecHolder,
    kind::{Lifeline, Pulse},
    pods::Pods,
};
use crate::{
    api::{Claim, DistributedLockStatus, Entry, Lock, Origin, Outcome},
    rules::LockId,
};

/// What one operator knows of the lifelines of one lock's claims.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Lifelines {
    pub holder: SpecHolder,
    pub pods: Pods,
}

impl Lifelines {
    /// A TTL's end is not among the answers. It is the claim's own timer.
    pub fn pulse(&self, claim: &Claim, id: &LockId, lock: Option<&Lock>) -> Pulse {
        match Lifeline::of_claim(claim) {
            Lifeline::Renewals => Pulse::Alive,
            Lifeline::Holder => SpecHolder::pulse(claim, lock),
            Lifeline::Pod(pod) => self.pods.pulse(&pod, claim, id),
        }
    }

    /// Whether the planned status records all that must be recorded before this claim is granted.
    pub fn is_recorded(claim: &Claim, planned: &DistributedLockStatus) -> bool {
        let holder_claim = planned.holder_claim.as_ref().and_then(|record| record.uid.as_ref());
        Lifeline::of_claim(claim) != Lifeline::Holder || holder_claim == Some(&claim.meta.uid)
    }

    /// Whether the operator filed this claim to take the place of the entry's, which shares its lifeline.
    pub fn replaces(claim: &Claim, entry: &Entry) -> bool {
        claim.origin == Origin::Pod && (claim.spec.mode, claim.spec.permits) == (entry.mode, entry.permits)
    }

    /// How the hold of an entry whose claim was deleted has ended. `None` while its lifeline keeps it.
    pub fn outcome_after_deletion(&self, entry: &Entry) -> Option<Outcome> {
        match Lifeline::outliving_claim(entry) {
            Some(Lifeline::Pod(pod)) => self.pods.get(&pod)?.outcome(),
            _ => Some(Outcome::Released),
        }
    }

    /// Why the entry's holder has not begun its work, if that is known.
    pub fn why_not_started(&self, entry: &Entry) -> Option<Delay<'_>> {
        let Some(Lifeline::Pod(pod)) = Lifeline::outliving_claim(entry) else { return None };
        self.pods.get(&pod)?.why_not_started()
    }
}
