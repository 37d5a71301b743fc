//! The requests about claims. Only those that are due cost time, so a long queue does not.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{failures, schedule::Schedule};
use crate::{
    api::ClaimPhase,
    rules::{
        Now, Place, Request, Target,
        arbiter::{
            decide::{
                Ahead, Plan,
                claim::{self, Step},
            },
            known::{Knowledge, KnownClaim},
        },
    },
};

/// Each kind of claim has its own number of requests under way, in each namespace. So neither a long queue nor one
/// namespace's failing claims delay a grant or another's answer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Lane {
    kind: Kind,
    namespace: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Kind {
    Holder,
    Waiter,
    Failing,
    Surplus,
    KeptForPeople,
}

impl Lane {
    fn of(known: &Knowledge, subject: &KnownClaim) -> Self {
        let claim = subject.claim();
        let has_permit =
            (claim.status.token.is_some() && !claim.is_final()) || known.lock.has_permit_for(subject.uid());
        let kind = if has_permit {
            Kind::Holder
        } else if subject.is_failing {
            Kind::Failing
        } else if subject.is_surplus {
            Kind::Surplus
        } else if subject.is_kept_for_people() {
            Kind::KeptForPeople
        } else {
            Kind::Waiter
        };
        Self { kind, namespace: claim.meta.namespace.clone() }
    }

    fn most_requests(&self) -> usize {
        match self.kind {
            Kind::Holder => 24,
            Kind::Waiter | Kind::Failing => 8,
            Kind::Surplus | Kind::KeptForPeople => 2,
        }
    }
}

/// Invariants: no lane is empty, and each place is that of a known claim.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DueClaims(BTreeMap<Lane, BTreeSet<Place>>);

impl DueClaims {
    pub fn add(&mut self, known: &Knowledge, uid: &str) {
        if let Some(subject) = known.claims.get(uid) {
            self.0.entry(Lane::of(known, subject)).or_default().insert(subject.place().clone());
        }
    }

    pub fn remove(&mut self, claim: &KnownClaim) {
        self.0.retain(|_, places| {
            places.remove(claim.place());
            !places.is_empty()
        });
    }

    /// Whether a claim that has a permit is due.
    pub fn has_holder(&self) -> bool {
        self.0.keys().next().is_some_and(|lane| lane.kind == Kind::Holder)
    }

    /// Says whether a claim waits for a live read of the lock.
    pub fn poll(
        &mut self,
        known: &mut Knowledge,
        ahead: &dyn Ahead,
        plan: &Plan,
        schedule: &mut Schedule,
        now: Now,
    ) -> bool {
        plan.concerned().for_each(|uid| self.add(known, uid));
        let mut in_flight = BTreeMap::new();
        for subject in schedule.claims_in_flight().filter_map(|uid| known.claims.get(uid)) {
            *in_flight.entry(Lane::of(known, subject)).or_default() += 1;
        }
        let (mut postponed, mut needs_fresh_lock) = (Vec::new(), false);
        while let Some(uid) = self.pop(&in_flight) {
            let target = Target::Claim(uid.clone());
            let Some(subject) = known.claims.get(&uid).filter(|_| schedule.is_free(&target)) else { continue };
            let (step, alarm) = claim::decide(known, ahead, plan, subject, now);
            schedule.set_alarm(&target, alarm);
            let (claim, age) = (Arc::clone(subject.claim()), subject.since_creation.elapsed(now));
            let lane = Lane::of(known, subject);
            let request = match step {
                Step::Rest => {
                    failures::forget(known, schedule, &target);
                    continue;
                }
                Step::Postpone | Step::ReadLock => {
                    needs_fresh_lock |= matches!(step, Step::ReadLock);
                    postponed.push(uid);
                    continue;
                }
                Step::Read => {
                    Request::ReadClaim { namespace: claim.meta.namespace.clone(), name: claim.meta.name.clone() }
                }
                Step::Delete => Request::DeleteClaim(claim),
                Step::Write(status) => {
                    if status.phase == Some(ClaimPhase::Waiting) {
                        known.claims.change(&uid, |claim| claim.is_admitted = true);
                    }
                    Request::WriteClaim { claim, status: *status, age }
                }
            };
            *in_flight.entry(lane).or_default() += usize::from(schedule.send(target, request));
        }
        postponed.iter().for_each(|uid| self.add(known, uid));
        // These changes are the poll's own notes, and no news.
        known.claims.take_changed();
        needs_fresh_lock
    }

    pub fn assert_invariants(&self, known: &Knowledge) {
        let is_taken = |place: &Place| known.claims.get(&place.uid).is_some_and(|it| it.place() == place);
        assert!(self.0.values().all(|lane| !lane.is_empty() && lane.iter().all(is_taken)), "due in vain: {self:?}");
    }

    /// The UID of the most pressing claim whose lane has room beside its requests in flight.
    fn pop(&mut self, in_flight: &BTreeMap<Lane, usize>) -> Option<String> {
        // An emptied map keeps its memory, and most locks rest for most of the time.
        if self.0.is_empty() {
            *self = Self::default();
        }
        let has_room = |lane: &Lane| in_flight.get(lane).is_none_or(|count| *count < lane.most_requests());
        let (lane, places) = self.0.iter_mut().find(|(lane, _)| has_room(lane))?;
        let place = places.pop_first()?;
        if places.is_empty() {
            let lane = lane.clone();
            self.0.remove(&lane);
        }
        Some(place.uid)
    }
}
