//! What a lock's status tells of its last minutes, until the operator has copied that to the namespace's history.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MAX_LISTED_FREEZES, MAX_LISTED_HOLDS};

/// A shorter hold that ends as usual is only counted.
const SHORTEST_LISTED_MS: u64 = 1_000;

/// The newest part of `dlock history`. The operator updates it only when it writes the lock for another reason.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Journal {
    /// The lock's resourceVersion when this journal began. A new one begins after five quiet minutes.
    #[schemars(with = "i64")]
    pub began: u64,
    /// When it last changed.
    pub changed_at: Timestamp,
    /// All holds that have ended since it began.
    pub totals: Tally,
    /// How many of the holds in `totals` have ever been listed in `holds`.
    #[serde(default, skip_serializing_if = "is_zero")]
    #[schemars(with = "i64")]
    pub listed: u64,
    /// The last holds that lasted a second or ended unusually, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<HoldRecord>,
    /// The last freezes, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub freezes: Vec<FreezeRecord>,
}

impl Journal {
    pub(crate) fn new(began: u64, now: Timestamp) -> Self {
        Self { began, changed_at: now, totals: Tally::default(), listed: 0, holds: Vec::new(), freezes: Vec::new() }
    }

    pub(crate) fn add(&mut self, hold: HoldRecord) {
        self.totals = self.totals.plus(hold.tally());
        self.changed_at = hold.ended_at;
        if hold.is_unusual() || hold.freeze_override.is_some() || hold.tally().held_ms >= SHORTEST_LISTED_MS {
            self.listed += 1;
            self.holds.push(hold);
            self.holds.drain(..self.holds.len().saturating_sub(MAX_LISTED_HOLDS));
        }
    }
}

/// A number of holds, and their times in all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Tally {
    /// How many.
    #[schemars(with = "i64")]
    pub holds: u64,
    /// The milliseconds that they waited.
    #[schemars(with = "i64")]
    pub waited_ms: u64,
    /// The milliseconds that they held.
    #[schemars(with = "i64")]
    pub held_ms: u64,
}

impl Tally {
    pub(crate) fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    pub(crate) fn minus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }

    fn combine(self, other: Self, how: fn(u64, u64) -> u64) -> Self {
        Self {
            holds: how(self.holds, other.holds),
            waited_ms: how(self.waited_ms, other.waited_ms),
            held_ms: how(self.held_ms, other.held_ms),
        }
    }
}

/// One hold that has ended. Long texts are cut.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HoldRecord {
    /// The claim's holder.
    pub holder: String,
    /// The claim's note.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The item of the pool that it had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<String>,
    /// Its fencing token.
    #[schemars(with = "i64")]
    pub token: u64,
    /// The milliseconds from its arrival to its grant.
    #[schemars(with = "i64")]
    pub waited_ms: u64,
    /// When it began.
    #[cfg_attr(feature = "http", schema(value_type = String, format = DateTime))]
    pub acquired_at: Timestamp,
    /// When an operator saw its end.
    #[cfg_attr(feature = "http", schema(value_type = String, format = DateTime))]
    pub ended_at: Timestamp,
    /// How it ended: `Released`, `Expired`, `Abandoned`, `PodVanished`, `Revoked`, `Preempted`, `MaxHoldExceeded`, `BackendLost`, `Broken` or `LockLost`.
    pub outcome: String,
    /// Who ended it, if that was not its holder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// Why it was broken, preempted or abandoned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Who let it pass a freeze, and why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub freeze_override: Option<Revocation>,
}

impl HoldRecord {
    pub(crate) fn tally(&self) -> Tally {
        let held_ms = self.ended_at.duration_since(self.acquired_at).as_millis().try_into().unwrap_or_default();
        Tally { holds: 1, waited_ms: self.waited_ms, held_ms }
    }

    pub(crate) fn is_unusual(&self) -> bool {
        self.outcome != super::reason::RELEASED
    }
}

/// One freeze. Long texts are cut.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FreezeRecord {
    /// Why.
    pub reason: String,
    /// Who froze the lock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// When it was to end by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "http", schema(value_type = Option<String>, format = DateTime))]
    pub until: Option<Timestamp>,
    /// When an operator saw it.
    #[cfg_attr(feature = "http", schema(value_type = String, format = DateTime))]
    pub frozen_at: Timestamp,
    /// When it ended, if it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "http", schema(value_type = Option<String>, format = DateTime))]
    pub ended_at: Option<Timestamp>,
}

impl FreezeRecord {
    /// Drops the oldest past the limit, and those that have ended first.
    pub(crate) fn keep_last(records: &mut Vec<Self>) {
        while records.len() > MAX_LISTED_FREEZES {
            records.remove(records.iter().position(|record| record.ended_at.is_some()).unwrap_or(0));
        }
    }
}

/// Who asked a hold to stop, or let it pass a freeze, and why.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Revocation {
    /// Who, as that client reports it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// Why.
    pub reason: String,
}

impl Revocation {
    /// From an annotation, where dlock writes JSON and a person only the reason.
    pub(super) fn read(text: &str) -> Option<Self> {
        let read = serde_json::from_str(text).unwrap_or_else(|_| Self { by: None, reason: text.to_owned() });
        Some(read).filter(|it| !it.reason.trim().is_empty())
    }
}

/// Who broke holds through their lock, and why. It stays there, and must not explain a later break.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BreakReason {
    #[serde(flatten)]
    why: Revocation,
    /// How the UIDs of those claims begin, which takes less of the lock's room. A reason that a person wrote is for all.
    claims: Vec<String>,
}

impl BreakReason {
    /// For the claims with these UIDs.
    pub fn new<'a>(why: Revocation, uids: impl Iterator<Item = &'a str>) -> Self {
        Self { why, claims: uids.map(|uid| uid.chars().take(8).collect()).collect() }
    }

    pub(super) fn read(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok().or_else(|| Some(Self { why: Revocation::read(text)?, claims: Vec::new() }))
    }

    /// If it is about the claim with this UID.
    pub fn about(&self, uid: &str) -> Option<&Revocation> {
        (self.claims.is_empty() || self.claims.iter().any(|start| uid.starts_with(start))).then_some(&self.why)
    }
}

pub(super) fn is_zero(number: &u64) -> bool {
    *number == 0
}
