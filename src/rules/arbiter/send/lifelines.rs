//! The requests about Pods and Jobs.

use std::collections::{BTreeMap, BTreeSet};

use super::schedule::Schedule;
use crate::{
    api::{Entry, JobHold, PodId},
    rules::{
        JobKey, Now, Request, Target,
        arbiter::{
            decide::lifeline::gate::{self, PodStep},
            known::{Arrival, Knowledge, Lifeline, Pods, turn},
        },
        time::next_timer,
    },
};

/// Requests under way for one lock's Pods.
const POD_REQUESTS: usize = 8;

/// Invariant: each of its Pods is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DuePods {
    /// Those to look at in the next poll.
    due: BTreeSet<PodId>,
    /// Gated Pods with no claim.
    unfiled: BTreeSet<(Arrival, PodId)>,
}

impl DuePods {
    /// Has the next poll look at the Pods of this lifeline, and forgets a Pod that nothing names any more.
    pub fn add(&mut self, known: &mut Knowledge, lifeline: &Lifeline, schedule: &mut Schedule) {
        let pods = &mut known.lifelines.pods;
        let id = match lifeline {
            Lifeline::Pod(id) => id,
            Lifeline::Job(key) => return self.due.extend(pods.gated_of_job(key).map(|(_, pod)| pod.id())),
            Lifeline::Renewals | Lifeline::Holder => return,
        };
        let is_named = pods.get(id).is_some_and(|pod| pod.is_watched)
            || known.claims.living_by(lifeline.clone()).any(|it| !it.claim().is_over())
            || known.lock.entries().iter().any(|entry| turn::names(entry, id));
        if is_named {
            pods.keep(id);
            self.due.insert(id.clone());
        } else if let Some(pod) = pods.remove(id, &known.id) {
            self.due.remove(id);
            pod.arrival.inspect(|arrival| _ = self.unfiled.remove(&(*arrival, id.clone())));
            schedule.set_alarm(&Target::Pod(id.clone()), None);
        }
    }

    /// The same after news of a Pod. Of its Job's other Pods, that concerns only the one that speaks for all.
    pub fn add_changed(&mut self, known: &mut Knowledge, lifeline: &Lifeline, schedule: &mut Schedule) {
        match lifeline {
            Lifeline::Job(key) => self.due.extend(known.lifelines.pods.speaker_of_job(key).cloned()),
            _ => self.add(known, lifeline, schedule),
        }
    }

    pub fn poll(&mut self, known: &mut Knowledge, planned: &[Entry], schedule: &mut Schedule, now: Now) {
        let mut busy = schedule.count_in_flight(|target| matches!(target, Target::Pod(_)));
        let room = gate::room(known.lock.entries());
        while busy < POD_REQUESTS
            && let Some(id) = self.due.pop_first()
        {
            let (target, step) = (Target::Pod(id.clone()), gate::next_step(known, &id, room, planned, now));
            let Some(pod) = known.lifelines.pods.get_mut(&id) else { continue };
            if let Some(arrival) = pod.arrival {
                match step {
                    Some(PodStep::FileClaim) => self.unfiled.insert((arrival, id.clone())),
                    _ => self.unfiled.remove(&(arrival, id.clone())),
                };
            }
            schedule.set_alarm(&target, pod.next_timer(now));
            if let Some(earlier) = gate::doubt(pod, &known.id, planned).filter(|_| schedule.is_free(&target)) {
                pod.note_read_against(earlier);
                busy += usize::from(schedule.send(target, Request::ReadPod(id)));
            } else if let (Some(PodStep::Send(request)), true) = (step, schedule.is_free(&target)) {
                pod.note_request(&request);
                busy += usize::from(schedule.send(target, request));
            }
        }
        // One at a time, so that claims arrive in the order of their Pods.
        let filing = |(_, id): &(Arrival, PodId)| {
            let target = Some(Target::PodClaim(id.clone())).filter(|target| schedule.is_free(target))?;
            Some((target, gate::filing(known, id)?))
        };
        if schedule.count_in_flight(|target| matches!(target, Target::PodClaim(_))) == 0
            && let Some((target, request)) = self.unfiled.iter().find_map(filing)
        {
            schedule.send(target, request);
        }
    }

    pub fn assert_invariants(&self, pods: &Pods) {
        let mut listed = self.due.iter().chain(self.unfiled.iter().map(|(_, id)| id));
        assert!(listed.all(|id| pods.get(id).is_some()), "a Pod is due or unfiled, and not known");
    }
}

/// Forgets the Jobs whose stored hold is closed, and reads those whose planned hold is open and has no Pod.
pub fn read_jobs(known: &mut Knowledge, planned: &[Entry], schedule: &mut Schedule, now: Now) {
    let open: BTreeMap<JobKey, &Entry> = open_holds(known.lock.entries()).map(|(key, entry, _)| (key, entry)).collect();
    for target in known.lifelines.jobs.retain(|key| open.contains_key(key)).into_iter().map(Target::Job) {
        schedule.set_alarm(&target, None);
        schedule.forget_failures(&target);
    }
    for (key, entry, job) in open_holds(planned) {
        let target = Target::Job(key.clone());
        if open.get(&key).is_some_and(|it| it.uid == entry.uid) && job.pods.is_empty() && schedule.is_free(&target) {
            let timer = next_timer(now.mono, [Some(known.lifelines.jobs.read_at(&key, entry, job, now))]);
            schedule.set_alarm(&target, timer);
            if timer.is_none() {
                schedule.send(target, Request::ReadJob { namespace: key.namespace, name: job.name.clone() });
            }
        }
    }
}

fn open_holds(entries: &[Entry]) -> impl Iterator<Item = (JobKey, &Entry, &JobHold)> {
    entries.iter().filter(|entry| entry.ended.is_none()).filter_map(|entry| {
        Some((JobKey::of_entry(entry)?, entry, entry.job.as_deref().filter(|job| job.closed.is_none())?))
    })
}
