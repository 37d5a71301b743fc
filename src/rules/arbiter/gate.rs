//! Pods: filing a claim for a gated one, lifting its gate, and knowing when it has ended.

use std::{mem, sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{Arbiter, Requests, claims::Tracked};
use crate::{
    api::{ClaimPhase, Life, LockClaimSpec, Origin, Outcome, Pod, PodId, reason, text},
    rules::{Answer, LockId, Now, Request, Target, time::Timer},
};

/// How often a Pod that the watch does not show is read.
const POLL: Duration = Duration::from_secs(2);
const POD_REQUESTS: usize = 8;

const WAITING_FOR_LOCK: &str = "WaitingForLock";
const INVALID_LOCK_REQUEST: &str = "InvalidLockRequest";
const LOCK_REFUSED: &str = "LockRefused";

/// Orders Pods as they were created.
pub type Arrival = (Timestamp, u64, PodId);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TrackedPod {
    last: Option<Arc<Pod>>,
    /// Whether a live answer has shown it gone.
    gone: bool,
    watched: bool,
    read_at: Option<Duration>,
    /// Its key in `unfiled`, fixed at first sight.
    arrival: Option<(Timestamp, u64)>,
    /// The last Event, so that each is recorded once.
    told: Option<String>,
    pub filing_trouble: Option<String>,
}

impl TrackedPod {
    pub fn last(&self) -> Option<&Arc<Pod>> {
        self.last.as_ref()
    }

    /// How it ended, once it surely has.
    pub fn end(&self) -> Option<Outcome> {
        let finished = self.last.as_ref().is_some_and(|pod| pod.life == Life::Finished);
        if finished { Some(Outcome::Released) } else { self.gone.then_some(Outcome::PodVanished) }
    }

    pub fn watch(&mut self, pod: Arc<Pod>) {
        self.watched = true;
        self.put(pod);
    }

    pub fn unwatch(&mut self) {
        self.watched = false;
        self.read_at = None;
    }

    pub fn answer(&mut self, id: &PodId, answer: Answer, now: Now) {
        match answer {
            Answer::Pod(pod) if pod.meta.uid == id.pod.uid => {
                self.read_at = Some(now.mono).filter(|_| !self.watched);
                self.put(pod);
            }
            // The watch will still show its last state, which tells a clean end from a vanishing.
            Answer::Pod(_) | Answer::Missing => self.gone |= !self.watched,
            _ => {}
        }
    }

    fn put(&mut self, pod: Arc<Pod>) {
        self.arrival.get_or_insert((pod.meta.created, pod.meta.version));
        if self.last.as_ref().is_none_or(|last| last.meta.version < pod.meta.version) {
            self.last = Some(pod);
        }
    }
}

#[expect(clippy::large_enum_variant, reason = "it is matched at once, never stored")]
enum PodStep {
    File,
    Send(Request),
}

impl Arbiter {
    pub(super) fn tend_pods(&mut self, now: Now, requests: &mut Requests) {
        let mut busy = self.agenda.in_flight().filter(|target| matches!(target, Target::Pod(_))).count();
        while busy < POD_REQUESTS
            && let Some(id) = self.due_pods.pop_first()
        {
            let target = Target::Pod(id.clone());
            let Some(tracked) = self.pods.get(&id) else { continue };
            let mut timer = Timer::new(now);
            let step = self.pod_step(&id, tracked, &mut timer);
            if let Some((created, version)) = tracked.arrival {
                match step {
                    Some(PodStep::File) => self.unfiled.insert((created, version, id.clone())),
                    _ => self.unfiled.remove(&(created, version, id.clone())),
                };
            }
            self.agenda.set_alarm(&target, timer.wake);
            let Some(PodStep::Send(request)) = step else { continue };
            let told = if let Request::TellPod { message, .. } = &request { Some(message.clone()) } else { None };
            if self.send(target, request, requests) {
                busy += 1;
                self.pods.entry(id).and_modify(|tracked| tracked.told = told.or(mem::take(&mut tracked.told)));
            }
        }
        self.file_next_pod_claim(requests);
    }

    /// One at a time, so that claims arrive in the order of their Pods.
    fn file_next_pod_claim(&mut self, requests: &mut Requests) {
        if self.agenda.in_flight().any(|target| matches!(target, Target::PodClaim(_))) {
            return;
        }
        let next = self.unfiled.iter().find_map(|(.., id)| {
            let target = Some(Target::PodClaim(id.clone())).filter(|target| self.agenda.is_free(target))?;
            let pod = self.pods.get(id)?.last()?;
            let spec = self.request_of(pod)?.clone();
            let (namespace, name) = (id.namespace.clone(), pod.claim_name(&spec));
            Some((target, Request::FileClaim { namespace, name, origin: Origin::Pod, spec }))
        });
        if let Some((target, request)) = next {
            self.send(target, request, requests);
        }
    }

    fn pod_step(&self, id: &PodId, tracked: &TrackedPod, timer: &mut Timer) -> Option<PodStep> {
        if tracked.end().is_some() {
            return None;
        }
        if !tracked.watched && tracked.read_at.is_none_or(|at| timer.reached(at + POLL)) {
            return Some(PodStep::Send(Request::ReadPod(id.clone())));
        }
        let pod = tracked.last()?;
        let tell = |reason: &'static str, message: String| {
            let (pod, warning) = (id.clone(), reason != WAITING_FOR_LOCK);
            let news = tracked.told.as_ref() != Some(&message);
            news.then_some(PodStep::Send(Request::TellPod { pod, warning, reason, message }))
        };
        let mut entries = self.claims.for_pod(id).filter_map(|claim| self.record.entry(claim.uid()));
        if entries.any(|entry| entry.not_started.is_some()) && !pod.gated {
            let message = format!(
                "This Pod holds lock {} and has not started. Others wait until it ends or is deleted.",
                self.id.name
            );
            return tell(reason::HOLDER_NOT_STARTED, message);
        }
        if !pod.gated || !tracked.watched {
            return None;
        }
        if let Some(Err(error)) = &pod.request {
            return tell(INVALID_LOCK_REQUEST, format!("The gate stays shut: {error}."));
        }

        let request = self.request_of(pod)?;
        let (name, lock) = (pod.claim_name(request), text::brief(&request.lock, 200));
        let Some(filed) = self.claims.for_pod(id).find(|it| it.claim.meta.name == name) else {
            let trouble = tracked.filing_trouble.as_ref();
            let told = trouble.and_then(|error| tell(LOCK_REFUSED, format!("Claim {name} cannot be filed: {error}")));
            return told.or(Some(PodStep::File));
        };
        let (claim, status) = (&filed.claim, &filed.claim.status);
        if (LockClaimSpec { revoke: None, renew_time: None, ..claim.spec.clone() }) != *request {
            return tell(
                LOCK_REFUSED,
                format!("Claim {name} is not the one that this Pod asks for. Delete that claim."),
            );
        }
        match status.phase? {
            ClaimPhase::Held => {
                let entry = self.record.entry(filed.uid()).filter(|it| it.ended.is_none() && it.revoked.is_none())?;
                let lift = Request::LiftGate { pod: Arc::clone(pod), token: entry.token, slot: entry.slot };
                (!claim.is_over() && claim.spec.revoke.is_none()).then_some(PodStep::Send(lift))
            }
            ClaimPhase::Waiting => tell(WAITING_FOR_LOCK, format!("Waiting for lock {lock}. {}", status.message())),
            ClaimPhase::Revoked => {
                tell(LOCK_REFUSED, format!("The hold on lock {lock} was revoked before the start. Delete this Pod."))
            }
            _ => tell(LOCK_REFUSED, format!("Lock {lock} was refused ({}). {}", status.reason(), status.message())),
        }
    }

    fn request_of<'a>(&self, pod: &'a Pod) -> Option<&'a LockClaimSpec> {
        pod.request.as_ref()?.as_ref().ok().filter(|_| LockId::of_pod(pod) == self.id)
    }

    /// Whether this claim still waits for a gated Pod that now asks for something else.
    pub(super) fn is_stray_pod_claim(&self, tracked: &Tracked) -> bool {
        let pod = tracked.pod().and_then(|id| self.pods.get(&id)?.last()).filter(|pod| pod.gated);
        let wanted = |pod: &Pod| self.request_of(pod).is_some_and(|it| pod.claim_name(it) == tracked.claim.meta.name);
        tracked.claim.is_queued() && pod.is_some_and(|pod| !wanted(pod))
    }

    /// Makes the Pod due if the watch, a claim or an entry still names it, and forgets it otherwise.
    pub(super) fn touch_pod(&mut self, id: &PodId) {
        let used = self.pods.get(id).is_some_and(|pod| pod.watched)
            || self.claims.for_pod(id).any(|claim| !claim.claim.is_over())
            || self.record.entries().iter().any(|it| it.pod.as_ref() == Some(&id.pod) && it.namespace == id.namespace);
        if used {
            self.pods.entry(id.clone()).or_default();
            self.due_pods.insert(id.clone());
        } else if let Some(pod) = self.pods.remove(id) {
            self.due_pods.remove(id);
            self.agenda.set_alarm(&Target::Pod(id.clone()), None);
            if let Some((created, version)) = pod.arrival {
                self.unfiled.remove(&(created, version, id.clone()));
            }
        }
    }
}
