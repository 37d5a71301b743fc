//! `DistributedLock`: a lock's policy.

#![allow(clippy::duplicated_attributes, reason = "it takes the equal keys of two columns for a repeat")]

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DistributedLockStatus, Freeze, Item, Recovery, Span, Ttl, validation};

/// The lock's policy. Keep it in Git, except for `holder`, `frozen` and `freezes`, which change at run time.
#[derive(CustomResource, KubeSchema, Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[kube(
    group = "dlock.dev",
    version = "v1alpha1",
    kind = "DistributedLock",
    namespaced,
    status = "DistributedLockStatus",
    shortname = "dlock",
    category = "locks",
    doc = "A mutex, semaphore, read-write lock or pool. Take it by setting spec.holder, or queue for it with a LockClaim. Deleting it waits for the holders that have claims of their own, for a pending recovery, and for the end of a freeze.",
    validation = validation::holder_is_not_taken(),
    validation = validation::backend_stays_while_held(),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Holder", type_ = "string", json_path = ".status.holder"),
    printcolumn(name = "Waiting", type_ = "integer", json_path = ".status.waiting"),
    printcolumn(name = "Token", type_ = "integer", json_path = ".status.token"),
    printcolumn(name = "Held-For", type_ = "date", json_path = ".status.holders[0].acquiredAt"),
    printcolumn(name = "Taken", type_ = "string", json_path = ".status.taken"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Permits", type_ = "integer", json_path = ".spec.permits", priority = "1"),
    printcolumn(name = "Lock-Name", type_ = "string", json_path = ".status.lockName", priority = "1"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].message", priority = "1")
)]
#[x_kube(validation = validation::items_replace_permits())]
#[serde(rename_all = "camelCase")]
#[schemars(extend("default" = {}))]
#[non_exhaustive]
pub struct DistributedLockSpec {
    /// 1 (the default) is a mutex, and N a semaphore of at most 1000. 0 closes the lock to all new grants, Shared too. Shrinking evicts nobody.
    #[serde(default = "one_permit")]
    #[schemars(range(min = 0, max = 1000), extend("format" = "int32"))]
    pub permits: u32,
    /// The TTL of `holder`, and of claims that name none: `1s` to `720h`, or `never`. Default: `30s`. A change applies to later claims only.
    #[serde(default)]
    #[x_kube(validation = validation::ttl())]
    pub ttl: Ttl,
    /// A hold this old is revoked, such as `2h`. It also caps a claim's `ttl` and `minHold`. Default: no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = validation::duration("1s"))]
    pub max_hold: Option<Span>,
    /// What follows an unclean end: an expiry, an abandoned claim, or a Pod that vanished while running. `Automatic` (the default) passes the permit on. `Manual` keeps it taken until that claim is deleted.
    #[serde(default)]
    pub recovery: Recovery,
    /// How long the permit stays taken after an unclean end (see `recovery`). Default: `0s`.
    #[serde(default)]
    #[x_kube(validation = validation::duration("0s"))]
    pub recovery_delay: Span,
    /// The other namespaces that may claim this lock, or `*` for all. Default: none. Removing one refuses its waiters and revokes its holders.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[x_kube(validation = validation::namespaces())]
    #[schemars(length(max = 256), inner(length(max = 63)), extend("default" = []))]
    pub allowed_namespaces: Vec<String>,
    /// A Redis or memcached key that the lock also owns while it has holders, to exclude programs that lock that key directly and dlock in other clusters. Cannot change while the lock is held.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend: Option<BackendRef>,
    /// Makes the lock a pool of at most 200 named things, of which each claim gets one. Removing, disabling or moving an item evicts nobody. An empty list grants nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 200), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub items: Option<Vec<Item>>,
    /// While this is set nothing new is granted, holders finish and may re-enter, and waiters keep their places. The Frozen condition turns true once no late grant can happen. `dlock freeze` sets it, and waits for that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frozen: Option<Freeze>,
    /// Up to 9 more freezes, each with its own reason and end. The lock grants nothing while any of them, or `frozen`, stands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 9), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["reason"]))]
    pub freezes: Vec<Freeze>,
    /// Set this to your name to take the lock, then wait for the Acquired condition. Clearing it, or deleting the lock, releases it. The hold lasts for `ttl`, and the lock is not taken again until this field is cleared or changed. Another name is rejected until the field is cleared or the hold has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub holder: Option<String>,
}

pub(super) fn one_permit() -> u32 {
    1
}

impl Default for DistributedLockSpec {
    fn default() -> Self {
        Self {
            permits: one_permit(),
            ttl: Ttl::default(),
            max_hold: None,
            recovery: Recovery::Automatic,
            recovery_delay: Span::default(),
            allowed_namespaces: Vec::new(),
            backend: None,
            items: None,
            frozen: None,
            freezes: Vec::new(),
            holder: None,
        }
    }
}

impl DistributedLockSpec {
    pub(crate) fn item(&self, name: &str) -> Option<&Item> {
        self.items.iter().flatten().find(|item| item.name == name)
    }

    pub(crate) fn enabled_items(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().flatten().filter(|item| item.why_disabled().is_none())
    }

    /// How many exclusive holders it has room for.
    pub(crate) fn capacity(&self) -> u32 {
        if self.items.is_some() && self.permits > 0 { self.enabled_items().count() as u32 } else { self.permits }
    }

    /// `frozen` and `freezes`, whether or not their time has passed.
    pub(crate) fn all_freezes(&self) -> impl Iterator<Item = &Freeze> {
        self.frozen.iter().chain(&self.freezes)
    }
}

/// A key on one of the operator's backends.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct BackendRef {
    /// The backend's name in the operator's configuration.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The key, after the backend's `keyPrefix`. Default: the lock's text as claims write it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 512))]
    pub key: Option<String>,
}

impl BackendRef {
    /// The backend of this name, with the default key.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), key: None }
    }
}
