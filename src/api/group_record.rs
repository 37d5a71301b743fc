//! The highest `sequence` that has had its turn in a group. It is kept beside the done keys, and is a stored format.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DoneKeysPart, done_keys_part_name};

/// The highest `sequence`. Every reader of JSON keeps a number up to this.
pub const MAX_SEQUENCE: u64 = (1 << 53) - 1;
/// The groups with a `sequence` that a namespace surely has room for.
pub const MAX_GROUPS: usize = 10_000;
/// At [`MAX_GROUPS`] a part has 2.4, and the chance that any has more than this is below one in a million.
const GROUPS_IN_A_PART: usize = 18;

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

/// The name of the `DoneKeys` that has this group of this namespace's claims. `lock` is the lock's object name.
pub fn group_part_name(lock: &str, namespace: &str, group: &str) -> String {
    done_keys_part_name(lock, &format!("{namespace}/{group}"))
}

impl GroupRecord {
    fn id(&self) -> (&str, &str, &str) {
        (&self.lock, &self.namespace, &self.group)
    }
}

impl DoneKeysPart {
    /// How this number compares with the highest of its group.
    pub fn compare(&self, own: &GroupRecord) -> Highest {
        match self.groups.iter().find(|record| record.id() == own.id()) {
            Some(record) if record.sequence > own.sequence => Highest::Other(Box::new(record.clone())),
            None if self.groups.len() >= GROUPS_IN_A_PART => Highest::NoRoom,
            _ => Highest::Own,
        }
    }

    /// Makes it the highest of its group, unless one is as high or there is no room.
    pub fn raise(&mut self, own: &GroupRecord) {
        let has_room = self.groups.len() < GROUPS_IN_A_PART;
        match self.groups.iter_mut().find(|record| record.id() == own.id()) {
            Some(record) if record.sequence < own.sequence => record.clone_from(own),
            None if has_room => self.groups.push(own.clone()),
            _ => {}
        }
    }

    /// Drops the group's number, and gives its record.
    pub fn forget_group(&mut self, lock: &str, namespace: &str, group: &str) -> Option<GroupRecord> {
        self.groups.extract_if(.., |record| record.id() == (lock, namespace, group)).next()
    }
}
