//! The claims to look at in the next poll. Only these cost time, so a long queue does not.

use std::collections::{BTreeMap, BTreeSet};

use super::{knowledge::Knowledge, known_claim::KnownClaim};
use crate::rules::Place;

/// Each kind of claim has its own number of requests under way, in each namespace. So neither a long queue nor one
/// namespace's failing claims delay a grant or another's answer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lane {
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
    pub fn of(known: &Knowledge, subject: &KnownClaim) -> Self {
        let claim = subject.claim();
        let has_permit = (claim.status.token.is_some() && !claim.is_final())
            || known.lock.entry(subject.uid()).is_some()
            || known.lock.is_successor(subject.uid());
        let kind = if has_permit {
            Kind::Holder
        } else if subject.is_failing() {
            Kind::Failing
        } else if subject.is_surplus() {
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

/// Invariant: no lane is empty.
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

    /// The UID of the most pressing claim whose lane has room beside its requests in flight.
    pub fn pop(&mut self, in_flight: &BTreeMap<Lane, usize>) -> Option<String> {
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
