//! A lock as JSON for programs.

use jiff::Timestamp;
use serde::Serialize;

use super::{Holding, Inspection};
use crate::api::{Claim, LockPhase, Mode};

/// Who holds a lock, and who waits for it.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub(crate) struct LockReport {
    /// The lock's name, as claims write it.
    lock: String,
    namespace: String,
    /// `Free`, `Held`, or `Blocked`: it has no live holder and still cannot be taken.
    #[cfg_attr(feature = "http", schema(value_type = String))]
    phase: LockPhase,
    /// How the lock stands and, if it needs a person, what to do.
    message: Option<String>,
    /// 1 for a mutex, N for a semaphore, 0 if it is closed.
    permits: u32,
    /// The last fencing token that was granted.
    token: Option<u64>,
    /// The value of the backend key, while a stranger has it.
    external_holder: Option<String>,
    /// Oldest first.
    holders: Vec<Holder>,
    /// The first is served first. Waiters in namespaces that the caller cannot read are left out.
    queue: Vec<Waiter>,
}

/// A claim that has a permit.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
struct Holder {
    #[serde(flatten)]
    who: Claimant,
    token: u64,
    slot: u32,
    #[cfg_attr(feature = "http", schema(value_type = String, format = DateTime))]
    acquired_at: Timestamp,
    /// Why it must stop, if it must.
    revoked: Option<String>,
    /// How the hold ended, if it has and still keeps its permit.
    #[cfg_attr(feature = "http", schema(value_type = Option<String>))]
    ended: Option<crate::api::Outcome>,
}

/// A claim in the queue.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
struct Waiter {
    #[serde(flatten)]
    who: Claimant,
    priority: i32,
    #[cfg_attr(feature = "http", schema(value_type = String, format = DateTime))]
    since: Timestamp,
    /// Why it waits, such as `Queued` or `ExceedsPermits`. Empty until an operator has seen it.
    reason: String,
}

/// Who asked, and for what.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
struct Claimant {
    claim: String,
    namespace: String,
    holder: String,
    note: Option<String>,
    /// `Exclusive` or `Shared`.
    #[cfg_attr(feature = "http", schema(value_type = String))]
    mode: Mode,
    permits: u32,
}

impl Inspection {
    pub fn report(&self) -> LockReport {
        let status = &self.lock.status;
        LockReport {
            lock: self.name().to_owned(),
            namespace: self.lock.meta.namespace.clone(),
            phase: status.phase.unwrap_or(LockPhase::Free),
            message: status.ready().map(|ready| ready.message.clone()),
            permits: self.lock.spec.permits,
            token: status.token,
            external_holder: status.external_holder.clone(),
            holders: self.holders.iter().map(holder).collect(),
            queue: self.queue.iter().map(waiter).collect(),
        }
    }
}

fn holder(Holding { entry, claim }: &Holding) -> Holder {
    Holder {
        who: Claimant {
            claim: entry.claim.clone(),
            namespace: entry.namespace.clone(),
            holder: claim.as_ref().map_or(entry.holder.as_str(), Claim::holder).to_owned(),
            note: claim.as_ref().and_then(|claim| claim.spec.note.clone()),
            mode: entry.mode,
            permits: entry.permits,
        },
        token: entry.token,
        slot: entry.slot,
        acquired_at: entry.acquired_at,
        revoked: entry.revoked.clone(),
        ended: entry.ended.as_ref().map(|end| end.outcome),
    }
}

fn waiter(claim: &Claim) -> Waiter {
    Waiter {
        who: Claimant {
            claim: claim.meta.name.clone(),
            namespace: claim.meta.namespace.clone(),
            holder: claim.holder().to_owned(),
            note: claim.spec.note.clone(),
            mode: claim.spec.mode,
            permits: claim.spec.permits,
        },
        priority: claim.spec.priority,
        since: claim.meta.created,
        reason: claim.status.reason().to_owned(),
    }
}
