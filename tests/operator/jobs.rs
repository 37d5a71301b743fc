//! One hold for all Pods of a Job.

use serde_json::{Value, json};

use crate::support::{
    Namespace, Proxy, eventually,
    jobs::Job,
    objects::{Fields, User, assert_mentions, for_each_of, served, served_through_proxy},
    pods::{Pods, annotation},
};

async fn token_of(ns: &Namespace, pod: &str) -> u64 {
    annotation(&ns.admitted(pod).await, "token")
}

/// Waits until the operator has read the Job twice more, and so has acted on the first answer.
async fn job_is_read(proxy: &Proxy) {
    proxy.forget_requests();
    eventually("the Job is read", async || proxy.count(|request| request.matches("GET", "/jobs/")) >= 2).await;
}

#[tokio::test]
async fn parallel_pods_and_a_retry_share_one_token_across_a_restart() {
    let (ns, proxy, mut operator) = served_through_proxy().await;
    let job = Job::with(&ns, "reindex", json!({"dlock.dev/note": "weekly"})).await;
    for pod in ["a", "b"] {
        job.run(pod).await;
    }
    assert_mentions(ns.waits("backup", json!({})).await.message(), &["job/reindex", "weekly"]);
    for pod in ["a", "b"] {
        job.fail(pod).await;
    }
    operator.restart().await;
    job_is_read(&proxy).await;
    ns.still(&[("backup", "Waiting")]).await;
    assert_eq!(proxy.count(|request| request.is_write() && request.path.contains("/jobs")), 0);

    job.run("retry").await;
    let token = job.claim().await.token();
    assert_eq!([token_of(&ns, "a").await, token_of(&ns, "b").await, token_of(&ns, "retry").await], [token; 3]);
    job.give_up().await;
    ns.still(&[("backup", "Waiting")]).await;
    job.fail("retry").await;
    assert!(ns.granted("backup").await.token() > token);
    assert_eq!(job.claim().await.reason(), "JobFinished");
}

#[tokio::test]
async fn a_suspended_job_gives_way_and_gets_a_new_token_when_it_is_resumed() {
    let (ns, _operator) = served().await;
    let job = Job::running(&ns, &["first"]).await;
    ns.waits("backup", json!({})).await;
    job.set_suspended(true).await;
    job.fail("first").await;
    let backup = ns.granted("backup").await;

    job.set_suspended(false).await;
    job.add_pod("second").await;
    eventually("the Job queues", async || job.claim().await.phase() == "Waiting").await;
    ns.release("backup").await;
    assert!(token_of(&ns, "second").await > backup.token());
}

#[tokio::test]
async fn a_job_of_the_same_name_does_not_inherit_the_hold() {
    let (ns, _operator) = served().await;
    let job = Job::running(&ns, &["old"]).await;
    ns.waits("backup", json!({})).await;
    job.delete().await;
    Job::new(&ns, "reindex").await.add_pod("new").await;
    ns.event("new", "WaitingForLock").await;
    job.fail("old").await;
    ns.granted("backup").await;
    assert_eq!(job.claim().await.reason(), "JobDeleted");
    ns.still_gated("new").await;
}

#[tokio::test]
async fn a_pod_whose_lift_is_on_its_way_keeps_the_hold_of_a_job_that_is_gone() {
    let (ns, proxy, _operator) = served_through_proxy().await;
    let job = Job::running(&ns, &["first"]).await;
    ns.waits("backup", json!({})).await;
    let lift = proxy.hold_request("PATCH", "/pods/late");
    job.add_pod("late").await;
    lift.sprung().await;
    job.delete().await;
    job.fail("first").await;
    ns.still(&[("backup", "Waiting")]).await;

    lift.release().await;
    ns.run("late").await;
    ns.still(&[("backup", "Waiting")]).await;
    job.fail("late").await;
    ns.granted("backup").await;
}

#[tokio::test]
async fn a_job_that_the_operator_may_not_read_keeps_the_lock_and_says_why() {
    let (ns, proxy, _operator) = served_through_proxy().await;
    let job = Job::running(&ns, &["only"]).await;
    ns.waits("backup", json!({})).await;
    proxy.intercept("/jobs/", 403, "jobs are forbidden");
    job.delete().await;
    job.fail("only").await;
    let lock = ns.locks().until("db", "says why", |lock| lock.condition("Ready")["reason"] == "JobUnavailable").await;
    assert_mentions(lock.condition("Ready").text("/message"), &["reindex", "get jobs"]);
    ns.still(&[("backup", "Waiting")]).await;
    proxy.heal();
    ns.granted("backup").await;
}

#[tokio::test]
async fn a_pod_with_no_job_keeps_its_gate_until_its_scope_is_mended() {
    let (ns, _operator) = served().await;
    ns.pod("alone", json!({"dlock.dev/scope": "Job"})).await;
    assert_mentions(&ns.event("alone", "InvalidLockRequest").await, &["no Job controls", "remove that annotation"]);
    assert!(ns.claims().list().await.is_empty());
    ns.pods().patch("alone", json!({"metadata": {"annotations": {"dlock.dev/scope": null}}})).await;
    ns.admitted("alone").await;
}

#[tokio::test]
async fn two_hundred_pods_cost_at_most_three_writes_each_and_none_while_they_run() {
    const PODS: usize = 200;
    let (ns, proxy, _operator) = served_through_proxy().await;
    let (job, name) = (Job::new(&ns, "wide").await, |number: usize| format!("pod-{number}"));
    let writes = || proxy.count(|request| request.is_write() && !request.path.contains("/events"));
    let recorded = |lock: &Value| lock["status"]["holders"][0]["job"]["pods"].as_object().map_or(0, |pods| pods.len());
    for_each_of(PODS, async |number| job.add_pod(&name(number)).await).await;
    for_each_of(PODS, async |number| _ = ns.admitted(&name(number)).await).await;
    ns.locks().until("db", "has all Pods", |lock| recorded(lock) == PODS && lock.holders().len() == 1).await;
    assert_eq!(ns.claims().list().await.len(), 1);

    ns.run(&name(0)).await;
    ns.locks().until("db", "is ready", |lock| lock.condition("Ready")["status"] == "True").await;
    ns.settled().await;
    let (running, to_start) = (ns.locks().get("db").await, writes());
    for number in 1..10 {
        ns.run(&name(number)).await;
    }
    ns.settled().await;
    assert_eq!(ns.locks().get("db").await, running);

    proxy.forget_requests();
    for_each_of(PODS, async |number| ns.finish(&name(number), "Succeeded").await).await;
    job.delete().await;
    ns.locks().in_phase("db", "Free").await;
    println!("{to_start} writes to start {PODS} Pods, and {} to end them", writes());
    assert!(to_start + writes() <= 3 * PODS + 20, "{to_start} and {}", writes());
}
