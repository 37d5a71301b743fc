//! What one operator knows of the namespace's done keys. It keeps only what the lock's status names.

use std::collections::BTreeSet;

use crate::api::DoneKey;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KnownDoneKeys {
    /// The UIDs of the records in the lock's status that this operator has stored, and of those that it has retracted.
    pub stored: BTreeSet<String>,
    pub retracted: BTreeSet<String>,
    /// Why the last write failed, while one is needed.
    pub write_failure: Option<String>,
}

impl KnownDoneKeys {
    pub fn is_stored(&self, done: &DoneKey) -> bool {
        done.stored || self.stored.contains(&done.uid)
    }

    pub fn is_retracted(&self, done: &DoneKey) -> bool {
        self.retracted.contains(&done.uid)
    }
}
