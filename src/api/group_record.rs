//! The highest `sequence` that has had its turn in a group. It is kept beside the done keys, and is a stored format.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The highest `sequence`. Every reader of JSON keeps a number up to this.
pub const MAX_SEQUENCE: u64 = (1 << 53) - 1;
/// The groups with a `sequence` that a namespace surely has room for.
pub const MAX_GROUPS: usize = 10_000;

/// The highest number of one group of `supersede`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct GroupRecord {
    /// The name of the DistributedLock.
    pub lock: String,
    /// The namespace of the group's claims.
    pub namespace: String,
    /// The text of their `supersede`.
    pub group: String,
    /// The number.
    #[schemars(with = "i64")]
    pub sequence: u64,
    /// The holder of the first claim that had it.
    pub holder: String,
    /// When that claim's turn came.
    pub at: Timestamp,
}

/// What a part says of one claim's number.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Highest {
    /// No higher one has had its turn.
    Own,
    /// This one has.
    Other(Box<GroupRecord>),
    /// The group is new, and there is no room to remember it.
    NoRoom,
}

impl GroupRecord {
    pub(super) fn id(&self) -> (&str, &str, &str) {
        (&self.lock, &self.namespace, &self.group)
    }
}
