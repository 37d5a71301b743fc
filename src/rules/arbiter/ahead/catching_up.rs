//! The lock catches up with the claims that were granted ahead of it.

use std::collections::BTreeSet;

use super::{
    record::{GrantsAhead, has_succeeded},
    successor,
};
use crate::{
    api::Entry,
    rules::arbiter::decide::{Plan, View, lock::journal},
};

/// The holders that a late watch may still show, though the next claim has had its turn. An entry for one of them
/// could be re-entered beside the real holder.
pub fn unconfirmed(ahead: &GrantsAhead, View { known, lock, .. }: View<'_>) -> BTreeSet<String> {
    let lone = ahead.awaiting_entry(known).filter(|it| !has_succeeded(known, it)).map(|it| it.uid());
    let predecessors = lock.status.holders.iter().filter(|_| successor::may_have_held(known, lock));
    let is_in_doubt = |uid: &String| {
        known.claims.fate(uid).is_none() && !ahead.confirmations.contains(&(uid.clone(), lock.meta.version, true))
    };
    lone.chain(predecessors.map(|entry| entry.uid.as_str())).map(str::to_owned).filter(is_in_doubt).collect()
}

pub fn add_entries(ahead: &GrantsAhead, View { known, lock, now, .. }: View<'_>, Plan { status, .. }: &mut Plan) {
    for holder in ahead.awaiting_entry(known) {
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
