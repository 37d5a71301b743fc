//! A Pod's hold ends when the Pod has really ended, and not before.

use std::time::{Duration, Instant};

use kube::api::DeleteParams;
use serde_json::json;

use crate::support::objects::{Fields, User, assert_mentions, served};
use crate::support::pods::{GATE, Pods};
use crate::support::{Namespace, Operator, Run, throughout};

/// The Pod `holder` runs under this policy, and the Pod `next` waits.
async fn contended(policy: serde_json::Value) -> (Namespace, Operator) {
    let (ns, operator) = served().await;
    ns.locks().create("db", policy).await;
    ns.running_pod("holder").await;
    ns.waiting_pod("next", json!({})).await;
    (ns, operator)
}

async fn force_delete(ns: &Namespace, pod: &str) {
    ns.pods().delete_with(pod, &DeleteParams::default().grace_period(0)).await;
}

async fn last_outcome(ns: &Namespace) -> String {
    ns.locks().get("db").await.text("/status/history/0/outcome").to_owned()
}

#[tokio::test]
async fn success_and_failure_are_clean_ends() {
    let (ns, _operator) = contended(json!({"recovery": "Manual"})).await;
    ns.finish("holder", "Succeeded").await;
    ns.run("next").await;
    assert_eq!(ns.claim_of("holder").await.phase(), "Released");
    ns.waits("last", json!({})).await;
    ns.finish("next", "Failed").await;
    ns.granted("last").await;
}

#[tokio::test]
async fn a_deleted_or_evicted_pod_holds_through_its_grace_period() {
    let (ns, _operator) = contended(json!({"recovery": "Manual"})).await;
    ns.pods().delete_with("holder", &DeleteParams::default().grace_period(3600)).await;
    ns.still_gated("next").await;
    ns.finish("holder", "Failed").await;
    force_delete(&ns, "holder").await;
    ns.run("next").await;

    ns.waiting_pod("last", json!({})).await;
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "next"}});
    ns.pods().post("next", "eviction", eviction).await;
    assert!(ns.pods().get("next").await.is_deleting());
    ns.still_gated("last").await;
    ns.finish("next", "Failed").await;
    ns.admitted("last").await;
}

#[tokio::test]
async fn a_pod_that_never_reached_a_node_ends_cleanly() {
    let (ns, _operator) = served().await;
    ns.locks().create("db", json!({"recovery": "Manual"})).await;
    ns.pod("unscheduled", json!({})).await;
    ns.admitted("unscheduled").await;
    ns.waits("next", json!({})).await;
    ns.pods().delete("unscheduled").await;
    ns.granted("next").await;
}

#[tokio::test]
async fn a_lost_node_passes_the_lock_on_after_the_recovery_delay() {
    let (ns, _operator) = contended(json!({"recoveryDelay": "2s"})).await;
    // The garbage collector, which cannot know, says Failed before it deletes the Pod.
    let verdict = json!({"type": "DisruptionTarget", "status": "True", "reason": "DeletionByPodGC"});
    ns.pods().edit_status("holder", json!({"phase": "Failed", "conditions": [verdict]})).await;
    ns.still_gated("next").await;

    let deleted = Instant::now();
    force_delete(&ns, "holder").await;
    ns.admitted("next").await;
    assert!(deleted.elapsed() >= Duration::from_secs(2));
    assert_eq!(last_outcome(&ns).await, "PodVanished");
    assert_mentions(&ns.event("db", "Expired").await, &["holder", "Pod is gone"]);
}

#[tokio::test]
async fn a_lost_node_with_manual_recovery_says_why_nothing_moves() {
    let (ns, _operator) = contended(json!({"recovery": "Manual"})).await;
    force_delete(&ns, "holder").await;
    let (lock, claim) = (ns.locks().in_phase("db", "Blocked").await, ns.claim_of("holder").await);
    assert_mentions(lock.condition("Ready").text("/message"), &["PodVanished", "Manual", claim.name()]);
    ns.still_gated("next").await;
    ns.release(claim.name()).await;
    ns.admitted("next").await;
}

/// What the Job controller keeps on a Pod until it has failed, if the Job has a `podFailurePolicy`.
async fn track_as_a_job_does(ns: &Namespace, pod: &str) {
    ns.pods().patch(pod, json!({"metadata": {"finalizers": ["batch.kubernetes.io/job-tracking"]}})).await;
}

#[tokio::test]
async fn a_force_deleted_pod_has_vanished_though_a_finalizer_keeps_it() {
    let (ns, _operator) = contended(json!({})).await;
    track_as_a_job_does(&ns, "holder").await;
    ns.pods().delete("holder").await;
    ns.still_gated("next").await;
    ns.kubectl(&["delete", "pod", "holder", "--force", "--grace-period=0", "--wait=false"]).succeeds().await;
    ns.admitted("next").await;
    assert_eq!(last_outcome(&ns).await, "PodVanished");
    assert!(ns.pods().get("holder").await.is_deleting());
}

#[tokio::test]
async fn a_plain_deletion_that_has_no_grace_period_is_no_force() {
    let (ns, _operator) = served().await;
    let spec = json!({
        "terminationGracePeriodSeconds": 0,
        "schedulingGates": [{"name": GATE}],
        "containers": [{"name": "main", "image": "none"}],
    });
    ns.pods().try_create(json!({"name": "hasty", "labels": {GATE: "db"}}), spec).await.unwrap();
    ns.run("hasty").await;
    ns.waiting_pod("evicted", json!({})).await;
    ns.waiting_pod("last", json!({})).await;
    for (holder, phase, next) in [("hasty", "Running", "evicted"), ("evicted", "Failed", "last")] {
        track_as_a_job_does(&ns, holder).await;
        ns.set_state(holder, phase, json!({"running": {}})).await;
        ns.pods().delete(holder).await;
        assert_eq!(ns.pods().get(holder).await["metadata"]["deletionGracePeriodSeconds"], 0);
        ns.still_gated(next).await;
        ns.finish(holder, "Failed").await;
        ns.run(next).await;
    }
}

#[tokio::test]
async fn neither_its_label_nor_its_claim_nor_a_restart_ends_the_hold() {
    let (ns, mut operator) = contended(json!({})).await;
    ns.pods().patch("holder", json!({"metadata": {"labels": {GATE: null}}})).await;
    ns.still_gated("next").await;
    ns.release(ns.claim_of("holder").await.name()).await;
    ns.still_gated("next").await;
    operator.restart().await;
    ns.still_gated("next").await;

    ns.finish("holder", "Succeeded").await;
    ns.admitted("next").await;
    assert_eq!(last_outcome(&ns).await, "Released");
}

#[tokio::test]
async fn a_later_pod_of_the_same_name_does_not_inherit_the_hold() {
    let (ns, mut operator) = contended(json!({})).await;
    operator.kill();
    force_delete(&ns, "holder").await;
    ns.pod("holder", json!({})).await;
    operator.restart().await;
    ns.admitted("next").await;
    ns.still_gated("holder").await;
}

#[tokio::test]
async fn no_ttl_ends_the_hold_and_max_hold_only_revokes() {
    let (ns, _operator) = contended(json!({"ttl": "1s"})).await;
    let claim = ns.claim_of("holder").await;
    ns.locks().edit("db", json!({"maxHold": "1s"})).await;
    ns.claims().in_phase(claim.name(), "Revoked").await;
    throughout("the Pod keeps its permit", Duration::from_secs(2), async || {
        ns.locks().get("db").await.holders() == [claim.name()]
    })
    .await;
    ns.locks().edit("db", json!({"maxHold": null})).await;
    ns.finish("holder", "Succeeded").await;
    ns.admitted("next").await;
}

#[tokio::test]
async fn only_the_break_annotation_frees_the_lock_under_a_running_pod() {
    let (ns, _operator) = contended(json!({"recovery": "Manual", "recoveryDelay": "1h"})).await;
    let claim = ns.claim_of("holder").await;
    ns.locks().patch("db", json!({"metadata": {"annotations": {"dlock.dev/break-now": claim.uid()}}})).await;
    ns.admitted("next").await;
    assert_eq!(last_outcome(&ns).await, "Broken");
    assert_mentions(&ns.event("db", "Broken").await, &["holder", "force"]);
    assert!(!ns.pods().get("holder").await.is_deleting());
}
