//! The operator's state machine for one lock. It is told facts, and asks for requests.
//!
//! A grant is written to the lock first, then to the claim. An end is written to the claim first, then to the lock.
//! Each write is a compare-and-swap, so stale knowledge can lose a swap but not break exclusion.
//! `ahead` has the two cases in which a grant goes to the claim first.

mod admission;
mod ahead;
mod backoff;
mod claim_step;
mod due_claims;
mod freeze;
mod groups;
mod inputs;
mod key;
mod knowledge;
mod known_claim;
mod known_claims;
mod known_keys;
mod known_lock;
mod known_namespaces;
mod known_offset;
mod lifeline;
mod lock_plan;
mod lock_writer;
mod newest;
mod once;
mod pool;
mod queue;
mod recovery;
mod refusals;
mod room;
mod schedule;
mod sequence;
mod standoff;
mod terms;
mod urgency;
mod usage;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use self::{
    ahead::lone,
    claim_step::Step,
    due_claims::{DueClaims, Lane},
    inputs::Inputs,
    key::state::KeyStep,
    knowledge::Knowledge,
    known_claim::KnownClaim,
    lifeline::gate::Gate,
    lock_plan::Plan,
    lock_writer::LockWriter,
    schedule::Schedule,
};
use super::{Answer, Fact, LockId, Now, Request, Settings, Target, settings::Why, time::next_timer};
use crate::api::{ClaimPhase, DistributedLockSpec, Lock};

/// Decides everything about one lock.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Arbiter {
    known: Knowledge,
    due: DueClaims,
    writer: LockWriter,
    schedule: Schedule,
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
        let (due, writer, schedule) = Default::default();
        Self { known: Knowledge::new(id, settings), due, writer, schedule }
    }

    /// Takes settings that differ from the earlier ones only in what the operator has found out about the cluster.
    pub fn reconfigure(&mut self, settings: Arc<Settings>) {
        self.known.settings = settings;
    }

    /// Takes what a watch shows.
    pub fn observe(&mut self, fact: Fact, now: Now) {
        self.inputs(now).observe(fact);
    }

    /// Takes the answer to the request about `target`.
    pub fn answer(&mut self, target: &Target, answer: Answer, now: Now) {
        if *target == Target::Lock {
            self.writer.note_answer();
        }
        self.inputs(now).answer(target, answer);
    }

    /// Takes what [`Waits`](super::Waits) has found out about a waiter.
    pub fn refuse(&mut self, uid: &str, why: Why, now: Now) {
        self.inputs(now).take_verdict(uid, why);
    }

    /// The API server is back after an outage, in which no request got through and no waiter could renew.
    pub fn note_outage_over(&mut self, now: Now) {
        self.inputs(now).note_outage_over();
    }

    /// The requests to send now. Each must get one [`answer`](Self::answer).
    pub fn poll(&mut self, now: Now) -> Vec<(Target, Request)> {
        while let Some(target) = self.schedule.pop_due(now.mono) {
            self.inputs(now).mark_due(&target);
        }
        if self.known.stored_lock().is_some_and(|lock| self.known.settings.leaves_alone(lock)) {
            return Vec::new();
        }
        admission::sort_queue(&mut self.known);
        self.known.recent_use = self.known.recent_use.updated(&self.known, now);
        let plan = lock_plan::plan(&self.known, &self.schedule, now);
        self.poll_lock(&plan, now);
        self.read_unknown_claims();
        self.poll_memory(&plan, now);
        if let Some(lock) = freeze::needing_search(&self.known, now) {
            self.schedule.send(Target::LoneClaims(lock.meta.uid.clone()), Request::FindLoneClaim);
        }
        if let Some(lock) = self.known.stored_lock() {
            self.known.lifelines.holder.poll(lock, &plan.status, &mut self.schedule);
        }
        self.poll_claims(&plan, now);
        self.poll_key(now);
        let Knowledge { id, lock, claims, lifelines, .. } = &mut self.known;
        lifelines.jobs.poll(lock.entries(), &plan.status.holders, &mut self.schedule, now);
        lifelines.pods.poll(Gate { id, lock, claims }, &plan.status.holders, &mut self.schedule, now);
        self.schedule.take_requests()
    }

    /// Call it in place of a poll while another operator decides. It drops what only a poll would end.
    pub fn stand_by(&mut self) {
        self.known.recent_use = lone::RecentUse::default();
    }

    /// When to poll again if nothing else happens, on the monotonic clock.
    pub fn next_wake(&self) -> Option<Duration> {
        self.schedule.next_alarm()
    }

    /// Whether it knows nothing worth keeping, and awaits no answer.
    pub fn is_empty(&self) -> bool {
        let Knowledge { lock, claims, lifelines, key, recent_use, .. } = &self.known;
        let is_busy = self.schedule.count_in_flight(|_| true) > 0 || recent_use.until().is_some();
        lock.get().is_none() && claims.is_empty() && lifelines.pods.is_empty() && !key.is_ours() && !is_busy
    }

    /// The lock, as far as it knows.
    pub fn lock(&self) -> Option<&Arc<Lock>> {
        self.known.lock.get()
    }

    /// The UIDs of the claims of which it expects to hear more.
    pub fn claim_uids(&self) -> impl Iterator<Item = &str> {
        self.known.claims.all().map(KnownClaim::uid).chain(self.known.claims.ended_unwatched())
    }

    /// Whether this claim holds, and no lock would tell the history if it were deleted now.
    pub fn is_unrecorded(&self, uid: &str) -> bool {
        let awaits_entry = self.known.claims.get(uid).is_some_and(|it| ahead::awaits_entry(&self.known, it));
        awaits_entry && !self.writer.is_adding_entry()
    }

    /// Counts for metrics.
    pub fn census(&self, now: Now) -> Census {
        let Knowledge { lock, claims, .. } = &self.known;
        let age = |waiter: &KnownClaim| waiter.since_creation().elapsed(now);
        let unlisted = ahead::awaiting_entry(&self.known).count().saturating_sub(lock.entries().len());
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
        self.schedule.assert_invariants();
        self.known.lock.assert_invariants();
        self.known.claims.assert_invariants();
        admission::assert_queue_is_sorted(&self.known);
        self.known.lifelines.pods.assert_invariants(&self.known.id);
        self.known.key.assert_invariants(self.schedule.is_in_flight(&Target::Key));
    }

    fn inputs(&mut self, now: Now) -> Inputs<'_> {
        Inputs { known: &mut self.known, due: &mut self.due, schedule: &mut self.schedule, now }
    }

    fn poll_lock(&mut self, plan: &Plan, now: Now) {
        let write = self.writer.next_write(&self.known, &plan.status, now).or_else(|| self.creation(now));
        // A lock's first status can wait for its first grant.
        let write = write.filter(|write| {
            !plan.awaits_read || !matches!(write, Request::WriteLock { lock, .. } if lock.status.phase.is_none())
        });
        // With nothing left to write, a read shows whether the last failure still stands.
        if let Some(request) = write.or_else(|| self.known.lock.failure().map(|_| Request::ReadLock)) {
            self.send_about_lock(request);
        }
        let timers = [
            self.writer.next_timer(now),
            lock_plan::next_change(&self.known, now),
            lone::next_change(&self.known),
            self.known.recent_use.until(),
        ];
        self.schedule.set_alarm(&Target::Lock, next_timer(now.mono, timers));
    }

    /// Creates a missing lock for the first claim that needs it.
    fn creation(&mut self, now: Now) -> Option<Request> {
        let known = &mut self.known;
        if known.lock.get().is_some() {
            return None;
        }
        let creator = Arc::clone(lone::needing_lock(known, now)?.claim());
        known.lock.note_creation_for(&creator.meta.uid);
        let backend = known.settings.backend_for_new_lock(&known.id.namespace, &creator.spec.lock);
        Some(Request::CreateLock(DistributedLockSpec { backend, ..DistributedLockSpec::default() }))
    }

    fn send_about_lock(&mut self, request: Request) {
        if self.schedule.is_free(&Target::Lock) {
            self.known.lock.note_request();
            self.known.key.note_lock_request(&request);
            self.writer.note_request(&request);
            self.schedule.send(Target::Lock, request);
        }
    }

    fn read_unknown_claims(&mut self) {
        for claim in self.known.unknown_claims() {
            let read = Request::ReadClaim { namespace: claim.namespace.to_owned(), name: claim.name.to_owned() };
            self.schedule.send(Target::Claim(claim.uid.to_owned()), read);
        }
    }

    /// Asks for what is kept outside the lock: the token offset, done keys, the numbers of groups, and the fate of namespaces.
    fn poll_memory(&mut self, plan: &Plan, now: Now) {
        if let Some(uid) = lone::needing_offset(&self.known).map(str::to_owned)
            && self.schedule.send(Target::Offset, Request::ReadOffset)
        {
            self.known.offset.note_request(&uid);
        }
        let Knowledge { lock, claims, keys, sequences, namespaces, .. } = &mut self.known;
        let lock = lock.get().map(Arc::as_ref);
        for key in &plan.to_recall {
            if !keys.is_reading(key) {
                keys.want(key, claims);
            }
        }
        keys.poll(lock, claims, &mut self.schedule);
        sequences.poll(plan.to_compare.as_ref(), (lock, claims), &mut self.schedule, now);
        let remembers = lock.is_some_and(|lock| lock_writer::remembers(lock, &plan.status, now));
        namespaces.poll(lock, claims, remembers, &mut self.schedule);
    }

    fn poll_claims(&mut self, plan: &Plan, now: Now) {
        let planned = plan.refused.keys().chain(&plan.to_answer).chain(&plan.to_confirm);
        let planned = planned.chain(plan.ahead.iter().map(|entry| &entry.uid));
        planned.for_each(|uid| self.due.add(&self.known, uid));
        let mut in_flight = BTreeMap::new();
        for subject in self.schedule.claims_in_flight().filter_map(|uid| self.known.claims.get(uid)) {
            *in_flight.entry(Lane::of(&self.known, subject)).or_default() += 1;
        }
        let (mut postponed, mut needs_fresh_lock) = (Vec::new(), false);
        while let Some(uid) = self.due.pop(&in_flight) {
            let target = Target::Claim(uid.clone());
            let Some(subject) = self.known.claims.get(&uid).filter(|_| self.schedule.is_free(&target)) else {
                continue;
            };
            let (step, alarm) = claim_step::decide(&self.known, plan, subject, now);
            self.schedule.set_alarm(&target, alarm);
            let (claim, age) = (Arc::clone(subject.claim()), subject.since_creation().elapsed(now));
            let lane = Lane::of(&self.known, subject);
            let request = match step {
                Step::Rest => {
                    self.inputs(now).forget_failures(&target);
                    continue;
                }
                Step::Postpone | Step::ReadLock => {
                    needs_fresh_lock |= matches!(step, Step::ReadLock);
                    postponed.push(uid);
                    continue;
                }
                Step::Read => {
                    if let Some(lock) = self.known.lock.get().filter(|_| plan.to_confirm.contains(&uid)) {
                        let version = lock.meta.version;
                        self.known.claims.change(&uid, |claim| claim.note_confirming(version));
                    }
                    Request::ReadClaim { namespace: claim.meta.namespace.clone(), name: claim.meta.name.clone() }
                }
                Step::Delete => Request::DeleteClaim(claim),
                Step::Write(status) => {
                    if status.phase == Some(ClaimPhase::Waiting) {
                        self.known.claims.change(&uid, KnownClaim::admit);
                    }
                    Request::WriteClaim { claim, status: *status, age }
                }
            };
            *in_flight.entry(lane).or_default() += usize::from(self.schedule.send(target, request));
        }
        postponed.iter().for_each(|uid| self.due.add(&self.known, uid));
        if needs_fresh_lock {
            self.send_about_lock(Request::ReadLock);
        }
    }

    fn poll_key(&mut self, now: Now) {
        let Knowledge { lock, claims, key, settings, .. } = &mut self.known;
        let lock = lock.get().map(Arc::as_ref);
        if !self.schedule.is_free(&Target::Key) || lock.is_some_and(|lock| lock.fault.is_some()) {
            return;
        }
        let step = key.poll(lock, claims, settings, now);
        self.schedule.set_alarm(&Target::Key, next_timer(now.mono, [key.next_call_at()]));
        match step {
            Some(KeyStep::Send(request)) => _ = self.schedule.send(Target::Key, request),
            Some(KeyStep::ReadLock) => self.send_about_lock(Request::ReadLock),
            None => {}
        }
    }
}
