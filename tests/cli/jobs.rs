//! `dlock status` and `dlock break` on the hold of a whole Job.

use serde_json::{Value, json};

use super::stage::{Stage, advice, dlock, ends, in_order, sh};
use crate::support::{
    Run,
    jobs::Job,
    objects::{Fields, User},
    pods::Pods,
};

#[tokio::test]
async fn status_shows_a_jobs_pods_its_gaps_and_how_to_end_it() {
    let stage = Stage::new().await;
    let names = ["pod-a", "pod-b", "pod-c", "pod-d"];
    let job = Job::running(&stage, &names).await;
    Job::new(&stage, "backup").await.add_pod("first-to-ask").await;
    let status = stage.status_shows("db", "WAITER").await;
    let advised = ["Take it from the Job reindex", "Suspend the Job reindex", "--delete-pod", "--now"];
    in_order(
        &status,
        &[&["job/reindex", "holding", "pod-a, pod-b, pod-c and 1 more", "job/backup"], &advised[..]].concat(),
    );
    assert!(!status.contains("first-to-ask") && !status.contains("TTL"), "{status}");
    assert_eq!(stage.report("db").await["holders"][0]["job"], json!({"name": "reindex", "pods": names}));
    ends(stage.start("release db"), 76, "until the Job reindex ends").await;

    for name in names {
        job.fail(name).await;
    }
    let status = stage.status_shows("db", "between attempts").await;
    assert!(!status.contains("--delete-pod") && !status.contains("pod-a"), "{status}");
    sh(&stage, advice(&status, "Suspend the Job")).succeeds().await;
    stage.admitted("first-to-ask").await;
}

#[tokio::test]
async fn a_job_whose_pod_cannot_start_is_to_be_suspended() {
    let stage = Stage::new().await;
    Job::new(&stage, "reindex").await.add_pod("bad-image").await;
    let status = stage.status_shows("db", "not started").await;
    in_order(&status, &["job/reindex", "bad-image", "Suspend the Job reindex"]);
    assert!(!status.contains("Delete the Pod that"), "{status}");
}

#[tokio::test]
async fn break_waits_for_a_jobs_pods_and_its_next_pod_queues() {
    let stage = Stage::new().await;
    let job = Job::running(&stage, &["pod-a", "pod-b"]).await;
    stage.waits("next", json!({})).await;
    let user = stage.user().await;
    let breaker = dlock(&user, "break db --reason test");
    breaker.wait_for_log("waiting for the Pods pod-a, pod-b of the Job reindex to end").await;
    in_order(&breaker.stderr(), &["its new Pods queue again", "kubectl patch job reindex", "--delete-pod"]);
    job.add_pod("retry").await;
    job.fail("pod-a").await;
    breaker.wait_for_log("waiting for the Pod pod-b of the Job reindex to end").await;
    job.fail("pod-b").await;
    assert_eq!(ends(breaker, 0, "").await.stdout, "freed db from job/reindex\n");
    stage.granted("next").await;
    in_order(&stage.status_shows("db", "WAITER").await, &["next", "WAITER", "job/reindex"]);
}

#[tokio::test]
async fn break_frees_a_job_between_attempts_without_force() {
    let stage = Stage::new().await;
    Job::running(&stage, &["pod-a"]).await.fail("pod-a").await;
    let status = stage.status_shows("db", "between attempts").await;
    let said = sh(&stage.user().await, advice(&status, "Take it from the Job")).succeeds().await;
    assert_eq!(said, "freed db from job/reindex");
}

#[tokio::test]
async fn delete_pod_deletes_a_jobs_pods_and_force_is_advised_for_one_at_a_time() {
    let stage = Stage::new().await;
    let job = Job::running(&stage, &["ended", "healthy", "lost"]).await;
    job.fail("ended").await;
    stage.status_shows("db", "  healthy, lost").await;
    let breaker = stage.start("break db --reason test --delete-pod");
    breaker.wait_for_log("waiting for the deleted Pods healthy, lost").await;
    assert!(breaker.stderr().contains("its new Pods queue again") && !breaker.stderr().contains("--force"));
    let deleted: Vec<_> = stage.pods().list().await.iter().map(Value::is_deleting).collect();
    assert_eq!((deleted, stage.pods().get("ended").await.phase()), (vec![false, true, true], "Failed"));
    let status = stage.ok("status db").await;
    assert!(advice(&status, "If the node of healthy").contains("delete pod healthy -n"), "{status}");
    let force = advice(&status, "If the node of lost").trim();

    job.fail("healthy").await;
    breaker.wait_for_log(force).await;
    sh(&stage, force).succeeds().await;
    ends(breaker, 0, "").await;
}

#[tokio::test]
async fn delete_pod_also_deletes_a_pod_that_starts_before_the_revocation_lands() {
    let stage = Stage::new().await;
    let job = Job::running(&stage, &["early"]).await;
    let proxy = stage.proxy().await;
    let revocation = proxy.hold_request("PATCH", "/lockclaims/");
    let _breaker = dlock(&stage.through(&proxy), "break db --reason test --delete-pod");
    revocation.sprung().await;
    job.run("late").await;
    revocation.release().await;
    stage.pods().until("late", "is deleted", Value::is_deleting).await;
}

#[tokio::test]
async fn a_jobs_hold_that_outlived_its_claim_ends_with_the_job_or_by_an_admins_force() {
    let stage = Stage::new().await;
    let _job = Job::running(&stage, &["pod-a"]).await;
    stage.kubectl(&["delete", "lockclaims", "--all"]).succeeds().await;
    let status = stage.ok("status db").await;
    in_order(&status, &["job/reindex", "holding", "Suspend the Job", "--now"]);
    assert!(!["Operator", "Take it from", "--delete-pod"].iter().any(|it| status.contains(it)), "{status}");

    let patient = stage.start("break db --reason test");
    patient.wait_for_log("waiting for the Job reindex to end").await;
    assert!(patient.stderr().contains("its claim is gone"));
    ends(dlock(&stage.user().await, "break db --reason test --now"), 77, "overriding a Job's hold").await;
    stage.ok("break db --reason test --now").await;
    ends(patient, 0, "").await;
    assert!(!stage.pods().get("pod-a").await.is_deleting());
}

#[tokio::test]
async fn a_retry_waits_for_the_pod_that_it_replaces() {
    let stage = Stage::new().await;
    let job = Job::running(&stage, &["first"]).await;
    stage.pods().delete("first").await;
    job.add_pod("retry").await;
    assert!(stage.event("retry", "WaitingForLock").await.contains("Pod first of its Job is still stopping"));
    stage.still_gated("retry").await;
    job.fail("first").await;
    stage.admitted("retry").await;
}
