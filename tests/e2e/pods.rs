//! A lock passes on when its Pod has really ended, and not before.

use std::time::{Duration, Instant};

use dlock::api::DistributedLock;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use crate::{
    fixtures::{
        RELEASE, UNTIL_STOPPED, await_pod, await_status, await_waiters, gated, is_gated, job, namespace, set_policy,
    },
    support::{Namespace, Run, eventually, throughout},
};

/// Ignores SIGTERM, and fails once the file `/tmp/end` exists.
const STUBBORN: &str = "until [ -e /tmp/end ]; do sleep 0.5; done; exit 1";

/// Starts `holder` on the lock `work`, with the Pod `next` waiting behind it.
pub async fn holder_and_waiter(ns: &Namespace, holder: Value) -> String {
    ns.apply(&holder.to_string()).await;
    let running = await_pod(ns, "holder", "Running").await;
    ns.apply(&gated("next", "work", "true").to_string()).await;
    await_waiters(ns, "work", 1).await;
    running.metadata.name.unwrap()
}

async fn next_keeps_waiting(ns: &Namespace) {
    throughout("the next Pod waits", Duration::from_secs(4), async || is_gated(ns, "next").await).await;
}

/// The holder outlasts `disturb`, and so must its hold.
pub async fn holds_until_the_container_ends(wrap: fn(Value) -> Value, disturb: impl AsyncFnOnce(&Namespace)) {
    let _release = RELEASE.read().await;
    let ns = namespace().await;
    let mut holder = gated("holder", "work", STUBBORN);
    holder["spec"]["terminationGracePeriodSeconds"] = 600.into();
    let name = holder_and_waiter(&ns, wrap(holder)).await;

    disturb(&ns).await;
    next_keeps_waiting(&ns).await;
    // The container may end before the exec does.
    ns.kubectl(&["exec", &name, "--", "touch", "/tmp/end"]).finishes().await;
    await_pod(&ns, "next", "Succeeded").await;
}

#[tokio::test]
async fn a_waiting_pod_names_the_holder_and_follows_its_failure() {
    holds_until_the_container_ends(std::convert::identity, async |ns| {
        eventually("describe names the holder", async || {
            let description = ns.kubectl(&["describe", "pod/next"]).succeeds().await;
            description.lines().any(|line| line.contains("WaitingForLock") && line.contains("holder"))
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn a_deleted_pod_holds_through_its_grace_period() {
    holds_until_the_container_ends(std::convert::identity, async |ns| {
        ns.kubectl(&["delete", "pod/holder", "--wait=false"]).succeeds().await;
    })
    .await;
}

#[tokio::test]
async fn an_evicted_pod_holds_until_it_has_stopped() {
    holds_until_the_container_ends(std::convert::identity, async |ns| {
        ns.api::<Pod>().evict("holder", &Default::default()).await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn a_pod_holds_after_its_job_is_deleted() {
    holds_until_the_container_ends(job, async |ns| {
        ns.kubectl(&["delete", "job/holder"]).succeeds().await;
    })
    .await;
}

async fn lose_the_holder(ns: &Namespace, policy: Value) -> Instant {
    set_policy(ns, "work", policy).await;
    holder_and_waiter(ns, gated("holder", "work", STUBBORN)).await;
    let before = Instant::now();
    ns.kubectl(&["delete", "pod/holder", "--force", "--grace-period=0"]).succeeds().await;
    before
}

#[tokio::test]
async fn a_force_deleted_holder_costs_the_recovery_delay() {
    let _release = RELEASE.read().await;
    let ns = namespace().await;
    let lost = lose_the_holder(&ns, json!({"recoveryDelay": "15s"})).await;
    eventually("the next Pod is let in", async || !is_gated(&ns, "next").await).await;
    assert!(lost.elapsed() >= Duration::from_secs(15), "{:?}", lost.elapsed());
}

#[tokio::test]
async fn a_force_deleted_holder_awaits_manual_recovery() {
    let _release = RELEASE.read().await;
    let ns = namespace().await;
    lose_the_holder(&ns, json!({"recovery": "Manual"})).await;
    await_status(&ns, "work", "awaits recovery").await;
    next_keeps_waiting(&ns).await;

    let lock = ns.api::<DistributedLock>().get("work").await.unwrap();
    ns.kubectl(&["delete", "lockclaim", &lock.status.unwrap().holders[0].claim]).succeeds().await;
    await_pod(&ns, "next", "Succeeded").await;
}

#[tokio::test]
async fn a_holder_that_cannot_start_is_shown_and_can_be_broken() {
    let _release = RELEASE.read().await;
    let ns = namespace().await;
    let mut broken = gated("holder", "work", UNTIL_STOPPED);
    broken["spec"]["containers"][0]["image"] = "localhost/no-such-image".into();
    broken["spec"]["containers"][0]["imagePullPolicy"] = "Never".into();
    ns.apply(&broken.to_string()).await;
    await_status(&ns, "work", "not started").await;
    ns.apply(&gated("next", "work", "true").to_string()).await;
    await_waiters(&ns, "work", 1).await;

    ns.dlock(&["break", "work", "--reason", "bad image", "--delete-pod"]).succeeds().await;
    await_pod(&ns, "next", "Succeeded").await;
}

#[tokio::test]
async fn a_job_past_its_deadline_leaves_the_queue() {
    let _release = RELEASE.read().await;
    let ns = namespace().await;
    ns.dlock(&["acquire", "work", "--ttl", "10m"]).succeeds().await;
    let mut late = job(gated("late", "work", "true"));
    late["spec"]["activeDeadlineSeconds"] = 20.into();
    ns.apply(&late.to_string()).await;
    await_waiters(&ns, "work", 1).await;

    ns.kubectl(&["wait", "--for=condition=Failed", "--timeout=80s", "job/late"]).succeeds().await;
    await_waiters(&ns, "work", 0).await;
}
