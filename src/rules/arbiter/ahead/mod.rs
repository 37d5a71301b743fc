//! Grants that are written to the claim first. The lock then catches up.
//!
//! There are two kinds: a [`lone`] claim on a name that has no lock, and the successor that a lock has named
//! (`lock_plan/successor.rs`). Each is a swap of one known version of the claim. So an operator rules such a grant out
//! by writing anything to that claim, and does that before it grants a rival.

pub mod index;
pub mod lone;

use super::{knowledge::Knowledge, known_claim::KnownClaim};

/// Whether the claim was granted ahead, and the lock has yet to list it.
pub fn awaits_entry(known: &Knowledge, subject: &KnownClaim) -> bool {
    // Once a lock has served a claim, only its successor can be granted ahead. Any other such claim is old news.
    known.claims.ahead().is_unlisted(subject.uid()) && (has_succeeded(known, subject) || !known.lock.has_served())
}

/// Whether it was granted as the lock's present successor. A stale operator may name a claim that held long before.
pub fn has_succeeded(known: &Knowledge, subject: &KnownClaim) -> bool {
    let last_token = known.stored_lock().and_then(|lock| lock.status.token);
    known.lock.is_successor(subject.uid()) && subject.claim().status.token > last_token
}

pub fn awaiting_entry(known: &Knowledge) -> impl Iterator<Item = &KnownClaim> {
    known.claims.ahead().unlisted().filter_map(|uid| known.claims.get(uid)).filter(|it| awaits_entry(known, it))
}
