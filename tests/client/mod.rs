//! The library, against a real API server and operator. What all clients have in common is in `conformance`.

mod cancellation;
mod errors;
mod examples;
mod holds;
mod locking;
mod losing;
mod observing;
mod once;
mod outages;
mod pipelines;
mod reused_names;
mod several;
mod unfinished;

use std::time::Duration;

use crate::support::{Cluster, Namespace, Operator, Proxy, eventually, eventually_some, within};
use dlock::{
    Acquire, Client, Error, Guard,
    api::{ClaimPhase, LockClaim},
};
use kube::api::{Patch, PatchParams};
use serde_json::json;
use tokio::task::JoinHandle;

/// Short enough to wait out, and long enough to renew on a busy machine.
const SHORT_TTL: Duration = Duration::from_secs(6);
/// Nothing in a test ends by this TTL.
const LONG_TTL: Duration = Duration::from_secs(3600);

/// A namespace with an operator, a client, and a second client whose traffic can be broken.
struct Scene {
    ns: Namespace,
    operator: Operator,
    client: Client,
    proxy: Proxy,
    proxied: Client,
}

impl Scene {
    async fn new() -> Self {
        let ns = Cluster::shared().namespace().await;
        let operator = ns.operator().await;
        let proxy = ns.proxy().await;
        Self { client: client_of(&ns), proxied: client_of(&ns.through(&proxy)), ns, operator, proxy }
    }

    async fn claims(&self) -> Vec<LockClaim> {
        self.ns.api().list(&Default::default()).await.unwrap().items
    }

    async fn no_claims_are_left(&self) {
        eventually("no claim is left", async || self.claims().await.is_empty()).await;
    }

    /// Waits for a claim of this holder in this phase, and gives its name.
    async fn claim_in(&self, phase: ClaimPhase, holder: &str) -> String {
        eventually_some(&format!("{holder} is {phase:?}"), async || {
            let is_it = |claim: &LockClaim| {
                claim.spec.holder.as_deref() == Some(holder)
                    && claim.status.as_ref().and_then(|s| s.phase) == Some(phase)
            };
            self.claims().await.into_iter().find(is_it)?.metadata.name
        })
        .await
    }

    /// Waits until the claim has ended as abandoned, and gives the holder's reason.
    async fn is_abandoned(&self, claim: &str) -> String {
        self.expires(claim).await;
        self.ns.api::<LockClaim>().get(claim).await.unwrap().spec.abandon.expect("it was abandoned")
    }

    async fn expires(&self, claim: &str) {
        let phase = async || self.ns.api::<LockClaim>().get(claim).await.unwrap().status?.phase;
        eventually("the claim expires", async || phase().await == Some(ClaimPhase::Expired)).await;
    }

    /// Starts an acquisition, and returns once it is in the queue.
    async fn enqueue(&self, request: Acquire, holder: &str) -> JoinHandle<Result<Guard, Error>> {
        let waiter = tokio::spawn(request.holder(holder).into_future());
        self.claim_in(ClaimPhase::Waiting, holder).await;
        waiter
    }

    async fn revoke(&self, claim: &str) {
        let patch = Patch::Merge(json!({"spec": {"revoke": "maintenance"}}));
        self.ns.api::<LockClaim>().patch(claim, &PatchParams::default(), &patch).await.unwrap();
    }

    async fn delete(&self, claim: &str) {
        self.ns.api::<LockClaim>().delete(claim, &Default::default()).await.unwrap();
    }
}

fn client_of(ns: &Namespace) -> Client {
    Client::from_config(ns.config()).unwrap()
}

async fn held(request: Acquire) -> Guard {
    within("the lock is granted", request.into_future()).await.unwrap()
}

async fn refused(request: Acquire) -> Error {
    within("the request fails", request.into_future()).await.unwrap_err()
}

async fn outcome<T>(task: JoinHandle<T>) -> T {
    within("the task ends", task).await.unwrap()
}

#[track_caller]
fn assert_lost(error: &Error, expected: &str) {
    assert!(matches!(error, Error::Lost { reason, .. } if reason == expected), "{error:?}");
}

#[track_caller]
fn assert_busy(error: &Error, expected: &str) {
    assert!(matches!(error, Error::Busy { reason, .. } if reason == expected), "{error:?}");
}
