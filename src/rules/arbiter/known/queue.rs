//! The order of one lock's waiters, with those that cannot be granted set aside, so that no poll walks past them.

use std::collections::BTreeSet;

use crate::rules::Place;

/// A waiter's prospects. They follow from its claim, its lifeline and the lock's policy, and not from the holders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It is granted when its turn comes.
    InLine,
    /// It waits for one item of a pool, and is looked at only while that is free.
    ForItem,
    /// It waits for the lock to get more permits, or for an item to be enabled.
    NeverFits,
    /// It is about to be refused or removed, or waits for the record of its override.
    Leaving,
}

/// Invariant: `unsorted`, `in_line`, `for_item` and `never_fit` are disjoint parts of `all`. The rest is leaving.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Queue {
    all: BTreeSet<Place>,
    /// Those whose standing may have changed since the last poll.
    unsorted: BTreeSet<Place>,
    in_line: BTreeSet<Place>,
    for_item: BTreeSet<Place>,
    never_fit: BTreeSet<Place>,
}

impl Queue {
    pub fn all(&self) -> &BTreeSet<Place> {
        &self.all
    }

    pub fn in_line(&self) -> &BTreeSet<Place> {
        &self.in_line
    }

    /// The first that is not leaving.
    pub fn first_staying(&self) -> Option<&Place> {
        [&self.in_line, &self.for_item, &self.never_fit].into_iter().filter_map(BTreeSet::first).min()
    }

    /// `None` while it is unsorted.
    pub fn standing(&self, place: &Place) -> Option<Standing> {
        match place {
            _ if self.unsorted.contains(place) => None,
            _ if self.in_line.contains(place) => Some(Standing::InLine),
            _ if self.for_item.contains(place) => Some(Standing::ForItem),
            _ if self.never_fit.contains(place) => Some(Standing::NeverFits),
            _ => Some(Standing::Leaving),
        }
    }

    pub fn insert(&mut self, place: Place) {
        self.all.insert(place.clone());
        self.unsort(place);
    }

    /// Says whether it was there.
    pub fn remove(&mut self, place: &Place) -> bool {
        for part in [&mut self.unsorted, &mut self.in_line, &mut self.for_item, &mut self.never_fit] {
            part.remove(place);
        }
        let was_there = self.all.remove(place);
        // An emptied set keeps its memory, and most locks have no waiter for most of the time.
        if self.all.is_empty() {
            *self = Self::default();
        }
        was_there
    }

    pub fn unsort(&mut self, place: Place) {
        if self.all.contains(&place) {
            self.in_line.remove(&place);
            self.for_item.remove(&place);
            self.never_fit.remove(&place);
            self.unsorted.insert(place);
        }
    }

    pub fn unsort_all(&mut self) {
        self.unsorted.clone_from(&self.all);
        self.in_line.clear();
        self.for_item.clear();
        self.never_fit.clear();
    }

    pub fn unsorted(&self) -> &BTreeSet<Place> {
        &self.unsorted
    }

    /// Takes one standing for each unsorted place, in their order.
    pub fn sort(&mut self, standings: Vec<Standing>) {
        assert_eq!(standings.len(), self.unsorted.len(), "a waiter has no standing");
        for (place, standing) in std::mem::take(&mut self.unsorted).into_iter().zip(standings) {
            match standing {
                Standing::InLine => _ = self.in_line.insert(place),
                Standing::ForItem => _ = self.for_item.insert(place),
                Standing::NeverFits => _ = self.never_fit.insert(place),
                Standing::Leaving => {}
            }
        }
    }

    pub fn assert_invariants(&self) {
        let parts = || self.unsorted.iter().chain(&self.in_line).chain(&self.for_item).chain(&self.never_fit);
        assert!(parts().all(|place| self.all.contains(place)), "a part of the queue has a stranger");
        assert_eq!(parts().collect::<BTreeSet<_>>().len(), parts().count(), "a waiter has two standings");
    }
}
