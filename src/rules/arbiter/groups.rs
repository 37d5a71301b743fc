//! The waiters of each group of `supersede`, in order of arrival.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
};

use super::known_claim::KnownClaim;
use crate::{api::Claim, rules::place::Arrival};

/// A namespace, and the text of `supersede`.
pub type Group = (String, String);

/// A re-entry is in no group.
pub fn group_of(claim: &Claim) -> Option<Group> {
    let name = claim.spec.supersede.as_ref().filter(|_| claim.spec.reenters.is_none())?;
    Some((claim.meta.namespace.clone(), name.clone()))
}

/// Invariant: no set is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Groups {
    waiters: BTreeMap<Group, BTreeSet<Arrival>>,
    /// Those among them that have `preempt`.
    preempting: BTreeMap<Group, BTreeSet<Arrival>>,
}

impl Groups {
    /// Leaves out a claim that is not queued.
    pub fn insert(&mut self, known: &KnownClaim) {
        let Some(group) = group_of(known.claim()).filter(|_| known.is_queued()) else { return };
        if known.claim().spec.preempt {
            self.preempting.entry(group.clone()).or_default().insert(known.place().arrival());
        }
        self.waiters.entry(group).or_default().insert(known.place().arrival());
    }

    pub fn remove(&mut self, known: &KnownClaim) {
        let Some(group) = group_of(known.claim()) else { return };
        for sets in [&mut self.waiters, &mut self.preempting] {
            if sets.get_mut(&group).is_some_and(|set| set.remove(&known.place().arrival()) && set.is_empty()) {
                sets.remove(&group);
            }
        }
    }

    /// The UID of the waiter of its group that arrived just before it.
    pub fn just_before(&self, known: &KnownClaim) -> Option<&str> {
        Some(self.waiters.get(&group_of(known.claim())?)?.range(..known.place().arrival()).next_back()?.uid())
    }

    /// The UIDs of the waiters of its group that arrived after it, newest first.
    pub fn after<'a>(&'a self, known: &KnownClaim) -> impl Iterator<Item = &'a str> + use<'a> {
        later_in(&self.waiters, known)
    }

    /// The same for those with `preempt`.
    pub fn preempting_after<'a>(&'a self, known: &KnownClaim) -> impl Iterator<Item = &'a str> + use<'a> {
        later_in(&self.preempting, known)
    }
}

fn later_in<'a>(
    sets: &'a BTreeMap<Group, BTreeSet<Arrival>>,
    known: &KnownClaim,
) -> impl Iterator<Item = &'a str> + use<'a> {
    let set = group_of(known.claim()).and_then(|group| sets.get(&group));
    let later = set.map(|set| set.range((Bound::Excluded(known.place().arrival()), Bound::Unbounded)));
    later.into_iter().flatten().rev().map(Arrival::uid)
}
