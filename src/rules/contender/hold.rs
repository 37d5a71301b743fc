//! How a hold stands, and whether its work counts as unfinished.

use std::time::Duration;

use super::{error::Error, protocol::Parting, tracker::Tracker};
use crate::{
    api::{Claim, ClaimPhase, reason},
    rules::time::has_reached,
};

/// The losses that a person or the lock's policy chose. After any other, nobody has decided that the lock may
/// pass on with the work half done.
const DELIBERATE: [&str; 7] = [
    reason::REVOKED,
    reason::PREEMPTED,
    reason::MAX_HOLD_EXCEEDED,
    reason::LOCK_LOST,
    reason::RELEASED,
    reason::DONE,
    Error::GONE,
];

/// Enough for a release to get through before its program exits.
const MOMENT: Duration = Duration::from_millis(500);

/// A hold, as far as its client knows. A loss is for good.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct HoldState {
    /// When the last renewal that counts was sent.
    pub renewed_at: Duration,
    /// The TTL in force. `None` is never.
    pub ttl: Option<Duration>,
    /// Why the work must stop.
    pub lost: Option<Error>,
    /// Why renewals fail, while they do and the hold lasts.
    pub setback: Option<Error>,
    /// Whether the loss cuts the work short against everybody's will.
    is_unclean: bool,
}

impl HoldState {
    /// A closed window leaves no time.
    pub(super) fn granted(tracker: &Tracker) -> Self {
        let window = tracker.window();
        let Some(renewed_at) = window.start() else { return Self { ttl: Some(Duration::ZERO), ..Self::default() } };
        Self { renewed_at, ttl: window.deadline().map(|deadline| deadline - renewed_at), ..Self::default() }
    }

    /// `None` is never. After a revocation the time until then is still promised.
    pub fn deadline(&self) -> Option<Duration> {
        Some(self.renewed_at + self.ttl?)
    }

    /// Why the work must stop at `now`, if it must. `claim` is for the message.
    pub fn loss(&self, claim: &Claim, now: Duration) -> Option<Error> {
        self.lost.clone().or_else(|| has_reached(now, self.deadline()).then(|| overdue(claim, self.setback.as_ref())))
    }

    /// Whether work that was stopped for the sake of any of these holds must abandon them all. With none lost, it
    /// was stopped because a deadline was near.
    pub fn must_abandon(holds: &[Self]) -> bool {
        holds.iter().all(|hold| hold.lost.is_none()) || holds.iter().any(|hold| hold.is_unclean)
    }

    /// Whether work that stops at `now` counts as unfinished.
    pub fn is_cut_short(&self, now: Duration) -> bool {
        self.is_unclean || (self.lost.is_none() && has_reached(now, self.deadline()))
    }

    /// The last word for work with a key that says at `now` that it succeeded. Work that was told to stop may say
    /// so too, with a part left undone.
    pub fn parting_after_success(&self, now: Duration) -> Parting {
        let is_valid = self.lost.is_none() && !has_reached(now, self.deadline());
        if is_valid { Parting::Done } else { Parting::ReleaseUnlessCutShort }
    }

    /// How long a caller waits for the end of a lost hold. Whoever learns of the loss from that must not learn late.
    pub fn patience_after_loss(&self, now: Duration) -> Duration {
        self.deadline().map_or(MOMENT, |deadline| deadline.saturating_sub(now).min(MOMENT))
    }

    /// The reason to abandon the claim in place of a release.
    pub(super) fn unfinished(&self) -> Option<String> {
        self.lost.as_ref().filter(|_| self.is_unclean).map(ToString::to_string)
    }

    /// Whether renewals or reads could still change anything. The time that a revoked holder has to stop in ends
    /// early if its claim is deleted.
    pub(super) fn needs_tracking(&self, tracker: &Tracker) -> bool {
        self.lost.is_none() || (tracker.claim().status.phase == Some(ClaimPhase::Revoked) && !tracker.is_gone())
    }

    pub(super) fn update(&mut self, tracker: &Tracker, now: Duration) {
        let claim = tracker.claim();
        if self.lost.is_some() {
            if claim.is_final() {
                self.lost = tracker.loss();
            } else if tracker.is_gone() || claim.meta.deleting {
                self.lost = Some(Error::deleted(claim));
            }
            return;
        }
        // Judged by the old deadline: a late reply does not revive a hold that the caller may have seen end.
        let is_overdue = has_reached(now, self.deadline());
        let cause = tracker.outage().map(|outage| &outage.last.error);
        match tracker.loss().or_else(|| is_overdue.then(|| overdue(claim, cause))) {
            None => *self = Self { setback: cause.cloned(), ..Self::granted(tracker) },
            Some(loss) => {
                self.is_unclean = is_overdue || !loss.reason().is_some_and(|reason| DELIBERATE.contains(&reason));
                (self.lost, self.setback) = (Some(loss), None);
            }
        }
    }

    /// The caller has let go, so whoever still looks at the hold must stop.
    pub(super) fn end(&mut self, claim: &Claim) {
        self.lost.get_or_insert_with(|| Error::deleted(claim));
    }
}

/// The loss of a hold whose time has run out by the client's own clock.
fn overdue(claim: &Claim, cause: Option<&Error>) -> Error {
    let why = match cause {
        Some(cause) => format!("no renewal got through within its TTL: {cause}"),
        None if claim.status.confirmed_generation.is_some() => {
            "no renewal was confirmed within its TTL: check the operator and the lock's backend".to_owned()
        }
        None => "no renewal got through within its TTL: the network or this process stalled".to_owned(),
    };
    Error::lost(claim, Error::DEADLINE_PASSED, &why)
}
