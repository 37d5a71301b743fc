//! Bounds how many claims that were never granted one lock keeps for people to read.

use std::collections::BTreeSet;

use super::claim::KnownClaim;
use crate::api::Origin;

const KEPT: usize = 100;

/// The newest such claims, by arrival and UID.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Refusals(BTreeSet<(u64, String)>);

impl Refusals {
    /// Takes news of a claim, and gives the UID of the one that is now surplus.
    pub fn note(&mut self, known: &KnownClaim) -> Option<String> {
        let claim = known.claim();
        if claim.is_final() && claim.status.token.is_none() && claim.origin == Origin::User && !known.is_surplus {
            self.0.insert(key(known));
        }
        if self.0.len() > KEPT { self.0.pop_first().map(|(_, uid)| uid) } else { None }
    }

    pub fn remove(&mut self, known: &KnownClaim) {
        self.0.remove(&key(known));
    }
}

fn key(known: &KnownClaim) -> (u64, String) {
    (known.place().arrival, known.uid().to_owned())
}
