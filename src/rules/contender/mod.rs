//! The client's state machine for one claim name: when to file, renew, give up, delete, abandon or report success.
//!
//! ```text
//! Filing ──► Waiting ──► Holding ──► Leaving ──► Done
//!               │           ▲           ▲
//!               └───────────│───────────┘
//!            Adopting ──────┘
//! ```
//!
//! Times are readings of the client's own clock, from any origin. After each input, the driver calls
//! [`Contender::poll`] and carries out its actions.

mod error;
mod filing;
mod hold;
mod leaving;
mod protocol;
mod renewal;
mod retry;
mod ticket;
mod tracker;
mod waiting;
mod window;

use std::{mem, sync::Arc, time::Duration};

pub use self::{
    error::Error,
    hold::HoldState,
    protocol::{
        ATTEMPT, Action, Call, DENIAL_PATIENCE, Failure, FailureKind, Naming, PATIENCE, PERSISTENCE, Parting, Receipt,
        Reply, Terms,
    },
    retry::{Backoff, Retry},
    ticket::Ticket,
    window::Window,
};
use self::{
    filing::{Filed, Filing},
    leaving::{Leaving, Outcome},
    renewal::Renewal,
    tracker::Tracker,
    waiting::{LAST_TRY, Verdict, Waiting, is_stale, stranded},
};
use super::time::next_timer;
use crate::api::{Claim, ClaimPhase, Ttl};

/// Decides everything that a client does about one claim name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Contender {
    terms: Arc<Terms>,
    stage: Stage,
    /// From the grant on.
    hold: Option<HoldState>,
    parting: Option<LastWord>,
    is_called_off: bool,
}

/// What the caller asks for, and how long it waits for the answer.
type LastWord = (Parting, Duration);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Stage {
    Filing(Filing),
    /// With no claim to clean up. The next poll tells the caller.
    Failing(Error),
    Waiting(Tracker, Waiting),
    /// Renewing a claim that another process filed, until that counts.
    Adopting(Tracker, Renewal),
    /// With the request for a longer TTL that is under way.
    Holding(Tracker, Option<Renewal>),
    /// Before a withdrawal, awaiting the replies that tell this contender's renewals from another process's.
    Settling {
        tracker: Tracker,
        until: Duration,
        patience: Duration,
        verdict: Option<Verdict>,
    },
    /// With how the wait ended, unless the caller ended it.
    Leaving(Leaving, Option<Verdict>),
    Done,
}

impl Contender {
    /// One that files a claim and waits for its grant.
    pub fn file(terms: Terms, now: Duration) -> Self {
        let stage = Stage::Filing(Filing::new(&terms, now));
        Self::new(terms, stage)
    }

    /// One that renews a Held claim, perhaps with a longer TTL. It reports a grant once that counts.
    pub fn adopt(terms: Terms, claim: Arc<Claim>, ttl: Option<Ttl>, now: Duration) -> Self {
        let mut tracker = Tracker::new(claim, None, now, terms.jitter);
        let renewal = Renewal::begin(&mut tracker, ttl, now);
        Self::new(terms, Stage::Adopting(tracker, renewal))
    }

    /// One that only ends a claim that another process filed.
    pub fn end(terms: Terms, claim: Arc<Claim>, goal: Parting, now: Duration) -> Self {
        let leaving = Leaving::new(goal, claim, 0, PATIENCE, &terms, now).without_persistence();
        Self::new(terms, Stage::Leaving(leaving, None))
    }

    fn new(terms: Terms, stage: Stage) -> Self {
        Self { terms: Arc::new(terms), stage, hold: None, parting: None, is_called_off: false }
    }

    /// What it was asked to get.
    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    /// While it is, keep back what the watch shows: it cannot tell yet which claim is its own.
    pub fn is_filing(&self) -> bool {
        matches!(self.stage, Stage::Filing(_))
    }

    /// Whether it will never ask for anything again.
    pub fn is_done(&self) -> bool {
        self.stage == Stage::Done
    }

    /// The newest version of its claim, while news of that can matter.
    pub fn claim(&self) -> Option<&Arc<Claim>> {
        match (&self.stage, &self.hold) {
            (Stage::Waiting(tracker, _), _) => Some(tracker.claim()),
            (Stage::Holding(tracker, _), Some(hold)) if hold.needs_tracking(tracker) => Some(tracker.claim()),
            _ => None,
        }
    }

    /// Its claim, while that is Waiting.
    pub fn queued_claim(&self) -> Option<&Arc<Claim>> {
        self.claim().filter(|claim| claim.status.phase == Some(ClaimPhase::Waiting))
    }

    /// How the hold stands, from the grant on. Only a poll changes it.
    pub fn hold(&self) -> Option<&HoldState> {
        self.hold.as_ref()
    }

    /// Takes the caller's last word. Only the first one counts.
    pub fn part(&mut self, parting: Parting, patience: Duration) {
        self.parting.get_or_insert((parting, patience));
    }

    /// Tells the work to stop, and renews no more. The claim stays until the last word, or its TTL's end.
    pub fn call_off(&mut self) {
        self.is_called_off = true;
    }

    /// Asks for a longer TTL on a hold.
    pub fn extend_ttl(&mut self, ttl: Ttl, now: Duration) {
        if let Stage::Holding(tracker, renewal) = &mut self.stage {
            *renewal = Some(Renewal::begin(tracker, Some(ttl), now));
        }
    }

    /// Takes a version of a claim of its name that a watch showed. `is_deleted` if that was its last.
    pub fn observe(&mut self, claim: Arc<Claim>, is_deleted: bool) {
        if let Stage::Leaving(leaving, _) = &mut self.stage {
            leaving.observe(claim, &self.terms);
        } else if let Some(tracker) = self.tracker() {
            tracker.observe(claim, is_deleted);
        }
    }

    /// The watch may be missing something, so the claim is read.
    pub fn distrust_watch(&mut self) {
        self.tracker().into_iter().for_each(Tracker::read_now);
    }

    /// The watch that should show the grant was refused.
    pub fn note_watch_denial(&mut self, error: Error) {
        if let Stage::Waiting(_, waiting) = &mut self.stage {
            waiting.note_watch_denial(error);
        }
    }

    /// Takes the newest measure of how slow the API server is to reach.
    pub fn note_slack(&mut self, slack: Duration) {
        if self.terms.slack != slack {
            Arc::make_mut(&mut self.terms).slack = slack;
        }
    }

    /// What has kept the caller waiting for an unusually long time, other than the lock's queue.
    pub fn delay(&self, now: Duration) -> Option<Error> {
        match &self.stage {
            Stage::Filing(filing) => filing.last_error().filter(|_| now >= self.terms.began + ATTEMPT).cloned(),
            Stage::Waiting(tracker, waiting) => waiting.delay(tracker, now),
            _ => None,
        }
    }

    /// Takes the reply to a call that was sent at `sent`.
    pub fn answer(&mut self, call: &Call, sent: Duration, reply: Reply, now: Duration) {
        match (&mut self.stage, reply) {
            (Stage::Filing(filing), reply) => {
                if let Some(filed) = filing.take_reply(sent, reply, now) {
                    self.stage = self.after_filing(filed, now);
                }
            }
            (Stage::Waiting(tracker, waiting), reply) if *call == Call::Heartbeat => {
                waiting.take_heartbeat(reply, tracker.claim());
            }
            _ if *call == Call::Heartbeat => {}
            (Stage::Leaving(leaving, _), reply) => leaving.take_reply(call, reply, &self.terms, now),
            (_, reply) => {
                if let Some(tracker) = self.tracker() {
                    tracker.take_reply(call, sent, reply, now);
                }
            }
        }
    }

    /// What to do now.
    pub fn poll(&mut self, now: Duration) -> Vec<Action> {
        let (stage, mut actions) = (mem::replace(&mut self.stage, Stage::Done), Vec::new());
        self.stage = self.advance(stage, now, &mut actions);
        actions
    }

    /// When to poll again if nothing else happens. `now` is the time of the last poll.
    pub fn next_wake(&self, now: Duration) -> Option<Duration> {
        let slack = self.terms.slack;
        match (&self.stage, &self.hold) {
            (Stage::Filing(filing), _) => next_timer(now, [filing.next_wake()]),
            (Stage::Waiting(tracker, waiting), _) => {
                next_timer(now, [tracker.next_call_at(), waiting.next_wake(&self.terms, tracker, now)])
            }
            (Stage::Adopting(tracker, renewal), _) => {
                next_timer(now, [tracker.next_call_at(), renewal.next_wake(slack, now)])
            }
            (Stage::Holding(tracker, renewal), Some(hold)) => {
                let call = tracker.next_call_at().filter(|_| hold.needs_tracking(tracker));
                let extension = renewal.as_ref().and_then(|renewal| renewal.next_wake(slack, now));
                next_timer(now, [call, extension, hold.deadline()])
            }
            (Stage::Settling { until, .. }, _) => next_timer(now, [Some(*until)]),
            (Stage::Leaving(leaving, _), _) => next_timer(now, [leaving.next_wake(&self.terms)]),
            _ => None,
        }
    }

    fn tracker(&mut self) -> Option<&mut Tracker> {
        match &mut self.stage {
            Stage::Waiting(it, _)
            | Stage::Adopting(it, _)
            | Stage::Holding(it, _)
            | Stage::Settling { tracker: it, .. } => Some(it),
            _ => None,
        }
    }

    fn after_filing(&self, filed: Filed, now: Duration) -> Stage {
        match filed {
            Ok((claim, _)) if is_stale(&self.terms, &claim) => {
                let leaving = Leaving::new(Parting::Withdraw, claim, 0, PATIENCE, &self.terms, now);
                Stage::Leaving(leaving, Some(Verdict::FileAgain))
            }
            Ok((claim, written)) => {
                let waiting = Waiting::new(&claim, now);
                Stage::Waiting(Tracker::new(claim, written, now, self.terms.jitter), waiting)
            }
            Err(error) => Stage::Failing(error),
        }
    }

    /// Takes every step that is due, and gives the stage in which it has to wait.
    fn advance(&mut self, stage: Stage, now: Duration, actions: &mut Vec<Action>) -> Stage {
        let next = match stage {
            Stage::Filing(filing) if self.parting.is_some() && filing.can_be_called_off() => Stage::Done,
            Stage::Filing(mut filing) => {
                actions.extend(filing.poll(now));
                return Stage::Filing(filing);
            }
            Stage::Failing(error) => {
                actions.push(Action::Failed(error));
                Stage::Done
            }
            Stage::Adopting(..) if self.parting.is_some() => detach(actions),
            Stage::Waiting(tracker, _) if let Some(parting) = self.parting.clone() => {
                self.obey(parting, tracker, now, actions)
            }
            Stage::Waiting(mut tracker, mut waiting) => match waiting.poll(&self.terms, &mut tracker, now) {
                Some(Verdict::Granted) => self.grant(tracker, actions),
                Some(verdict) => {
                    let patience = match verdict {
                        Verdict::Failed(Error::Unavailable { .. }) => LAST_TRY,
                        Verdict::Failed(_) => LAST_TRY * 2,
                        _ => PATIENCE,
                    };
                    self.withdraw(tracker, patience, Some(verdict), now)
                }
                None => {
                    actions.extend(waiting.look_for_operator(&self.terms, &mut tracker, now));
                    actions.extend(tracker.poll(now));
                    return Stage::Waiting(tracker, waiting);
                }
            },
            Stage::Adopting(mut tracker, mut renewal) => match renewal.poll(&mut tracker, self.terms.slack, now) {
                Some(Ok(())) => self.grant(tracker, actions),
                Some(Err(error)) => Stage::Failing(error),
                None => {
                    actions.extend(tracker.poll(now));
                    return Stage::Adopting(tracker, renewal);
                }
            },
            Stage::Holding(mut tracker, mut renewal) => {
                let hold = self.hold.get_or_insert_default();
                hold.update(&tracker, now);
                if self.is_called_off {
                    hold.end(tracker.claim());
                }
                let Some(parting) = self.parting.clone() else {
                    let extended = renewal.as_mut().and_then(|renewal| {
                        hold.lost.clone().map(Err).or_else(|| renewal.poll(&mut tracker, self.terms.slack, now))
                    });
                    renewal.take_if(|_| extended.is_some());
                    actions.extend(extended.map(Action::Extended));
                    actions.extend(hold.needs_tracking(&tracker).then(|| tracker.poll(now)).flatten());
                    return Stage::Holding(tracker, renewal);
                };
                self.obey(parting, tracker, now, actions)
            }
            Stage::Settling { ref tracker, until, .. } if tracker.has_calls_in_flight() && now < until => return stage,
            Stage::Settling { tracker, patience, verdict, .. } => {
                actions.push(Action::HangUp);
                Stage::Leaving(self.leaving(Parting::Withdraw, &tracker, patience, now), verdict)
            }
            Stage::Leaving(mut leaving, verdict) => {
                if let Some(outcome) = leaving.take_outcome(&self.terms, now) {
                    actions.push(self.report(&leaving, verdict.clone(), outcome));
                }
                if leaving.is_over() {
                    return Stage::Done;
                }
                actions.extend(leaving.poll(now));
                return Stage::Leaving(leaving, verdict);
            }
            Stage::Done => return Stage::Done,
        };
        self.advance(next, now, actions)
    }

    fn grant(&mut self, tracker: Tracker, actions: &mut Vec<Action>) -> Stage {
        self.hold = Some(HoldState::granted(&tracker));
        actions.push(Action::Granted(Arc::clone(tracker.claim())));
        Stage::Holding(tracker, None)
    }

    fn obey(&mut self, last_word: LastWord, tracker: Tracker, now: Duration, actions: &mut Vec<Action>) -> Stage {
        let (parting, patience) = last_word;
        self.hold.iter_mut().for_each(|hold| hold.end(tracker.claim()));
        let leaving = match parting {
            Parting::StepOut if tracker.claim().is_queued() => {
                Leaving::later(Arc::clone(tracker.claim()), &self.terms, now)
            }
            Parting::Withdraw | Parting::StepOut if self.terms.naming != Naming::Adopted => {
                return self.withdraw(tracker, patience, None, now);
            }
            Parting::Withdraw | Parting::StepOut | Parting::Detach => return detach(actions),
            Parting::ReleaseUnlessCutShort => {
                let unfinished = self.hold.as_ref().and_then(HoldState::unfinished);
                self.leaving(unfinished.map_or(Parting::Release, Parting::Abandon), &tracker, patience, now)
            }
            goal => self.leaving(goal, &tracker, patience, now),
        };
        actions.push(Action::HangUp);
        Stage::Leaving(leaving, None)
    }

    fn withdraw(&self, tracker: Tracker, patience: Duration, verdict: Option<Verdict>, now: Duration) -> Stage {
        let until = if self.terms.naming == Naming::Chosen { now + patience / 2 } else { now };
        Stage::Settling { tracker, until, patience, verdict }
    }

    fn leaving(&self, goal: Parting, tracker: &Tracker, patience: Duration, now: Duration) -> Leaving {
        Leaving::new(goal, Arc::clone(tracker.claim()), tracker.writes(), patience, &self.terms, now)
    }

    /// What the caller is told once the claim has gone, or its patience is used up.
    fn report(&self, leaving: &Leaving, verdict: Option<Verdict>, outcome: Outcome) -> Action {
        let ended = outcome.clone().and_then(|loss| loss.map_or(Ok(()), Err));
        match (verdict, outcome) {
            _ if let Some(receipt) = leaving.receipt() => Action::Reported(ended.map(|()| receipt)),
            (_, outcome) if matches!(self.parting, Some((Parting::Withdraw, _))) => Action::Parted(outcome.map(drop)),
            // A claim with a chosen name is left standing if another process may have taken it up.
            (Some(Verdict::FailedHolding(error)), Ok(_)) if self.terms.naming == Naming::Random => {
                Action::Failed(error)
            }
            (Some(Verdict::FailedHolding(error)), _) => Action::Failed(stranded(leaving.claim(), &error)),
            (Some(Verdict::Failed(error)), _) | (Some(Verdict::FileAgain), Err(error)) => Action::Failed(error),
            (Some(Verdict::FileAgain), Ok(_)) => {
                Action::FileAgain(Box::new(Terms { is_refiled: true, ..Terms::clone(&self.terms) }))
            }
            (None | Some(Verdict::Granted), _) => Action::Parted(ended),
        }
    }
}

fn detach(actions: &mut Vec<Action>) -> Stage {
    actions.push(Action::Parted(Ok(())));
    Stage::Done
}
