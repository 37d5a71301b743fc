//! The lock catches up with the claims that were granted ahead of it.

use super::{journal, plan::Plan};
use crate::{
    api::{Entry, Lock},
    rules::{
        Now,
        arbiter::{ahead, knowledge::Knowledge},
    },
};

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
