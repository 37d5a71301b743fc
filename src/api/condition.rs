//! Conditions, as `kubectl wait` reads them.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One fact about the object, with its reason.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Condition {
    /// `Acquired`, `Ready`, `Frozen`, `TTLCapped` or `AwaitingAcknowledgement`.
    #[serde(rename = "type")]
    pub kind: String,
    /// `True` or `False`.
    pub status: String,
    /// Why, as one word for programs.
    pub reason: String,
    /// What happened and what to do, for people.
    pub message: String,
    /// When the status or the reason last changed.
    pub last_transition_time: Timestamp,
}

impl Condition {
    /// True only while the claim, or the lock's `spec.holder`, holds the lock.
    pub const ACQUIRED: &str = "Acquired";
    /// False for a fault of the lock itself. Helm and Flux wait while it is.
    pub const READY: &str = "Ready";
    /// On a lock with a freeze: true once no new grant can happen, until the last one runs out.
    pub const FROZEN: &str = "Frozen";
    /// On a claim, present while the lock's `maxHold` keeps its TTL below the one that it asks for.
    pub const TTL_CAPPED: &str = "TTLCapped";
    /// On a Held claim, present until its client has acknowledged the grant.
    pub const AWAITING_ACKNOWLEDGEMENT: &str = "AwaitingAcknowledgement";

    /// A condition that keeps its transition time if `earlier` has it with the same status and reason.
    pub(crate) fn new(
        kind: &str,
        holds: bool,
        reason: &str,
        message: String,
        earlier: &[Self],
        now: Timestamp,
    ) -> Self {
        let since = Self::find(earlier, kind).filter(|old| old.holds() == holds && old.reason == reason);
        Self {
            kind: kind.to_owned(),
            status: if holds { "True" } else { "False" }.to_owned(),
            reason: reason.to_owned(),
            message,
            last_transition_time: since.map_or(now, |old| old.last_transition_time),
        }
    }

    /// The condition of this kind.
    pub fn find<'a>(conditions: &'a [Self], kind: &str) -> Option<&'a Self> {
        conditions.iter().find(|condition| condition.kind == kind)
    }

    /// Whether the status is `True`.
    pub fn holds(&self) -> bool {
        self.status == "True"
    }
}
