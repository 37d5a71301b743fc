//! What one operator knows about one lock. Nothing on this floor decides or sends.

mod claim;
mod claims;
mod done_keys;
mod groups;
mod key;
mod key_turns;
mod lifeline;
mod lock;
mod namespaces;
mod offset;
mod queue;
mod refusals;

use std::sync::Arc;

pub use self::{
    claim::{Compared, Coverage, KnownClaim, LastGrant, Recalled, Recorded},
    claims::{Fate, KnownClaims},
    done_keys::KnownDoneKeys,
    groups::group_of,
    key::{Call, State},
    lifeline::{
        delay::{BYTES_IN_ENTRY, Delay},
        kind::{Ending, Lifeline, pods_of},
        pod::{Arrival, KnownPod},
        pods::{Pods, job_of},
        turn::{self, Stage, Turn},
    },
    lock::KnownLock,
    queue::Standing,
};
use self::{
    key::Key, lifeline::Lifelines, lock::NamedClaim, namespaces::KnownNamespaces, offset::KnownOffset,
    refusals::Refusals,
};
use crate::{
    api::{Entry, Lock},
    rules::{LockId, Settings},
};

/// Each part keeps its own invariants.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Knowledge {
    pub id: LockId,
    pub settings: Arc<Settings>,
    pub lock: KnownLock,
    pub claims: KnownClaims,
    pub lifelines: Lifelines,
    pub key: Key,
    pub done_keys: KnownDoneKeys,
    pub offset: KnownOffset,
    pub namespaces: KnownNamespaces,
    pub refusals: Refusals,
    /// The UID of a claim whose requests keep failing, and why.
    pub failing_claim: Option<Box<(String, String)>>,
}

impl Knowledge {
    pub fn stored_lock(&self) -> Option<&Lock> {
        self.lock.get().map(Arc::as_ref)
    }

    /// The highest offset that is known to be stored.
    pub fn token_offset(&self) -> u64 {
        let of_lock = self.stored_lock().map_or(0, |lock| lock.status.token_offset);
        self.settings.tokens.offset.max(self.offset.highest_read()).max(of_lock)
    }

    /// The claims that the lock depends on, and of which nothing is known. Only a live read tells if they are gone.
    pub fn unknown_claims(&self) -> impl Iterator<Item = NamedClaim<'_>> {
        self.lock.needed_claims().filter(|claim| self.claims.is_unknown(claim.uid))
    }

    /// Whether it is open if the entry's claim was deleted by its holder or a person, or with its namespace.
    pub fn is_deletion_in_doubt(&self, entry: &Entry) -> bool {
        entry.namespace != self.id.namespace
            && entry.needs_claim()
            && self.claims.is_deleted(&entry.uid)
            && !self.namespaces.was_read_for(&entry.uid)
    }
}
