//! Waiting for the grant: when the work may begin, when to file again, and when to give up.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    error::Error,
    leaving::is_recorded,
    protocol::{ATTEMPT, Action, Call, FailureKind, Naming, OUTAGE, PATIENCE, PERSISTENCE, Reply, Terms},
    tracker::Tracker,
};
use crate::{
    api::{Claim, ClaimPhase, Recovery, Span, WAITER_TTL, reason},
    rules::time::next_timer,
};

/// The time for the operator to enforce `waitTimeout`, then for a last read, then for a clean-up.
pub const LAST_TRY: Duration = Duration::from_secs(1);
/// A hold that nothing here will renew is topped up if this much of its TTL, or a tenth, is used.
const TOP_UP_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Waiting {
    filed: Duration,
    /// When the claim was filed or granted, calls last failed, or the heartbeat was last asked for.
    since: Duration,
    /// The newest heartbeat, or else the claim's creation. Both are on the API server's clock.
    heartbeat: Timestamp,
    /// Why the claim has no phase, although an operator may run.
    silence: Option<Error>,
    /// Why waiting in the queue is of no use.
    obstacle: Option<Error>,
    /// When the claim was first seen Held with too little time left to begin.
    granted_at: Option<Duration>,
    was_asked_to_acknowledge: bool,
    /// The acknowledgement has landed, or went unanswered. From then on, only a delete frees the lock.
    may_be_acknowledged: bool,
}

/// How the wait ended.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    Granted,
    FileAgain,
    Failed(Error),
    /// The same, but the claim is a hold that does not free itself, or may become one.
    FailedHolding(Error),
}

impl Waiting {
    pub fn new(claim: &Claim, now: Duration) -> Self {
        Self {
            filed: now,
            since: now,
            heartbeat: claim.meta.created,
            silence: None,
            obstacle: None,
            granted_at: None,
            was_asked_to_acknowledge: false,
            may_be_acknowledged: false,
        }
    }

    pub fn delay(&self, tracker: &Tracker, now: Duration) -> Option<Error> {
        let outage = tracker.outage().filter(|outage| now >= outage.since + ATTEMPT);
        let silence = self.silence.as_ref().filter(|_| tracker.claim().status.phase.is_none());
        outage.map(|outage| &outage.last.error).or(silence).cloned()
    }

    pub fn note_watch_denial(&mut self, error: Error) {
        self.obstacle = Some(error);
    }

    /// One that cannot be read does not show that no operator runs.
    pub fn take_heartbeat(&mut self, reply: Reply, claim: &Claim) {
        let namespace = &claim.meta.namespace;
        match reply {
            _ if claim.status.phase.is_some() => {}
            Reply::Heartbeat(at) if at > self.heartbeat => {
                (self.heartbeat, self.silence) = (at, Some(Error::busy_operator(namespace)));
            }
            Reply::Failed(failure) => self.silence = Some(Error::unknown_operator(namespace, &failure.error)),
            _ => self.obstacle = Some(Error::no_operator(namespace)),
        }
    }

    pub fn next_wake(&self, terms: &Terms, tracker: &Tracker, now: Duration) -> Option<Duration> {
        let due = self.due(terms, tracker);
        next_timer(now, [self.look_at(terms, tracker), due, due.map(|due| due + LAST_TRY + terms.slack)])
    }

    pub fn poll(&mut self, terms: &Terms, tracker: &mut Tracker, now: Duration) -> Option<Verdict> {
        let went_unanswered = tracker.outage().is_some_and(|outage| outage.last.kind == FailureKind::Unanswered);
        self.was_asked_to_acknowledge |= tracker.claim().is_asked_to_acknowledge();
        self.may_be_acknowledged |=
            self.was_asked_to_acknowledge && (went_unanswered || !tracker.claim().is_unacknowledged());
        let verdict = self.judge_claim(terms, tracker, now);
        match verdict.or_else(|| self.judge_time(terms, tracker, now).map(Verdict::Failed)) {
            // A new claim for work that is done is refused, and takes nobody's place.
            Some(Verdict::FileAgain) if would_pass_newer(terms) && !is_recorded(tracker.claim()) => {
                Some(Verdict::Failed(place_lost(tracker.claim())))
            }
            Some(Verdict::Failed(error)) if self.may_be_acknowledged && tracker.loss().is_none() => {
                Some(Verdict::FailedHolding(error))
            }
            verdict => verdict,
        }
    }

    /// Asks for the heartbeat while the claim has no phase. The claim is read too, since the watch may have stalled.
    pub fn look_for_operator(&mut self, terms: &Terms, tracker: &mut Tracker, now: Duration) -> Option<Action> {
        self.look_at(terms, tracker).filter(|at| *at <= now)?;
        self.since = now;
        tracker.read_now();
        Some(Action::Send { call: Call::Heartbeat, timeout: ATTEMPT, can_wait: false })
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
            None | Some(ClaimPhase::Waiting) => self.obstacle.take()?,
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
            (self.granted_at, self.since) = (Some(now), now);
        }
        tracker.renew_since(self.granted_at.unwrap_or(now));
        false
    }

    /// Reads the claim once it is due, and gives up a moment later.
    fn judge_time(&mut self, terms: &Terms, tracker: &mut Tracker, now: Duration) -> Option<Error> {
        if tracker.outage().is_some() {
            self.since = now;
        }
        let due = self.due(terms, tracker).filter(|due| *due <= now)?;
        let is_current = tracker.is_current_as_of(due);
        if !is_current {
            tracker.read_now();
        }
        (now >= due + LAST_TRY + terms.slack).then(|| match tracker.outage() {
            Some(outage) => outage.last.error.clone(),
            None => self.explain(tracker.claim()).filter(|_| is_current).unwrap_or(Error::no_answer(&terms.server)),
        })
    }

    /// The end of the caller's time, or of the limit for an outage if it set none.
    fn due(&self, terms: &Terms, tracker: &Tracker) -> Option<Duration> {
        let (claim, limit) = (tracker.claim(), terms.spec.wait_timeout.as_ref().map(Span::get));
        let least = match claim.status.phase {
            Some(ClaimPhase::Waiting) if limit != Some(Duration::ZERO) => Duration::ZERO,
            // The look at the heartbeat ends this sooner if no operator runs, and a failed read does.
            None if tracker.outage().is_none() => WAITER_TTL,
            _ => PATIENCE,
        };
        let deadline = limit.map(|limit| (terms.began + limit + LAST_TRY).max(self.filed + least) + terms.slack);
        match (tracker.outage(), claim.status.phase) {
            (Some(outage), _) if outage.last.kind == FailureKind::Denied && !self.may_be_acknowledged => {
                Some(outage.since + PATIENCE)
            }
            // An acknowledgement that lands after the caller has gone would keep the lock, so its answer is awaited.
            (outage, _) if claim.awaits_acknowledgement() => outage.map(|outage| outage.since + PERSISTENCE),
            (Some(outage), _) => deadline.or(Some(outage.since + OUTAGE)),
            (None, None) => deadline.or(Some(self.filed + OUTAGE)),
            (None, Some(ClaimPhase::Waiting)) => deadline,
            (None, Some(_)) => Some(self.since + PATIENCE + terms.slack),
        }
    }

    fn look_at(&self, terms: &Terms, tracker: &Tracker) -> Option<Duration> {
        tracker.claim().status.phase.is_none().then_some(self.since + PATIENCE + terms.slack)
    }

    /// Why a claim that the API server has just shown is still not usable.
    fn explain(&self, claim: &Claim) -> Option<Error> {
        Some(match claim.status.phase {
            None => self.silence.clone()?,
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
        })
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
