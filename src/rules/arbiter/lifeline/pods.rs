//! The Pods that ask for one lock or keep its holds alive.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    gate::{Gate, PodStep},
    job_hold,
    kind::{Ending, Lifeline, Pulse},
    known_pod::{Arrival, KnownPod},
    turn::{self, Stage, Turn},
};
use crate::{
    api::{Claim, Entry, Origin, Pod, PodId},
    rules::{JobKey, LockId, Now, Request, Target, arbiter::schedule::Schedule},
};

/// Requests under way for one lock's Pods.
const POD_REQUESTS: usize = 8;

/// A Pod is kept while the watch, a live claim or an entry names it.
///
/// Invariants:
/// - Each Pod that is due or unfiled is known.
/// - `gated_by_job` has each gated Pod that asks for its Job and has not ended, and no other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pods {
    known: BTreeMap<PodId, Box<KnownPod>>,
    /// Those to look at in the next poll.
    due: BTreeSet<PodId>,
    /// Gated Pods with no claim.
    unfiled: BTreeSet<(Arrival, PodId)>,
    gated_by_job: BTreeMap<JobKey, BTreeSet<(Rank, PodId)>>,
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

    /// The Job's gated Pods, those that have come as far as this lock first.
    pub fn gated_of_job(&self, key: &JobKey) -> impl Iterator<Item = (&KnownPod, &Pod)> {
        let known = self.gated_by_job.get(key).into_iter().flatten().filter_map(|(_, id)| self.get(id));
        known.filter_map(|known| Some((known, known.last()?.as_ref())))
    }

    /// The first of them that has come as far as this lock.
    pub fn speaker_of_job(&self, key: &JobKey) -> Option<&PodId> {
        let have_come = self.gated_by_job.get(key)?.iter().take_while(|(rank, _)| !rank.lacks_earlier_lock);
        have_come.map(|(_, id)| id).find(|id| self.get(id).is_some_and(KnownPod::is_watched))
    }

    /// Whether a gated Pod of this Job asks for another claim, as when a person has edited one of them.
    pub fn job_has_other_request(&self, key: &JobKey) -> bool {
        let from_its_first =
            self.gated_by_job.range(JobKey { claim: String::new(), ..key.clone() }..).map(|(it, _)| it);
        from_its_first.take_while(|it| (&it.namespace, &it.job) == (&key.namespace, &key.job)).any(|it| it != key)
    }

    /// Gives the Jobs that the Pod waited for, or now does. Call [`Self::mark_due`] after each change.
    pub fn change(&mut self, id: &PodId, lock: &LockId, change: impl FnOnce(&mut KnownPod)) -> [Option<JobKey>; 2] {
        let before = self.leave_job(id, lock);
        let known = self.known.entry(id.clone()).or_default();
        change(known);
        let after = place_in_job(known, lock).map(|(key, rank)| {
            self.gated_by_job.entry(key.clone()).or_default().insert((rank, id.clone()));
            key
        });
        let jobs = [before, after];
        let speakers: Vec<PodId> = jobs.iter().flatten().filter_map(|key| self.speaker_of_job(key).cloned()).collect();
        self.due.extend(speakers);
        jobs
    }

    fn leave_job(&mut self, id: &PodId, lock: &LockId) -> Option<JobKey> {
        let (key, rank) = place_in_job(self.get(id)?, lock)?;
        let others = self.gated_by_job.get_mut(&key)?;
        others.remove(&(rank, id.clone()));
        if others.is_empty() {
            self.gated_by_job.remove(&key);
        }
        Some(key)
    }

    /// For a Pod that holds alone. `round` is that of the claim's entry.
    pub fn pulse(&self, id: &PodId, claim: &Claim, round: Option<u32>, lock: &LockId) -> Pulse {
        let is_unwanted = |pod: &Pod| pod.gated && !turn::asks_for(pod, lock, &claim.meta.name);
        match (self.ending(id, round), self.get(id).and_then(KnownPod::last)) {
            (Some(ending), _) => Pulse::Ended(ending),
            (None, None) => Pulse::Unknown,
            (None, Some(pod)) if claim.origin == Origin::Pod && claim.is_queued() && is_unwanted(pod) => {
                Pulse::Withdrawn
            }
            (None, Some(_)) => Pulse::Alive,
        }
    }

    /// How a hold of this Pod, from this round, has ended.
    pub fn ending(&self, id: &PodId, round: Option<u32>) -> Option<Ending> {
        let known = self.get(id)?;
        match known.outcome() {
            _ if known.last().is_some_and(|pod| turn::has_given_back(pod, round)) => Some(Ending::GivenBack),
            outcome => Some(if outcome?.is_unclean() { Ending::PodVanished } else { Ending::PodFinished }),
        }
    }

    /// Has the next poll look at the Pod, or forgets it if nothing names it any more. Gives the Job that it then left.
    pub fn mark_due(&mut self, id: &PodId, gate: Gate<'_>, schedule: &mut Schedule) -> Option<JobKey> {
        let is_named = self.get(id).is_some_and(KnownPod::is_watched)
            || gate.claims.living_by(Lifeline::Pod(id.clone())).any(|it| !it.claim().is_over())
            || gate.lock.entries().iter().any(|entry| turn::names(entry, id));
        if is_named {
            self.known.entry(id.clone()).or_default();
            self.due.insert(id.clone());
            return None;
        }
        let job = self.leave_job(id, gate.id);
        let pod = self.known.remove(id)?;
        self.due.remove(id);
        schedule.set_alarm(&Target::Pod(id.clone()), None);
        if let Some(arrival) = pod.arrival() {
            self.unfiled.remove(&(arrival, id.clone()));
        }
        job
    }

    pub fn mark_job_due(&mut self, key: &JobKey) {
        self.due.extend(self.gated_by_job.get(key).into_iter().flatten().map(|(_, id)| id.clone()));
    }

    pub fn poll(&mut self, gate: Gate<'_>, planned: &[Entry], schedule: &mut Schedule, now: Now) {
        let mut busy = schedule.count_in_flight(|target| matches!(target, Target::Pod(_)));
        let room = job_hold::room(gate.lock.entries());
        while busy < POD_REQUESTS
            && let Some(id) = self.due.pop_first()
        {
            let (target, step) = (Target::Pod(id.clone()), gate.next_step(self, &id, (room, planned), now));
            let Some(pod) = self.known.get_mut(&id) else { continue };
            if let Some(arrival) = pod.arrival() {
                match step {
                    Some(PodStep::FileClaim) => self.unfiled.insert((arrival, id.clone())),
                    _ => self.unfiled.remove(&(arrival, id.clone())),
                };
            }
            schedule.set_alarm(&target, pod.next_timer(now));
            if let Some(earlier) = doubt_about(pod, gate.id, planned).filter(|_| schedule.is_free(&target)) {
                pod.note_read_against(earlier);
                busy += usize::from(schedule.send(target, Request::ReadPod(id)));
            } else if let (Some(PodStep::Send(request)), true) = (step, schedule.is_free(&target)) {
                pod.note_request(&request);
                busy += usize::from(schedule.send(target, request));
            }
        }
        self.file_next_claim(gate.id, schedule);
    }

    /// One at a time, so that claims arrive in the order of their Pods.
    fn file_next_claim(&self, lock: &LockId, schedule: &mut Schedule) {
        if schedule.count_in_flight(|target| matches!(target, Target::PodClaim(_))) > 0 {
            return;
        }
        let next = self.unfiled.iter().find_map(|(_, id)| {
            let target = Some(Target::PodClaim(id.clone())).filter(|target| schedule.is_free(target))?;
            let ask = Turn::of(self.get(id)?.last()?, lock).filter(|turn| turn.stage != Stage::Later)?.ask;
            let (namespace, name, spec) = (id.namespace.clone(), ask.claim.clone(), ask.spec.clone());
            Some((target, Request::FileClaim { namespace, name, origin: Origin::Pod, spec }))
        });
        if let Some((target, request)) = next {
            schedule.send(target, request);
        }
    }

    pub fn assert_invariants(&self, lock: &LockId) {
        let mut listed = self.due.iter().chain(self.unfiled.iter().map(|(_, id)| id));
        assert!(listed.all(|id| self.known.contains_key(id)), "a Pod is due or unfiled, and not known");
        let mut by_job: BTreeMap<JobKey, BTreeSet<_>> = BTreeMap::new();
        for (id, (key, rank)) in self.known.iter().filter_map(|(id, it)| Some((id, place_in_job(it, lock)?))) {
            by_job.entry(key).or_default().insert((rank, id.clone()));
        }
        assert_eq!(by_job, self.gated_by_job, "the index of Jobs is wrong");
    }
}

/// The claim of an earlier lock that the Pod seems to have lost, until a live read has confirmed that.
fn doubt_about<'a>(known: &KnownPod, lock: &LockId, entries: &'a [Entry]) -> Option<&'a str> {
    let (key, _) = place_in_job(known, lock)?;
    let job = key.open_hold(entries)?.job.as_deref()?;
    job_hold::replaced_claim(job, known.last()?).filter(|earlier| !known.was_read_against(earlier))
}

fn place_in_job(known: &KnownPod, lock: &LockId) -> Option<(JobKey, Rank)> {
    let pod = known.last().filter(|pod| pod.gated && known.outcome().is_none())?;
    let turn = Turn::of(pod, lock)?;
    Some((turn.job_key(pod)?, Rank { lacks_earlier_lock: turn.stage == Stage::Later, arrival: known.arrival()? }))
}
