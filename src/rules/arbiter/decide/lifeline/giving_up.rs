//! When a gated Pod gives its locks back to begin again, and when it stops waiting for good.
//!
//! Each is a swap of the Pod, as the lifting of its gate is. So a Pod never starts after either.

use std::sync::Arc;

use super::visit::{PodStep, Visit, refusal};
use crate::{
    api::{Claim, ClaimPhase, Entry, PodGrant, Progress, reason, text},
    rules::{
        Request,
        arbiter::{
            decide::access,
            known::{Stage, Turn, turn},
        },
    },
};

pub fn give_back(visit: &Visit<'_>, turn: Option<Turn<'_>>) -> Option<PodStep> {
    let why = why_give_back(visit, turn)?;
    let rounds = visit.holds().filter_map(|hold| turn::round_in(hold, visit.pod));
    let round = rounds.fold(visit.pod.progress.round, u32::max).checked_add(1)?;
    let progress = Progress { pod: visit.pod.meta.uid.clone(), round, ..Progress::default() };
    // The give-back itself tells nothing to the later locks that its Job holds from an earlier attempt.
    let note_refusal = || visit.note_queueing(refused_claim(visit, turn?)?);
    let tell = visit.tell_refusal(format!("{why} The Pod gives back the locks that it has."));
    tell.or_else(note_refusal).or(Some(visit.note(progress)))
}

fn why_give_back(visit: &Visit<'_>, turn: Option<Turn<'_>>) -> Option<String> {
    let lock = &visit.known.id.name;
    let must_stop = |hold: &Entry| match &hold.job {
        Some(job) => job.closed.is_some(),
        None => hold.revoked.is_some() && visit.pod.asks().len() > 1,
    };
    // A hold with no round cannot be given back.
    for hold in visit.holds().filter(|hold| turn::round_in(hold, visit.pod).is_some()) {
        if turn.is_none_or(|turn| turn.ask.claim != hold.claim) {
            return Some(format!("The Pod's request has changed since it got lock {lock}."));
        } else if turn.is_some_and(|turn| turn.stage == Stage::Later) {
            return Some(format!("The Pod got lock {lock} while it lacked another lock that it must take first."));
        } else if must_stop(hold) {
            return Some(format!("The hold on lock {lock} must end, and the Pod has not started."));
        }
    }
    let (turn, claim) = (turn?, visit.claim(turn?));
    match turn.stage {
        Stage::Passed(grant) => is_lost(visit, grant, claim).then(|| format!("Lock {lock} was taken by force.")),
        Stage::Now if visit.pod.progress.grants.is_empty() || wait_has_run_out(visit, turn) => None,
        Stage::Now => refused_claim(visit, turn).map(refusal),
        Stage::Later => None,
    }
}

fn refused_claim<'a>(visit: &'a Visit<'_>, turn: Turn<'_>) -> Option<&'a Claim> {
    visit.claim(turn).filter(|claim| turn.stage == Stage::Now && claim.status.phase == Some(ClaimPhase::Refused))
}

/// A lock that lacks the hold shows its loss only if it is no older than the grant.
fn is_lost(visit: &Visit<'_>, grant: &PodGrant, claim: Option<&Claim>) -> bool {
    let is_the_hold = |entry: &Entry| entry.token == grant.token && entry.claim == grant.claim;
    let (lock, namespace) = (visit.known.lock.get(), &visit.pod.meta.namespace);
    // Whoever may edit the Pod can make a grant up, and an outsider must learn nothing from the answer.
    let is_newer = match access::is_foreign(visit.known, namespace) {
        true => claim.is_some_and(|claim| claim.status.phase == Some(ClaimPhase::Refused)),
        false => lock.is_some_and(|lock| lock.status.token >= Some(grant.token)),
    };
    let has_ended = claim.is_some_and(|claim| claim.meta.uid == grant.uid && claim.is_final());
    (is_newer || has_ended) && !visit.known.lock.entries().iter().any(|it| is_the_hold(it) && it.ended.is_none())
}

pub fn end_wait(visit: &Visit<'_>, turn: Turn<'_>) -> Option<PodStep> {
    let limit = visit.pod.valid_request()?.wait_timeout.as_ref().filter(|_| wait_has_run_out(visit, turn))?;
    let lock = text::brief(&turn.ask.spec.lock, 200);
    let (reason, summary) = match limit.get().is_zero() {
        true => (reason::BUSY, format!("Lock {lock} was not available at once.")),
        false => (reason::TIMED_OUT, format!("Lock {lock} was not granted within {limit}.")),
    };
    let failure = visit.subject.write_failure.as_ref().map(|error| {
        format!("{summary} The write that ends this Pod fails: {error}. Let the operator patch pods/status.")
    });
    let message = format!("{summary} {}", hindrance(visit, turn)).trim_end().to_owned();
    let fail = PodStep::Send(Request::FailPod { pod: Arc::clone(visit.pod), reason, message });
    failure.and_then(|failure| visit.tell_refusal(failure)).or(Some(fail))
}

fn wait_has_run_out(visit: &Visit<'_>, turn: Turn<'_>) -> bool {
    let (timers, claim) = (visit.subject.wait_timers(), visit.claim(turn));
    let is_denied = claim.is_some_and(|claim| {
        matches!(claim.status.phase, Some(ClaimPhase::Waiting | ClaimPhase::Refused))
            && visit.known.lock.entry(&claim.meta.uid).is_none()
    });
    let job_has_lock = visit.open_job_hold(turn).and_then(|it| it.job.as_ref()).is_some_and(|job| job.recorded > 0);
    !job_has_lock && (visit.now.has_reached(timers.overdue) || (is_denied && visit.now.has_reached(timers.timed_out)))
}

/// What keeps the lock from the Pod, as far as the Pod may know it.
fn hindrance<'a>(visit: &'a Visit<'_>, turn: Turn<'_>) -> &'a str {
    let ready = visit.known.lock.get().and_then(|lock| lock.status.ready());
    match (visit.claim(turn).map(|claim| &claim.status), ready) {
        (Some(status), Some(ready)) if status.reason() == reason::QUEUED => &ready.message,
        (Some(status), _) if status.phase != Some(ClaimPhase::Held) => status.message(),
        _ => visit.subject.filing_failure.as_deref().unwrap_or("The operator did not handle the request in time."),
    }
}
