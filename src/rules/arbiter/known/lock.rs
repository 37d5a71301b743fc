//! What one operator knows of the lock object, and how fresh that knowledge is.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::Arc,
    time::Duration,
};

use crate::{
    api::{Entry, ItemData, Lock},
    rules::{Now, time::Stopwatch},
};

/// The newest version of the lock that a watch or an answer has shown.
///
/// Invariants:
/// - The version never falls, and is at least that of the lock.
/// - Each hold on the lock has its age measured, and each ended entry its rest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KnownLock {
    lock: Option<Arc<Lock>>,
    /// The latest resourceVersion seen, a deletion's too. Answers overtake the watch.
    version: u64,
    /// From each hold's grant, by the UID that began it.
    ages: BTreeMap<String, Stopwatch>,
    /// From each ended entry's end.
    rests: BTreeMap<String, Stopwatch>,
    /// When a grant was last seen on a lock that was not free.
    changed_hands_at: Option<Duration>,
    last_answer: LastAnswer,
    /// Claims with news that no live answer about the lock has followed yet.
    newer_claims: BTreeSet<String>,
    in_flight: InFlight,
    /// The UID of the claim for which this operator created the lock.
    created_for: Option<String>,
}

/// A claim that the lock names.
pub struct NamedClaim<'a> {
    pub uid: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
}

/// The last live answers about the lock.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct LastAnswer {
    /// A 404 has no version, so a lock that the watch shows after it may be one that was deleted before it.
    was_missing: bool,
    failure: Option<String>,
    /// The claims that have come since that failure.
    untried: BTreeSet<String>,
}

/// What was known when the request under way was sent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct InFlight {
    newer_claims: BTreeSet<String>,
    version: u64,
}

impl KnownLock {
    pub fn get(&self) -> Option<&Arc<Lock>> {
        self.lock.as_ref()
    }

    pub fn entries(&self) -> &[Entry] {
        self.lock.as_ref().map_or(&[], |lock| &lock.status.holders)
    }

    pub fn entry(&self, uid: &str) -> Option<&Entry> {
        self.lock.as_ref()?.status.entry(uid)
    }

    /// The data of the entry's item.
    pub fn data_of(&self, entry: &Entry) -> ItemData {
        let data = self.lock.as_ref().zip(entry.item.as_ref()).and_then(|(lock, item)| lock.status.item_data.get(item));
        data.cloned().unwrap_or_default()
    }

    /// Whether the lock's status cannot be read, so that it may have any entries.
    pub fn is_unreadable(&self) -> bool {
        self.lock.as_ref().is_some_and(|lock| lock.is_unreadable())
    }

    /// Whether the lock names this claim in any way.
    pub fn names(&self, uid: &str) -> bool {
        self.has_permit_for(uid) || self.holder_claim().is_some_and(|claim| claim.uid == uid)
    }

    /// Whether the claim has an entry, or is promised the next.
    pub fn has_permit_for(&self, uid: &str) -> bool {
        self.entry(uid).is_some() || self.successor().is_some_and(|claim| claim.uid == uid)
    }

    /// The claims on whose state the lock's next status depends.
    pub fn needed_claims(&self) -> impl Iterator<Item = NamedClaim<'_>> {
        let entries = self.entries().iter().filter(|entry| entry.needs_claim());
        let entries = entries.map(|it| NamedClaim { uid: &it.uid, namespace: &it.namespace, name: &it.claim });
        let holder_claim = self.holder_claim().filter(|_| self.get().is_some_and(|lock| lock.status.ended.is_none()));
        entries.chain(holder_claim).chain(self.successor())
    }

    fn holder_claim(&self) -> Option<NamedClaim<'_>> {
        let (namespace, claim) = (&self.get()?.meta.namespace, self.get()?.status.holder_claim.as_ref()?);
        Some(NamedClaim { uid: claim.uid.as_deref()?, namespace, name: &claim.name })
    }

    fn successor(&self) -> Option<NamedClaim<'_>> {
        let (namespace, named) = (&self.get()?.meta.namespace, self.get()?.status.successor.as_ref()?);
        Some(NamedClaim { uid: &named.uid, namespace, name: &named.claim })
    }

    pub fn age(&self, entry: &Entry, now: Now) -> Stopwatch {
        self.ages.get(entry.hold()).copied().unwrap_or(Stopwatch::start(now))
    }

    pub fn rest(&self, entry: &Entry, now: Now) -> Stopwatch {
        self.rests.get(&entry.uid).copied().unwrap_or(Stopwatch::start(now))
    }

    pub fn changed_hands_at(&self) -> Option<Duration> {
        self.changed_hands_at
    }

    /// Why the last request about the lock failed, if it did.
    pub fn failure(&self) -> Option<&str> {
        self.last_answer.failure.as_deref()
    }

    /// The same, unless the claim came later and has yet to get its own try.
    pub fn failure_for(&self, uid: &str) -> Option<&str> {
        self.failure().filter(|_| !self.last_answer.untried.contains(uid))
    }

    pub fn note_claim_since_failure(&mut self, uid: &str) {
        self.last_answer.untried.insert(uid.to_owned());
    }

    pub fn was_created_for(&self, uid: &str) -> bool {
        self.created_for.as_deref() == Some(uid) && self.lock.as_ref().is_some_and(|lock| lock.disposable)
    }

    pub fn note_creation_for(&mut self, uid: &str) {
        self.created_for = Some(uid.to_owned());
    }

    /// Takes this state of the lock unless a later one is known.
    pub fn put(&mut self, lock: Option<Arc<Lock>>, version: u64, now: Now) {
        if version > self.version {
            self.version = version;
            self.replace(lock, now);
        }
    }

    fn replace(&mut self, lock: Option<Arc<Lock>>, now: Now) {
        if let (Some(old), Some(new)) = (&self.lock, &lock)
            && old.meta.uid == new.meta.uid
            && old.status.token != new.status.token
            && !old.status.holders.is_empty()
        {
            self.changed_hands_at = Some(now.mono);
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
    pub fn is_fresh_for(&self, uid: &str) -> bool {
        let may_be_deleted = self.last_answer.was_missing && self.lock.is_some();
        !may_be_deleted && !self.newer_claims.contains(uid) && !self.in_flight.newer_claims.contains(uid)
    }

    pub fn note_newer_claim(&mut self, uid: &str) {
        self.newer_claims.insert(uid.to_owned());
    }

    pub fn forget_claim(&mut self, uid: &str) {
        self.newer_claims.remove(uid);
        self.in_flight.newer_claims.remove(uid);
    }

    pub fn note_request(&mut self) {
        self.in_flight = InFlight { newer_claims: mem::take(&mut self.newer_claims), version: self.version };
    }

    /// Takes a live answer, and says whether the lock as known is now at least as new as the request.
    pub fn take_answer(&mut self, answer: Result<Option<Arc<Lock>>, String>, now: Now) -> bool {
        let mut asked = mem::take(&mut self.in_flight);
        self.last_answer.failure = answer.as_ref().err().cloned();
        self.last_answer.untried.clear();
        match answer {
            Ok(Some(lock)) => {
                let version = lock.meta.version;
                self.put(Some(lock), version, now);
                self.last_answer.was_missing = false;
            }
            // A 404 has no version, so it cannot be ordered against what the watch brought meanwhile.
            Ok(None) if self.version == asked.version => {
                self.replace(None, now);
                self.last_answer.was_missing = true;
            }
            _ => {
                self.newer_claims.append(&mut asked.newer_claims);
                return false;
            }
        }
        true
    }

    pub fn assert_invariants(&self) {
        assert!(self.lock.as_ref().is_none_or(|lock| lock.meta.version <= self.version), "the version fell");
        for entry in self.entries() {
            assert!(self.ages.contains_key(entry.hold()), "a hold's age is not measured");
            assert_eq!(self.rests.contains_key(&entry.uid), entry.ended.is_some(), "a rest is not measured");
        }
    }
}
