//! The claims to look at in the next poll. Only these cost time, so a long queue does not.

use std::collections::BTreeSet;

use super::{knowledge::Knowledge, known_claim::KnownClaim};
use crate::rules::Place;

/// Requests under way for one lock's claims. Waiters get only a part, so that a long queue never delays a grant.
const CLAIM_REQUESTS: usize = 24;
const WAITER_REQUESTS: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DueClaims {
    /// The UIDs of those that have a permit.
    holders: BTreeSet<String>,
    others: BTreeSet<Place>,
}

impl DueClaims {
    pub fn add(&mut self, known: &Knowledge, uid: &str) {
        let Some(subject) = known.claims.get(uid) else { return };
        let claim = subject.claim();
        if (claim.status.token.is_some() && !claim.is_final()) || known.lock.entry(uid).is_some() {
            self.holders.insert(uid.to_owned());
        } else {
            self.others.insert(subject.place().clone());
        }
    }

    pub fn remove(&mut self, claim: &KnownClaim) {
        self.holders.remove(claim.uid());
        self.others.remove(claim.place());
    }

    /// The UID of the most pressing claim for which there is room beside the requests in flight.
    pub fn pop(&mut self, in_flight: usize) -> Option<String> {
        // An emptied set keeps its memory, and most locks rest for most of the time.
        if self.holders.is_empty() && self.others.is_empty() {
            *self = Self::default();
        }
        let holder = if in_flight < CLAIM_REQUESTS { self.holders.pop_first() } else { None };
        holder.or_else(|| if in_flight < WAITER_REQUESTS { self.others.pop_first().map(|it| it.uid) } else { None })
    }
}
