//! A pending recovery outlives the lock's status and the claim: an annotation of the lock has a copy.

use crate::api::{DistributedLockStatus, End, Entry, Lock, Unrecovered, text};

/// Further holds are merged into the last, so that the annotation stays below 64 KiB.
const HOLDS_KEPT_APART: usize = 50;
const HOLDER_BYTES: usize = 100;

/// Gives the status the holds that only the annotation remembers.
pub fn restore(lock: &Lock, status: &mut DistributedLockStatus) {
    for hold in lost(lock) {
        match status.holders.iter_mut().find(|entry| entry.uid == hold.uid) {
            Some(entry) => entry.ended = hold.ended,
            None => status.holders.push(hold),
        }
    }
}

/// What the annotation should say. It follows from the stored lock alone, so no two operators fight over it.
pub fn annotation(lock: &Lock) -> Option<Unrecovered> {
    let awaits = |entry: &&Entry| entry.awaits_recovery() && !lock.broken.contains(&entry.uid);
    let holders = lock.status.holders.iter().filter(awaits).cloned().collect();
    let mut status = DistributedLockStatus { holders, ..DistributedLockStatus::default() };
    restore(lock, &mut status);
    let mut holds: Vec<Entry> = status.holders.into_iter().map(in_brief).collect();
    for merged in holds.split_off(holds.len().min(HOLDS_KEPT_APART)) {
        let last = holds.last_mut().expect("some are kept apart");
        (last.permits, last.item) = (last.permits.saturating_add(merged.permits), None);
    }
    (!holds.is_empty()).then(|| Unrecovered { lock: lock.meta.uid.clone(), holds })
}

/// The annotation's holds that have no claim for a person to delete.
fn lost(lock: &Lock) -> impl Iterator<Item = Entry> {
    let is_copy = lock.unrecovered.as_ref().is_some_and(|record| record.lock != lock.meta.uid);
    let holds = lock.unrecovered.iter().flat_map(|record| &record.holds);
    holds.filter(move |hold| (is_copy || hold.is_claim_lost()) && !lock.broken.contains(&hold.uid)).filter_map(|hold| {
        let ended = End { awaiting_recovery: true, claim_lost: true, ..hold.ended.clone()? };
        Some(Entry { ended: Some(ended), ..hold.clone() })
    })
}

fn in_brief(entry: Entry) -> Entry {
    let holder = text::brief(&entry.holder, HOLDER_BYTES);
    Entry {
        holder,
        note: None,
        pod: None,
        round: None,
        job: None,
        revocation: None,
        freeze_override: None,
        part_ended: None,
        ..entry
    }
}
