//! What one operator knows of one claim.

use std::{sync::Arc, time::Duration};

use super::lifeline::kind::Lifeline;
use crate::{
    api::{Claim, ClaimPhase, Highest, Recall, Ttl},
    rules::{Now, Place, Why, time::Stopwatch},
};

/// The newest version of a claim, and what its versions cannot tell.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KnownClaim {
    claim: Arc<Claim>,
    place: Place,
    pub since_creation: Stopwatch,
    /// From the last renewal that counts. For a final claim, from its end.
    pub since_renewal: Stopwatch,
    /// When its reason for waiting was last seen to change.
    pub reworded_at: Option<Duration>,
    /// When it was first seen to await its acknowledgement, while it does.
    pub awaited_since: Option<Duration>,
    /// Whether it counts towards the length of the queue.
    pub is_admitted: bool,
    /// Whether the lock has too many newer claims that were never granted either.
    pub is_surplus: bool,
    /// Whether the last request about it failed.
    pub is_failing: bool,
    /// Whether its entry left the lock while it seemed to wait. Then it has probably ended, and the watch is late.
    pub needs_live_read: bool,
    pub covered: Option<Coverage>,
    /// What the last read said of its key of `once`, while it waits.
    pub recalled: Option<Box<Recalled>>,
    /// The last answer about its `sequence`, while it waits.
    pub compared: Option<Box<Compared>>,
    /// Why it must be refused for what other locks show.
    pub verdict: Option<Box<Why>>,
}

/// A promise to a claim that the backend key outlives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Coverage {
    /// The claim's generation, as read before the key was extended.
    pub generation: i64,
    /// The TTL that the key was extended for.
    pub ttl: Ttl,
}

/// How far a lock had come in recording keys: its UID and `status.doneCount`.
pub type Recorded = (String, u64);
/// A lock's UID and its last token.
pub type LastGrant = (String, Option<u64>);

/// The answer to a read that was sent after the waiter arrived.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Recalled {
    pub finding: Result<Recall, String>,
    /// Set if the lock had no unstored key when the read was sent. Then it missed only what was recorded later.
    pub complete_to: Option<Recorded>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Compared {
    pub finding: Result<Highest, String>,
    /// Set if the request raised the number.
    pub raised_after: Option<LastGrant>,
}

impl KnownClaim {
    pub fn new(claim: Arc<Claim>, now: Now) -> Self {
        let status = &claim.status;
        let revoked = status.phase == Some(ClaimPhase::Revoked);
        let deadline = status.deadline.filter(|it| revoked || it.generation == claim.meta.generation);
        let began = match status.acquired() {
            Some(condition) if claim.is_final() => Some(condition.last_transition_time),
            _ => deadline.and_then(|it| it.at.checked_sub(status.ttl.as_ref()?.get()?).ok()),
        };
        Self {
            place: Place::of(&claim),
            since_creation: Stopwatch::resume(claim.meta.created, now),
            since_renewal: began.map_or(Stopwatch::start(now), |began| Stopwatch::resume(began, now)),
            reworded_at: None,
            awaited_since: claim.awaits_acknowledgement().then_some(now.mono),
            is_admitted: status.phase.is_some(),
            is_surplus: false,
            is_failing: false,
            needs_live_read: false,
            covered: None,
            recalled: None,
            compared: None,
            verdict: None,
            claim,
        }
    }

    pub fn claim(&self) -> &Arc<Claim> {
        &self.claim
    }

    pub fn uid(&self) -> &str {
        &self.claim.meta.uid
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    /// Whether it has ended, and nothing waits for its removal.
    pub fn is_kept_for_people(&self) -> bool {
        self.claim.is_final() && !self.is_surplus && Lifeline::retry_after(&self.claim).is_none()
    }

    pub fn is_queued(&self) -> bool {
        self.claim.is_queued() && !self.claim.is_unreadable()
    }

    /// Whether it has a `sequence` that nobody has looked up.
    pub fn awaits_comparison(&self) -> bool {
        self.is_numbered() && self.compared.is_none()
    }

    pub fn is_numbered(&self) -> bool {
        let spec = &self.claim.spec;
        spec.sequence.is_some() && spec.supersede.is_some() && spec.reenters.is_none()
    }

    /// The generation for which the backend key was extended by at least this TTL.
    pub fn generation_covered_for(&self, ttl: &Ttl) -> Option<i64> {
        self.covered.as_ref().filter(|covered| !ttl.outlasts(&covered.ttl)).map(|covered| covered.generation)
    }

    /// Takes a newer version.
    pub fn update(&mut self, claim: Arc<Claim>, now: Now) {
        let old = &self.claim;
        let renewed = claim.meta.generation != old.meta.generation && old.status.phase != Some(ClaimPhase::Revoked);
        let granted = claim.spec.renew_time.is_none() && old.status.token.is_none() && claim.status.token.is_some();
        // A client does not renew before the first answer, however long a busy operator took over that.
        let answered = old.status.phase.is_none() && claim.status.phase.is_some();
        if !old.is_final() && (renewed || granted || answered || claim.is_final()) {
            self.since_renewal = Stopwatch::start(now);
        }
        if old.status.phase.is_some() && claim.is_queued() && claim.status.message() != old.status.message() {
            self.reworded_at = Some(now.mono);
        }
        if claim.status.arrival.is_some() {
            self.place = Place::of(&claim);
        }
        self.awaited_since = claim.awaits_acknowledgement().then(|| self.awaited_since.unwrap_or(now.mono));
        self.is_admitted |= claim.status.phase.is_some();
        self.recalled.take_if(|_| !claim.is_queued());
        self.compared.take_if(|_| !claim.is_queued());
        self.claim = claim;
    }

    /// While the API server is away no waiter can renew, so that time is not held against it.
    pub fn forgive_outage(&mut self, now: Now) {
        if self.claim.is_queued() {
            self.since_renewal = Stopwatch::start(now);
        }
    }
}
