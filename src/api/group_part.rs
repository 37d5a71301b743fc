//! How a part of the done keys keeps the highest `sequence` of its groups.

use super::{DoneKeysPart, GroupRecord, Highest, done_keys_part_name};

/// At `MAX_GROUPS` a part has 2.4, and the chance that any has more than this is below one in a million.
const GROUPS_IN_A_PART: usize = 18;

/// The name of the `DoneKeys` that has this group of this namespace's claims. `lock` is the lock's object name.
pub fn group_part_name(lock: &str, namespace: &str, group: &str) -> String {
    done_keys_part_name(lock, &format!("{namespace}/{group}"))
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
