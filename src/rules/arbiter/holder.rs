//! The short way: one ordinary claim that the operator files for `spec.holder`.

use std::sync::Arc;

use super::{Arbiter, Requests, claims::Tracked, plan::Plan};
use crate::{
    api::{
        Claim, ClaimPhase, Condition, DistributedLockStatus, HolderClaim, Lock, LockClaimSpec, Origin, names, reason,
        text,
    },
    rules::{Now, Request, Target},
};

impl Arbiter {
    /// Records the claim's name before it is filed and its UID before it is granted. Dropping the record releases it.
    pub(super) fn plan_holder(&self, lock: &Lock, status: &mut DistributedLockStatus) {
        let wanted = lock.spec.holder.as_ref().filter(|holder| !holder.is_empty() && !lock.meta.deleting);
        // Once any operator has answered a later generation with this record, the holder relies on it.
        let cleared_meanwhile = status.observed_generation.unwrap_or(0) < self.record.other_holder_at;
        if cleared_meanwhile || status.holder_claim.as_ref().map(|claim| &claim.holder) != wanted {
            let name = names::hashed_name(&lock.meta.name, &format!("{}/{}", lock.meta.uid, lock.meta.generation));
            status.holder_claim = wanted.map(|holder| HolderClaim { name, uid: None, holder: holder.clone() });
            status.ended = None;
        }
        let Some(record) = &mut status.holder_claim else { return };
        if record.uid.is_none() {
            let mut filed = self.claims.for_holder().filter(|it| it.claim.meta.namespace == lock.meta.namespace);
            record.uid = filed.find(|it| it.claim.meta.name == record.name).map(|it| it.uid().to_owned());
        }
        if record.uid.as_ref().is_some_and(|uid| self.claims.fate(uid).is_some()) {
            status.ended = Some(record.holder.clone());
        }
    }

    pub(super) fn file_holder_claim(&mut self, plan: &Plan, requests: &mut Requests) {
        let Some(lock) = self.record.lock().filter(|lock| lock.fault.is_none()) else { return };
        let recorded = plan.status.holder_claim.as_ref().filter(|it| lock.status.holder_claim.as_ref() == Some(it));
        let Some(HolderClaim { name, uid: None, holder }) = recorded else { return };
        let spec = LockClaimSpec { holder: Some(holder.clone()), ..LockClaimSpec::new(&lock.meta.name) };
        let namespace = lock.meta.namespace.clone();
        let request = Request::FileClaim { namespace, name: name.clone(), origin: Origin::Holder, spec };
        self.send(Target::HolderClaim(name.clone()), request, requests);
    }

    /// Whether the stored lock does not, or no longer, want this claim that was filed for a `spec.holder`.
    pub(super) fn is_stray_holder_claim(&self, tracked: &Tracked) -> bool {
        let lock = self.record.lock();
        let wanted = lock.and_then(|lock| lock.status.holder_claim.as_ref()).is_some_and(|record| {
            record.name == tracked.claim.meta.name && record.uid.as_ref().is_none_or(|uid| uid == tracked.uid())
        });
        !wanted && lock.is_none_or(|lock| lock.fault.is_none())
    }

    /// The lock's `Acquired` condition, which mirrors the claim's.
    pub(super) fn holder_condition(&self, lock: &Lock, status: &DistributedLockStatus, now: Now) -> Option<Condition> {
        const AGAIN: &str = "To take the lock again, clear spec.holder and then set it.";
        let record = status.holder_claim.as_ref()?;
        let same_record = lock.status.holder_claim.as_ref().is_some_and(|old| old.name == record.name);
        let earlier = Condition::find(&lock.status.conditions, Condition::ACQUIRED).filter(|_| same_record);
        let uid = record.uid.as_deref().unwrap_or_default();
        // No claim waits again once Held. Believing a late watch would start a fight with the operator that knows.
        let is_news = |claim: &&Arc<Claim>| {
            claim.status.phase.is_some() && !(claim.is_queued() && earlier.is_some_and(Condition::holds))
        };
        let claim = self.claims.get(uid).map(|tracked| &tracked.claim).filter(is_news);
        let revoked = status.entry(uid).and_then(|entry| entry.revoked.as_deref());
        let (holds, reason, message) = match claim {
            _ if same_record && lock.status.ended.is_some() => return earlier.cloned(),
            Some(claim) if claim.is_final() => {
                (false, claim.status.reason(), format!("{} {AGAIN}", claim.status.message()))
            }
            _ if status.ended.is_some() => {
                (false, reason::RELEASED, format!("Claim {} was deleted. {AGAIN}", record.name))
            }
            Some(claim) if claim.status.phase == Some(ClaimPhase::Held) => match revoked {
                Some(reason) => (false, reason, "The hold is revoked. Stop, then clear spec.holder.".to_owned()),
                None => {
                    let (holder, ttl) = (text::printable(&record.holder), self.ttl(claim));
                    (
                        true,
                        reason::GRANTED,
                        format!("Held by {holder}, with a TTL of {ttl}. Clear spec.holder to release it."),
                    )
                }
            },
            Some(claim) => (false, claim.status.reason(), claim.status.message().to_owned()),
            None if record.uid.is_some() && earlier.is_some() && revoked.is_none() => return earlier.cloned(),
            None => match &self.filing_trouble {
                Some(error) => {
                    (false, reason::LOCK_UNAVAILABLE, format!("Claim {} cannot be filed: {error}", record.name))
                }
                None => (false, reason::QUEUED, format!("Filing claim {}.", record.name)),
            },
        };
        Some(Condition::new(Condition::ACQUIRED, holds, reason, message, &lock.status.conditions, now.wall))
    }
}
