//! All that one operator knows about one lock. Decisions read it and change nothing.

use std::sync::Arc;

use super::{
    ahead::lone::RecentUse,
    key::state::Key,
    known_claims::KnownClaims,
    known_keys::KnownKeys,
    known_lock::KnownLock,
    known_namespaces::KnownNamespaces,
    known_offset::KnownOffset,
    lifeline::{Lifelines, kind::Pulse},
    refusals::Refusals,
    sequence::Questions,
};
use crate::{
    api::{Claim, Entry, Lock},
    rules::{LockId, Settings},
};

/// Each part keeps its own fields private, and its own invariants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Knowledge {
    pub id: LockId,
    pub settings: Arc<Settings>,
    pub lock: KnownLock,
    pub claims: KnownClaims,
    pub lifelines: Lifelines,
    pub key: Key,
    pub keys: KnownKeys,
    pub sequences: Questions,
    pub offset: KnownOffset,
    pub namespaces: KnownNamespaces,
    pub refusals: Refusals,
    pub recent_use: RecentUse,
    /// The UID of a claim whose requests keep failing, and why.
    pub failing_claim: Option<Box<(String, String)>>,
}

/// A claim that the lock names.
pub struct NamedClaim<'a> {
    pub uid: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
}

impl Knowledge {
    pub fn new(id: LockId, settings: Arc<Settings>) -> Self {
        let (lock, claims, lifelines, key, keys, sequences, offset, namespaces, refusals, recent_use) =
            Default::default();
        Self {
            id,
            settings,
            lock,
            claims,
            lifelines,
            key,
            keys,
            sequences,
            offset,
            namespaces,
            refusals,
            recent_use,
            failing_claim: None,
        }
    }

    pub fn stored_lock(&self) -> Option<&Lock> {
        self.lock.get().map(Arc::as_ref)
    }

    pub fn pulse(&self, claim: &Claim) -> Pulse {
        self.lifelines.pulse(claim, &self.id, self.stored_lock())
    }

    /// The claims that the lock depends on, and of which nothing is known. Only a live read tells if they are gone.
    pub fn unknown_claims(&self) -> impl Iterator<Item = NamedClaim<'_>> {
        let needed = |entry: &&Entry| entry.ended.is_none() || (entry.awaits_recovery() && !entry.is_claim_lost());
        let entries = self.lock.entries().iter().filter(needed);
        let entries = entries.map(|it| NamedClaim { uid: &it.uid, namespace: &it.namespace, name: &it.claim });
        let holder_claim = self.stored_lock().filter(|lock| lock.status.ended.is_none()).and_then(|lock| {
            let claim = lock.status.holder_claim.as_ref()?;
            Some(NamedClaim { uid: claim.uid.as_deref()?, namespace: &lock.meta.namespace, name: &claim.name })
        });
        let successor = self.stored_lock().and_then(|lock| {
            let named = lock.status.successor.as_ref()?;
            Some(NamedClaim { uid: &named.uid, namespace: &lock.meta.namespace, name: &named.claim })
        });
        entries.chain(holder_claim).chain(successor).filter(|claim| self.claims.is_unknown(claim.uid))
    }
}
