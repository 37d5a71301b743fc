//! The lock catches up with the claims that were granted ahead of it.

use std::collections::BTreeSet;

use super::{journal, plan::Plan, successor};
use crate::{
    api::{Entry, Lock},
    rules::{
        Now,
        arbiter::{ahead, knowledge::Knowledge},
    },
};

/// The holders that a late watch may still show, though the next claim has had its turn. An entry for one of them
/// could be re-entered beside the real holder.
pub fn unconfirmed(known: &Knowledge, lock: &Lock) -> BTreeSet<String> {
    let lone = ahead::awaiting_entry(known).filter(|it| !ahead::has_succeeded(known, it)).map(|it| it.uid());
    let predecessors = lock.status.holders.iter().filter(|_| successor::may_have_held(known, lock));
    let is_in_doubt = |uid: &&str| {
        known.claims.fate(uid).is_none()
            && !known.claims.get(uid).is_some_and(|holder| holder.is_confirmed_after(lock.meta.version))
    };
    lone.chain(predecessors.map(|entry| entry.uid.as_str())).filter(is_in_doubt).map(str::to_owned).collect()
}

/// Call it before entries end, and before anything is granted.
pub fn plan(known: &Knowledge, lock: &Lock, plan: &mut Plan, now: Now) {
    let status = &mut plan.status;
    for holder in ahead::awaiting_entry(known) {
        let claim = holder.claim();
        let Some(entry) = claim.entry_to_catch_up() else { continue };
        let waited_ms = journal::waited_ms(holder, now).saturating_sub(journal::ms_since(entry.acquired_at, now));
        status.token = status.token.max(Some(entry.token));
        // Another operator may have granted it on a new lock, and then lost the swap of the claim.
        status.holders.retain(|other| other.uid != entry.uid);
        status.holders.push(Entry { waited_ms, note: journal::short_note(claim), ..entry });
        if status.lock_name.is_none() && claim.spec.lock != lock.meta.name {
            status.lock_name = Some(claim.spec.lock.clone());
        }
    }
}
