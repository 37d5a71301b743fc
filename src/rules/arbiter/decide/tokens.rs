//! Which token a grant gets, and when that is known.
//!
//! Another operator may have raised the offset and used it. A lock's own tokens tell of that. Its first grant has
//! nothing to go by, and so waits for a live read of the offset.

use crate::{
    api::{Lock, reason},
    rules::{Why, arbiter::known::Knowledge},
};

/// The token of the holds that a swap of this version of the lock begins.
pub fn next(known: &Knowledge, lock: &Lock, last: Option<u64>) -> u64 {
    by_version(known, lock).max(last.map_or(0, |last| last.saturating_add(1)))
}

pub fn by_version(known: &Knowledge, lock: &Lock) -> u64 {
    lock.meta.version.max(known.settings.tokens.version).saturating_add(known.token_offset())
}

pub fn awaits_offset(known: &Knowledge, lock: &Lock) -> bool {
    lock.status.token.is_none() && !known.offset.is_read_for(&lock.meta.uid)
}

pub fn failure(known: &Knowledge) -> Option<Why> {
    let message = format!("The operator cannot read the token offset: {}.", known.offset.failure()?);
    Some(Why::new(reason::LOCK_UNAVAILABLE, message))
}
