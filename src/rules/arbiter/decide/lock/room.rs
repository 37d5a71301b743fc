//! Whether the lock object has room for another entry.
//!
//! etcd refuses an object above 1.5 MiB, and a lock that cannot be written can never be freed. So each entry counts as
//! the largest that it can become, and only a grant can be refused for its size.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::{
    api::{
        DistributedLockStatus, End, Entry, HOLDER_BYTES, ItemData, Lock, MAX_HOLDERS, MAX_ONCE_BYTES, Outcome, reason,
        text::json_bytes,
    },
    rules::{
        Why,
        arbiter::{decide::lifeline::size, known::Knowledge},
    },
};

/// For the spec, the labels and annotations, the entries and the done keys. Of the other 286 KiB, the journal may take
/// 108, pending recoveries 64, the revocations 68, and the rest of the status 34. That leaves 12 for edits.
const ROOM: usize = 1_250 << 10;
/// The most that a duration's text takes, with the name of its field.
const SPAN_BYTES: usize = 110;
/// A done key, without the key itself.
const DONE_BYTES: usize = HOLDER_BYTES + 170;

/// What a lock's entries take, which is added up only if there is something to grant.
pub struct Room<'a> {
    known: &'a Knowledge,
    lock: &'a Lock,
    status: &'a DistributedLockStatus,
    taken: Option<usize>,
    /// What the lifelines of all entries reserve together.
    shared: usize,
    items: BTreeSet<String>,
}

impl<'a> Room<'a> {
    pub fn of(known: &'a Knowledge, lock: &'a Lock, status: &'a DistributedLockStatus) -> Self {
        Self { known, lock, status, taken: None, shared: 0, items: BTreeSet::new() }
    }

    /// Gives the entry back if it may follow this many others.
    pub fn admit(&mut self, entry: Entry, others: usize) -> Result<Entry, Why> {
        if others >= MAX_HOLDERS {
            let message = format!("The lock has {MAX_HOLDERS} holders, which is the limit. Try again later.");
            return Err(Why::new(reason::QUEUE_FULL, message));
        }
        self.take(&entry).map(|()| entry)
    }

    /// Takes the room for a new entry, or says why there is none.
    pub fn take(&mut self, entry: &Entry) -> Result<(), Why> {
        let data = entry.item.as_ref().and_then(|name| self.lock.spec.item(name)?.data.as_ref());
        let taken = self.taken() + self.needs(entry, data);
        if taken > ROOM {
            return Err(self.why_full());
        }
        self.add(entry, taken);
        Ok(())
    }

    fn taken(&mut self) -> usize {
        if let Some(taken) = self.taken {
            return taken;
        }
        let mut taken = policy_bytes(self.lock) + json_bytes(&self.status.done);
        self.taken = Some(taken);
        for entry in &self.status.holders {
            taken += self.needs(entry, entry.item.as_ref().and_then(|name| self.status.item_data.get(name)));
            self.add(entry, taken);
        }
        taken
    }

    fn add(&mut self, entry: &Entry, taken: usize) {
        self.taken = Some(taken);
        self.shared = self.shared.max(size::shared_bytes(entry));
        self.items.extend(entry.item.clone());
    }

    /// The first entry with a lifeline reserves what those share, and an item's first entry its data.
    fn needs(&self, entry: &Entry, data: Option<&ItemData>) -> usize {
        let shared = size::shared_bytes(entry).saturating_sub(self.shared);
        let item = entry.item.as_ref().filter(|name| !self.items.contains(*name)).zip(data);
        let item = item.map_or(0, |(name, data)| json_bytes(&(name, data)) + ownership_bytes(name, data));
        shared + item + most_bytes(self.known, self.lock, entry)
    }

    fn why_full(&self) -> Why {
        let (most, policy) = (ROOM >> 10, policy_bytes(self.lock) >> 10);
        let message = format!(
            "The lock has no room for this claim. It must fit in one object of etcd, so its holders, items and annotations \
             may take {most} KiB, and its spec and metadata take {policy}. Try again when it has fewer holders, or shorten \
             the items' data, the annotations or the claims' names."
        );
        Why::new(reason::QUEUE_FULL, message)
    }
}

fn policy_bytes(lock: &Lock) -> usize {
    let owned = lock.spec.items.iter().flatten();
    let owned = owned.map(|item| ownership_bytes(&item.name, item.data.as_ref().unwrap_or(&ItemData::new())));
    lock.metadata_bytes + json_bytes(&lock.spec) + json_bytes(&lock.spec.freezes) + owned.sum::<usize>()
}

/// `metadata.managedFields` repeats an item's name and keys.
fn ownership_bytes(name: &str, data: &ItemData) -> usize {
    json_bytes(&name) + 80 + data.keys().map(|key| key.len() + r#""f:":{},"#.len()).sum::<usize>()
}

/// The most that the entry, its done key and its mention in `dlock.dev/break-now` can come to.
fn most_bytes(known: &Knowledge, lock: &Lock, entry: &Entry) -> usize {
    let rest = Some(lock.spec.recovery_delay.clone());
    let fullest = Entry {
        revoked: Some(reason::MAX_HOLD_EXCEEDED.to_owned()),
        revocation: None,
        // A re-entry has the room for this, whichever entry of its hold gets it.
        part_ended: entry.reenters.as_ref().map(|_| reason::MAX_HOLD_EXCEEDED.to_owned()),
        ended: Some(End {
            outcome: Outcome::PodVanished,
            at: Timestamp::MAX,
            rest,
            awaiting_recovery: true,
            claim_lost: true,
        }),
        ..size::fullest(known, entry)
    };
    let ttl = if entry.namespace == lock.meta.namespace { 0 } else { SPAN_BYTES };
    json_bytes(&fullest) + size::UID_BYTES + size::own_bytes(entry) + ttl + done_key_bytes(known, entry)
}

/// A claim that was not seen yet may have the longest key.
fn done_key_bytes(known: &Knowledge, entry: &Entry) -> usize {
    match known.claims.last_version(&entry.uid) {
        _ if entry.ended.is_some() || !entry.lives_by_ttl() => 0,
        Some(claim) => claim.spec.once.as_ref().map_or(0, |key| json_bytes(key) + DONE_BYTES),
        None => MAX_ONCE_BYTES * r"\u003c".len() + DONE_BYTES,
    }
}
