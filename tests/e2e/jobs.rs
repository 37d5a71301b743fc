//! With `dlock.dev/scope: Job` all Pods of a Job share one hold, which passes on when the Job is over.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::{
    fixtures::{
        RELEASE, UNTIL_STOPPED, apply_unscheduled, await_pod, await_pods, await_status, await_waiters, gated, is_gated,
        job, most_at_once, namespace, pods, ran, set_policy, start_run, token,
    },
    operators::{await_a_grant, crash, leader, operators_are_ready},
    pods::{holder_and_waiter, holds_until_the_container_ends},
    support::{Namespace, Run, eventually, objects::User},
};

/// Runs until `/tmp/code` has its exit code.
const UNTIL_TOLD: &str = "until [ -s /tmp/code ]; do sleep 0.5; done; exit $(cat /tmp/code)";

/// A Job of that Pod, which holds the lock as a whole.
fn whole_job(pod: Value) -> Value {
    let mut job = job(pod);
    job["spec"]["template"]["metadata"]["annotations"] = json!({"dlock.dev/scope": "Job"});
    job
}

/// The Pods had one token, and had all ended before `next` began with a higher one.
fn assert_one_hold_before(pods: &[Pod], next: &Pod) {
    let tokens: BTreeSet<_> = pods.iter().map(token).collect();
    assert!(tokens.len() == 1 && token(&pods[0]) < token(next), "{tokens:?}, then {}", token(next));
    let runs: Vec<_> = pods.iter().map(ran).collect();
    assert!(runs.iter().all(|(_, end)| *end <= ran(next).0), "{runs:?}, then {:?}", ran(next));
}

/// A parallel Job whose first attempt has failed, with a CronJob's backup in the queue behind it.
struct BetweenAttempts(Namespace);

impl BetweenAttempts {
    async fn reach() -> Self {
        let _release = RELEASE.read().await;
        let ns = namespace().await;
        let mut reindex = whole_job(gated("reindex", "orders-table", UNTIL_TOLD));
        (reindex["spec"]["parallelism"], reindex["spec"]["completions"]) = (2.into(), 2.into());
        ns.apply(&reindex.to_string()).await;
        await_pods(&ns, "app=reindex", "Running", 2).await;
        apply_unscheduled(&ns, "cronjobs.yaml").await;
        start_run(&ns, "backup", "backup").await;
        await_waiters(&ns, "orders-table", 1).await;

        // A quota puts off the retry for as long as the test needs.
        let quotas = ns.objects("v1", "ResourceQuota");
        quotas.create("no-retry", json!({"hard": {"pods": "0"}})).await;
        quotas.until("no-retry", "is in force", |quota| quota["status"]["used"].is_object()).await;
        let between = Self(ns);
        between.end_attempt(1, "Failed").await;
        await_status(&between.0, "orders-table", "between attempts").await;
        between
    }

    async fn end_attempt(&self, code: u8, phase: &str) {
        let script = format!("echo {code} >/tmp/code");
        for pod in await_pods(&self.0, "app=reindex", "Running", 2).await {
            // The container may end before the exec does.
            self.0.kubectl(&["exec", &pod.name_any(), "--", "sh", "-c", &script]).finishes().await;
        }
        await_pods(&self.0, "app=reindex", phase, 2).await;
    }

    async fn retry_comes_before_the_backup(self) {
        let _release = RELEASE.read().await;
        let ns = &self.0;
        ns.objects("v1", "ResourceQuota").delete("no-retry").await;
        // A change wakes the Job's controller, which has backed off from the quota.
        ns.kubectl(&["annotate", "job/reindex", "quota=gone"]).succeeds().await;
        self.end_attempt(0, "Succeeded").await;

        let backup = await_pods(ns, "job-name=backup", "Succeeded", 1).await.remove(0);
        let attempts = pods(ns, "app=reindex").await;
        assert_eq!((attempts.len(), most_at_once(&attempts.iter().map(ran).collect::<Vec<_>>())), (4, 2));
        assert_one_hold_before(&attempts, &backup);
    }
}

#[tokio::test]
async fn a_parallel_job_holds_between_its_attempts() {
    BetweenAttempts::reach().await.retry_comes_before_the_backup().await;
}

#[tokio::test]
async fn a_parallel_job_holds_when_the_leader_is_killed_between_its_attempts() {
    let between = BetweenAttempts::reach().await;
    let disturbing = RELEASE.write().await;
    // The Job's quota would keep out the Pod that kills.
    let elsewhere = namespace().await;
    crash(&elsewhere, &leader().await).await;
    await_a_grant(&elsewhere).await;
    operators_are_ready().await;
    drop(disturbing);
    between.retry_comes_before_the_backup().await;
}

#[tokio::test]
async fn an_indexed_job_holds_from_one_index_to_the_next() {
    let _release = RELEASE.read().await;
    let ns = namespace().await;
    // Closed until both wait, so that the other Pod is there for each gap.
    set_policy(&ns, "work", json!({"permits": 0})).await;
    let mut shards = whole_job(gated("shards", "work", "true"));
    (shards["spec"]["completionMode"], shards["spec"]["completions"]) = ("Indexed".into(), 3.into());
    ns.apply(&shards.to_string()).await;
    await_waiters(&ns, "work", 1).await;
    ns.apply(&gated("next", "work", "true").to_string()).await;
    await_waiters(&ns, "work", 2).await;
    set_policy(&ns, "work", json!({"permits": 1})).await;

    await_pods(&ns, "app=shards", "Succeeded", 1).await;
    let shards = await_pods(&ns, "app=shards", "Succeeded", 3).await;
    assert_one_hold_before(&shards, &await_pod(&ns, "next", "Succeeded").await);
}

/// `kubectl` with these arguments ends the Job, whose hold then lasts as long as its container.
async fn passes_on_after(arguments: &[&str], is_noticed: fn(&Pod) -> bool) {
    holds_until_the_container_ends(whole_job, async |ns| {
        await_status(ns, "work", "job/holder").await;
        ns.kubectl(arguments).succeeds().await;
        eventually("Kubernetes has acted on the Pod", async || is_noticed(&pods(ns, "app=holder").await[0])).await;
    })
    .await;
}

fn is_deleted(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_some()
}

#[tokio::test]
async fn a_suspended_job_passes_the_lock_on() {
    passes_on_after(&["patch", "job/holder", "-p", r#"{"spec": {"suspend": true}}"#], is_deleted).await;
}

#[tokio::test]
async fn a_job_past_its_deadline_passes_the_lock_on() {
    passes_on_after(&["patch", "job/holder", "-p", r#"{"spec": {"activeDeadlineSeconds": 1}}"#], is_deleted).await;
}

#[tokio::test]
async fn a_job_deleted_in_the_background_passes_the_lock_on() {
    passes_on_after(&["delete", "job/holder", "--cascade=background"], is_deleted).await;
}

#[tokio::test]
async fn a_job_deleted_in_the_foreground_passes_the_lock_on() {
    passes_on_after(&["delete", "job/holder", "--cascade=foreground", "--wait=false"], is_deleted).await;
}

#[tokio::test]
async fn a_job_deleted_without_its_pods_passes_the_lock_on() {
    passes_on_after(&["delete", "job/holder", "--cascade=orphan"], |pod| pod.owner_references().is_empty()).await;
}

#[tokio::test]
async fn a_broken_job_queues_again_for_its_retry() {
    let _release = RELEASE.read().await;
    let ns = namespace().await;
    // A Pod that exits 0 when it is deleted would complete the Job.
    let fails_when_stopped = UNTIL_STOPPED.replace("exit 0", "exit 1");
    holder_and_waiter(&ns, whole_job(gated("holder", "work", &fails_when_stopped))).await;

    ns.dlock(&["break", "work", "--reason", "stuck", "--delete-pod"]).succeeds().await;
    let next = await_pod(&ns, "next", "Succeeded").await;
    assert!(token(&next) < token(&await_pod(&ns, "holder", "Running").await));
}

#[tokio::test]
async fn the_retry_of_an_evicted_pod_starts_only_when_that_has_ended() {
    let _release = RELEASE.read().await;
    let ns = namespace().await;
    let mut pod = gated("holder", "work", UNTIL_TOLD);
    pod["spec"]["terminationGracePeriodSeconds"] = 600.into();
    ns.apply(&whole_job(pod).to_string()).await;
    let first = await_pod(&ns, "holder", "Running").await;
    ns.api::<Pod>().evict(&first.name_any(), &Default::default()).await.unwrap();

    let retry = await_pod(&ns, "holder", "Pending").await.name_any();
    let told = ns.event(&retry, "WaitingForLock").await;
    assert!(told.contains(&format!("Pod {} of its Job is still stopping", first.name_any())), "{told}");
    assert!(is_gated(&ns, &retry).await);
    // The container may end before the exec does.
    ns.kubectl(&["exec", &first.name_any(), "--", "sh", "-c", "echo 1 >/tmp/code"]).finishes().await;
    ns.objects("v1", "Pod").in_phase(&retry, "Running").await;
    assert_eq!(token(&ns.api::<Pod>().get(&retry).await.unwrap()), token(&first));
}
