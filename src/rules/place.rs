//! The order of the queue.

use std::cmp::Reverse;

use jiff::Timestamp;

use crate::api::Claim;

/// A claim's place in the queue. The least is served first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    reenters: Reverse<bool>,
    priority: Reverse<i32>,
    created: Timestamp,
    pub(super) arrival: u64,
    pub(super) uid: String,
}

/// When a claim reached the API server, whatever its priority. The least came first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Arrival(Timestamp, u64, String);

impl Arrival {
    pub const FIRST: Self = Self(Timestamp::MIN, 0, String::new());

    pub fn uid(&self) -> &str {
        &self.2
    }
}

impl Place {
    pub(super) fn arrival(&self) -> Arrival {
        Arrival(self.created, self.arrival, self.uid.clone())
    }

    /// The place of a claim as it is stored.
    pub fn of(claim: &Claim) -> Self {
        Self {
            reenters: Reverse(claim.spec.reenters.is_some()),
            priority: Reverse(claim.spec.priority),
            created: claim.meta.created,
            arrival: claim.status.arrival.unwrap_or(claim.meta.version),
            uid: claim.meta.uid.clone(),
        }
    }
}
