//! Whether the lock object has room for another entry.
//!
//! etcd refuses an object above 1.5 MiB, and a lock that cannot be written can never be freed. So each entry counts as
//! the largest that it can become, and only a grant can be refused for its size.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{
    knowledge::Knowledge,
    lifeline::{
        delay::BYTES_IN_ENTRY,
        job_hold::{self, NAME_BYTES},
    },
};
use crate::{
    api::{
        DistributedLockStatus, End, Entry, HOLDER_BYTES, ItemData, JobHold, Lock, MAX_HOLDERS, MAX_JOB_PODS,
        MAX_ONCE_BYTES, Outcome, reason, text::json_bytes,
    },
    rules::settings::Why,
};

/// For the spec, the labels and annotations, the entries and the done keys. Of the other 286 KiB, the journal may take
/// 108, pending recoveries 64, the revocations 68, and the rest of the status 34. That leaves 12 for edits.
const ROOM: usize = 1_250 << 10;
/// In a list, with quotes and a comma.
const UID_BYTES: usize = 39;
/// The most that a duration's text takes, with the name of its field.
const SPAN_BYTES: usize = 110;
/// A Job's Pod in one of its places, with its round.
const POD_BYTES: usize = UID_BYTES + NAME_BYTES + 33;
/// A done key, without the key itself.
const DONE_BYTES: usize = HOLDER_BYTES + 170;

/// What a lock's entries take, which is added up only if there is something to grant.
pub struct Room<'a> {
    known: &'a Knowledge,
    lock: &'a Lock,
    status: &'a DistributedLockStatus,
    taken: Option<usize>,
    has_job: bool,
    items: BTreeSet<String>,
}

impl<'a> Room<'a> {
    pub fn of(known: &'a Knowledge, lock: &'a Lock, status: &'a DistributedLockStatus) -> Self {
        Self { known, lock, status, taken: None, has_job: false, items: BTreeSet::new() }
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
        self.has_job |= entry.job.is_some();
        self.items.extend(entry.item.clone());
    }

    /// The first Job reserves the places of all Pods, and an item's first entry its data.
    fn needs(&self, entry: &Entry, data: Option<&ItemData>) -> usize {
        let pods = if entry.job.is_some() && !self.has_job { MAX_JOB_PODS * POD_BYTES } else { 0 };
        let item = entry.item.as_ref().filter(|name| !self.items.contains(*name)).zip(data);
        let item = item.map_or(0, |(name, data)| json_bytes(&(name, data)) + ownership_bytes(name, data));
        pods + item + most_bytes(self.known, self.lock, entry)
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
    let longest = |bytes: usize| Some("x".repeat(bytes + '…'.len_utf8()));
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
        not_started: longest(BYTES_IN_ENTRY).filter(|_| entry.pod.is_some() || entry.job.is_some()),
        job: entry.job.as_deref().map(|job| {
            let (name, uid, closed) = (job.name.clone(), job.uid.clone(), Some(reason::JOB_SUSPENDED.to_owned()));
            let vanished = job.vanished.clone().filter(|name| name.len() > NAME_BYTES).or(longest(NAME_BYTES));
            let after = vec!["x".repeat(UID_BYTES - 3); job_hold::most_earlier_locks(known, entry, job)];
            Box::new(JobHold {
                name,
                uid,
                recorded: u32::MAX.into(),
                begun: true,
                after,
                vanished,
                closed,
                ..JobHold::default()
            })
        }),
        ..entry.clone()
    };
    let own_pod = if entry.job.is_some() { POD_BYTES } else { 0 };
    let ttl = if entry.namespace == lock.meta.namespace { 0 } else { SPAN_BYTES };
    json_bytes(&fullest) + UID_BYTES + own_pod + ttl + done_key_bytes(known, entry)
}

/// A claim that was not seen yet may have the longest key.
fn done_key_bytes(known: &Knowledge, entry: &Entry) -> usize {
    match known.claims.last_version(&entry.uid) {
        _ if entry.ended.is_some() || entry.pod.is_some() || entry.job.is_some() => 0,
        Some(claim) => claim.spec.once.as_ref().map_or(0, |key| json_bytes(key) + DONE_BYTES),
        None => MAX_ONCE_BYTES * r"\u003c".len() + DONE_BYTES,
    }
}
