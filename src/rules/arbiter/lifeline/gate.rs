//! The next step for one Pod: filing its claim, lifting its gate, or telling it why it waits.

use std::sync::Arc;

use super::{delay::Delay, kind::Lifeline, known_pod::KnownPod};
use crate::{
    api::{Claim, ClaimPhase, LockClaimSpec, Pod, PodId, reason, text},
    rules::{
        LockId, Now, Request,
        arbiter::{known_claims::KnownClaims, known_lock::KnownLock},
    },
};

const WAITING_FOR_LOCK: &str = "WaitingForLock";
const INVALID_LOCK_REQUEST: &str = "InvalidLockRequest";
const LOCK_REFUSED: &str = "LockRefused";

#[expect(clippy::large_enum_variant, reason = "it is matched at once, never stored")]
pub enum PodStep {
    FileClaim,
    Send(Request),
}

/// The lock whose Pods are looked at.
#[derive(Clone, Copy)]
pub struct Gate<'a> {
    pub id: &'a LockId,
    pub lock: &'a KnownLock,
    pub claims: &'a KnownClaims,
}

impl Gate<'_> {
    pub fn next_step(&self, id: &PodId, known: &KnownPod, now: Now) -> Option<PodStep> {
        if known.outcome().is_some() {
            return None;
        }
        if now.has_reached(known.read_at()) {
            return Some(PodStep::Send(Request::ReadPod(id.clone())));
        }
        let pod = known.last()?;
        let tell = |reason: &'static str, message: String| {
            let (pod, warning) = (id.clone(), reason != WAITING_FOR_LOCK);
            let is_news = known.last_event() != Some(&message);
            is_news.then_some(PodStep::Send(Request::TellPod { pod, warning, reason, message }))
        };
        let own_claims = || self.claims.living_by(Lifeline::Pod(id.clone()));
        let mut entries = own_claims().filter_map(|claim| self.lock.entry(claim.uid()));
        let delay = known.why_not_started().filter(|_| entries.any(|entry| entry.not_started.is_some()));
        let tell_delay = |delay: Delay<'_>| tell(reason::HOLDER_NOT_STARTED, delay.tell_pod(&self.id.name));
        if !pod.gated {
            return tell_delay(delay?);
        }
        if !known.is_watched() {
            return None;
        }
        if let Some(Err(error)) = &pod.request {
            return tell(INVALID_LOCK_REQUEST, format!("The gate stays shut: {error}."));
        }

        let request = request_for(self.id, pod)?;
        let (name, lock) = (pod.claim_name(request), text::brief(&request.lock, 200));
        let Some(claim) = own_claims().map(|it| it.claim()).find(|claim| claim.meta.name == name) else {
            let failure = known.filing_failure();
            let told = failure.and_then(|error| tell(LOCK_REFUSED, format!("Claim {name} cannot be filed: {error}")));
            return told.or(Some(PodStep::FileClaim));
        };
        if (LockClaimSpec { revoke: None, renew_time: None, ..claim.spec.clone() }) != *request {
            let message = format!("Claim {name} is not the one that this Pod asks for. Delete that claim.");
            return tell(LOCK_REFUSED, message);
        }
        let status = &claim.status;
        match status.phase? {
            ClaimPhase::Held => {
                let failed_lift = delay.filter(|delay| matches!(delay, Delay::LiftFailed(_)));
                failed_lift.and_then(tell_delay).or_else(|| self.lift(pod, claim))
            }
            ClaimPhase::Waiting => tell(WAITING_FOR_LOCK, format!("Waiting for lock {lock}. {}", status.message())),
            ClaimPhase::Revoked => {
                tell(LOCK_REFUSED, format!("The hold on lock {lock} was revoked before the start. Delete this Pod."))
            }
            _ => tell(LOCK_REFUSED, format!("Lock {lock} was refused ({}). {}", status.reason(), status.message())),
        }
    }

    fn lift(&self, pod: &Arc<Pod>, claim: &Claim) -> Option<PodStep> {
        let entry = self.lock.entry(&claim.meta.uid).filter(|it| it.ended.is_none() && it.revoked.is_none())?;
        let lift = Request::LiftGate { pod: Arc::clone(pod), token: entry.token, slot: entry.slot };
        (!claim.is_over() && claim.spec.revoke.is_none()).then_some(PodStep::Send(lift))
    }
}

/// The claim that the Pod asks for, if it is for this lock.
pub fn request_for<'a>(lock: &LockId, pod: &'a Pod) -> Option<&'a LockClaimSpec> {
    pod.request.as_ref()?.as_ref().ok().filter(|_| LockId::of_pod(pod) == *lock)
}
