//! `spec.holder`, for which the operator files one ordinary claim.
//!
//! The claim's progress is recorded on the lock, in `status.holderClaim`: its name before it is filed, and its UID
//! before it is granted. So a late operator cannot file a second one that counts. Dropping the record releases it.

use crate::{
    api::{
        Claim, ClaimPhase, Condition, DistributedLockStatus, HolderClaim, Lock, LockClaimSpec, Origin, names, reason,
        text,
    },
    rules::{
        Request, Target,
        arbiter::{
            decide::{Plan, View},
            known::Lifeline,
        },
    },
};

pub fn update_record(View { known, lock, .. }: View<'_>, Plan { status, .. }: &mut Plan) {
    let wanted = lock.spec.holder.as_ref().filter(|holder| !holder.is_empty() && !lock.meta.deleting);
    // Once any operator has answered a later generation with this record, the holder relies on it.
    let cleared_meanwhile = status.observed_generation.unwrap_or(0) < known.lifelines.holder_differed_at;
    if cleared_meanwhile || status.holder_claim.as_ref().map(|claim| &claim.holder) != wanted {
        let name = names::hashed_name(&lock.meta.name, &format!("{}/{}", lock.meta.uid, lock.meta.generation));
        status.holder_claim = wanted.map(|holder| HolderClaim { name, uid: None, holder: holder.clone() });
        status.ended = None;
    }
    let Some(record) = &mut status.holder_claim else { return };
    if record.uid.is_none() {
        let mut filed = known.claims.living_by(Lifeline::Holder).map(|it| &it.claim().meta);
        let found = filed.find(|meta| meta.namespace == lock.meta.namespace && meta.name == record.name);
        record.uid = found.map(|meta| meta.uid.clone());
    }
    if record.uid.as_ref().is_some_and(|uid| known.claims.fate(uid).is_some()) {
        status.ended = Some(record.holder.clone());
    }
}

/// Files the claim once the stored lock has its name, and the plan keeps it.
pub fn filing(lock: &Lock, planned: &DistributedLockStatus) -> Option<(Target, Request)> {
    let recorded = planned.holder_claim.as_ref().filter(|it| lock.status.holder_claim.as_ref() == Some(it));
    let (Some(HolderClaim { name, uid: None, holder }), None) = (recorded, &lock.fault) else { return None };
    let spec = LockClaimSpec { holder: Some(holder.clone()), ..LockClaimSpec::new(&lock.meta.name) };
    let namespace = lock.meta.namespace.clone();
    let request = Request::FileClaim { namespace, name: name.clone(), origin: Origin::Holder, spec };
    Some((Target::HolderClaim(name.clone()), request))
}

pub(super) fn is_wanted(claim: &Claim, lock: Option<&Lock>) -> bool {
    let is_recorded = lock.and_then(|lock| lock.status.holder_claim.as_ref()).is_some_and(|record| {
        record.name == claim.meta.name && record.uid.as_ref().is_none_or(|uid| *uid == claim.meta.uid)
    });
    is_recorded || lock.is_some_and(|lock| lock.fault.is_some())
}

/// The lock's `Acquired` condition, which mirrors the claim's.
pub fn condition(View { known, lock, now, .. }: View<'_>, planned: &DistributedLockStatus) -> Option<Condition> {
    const AGAIN: &str = "To take the lock again, clear spec.holder and then set it.";
    let record = planned.holder_claim.as_ref()?;
    let same_record = lock.status.holder_claim.as_ref().is_some_and(|old| old.name == record.name);
    let earlier = Condition::find(&lock.status.conditions, Condition::ACQUIRED).filter(|_| same_record);
    let uid = record.uid.as_deref().unwrap_or_default();
    // No claim waits again once Held. Believing a late watch would start a fight with the operator that knows.
    let is_news =
        |claim: &&Claim| claim.status.phase.is_some() && !(claim.is_queued() && earlier.is_some_and(Condition::holds));
    let claim = known.claims.get(uid).map(|it| it.claim().as_ref()).filter(is_news);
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
        None => match &known.lifelines.holder_failure {
            Some(error) => {
                (false, reason::LOCK_UNAVAILABLE, format!("Claim {} cannot be created: {error}", record.name))
            }
            None => (false, reason::QUEUED, format!("Creating claim {}.", record.name)),
        },
    };
    Some(Condition::new(Condition::ACQUIRED, holds, reason, message, &lock.status.conditions, now.wall))
}
