//! What the steps of planning fill in.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    api::{DistributedLockStatus, Entry},
    rules::Why,
};

/// What the lock would be if one swap of its known version succeeded.
#[derive(Debug, Default)]
pub struct Plan {
    pub status: DistributedLockStatus,
    /// The claims that it grants, or will once the lock or its key is ready.
    pub granting: BTreeSet<String>,
    /// The entry of a waiter that is to become Held now, and is listed afterwards.
    pub unlisted_grant: Option<Entry>,
    /// The waiters that must be written to before the lock can go on.
    pub to_answer: BTreeSet<String>,
    /// The holders that must be read live before the lock can go on.
    pub to_confirm: BTreeSet<String>,
    /// The keys of `once` that must be read before the lock can go on.
    pub to_recall: BTreeSet<String>,
    /// The waiter whose number must be asked about before the lock can go on.
    pub to_compare: Option<(String, Question)>,
    /// The claims whose turn has come and that cannot be granted.
    pub refused: BTreeMap<String, Why>,
    /// The waiters for whose sake it revokes a hold.
    pub preempting: BTreeSet<String>,
    /// Whether an answer that is on its way could free the lock. Until then nobody is told that it is busy.
    pub undecided: bool,
    /// Whether the first in line waits only for a read. Whatever is said meanwhile would be outdated at once.
    pub awaits_read: bool,
    /// Why nothing can be granted, whatever the holders.
    pub obstacle: Option<Why>,
    /// Whether it must be written at once, even if the holders stay as they are.
    pub is_urgent: bool,
}

/// What must be asked about a `sequence` before its claim is granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    Read,
    Raise,
}

impl Plan {
    /// The UIDs of the claims for which it has something to do.
    pub fn concerned(&self) -> impl Iterator<Item = &String> {
        let granted = self.unlisted_grant.iter().map(|entry| &entry.uid);
        self.refused.keys().chain(&self.to_answer).chain(&self.to_confirm).chain(granted)
    }
}
