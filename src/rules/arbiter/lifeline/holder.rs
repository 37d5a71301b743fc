//! `spec.holder`, for which the operator files one ordinary claim.

use super::kind::{Lifeline, Pulse};
use crate::{
    api::{
        Claim, ClaimPhase, Condition, DistributedLockStatus, HolderClaim, Lock, LockClaimSpec, Origin, names, reason,
        text,
    },
    rules::{
        Now, Request, Target,
        arbiter::{known_claims::KnownClaims, schedule::Schedule},
    },
};

/// The claim's progress is recorded on the lock, in `status.holderClaim`: its name before it is filed, and its UID
/// before it is granted. So a late operator cannot file a second one that counts. Dropping the record releases it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SpecHolder {
    /// The last generation of the lock that was seen with another `spec.holder` than the present one.
    differed_at_generation: i64,
    filing_failure: Option<String>,
}

impl SpecHolder {
    pub fn note_lock(&mut self, old: Option<&Lock>, new: Option<&Lock>) {
        match old.zip(new).filter(|(old, new)| old.meta.uid == new.meta.uid) {
            None => self.differed_at_generation = 0,
            Some((old, new)) if old.spec.holder != new.spec.holder && old.fault.is_none() => {
                self.differed_at_generation = old.meta.generation;
            }
            Some(_) => {}
        }
    }

    pub fn note_filing(&mut self, failure: Option<String>) {
        self.filing_failure = failure;
    }

    /// Brings the record in `status` up to date.
    pub fn plan(&self, lock: &Lock, claims: &KnownClaims, status: &mut DistributedLockStatus) {
        let wanted = lock.spec.holder.as_ref().filter(|holder| !holder.is_empty() && !lock.meta.deleting);
        // Once any operator has answered a later generation with this record, the holder relies on it.
        let cleared_meanwhile = status.observed_generation.unwrap_or(0) < self.differed_at_generation;
        if cleared_meanwhile || status.holder_claim.as_ref().map(|claim| &claim.holder) != wanted {
            let name = names::hashed_name(&lock.meta.name, &format!("{}/{}", lock.meta.uid, lock.meta.generation));
            status.holder_claim = wanted.map(|holder| HolderClaim { name, uid: None, holder: holder.clone() });
            status.ended = None;
        }
        let Some(record) = &mut status.holder_claim else { return };
        if record.uid.is_none() {
            let mut filed = claims.living_by(Lifeline::Holder).map(|it| &it.claim().meta);
            let found = filed.find(|meta| meta.namespace == lock.meta.namespace && meta.name == record.name);
            record.uid = found.map(|meta| meta.uid.clone());
        }
        if record.uid.as_ref().is_some_and(|uid| claims.fate(uid).is_some()) {
            status.ended = Some(record.holder.clone());
        }
    }

    /// Files the claim once the stored lock has its name, and the plan keeps it.
    pub fn poll(&self, lock: &Lock, planned: &DistributedLockStatus, schedule: &mut Schedule) {
        let recorded = planned.holder_claim.as_ref().filter(|it| lock.status.holder_claim.as_ref() == Some(it));
        let (Some(HolderClaim { name, uid: None, holder }), None) = (recorded, &lock.fault) else { return };
        let spec = LockClaimSpec { holder: Some(holder.clone()), ..LockClaimSpec::new(&lock.meta.name) };
        let namespace = lock.meta.namespace.clone();
        let request = Request::FileClaim { namespace, name: name.clone(), origin: Origin::Holder, spec };
        schedule.send(Target::HolderClaim(name.clone()), request);
    }

    pub fn pulse(claim: &Claim, lock: Option<&Lock>) -> Pulse {
        let is_recorded = lock.and_then(|lock| lock.status.holder_claim.as_ref()).is_some_and(|record| {
            record.name == claim.meta.name && record.uid.as_ref().is_none_or(|uid| *uid == claim.meta.uid)
        });
        if is_recorded || lock.is_some_and(|lock| lock.fault.is_some()) { Pulse::Alive } else { Pulse::Withdrawn }
    }

    /// The lock's `Acquired` condition, which mirrors the claim's.
    pub fn condition(
        &self,
        lock: &Lock,
        claims: &KnownClaims,
        planned: &DistributedLockStatus,
        now: Now,
    ) -> Option<Condition> {
        const AGAIN: &str = "To take the lock again, clear spec.holder and then set it.";
        let record = planned.holder_claim.as_ref()?;
        let same_record = lock.status.holder_claim.as_ref().is_some_and(|old| old.name == record.name);
        let earlier = Condition::find(&lock.status.conditions, Condition::ACQUIRED).filter(|_| same_record);
        let uid = record.uid.as_deref().unwrap_or_default();
        // No claim waits again once Held. Believing a late watch would start a fight with the operator that knows.
        let is_news = |claim: &&Claim| {
            claim.status.phase.is_some() && !(claim.is_queued() && earlier.is_some_and(Condition::holds))
        };
        let claim = claims.get(uid).map(|it| it.claim().as_ref()).filter(is_news);
        let revoked = planned.entry(uid).and_then(|entry| entry.revoked.as_deref());
        let (holds, reason, message) = match claim {
            _ if same_record && lock.status.ended.is_some() => return earlier.cloned(),
            Some(claim) if claim.is_final() => {
                (false, claim.status.reason(), format!("{} {AGAIN}", claim.status.message()))
            }
            _ if planned.ended.is_some() => {
                (false, reason::RELEASED, format!("Claim {} was deleted. {AGAIN}", record.name))
            }
            Some(claim) if claim.status.phase == Some(ClaimPhase::Held) => match revoked {
                Some(reason) => (false, reason, "The hold is revoked. Stop, then clear spec.holder.".to_owned()),
                None => {
                    let (holder, ttl) = (text::printable(&record.holder), claim.status.ttl.clone().unwrap_or_default());
                    let message = format!("Held by {holder}, with a TTL of {ttl}. Clear spec.holder to release it.");
                    (true, reason::GRANTED, message)
                }
            },
            Some(claim) => (false, claim.status.reason(), claim.status.message().to_owned()),
            None if record.uid.is_some() && earlier.is_some() && revoked.is_none() => return earlier.cloned(),
            None => match &self.filing_failure {
                Some(error) => {
                    (false, reason::LOCK_UNAVAILABLE, format!("Claim {} cannot be created: {error}", record.name))
                }
                None => (false, reason::QUEUED, format!("Creating claim {}.", record.name)),
            },
        };
        Some(Condition::new(Condition::ACQUIRED, holds, reason, message, &lock.status.conditions, now.wall))
    }
}
