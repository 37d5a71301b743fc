//! Fencing tokens: a resourceVersion plus an offset, which is stored once for each installation and never falls.
//!
//! Raising the offset puts tokens level with the clock, in microseconds. No etcd makes a million revisions a second,
//! so they lag behind it from then on. The next raise therefore passes every earlier token, even if a restore has lost
//! them and the offset.

use std::time::Duration;

use jiff::Timestamp;

use super::timing::OFFSET_TRUST;
use crate::api::Lock;

/// The highest `tokenFloor`. It leaves about as many tokens again.
pub const MAX_TOKEN_FLOOR: u64 = 1 << 62;
const HIGHEST_IN_A_DOUBLE: u64 = 1 << 53;
/// A clock past the year 2112 counts as this, so that a double can hold a token wherever it can hold a version.
const HIGHEST_BY_CLOCK: u64 = 1 << 52;

/// Whether an operator must raise the offset before it decides again. It last saw the stored one this long ago, over a
/// link that adds `slack` to a request.
pub fn may_have_missed_a_restore(since_read: Duration, slack: Duration) -> bool {
    since_read >= OFFSET_TRUST + slack * 2
}

/// What one operator makes tokens from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TokenBase {
    /// The stored offset is at least this.
    pub offset: u64,
    /// The resourceVersion at this operator's last raise. A restored lock has a lower one, which counts as this.
    pub version: u64,
}

impl TokenBase {
    /// For an operator that begins to lead, or doubts that etcd is as it was. It may be used once it is stored.
    ///
    /// `version` is the present one, and `floor` a token that all later ones must pass.
    pub fn raised(offset: u64, version: u64, clock: Timestamp, floor: u64) -> Self {
        let by_clock = u64::try_from(clock.as_microsecond()).unwrap_or(0).min(HIGHEST_BY_CLOCK);
        // Tokens that cannot be level with the clock must still keep its pace.
        let least = if version < HIGHEST_IN_A_DOUBLE { offset } else { offset.max(by_clock) };
        Self { offset: least.max((floor + 1 + by_clock).saturating_sub(version)), version }
    }

    /// The least offset under which tokens go on rising once this lock is gone. Only a lock that came from another
    /// cluster with its status needs more than is stored. An absurd status stays that lock's problem.
    pub fn offset_needed_by(lock: &Lock) -> u64 {
        let by_token = lock.status.token.unwrap_or(0).saturating_sub(lock.meta.version);
        Some(by_token.max(lock.status.token_offset)).filter(|offset| *offset <= MAX_TOKEN_FLOOR).unwrap_or(0)
    }
}
