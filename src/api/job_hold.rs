//! The part of a lock's entry that says which Pods a Job's hold waits for.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One hold for all Pods of a Job. It ends once it is closed and has no Pods.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct JobHold {
    /// The Job's name.
    pub name: String,
    /// The Job's UID.
    pub uid: String,
    /// The Pods that may run under this hold, by UID. Each is recorded here before its gate is lifted.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub pods: BTreeMap<String, JobPod>,
    /// How many Pods were ever recorded.
    #[serde(default)]
    #[schemars(with = "i64")]
    pub recorded: u64,
    /// True once a Pod has been let through. From then on the hold lasts between attempts too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub begun: bool,
    /// The UIDs of the claims on the locks that the Job takes before this one. If the Job must queue for one of those locks again, it gives this lock back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    /// A Pod that disappeared while it may have been running. It makes the end of the hold unclean.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vanished: Option<String>,
    /// Why no further Pod is recorded: `JobFinished`, `JobSuspended`, `JobDeleted` or `GivenBack`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closed: Option<String>,
}

/// A Pod that may run under a Job's hold.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct JobPod {
    /// Its name.
    pub name: String,
    /// How many times the Pod had given its locks back when it was recorded here. If it gives them back again, it leaves this hold.
    #[serde(default, skip_serializing_if = "is_zero")]
    #[schemars(with = "i64")]
    pub round: u32,
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}
