//! Waiting for the grant: when the work may begin, when to file again, and when to give up.

use std::time::Duration;

use super::{
    error::Error,
    first_answer::FirstAnswer,
    protocol::{ATTEMPT, FailureKind, Naming, PATIENCE, Terms},
    reporting::is_recorded,
    tracker::Tracker,
};
use crate::{
    api::{Claim, ClaimPhase, Lock, Recovery, Span, reason},
    rules::time::{has_reached, next_timer},
};

/// The operator enforces `waitTimeout`. The client steps in this much later.
pub const TIMEOUT_GRACE: Duration = Duration::from_secs(2);
/// The time for a last read or a clean-up, once the caller is due its answer.
pub const LAST_TRY: Duration = Duration::from_secs(1);
/// A hold that nothing here will renew is topped up if this much of its TTL, or a tenth, is used.
const TOP_UP_AFTER: Duration = Duration::from_secs(1);
/// A waiter with no time-out sits out an outage as long as its TTL, within these bounds.
const SHORTEST_OUTAGE: Duration = Duration::from_secs(60);
const LONGEST_OUTAGE: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Waiting {
    first_answer: FirstAnswer,
    /// When the claim was filed or granted, or calls last failed.
    answer_due_since: Duration,
    /// When the claim was first seen Held with too little time left to begin.
    granted_at: Option<Duration>,
    acknowledgement: Acknowledgement,
    /// Why the watch that would show the grant was refused.
    watch_denial: Option<Error>,
}

/// It only moves forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Acknowledgement {
    NotAskedFor,
    AskedFor,
    /// It has landed, or went unanswered. From then on, only a delete frees the lock.
    MayHaveLanded,
}

/// How the wait ended.
pub enum Verdict {
    Granted,
    FileAgain,
    Failed(Error),
}

struct WaitTimers {
    /// Calls have failed for too long.
    outage: Option<Duration>,
    /// The operator should have answered. A read confirms that it has not.
    overdue: Option<Duration>,
    /// The caller's time-out has passed, and that read has not got through either.
    last_try: Option<Duration>,
}

impl Waiting {
    pub fn new(now: Duration) -> Self {
        Self {
            first_answer: FirstAnswer::new(now),
            answer_due_since: now,
            granted_at: None,
            acknowledgement: Acknowledgement::NotAskedFor,
            watch_denial: None,
        }
    }

    pub fn note_operator_at_work(&mut self, at: Duration) {
        self.first_answer.note_operator_at_work(at);
    }

    pub fn note_lock(&mut self, lock: &Lock, tracker: &Tracker, now: Duration) {
        self.first_answer.note_lock(lock, tracker.claim(), now);
    }

    pub fn doubts_operator_from(&self, tracker: &Tracker) -> Option<Duration> {
        tracker.claim().status.phase.is_none().then(|| self.first_answer.doubt_from(self.answer_due_since))
    }

    pub fn delay(&self, tracker: &Tracker, now: Duration) -> Option<Error> {
        let outage = tracker.outage().filter(|outage| now >= outage.since + ATTEMPT);
        outage.map(|outage| outage.last.error.clone()).or_else(|| self.first_answer.delay(tracker.claim(), now))
    }

    pub fn note_watch_denial(&mut self, error: Error) {
        self.watch_denial = Some(error);
    }

    pub fn next_wake(&self, terms: &Terms, tracker: &Tracker, now: Duration) -> Option<Duration> {
        let WaitTimers { outage, overdue, last_try } = self.timers(terms, tracker, now);
        next_timer(now, [outage, overdue, last_try])
    }

    pub fn poll(&mut self, terms: &Terms, tracker: &mut Tracker, now: Duration) -> Option<Verdict> {
        self.follow_acknowledgement(tracker);
        match self.judge_claim(terms, tracker, now) {
            // A new claim for work that is done is refused, and takes nobody's place.
            Some(Verdict::FileAgain) if would_pass_newer(terms) && !is_recorded(tracker.claim()) => {
                Some(Verdict::Failed(place_lost(tracker.claim())))
            }
            None => self.judge_time(terms, tracker, now).map(Verdict::Failed),
            verdict => verdict,
        }
    }

    /// Whether a failure now could leave a hold that does not free itself.
    pub fn may_strand_hold(&self, tracker: &Tracker) -> bool {
        self.acknowledgement == Acknowledgement::MayHaveLanded && tracker.loss().is_none()
    }

    fn follow_acknowledgement(&mut self, tracker: &Tracker) {
        if self.acknowledgement == Acknowledgement::NotAskedFor && tracker.claim().is_asked_to_acknowledge() {
            self.acknowledgement = Acknowledgement::AskedFor;
        }
        let went_unanswered = tracker.outage().is_some_and(|outage| outage.last.kind == FailureKind::Unanswered);
        if self.acknowledgement == Acknowledgement::AskedFor
            && (went_unanswered || !tracker.claim().is_unacknowledged())
        {
            self.acknowledgement = Acknowledgement::MayHaveLanded;
        }
    }

    fn judge_claim(&mut self, terms: &Terms, tracker: &mut Tracker, now: Duration) -> Option<Verdict> {
        let (claim, is_chosen) = (tracker.claim(), terms.naming == Naming::Chosen);
        let error = match claim.status.phase {
            Some(ClaimPhase::Refused) if claim.status.reason() == reason::NOT_ACKNOWLEDGED => {
                return Some(lapse_for_good(terms, tracker, now).map_or(Verdict::FileAgain, Verdict::Failed));
            }
            Some(ClaimPhase::Refused) => Error::refusal_of(claim),
            // Another attempt under this name did the work. Once that is recorded, a new claim is told who and when.
            _ if is_chosen && is_recorded(claim) => return Some(Verdict::FileAgain),
            _ if is_chosen && claim.key_to_record().is_some() && !tracker.is_gone() => return None,
            // A person or another process ended it on purpose.
            _ if claim.spec.abandon.is_some() => tracker.loss()?,
            // It was granted unseen, and now blocks the lock: another claim would only wait behind it.
            Some(ClaimPhase::Expired)
                if claim.status.token.is_some() && claim.spec.recovery == Some(Recovery::Manual) =>
            {
                tracker.loss()?
            }
            Some(ClaimPhase::Expired) if !is_chosen || claim.status.replaceable => return Some(Verdict::FileAgain),
            Some(ClaimPhase::Expired) => {
                let advice = "If the lock awaits recovery, see `dlock status`. Otherwise choose another name or key";
                let why = format!("its claim {} has expired. {advice}", claim.meta.name);
                Error::lost(claim, claim.status.reason(), &why)
            }
            // Another attempt under this name gave up, and took the claim with it.
            _ if tracker.is_gone() && is_chosen && claim.meta.generation != tracker.writes() => {
                return Some(Verdict::FileAgain);
            }
            None | Some(ClaimPhase::Waiting) if tracker.is_gone() || claim.meta.deleting => {
                Error::busy(claim, Error::GONE, &format!("someone deleted its claim {}", claim.meta.name))
            }
            None | Some(ClaimPhase::Waiting) => self.watch_denial.take()?,
            _ => match tracker.loss() {
                Some(loss) => loss,
                None => return self.may_begin(terms, tracker, now).then_some(Verdict::Granted),
            },
        };
        Some(Verdict::Failed(error))
    }

    /// Whether a Held claim has enough of its time left. If not, it is renewed first.
    fn may_begin(&mut self, terms: &Terms, tracker: &mut Tracker, now: Duration) -> bool {
        let may_be_used =
            tracker.ttl().get().map(|ttl| if terms.top_up { (ttl / 10).min(TOP_UP_AFTER) } else { ttl / 2 });
        let is_fresh = tracker.window().start().is_some_and(|start| {
            may_be_used.is_none_or(|used| now <= start + used) || self.granted_at.is_some_and(|at| start >= at)
        });
        if is_fresh && tracker.window().may_act(now) {
            return true;
        }
        if self.granted_at.is_none() {
            (self.granted_at, self.answer_due_since) = (Some(now), now);
        }
        tracker.renew_since(self.granted_at.unwrap_or(now));
        false
    }

    /// Gives up if the cluster, the operator or the lock has taken too long.
    fn judge_time(&mut self, terms: &Terms, tracker: &mut Tracker, now: Duration) -> Option<Error> {
        if tracker.outage().is_some() {
            self.answer_due_since = now;
        }
        let timers = self.timers(terms, tracker, now);
        if let Some(overdue) = timers.overdue.filter(|at| *at <= now) {
            if tracker.is_current_as_of(overdue) {
                return Some(self.explain_silence(terms, tracker.claim(), now));
            }
            tracker.read_now();
        }
        let last_failure = tracker.outage().map(|outage| outage.last.error.clone());
        let is_over = has_reached(now, timers.outage) || has_reached(now, timers.last_try);
        is_over.then(|| last_failure.unwrap_or_else(|| Error::no_answer(&terms.server)))
    }

    fn timers(&self, terms: &Terms, tracker: &Tracker, now: Duration) -> WaitTimers {
        let (phase, limit) = (tracker.claim().status.phase, terms.spec.wait_timeout.as_ref().map(Span::get));
        // An acknowledgement that lands after the caller has gone would keep the lock, so its answer is awaited.
        let is_acknowledging = tracker.claim().awaits_acknowledgement();
        let outage = tracker.outage().and_then(|outage| {
            let bearable = match outage.last.kind {
                _ if self.acknowledgement == Acknowledgement::MayHaveLanded => SHORTEST_OUTAGE,
                FailureKind::Denied | FailureKind::Rejected if is_acknowledging => PATIENCE,
                _ if is_acknowledging => SHORTEST_OUTAGE,
                FailureKind::Denied => PATIENCE,
                kind if limit.is_some() && kind != FailureKind::Rejected => return None,
                _ => tracker.ttl().get().unwrap_or(LONGEST_OUTAGE).clamp(SHORTEST_OUTAGE, LONGEST_OUTAGE),
            };
            Some(outage.since + bearable)
        });
        if is_acknowledging {
            return WaitTimers { outage, overdue: None, last_try: None };
        }
        // A try-lock, and a claim that no operator has seen, get the time that a change of leader takes.
        let timeout = limit.map(|limit| match phase {
            Some(ClaimPhase::Waiting) if !limit.is_zero() => terms.began + limit + TIMEOUT_GRACE + terms.slack,
            _ => terms.began + (limit + TIMEOUT_GRACE).max(PATIENCE) + terms.slack,
        });
        let overdue = match phase {
            None => Some(self.first_answer.overdue(terms, self.answer_due_since)),
            Some(ClaimPhase::Waiting) => timeout,
            Some(_) => Some(self.answer_due_since + PATIENCE + terms.slack),
        };
        let read_since = overdue.filter(|at| *at <= now);
        let is_cut_off = tracker.outage().is_some() || read_since.is_some();
        let last_try =
            timeout.filter(|_| is_cut_off).map(|end| end.max(read_since.unwrap_or(end)) + LAST_TRY + terms.slack);
        WaitTimers { outage, overdue, last_try }
    }

    /// Why a claim that the API server has just shown is still not usable.
    fn explain_silence(&self, terms: &Terms, claim: &Claim, now: Duration) -> Error {
        match claim.status.phase {
            None => self.first_answer.explain(terms, claim, now),
            Some(ClaimPhase::Waiting) => {
                Error::busy(claim, reason::TIMED_OUT, &format!("the wait timed out. {}", claim.status.message()))
            }
            Some(_) if claim.spec.done => Error::unavailable(format!(
                "the claim {} has reported its work as done, and no operator has recorded that yet: check the operator",
                claim.meta.name
            )),
            Some(_) => Error::unavailable(format!(
                "the lock {} was granted, but no renewal was confirmed in time: check the operator and the lock's backend",
                claim.spec.lock
            )),
        }
    }
}

/// Whether a second claim for this request would count as the newest of a group.
fn would_pass_newer(terms: &Terms) -> bool {
    terms.spec.supersede.is_some() && terms.spec.reenters.is_none()
}

fn place_lost(claim: &Claim) -> Error {
    let (reason, end) = match claim.is_final() {
        true => (claim.status.reason(), format!("has ended ({})", claim.status.reason())),
        false => (Error::GONE, "was deleted".to_owned()),
    };
    let why = format!(
        "its claim {} {end} before the work began. A new one would pass newer claims of its group, so none is filed: \
         run this again only if it is still the newest",
        claim.meta.name
    );
    Error::lost(claim, reason, &why)
}

/// Why another claim would fare no better than the one whose grant was taken back, or would come too late.
fn lapse_for_good(terms: &Terms, tracker: &Tracker, now: Duration) -> Option<Error> {
    let failure = tracker.outage().map(|outage| &outage.last);
    let is_refused = failure.is_some_and(|it| matches!(it.kind, FailureKind::Denied | FailureKind::Rejected));
    let is_late = terms.spec.wait_timeout.as_ref().is_some_and(|limit| now >= terms.began + limit.get());
    (terms.is_refiled && (is_refused || is_late)).then(|| {
        let lock = &terms.spec.lock;
        let too_slow =
            format!("the lock {lock} was granted, but not acknowledged in time: check the link, or raise the TTL");
        failure.map_or_else(|| Error::unavailable(too_slow), |failure| failure.error.clone())
    })
}

/// What to tell a caller whose request failed for `cause`, and whose acknowledged claim may still stand.
pub fn stranded(claim: &Claim, cause: &Error) -> Error {
    let (lock, namespace, name) = (&claim.spec.lock, &claim.meta.namespace, &claim.meta.name);
    Error::unavailable(format!(
        "{cause}. The lock {lock} was granted just before, and may stay taken: once the cluster answers, run \
         `dlock release -n {namespace} --if-exists {name}`"
    ))
}

/// Whether a claim that was found under a chosen name is over, and needs no recovery. This attempt deserves its own
/// answer, unless a newer claim has taken its place.
pub fn is_stale(terms: &Terms, claim: &Claim) -> bool {
    let is_over =
        matches!(claim.status.phase, Some(ClaimPhase::Refused | ClaimPhase::Released)) || claim.status.replaceable;
    terms.naming == Naming::Chosen && is_over && !claim.is_superseded() && !claim.meta.deleting
}
