//! What the steps of planning fill in.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    api::{DistributedLockStatus, Entry},
    rules::{arbiter::sequence::Question, settings::Why},
};

/// What the lock would be if one swap of its known version succeeded.
#[derive(Debug, Default)]
pub struct Plan {
    pub status: DistributedLockStatus,
    /// The claims that it grants, or will once the lock or its key is ready.
    pub granting: BTreeSet<String>,
    /// The successor's entry, once it is to become Held. The lock gets that entry afterwards.
    pub ahead: Option<Entry>,
    /// The waiters that must be written to before the lock can go on, which rules out their grant ahead.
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
}
