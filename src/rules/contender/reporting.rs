//! Reporting the work of a key as done, and learning whether that was recorded. The claim is never deleted: an
//! operator that is down would miss what it said.

use std::{sync::Arc, time::Duration};

use super::{
    error::Error,
    protocol::{ATTEMPT, Action, Call, Failure, FailureKind, Naming, PATIENCE, PERSISTENCE, Receipt, Reply, Terms},
    retry::{Backoff, Retry},
};
use crate::{
    api::{Claim, reason},
    rules::time::{has_reached, next_timer},
};

const LONGEST_READ_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reporting {
    /// The newest version seen.
    claim: Arc<Claim>,
    is_gone: bool,
    step: Step,
    /// The timer at which the caller is answered in any case. `None` once it has been.
    answer_by: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Step {
    /// Setting `done`, with why the last attempt failed.
    Writing(Retry, Option<Error>),
    /// The write was rejected. The claim may tell why, and this is the timer of its read.
    Rejected(Error, Option<Duration>),
    /// The claim has the report. The watch may be missing or stalled, so it is read at this timer.
    Stored(Backoff, Option<Duration>),
    Failed(Error),
}

impl Reporting {
    /// `patience` is how long the caller waits for the report to be stored.
    pub fn new(claim: Arc<Claim>, is_gone: bool, patience: Duration, terms: &Terms, now: Duration) -> Self {
        // A lost report makes the work run again, so the attempts go on once the caller has its answer.
        let effort = if terms.naming == Naming::Adopted { patience } else { patience.max(PERSISTENCE) };
        let step = Step::Writing(Retry::new(now, effort, terms.jitter).through_denials(effort), None);
        let mut reporting = Self { claim, is_gone, step, answer_by: Some(now + patience) };
        reporting.note_if_stored(terms, now);
        reporting
    }

    /// Takes a version that a watch showed. `is_deleted` if that was its last.
    pub fn observe(&mut self, claim: Arc<Claim>, is_deleted: bool) {
        if claim.meta.uid == self.claim.meta.uid {
            self.is_gone |= is_deleted;
            // An end counts at any version, since versions fall when etcd is restored.
            if claim.meta.version > self.claim.meta.version || (claim.is_final() && !self.claim.is_final()) {
                self.claim = claim;
            }
        }
    }

    pub fn take_reply(&mut self, reply: Reply, terms: &Terms, now: Duration) {
        let failure = match reply {
            Reply::Failed(failure) => Some(failure),
            Reply::Claim(claim) if claim.meta.uid == self.claim.meta.uid => {
                self.observe(claim, false);
                None
            }
            _ => {
                self.is_gone = true;
                None
            }
        };
        match (&mut self.step, failure) {
            (Step::Writing(..), Some(Failure { kind: FailureKind::Rejected, error, .. })) => {
                self.step = Step::Rejected(error, Some(now));
            }
            (Step::Writing(retry, cause), Some(failure)) => match retry.after_failure(&failure, now) {
                true => *cause = Some(failure.error),
                false => self.step = Step::Failed(failure.error),
            },
            (Step::Rejected(error, _), _) => self.step = Step::Failed(error.clone()),
            (Step::Stored(backoff, read_at), failure) => {
                let asked_for = failure.map_or(Duration::ZERO, |failure| failure.retry_after);
                *read_at = Some(now + asked_for + backoff.next(LONGEST_READ_PAUSE));
            }
            // What the reply showed of the claim takes the place of this, unless etcd has gone back in time.
            (Step::Writing(..), None) => {
                self.step = Step::Failed(Error::unavailable("the claim does not show the report"))
            }
            (Step::Failed(_), _) => {}
        }
        self.note_if_stored(terms, now);
    }

    /// Adds the call or the caller's answer that is due, and says whether the reporting goes on.
    pub fn poll(&mut self, terms: &Terms, now: Duration, actions: &mut Vec<Action>) -> bool {
        self.note_if_stored(terms, now);
        let is_late = has_reached(now, self.answer_by.map(|at| at + terms.slack));
        let (answer, goes_on) = match (self.verdict(), &self.step) {
            (Some(verdict), _) => (Some(verdict), false),
            (None, Step::Failed(cause)) => (Some(Err(cause.clone())), false),
            (None, _) if !is_late => (None, true),
            (None, Step::Stored(..)) => (Some(Ok(Receipt::Stored)), false),
            (None, Step::Rejected(cause, _)) => (Some(Err(cause.clone())), false),
            (None, Step::Writing(_, cause)) => {
                (Some(Err(cause.clone().unwrap_or_else(|| Error::no_answer(&terms.server)))), true)
            }
        };
        actions.extend(answer.filter(|_| self.answer_by.take().is_some()).map(Action::Reported));
        let is_awaited = self.answer_by.is_some() || matches!(self.step, Step::Writing(..));
        let goes_on = goes_on && is_awaited;
        actions.extend(if goes_on { self.next_call(now) } else { Some(Action::HangUp) });
        goes_on
    }

    pub fn next_wake(&self, terms: &Terms, now: Duration) -> Option<Duration> {
        let call_at = match &self.step {
            Step::Writing(retry, _) => retry.next_at(),
            Step::Rejected(_, read_at) | Step::Stored(_, read_at) => *read_at,
            Step::Failed(_) => None,
        };
        next_timer(now, [call_at, self.answer_by.map(|at| at + terms.slack)])
    }

    fn next_call(&mut self, now: Duration) -> Option<Action> {
        let (call, timeout) = match &mut self.step {
            Step::Writing(retry, _) => (Call::Done { uid: self.claim.meta.uid.clone() }, retry.begin(now)?),
            Step::Rejected(_, read_at) | Step::Stored(_, read_at) => {
                read_at.take_if(|at| *at <= now).map(|_| (Call::Read, ATTEMPT))?
            }
            Step::Failed(_) => return None,
        };
        Some(Action::Send { call, timeout, can_wait: false })
    }

    fn note_if_stored(&mut self, terms: &Terms, now: Duration) {
        if self.claim.key_to_record().is_some() && !matches!(self.step, Step::Stored(..)) {
            let mut backoff = Backoff::new(terms.jitter);
            let has_watch = terms.naming != Naming::Adopted;
            let pause = if has_watch { LONGEST_READ_PAUSE } else { backoff.next(LONGEST_READ_PAUSE) };
            self.step = Step::Stored(backoff, Some(now + pause));
            self.answer_by = self.answer_by.map(|_| now + PATIENCE);
        }
    }

    /// What the claim itself settles.
    fn verdict(&self) -> Option<Result<Receipt, Error>> {
        let claim = &self.claim;
        if is_recorded(claim) {
            Some(Ok(Receipt::Recorded))
        } else if claim.spec.once.is_none() {
            Some(Err(Error::no_key(claim, "release it instead")))
        } else if self.is_gone && !claim.is_final() {
            Some(Err(Error::deleted(claim)))
        } else if claim.key_to_record().is_some() {
            None
        } else if claim.is_over() || claim.has_ended_uncleanly() {
            Error::loss_of(claim).map(Err)
        } else {
            claim.is_queued().then(|| Err(Error::still_waiting(claim)))
        }
    }
}

/// Whether an operator has recorded the claim's key, and ended the claim for that.
pub fn is_recorded(claim: &Claim) -> bool {
    claim.is_final() && claim.status.reason() == reason::DONE
}
