//! The operator's state machine for one lock. It is told facts, and asks for requests.
//!
//! A grant is written to the lock first, then to the claim. An end is written to the claim first, then to the lock.
//! Each write is a compare-and-swap, so stale knowledge can lose a swap but not break exclusion.
//!
//! Its floors, each of which imports only those before it: [`known`], [`decide`], [`send`], [`ahead`], [`inputs`].

mod ahead;
mod decide;
mod inputs;
mod known;
mod send;

use std::{sync::Arc, time::Duration};

use self::{
    ahead::GrantsAhead,
    decide::{Ahead, admission, lock, standoff::Standoff},
    inputs::{Inputs, due},
    known::{Knowledge, KnownClaim},
    send::Sender,
};
use crate::{
    api::Lock,
    rules::{Answer, Fact, LockId, Now, Request, Settings, Target, Urgency, Why},
};

/// Decides everything about one lock.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Arbiter {
    known: Knowledge,
    sender: Sender,
    ahead: GrantsAhead,
}

/// What one lock adds to the operator's gauges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// Whether the lock object exists.
    pub exists: bool,
    /// Whether its `Ready` condition asks for a person.
    pub not_ready: bool,
    /// Its live holders.
    pub holders: usize,
    /// Its waiters.
    pub waiters: usize,
    /// How long the oldest has waited.
    pub longest_wait: Duration,
    /// How long the oldest claim with no phase has waited for one.
    pub longest_unanswered: Duration,
}

impl Arbiter {
    /// One that knows nothing yet. Tell it every listed object before the first [`poll`](Self::poll).
    pub fn new(id: LockId, settings: Arc<Settings>) -> Self {
        Self { known: Knowledge { id, settings, ..Knowledge::default() }, ..Self::default() }
    }

    /// Takes settings that differ from the earlier ones only in what the operator has found out about the cluster.
    pub fn reconfigure(&mut self, settings: Arc<Settings>) {
        self.known.settings = settings;
    }

    /// Takes what a watch shows.
    pub fn observe(&mut self, fact: Fact, now: Now) {
        self.take(now, |inputs| inputs.observe(fact));
    }

    /// Takes the answer to the request about `target`.
    pub fn answer(&mut self, target: &Target, answer: Answer, now: Now) {
        self.take(now, |inputs| inputs.answer(target, answer));
    }

    /// Takes what [`Waits`](super::Waits) has found out about a waiter.
    pub fn refuse(&mut self, uid: &str, why: Why, now: Now) {
        self.take(now, |inputs| inputs.known.claims.change(uid, |waiter| waiter.verdict = Some(Box::new(why))));
    }

    /// The API server is back after an outage, in which no request got through and no waiter could renew.
    pub fn note_outage_over(&mut self, now: Now) {
        self.take(now, |inputs| inputs.note_outage_over());
    }

    /// The requests to send now. Each must get one [`answer`](Self::answer).
    pub fn poll(&mut self, now: Now) -> Vec<(Target, Request)> {
        let Self { known, sender, ahead } = self;
        while let Some(target) = sender.schedule.pop_due(now.mono) {
            due::target(known, sender, &target);
        }
        due::after_changes(known, sender);
        if known.stored_lock().is_some_and(|lock| known.settings.leaves_alone(lock)) {
            return Vec::new();
        }
        known.claims.sort(known.claims.unsorted().map(|waiter| admission::standing(known, waiter.claim())).collect());
        ahead.note_time(known, now);
        let plan = lock::plan(known, ahead, |target| sender.schedule.is_paused(&target), now);
        let requests = sender.poll(known, ahead, &plan, now);
        ahead.note_requests(known, &plan, &requests);
        requests
    }

    /// How pressing the request about `target` is now.
    pub fn urgency(&self, target: &Target, now: Now) -> Urgency {
        self.sender.urgency(&self.known, &self.ahead, target, now)
    }

    /// Call it in place of a poll while another operator decides. It drops what only a poll would end.
    pub fn stand_by(&mut self) {
        self.ahead.stand_by();
    }

    /// When to poll again if nothing else happens, on the monotonic clock.
    pub fn next_wake(&self) -> Option<Duration> {
        self.sender.schedule.next_alarm()
    }

    /// Whether it knows nothing worth keeping, and awaits no answer.
    pub fn is_empty(&self) -> bool {
        let Knowledge { lock, claims, lifelines, key, .. } = &self.known;
        let is_busy = self.sender.schedule.count_in_flight(|_| true) > 0 || !self.ahead.is_empty();
        lock.get().is_none() && claims.is_empty() && lifelines.pods.is_empty() && !key.is_ours() && !is_busy
    }

    /// The lock, as far as it knows.
    pub fn lock(&self) -> Option<&Arc<Lock>> {
        self.known.lock.get()
    }

    /// The UIDs of the claims of which it expects to hear more.
    pub fn claim_uids(&self) -> impl Iterator<Item = &str> {
        self.known.claims.all().map(KnownClaim::uid).chain(self.ahead.ended_unwatched.iter().map(String::as_str))
    }

    /// Whether this claim holds, and no lock would tell the history if it were deleted now.
    pub fn is_unrecorded(&self, uid: &str) -> bool {
        let awaits_entry = self.known.claims.get(uid).is_some_and(|it| self.ahead.awaits_entry(&self.known, it));
        awaits_entry && !self.sender.lock.is_adding_entry()
    }

    /// Counts for metrics.
    pub fn census(&self, now: Now) -> Census {
        let Knowledge { lock, claims, .. } = &self.known;
        let age = |waiter: &KnownClaim| waiter.since_creation.elapsed(now);
        let unlisted = self.ahead.awaiting_entry(&self.known).count().saturating_sub(lock.entries().len());
        Census {
            exists: lock.get().is_some(),
            not_ready: lock.get().and_then(|lock| lock.status.needing_person()).is_some(),
            holders: lock.entries().iter().filter(|entry| entry.ended.is_none()).count() + unlisted,
            waiters: claims.admitted(),
            longest_wait: claims.queue().map(age).max().unwrap_or_default(),
            longest_unanswered: claims
                .queue()
                .filter(|it| it.claim().status.phase.is_none())
                .map(age)
                .max()
                .unwrap_or_default(),
        }
    }

    /// Panics unless each part keeps the invariants that it states. For tests: it walks every claim.
    pub fn assert_invariants(&self) {
        self.sender.schedule.assert_invariants();
        self.known.lock.assert_invariants();
        self.known.claims.assert_invariants();
        admission::assert_queue_is_sorted(&self.known);
        self.ahead.assert_invariants(&self.known);
        self.sender.claims.assert_invariants(&self.known);
        self.sender.pods.assert_invariants(&self.known.lifelines.pods);
        self.known.lifelines.pods.assert_invariants(&self.known.id);
        self.known.key.assert_invariants(self.sender.schedule.is_in_flight(&Target::Key));
    }

    /// Panics if it is at rest, and a look at every claim and Pod would do more than reword why one waits. For tests.
    pub fn assert_nothing_is_overlooked(&self, now: Now) {
        if self.sender.schedule.is_at_rest() {
            let mut thorough = self.clone();
            due::everything(&mut thorough.known, &mut thorough.sender);
            let mut needed = thorough.poll(now);
            needed.retain(|(_, request)| !due::only_rewords(request));
            assert!(needed.is_empty() || needed == self.clone().poll(now), "news has not made this due: {needed:#?}");
        }
    }

    /// Whether a waiter names other holds.
    pub fn has_enclosed_waiter(&self) -> bool {
        self.known.claims.enclosed().next().is_some()
    }

    pub(super) fn standoff(&self) -> Standoff<'_> {
        Standoff { known: &self.known }
    }

    fn take(&mut self, now: Now, input: impl FnOnce(&mut Inputs<'_>)) {
        let Self { known, sender, ahead } = self;
        input(&mut Inputs { known, sender, ahead, now });
        due::after_changes(known, sender);
    }
}
