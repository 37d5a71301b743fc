//! What one operator knows of the lock object, and how new that knowledge is.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::Arc,
    time::Duration,
};

use crate::{
    api::{Entry, Lock},
    rules::{Now, time::Stopwatch},
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Record {
    lock: Option<Arc<Lock>>,
    /// The latest resourceVersion seen, a deletion's too. Answers overtake the watch.
    version: u64,
    /// Whether the last live answer was a 404. It has no version, so what the watch shows next may be older.
    was_missing: bool,
    /// When the backend key's present value was first seen.
    pub key_seen: Duration,
    /// When a grant was last seen on a lock that was not free.
    pub changed_hands: Option<Duration>,
    /// From each hold's grant, by the UID that began it.
    ages: BTreeMap<String, Stopwatch>,
    /// From each ended entry's end.
    rests: BTreeMap<String, Stopwatch>,
    /// The last generation seen whose `spec.holder` differs from the present one.
    pub other_holder_at: i64,
    /// Why the last request about the lock failed.
    pub trouble: Option<String>,
    /// Claims with news that no live answer about the lock has followed yet.
    unchecked: BTreeSet<String>,
    /// The claims that the request under way will check, and `version` when it was sent.
    checking: (BTreeSet<String>, u64),
}

impl Record {
    pub fn lock(&self) -> Option<&Arc<Lock>> {
        self.lock.as_ref()
    }

    pub fn entries(&self) -> &[Entry] {
        self.lock.as_ref().map_or(&[], |lock| &lock.status.holders)
    }

    pub fn entry(&self, uid: &str) -> Option<&Entry> {
        self.lock.as_ref()?.status.entry(uid)
    }

    /// Whether the lock names this claim, as a holder or as the claim for `spec.holder`.
    pub fn names(&self, uid: &str) -> bool {
        let holder_claim = self.lock.as_ref().and_then(|lock| lock.status.holder_claim.as_ref()?.uid.as_deref());
        holder_claim == Some(uid) || self.entry(uid).is_some()
    }

    pub fn age(&self, entry: &Entry, now: Now) -> Stopwatch {
        self.ages.get(entry.hold()).copied().unwrap_or(Stopwatch::start(now))
    }

    pub fn rest(&self, entry: &Entry, now: Now) -> Stopwatch {
        self.rests.get(&entry.uid).copied().unwrap_or(Stopwatch::start(now))
    }

    /// Takes this state of the lock unless a later one is known.
    pub fn put(&mut self, lock: Option<Arc<Lock>>, version: u64, now: Now) {
        if version > self.version {
            self.version = version;
            self.replace(lock, now);
        }
    }

    fn replace(&mut self, lock: Option<Arc<Lock>>, now: Now) {
        match (&self.lock, &lock) {
            (Some(old), Some(new)) if old.meta.uid == new.meta.uid => {
                if old.spec.holder != new.spec.holder && old.fault.is_none() {
                    self.other_holder_at = old.meta.generation;
                }
                if old.status.token != new.status.token && !old.status.holders.is_empty() {
                    self.changed_hands = Some(now.mono);
                }
            }
            _ => self.other_holder_at = 0,
        }
        fn key_value(lock: Option<&Lock>) -> Option<&str> {
            Some(&lock?.status.backend_key.as_ref()?.value)
        }
        if key_value(self.lock.as_deref()) != key_value(lock.as_deref()) {
            self.key_seen = now.mono;
        }
        let (ages, rests) = (mem::take(&mut self.ages), mem::take(&mut self.rests));
        for entry in lock.iter().flat_map(|lock| &lock.status.holders) {
            let age = ages.get(entry.hold()).copied().unwrap_or_else(|| Stopwatch::resume(entry.acquired_at, now));
            self.ages.insert(entry.hold().to_owned(), age);
            if let Some(end) = &entry.ended {
                let rest = rests.get(&entry.uid).copied().unwrap_or_else(|| Stopwatch::resume(end.at, now));
                self.rests.insert(entry.uid.clone(), rest);
            }
        }
        self.lock = lock;
    }

    /// Whether the lock as known is at least as new as the claim's creation, grant and end.
    pub fn is_checked(&self, uid: &str) -> bool {
        let maybe_revived = self.was_missing && self.lock.is_some();
        !maybe_revived && !self.unchecked.contains(uid) && !self.checking.0.contains(uid)
    }

    pub fn uncheck(&mut self, uid: &str) {
        self.unchecked.insert(uid.to_owned());
    }

    pub fn forget(&mut self, uid: &str) {
        self.unchecked.remove(uid);
        self.checking.0.remove(uid);
    }

    pub fn begin_check(&mut self) {
        self.checking = (mem::take(&mut self.unchecked), self.version);
    }

    /// Takes a live answer, and says whether the lock as known is now at least that new.
    pub fn end_check(&mut self, answer: Result<Option<Arc<Lock>>, String>, now: Now) -> bool {
        let (mut checked, version_at_start) = mem::take(&mut self.checking);
        self.trouble = answer.as_ref().err().cloned();
        let conclusive = match answer {
            Ok(Some(lock)) => {
                let version = lock.meta.version;
                self.put(Some(lock), version, now);
                self.was_missing = false;
                true
            }
            // A 404 has no version, so it cannot be ordered against what the watch brought meanwhile.
            Ok(None) if self.version == version_at_start => {
                self.replace(None, now);
                self.was_missing = true;
                true
            }
            _ => false,
        };
        if !conclusive {
            self.unchecked.append(&mut checked);
        }
        conclusive
    }
}
