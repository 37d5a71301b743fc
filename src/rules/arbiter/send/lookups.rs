//! The live reads that stand in for what no watch shows.

use std::sync::Arc;

use super::schedule::Schedule;
use crate::rules::{
    Now, Request, Target,
    arbiter::{
        decide::{Ahead, Plan, lock::keeping, tokens},
        known::Knowledge,
    },
};

pub fn read_unknown_claims(known: &Knowledge, schedule: &mut Schedule) {
    for claim in known.unknown_claims() {
        let read = Request::ReadClaim { namespace: claim.namespace.to_owned(), name: claim.name.to_owned() };
        schedule.send(Target::Claim(claim.uid.to_owned()), read);
    }
}

pub fn read_offset(known: &mut Knowledge, ahead: &dyn Ahead, schedule: &mut Schedule) {
    let Some(waiter) = known.claims.first_candidate() else { return };
    let asker = match known.stored_lock() {
        Some(lock) => tokens::awaits_offset(known, lock).then_some(&*lock.meta.uid),
        None => Some(waiter.uid()).filter(|uid| ahead.needs_no_lock(known, waiter) && !known.offset.is_read_for(uid)),
    };
    if let Some(uid) = asker.map(str::to_owned)
        && schedule.send(Target::Offset, Request::ReadOffset)
    {
        known.offset.note_request(&uid);
    }
}

/// For each deleted claim from another namespace, and for a deleted lock that has something to remember.
pub fn read_namespaces(known: &mut Knowledge, plan: &Plan, schedule: &mut Schedule, now: Now) {
    known.namespaces.retain(known.lock.get().map(Arc::as_ref));
    let Some(lock) = known.stored_lock() else { return };
    let in_doubt = lock.status.holders.iter().filter(|entry| known.is_deletion_in_doubt(entry));
    let own = lock.meta.deleting && keeping::remembers(lock, &plan.status, now) && !known.namespaces.takes_lock(lock);
    let own = own.then_some((&lock.meta.uid, &lock.meta.namespace));
    for (uid, namespace) in in_doubt.map(|entry| (&entry.uid, &entry.namespace)).chain(own) {
        schedule.send(Target::Namespace(uid.clone()), Request::ReadNamespace(namespace.clone()));
    }
}
