//! `dlock break`.

use serde_json::json;

use super::stage::{Stage, dlock, ends, in_order, sh};
use crate::support::{Run, objects::User};

#[tokio::test]
async fn it_waits_out_a_silent_holder_and_spares_the_next() {
    let stage = Stage::new().await;
    let user = stage.user().await;
    stage.ok("acquire db --ttl 6s --holder alice").await;
    let breaker = dlock(&user, "break db --reason hung");
    let next = stage.start("acquire db --ttl 1h --holder bob");
    assert_eq!(ends(breaker, 0, "waiting for alice to stop").await.stdout, "freed db from alice\n");
    let claim = ends(next, 0, "").await.stdout;
    stage.ok(&format!("renew {claim}")).await;
}

#[tokio::test]
async fn it_picks_one_claim_and_can_stop_waiting() {
    let stage = Stage::new().await;
    stage.policy("pool", "permits: 2").await;
    stage.ok("acquire pool --ttl never --name a").await;
    stage.ok("acquire pool --ttl 1h --name b").await;
    ends(stage.start("break pool --claim c --reason test"), 2, "no claim c holds pool").await;
    let patient = stage.start("break pool --claim a --reason hung");
    patient.wait_for_log("It has no TTL: if it is dead, use --now").await;
    ends(stage.start("break pool --claim a --reason hung --wait 300ms"), 75, "not free yet").await;
    ends(stage.start("renew a"), 76, "hung").await;
    stage.ok("break pool --claim a --reason dead --now").await;
    ends(patient, 0, "").await;
    stage.ok("renew b").await;
    stage.ok("break pool --reason test --now").await;
    assert!(stage.ok("break pool --reason test").await.starts_with("nothing to break"));
    assert!(stage.ok("break typo --reason test").await.starts_with("no such lock: typo"));
}

#[tokio::test]
async fn a_user_can_force_a_plain_hold_but_a_minimum_hold_takes_an_admin() {
    let stage = Stage::new().await;
    let user = stage.user().await;
    stage.ok("acquire db --ttl 1h").await;
    ends(dlock(&user, "break db --now --reason test"), 0, "").await;
    let claim = stage.ok("acquire db --ttl 1h --min-hold 1h --no-wait").await;
    ends(dlock(&user, "break db --now --reason test"), 77, "dlock-admin").await;
    stage.ok(&format!("release {claim}")).await;
    in_order(&stage.status_shows("db", "more for minHold").await, &["Blocked", "dlock break db", "--now"]);
    stage.ok("break db --now --reason test").await;
    stage.ok("run db --no-wait -- true").await;
}

#[tokio::test]
async fn it_recovers_an_expired_claim() {
    let stage = Stage::new().await;
    stage.policy("db", "recovery: Manual").await;
    stage.ok("acquire db --ttl 3s").await;
    stage.status_shows("db", "awaits recovery").await;
    ends(dlock(&stage.user().await, "break db --reason checked"), 0, "").await;
    stage.ok("run db --no-wait -- true").await;
}

#[tokio::test]
async fn a_pods_hold_ends_with_the_pod_or_by_force() {
    let stage = Stage::new().await;
    stage.pod_holds("db", "first").await;
    let patient = stage.start("break db --reason test");
    patient.wait_for_log("waiting for the Pod first to end").await;
    let user = stage.user().await;
    ends(dlock(&user, "break db --reason test --delete-pod"), 77, "pods").await;
    ends(dlock(&user, "status db"), 0, "").await;
    stage.ok("break db --reason test --delete-pod").await;
    ends(patient, 0, "").await;
    assert!(stage.get("pod/first").await.is_null());

    stage.pod_holds("db", "second").await;
    stage.ok("break db --reason test --now").await;
    assert!(!stage.get("pod/second").await.is_null());
    stage.ok("run db --no-wait -- true").await;
}

#[tokio::test]
async fn it_waits_for_a_pod_whose_claim_is_gone_and_blames_no_operator() {
    let stage = Stage::new().await;
    stage.pod_holds("db", "worker").await;
    stage.release("worker").await;
    stage.start("break db --reason test").wait_for_log("waiting for the Pod worker to end").await;
}

#[tokio::test]
async fn it_frees_a_hold_taken_the_short_way() {
    let stage = Stage::new().await;
    stage.policy("db", "holder: alice, ttl: 2h").await;
    let status = stage.status_shows("db", "holding").await;
    in_order(&status, &["through spec.holder", "no process", "kubectl patch", "--now"]);
    assert!(!status.contains("Ask the holders"), "{status}");
    let patient = stage.start("break db --reason test");
    patient.wait_for_log("use --now").await;
    in_order(&patient.stderr(), &["spec.holder", "2h", "no process"]);
    assert_eq!(stage.ok("break db --now --reason test").await, "freed db from alice");
    ends(patient, 0, "").await;

    stage.ok("acquire db --ttl 2h --no-wait").await;
    stage.start("break db --reason test").wait_for_log("`dlock acquire` or kubectl does not hear").await;
}

#[tokio::test]
async fn its_advice_frees_the_lock_of_a_jobs_pod_on_a_lost_node() {
    let stage = Stage::new().await;
    stage.pod_holds("db", "worker").await;
    let pods = stage.objects("v1", "Pod");
    pods.post("worker", "binding", json!({"metadata": {"name": "worker"}, "target": {"name": "lost"}})).await;
    pods.patch("worker", json!({"metadata": {"finalizers": ["batch.kubernetes.io/job-tracking"]}})).await;
    pods.edit_status("worker", json!({"phase": "Running"})).await;
    let breaker = stage.start("break db --reason test --delete-pod");
    breaker.wait_for_log("--wait=false").await;
    let advice = breaker.stderr().rsplit_once(": ").unwrap().1.to_owned();
    stage.status_shows("db", advice.trim()).await;
    sh(&stage, &advice).succeeds().await;
    ends(breaker, 0, "").await;
}

#[tokio::test]
async fn it_says_when_no_operator_acts() {
    let mut stage = Stage::new().await;
    stage.ok("acquire db --ttl 1h").await;
    stage.operator.kill();
    ends(stage.start("break db --reason test"), 69, "no dlock operator").await;
}

#[tokio::test]
async fn only_the_pods_own_404_counts_as_deleted() {
    let stage = Stage::new().await;
    stage.pod_holds("db", "worker").await;
    let proxy = stage.proxy().await;
    let missing_route = r#"{"kind": "Status", "status": "Failure", "reason": "NotFound", "code": 404, "details": {}}"#;
    for page in ["<html>no such page</html>", missing_route] {
        proxy.intercept("/pods/", 404, page);
        ends(dlock(&stage.through(&proxy), "break db --reason test --delete-pod"), 69, "check any proxy").await;
    }
    assert!(!stage.get("pod/worker").await.is_null());
}

#[tokio::test]
async fn a_recovery_whose_claim_is_lost_ends_only_with_now() {
    let mut stage = Stage::new().await;
    stage.policy("db", "recovery: Manual").await;
    let claim = stage.ok("acquire db --ttl 1h --holder alice").await;
    stage.ok(&format!("abandon {claim} --reason 'half done'")).await;
    stage.status_shows("db", "awaits recovery").await;
    stage.settled().await;
    // A restore, which brings back neither the status nor the claim.
    stage.operator.kill();
    let backup = stage.locks().patch("db", json!({"metadata": {"finalizers": null}})).await;
    stage.locks().delete("db").await;
    stage.release(&claim).await;
    let metadata = json!({"name": "db", "annotations": backup["metadata"]["annotations"]});
    stage.locks().try_create(metadata, backup["spec"].clone()).await.unwrap();
    stage.operator.restart().await;

    let status = stage.status_shows("db", "awaits recovery, and its claim is lost").await;
    let report = stage.report("db").await;
    assert!(report["holders"][0]["claimLost"] == true && report["reason"] != "NoOperator", "{report}");
    ends(stage.start("break db --reason checked"), 75, "only --now frees it").await;
    let denied = ends(dlock(&stage.user().await, "break db --now --reason checked"), 77, "dlock-admin").await;
    assert!(!denied.stderr.contains("without --now"), "{}", denied.stderr);
    ends(stage.start("run db --no-wait -- true"), 75, "").await;
    assert_eq!(sh(&stage, status.lines().last().unwrap()).succeeds().await.trim_end(), "freed db from alice");
    stage.ok("run db -- true").await;
}
