//! One Pod at one lock, at one moment, and what it can be told.

use std::sync::Arc;

use crate::{
    api::{Claim, Entry, Pod, PodId, Progress, text},
    rules::{
        Now, Request,
        arbiter::known::{Knowledge, KnownClaim, KnownPod, Lifeline, Turn, turn},
    },
};

pub const WAITING_FOR_LOCK: &str = "WaitingForLock";
const LOCK_REFUSED: &str = "LockRefused";

#[expect(clippy::large_enum_variant, reason = "it is matched at once, never stored")]
pub enum PodStep {
    FileClaim,
    Send(Request),
}

pub struct Visit<'a> {
    pub known: &'a Knowledge,
    pub id: &'a PodId,
    pub subject: &'a KnownPod,
    pub pod: &'a Arc<Pod>,
    /// How many more Pods of Jobs the lock can record.
    pub room: usize,
    /// The lock's entries as they are about to be.
    pub planned: &'a [Entry],
    pub now: Now,
}

impl Visit<'_> {
    /// The live entries under which the Pod may yet start.
    pub fn holds(&self) -> impl Iterator<Item = &Entry> {
        let live = self.known.lock.entries().iter().filter(|it| it.ended.is_none() && turn::names(it, self.id));
        live.filter(|entry| !turn::has_given_back(self.pod, turn::round_in(entry, self.pod)))
    }

    /// The hold of the Pod's Job, while it takes further Pods.
    pub fn open_job_hold(&self, turn: Turn<'_>) -> Option<&Entry> {
        turn.job_key(self.pod)?.open_hold(self.known.lock.entries())
    }

    pub fn claim(&self, turn: Turn<'_>) -> Option<&Claim> {
        let lifeline = turn.job_key(self.pod).map_or_else(|| Lifeline::Pod(self.id.clone()), Lifeline::Job);
        let mut claims = self.known.claims.living_by(lifeline).map(KnownClaim::claim);
        claims.find(|claim| claim.meta.name == turn.ask.claim).map(Arc::as_ref)
    }

    /// `None` if the Pod was told so already.
    pub fn tell(&self, reason: &'static str, message: String) -> Option<PodStep> {
        let (pod, warning) = (self.id.clone(), reason != WAITING_FOR_LOCK);
        let is_news = self.subject.last_event.as_ref() != Some(&message);
        is_news.then_some(PodStep::Send(Request::TellPod { pod, warning, reason, message }))
    }

    pub fn tell_refusal(&self, message: String) -> Option<PodStep> {
        self.tell(LOCK_REFUSED, message)
    }

    pub fn note(&self, progress: Progress) -> PodStep {
        PodStep::Send(Request::NoteProgress { pod: Arc::clone(self.pod), progress })
    }

    /// Lets the Job's later locks see that it lacks this one.
    pub fn note_queueing(&self, claim: &Claim) -> Option<PodStep> {
        let progress = Progress { queues_with: Some(claim.meta.uid.clone()), ..self.pod.progress.clone() };
        let is_needed = claim.spec.job.is_some() && self.has_later_locks();
        (is_needed && progress != self.pod.progress).then(|| self.note(progress))
    }

    pub fn has_later_locks(&self) -> bool {
        self.pod.progress.grants.len() + 1 < self.pod.asks().len()
    }
}

pub fn refusal(claim: &Claim) -> String {
    let (lock, status) = (text::brief(&claim.spec.lock, 200), &claim.status);
    format!("Lock {lock} was refused ({}). {}", status.reason(), status.message())
}
