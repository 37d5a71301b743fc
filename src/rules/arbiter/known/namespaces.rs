//! Whether a claim or the lock was deleted only because its namespace was. Nobody then released or recovered anything.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{
    api::{Entry, Lock},
    rules::{Answer, time::CLOCK_TRUST},
};

/// By the UID of the deleted claim or lock: since when its namespace has existed, or `None` if that is going or gone.
/// Each answer is to a read that was sent after the deletion was seen.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KnownNamespaces(BTreeMap<String, Option<Timestamp>>);

impl KnownNamespaces {
    pub fn was_read_for(&self, uid: &str) -> bool {
        self.0.contains_key(uid)
    }

    /// Whether the entry's claim went with its namespace. Another of that name may have been created since.
    pub fn took_claim(&self, entry: &Entry) -> bool {
        let is_later =
            |created: Timestamp| created.duration_since(entry.acquired_at).as_secs() > CLOCK_TRUST.as_secs() as i64;
        self.0.get(&entry.uid).is_some_and(|created| created.is_none_or(is_later))
    }

    pub fn takes_lock(&self, lock: &Lock) -> bool {
        self.0.get(&lock.meta.uid) == Some(&None)
    }

    pub fn retain(&mut self, lock: Option<&Lock>) {
        self.0.retain(|uid, _| lock.is_some_and(|lock| lock.meta.uid == *uid || lock.status.entry(uid).is_some()));
    }

    pub fn take_answer(&mut self, uid: &str, answer: &Answer) {
        match answer {
            Answer::Namespace(created) => _ = self.0.insert(uid.to_owned(), Some(*created)),
            Answer::Missing => _ = self.0.insert(uid.to_owned(), None),
            _ => {}
        }
    }
}
