//! When a hold is asked to stop.

use std::{collections::BTreeMap, time::Duration};

use super::journal;
use crate::{
    api::{Entry, Lock, Revocation, reason},
    rules::{
        Now,
        arbiter::{
            decide::{Plan, View, access, newest},
            known::{Knowledge, KnownClaim},
        },
    },
};

/// The holds that must stop, with the reason and whoever asked. A hold and its re-entries are revoked together.
pub fn revocations<'a>(
    View { known, lock, now, .. }: View<'a>,
    plan: &mut Plan,
) -> BTreeMap<&'a str, (&'a str, Option<Revocation>)> {
    let mut revocations = BTreeMap::new();
    for entry in &lock.status.holders {
        let holder = known.claims.get(&entry.uid);
        let asked = holder.map(|it| it.claim()).and_then(|claim| {
            Some(journal::short_revocation(claim.revoked_by.as_deref(), claim.spec.revoke.as_ref()?))
        });
        let asked = asked.or_else(|| asked_by_owner(known, lock, entry));
        let is_at_work = |holder: &&KnownClaim| entry.ended.is_none() && !holder.claim().is_over();
        let preempting = || newest::preempting(known, lock, holder.filter(is_at_work)?, now);
        let why = match &entry.revoked {
            Some(reason) => (reason.as_str(), entry.revocation.as_deref().cloned()),
            None if asked.is_some() => (reason::REVOKED, asked),
            None if known.key.is_lost(lock) => (reason::BACKEND_LOST, None),
            None if now.has_reached(max_hold_at(known, lock, entry, now)) => (reason::MAX_HOLD_EXCEEDED, None),
            None if let Some((newer, holder)) = preempting().zip(holder) => {
                plan.preempting.insert(newer.uid().to_owned());
                let why = format!("it {}", newest::lead(newer, holder));
                (reason::PREEMPTED, Some(journal::short_revocation(Some(newer.claim().holder()), &why)))
            }
            None => continue,
        };
        revocations.entry(entry.hold()).or_insert(why);
    }
    revocations
}

/// What the lock itself says, since its owner may have no right to a claim in another namespace.
fn asked_by_owner(known: &Knowledge, lock: &Lock, entry: &Entry) -> Option<Revocation> {
    if lock.revoked.contains(&entry.uid) {
        let asked = lock.break_reason.as_ref().and_then(|it| it.about(&entry.uid));
        return Some(journal::short_revocation(
            asked.and_then(|it| it.by.as_deref()),
            asked.map_or("by the lock's owner", |it| &it.reason),
        ));
    }
    let is_shut_out = entry.ended.is_none() && access::is_foreign(known, &entry.namespace);
    is_shut_out.then(|| {
        journal::short_revocation(
            None,
            &format!("namespace {} was taken off the lock's allowedNamespaces", entry.namespace),
        )
    })
}

pub fn max_hold_at(known: &Knowledge, lock: &Lock, entry: &Entry, now: Now) -> Option<Duration> {
    lock.spec.max_hold.as_ref().map(|most| known.lock.age(entry, now).after(most.get()))
}
