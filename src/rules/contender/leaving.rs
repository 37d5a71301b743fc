//! Ending a claim: that very one, and never by deleting one that ended uncleanly or has a key to record.

use std::{sync::Arc, time::Duration};

use super::{
    error::Error,
    protocol::{Action, Call, FailureKind, Naming, PATIENCE, PERSISTENCE, Parting, Receipt, Reply, Terms},
    retry::Retry,
};
use crate::{
    api::{Claim, ClaimPhase, MAX_NOTE_CHARS, reason},
    rules::time::has_reached,
};

/// A grant or a renewal explains this many conflicts, which must not delay a hand-off.
const EXPECTED_CONFLICTS: u8 = 3;
const TIME_TO_RETURN: Duration = Duration::from_secs(10);
/// Between the reads that stand in for a watch, while a report awaits the operator.
const READ_PAUSE: Duration = Duration::from_millis(500);

/// The loss that the claim showed, if its hold had ended before; or why the goal was not reached.
pub type Outcome = Result<Option<Error>, Error>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Leaving {
    /// Neither a detach, nor a release that depends on the hold.
    goal: Parting,
    claim: Arc<Claim>,
    /// How many of its generations this contender made.
    writes: i64,
    retry: Retry,
    /// The last write was not taken, so the next call is a read.
    needs_read: bool,
    conflicts: u8,
    delete_may_have_landed: bool,
    /// The timer at which the caller is answered in any case. `None` once it has been.
    answer_by: Option<Duration>,
    outcome: Option<Outcome>,
    /// Whether the attempts go on once the caller's patience is used up, since nobody else knows of the goal.
    persists: bool,
    is_over: bool,
}

impl Leaving {
    pub fn new(
        goal: Parting,
        claim: Arc<Claim>,
        writes: i64,
        patience: Duration,
        terms: &Terms,
        now: Duration,
    ) -> Self {
        let mut leaving = Self {
            goal,
            claim,
            writes,
            retry: retry(patience, terms, now),
            needs_read: false,
            conflicts: 0,
            delete_may_have_landed: false,
            answer_by: Some(now + patience),
            outcome: None,
            persists: true,
            is_over: false,
        };
        leaving.end_if_nothing_to_do(terms);
        leaving
    }

    /// Withdraws a waiter, unless a retry has taken it up by then.
    pub fn later(claim: Arc<Claim>, terms: &Terms, now: Duration) -> Self {
        let writes = claim.meta.generation;
        Self::new(Parting::StepOut, claim, writes, PATIENCE, terms, now + TIME_TO_RETURN)
    }

    /// For a caller that only names a claim, and can ask again.
    pub fn without_persistence(self) -> Self {
        Self { persists: false, ..self }
    }

    /// How far the report has got, if that is the goal and it was reached.
    pub fn receipt(&self) -> Option<Receipt> {
        (self.goal == Parting::Done).then(|| if is_recorded(&self.claim) { Receipt::Recorded } else { Receipt::Stored })
    }

    pub fn claim(&self) -> &Claim {
        &self.claim
    }

    pub fn is_over(&self) -> bool {
        self.is_over
    }

    pub fn next_wake(&self, terms: &Terms) -> Option<Duration> {
        self.retry.next_at().into_iter().chain(self.answer_by.map(|at| at + terms.slack)).min()
    }

    /// Gives the caller's answer, once.
    pub fn take_outcome(&mut self, terms: &Terms, now: Duration) -> Option<Outcome> {
        let is_late = has_reached(now, self.answer_by.map(|at| at + terms.slack));
        if self.awaits_record() && (is_late || self.answer_by.is_none()) {
            self.end(Ok(None));
        }
        let outcome = self.outcome.take().or_else(|| is_late.then(|| Err(Error::no_answer(&terms.server))))?;
        self.answer_by.take().map(|_| outcome)
    }

    pub fn poll(&mut self, now: Duration) -> Option<Action> {
        let timeout = self.retry.begin(now)?;
        let call = match &self.goal {
            _ if self.needs_read || self.awaits_record() => Call::Read,
            Parting::Done => Call::Done { uid: self.claim.meta.uid.clone() },
            Parting::Abandon(reason) => Call::Abandon {
                uid: self.claim.meta.uid.clone(),
                reason: reason.chars().take(MAX_NOTE_CHARS).collect(),
            },
            _ => Call::Delete(Arc::clone(&self.claim)),
        };
        Some(Action::Send { call, timeout, can_wait: self.goal == Parting::Withdraw })
    }

    /// Only a report waits for what a watch shows.
    pub fn observe(&mut self, claim: Arc<Claim>, terms: &Terms) {
        if self.goal == Parting::Done && claim.meta.uid == self.claim.meta.uid && claim.is_final() {
            self.claim = claim;
            self.end_if_nothing_to_do(terms);
        }
    }

    pub fn take_reply(&mut self, call: &Call, reply: Reply, terms: &Terms, now: Duration) {
        let was_stored = self.awaits_record();
        let loss = Error::loss_of(&self.claim).filter(|_| !was_stored);
        match (call, reply) {
            (_, Reply::Deleted) => self.end(Ok(loss)),
            (Call::Abandon { .. }, Reply::Claim(claim)) => {
                self.end(Ok(Error::loss_of(&claim).filter(|_| ended_otherwise(&claim))));
            }
            (_, Reply::Claim(newer)) if newer.meta.uid == self.claim.meta.uid => {
                (self.claim, self.needs_read, self.delete_may_have_landed) = (newer, false, false);
                self.retry.go_on(now);
                self.end_if_nothing_to_do(terms);
            }
            (_, Reply::Failed(_)) if was_stored => {}
            (call, Reply::Failed(failure)) => {
                let was_delete = matches!(call, Call::Delete(_));
                self.delete_may_have_landed |= was_delete && failure.kind == FailureKind::Unanswered;
                if matches!(failure.kind, FailureKind::Conflict | FailureKind::Rejected) {
                    (self.needs_read, self.conflicts) = (true, self.conflicts.saturating_add(1));
                    if self.conflicts <= EXPECTED_CONFLICTS {
                        return self.retry.go_on(now);
                    }
                }
                if self.retry.after_failure(&failure, now) {
                    return;
                }
                self.is_over = !std::mem::take(&mut self.persists) || failure.kind == FailureKind::Rejected;
                (self.outcome, self.retry) = (Some(Err(failure.error)), retry(PERSISTENCE, terms, now));
            }
            _ if self.delete_may_have_landed => self.end(Ok(loss)),
            _ => self.end(Ok(loss.or_else(|| Some(Error::deleted(&self.claim))))),
        }
        if self.awaits_record() {
            if !was_stored {
                (self.answer_by, self.retry) = (self.answer_by.map(|_| now + PATIENCE), retry(PATIENCE, terms, now));
            }
            self.retry.pause(now, if terms.naming == Naming::Adopted { Duration::ZERO } else { READ_PAUSE });
        }
    }

    fn awaits_record(&self) -> bool {
        self.goal == Parting::Done && self.claim.key_to_record().is_some() && !self.is_over
    }

    fn end_if_nothing_to_do(&mut self, terms: &Terms) {
        let claim = &self.claim;
        // Whoever takes a claim up renews it before acting, which shows as a generation that is not ours.
        let is_granted = matches!(claim.status.phase, Some(ClaimPhase::Held | ClaimPhase::Revoked))
            && !claim.awaits_acknowledgement();
        let (is_chosen, is_renewed) = (terms.naming == Naming::Chosen, claim.meta.generation != self.writes);
        // An operator that is down would miss the report of a deleted claim.
        let has_report = claim.key_to_record().is_some();
        match self.goal {
            Parting::Release | Parting::Withdraw | Parting::StepOut if has_report => self.end(Ok(None)),
            Parting::Release | Parting::Done if is_recorded(claim) => self.end(Ok(None)),
            Parting::Done if has_report => {}
            Parting::Done if claim.is_over() => self.end(Ok(Error::loss_of(claim))),
            Parting::Abandon(_) if claim.spec.abandon.is_some() && !ended_otherwise(claim) => self.end(Ok(None)),
            Parting::Abandon(_) if claim.is_over() || has_report => self.end(Ok(Error::loss_of(claim))),
            Parting::Withdraw if is_chosen && is_granted && is_renewed => self.end(Ok(None)),
            Parting::StepOut if is_renewed => self.end(Ok(None)),
            // A retry under its name must find this answer. A new claim would be the newest.
            Parting::Withdraw | Parting::StepOut if is_chosen && claim.is_superseded() => self.end(Ok(None)),
            Parting::Withdraw | Parting::StepOut if is_chosen && claim.status.replaceable => {}
            // Deleting it would defeat manual recovery.
            _ if claim.has_ended_uncleanly() => self.end(Ok(Error::loss_of(claim))),
            _ => {}
        }
    }

    fn end(&mut self, outcome: Outcome) {
        (self.outcome, self.is_over) = (Some(outcome), true);
    }
}

/// A denial is tried again for as long as any other failure: a restarting API server denies everything for a while.
fn retry(patience: Duration, terms: &Terms, now: Duration) -> Retry {
    Retry::new(now, patience, terms.jitter).through_denials(patience)
}

/// Whether an operator has recorded the claim's key, and ended the claim for that.
pub fn is_recorded(claim: &Claim) -> bool {
    claim.is_final() && claim.status.reason() == reason::DONE
}

/// Whether the claim had ended before it was abandoned.
fn ended_otherwise(claim: &Claim) -> bool {
    claim.is_final() && claim.status.reason() != reason::ABANDONED
}
