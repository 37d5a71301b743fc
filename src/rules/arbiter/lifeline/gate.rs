//! The next step for one Pod at one lock: filing its claim, passing it on, ending its wait, or telling it why it waits.

use std::sync::Arc;

use super::{
    delay::Delay,
    job_hold,
    kind::{Ending, Lifeline},
    known_pod::KnownPod,
    pods::Pods,
    turn::{self, Stage, Turn},
};
use crate::{
    api::{Claim, ClaimPhase, Entry, LockClaimSpec, MAX_JOB_PODS, Pod, PodGrant, PodId, Progress, reason, text},
    rules::{
        LockId, Now, Request,
        arbiter::{known_claim::KnownClaim, known_claims::KnownClaims, known_lock::KnownLock},
    },
};

const WAITING_FOR_LOCK: &str = "WaitingForLock";
const INVALID_LOCK_REQUEST: &str = "InvalidLockRequest";
const LOCK_REFUSED: &str = "LockRefused";
const NO_JOB: &str =
    "the annotation dlock.dev/scope is Job, and no Job controls this Pod: run it from a Job, or remove that annotation";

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

/// One Pod at one lock, at one moment.
pub(super) struct Visit<'a> {
    pub gate: Gate<'a>,
    pub pods: &'a Pods,
    pub id: &'a PodId,
    pub known: &'a KnownPod,
    pub pod: &'a Arc<Pod>,
    /// How many more Pods of Jobs the lock can record.
    room: usize,
    /// The lock's entries as they are about to be.
    planned: &'a [Entry],
    pub now: Now,
}

impl Gate<'_> {
    pub fn next_step(self, pods: &Pods, id: &PodId, (room, planned): (usize, &[Entry]), now: Now) -> Option<PodStep> {
        let known = pods.get(id).filter(|known| known.outcome().is_none())?;
        if now.has_reached(known.read_at()) {
            return Some(PodStep::Send(Request::ReadPod(id.clone())));
        }
        Visit { gate: self, pods, id, known, pod: known.last()?, room, planned, now }.next_step()
    }
}

impl Visit<'_> {
    fn next_step(&self) -> Option<PodStep> {
        if !self.pod.gated {
            return self.tell_delay(|_| true);
        }
        let turn = Turn::of(self.pod, self.gate.id);
        if let Some(give_back) = self.give_back_if_needed(turn) {
            return Some(give_back);
        }
        if !self.known.is_watched() {
            return None;
        }
        let Some(turn) = turn else { return self.tell_mistake() };
        match turn.stage {
            Stage::Later => None,
            // A new claim finds a lock that was removed by force, or makes one that shows the loss.
            Stage::Passed(_) => self.lacks_claim(turn).then(|| self.file_claim(turn)).flatten(),
            Stage::Now => self.end_wait_if_due(turn).or_else(|| self.take_turn(turn)),
        }
    }

    /// The live entries under which the Pod may yet start.
    pub fn holds(&self) -> impl Iterator<Item = &Entry> {
        let live = self.gate.lock.entries().iter().filter(|it| it.ended.is_none() && turn::names(it, self.id));
        live.filter(|entry| !turn::has_given_back(self.pod, turn::round_in(entry, self.pod)))
    }

    /// The hold of the Pod's Job, while it takes further Pods.
    pub fn open_job_hold(&self, turn: Turn<'_>) -> Option<&Entry> {
        turn.job_key(self.pod)?.open_hold(self.gate.lock.entries())
    }

    pub fn claim(&self, turn: Turn<'_>) -> Option<&Claim> {
        let lifeline = turn.job_key(self.pod).map_or_else(|| Lifeline::Pod(self.id.clone()), Lifeline::Job);
        let mut claims = self.gate.claims.living_by(lifeline).map(KnownClaim::claim);
        claims.find(|claim| claim.meta.name == turn.ask.claim).map(Arc::as_ref)
    }

    /// `None` if the Pod was told so already.
    pub fn tell(&self, reason: &'static str, message: String) -> Option<PodStep> {
        let (pod, warning) = (self.id.clone(), reason != WAITING_FOR_LOCK);
        let is_news = self.known.last_event() != Some(&message);
        is_news.then_some(PodStep::Send(Request::TellPod { pod, warning, reason, message }))
    }

    pub fn tell_refusal(&self, message: String) -> Option<PodStep> {
        self.tell(LOCK_REFUSED, message)
    }

    pub fn note(&self, progress: Progress) -> PodStep {
        PodStep::Send(Request::NoteProgress { pod: Arc::clone(self.pod), progress })
    }

    fn tell_delay(&self, which: impl Fn(&Delay<'_>) -> bool) -> Option<PodStep> {
        let delay =
            self.known.why_not_started().filter(|it| which(it) && self.holds().any(|it| it.not_started.is_some()));
        self.tell(reason::HOLDER_NOT_STARTED, delay?.tell_pod(&self.gate.id.name))
    }

    fn tell_mistake(&self) -> Option<PodStep> {
        let mistake = match self.pod.request.as_ref()? {
            Err(error) => error,
            Ok(request) if request.asks[0].lock() == (&self.gate.id.namespace, &self.gate.id.name) => NO_JOB,
            Ok(_) => return None,
        };
        self.tell(INVALID_LOCK_REQUEST, format!("The Pod's scheduling gate stays in place: {mistake}."))
    }

    fn lacks_claim(&self, turn: Turn<'_>) -> bool {
        self.claim(turn).is_none() && self.open_job_hold(turn).is_none()
    }

    fn file_claim(&self, turn: Turn<'_>) -> Option<PodStep> {
        let failure =
            self.known.filing_failure().map(|error| format!("Claim {} cannot be created: {error}", turn.ask.claim));
        self.speaks_for_its_job(turn)
            .then(|| failure.and_then(|it| self.tell_refusal(it)).unwrap_or(PodStep::FileClaim))
    }

    /// Whether it is the one Pod that does what its Job needs done once. A Pod that holds alone always is.
    fn speaks_for_its_job(&self, turn: Turn<'_>) -> bool {
        turn.job_key(self.pod).is_none_or(|key| self.pods.speaker_of_job(&key) == Some(self.id))
    }

    fn take_turn(&self, turn: Turn<'_>) -> Option<PodStep> {
        let lock = text::brief(&turn.ask.spec.lock, 200);
        let tell_wait = |why: &str| self.tell(WAITING_FOR_LOCK, format!("Waiting for lock {lock}. {why}"));
        if let Some(hold) = self.open_job_hold(turn) {
            let is_full = hold.job.as_ref().is_some_and(|job| !job_hold::has_room(job, self.room, &self.pod.meta.name));
            return match self.holds().any(|entry| entry.uid == hold.uid) {
                true => self.pass(hold),
                false if is_full => tell_wait(&format!("{MAX_JOB_PODS} Pods of Jobs have it, which is the limit.")),
                false => tell_wait(&self.awaited_pod(turn)?),
            };
        }
        let Some(claim) = self.claim(turn) else { return self.file_claim(turn) };
        if !is_filed_for(claim, &turn.ask.spec) {
            let name = &claim.meta.name;
            return self
                .tell_refusal(format!("Claim {name} is not the one that this Pod asks for. Delete that claim."));
        }
        let (status, is_of_job) = (&claim.status, claim.spec.job.is_some());
        let note_queueing = || self.speaks_for_its_job(turn).then(|| self.note_queueing(claim))?;
        match status.phase? {
            ClaimPhase::Waiting => tell_wait(status.message()).or_else(note_queueing),
            ClaimPhase::Refused => self.tell_refusal(refusal(claim)).or_else(note_queueing),
            ClaimPhase::Held | ClaimPhase::Revoked if is_of_job => {
                self.gate.lock.entry(&claim.meta.uid)?;
                tell_wait("The Job's hold takes no more Pods. The Job queues again once its other Pods have ended.")
            }
            ClaimPhase::Held => {
                let hold = self.holds().find(|entry| entry.uid == claim.meta.uid && entry.revoked.is_none())?;
                // With another token the entry is a stale operator's, and the claim may have ended long ago.
                let is_held = status.token == Some(hold.token) && !claim.is_over() && claim.spec.revoke.is_none();
                is_held.then(|| self.pass(hold))?
            }
            ClaimPhase::Revoked if self.pod.asks().len() > 1 => None,
            ClaimPhase::Revoked => {
                self.tell_refusal(format!("The hold on lock {lock} was revoked before the Pod ran. Delete this Pod."))
            }
            _ if matches!(Ending::recorded_in(status), Some(Ending::GivenBack | Ending::JobSuspended)) => {
                tell_wait(status.message())
            }
            _ => self.tell_refusal(refusal(claim)),
        }
    }

    /// Names the Pod whose end this one waits for, unless it is about to be recorded.
    fn awaited_pod(&self, turn: Turn<'_>) -> Option<String> {
        let job = turn.job_key(self.pod)?.open_hold(self.planned)?.job.as_deref();
        let job = job.filter(|job| !job.pods.contains_key(&self.pod.meta.uid))?;
        let seen = job_hold::stopping(self.pods, &self.id.namespace, job)
            .into_iter()
            .filter_map(|(name, pod)| Some((name, pod?)));
        let (name, old) = seen.min_by_key(|(_, old)| old.index != self.pod.index)?;
        Some(match self.pods.get(&old.id())?.is_stopping() {
            true => format!("Pod {name} of its Job is still stopping."),
            false => format!("Pod {name} of its Job has lost its label, and may be stopping. Put the label back."),
        })
    }

    /// Lifts the gate, or sends the Pod on to its next lock.
    fn pass(&self, hold: &Entry) -> Option<PodStep> {
        let Entry { claim, uid, token, slot, item, .. } = hold.clone();
        let grant = PodGrant { claim, uid, token, slot, item, data: self.gate.lock.data_of(hold) };
        let step = if self.has_later_locks() {
            let mut progress = Progress { queues_with: None, ..self.pod.progress.clone() };
            progress.grants.push(grant);
            self.note(progress)
        } else {
            PodStep::Send(Request::LiftGate { pod: Arc::clone(self.pod), grant })
        };
        self.tell_delay(|delay| matches!(delay, Delay::LiftFailed(_))).or(Some(step))
    }

    /// Lets the Job's later locks see that it lacks this one.
    pub fn note_queueing(&self, claim: &Claim) -> Option<PodStep> {
        let progress = Progress { queues_with: Some(claim.meta.uid.clone()), ..self.pod.progress.clone() };
        let is_needed = claim.spec.job.is_some() && self.has_later_locks();
        (is_needed && progress != self.pod.progress).then(|| self.note(progress))
    }

    fn has_later_locks(&self) -> bool {
        self.pod.progress.grants.len() + 1 < self.pod.asks().len()
    }
}

/// A note may be edited, and a Job's claim names only the first of its Pods.
fn is_filed_for(claim: &Claim, asked: &LockClaimSpec) -> bool {
    let pod = if asked.job.is_some() { &asked.pod } else { &claim.spec.pod }.clone();
    LockClaimSpec { revoke: None, renew_time: None, note: asked.note.clone(), pod, ..claim.spec.clone() } == *asked
}

pub(super) fn refusal(claim: &Claim) -> String {
    let (lock, status) = (text::brief(&claim.spec.lock, 200), &claim.status);
    format!("Lock {lock} was refused ({}). {}", status.reason(), status.message())
}
