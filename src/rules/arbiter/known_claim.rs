//! What one operator knows of one claim.

use std::{sync::Arc, time::Duration};

use super::{known_keys::Recalled, lifeline::kind::Lifeline, sequence::Compared};
use crate::{
    api::{Claim, ClaimPhase, Ttl},
    rules::{Now, Place, settings::Why, time::Stopwatch},
};

/// The newest version of a claim, and what its versions cannot tell.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KnownClaim {
    claim: Arc<Claim>,
    place: Place,
    since_creation: Stopwatch,
    since_renewal: Stopwatch,
    /// When its reason for waiting was last seen to change.
    reworded_at: Option<Duration>,
    /// When it was first seen to await its acknowledgement, while it does.
    awaited_since: Option<Duration>,
    admitted: bool,
    surplus: bool,
    /// Whether the last request about it failed.
    failing: bool,
    needs_live_read: bool,
    /// The token offset that was known when it arrived alone.
    arrived_alone: Option<u64>,
    was_listed: bool,
    /// The version of the lock that was known when a read was sent to confirm it, and whether that was answered.
    confirmation: Option<(u64, bool)>,
    covered: Option<Coverage>,
    recalled: Option<Box<Recalled>>,
    compared: Option<Box<Compared>>,
    /// Why it must be refused for what other locks show.
    verdict: Option<Box<Why>>,
}

/// A promise to a claim that the backend key outlives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Coverage {
    /// The claim's generation, as read before the key was extended.
    pub generation: i64,
    /// The TTL that the key was extended for.
    pub ttl: Ttl,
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
            surplus: false,
            failing: false,
            admitted: status.phase.is_some(),
            needs_live_read: false,
            arrived_alone: None,
            was_listed: false,
            confirmation: None,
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

    pub fn since_creation(&self) -> Stopwatch {
        self.since_creation
    }

    /// From the last renewal that counts. For a final claim, from its end.
    pub fn since_renewal(&self) -> Stopwatch {
        self.since_renewal
    }

    pub fn reworded_at(&self) -> Option<Duration> {
        self.reworded_at
    }

    pub fn awaited_since(&self) -> Option<Duration> {
        self.awaited_since
    }

    /// Whether the lock has too many newer claims that were never granted either.
    pub fn is_surplus(&self) -> bool {
        self.surplus
    }

    pub fn is_failing(&self) -> bool {
        self.failing
    }

    /// Whether it has ended, and nothing waits for its removal.
    pub fn is_kept_for_people(&self) -> bool {
        self.claim.is_final() && !self.surplus && Lifeline::retry_after(&self.claim).is_none()
    }

    pub fn is_queued(&self) -> bool {
        self.claim.is_queued() && !self.claim.is_unreadable()
    }

    /// Whether it counts towards the length of the queue.
    pub fn is_admitted(&self) -> bool {
        self.admitted
    }

    /// Whether its entry left the lock while it seemed to wait. Then it has probably ended, and the watch is late.
    pub fn needs_live_read(&self) -> bool {
        self.needs_live_read
    }

    /// Whether the watch showed this version as its creation, after the end of every earlier claim, and under
    /// this token offset.
    pub fn arrived_alone(&self, offset: u64) -> bool {
        self.arrived_alone == Some(offset)
    }

    /// What the last read said of its key, while it waits.
    pub fn recalled(&self) -> Option<&Recalled> {
        self.recalled.as_deref()
    }

    pub fn recall(&mut self, recalled: Recalled) {
        self.recalled = self.claim.is_queued().then(|| Box::new(recalled));
    }

    pub fn compared(&self) -> Option<&Compared> {
        self.compared.as_deref()
    }

    pub fn compare(&mut self, compared: Compared) {
        self.compared = self.claim.is_queued().then(|| Box::new(compared));
    }

    pub fn verdict(&self) -> Option<&Why> {
        self.verdict.as_deref()
    }

    pub fn set_verdict(&mut self, why: Why) {
        self.verdict = Some(Box::new(why));
    }

    /// Whether it was granted ahead, and then seen on the lock.
    pub fn was_listed(&self) -> bool {
        self.was_listed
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
        self.admitted |= claim.status.phase.is_some();
        self.arrived_alone = None;
        self.recalled.take_if(|_| !claim.is_queued());
        self.compared.take_if(|_| !claim.is_queued());
        self.claim = claim;
    }

    pub fn set_arrived_alone(&mut self, offset: u64) {
        self.arrived_alone = Some(offset);
    }

    /// Whether what is known of it is newer than this version of the lock.
    pub fn is_confirmed_after(&self, lock_version: u64) -> bool {
        self.confirmation == Some((lock_version, true))
    }

    pub fn note_confirming(&mut self, lock_version: u64) {
        self.confirmation = Some((lock_version, false));
    }

    /// Whether a live answer would change anything but its version.
    pub fn awaits_live_answer(&self) -> bool {
        self.needs_live_read || self.confirmation.is_some_and(|(_, is_answered)| !is_answered)
    }

    pub fn note_live_answer(&mut self) {
        self.needs_live_read = false;
        self.confirmation.iter_mut().for_each(|(_, is_answered)| *is_answered = true);
    }

    pub fn set_listed(&mut self) {
        self.was_listed = true;
    }

    pub fn admit(&mut self) {
        self.admitted = true;
    }

    pub fn set_failing(&mut self, failing: bool) {
        self.failing = failing;
    }

    pub fn set_surplus(&mut self) {
        self.surplus = true;
    }

    pub fn set_needs_live_read(&mut self, needed: bool) {
        self.needs_live_read = needed && self.claim.is_queued();
    }

    pub fn cover(&mut self, coverage: Coverage) {
        self.covered = Some(coverage);
    }

    /// While the API server is away no waiter can renew, so that time is not held against it.
    pub fn forgive_outage(&mut self, now: Now) {
        if self.claim.is_queued() {
            self.since_renewal = Stopwatch::start(now);
        }
    }
}
