//! What a lifeline means for its hold. The other decisions ask here, and never look at a Pod or a Job themselves.

pub mod gate;
mod giving_up;
pub mod holder;
mod job_hold;
pub mod lateness;
pub mod size;
mod visit;

pub use self::job_hold::JobHolds;
use crate::{
    api::{Claim, DistributedLockStatus, Entry, JobHold, Origin, Outcome, Pod, PodId, reason},
    rules::{
        Why,
        arbiter::known::{Ending, Fate, Knowledge, KnownPod, Lifeline, turn},
    },
};

/// What a lifeline says of its claim. A TTL's end is not among the answers: it is the claim's own timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pulse {
    Alive,
    /// It has not been seen yet. The claim keeps its place, and is not granted.
    Unknown,
    /// The operator filed the claim for something that no longer asks for it.
    Withdrawn,
    Ended(Ending),
}

pub fn pulse(known: &Knowledge, claim: &Claim) -> Pulse {
    let alive_if = |is_wanted| if is_wanted { Pulse::Alive } else { Pulse::Withdrawn };
    let entry = || known.lock.entry(&claim.meta.uid);
    match Lifeline::of_claim(claim) {
        Lifeline::Renewals => Pulse::Alive,
        Lifeline::Holder => alive_if(holder::is_wanted(claim, known.stored_lock())),
        Lifeline::Pod(id) if let Some(ending) = pod_ending(known, &id, entry().and_then(|it| it.round)) => {
            Pulse::Ended(ending)
        }
        Lifeline::Pod(id) => known.lifelines.pods.get(&id).and_then(KnownPod::last).map_or(Pulse::Unknown, |pod| {
            let was_filed_for_it = claim.origin == Origin::Pod && claim.is_queued() && pod.gated;
            alive_if(!was_filed_for_it || turn::asks_for(pod, &known.id, &claim.meta.name))
        }),
        // Admission refuses it.
        Lifeline::Job(_) if claim.origin != Origin::Pod => Pulse::Alive,
        Lifeline::Job(key) => match entry() {
            Some(entry) => entry.job.as_deref().and_then(job_hold::ending).map_or(Pulse::Alive, Pulse::Ended),
            None if !claim.is_queued() => Pulse::Alive,
            // The hold has outlived the claim that this one would replace, and needs none.
            None if key.open_hold(known.lock.entries()).is_some() => Pulse::Withdrawn,
            None => job_hold::is_wanted(known, &key, claim).map_or(Pulse::Unknown, alive_if),
        },
    }
}

/// How a hold of this Pod, from this round, has ended.
fn pod_ending(known: &Knowledge, id: &PodId, round: Option<u32>) -> Option<Ending> {
    let pod = known.lifelines.pods.get(id)?;
    match pod.outcome() {
        _ if pod.last().is_some_and(|pod| turn::has_given_back(pod, round)) => Some(Ending::GivenBack),
        outcome => Some(if outcome?.is_unclean() { Ending::PodVanished } else { Ending::PodFinished }),
    }
}

/// Why a claim must be refused for the lifeline that it names.
pub fn objection(claim: &Claim) -> Option<Why> {
    let message = "Only the operator sets spec.job. Give the Job's Pod template the annotation dlock.dev/scope: Job.";
    let is_forged = claim.spec.job.is_some() && (claim.origin != Origin::Pod || claim.spec.pod.is_none());
    is_forged.then(|| Why::new(reason::INVALID, message))
}

/// Whether the planned status records all that must be recorded before this claim is granted.
pub fn is_recorded(claim: &Claim, planned: &DistributedLockStatus) -> bool {
    let holder_claim = planned.holder_claim.as_ref().and_then(|record| record.uid.as_ref());
    Lifeline::of_claim(claim) != Lifeline::Holder || holder_claim == Some(&claim.meta.uid)
}

/// Adds what the entry of a new hold must keep of its claim's lifeline.
pub fn bind(known: &Knowledge, claim: &Claim, entry: Entry) -> Entry {
    if let Some(job) = &claim.spec.job {
        let job = JobHold { name: job.name.clone(), uid: job.uid.clone(), ..JobHold::default() };
        return Entry { job: Some(Box::new(job)), ..entry };
    }
    Entry { pod: claim.spec.pod.clone(), round: gated_by(known, claim).map(|pod| pod.progress.round), ..entry }
}

/// The same for a re-entry.
pub fn bind_within(parent: &Entry, claim: &Claim, entry: Entry) -> Entry {
    Entry { pod: claim.spec.pod.clone(), round: parent.round.filter(|_| replaces(claim, parent)), ..entry }
}

/// The Pod for which the operator filed this claim, while it is gated.
fn gated_by<'a>(known: &'a Knowledge, claim: &Claim) -> Option<&'a Pod> {
    let id = PodId::of(&claim.meta.namespace, claim.spec.pod.as_ref()).filter(|_| claim.origin == Origin::Pod)?;
    Some(known.lifelines.pods.get(&id)?.last()?.as_ref()).filter(|pod| pod.gated)
}

/// Whether a claim whose hold was taken by force must make way for a new one.
pub fn asks_again(known: &Knowledge, claim: &Claim) -> bool {
    claim.spec.job.is_some() || gated_by(known, claim).is_some_and(|pod| pod.asks().len() > 1)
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

/// How the hold has ended, now that its claim has this fate. `None` while its lifeline keeps it.
pub fn outcome(known: &Knowledge, entry: &Entry, fate: Fate) -> Option<Outcome> {
    match (Lifeline::outliving_claim(entry), fate) {
        // Another operator may have recorded a Pod while the claim of a Job was ended.
        (Some(Lifeline::Job(_)), _) => job_hold::ending(entry.job.as_ref()?).map(Ending::outcome),
        (_, Fate::Ended(outcome)) => Some(outcome),
        (Some(Lifeline::Pod(pod)), _) => pod_ending(known, &pod, entry.round).map(Ending::outcome),
        _ => Some(Outcome::Released),
    }
}

/// What others wait for in an entry's lifeline. A Pod that leaves a Job's hold delays nobody until that is closed.
pub fn progress(entry: &Entry) -> impl PartialEq {
    entry.job.as_ref().map(|job| (job.recorded, &job.closed, job.closed.is_some() && job.pods.is_empty()))
}
