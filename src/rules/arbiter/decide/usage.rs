//! What the entries of a lock take of its permits.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::{Claim, Entry, Lock, Mode};

#[derive(Default)]
pub struct Usage {
    shared: bool,
    exclusive_permits: u32,
    slots: BTreeSet<u32>,
}

impl Usage {
    pub fn of(entries: &[Entry]) -> Self {
        let mut usage = Self::default();
        let holds: BTreeMap<&str, &Entry> = entries.iter().map(|entry| (entry.hold(), entry)).collect();
        holds.into_values().for_each(|entry| usage.add(entry));
        usage
    }

    pub fn add(&mut self, entry: &Entry) {
        match entry.mode {
            Mode::Shared => self.shared = true,
            Mode::Exclusive => self.exclusive_permits = self.exclusive_permits.saturating_add(entry.permits),
        }
        self.slots.insert(entry.slot);
    }

    pub fn fits(&self, claim: &Claim, lock: &Lock) -> bool {
        match claim.spec.mode {
            Mode::Shared => self.exclusive_permits == 0,
            Mode::Exclusive => {
                !self.shared && self.exclusive_permits.saturating_add(claim.spec.permits) <= lock.spec.permits
            }
        }
    }

    pub fn lowest_free_slot(&self) -> u32 {
        (0..).zip(&self.slots).take_while(|(number, slot)| number == *slot).count() as u32
    }
}
