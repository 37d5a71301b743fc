//! The claims of one lock that bear on a grant ahead.

use std::{collections::BTreeSet, ops::Range};

use crate::rules::arbiter::known_claim::KnownClaim;

/// Invariant: it is what inserting each known claim gives.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AheadIndex {
    /// How many claims are not final.
    open: usize,
    /// The version and UID of each claim that another operator could be granting alone.
    unanswered: BTreeSet<(u64, String)>,
    /// The claims that were granted ahead, and that this operator has never seen on the lock.
    unlisted: BTreeSet<String>,
}

impl AheadIndex {
    pub fn open(&self) -> usize {
        self.open
    }

    /// The UIDs of those that could be granted alone, and that have one of these versions.
    pub fn unanswered(&self, versions: Range<u64>) -> impl Iterator<Item = &str> {
        let from = self.unanswered.range((versions.start, String::new())..);
        from.take_while(move |(version, _)| *version < versions.end).map(|(_, uid)| uid.as_str())
    }

    pub fn unlisted(&self) -> impl Iterator<Item = &str> {
        self.unlisted.iter().map(String::as_str)
    }

    pub fn is_unlisted(&self, uid: &str) -> bool {
        self.unlisted.contains(uid)
    }

    pub fn insert(&mut self, known: &KnownClaim) {
        let claim = known.claim();
        self.open += usize::from(!claim.is_final());
        if claim.may_be_granted_alone() && !claim.is_unreadable() {
            self.unanswered.insert((claim.meta.version, known.uid().to_owned()));
        }
        if !known.was_listed() && claim.holds_ahead() {
            self.unlisted.insert(known.uid().to_owned());
        }
    }

    pub fn remove(&mut self, known: &KnownClaim) {
        let claim = known.claim();
        self.open -= usize::from(!claim.is_final());
        // An emptied set keeps its memory, and both are empty for most of the time.
        if self.unanswered.remove(&(claim.meta.version, known.uid().to_owned())) && self.unanswered.is_empty() {
            self.unanswered = BTreeSet::new();
        }
        if self.unlisted.remove(known.uid()) && self.unlisted.is_empty() {
            self.unlisted = BTreeSet::new();
        }
    }
}
