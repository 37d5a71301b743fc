//! The waiters of each group of `supersede`, in order of arrival and of `sequence`.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound::{Excluded, Unbounded},
};

use super::claim::KnownClaim;
use crate::{api::Claim, rules::place::Arrival};

/// A namespace, and the text of `supersede`.
pub type Group = (String, String);

/// A re-entry is in no group.
pub fn group_of(claim: &Claim) -> Option<Group> {
    let name = claim.spec.supersede.as_ref().filter(|_| claim.spec.reenters.is_none())?;
    Some((claim.meta.namespace.clone(), name.clone()))
}

/// Invariant: no group is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Groups(BTreeMap<Group, Waiters>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Waiters {
    all: BTreeSet<Arrival>,
    unnumbered: BTreeSet<Arrival>,
    numbered: BTreeSet<(u64, Arrival)>,
    preempting: BTreeSet<Arrival>,
}

impl Groups {
    /// Leaves out a claim that is not queued.
    pub fn insert(&mut self, known: &KnownClaim) {
        let Some(group) = group_of(known.claim()).filter(|_| known.is_queued()) else { return };
        let (waiters, spec, arrival) = (self.0.entry(group).or_default(), &known.claim().spec, known.place().arrival());
        match spec.sequence {
            Some(number) => waiters.numbered.insert((number, arrival.clone())),
            None => waiters.unnumbered.insert(arrival.clone()),
        };
        waiters.preempting.extend(spec.preempt.then(|| arrival.clone()));
        waiters.all.insert(arrival);
    }

    pub fn remove(&mut self, known: &KnownClaim) {
        let Some(group) = group_of(known.claim()) else { return };
        let (Some(waiters), arrival) = (self.0.get_mut(&group), known.place().arrival()) else { return };
        for set in [&mut waiters.all, &mut waiters.unnumbered, &mut waiters.preempting] {
            set.remove(&arrival);
        }
        waiters.numbered.remove(&(known.claim().spec.sequence.unwrap_or_default(), arrival));
        if waiters.all.is_empty() {
            self.0.remove(&group);
        }
    }

    /// The UIDs of the waiters of its group that have a higher number, highest first.
    pub fn higher<'a>(&'a self, known: &KnownClaim) -> impl Iterator<Item = &'a str> + use<'a> {
        let range = |(waiters, number): (&'a Waiters, u64)| {
            waiters.numbered.range((number.saturating_add(1), Arrival::FIRST)..)
        };
        self.of(known).zip(known.claim().spec.sequence).into_iter().flat_map(range).rev().map(|(_, it)| it.uid())
    }

    /// The same for those that arrived after it and go by that, newest first.
    pub fn later<'a>(&'a self, known: &KnownClaim) -> impl Iterator<Item = &'a str> + use<'a> {
        after(self.by_arrival(known), known)
    }

    /// The same for all with `preempt` that arrived after it.
    pub fn preempting_after<'a>(&'a self, known: &KnownClaim) -> impl Iterator<Item = &'a str> + use<'a> {
        after(self.of(known).map(|waiters| &waiters.preempting), known)
    }

    /// The nearest of the waiters that it is newer than: one by arrival, and one by number.
    pub fn just_older<'a>(&'a self, known: &KnownClaim) -> impl Iterator<Item = &'a str> + use<'a> {
        let earlier = self.by_arrival(known).and_then(|set| set.range(..known.place().arrival()).next_back());
        earlier.into_iter().chain(self.numbered_below(known, Arrival::FIRST)).map(Arrival::uid)
    }

    /// Those, and the one before it in each order. News of one claim reaches all older ones from neighbour to neighbour.
    pub fn neighbours<'a>(&'a self, known: &KnownClaim) -> impl Iterator<Item = &'a str> + use<'a> {
        let earlier = self.of(known).and_then(|waiters| waiters.all.range(..known.place().arrival()).next_back());
        let before = earlier.into_iter().chain(self.numbered_below(known, known.place().arrival()));
        before.map(Arrival::uid).chain(self.just_older(known))
    }

    fn numbered_below(&self, known: &KnownClaim, arrival: Arrival) -> Option<&Arrival> {
        Some(&self.of(known)?.numbered.range(..(known.claim().spec.sequence?, arrival)).next_back()?.1)
    }

    /// Two claims go by arrival unless both have a number.
    fn by_arrival(&self, known: &KnownClaim) -> Option<&BTreeSet<Arrival>> {
        self.of(known).map(|it| if known.claim().spec.sequence.is_some() { &it.unnumbered } else { &it.all })
    }

    fn of(&self, known: &KnownClaim) -> Option<&Waiters> {
        self.0.get(&group_of(known.claim())?)
    }
}

fn after<'a>(set: Option<&'a BTreeSet<Arrival>>, known: &KnownClaim) -> impl Iterator<Item = &'a str> + use<'a> {
    set.map(|set| set.range((Excluded(known.place().arrival()), Unbounded)))
        .into_iter()
        .flatten()
        .rev()
        .map(Arrival::uid)
}
