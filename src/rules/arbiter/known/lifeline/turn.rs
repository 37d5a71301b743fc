//! Where one lock stands in the order in which a Pod takes its locks.

use crate::{
    api::{Ask, Entry, Pod, PodGrant, PodId},
    rules::{JobKey, LockId},
};

/// What a Pod asks of one lock.
#[derive(Clone, Copy)]
pub struct Turn<'a> {
    pub ask: &'a Ask,
    /// How many locks come before it.
    pub index: usize,
    pub stage: Stage<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage<'a> {
    /// The Pod has this lock, and has gone on to the next.
    Passed(&'a PodGrant),
    Now,
    /// It lacks an earlier lock.
    Later,
}

impl<'a> Turn<'a> {
    pub fn of(pod: &'a Pod, lock: &LockId) -> Option<Self> {
        let (index, ask) = pod.asks().iter().enumerate().find(|(_, it)| it.lock() == (&lock.namespace, &lock.name))?;
        let stage = match pod.progress.grants.get(index) {
            Some(grant) => Stage::Passed(grant),
            None if index == pod.progress.grants.len() => Stage::Now,
            None => Stage::Later,
        };
        Some(Self { ask, index, stage })
    }

    /// Set if the Pod shares its claim with the others of its Job.
    pub fn job_key(&self, pod: &Pod) -> Option<JobKey> {
        let job = self.ask.spec.job.as_ref()?.uid.clone();
        Some(JobKey { namespace: pod.meta.namespace.clone(), job, claim: self.ask.claim.clone() })
    }
}

/// Whether the Pod asks for the claim of this name. The stage does not count, since this version may be a stale one.
pub fn asks_for(pod: &Pod, lock: &LockId, claim: &str) -> bool {
    Turn::of(pod, lock).is_some_and(|turn| turn.ask.claim == claim)
}

/// Whether the Pod has given its locks back since a hold of this round was recorded, and so can never start under it.
pub fn has_given_back(pod: &Pod, round: Option<u32>) -> bool {
    round.is_some_and(|round| pod.progress.round > round)
}

/// Whether the entry waits for the end of this Pod.
pub fn names(entry: &Entry, id: &PodId) -> bool {
    entry.namespace == id.namespace
        && (entry.pod.as_ref() == Some(&id.pod)
            || entry.job.as_ref().is_some_and(|it| it.pods.contains_key(&id.pod.uid)))
}

/// The Pod's round when the entry began to name it. It has none on a claim that a user made.
pub fn round_in(entry: &Entry, pod: &Pod) -> Option<u32> {
    entry.round.or_else(|| Some(entry.job.as_ref()?.pods.get(&pod.meta.uid)?.round))
}
