//! The little that dlock reads of a Job: whether it will start more Pods.

use serde::Deserialize;

use super::Meta;

/// A stored Job.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "RawJob")]
pub struct Job {
    /// Its `metadata.uid`.
    pub uid: String,
    /// How far it has come.
    pub state: JobState,
}

/// Only an active Job starts Pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum JobState {
    /// None of the others.
    Active,
    /// Its condition `Complete` or `Failed` is true.
    Finished,
    /// It has `spec.suspend`.
    Suspended,
    /// It is gone, or only a finalizer keeps it.
    Deleted,
}

#[derive(Deserialize)]
struct RawJob {
    metadata: Meta,
    #[serde(default)]
    spec: RawSpec,
    #[serde(default)]
    status: RawStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawSpec {
    suspend: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawStatus {
    conditions: Vec<RawCondition>,
}

#[derive(Deserialize)]
struct RawCondition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
}

impl From<RawJob> for Job {
    fn from(raw: RawJob) -> Self {
        let is_final = |it: &RawCondition| matches!(it.kind.as_str(), "Complete" | "Failed") && it.status == "True";
        let state = if raw.status.conditions.iter().any(is_final) {
            JobState::Finished
        } else if raw.metadata.deleting {
            JobState::Deleted
        } else if raw.spec.suspend {
            JobState::Suspended
        } else {
            JobState::Active
        };
        Self { uid: raw.metadata.uid, state }
    }
}
