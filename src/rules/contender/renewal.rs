//! A renewal that a caller asked for, perhaps with a longer TTL, and waits to see counted.

use std::time::Duration;

use super::{
    error::Error,
    protocol::{DENIAL_PATIENCE, FailureKind, PATIENCE},
    tracker::Tracker,
};
use crate::{
    api::Ttl,
    rules::time::{has_reached, next_timer},
};

const SHORTEST_READ_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_READ_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Renewal {
    asked_at: Duration,
    ttl: Option<Ttl>,
    refusal: Option<Error>,
    /// The timer of the next read. There may be no watch, since a read or two cost less than its connection.
    read_at: Option<Duration>,
}

impl Renewal {
    pub fn begin(tracker: &mut Tracker, ttl: Option<Ttl>, now: Duration) -> Self {
        let (claim, in_force) = (tracker.claim(), tracker.ttl());
        let shortening = ttl.as_ref().filter(|ttl| in_force.outlasts(ttl)).map(|shorter| {
            Error::invalid(format!(
                "the TTL of {} is {in_force}, and cannot be shortened to {shorter}: name a longer one, or none",
                claim.meta.name
            ))
        });
        let refusal = tracker.loss().or(claim.is_queued().then(|| Error::still_waiting(claim))).or(shortening);
        if refusal.is_none() {
            tracker.ask_for_ttl(ttl.clone());
        }
        Self { asked_at: now, ttl, refusal, read_at: None }
    }

    pub fn next_wake(&self, slack: Duration, now: Duration) -> Option<Duration> {
        next_timer(now, [self.read_at, Some(self.asked_at + PATIENCE + slack)])
    }

    pub fn poll(&mut self, tracker: &mut Tracker, slack: Duration, now: Duration) -> Option<Result<(), Error>> {
        if let Some(refusal) = self.refusal.take() {
            return Some(Err(refusal));
        }
        // The reply to an earlier renewal may have come meanwhile, and does not count.
        tracker.renew_since(self.asked_at);
        let outcome = self.outcome(tracker, slack, now);
        if outcome.is_some() {
            tracker.ask_for_ttl(None);
        } else if has_reached(now, self.read_at) {
            self.read_at = None;
            tracker.read_now();
        } else if self.read_at.is_none() && tracker.is_current_as_of(self.asked_at) && !tracker.has_calls_in_flight() {
            self.read_at = Some(now + (now - self.asked_at).clamp(SHORTEST_READ_PAUSE, LONGEST_READ_PAUSE));
        }
        outcome
    }

    fn outcome(&self, tracker: &Tracker, slack: Duration, now: Duration) -> Option<Result<(), Error>> {
        if let Some(loss) = tracker.loss() {
            return Some(Err(loss));
        }
        let (claim, window) = (tracker.claim(), tracker.window());
        let has_ttl = self.ttl.as_ref().is_none_or(|ttl| {
            let is_asked_for = claim.spec.ttl.as_ref().is_some_and(|asked| !ttl.outlasts(asked));
            !ttl.outlasts(&tracker.ttl()) || (is_asked_for && claim.status.is_ttl_capped())
        });
        if has_ttl && window.start() >= Some(self.asked_at) && window.may_act(now) {
            return Some(Ok(()));
        }
        let failure = tracker.outage().map(|outage| &outage.last);
        let patience = match failure.map(|failure| failure.kind) {
            Some(FailureKind::Rejected) => Duration::ZERO,
            Some(FailureKind::Denied) => DENIAL_PATIENCE,
            _ => PATIENCE + slack,
        };
        let what = if has_ttl { "renewal" } else { "longer TTL" };
        let unconfirmed = || {
            Error::unavailable(format!(
                "the {what} of {} was not confirmed in time: check the operator and the lock's backend",
                claim.meta.name
            ))
        };
        (now >= self.asked_at + patience).then(|| Err(failure.map_or_else(unconfirmed, |it| it.error.clone())))
    }
}
