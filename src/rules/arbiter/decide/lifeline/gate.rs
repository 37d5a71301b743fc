//! The next step for one Pod at one lock: filing its claim, passing it on, ending its wait, or telling it why it waits.

use std::sync::Arc;

use super::{
    giving_up, job_hold,
    visit::{Visit, WAITING_FOR_LOCK, refusal},
};
pub use super::{job_hold::room, visit::PodStep};
use crate::{
    api::{Claim, ClaimPhase, Entry, LockClaimSpec, MAX_JOB_PODS, Origin, PodGrant, PodId, Progress, reason, text},
    rules::{
        LockId, Now, Request,
        arbiter::{
            decide::terms,
            known::{Delay, Ending, Knowledge, KnownPod, Stage, Turn, job_of},
        },
    },
};

const INVALID_LOCK_REQUEST: &str = "InvalidLockRequest";
const NO_JOB: &str =
    "the annotation dlock.dev/scope is Job, and no Job controls this Pod: run it from a Job, or remove that annotation";

/// `room` is the [`room`] of the stored lock.
pub fn next_step(known: &Knowledge, id: &PodId, room: usize, planned: &[Entry], now: Now) -> Option<PodStep> {
    let subject = known.lifelines.pods.get(id).filter(|pod| pod.outcome().is_none())?;
    if now.has_reached(subject.read_at()) {
        return Some(PodStep::Send(Request::ReadPod(id.clone())));
    }
    look_at(&Visit { known, id, subject, pod: subject.last()?, room, planned, now })
}

/// The claim of an earlier lock that the Pod seems to have lost, until a live read has confirmed that.
pub fn doubt<'a>(subject: &KnownPod, lock: &LockId, planned: &'a [Entry]) -> Option<&'a str> {
    let job = job_of(subject, lock)?.open_hold(planned)?.job.as_deref()?;
    job_hold::replaced_claim(job, subject.last()?).filter(|earlier| !subject.was_read_against(earlier))
}

pub fn filing(known: &Knowledge, id: &PodId) -> Option<Request> {
    let ask = Turn::of(known.lifelines.pods.get(id)?.last()?, &known.id).filter(|turn| turn.stage != Stage::Later)?.ask;
    let (namespace, name, spec) = (id.namespace.clone(), ask.claim.clone(), ask.spec.clone());
    Some(Request::FileClaim { namespace, name, origin: Origin::Pod, spec })
}

fn look_at(visit: &Visit<'_>) -> Option<PodStep> {
    if !visit.pod.gated {
        return tell_delay(visit, |_| true);
    }
    let turn = Turn::of(visit.pod, &visit.known.id);
    if let Some(give_back) = giving_up::give_back(visit, turn) {
        return Some(give_back);
    }
    if !visit.subject.is_watched {
        return None;
    }
    let Some(turn) = turn else { return tell_mistake(visit) };
    match turn.stage {
        Stage::Later => None,
        // A new claim finds a lock that was removed by force, or makes one that shows the loss.
        Stage::Passed(_) => lacks_claim(visit, turn).then(|| file_claim(visit, turn)).flatten(),
        Stage::Now => giving_up::end_wait(visit, turn).or_else(|| take_turn(visit, turn)),
    }
}

fn tell_delay(visit: &Visit<'_>, which: impl Fn(&Delay<'_>) -> bool) -> Option<PodStep> {
    let delay =
        visit.subject.why_not_started().filter(|it| which(it) && visit.holds().any(|it| it.not_started.is_some()));
    visit.tell(reason::HOLDER_NOT_STARTED, delay?.tell_pod(&visit.known.id.name))
}

fn tell_mistake(visit: &Visit<'_>) -> Option<PodStep> {
    let mistake = match visit.pod.request.as_ref()? {
        Err(error) => error,
        Ok(request) if request.asks[0].lock() == (&visit.known.id.namespace, &visit.known.id.name) => NO_JOB,
        Ok(_) => return None,
    };
    visit.tell(INVALID_LOCK_REQUEST, format!("The Pod's scheduling gate stays in place: {mistake}."))
}

fn lacks_claim(visit: &Visit<'_>, turn: Turn<'_>) -> bool {
    visit.claim(turn).is_none() && visit.open_job_hold(turn).is_none()
}

fn file_claim(visit: &Visit<'_>, turn: Turn<'_>) -> Option<PodStep> {
    let failure = visit
        .subject
        .filing_failure
        .as_deref()
        .map(|error| format!("Claim {} cannot be created: {error}", turn.ask.claim));
    speaks_for_its_job(visit, turn).then(|| failure.and_then(|it| visit.tell_refusal(it)).unwrap_or(PodStep::FileClaim))
}

/// Whether it is the one Pod that does what its Job needs done once. A Pod that holds alone always is.
fn speaks_for_its_job(visit: &Visit<'_>, turn: Turn<'_>) -> bool {
    turn.job_key(visit.pod).is_none_or(|key| visit.known.lifelines.pods.speaker_of_job(&key) == Some(visit.id))
}

fn take_turn(visit: &Visit<'_>, turn: Turn<'_>) -> Option<PodStep> {
    let lock = text::brief(&turn.ask.spec.lock, 200);
    let tell_wait = |why: &str| visit.tell(WAITING_FOR_LOCK, format!("Waiting for lock {lock}. {why}"));
    if let Some(hold) = visit.open_job_hold(turn) {
        let is_full = hold.job.as_ref().is_some_and(|job| !job_hold::has_room(job, visit.room, &visit.pod.meta.name));
        return match visit.holds().any(|entry| entry.uid == hold.uid) {
            true => pass(visit, hold),
            false if is_full => tell_wait(&format!("{MAX_JOB_PODS} Pods of Jobs have it, which is the limit.")),
            false => tell_wait(&awaited_pod(visit, turn)?),
        };
    }
    let Some(claim) = visit.claim(turn) else { return file_claim(visit, turn) };
    if !is_filed_for(claim, &turn.ask.spec) {
        let name = &claim.meta.name;
        return visit.tell_refusal(format!("Claim {name} is not the one that this Pod asks for. Delete that claim."));
    }
    let (status, is_of_job) = (&claim.status, claim.spec.job.is_some());
    let note_queueing = || speaks_for_its_job(visit, turn).then(|| visit.note_queueing(claim))?;
    match status.phase? {
        ClaimPhase::Waiting => tell_wait(status.message()).or_else(note_queueing),
        ClaimPhase::Refused => visit.tell_refusal(refusal(claim)).or_else(note_queueing),
        ClaimPhase::Held | ClaimPhase::Revoked if is_of_job => {
            visit.known.lock.entry(&claim.meta.uid)?;
            tell_wait("The Job's hold takes no more Pods. The Job queues again once its other Pods have ended.")
        }
        ClaimPhase::Held => {
            let hold = visit.holds().find(|entry| entry.uid == claim.meta.uid && entry.revoked.is_none())?;
            let is_held = terms::is_its_hold(hold, claim) && !claim.is_over() && claim.spec.revoke.is_none();
            is_held.then(|| pass(visit, hold))?
        }
        ClaimPhase::Revoked if visit.pod.asks().len() > 1 => None,
        ClaimPhase::Revoked => {
            visit.tell_refusal(format!("The hold on lock {lock} was revoked before the Pod ran. Delete this Pod."))
        }
        _ if matches!(Ending::recorded_in(status), Some(Ending::GivenBack | Ending::JobSuspended)) => {
            tell_wait(status.message())
        }
        _ => visit.tell_refusal(refusal(claim)),
    }
}

/// Names the Pod whose end this one waits for, unless it is about to be recorded.
fn awaited_pod(visit: &Visit<'_>, turn: Turn<'_>) -> Option<String> {
    let job = turn.job_key(visit.pod)?.open_hold(visit.planned)?.job.as_deref();
    let job = job.filter(|job| !job.pods.contains_key(&visit.pod.meta.uid))?;
    let seen = job_hold::stopping(&visit.known.lifelines.pods, &visit.id.namespace, job)
        .into_iter()
        .filter_map(|(name, pod)| Some((name, pod?)));
    let (name, old) = seen.min_by_key(|(_, old)| old.index != visit.pod.index)?;
    Some(match visit.known.lifelines.pods.get(&old.id())?.is_stopping() {
        true => format!("Pod {name} of its Job is still stopping."),
        false => format!("Pod {name} of its Job has lost its label, and may be stopping. Put the label back."),
    })
}

/// Lifts the gate, or sends the Pod on to its next lock.
fn pass(visit: &Visit<'_>, hold: &Entry) -> Option<PodStep> {
    let Entry { claim, uid, token, slot, item, .. } = hold.clone();
    let grant = PodGrant { claim, uid, token, slot, item, data: visit.known.lock.data_of(hold) };
    let step = if visit.has_later_locks() {
        let mut progress = Progress { queues_with: None, ..visit.pod.progress.clone() };
        progress.grants.push(grant);
        visit.note(progress)
    } else {
        PodStep::Send(Request::LiftGate { pod: Arc::clone(visit.pod), grant })
    };
    tell_delay(visit, |delay| matches!(delay, Delay::LiftFailed(_))).or(Some(step))
}

/// A note may be edited, and a Job's claim names only the first of its Pods.
fn is_filed_for(claim: &Claim, asked: &LockClaimSpec) -> bool {
    let pod = if asked.job.is_some() { &asked.pod } else { &claim.spec.pod }.clone();
    LockClaimSpec { revoke: None, renew_time: None, note: asked.note.clone(), pod, ..claim.spec.clone() } == *asked
}
