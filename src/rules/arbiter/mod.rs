//! One operator's mind about one lock. It is told facts, and asks for requests.
//!
//! A claim enters by the lock and leaves by the claim. A grant is one swap of the lock's status, and
//! only then is the claim marked Held. An end is a swap of the claim, and only when the claim is final
//! or gone does its entry leave the lock. So stale knowledge can lose a swap, but not break exclusion.

mod admission;
mod agenda;
mod claims;
mod ending;
mod gate;
mod granting;
mod holder;
mod key;
mod observe;
mod plan;
mod record;
mod settle;
mod summary;
mod waiting;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use self::{agenda::Agenda, claims::Claims, gate::TrackedPod, key::Tenure, plan::Plan, record::Record, settle::Step};
use super::{LockId, Now, Place, Request, Settings, Target, time::Timer};
use crate::api::{ClaimPhase, Lock, PodId};

/// Requests under way for one lock's holders. Waiters get fewer, so that a long queue never delays a grant.
const HOLDER_REQUESTS: usize = 16;
const WAITER_REQUESTS: usize = 8;

/// Decides everything about one lock.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Arbiter {
    id: LockId,
    settings: Arc<Settings>,
    record: Record,
    claims: Claims,
    pods: BTreeMap<PodId, Box<TrackedPod>>,
    tenure: Tenure,
    agenda: Agenda,
    /// Claims to look at that have an entry.
    due_holders: BTreeSet<String>,
    /// Other claims to look at, and those whose answer awaits the lock's.
    due_waiters: BTreeSet<Place>,
    due_pods: BTreeSet<PodId>,
    /// Gated Pods with no claim, oldest first.
    unfiled: BTreeSet<gate::Arrival>,
    /// The claim for which this operator created the lock.
    creator: Option<String>,
    /// Why the claim for `spec.holder` could not be filed.
    filing_trouble: Option<String>,
    idle_since: Option<Duration>,
    /// Since when the stored status has differed only in what may lag.
    lagging_since: Option<Duration>,
}

/// What one lock adds to the operator's gauges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// Whether the lock object exists.
    pub exists: bool,
    /// Whether its `Ready` condition is false.
    pub not_ready: bool,
    /// Its live holders.
    pub holders: usize,
    /// Its waiters.
    pub waiters: usize,
    /// How long the oldest has waited.
    pub longest_wait: Duration,
}

type Requests = Vec<(Target, Request)>;

impl Arbiter {
    /// One that knows nothing yet. Tell it every listed object before the first [`poll`](Self::poll).
    pub fn new(id: LockId, settings: Arc<Settings>) -> Self {
        Self {
            id,
            settings,
            record: Record::default(),
            claims: Claims::default(),
            pods: BTreeMap::new(),
            tenure: Tenure::default(),
            agenda: Agenda::default(),
            due_holders: BTreeSet::new(),
            due_waiters: BTreeSet::new(),
            due_pods: BTreeSet::new(),
            unfiled: BTreeSet::new(),
            creator: None,
            filing_trouble: None,
            idle_since: None,
            lagging_since: None,
        }
    }

    /// The requests to send now. Each must get one [`answer`](Self::answer).
    pub fn poll(&mut self, now: Now) -> Vec<(Target, Request)> {
        while let Some(target) = self.agenda.ring(now.mono) {
            self.touch(&target);
        }
        let mut requests = Requests::new();
        if self.record.lock().is_some_and(|lock| self.settings.leaves_alone(lock)) {
            return requests;
        }
        let mut timer = Timer::new(now);
        let plan = self.plan(&mut timer);
        self.tend_lock(&plan, &mut timer, &mut requests);
        self.agenda.set_alarm(&Target::Lock, timer.wake);
        self.read_unknown_claims(&mut requests);
        self.file_holder_claim(&plan, &mut requests);
        let claims_need_read = self.tend_claims(&plan, now, &mut requests);
        let key_needs_read = self.tend_key(now, &mut requests);
        self.tend_pods(now, &mut requests);
        if claims_need_read || key_needs_read {
            self.send(Target::Lock, Request::ReadLock, &mut requests);
        }
        requests
    }

    /// When to poll again if nothing else happens, on the monotonic clock.
    pub fn next_wake(&self) -> Option<Duration> {
        self.agenda.next_alarm()
    }

    /// Whether it knows nothing worth keeping, and awaits no answer.
    pub fn is_empty(&self) -> bool {
        self.record.lock().is_none()
            && self.claims.is_empty()
            && self.pods.is_empty()
            && !self.tenure.has_key()
            && self.agenda.in_flight().next().is_none()
    }

    /// The lock, as far as it knows.
    pub fn lock(&self) -> Option<&Arc<Lock>> {
        self.record.lock()
    }

    /// The UIDs of the claims that it knows.
    pub fn claim_uids(&self) -> impl Iterator<Item = &str> {
        self.claims.all().map(claims::Tracked::uid)
    }

    /// Counts for metrics.
    pub fn census(&self, now: Now) -> Census {
        let lock = self.record.lock();
        Census {
            exists: lock.is_some(),
            not_ready: lock.and_then(|lock| lock.status.ready()).is_some_and(|ready| !ready.holds()),
            holders: self.record.entries().iter().filter(|entry| entry.ended.is_none()).count(),
            waiters: self.claims.admitted(),
            longest_wait: self.claims.queue().map(|waiter| waiter.age.elapsed(now)).max().unwrap_or_default(),
        }
    }

    /// Sends the request unless its target is taken. Its answer or alarm then brings another poll.
    fn send(&mut self, target: Target, request: Request, requests: &mut Requests) -> bool {
        let free = self.agenda.is_free(&target);
        if free {
            if target == Target::Lock {
                self.record.begin_check();
                self.tenure.begin_check();
                self.tenure.note_request(&request);
            }
            self.agenda.begin(target.clone());
            requests.push((target, request));
        }
        free
    }

    /// Notes that the target needs another look. The lock and its key get one at every poll.
    fn touch(&mut self, target: &Target) {
        match target {
            Target::Claim(uid) => self.touch_claim(uid),
            Target::Pod(pod) | Target::PodClaim(pod) => self.touch_pod(pod),
            Target::Lock | Target::Key | Target::HolderClaim(_) => {}
        }
    }

    fn touch_claim(&mut self, uid: &str) {
        let Some(tracked) = self.claims.get(uid) else { return };
        if tracked.claim.status.token.is_some() && !tracked.claim.is_final() || self.record.entry(uid).is_some() {
            self.due_holders.insert(uid.to_owned());
        } else {
            self.due_waiters.insert(tracked.place.clone());
        }
    }

    /// Looks at the claims that are due, and says whether one needs a live read of the lock.
    fn tend_claims(&mut self, plan: &Plan, now: Now, requests: &mut Requests) -> bool {
        self.due_waiters.extend(plan.refused.keys().filter_map(|uid| Some(self.claims.get(uid)?.place.clone())));
        let mut busy = self.agenda.in_flight().filter(|target| matches!(target, Target::Claim(_))).count();
        let mut needs_read = false;
        let mut postponed = Vec::new();
        loop {
            let holder = if busy < HOLDER_REQUESTS + WAITER_REQUESTS { self.due_holders.pop_first() } else { None };
            let waiter = || if busy < WAITER_REQUESTS { self.due_waiters.pop_first().map(|it| it.uid) } else { None };
            let Some(uid) = holder.or_else(waiter) else { break };
            let target = Target::Claim(uid.clone());
            let Some(tracked) = self.claims.get(&uid).filter(|_| self.agenda.is_free(&target)) else { continue };
            let mut timer = Timer::new(now);
            let claim = Arc::clone(&tracked.claim);
            let request = match self.settle(tracked, plan, &mut timer) {
                Step::Rest => None,
                step @ (Step::Postpone | Step::CheckLock) => {
                    needs_read |= matches!(step, Step::CheckLock);
                    postponed.push(uid.clone());
                    None
                }
                Step::Read => {
                    Some(Request::ReadClaim { namespace: claim.meta.namespace.clone(), name: claim.meta.name.clone() })
                }
                Step::Delete => Some(Request::DeleteClaim(claim)),
                Step::Write(status) => {
                    let age = tracked.age.elapsed(now);
                    if status.phase == Some(ClaimPhase::Waiting) {
                        self.claims.change(&uid, |tracked| tracked.admitted = true);
                    }
                    Some(Request::WriteClaim { claim, status: *status, age })
                }
            };
            self.agenda.set_alarm(&target, timer.wake);
            if let Some(request) = request {
                busy += usize::from(self.send(target, request, requests));
            }
        }
        for uid in postponed {
            self.touch_claim(&uid);
        }
        needs_read
    }
}
