//! What keeps a hold alive: renewals, `spec.holder`, a Pod or a Job.
//!
//! The decisions about locks and claims ask [`Lifelines`] and [`Lifeline`], and never look at a Pod themselves.

pub mod delay;
pub mod gate;
mod giving_up;
mod holder;
pub mod job_hold;
mod jobs;
pub mod kind;
pub mod known_pod;
mod pods;
pub mod turn;

use self::{
    holder::SpecHolder,
    jobs::Jobs,
    kind::{Ending, Lifeline, Pulse, recorded_pods},
    known_pod::KnownPod,
    pods::Pods,
};
use crate::{
    api::{Claim, DistributedLockStatus, Entry, JobHold, Lock, Origin, Outcome, Pod, PodId},
    rules::LockId,
};

/// What one operator knows of the lifelines of one lock's claims.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Lifelines {
    pub holder: SpecHolder,
    pub pods: Pods,
    pub jobs: Jobs,
}

impl Lifelines {
    /// A TTL's end is not among the answers. It is the claim's own timer.
    pub fn pulse(&self, claim: &Claim, id: &LockId, lock: Option<&Lock>) -> Pulse {
        match Lifeline::of_claim(claim) {
            Lifeline::Renewals => Pulse::Alive,
            Lifeline::Holder => SpecHolder::pulse(claim, lock),
            Lifeline::Pod(pod) => {
                let round = lock.and_then(|lock| lock.status.entry(&claim.meta.uid)?.round);
                self.pods.pulse(&pod, claim, round, id)
            }
            // Admission refuses it.
            Lifeline::Job(_) if claim.origin != Origin::Pod => Pulse::Alive,
            Lifeline::Job(key) => job_hold::pulse(&self.pods, &key, claim, id, lock),
        }
    }

    /// Whether the planned status records all that must be recorded before this claim is granted.
    pub fn is_recorded(claim: &Claim, planned: &DistributedLockStatus) -> bool {
        let holder_claim = planned.holder_claim.as_ref().and_then(|record| record.uid.as_ref());
        Lifeline::of_claim(claim) != Lifeline::Holder || holder_claim == Some(&claim.meta.uid)
    }

    /// Adds what a new entry must keep of its claim's lifeline.
    pub fn bind(&self, claim: &Claim, entry: Entry) -> Entry {
        if let Some(job) = &claim.spec.job {
            let job = JobHold { name: job.name.clone(), uid: job.uid.clone(), ..JobHold::default() };
            return Entry { job: Some(Box::new(job)), ..entry };
        }
        Entry { pod: claim.spec.pod.clone(), round: self.gated_by(claim).map(|pod| pod.progress.round), ..entry }
    }

    /// The Pod for which the operator filed this claim, while it is gated.
    fn gated_by(&self, claim: &Claim) -> Option<&Pod> {
        let id = PodId::of(&claim.meta.namespace, claim.spec.pod.as_ref()).filter(|_| claim.origin == Origin::Pod)?;
        Some(self.pods.get(&id)?.last()?.as_ref()).filter(|pod| pod.gated)
    }

    /// Whether a claim whose hold was taken by force must make way for a new one.
    pub fn asks_again(&self, claim: &Claim) -> bool {
        claim.spec.job.is_some() || self.gated_by(claim).is_some_and(|pod| pod.asks().len() > 1)
    }

    /// Whether the operator filed this claim to take the place of the entry's, which shares its lifeline.
    pub fn replaces(claim: &Claim, entry: &Entry) -> bool {
        let is_of_pod = claim.origin == Origin::Pod && claim.spec.job.is_none() && entry.job.is_none();
        // A hold with no round cannot be given back, so it also serves a request that was edited and still fits.
        let still_fits = entry.round.is_none()
            && (claim.spec.mode, claim.spec.permits) == (entry.mode, entry.permits)
            && (claim.spec.item.is_none() || claim.spec.item == entry.item);
        is_of_pod && (claim.meta.name == entry.claim || still_fits)
    }

    /// How the hold of an entry whose claim was deleted has ended. `None` while its lifeline keeps it.
    pub fn outcome_after_deletion(&self, entry: &Entry) -> Option<Outcome> {
        match Lifeline::outliving_claim(entry) {
            Some(Lifeline::Pod(pod)) => self.pods.ending(&pod, entry.round).map(Ending::outcome),
            Some(Lifeline::Job(_)) => job_hold::ending(entry.job.as_ref()?).map(Ending::outcome),
            _ => Some(Outcome::Released),
        }
    }

    /// The oldest of the entry's Pods, if none of them has begun its work.
    pub fn pod_yet_to_start(&self, entry: &Entry) -> Option<&KnownPod> {
        let pods = pods_of(entry).map(|id| self.pods.get(&id).filter(|pod| pod.why_not_started().is_some()));
        pods.collect::<Option<Vec<_>>>()?.into_iter().min_by_key(|pod| pod.arrival())
    }

    pub fn stopping_pods(&self, entry: &Entry) -> impl Iterator<Item = &KnownPod> {
        pods_of(entry).filter_map(|id| self.pods.get(&id)).filter(|pod| pod.is_stopping())
    }
}

fn pods_of(entry: &Entry) -> impl Iterator<Item = PodId> {
    PodId::of(&entry.namespace, entry.pod.as_ref()).into_iter().chain(recorded_pods(entry))
}
