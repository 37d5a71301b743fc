//! The status of a `DistributedLock`: the one record of who has its permits.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Condition, DoneKey, HoldRecord, ItemData, JobHold, Journal, Mode, ObjectRef, Recovery, Revocation, Span, Ttl,
    journal::is_zero, reason,
};

/// Who has the lock. Only the operator writes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DistributedLockStatus {
    /// `Free`; `Held`; or `Blocked`, when it has no live holder and still cannot be taken. The Ready condition says why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<LockPhase>,
    /// The oldest holder and how many more there are, for people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holder: Option<String>,
    /// A summary for people, such as `3/3 (1 ended)`: the permits taken, the permits in all, and how many of the holds are revoked or have ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub taken: Option<String>,
    /// Every hold that has a permit, oldest first. This includes holds that have ended but still keep their permit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holders: Vec<Entry>,
    /// On a busy mutex, the waiter that may become Held as soon as the holder releases, a moment before `holders` shows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub successor: Option<Box<Successor>>,
    /// The data of each item in `holders`, as it was at the grant.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub item_data: BTreeMap<String, ItemData>,
    /// How many claims wait. It may lag a second.
    #[serde(default)]
    #[schemars(with = "i32")]
    pub waiting: usize,
    /// The first five waiters, in order. It may lag a second.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub next: Vec<String>,
    /// The last fencing token that was granted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i64>")]
    pub token: Option<u64>,
    /// What was added to a resourceVersion to make that token.
    #[serde(default, skip_serializing_if = "is_zero")]
    #[schemars(with = "i64")]
    pub token_offset: u64,
    /// The last five holds and how they ended, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<PastHold>,
    /// The newest part of `dlock history`, until the operator has copied it to a LockHistory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub journal: Option<Box<Journal>>,
    /// The newest 100 keys of `once` whose work has succeeded since this object was created, newest first. The namespace's DoneKeys objects remember all of them. `dlock forget` drops one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub done: Vec<DoneKey>,
    /// How many keys were ever added to `done`.
    #[serde(default, skip_serializing_if = "is_zero")]
    #[schemars(with = "i64")]
    pub done_count: u64,
    /// The lock name that claims use, if it differs from the object's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lock_name: Option<String>,
    /// The claim that the operator files for `spec.holder`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holder_claim: Option<HolderClaim>,
    /// The `spec.holder` whose hold has ended. Another name may now be set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<String>,
    /// The backend key that this lock has, or is about to take or let go.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend_key: Option<BackendKey>,
    /// The value of the backend key while another program, cluster or lock holds that key and a claim waits for this lock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub external_holder: Option<String>,
    /// The `until` of each freeze in the spec whose time has passed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub freezes_over: Vec<Timestamp>,
    /// `Ready`: says how the lock stands and what to do, and is false for a fault of the lock itself. `Acquired`: true only while `spec.holder` holds the lock. `Frozen`: true once a freeze has stopped every new grant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The `metadata.generation` that this status was computed from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

impl DistributedLockStatus {
    /// The `Ready` condition.
    pub fn ready(&self) -> Option<&Condition> {
        Condition::find(&self.conditions, Condition::READY)
    }

    /// The `Ready` condition, if it asks for a person. The fault of a holder or a waiter does not make it false.
    pub fn needing_person(&self) -> Option<&Condition> {
        self.ready().filter(|ready| !ready.holds() || reason::OF_A_CLAIMANT.contains(&&*ready.reason))
    }

    /// Whether the operator's own check has stopped the lock.
    pub(crate) fn is_halted(&self) -> bool {
        self.ready().is_some_and(|ready| ready.reason == reason::SAFETY_CHECK_FAILED)
    }

    /// The `Frozen` condition, unless it says that the freeze is over.
    pub(crate) fn frozen(&self) -> Option<&Condition> {
        Condition::find(&self.conditions, Condition::FROZEN).filter(|it| it.reason != reason::FREEZE_OVER)
    }

    /// The entries that a claim for this item waits for, or with `None` all. The live ones come first.
    pub(crate) fn in_the_way_of<'a>(&'a self, item: Option<&'a str>) -> impl Iterator<Item = &'a Entry> {
        let blocks = move |entry: &&Entry| item.zip(entry.item.as_deref()).is_none_or(|(wanted, has)| wanted == has);
        let (live, ended) = (self.holders.iter().filter(blocks), self.holders.iter().filter(blocks));
        live.filter(|entry| entry.ended.is_none()).chain(ended.filter(|entry| entry.ended.is_some()))
    }

    /// The first live entry of each hold.
    pub(crate) fn running(&self) -> impl Iterator<Item = &Entry> {
        let mut seen = BTreeSet::new();
        self.holders.iter().filter(move |entry| entry.ended.is_none() && seen.insert(entry.hold()))
    }

    /// The entry of the claim with this UID.
    pub fn entry(&self, uid: &str) -> Option<&Entry> {
        self.holders.iter().find(|entry| entry.uid == uid)
    }

    /// The record of this key of `once`, if its work is done.
    pub fn done_key(&self, key: &str) -> Option<&DoneKey> {
        self.done.iter().find(|done| done.key == key)
    }

    /// Such as `2/3`, `4 shared`, `1/1 revoked` or `3/3 (1 revoked, 1 ended)`. A hold and its re-entries count once.
    pub(crate) fn describe_taken(&self, permits: u32) -> String {
        let (live, ended): (Vec<_>, Vec<_>) = self.holders.iter().partition(|entry| entry.ended.is_none());
        let holds: BTreeMap<&str, &Entry> = ended.into_iter().chain(live).map(|entry| (entry.hold(), entry)).collect();
        let weigh = |which: fn(&Entry) -> bool| -> u64 {
            let weight = |entry: &&Entry| if entry.mode == Mode::Shared { 1 } else { u64::from(entry.permits) };
            holds.values().filter(|entry| which(entry)).map(weight).sum()
        };
        let all = weigh(|_| true);
        let is_shared = holds.values().any(|entry| entry.mode == Mode::Shared);
        let taken = if is_shared { format!("{all} shared") } else { format!("{all}/{permits}") };
        let states = [
            (weigh(|entry| entry.ended.is_none() && entry.revoked.is_some()), "revoked"),
            (weigh(|entry| entry.ended.is_some()), "ended"),
        ];
        match &states.into_iter().filter(|(count, _)| *count > 0).collect::<Vec<_>>()[..] {
            [] => taken,
            [(count, state)] if *count == all => format!("{taken} {state}"),
            some => {
                let parts: Vec<_> = some.iter().map(|(count, state)| format!("{count} {state}")).collect();
                format!("{taken} ({})", parts.join(", "))
            }
        }
    }
}

/// The waiter that may become Held as soon as the holder releases. It is in the lock's namespace.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Successor {
    /// The claim's name.
    pub claim: String,
    /// The claim's UID.
    pub uid: String,
    /// The claim's resourceVersion. Any later write to the claim cancels its place as successor.
    #[schemars(with = "i64")]
    pub version: u64,
}

/// Whether the lock can be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "the field's doc tells them apart, where kubectl explain shows it")]
#[non_exhaustive]
pub enum LockPhase {
    Free,
    Held,
    Blocked,
}

/// One claim's hold on the lock. It includes the facts that are still needed after the claim is deleted.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Entry {
    /// The claim's name.
    pub claim: String,
    /// The claim's namespace.
    pub namespace: String,
    /// The claim's UID.
    pub uid: String,
    /// The claim's holder, cut if very long.
    pub holder: String,
    /// `Exclusive` or `Shared`.
    pub mode: Mode,
    /// The permits taken. Re-entries share those of the hold that they entered.
    #[schemars(with = "i32")]
    pub permits: u32,
    /// The holder's slot.
    #[schemars(with = "i32")]
    pub slot: u32,
    /// The item of the pool that it has. A hold with no item keeps every item of a pool taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<String>,
    /// The holder's fencing token.
    #[schemars(with = "i64")]
    pub token: u64,
    /// When the hold began.
    pub acquired_at: Timestamp,
    /// How many milliseconds the claim waited for the grant.
    #[serde(default, skip_serializing_if = "is_zero")]
    #[schemars(with = "i64")]
    pub waited_ms: u64,
    /// The start of the claim's note, kept for the history while the lock has at most 200 holders.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Who let the hold pass a freeze, and why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub freeze_override: Option<Box<Revocation>>,
    /// How another claim of this hold ended, if that was unusual. The history gives it as the end of the whole hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part_ended: Option<String>,
    /// On a re-entry, the UID of the claim that began the hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reenters: Option<String>,
    /// The Pod whose end this hold waits for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    pub pod: Option<ObjectRef>,
    /// How many times the Pod in `pod` had given its locks back before this grant. If it gives them back again, this hold ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i64>")]
    pub round: Option<u32>,
    /// The Job whose Pods share this hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<Box<JobHold>>,
    /// Why the holding Pod or Job has not started. It is set no sooner than 10 s after the grant. The Ready condition says more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_started: Option<String>,
    /// The permit stays taken this long after `acquiredAt`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub min_hold: Option<Span>,
    /// The TTL of a claim in another namespace. If that namespace is deleted, the permit stays taken this long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub ttl: Option<Ttl>,
    /// The `recovery` of a claim in another namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recovery: Option<Recovery>,
    /// Why the hold, with its re-entries, must stop: `Revoked`, `Preempted`, `MaxHoldExceeded` or `BackendLost`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revoked: Option<String>,
    /// Who asked for the revocation, and why. It is kept while the lock has at most 200 holders.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revocation: Option<Box<Revocation>>,
    /// Set once the hold has ended, while it still keeps its permit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<End>,
}

impl Entry {
    /// The UID of the claim that began the hold: equal for a claim and its re-entries.
    pub(crate) fn hold(&self) -> &str {
        self.reenters.as_deref().unwrap_or(&self.uid)
    }

    pub(crate) fn awaits_recovery(&self) -> bool {
        self.ended.as_ref().is_some_and(|end| end.awaiting_recovery)
    }

    /// Whether no Pod or Job keeps it.
    pub(crate) fn lives_by_ttl(&self) -> bool {
        self.pod.is_none() && self.job.is_none()
    }

    /// Whether what becomes of its claim still matters.
    pub(crate) fn needs_claim(&self) -> bool {
        self.ended.is_none() || (self.awaits_recovery() && !self.is_claim_lost())
    }

    /// Whether it awaits recovery, and has no claim for a person to delete.
    pub(crate) fn is_claim_lost(&self) -> bool {
        self.ended.as_ref().is_some_and(|end| end.awaiting_recovery && end.claim_lost)
    }
}

impl HoldRecord {
    /// With as much as the entry tells.
    pub(crate) fn of(entry: &Entry, outcome: &str, ended_at: Timestamp) -> Self {
        let Entry { holder, note, item, token, waited_ms, acquired_at, revocation, freeze_override, .. } =
            entry.clone();
        let (by, reason) = revocation.map_or((None, None), |it| (it.by, Some(it.reason)));
        let (outcome, freeze_override) = (outcome.to_owned(), freeze_override.map(|it| *it));
        Self { holder, note, item, token, waited_ms, acquired_at, ended_at, outcome, by, reason, freeze_override }
    }
}

/// The end of a hold that still keeps its permit.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct End {
    /// How it ended.
    pub outcome: Outcome,
    /// When it ended.
    pub at: Timestamp,
    /// The permit stays taken this long after `at`: the lock's `recoveryDelay`, and first the TTL if the claim went with its namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub rest: Option<Span>,
    /// True while the permit waits for a person to delete the claim.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaiting_recovery: bool,
    /// True if the claim is gone with no person having deleted it: with its namespace, or in a restore. Then only `dlock break --now` ends the wait for recovery.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub claim_lost: bool,
}

/// `Released`, `Revoked`, `Broken` by force, or the unclean `Expired` and `PodVanished`. An abandoned hold counts as `Expired`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "the type's doc tells them apart, where kubectl explain shows it")]
#[non_exhaustive]
pub enum Outcome {
    Released,
    Revoked,
    Broken,
    Expired,
    PodVanished,
}

impl Outcome {
    /// Whether the holder may have left its work half done, or still be at it.
    pub fn is_unclean(self) -> bool {
        matches!(self, Self::Expired | Self::PodVanished)
    }
}

/// A hold that is over.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PastHold {
    /// The claim's name.
    pub claim: String,
    /// The claim's holder.
    pub holder: String,
    /// Its fencing token.
    #[schemars(with = "i64")]
    pub token: u64,
    /// When it began.
    pub acquired_at: Timestamp,
    /// When it ended.
    pub ended_at: Timestamp,
    /// How it ended.
    pub outcome: Outcome,
}

/// The claim for `spec.holder`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct HolderClaim {
    /// The claim's name, recorded before it is filed.
    pub name: String,
    /// The claim's UID, recorded before it is granted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// The `spec.holder` that it is for.
    pub holder: String,
}

/// A key on a backend.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct BackendKey {
    /// The backend's name.
    pub backend: String,
    /// The key, with the backend's `keyPrefix`.
    pub key: String,
    /// The key's value, which is never used again.
    pub value: String,
    /// The UID of the claim that the value names.
    pub claim: String,
    /// True once nothing may be granted under this value, and the key is to be deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retired: bool,
}
