//! `LockClaim`: one request for a lock.

#![allow(clippy::duplicated_attributes, reason = "it takes the equal keys of two columns for a repeat")]

use jiff::Timestamp;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, ItemData, MAX_SEQUENCE, Span, Ttl, names, validation};

/// What is asked for. Only `renewTime`, `ttl`, `revoke`, `abandon` and `done` may change after creation.
#[derive(CustomResource, KubeSchema, Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[kube(
    group = "dlock.dev",
    version = "v1alpha1",
    kind = "LockClaim",
    namespaced,
    status = "LockClaimStatus",
    shortname = "lc",
    category = "locks",
    selectable = ".spec.lock",
    selectable = ".status.phase",
    validation = validation::added_ttl_is_not_shorter(),
    doc = "One request for a DistributedLock. Create it to queue, wait for its Acquired condition, and delete it to release the lock or leave the queue. The claim's UID identifies the owner of the hold.",
    printcolumn(name = "Lock", type_ = "string", json_path = ".spec.lock"),
    printcolumn(name = "Holder", type_ = "string", json_path = ".status.holder"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Acquired\")].reason"),
    printcolumn(name = "Token", type_ = "integer", json_path = ".status.token"),
    printcolumn(name = "TTL", type_ = "string", json_path = ".status.ttl"),
    printcolumn(name = "Expires", type_ = "string", json_path = ".status.deadline.at"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Slot", type_ = "integer", json_path = ".status.slot", priority = "1"),
    printcolumn(name = "Item", type_ = "string", json_path = ".status.item", priority = "1"),
    printcolumn(name = "Note", type_ = "string", json_path = ".spec.note", priority = "1"),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Acquired\")].message",
        priority = "1"
    )
)]
#[x_kube(
    validation = validation::neither_added_nor_removed("lockNamespace"),
    validation = validation::neither_added_nor_removed("holder"),
    validation = validation::neither_added_nor_removed("note"),
    validation = validation::ttl_stays(),
    validation = validation::neither_added_nor_removed("waitTimeout"),
    validation = validation::neither_added_nor_removed("minHold"),
    validation = validation::neither_added_nor_removed("reenters"),
    validation = validation::neither_added_nor_removed("recovery"),
    validation = validation::neither_added_nor_removed("pod"),
    validation = validation::neither_added_nor_removed("job"),
    validation = validation::neither_added_nor_removed("once"),
    validation = validation::neither_added_nor_removed("rememberFor"),
    validation = validation::neither_added_nor_removed("supersede"),
    validation = validation::neither_added_nor_removed("preempt"),
    validation = validation::neither_added_nor_removed("sequence"),
    validation = validation::neither_added_nor_removed("overrideFreeze"),
    validation = validation::neither_added_nor_removed("item"),
    validation = validation::stays_set("revoke"),
    validation = validation::stays_set("abandon"),
    validation = validation::pod_has_no_ttl(),
    validation = validation::pod_is_not_abandoned(),
    validation = validation::once_is_exclusive(),
    validation = validation::remembering_has_a_key(),
    validation = validation::preempt_has_a_group(),
    validation = validation::sequence_has_a_group(),
    validation = validation::item_is_taken_alone(),
    validation = validation::done_stays(),
    validation = validation::done_has_a_key(),
    validation = validation::done_stands_alone()
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LockClaimSpec {
    /// The lock: any text of up to 512 bytes without control characters, such as `db` or `/data/a.csv`. A valid object name is the DistributedLock's name; other text maps to a slug plus a hash. A missing lock is created.
    #[x_kube(validation = validation::lock_name(), validation = validation::fixed("lock"))]
    #[schemars(length(max = 512))]
    pub lock: String,
    /// The lock's namespace, if it is not the claim's. That lock must exist and list this namespace in `allowedNamespaces`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = validation::namespace(), validation = validation::fixed("lockNamespace"))]
    #[schemars(length(max = 63))]
    pub lock_namespace: Option<String>,
    /// A label that tells people who asks. Claims with the same label still exclude each other. Default: the claim's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    #[x_kube(validation = validation::fixed("holder"))]
    pub holder: Option<String>,
    /// Why the lock is held, for people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    #[x_kube(validation = validation::fixed("note"))]
    pub note: Option<String>,
    /// `Exclusive` (the default) takes as many of the lock's permits as `permits` says. `Shared` claims hold together, and never beside an Exclusive one.
    #[serde(default)]
    #[x_kube(validation = validation::fixed("mode"))]
    pub mode: Mode,
    /// How many of the lock's permits an Exclusive claim takes. Default: 1. A claim for more than the lock has waits with reason `ExceedsPermits` and blocks nobody.
    #[serde(default = "super::lock::one_permit")]
    #[schemars(range(min = 1, max = 1000), extend("format" = "int32"))]
    #[x_kube(validation = validation::fixed("permits"))]
    pub permits: u32,
    /// How long the hold lasts after the last renewal or, with no `renewTime`, after the grant: `1s` to `720h`, or `never`. Default: the lock's. The lock's `maxHold` caps it. It can be made longer, never shorter. A longer TTL is in force once `status.ttl` shows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = validation::ttl(), validation = validation::ttl_only_grows())]
    pub ttl: Option<Ttl>,
    /// How long to wait before being Refused, such as `15m`. `0s` is a try-lock. Default: no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = validation::duration("0s"), validation = validation::fixed("waitTimeout"))]
    pub wait_timeout: Option<Span>,
    /// The permit stays taken this long after the grant, even if released sooner, such as `50s`. The lock's `maxHold` caps it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = validation::duration("0s"), validation = validation::fixed("minHold"))]
    pub min_hold: Option<Span>,
    /// Higher priorities are served first, equal ones in order of arrival. Default: 0. No holder is evicted.
    #[serde(default)]
    #[schemars(range(min = i32::MIN, max = i32::MAX))]
    #[x_kube(validation = validation::fixed("priority"))]
    pub priority: i32,
    /// A Held claim on the same lock, in this namespace. This claim re-enters that hold: it is granted at once, and shares the hold's token, permits, age and revocation. The permits are free when all claims of the hold have ended. Refused if the named claim is not Held, or is Shared while this claim is not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = validation::fixed("reenters"))]
    pub reenters: Option<ObjectRef>,
    /// `Manual` keeps the permit taken after this claim expires, until the claim is deleted. Refused on a lock with `maxHold`. Default: the lock's. If the lock says `Manual`, a claim cannot override it with `Automatic`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = validation::fixed("recovery"))]
    pub recovery: Option<Recovery>,
    /// A Pod in this namespace. The hold ends when that Pod finishes or is gone, and not before: it has no TTL, and outlives the claim's deletion.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = validation::fixed("pod"))]
    pub pod: Option<ObjectRef>,
    /// Set by the operator, beside `pod`, for a Pod with `dlock.dev/scope: Job`. All Pods of this Job share the hold, and `pod` is only the first that asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = validation::fixed("job"))]
    pub job: Option<ObjectRef>,
    /// A key for work that must succeed only once: any text of up to 253 bytes. If its work has succeeded under this lock's name, the claim is Refused at once with reason `AlreadyDone`. It needs a mutex.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    #[x_kube(validation = validation::once_key(), validation = validation::fixed("once"))]
    pub once: Option<String>,
    /// With `once`: how long the key is remembered after its work has succeeded, from `1s` to `720h`. Then the work may run again. Default: for ever.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = validation::duration("1s"), validation = validation::fixed("rememberFor"))]
    pub remember_for: Option<Span>,
    /// A group: any text of up to 253 bytes. Each earlier waiter of this lock with the same group and namespace is Refused with reason `Superseded`, so an older claim is never granted after a newer one. Ignored beside `reenters`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    #[x_kube(validation = validation::group(), validation = validation::fixed("supersede"))]
    pub supersede: Option<String>,
    /// With `supersede`: the claim's place in its group, such as a pipeline's number. It is Refused with reason `Superseded` by a higher number that waits, holds or has held, whenever that arrived. An equal number runs again. Default: it goes by arrival.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i64>", range(min = 0, max = MAX_SEQUENCE))]
    #[x_kube(validation = validation::fixed("sequence"))]
    pub sequence: Option<u64>,
    /// With `supersede`: also revokes the group's holders that it would supersede, with reason `Preempted`. Nobody is preempted while the lock is frozen or closed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[x_kube(validation = validation::fixed("preempt"))]
    pub preempt: bool,
    /// Why this claim is to pass every freeze. It waits with reason `OverrideNotRecorded` until a dlock-admin has given the lock the annotation `dlock.dev/override-UID`, with this claim's UID, and is Refused after 30 s without that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    #[x_kube(validation = validation::freeze_reason(), validation = validation::fixed("overrideFreeze"))]
    pub override_freeze: Option<String>,
    /// The names of the claims that stay held while this one waits, such as those in `DLOCK_CLAIM`. By them the operator finds a deadlock, and ends it with reason `Deadlock`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(max = 253)))]
    pub enclosing: Vec<String>,
    /// Of several locks that are taken together: the name of the earlier claim that has `supersede`. While this claim waits, it is Refused with reason `Superseded` when a newer claim waits behind that one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub follows: Option<String>,
    /// The item of a pool that it wants. Default: any. Refused with reason `UnknownItem` if the pool has no such item. It waits while the item is disabled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128))]
    #[x_kube(validation = validation::item_name(), validation = validation::fixed("item"))]
    pub item: Option<String>,
    /// Any change is a renewal. The value is never compared with a clock. A waiter that sets this field must renew within its TTL or 30 s, whichever is less; a waiter without it waits until `waitTimeout`. dlock's clients end the value with ` dlock.dev/unacknowledged` until they have seen the grant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128))]
    pub renew_time: Option<String>,
    /// Set this to a reason to ask the holder to stop. Its renewals no longer count, and it keeps its permit until it is deleted or the time already promised runs out. Cannot be unset.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub revoke: Option<String>,
    /// Set this to a reason when the holder has stopped with its work unfinished. The claim ends at once as Expired, with reason `Abandoned`, so `recovery` and `recoveryDelay` apply. Cannot be changed or unset, and cannot go with `pod`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    #[x_kube(validation = validation::set_once("abandon"))]
    pub abandon: Option<String>,
    /// Set this to true when the work of `once` has succeeded, and do not delete the claim. The operator records the key, then ends the claim as Released, with reason `Done`. The field counts only on a claim that was granted and is not final. Cannot be unset, and cannot go with `pod` or `abandon`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub done: bool,
}

impl LockClaimSpec {
    /// A claim on `lock` with every default.
    pub fn new(lock: impl Into<String>) -> Self {
        Self {
            lock: lock.into(),
            lock_namespace: None,
            holder: None,
            note: None,
            mode: Mode::Exclusive,
            permits: 1,
            ttl: None,
            wait_timeout: None,
            min_hold: None,
            priority: 0,
            reenters: None,
            recovery: None,
            pod: None,
            job: None,
            once: None,
            remember_for: None,
            supersede: None,
            sequence: None,
            preempt: false,
            override_freeze: None,
            enclosing: Vec::new(),
            follows: None,
            item: None,
            renew_time: None,
            revoke: None,
            abandon: None,
            done: false,
        }
    }

    /// Refuses a variable that was not expanded, in any text by which work is skipped.
    pub(crate) fn check_expanded(&self) -> Result<(), String> {
        let lock = Some(&self.lock).filter(|_| self.once.is_some() || self.supersede.is_some());
        [("once", self.once.as_ref()), ("supersede", self.supersede.as_ref()), ("the lock's name", lock)]
            .into_iter()
            .filter_map(|(field, text)| Some((field, text?)))
            .try_for_each(|(field, text)| names::check_expanded(text).map_err(|mistake| format!("{field}, {mistake}")))
    }
}

/// `Exclusive` or `Shared`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "the field's doc tells them apart, where kubectl explain shows it")]
#[non_exhaustive]
pub enum Mode {
    #[default]
    Exclusive,
    Shared,
}

/// A reference to one object. The UID tells it apart from a later object of the same name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ObjectRef {
    /// Its `metadata.name`.
    #[schemars(length(max = 253), extend("x-kubernetes-validations" = [validation::object_name()]))]
    pub name: String,
    /// Its `metadata.uid`.
    #[schemars(length(min = 1, max = 36), regex(pattern = "^[-0-9a-zA-Z]+$"))]
    pub uid: String,
}

impl ObjectRef {
    /// The object with this `metadata.name` and `metadata.uid`.
    pub fn new(name: impl Into<String>, uid: impl Into<String>) -> Self {
        Self { name: name.into(), uid: uid.into() }
    }
}

/// What became of the claim. Only the operator writes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LockClaimStatus {
    /// `Waiting` in the queue; `Held`; `Revoked`, which must stop but keeps its permit for the time already promised; or one of the final `Expired`, `Refused` and `Released`, which are deleted after an hour unless they await manual recovery. Of a lock's final claims that were never granted, only the last 100 are kept. Empty until an operator has seen the claim.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<ClaimPhase>,
    /// `spec.holder`, or else the claim's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holder: Option<String>,
    /// The fencing token: above every earlier token of this lock name. Grants made in one write, and re-entries, share a token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i64>")]
    pub token: Option<u64>,
    /// The holder's slot: the lowest number, counting from 0, that no other holder had when the lock was granted. With it a semaphore can give each holder one of N things.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>")]
    pub slot: Option<u32>,
    /// The item of the pool that it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<String>,
    /// That item's data, as it was at the grant.
    #[serde(default, skip_serializing_if = "ItemData::is_empty")]
    pub item_data: ItemData,
    /// The TTL in force. It is set when the operator first sees the claim, and grows if `spec.ttl` does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub ttl: Option<Ttl>,
    /// When the lock was granted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acquired_at: Option<Timestamp>,
    /// The claim's resourceVersion when the operator first saw it. It orders claims made within one second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i64>")]
    pub arrival: Option<u64>,
    /// When the TTL runs out. It is stored for a TTL above a minute, so that a restart of the operator does not restart the TTL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Deadline>,
    /// Set on a lock with a backend: a grant or renewal counts only once this has reached its `metadata.generation`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirmed_generation: Option<i64>,
    /// True if the name had no lock, and had not been used in the last minute, which can reveal a mistyped name or namespace.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub created_lock: bool,
    /// True if the claim became Held before its lock listed it as a holder. The lock follows within about a second, unless the claim is released first.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub granted_ahead: bool,
    /// True on an Expired claim that no recovery depends on. A client may delete it, to use its name again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replaceable: bool,
    /// `Acquired`: true only while Held. Its reason and message say what happened and what to do. `TTLCapped`: present while the lock's `maxHold` keeps `ttl` below `spec.ttl`. `AwaitingAcknowledgement`: present while the grant would be taken back without a renewal.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

impl LockClaimStatus {
    /// The `Acquired` condition.
    pub fn acquired(&self) -> Option<&Condition> {
        Condition::find(&self.conditions, Condition::ACQUIRED)
    }

    /// Whether the lock's `maxHold` keeps `ttl` below `spec.ttl`.
    pub(crate) fn is_ttl_capped(&self) -> bool {
        Condition::find(&self.conditions, Condition::TTL_CAPPED).is_some()
    }

    /// The reason of the `Acquired` condition, or nothing.
    pub fn reason(&self) -> &str {
        self.acquired().map_or("", |condition| &condition.reason)
    }

    /// The message of the `Acquired` condition, or nothing.
    pub fn message(&self) -> &str {
        self.acquired().map_or("", |condition| &condition.message)
    }
}

/// Where a claim is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "the field's doc tells them apart, where kubectl explain shows it")]
#[non_exhaustive]
pub enum ClaimPhase {
    Waiting,
    Held,
    Revoked,
    Expired,
    Refused,
    Released,
}

impl ClaimPhase {
    /// Whether the phase never changes again.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Expired | Self::Refused | Self::Released)
    }
}

/// The end of a long TTL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Deadline {
    /// The `metadata.generation` that it is valid for.
    pub generation: i64,
    /// The time, by the operator's clock.
    pub at: Timestamp,
}

/// `Automatic` or `Manual`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "the field's doc tells them apart, where kubectl explain shows it")]
#[non_exhaustive]
pub enum Recovery {
    #[default]
    Automatic,
    Manual,
}
