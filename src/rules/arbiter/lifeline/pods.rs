//! The Pods that ask for one lock or keep its holds alive.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{
    gate::{Gate, PodStep, request_for},
    kind::{Lifeline, Pulse},
    known_pod::KnownPod,
};
use crate::{
    api::{Claim, Origin, Pod, PodId},
    rules::{LockId, Now, Request, Target, arbiter::schedule::Schedule, time::next_timer},
};

/// Requests under way for one lock's Pods.
const POD_REQUESTS: usize = 8;

/// A Pod is kept while the watch, a live claim or an entry names it.
///
/// Invariant: each Pod that is due or unfiled is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pods {
    known: BTreeMap<PodId, Box<KnownPod>>,
    /// Those to look at in the next poll.
    due: BTreeSet<PodId>,
    /// Gated Pods with no claim, by their arrival.
    unfiled: BTreeSet<((Timestamp, u64), PodId)>,
}

impl Pods {
    pub fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    pub fn get(&self, id: &PodId) -> Option<&KnownPod> {
        self.known.get(id).map(Box::as_ref)
    }

    /// Call [`Self::mark_due`] after each change.
    pub fn change(&mut self, id: &PodId, change: impl FnOnce(&mut KnownPod)) {
        change(self.known.entry(id.clone()).or_default());
    }

    pub fn pulse(&self, id: &PodId, claim: &Claim, lock: &LockId) -> Pulse {
        let known = self.get(id);
        let asks_for_it = |pod: &Pod| request_for(lock, pod).is_some_and(|it| pod.claim_name(it) == claim.meta.name);
        match (known.and_then(KnownPod::outcome), known.and_then(KnownPod::last)) {
            (Some(outcome), _) => Pulse::Ended(outcome),
            (None, None) => Pulse::Unknown,
            (None, Some(pod)) if claim.origin == Origin::Pod && claim.is_queued() && pod.gated && !asks_for_it(pod) => {
                Pulse::Withdrawn
            }
            (None, Some(_)) => Pulse::Alive,
        }
    }

    /// Has the next poll look at the Pod, or forgets it if nothing names it any more.
    pub fn mark_due(&mut self, id: &PodId, gate: Gate<'_>, schedule: &mut Schedule) {
        let is_named = self.get(id).is_some_and(KnownPod::is_watched)
            || gate.claims.living_by(Lifeline::Pod(id.clone())).any(|it| !it.claim().is_over())
            || gate.lock.entries().iter().any(|it| it.pod.as_ref() == Some(&id.pod) && it.namespace == id.namespace);
        if is_named {
            self.known.entry(id.clone()).or_default();
            self.due.insert(id.clone());
        } else if let Some(pod) = self.known.remove(id) {
            self.due.remove(id);
            schedule.set_alarm(&Target::Pod(id.clone()), None);
            if let Some(arrival) = pod.arrival() {
                self.unfiled.remove(&(arrival, id.clone()));
            }
        }
    }

    pub fn poll(&mut self, gate: Gate<'_>, schedule: &mut Schedule, now: Now) {
        let mut busy = schedule.count_in_flight(|target| matches!(target, Target::Pod(_)));
        while busy < POD_REQUESTS
            && let Some(id) = self.due.pop_first()
        {
            let Some(pod) = self.known.get_mut(&id) else { continue };
            let (target, step) = (Target::Pod(id.clone()), gate.next_step(&id, pod, now));
            if let Some(arrival) = pod.arrival() {
                match step {
                    Some(PodStep::FileClaim) => self.unfiled.insert((arrival, id)),
                    _ => self.unfiled.remove(&(arrival, id)),
                };
            }
            schedule.set_alarm(&target, next_timer(now.mono, [pod.read_at()]));
            if let (Some(PodStep::Send(request)), true) = (step, schedule.is_free(&target)) {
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
            let pod = self.get(id)?.last()?;
            let spec = request_for(lock, pod)?.clone();
            let (namespace, name) = (id.namespace.clone(), pod.claim_name(&spec));
            Some((target, Request::FileClaim { namespace, name, origin: Origin::Pod, spec }))
        });
        if let Some((target, request)) = next {
            schedule.send(target, request);
        }
    }

    pub fn assert_invariants(&self) {
        let mut listed = self.due.iter().chain(self.unfiled.iter().map(|(_, id)| id));
        assert!(listed.all(|id| self.known.contains_key(id)), "a Pod is due or unfiled, and not known");
    }
}
