//! The most that Pods and Jobs can add to a lock's object.

use super::job_hold;
use crate::{
    api::{Entry, JobHold, MAX_JOB_PODS, MAX_LOCKS_TOGETHER, PodId, reason},
    rules::arbiter::known::{BYTES_IN_ENTRY, Knowledge, Turn, pods_of},
};

/// In a list, with quotes and a comma.
pub const UID_BYTES: usize = 39;
/// A Job's Pod in one of its places, with its round.
const POD_BYTES: usize = UID_BYTES + job_hold::NAME_BYTES + 33;

/// What all entries of this kind reserve together: the places of all Jobs' Pods.
pub fn shared_bytes(entry: &Entry) -> usize {
    if entry.job.is_some() { MAX_JOB_PODS * POD_BYTES } else { 0 }
}

/// A Job's hold always has room for one Pod of its own.
pub fn own_bytes(entry: &Entry) -> usize {
    if entry.job.is_some() { POD_BYTES } else { 0 }
}

/// The entry with all that its lifeline can add, but for those Pods.
pub fn fullest(known: &Knowledge, entry: &Entry) -> Entry {
    let longest = |bytes: usize| Some("x".repeat(bytes + '…'.len_utf8()));
    let job = entry.job.as_deref().map(|job| JobHold {
        name: job.name.clone(),
        uid: job.uid.clone(),
        recorded: u32::MAX.into(),
        begun: true,
        after: vec!["x".repeat(UID_BYTES - 3); most_earlier_locks(known, entry).max(job.after.len())],
        vanished: job
            .vanished
            .clone()
            .filter(|name| name.len() > job_hold::NAME_BYTES)
            .or(longest(job_hold::NAME_BYTES)),
        closed: Some(reason::JOB_SUSPENDED.to_owned()),
        ..JobHold::default()
    });
    let not_started = longest(BYTES_IN_ENTRY).filter(|_| !entry.lives_by_ttl());
    Entry { not_started, job: job.map(Box::new), ..entry.clone() }
}

/// All Pods of a Job's hold make the same request.
fn most_earlier_locks(known: &Knowledge, entry: &Entry) -> usize {
    let first = known.claims.get(&entry.uid).and_then(|it| PodId::of(&entry.namespace, it.claim().spec.pod.as_ref()));
    let mut pods = first.into_iter().chain(pods_of(entry));
    let turn = pods.find_map(|id| Turn::of(known.lifelines.pods.get(&id)?.last()?, &known.id));
    turn.map_or(MAX_LOCKS_TOGETHER - 1, |turn| turn.index)
}
