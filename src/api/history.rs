//! `LockHistory`: one of a fixed number of parts of a namespace's history.

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{FreezeRecord, HoldRecord, Tally};

/// How many objects a namespace's history is spread over.
pub const HISTORY_PARTS: u8 = 64;

/// The name of the `LockHistory` that has this lock's past. It is a stored format.
pub fn history_part_name(lock_object: &str) -> String {
    format!("part-{:02}", Sha256::digest(lock_object)[0] % HISTORY_PARTS)
}

/// One part of a namespace's history. A lock's name decides which part holds its history.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "dlock.dev",
    version = "v1alpha1",
    kind = "LockHistory",
    plural = "lockhistories",
    root = "LockHistoryObject",
    namespaced,
    doc = "One of up to 64 parts of what `dlock history` shows for a namespace. Only the operator writes it, and no lock depends on it."
)]
#[serde(rename_all = "camelCase")]
pub struct HistoryPart {
    /// One for each lock.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub locks: Vec<LockPast>,
    /// The time of the newest hold that was dropped to keep this object within its size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dropped_until: Option<Timestamp>,
}

/// What became of one lock name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LockPast {
    /// The name of the DistributedLock.
    pub name: String,
    /// The lock name that claims use, if it differs from the object's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lock_name: Option<String>,
    /// True if a person applied or edited the lock. The history of such a lock is the last to be dropped.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub applied: bool,
    /// The last 50 holds that lasted a second or ended unusually, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<HoldRecord>,
    /// The other holds, by the day in UTC.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub counted: Vec<DayTally>,
    /// The last 10 freezes, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub freezes: Vec<FreezeRecord>,
    /// How much of the lock's journal has been copied.
    pub copied: Bookmark,
    /// The token of the last hold that was counted without a journal, because it ended before its lock listed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i64>")]
    pub counted_token: Option<u64>,
}

/// The holds of one day that have no record of their own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DayTally {
    /// When the last of them was counted.
    pub last: Timestamp,
    /// Their number and times.
    #[serde(flatten)]
    pub tally: Tally,
}

/// A place in a lock's journal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bookmark {
    /// The journal's `began`.
    #[schemars(with = "i64")]
    pub began: u64,
    /// Its `changedAt`.
    pub changed_at: Timestamp,
    /// Its `listed`.
    #[schemars(with = "i64")]
    pub listed: u64,
    /// Its `totals`.
    pub totals: Tally,
}

/// A `LockHistory` as it is read back.
#[derive(Deserialize)]
pub struct StoredHistory {
    /// Its metadata.
    pub metadata: super::Meta,
    /// Its content.
    pub spec: HistoryPart,
}
