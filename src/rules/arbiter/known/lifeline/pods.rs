//! The Pods that ask for one lock or keep its holds alive.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use super::{
    kind::Lifeline,
    pod::{Arrival, KnownPod},
    turn::{Stage, Turn},
};
use crate::{
    api::{Pod, PodId},
    rules::{JobKey, LockId},
};

/// A Pod is kept while the watch, a live claim or an entry names it.
///
/// Invariant: `gated_by_job` has each gated Pod that asks for its Job and has not ended, and no other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pods {
    known: BTreeMap<PodId, Box<KnownPod>>,
    gated_by_job: BTreeMap<JobKey, BTreeSet<(Rank, PodId)>>,
    /// Every change notes here the Pod, and the Jobs that it waited for or now does.
    changed: Vec<Lifeline>,
}

/// The order of a Job's gated Pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Rank {
    lacks_earlier_lock: bool,
    arrival: Arrival,
}

impl Pods {
    pub fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    pub fn get(&self, id: &PodId) -> Option<&KnownPod> {
        self.known.get(id).map(Box::as_ref)
    }

    /// For noting a request, which changes nothing that others depend on.
    pub fn get_mut(&mut self, id: &PodId) -> Option<&mut KnownPod> {
        self.known.get_mut(id).map(Box::as_mut)
    }

    pub fn ids(&self) -> impl Iterator<Item = &PodId> {
        self.known.keys()
    }

    /// The Job's gated Pods, those that have come as far as this lock first.
    pub fn gated_of_job(&self, key: &JobKey) -> impl Iterator<Item = (&KnownPod, &Pod)> {
        let known = self.gated_by_job.get(key).into_iter().flatten().filter_map(|(_, id)| self.get(id));
        known.filter_map(|known| Some((known, known.last()?.as_ref())))
    }

    /// The first of them that has come as far as this lock.
    pub fn speaker_of_job(&self, key: &JobKey) -> Option<&PodId> {
        let have_come = self.gated_by_job.get(key)?.iter().take_while(|(rank, _)| !rank.lacks_earlier_lock);
        have_come.map(|(_, id)| id).find(|id| self.get(id).is_some_and(|pod| pod.is_watched))
    }

    /// Whether a gated Pod of this Job asks for another claim, as when a person has edited one of them.
    pub fn job_has_other_request(&self, key: &JobKey) -> bool {
        let from_its_first =
            self.gated_by_job.range(JobKey { claim: String::new(), ..key.clone() }..).map(|(it, _)| it);
        from_its_first.take_while(|it| (&it.namespace, &it.job) == (&key.namespace, &key.job)).any(|it| it != key)
    }

    pub fn change(&mut self, id: &PodId, lock: &LockId, change: impl FnOnce(&mut KnownPod)) {
        let mut known = self.remove(id, lock).unwrap_or_default();
        change(&mut known);
        if let Some((key, rank)) = place_in_job(&known, lock) {
            self.gated_by_job.entry(key.clone()).or_default().insert((rank, id.clone()));
            self.changed.push(Lifeline::Job(key));
        }
        self.known.insert(id.clone(), known);
        self.changed.push(Lifeline::Pod(id.clone()));
    }

    /// Begins to keep a Pod, of which nothing may be known yet.
    pub fn keep(&mut self, id: &PodId) {
        self.known.entry(id.clone()).or_default();
    }

    pub fn remove(&mut self, id: &PodId, lock: &LockId) -> Option<Box<KnownPod>> {
        let known = self.known.remove(id)?;
        if let Some((key, rank)) = place_in_job(&known, lock) {
            if self.gated_by_job.get_mut(&key).is_some_and(|all| all.remove(&(rank, id.clone())) && all.is_empty()) {
                self.gated_by_job.remove(&key);
            }
            self.changed.push(Lifeline::Job(key));
        }
        Some(known)
    }

    /// The Pods and Jobs that have changed since the last call.
    pub fn take_changed(&mut self) -> Vec<Lifeline> {
        mem::take(&mut self.changed)
    }

    pub fn assert_invariants(&self, lock: &LockId) {
        assert!(self.changed.is_empty(), "a change has made nothing due");
        let mut by_job: BTreeMap<JobKey, BTreeSet<_>> = BTreeMap::new();
        for (id, (key, rank)) in self.known.iter().filter_map(|(id, it)| Some((id, place_in_job(it, lock)?))) {
            by_job.entry(key).or_default().insert((rank, id.clone()));
        }
        assert_eq!(by_job, self.gated_by_job, "the index of Jobs is wrong");
    }
}

/// The Job for which this gated Pod asks.
pub fn job_of(known: &KnownPod, lock: &LockId) -> Option<JobKey> {
    Some(place_in_job(known, lock)?.0)
}

fn place_in_job(known: &KnownPod, lock: &LockId) -> Option<(JobKey, Rank)> {
    let pod = known.last().filter(|pod| pod.gated && known.outcome().is_none())?;
    let turn = Turn::of(pod, lock)?;
    Some((turn.job_key(pod)?, Rank { lacks_earlier_lock: turn.stage == Stage::Later, arrival: known.arrival? }))
}
