//! When a gated Pod gives its locks back to begin again, and when it stops waiting for good.
//!
//! Each is a swap of the Pod, as the lifting of its gate is. So a Pod never starts after either.

use std::sync::Arc;

use super::{
    gate::{PodStep, Visit, refusal},
    turn::{self, Stage, Turn},
};
use crate::{
    api::{Claim, ClaimPhase, Entry, PodGrant, Progress, reason, text},
    rules::{Request, arbiter::admission::is_foreign_to},
};

impl Visit<'_> {
    pub(super) fn give_back_if_needed(&self, turn: Option<Turn<'_>>) -> Option<PodStep> {
        let why = self.why_give_back(turn)?;
        let rounds = self.holds().filter_map(|hold| turn::round_in(hold, self.pod));
        let round = rounds.fold(self.pod.progress.round, u32::max).checked_add(1)?;
        let progress = Progress { pod: self.pod.meta.uid.clone(), round, ..Progress::default() };
        // The give-back itself tells nothing to the later locks that its Job holds from an earlier attempt.
        let note_refusal = || self.note_queueing(self.refused_claim(turn?)?);
        let tell = self.tell_refusal(format!("{why} The Pod gives back the locks that it has."));
        tell.or_else(note_refusal).or(Some(self.note(progress)))
    }

    fn why_give_back(&self, turn: Option<Turn<'_>>) -> Option<String> {
        let lock = &self.gate.id.name;
        let must_stop = |hold: &Entry| match &hold.job {
            Some(job) => job.closed.is_some(),
            None => hold.revoked.is_some() && self.pod.asks().len() > 1,
        };
        // A hold with no round cannot be given back.
        for hold in self.holds().filter(|hold| turn::round_in(hold, self.pod).is_some()) {
            if turn.is_none_or(|turn| turn.ask.claim != hold.claim) {
                return Some(format!("The Pod's request has changed since it got lock {lock}."));
            } else if turn.is_some_and(|turn| turn.stage == Stage::Later) {
                return Some(format!("The Pod got lock {lock} while it lacked another lock that it must take first."));
            } else if must_stop(hold) {
                return Some(format!("The hold on lock {lock} must end, and the Pod has not started."));
            }
        }
        let (turn, claim) = (turn?, self.claim(turn?));
        match turn.stage {
            Stage::Passed(grant) => self.is_lost(grant, claim).then(|| format!("Lock {lock} was taken by force.")),
            Stage::Now if self.pod.progress.grants.is_empty() || self.wait_has_run_out(turn) => None,
            Stage::Now => self.refused_claim(turn).map(refusal),
            Stage::Later => None,
        }
    }

    fn refused_claim(&self, turn: Turn<'_>) -> Option<&Claim> {
        self.claim(turn).filter(|claim| turn.stage == Stage::Now && claim.status.phase == Some(ClaimPhase::Refused))
    }

    /// A lock that lacks the hold shows its loss only if it is no older than the grant.
    fn is_lost(&self, grant: &PodGrant, claim: Option<&Claim>) -> bool {
        let is_the_hold = |entry: &Entry| entry.token == grant.token && entry.claim == grant.claim;
        let (lock, namespace) = (self.gate.lock.get(), &self.pod.meta.namespace);
        // Whoever may edit the Pod can make a grant up, and an outsider must learn nothing from the answer.
        let is_newer = match is_foreign_to(self.gate.id, lock.map(Arc::as_ref), namespace) {
            true => claim.is_some_and(|claim| claim.status.phase == Some(ClaimPhase::Refused)),
            false => lock.is_some_and(|lock| lock.status.token >= Some(grant.token)),
        };
        let has_ended = claim.is_some_and(|claim| claim.meta.uid == grant.uid && claim.is_final());
        (is_newer || has_ended) && !self.gate.lock.entries().iter().any(|it| is_the_hold(it) && it.ended.is_none())
    }

    pub(super) fn end_wait_if_due(&self, turn: Turn<'_>) -> Option<PodStep> {
        let limit = self.pod.valid_request()?.wait_timeout.as_ref().filter(|_| self.wait_has_run_out(turn))?;
        let lock = text::brief(&turn.ask.spec.lock, 200);
        let (reason, summary) = match limit.get().is_zero() {
            true => (reason::BUSY, format!("Lock {lock} was not available at once.")),
            false => (reason::TIMED_OUT, format!("Lock {lock} was not granted within {limit}.")),
        };
        let failure = self.known.write_failure().map(|error| {
            format!("{summary} The write that ends this Pod fails: {error}. Let the operator patch pods/status.")
        });
        let message = format!("{summary} {}", self.hindrance(turn)).trim_end().to_owned();
        let fail = PodStep::Send(Request::FailPod { pod: Arc::clone(self.pod), reason, message });
        failure.and_then(|failure| self.tell_refusal(failure)).or(Some(fail))
    }

    fn wait_has_run_out(&self, turn: Turn<'_>) -> bool {
        let (timers, claim) = (self.known.wait_timers(), self.claim(turn));
        let is_denied = claim.is_some_and(|claim| {
            matches!(claim.status.phase, Some(ClaimPhase::Waiting | ClaimPhase::Refused))
                && self.gate.lock.entry(&claim.meta.uid).is_none()
        });
        let job_has_lock = self.open_job_hold(turn).and_then(|it| it.job.as_ref()).is_some_and(|job| job.recorded > 0);
        !job_has_lock && (self.now.has_reached(timers.overdue) || (is_denied && self.now.has_reached(timers.timed_out)))
    }

    /// What keeps the lock from the Pod, as far as the Pod may know it.
    fn hindrance(&self, turn: Turn<'_>) -> &str {
        let ready = self.gate.lock.get().and_then(|lock| lock.status.ready());
        match (self.claim(turn).map(|claim| &claim.status), ready) {
            (Some(status), Some(ready)) if status.reason() == reason::QUEUED => &ready.message,
            (Some(status), _) if status.phase != Some(ClaimPhase::Held) => status.message(),
            _ => self.known.filing_failure().unwrap_or("The operator did not handle the request in time."),
        }
    }
}
