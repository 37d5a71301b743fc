//! What [`Client::inspect`](crate::Client::inspect) and [`Client::history`](crate::Client::history) tell of a lock.
//! As JSON, it is what the HTTP API answers.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

pub use super::history::History;
use super::{Client, Error, Holding, Inspection};
use crate::api::{Claim, DoneKey, Freeze, JobHold, Lock, LockPhase, Mode};

/// Who holds a lock, and who waits for it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LockReport {
    /// The lock's name, as claims write it.
    pub lock: String,
    /// The lock's namespace.
    pub namespace: String,
    /// `Free`, `Held`, or `Blocked`: it has no live holder and still cannot be taken.
    #[cfg_attr(feature = "http", schema(value_type = String))]
    pub phase: LockPhase,
    /// How the lock stands and, if it needs a person, what to do.
    pub message: Option<String>,
    /// 1 for a mutex, N for a semaphore, 0 if it is closed.
    pub permits: u32,
    /// The last fencing token that was granted.
    pub token: Option<u64>,
    /// `token` in decimal digits, since JavaScript rounds a number above 2^53.
    token_text: Option<String>,
    /// The value of the backend key, while another program, cluster or lock holds that key.
    pub external_holder: Option<String>,
    /// The first of `freezes`.
    pub frozen: Option<Freeze>,
    /// The freezes that stand. Nothing new is granted while there is one.
    pub freezes: Vec<Freeze>,
    /// The items of a pool, in the order of its list.
    pub items: Vec<PoolItem>,
    /// Oldest first.
    pub holders: Vec<Holder>,
    /// The first is served first. Waiters in namespaces that the caller cannot read are left out.
    pub queue: Vec<Waiter>,
    /// The newest keys of `once` whose work has succeeded, newest first. Older keys are remembered, but not listed.
    pub done: Vec<DoneWork>,
}

/// One thing in a pool.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct PoolItem {
    /// Its name.
    pub name: String,
    /// What its next holder is given.
    pub data: BTreeMap<String, String>,
    /// Why it is not handed out, if it is not.
    pub disabled: Option<String>,
    /// Who holds the item. While an ended hold still keeps the item taken, this is that hold's holder.
    pub holder: Option<String>,
}

/// A claim that has a permit.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Holder {
    /// Who asked, and for what.
    #[serde(flatten)]
    pub who: Claimant,
    /// Its fencing token.
    pub token: u64,
    /// `token` in decimal digits.
    token_text: String,
    /// Its slot, from 0.
    pub slot: u32,
    /// When the hold began.
    #[cfg_attr(feature = "http", schema(value_type = String, format = DateTime))]
    pub acquired_at: Timestamp,
    /// Why it must stop, if it must.
    pub revoked: Option<String>,
    /// How the hold ended. Set only for a hold that has ended but still keeps its permit.
    #[cfg_attr(feature = "http", schema(value_type = Option<String>))]
    pub ended: Option<crate::api::Outcome>,
    /// Whether it awaits recovery and its claim is lost, so that only `dlock break --now` frees it.
    pub claim_lost: bool,
    /// The Job whose Pods share the hold, if it is a Job's.
    pub job: Option<HoldingJob>,
}

/// A Job whose Pods share one hold.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct HoldingJob {
    /// Its name, in the claim's namespace.
    pub name: String,
    /// The names of its Pods that may run now. There are none between attempts.
    pub pods: Vec<String>,
}

/// Work that has succeeded, and is not run again.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct DoneWork {
    /// Its key of `once`.
    pub key: String,
    /// Who did it.
    pub holder: String,
    /// When that was recorded.
    #[cfg_attr(feature = "http", schema(value_type = String, format = DateTime))]
    pub at: Timestamp,
    /// When it lapses, if it does.
    #[cfg_attr(feature = "http", schema(value_type = Option<String>, format = DateTime))]
    pub until: Option<Timestamp>,
}

/// A claim in the queue.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Waiter {
    /// Who asked, and for what.
    #[serde(flatten)]
    pub who: Claimant,
    /// Higher is served first.
    pub priority: i32,
    /// When it asked.
    #[cfg_attr(feature = "http", schema(value_type = String, format = DateTime))]
    pub since: Timestamp,
    /// Why it waits, such as `Queued` or `ExceedsPermits`. Empty until an operator has seen it.
    pub reason: String,
}

/// Who asked, and for what.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Claimant {
    /// The claim's name.
    pub claim: String,
    /// The claim's namespace.
    pub namespace: String,
    /// Who asked, as a label for people.
    pub holder: String,
    /// Why, for people.
    pub note: Option<String>,
    /// `Exclusive` or `Shared`.
    #[cfg_attr(feature = "http", schema(value_type = String))]
    pub mode: Mode,
    /// How many permits it takes or asks for.
    pub permits: u32,
    /// The key of its work, if that must succeed only once.
    pub once: Option<String>,
    /// Its group, in which the newest wins.
    pub supersede: Option<String>,
    /// Its number in that group.
    pub sequence: Option<u64>,
    /// The item of a pool that it has or asks for.
    pub item: Option<String>,
}

impl LockReport {
    pub(crate) fn of(inspection: &Inspection) -> Self {
        let status = &inspection.lock.status;
        Self {
            lock: inspection.name().to_owned(),
            namespace: inspection.lock.meta.namespace.clone(),
            phase: status.phase.unwrap_or(LockPhase::Free),
            message: status.ready().map(|ready| ready.message.clone()),
            permits: inspection.lock.spec.permits,
            token: status.token,
            token_text: status.token.map(|token| token.to_string()),
            external_holder: status.external_holder.clone(),
            frozen: inspection.lock.freezes().next().cloned(),
            freezes: inspection.lock.freezes().cloned().collect(),
            items: items(&inspection.lock),
            holders: inspection.holders.iter().map(holder).collect(),
            queue: inspection.queue.iter().map(waiter).collect(),
            done: inspection.lock.done_keys().map(done_work).collect(),
        }
    }
}

fn items(lock: &Lock) -> Vec<PoolItem> {
    let holder_of = |name: &str| lock.status.in_the_way_of(Some(name)).next().map(|entry| entry.holder.clone());
    let items = lock.spec.items.iter().flatten().map(|item| PoolItem {
        name: item.name.clone(),
        data: item.data.clone().unwrap_or_default(),
        disabled: item.why_disabled().map(str::to_owned),
        holder: holder_of(&item.name),
    });
    items.collect()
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
            once: claim.as_ref().and_then(|claim| claim.spec.once.clone()),
            supersede: claim.as_ref().and_then(|claim| claim.spec.supersede.clone()),
            sequence: claim.as_ref().and_then(|claim| claim.spec.sequence),
            item: entry.item.clone(),
        },
        token: entry.token,
        token_text: entry.token.to_string(),
        slot: entry.slot,
        acquired_at: entry.acquired_at,
        revoked: entry.revoked.clone(),
        ended: entry.ended.as_ref().map(|end| end.outcome),
        claim_lost: entry.has_lost_claim(),
        job: entry.job.as_deref().map(holding_job),
    }
}

fn holding_job(job: &JobHold) -> HoldingJob {
    let mut pods: Vec<_> = job.pods.values().map(|pod| pod.name.clone()).collect();
    pods.sort();
    HoldingJob { name: job.name.clone(), pods }
}

fn done_work(done: &DoneKey) -> DoneWork {
    DoneWork { key: done.key.clone(), holder: done.holder.clone(), at: done.at, until: done.until }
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
            once: claim.spec.once.clone(),
            supersede: claim.spec.supersede.clone(),
            sequence: claim.spec.sequence,
            item: claim.spec.item.clone(),
        },
        priority: claim.spec.priority,
        since: claim.meta.created,
        reason: claim.status.reason().to_owned(),
    }
}

impl Client {
    /// Who holds the lock of this name in this client's namespace, and who waits for it. `None` if there is no
    /// such lock, so that nobody holds it.
    ///
    /// ```no_run
    /// # async fn example(client: dlock::Client) -> Result<(), dlock::Error> {
    /// for holder in client.inspect("db").await?.into_iter().flat_map(|lock| lock.holders) {
    ///     println!("{} has held it since {}", holder.who.holder, holder.acquired_at);
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// It is a snapshot for people and dashboards. Only a grant makes it safe to act.
    pub async fn inspect(&self, name: impl AsRef<str>) -> Result<Option<LockReport>, Error> {
        Ok(self.inspect_stored(name.as_ref()).await?.as_ref().map(LockReport::of))
    }
}
