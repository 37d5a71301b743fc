//! The claims to look at in the next poll. Only these cost time, so a long queue does not.

use std::collections::BTreeSet;

use super::{knowledge::Knowledge, known_claim::KnownClaim};
use crate::rules::Place;

/// Requests under way for one lock's claims. Waiters get only a part, so that a long queue never delays a grant.
const CLAIM_REQUESTS: usize = 24;
const WAITER_REQUESTS: usize = 8;
/// Removals may wait long for their turn, so they are counted apart.
const REMOVALS: usize = 2;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DueClaims {
    /// The UIDs of those that have a permit.
    holders: BTreeSet<String>,
    others: BTreeSet<Place>,
    /// The UIDs of those that are only kept for people.
    ended: BTreeSet<String>,
}

/// The requests about one lock's claims that are under way.
pub struct InFlight {
    pub removals: usize,
    pub others: usize,
}

impl DueClaims {
    pub fn add(&mut self, known: &Knowledge, uid: &str) {
        let Some(subject) = known.claims.get(uid) else { return };
        let claim = subject.claim();
        if (claim.status.token.is_some() && !claim.is_final()) || known.lock.entry(uid).is_some() {
            self.holders.insert(uid.to_owned());
        } else if subject.is_kept_for_people() {
            self.ended.insert(uid.to_owned());
        } else {
            self.others.insert(subject.place().clone());
        }
    }

    pub fn remove(&mut self, claim: &KnownClaim) {
        self.holders.remove(claim.uid());
        self.others.remove(claim.place());
        self.ended.remove(claim.uid());
    }

    /// The UID of the most pressing claim for which there is room beside the requests in flight.
    pub fn pop(&mut self, in_flight: &InFlight) -> Option<String> {
        // An emptied set keeps its memory, and most locks rest for most of the time.
        if self.holders.is_empty() && self.others.is_empty() && self.ended.is_empty() {
            *self = Self::default();
        }
        if in_flight.others < CLAIM_REQUESTS && !self.holders.is_empty() {
            self.holders.pop_first()
        } else if in_flight.others < WAITER_REQUESTS && !self.others.is_empty() {
            self.others.pop_first().map(|place| place.uid)
        } else if in_flight.removals < REMOVALS {
            self.ended.pop_first()
        } else {
            None
        }
    }
}
