//! Pods and Jobs that take several locks. The label's is `db`.

use serde_json::{Value, json};

use crate::support::{
    Namespace, eventually_some,
    jobs::Job,
    objects::{Fields, User, assert_mentions, served},
    pods::{Pods, annotation, gates},
};

fn more(locks: &str) -> Value {
    json!({"dlock.dev/more-locks": locks})
}

fn grants(pod: &Value) -> Value {
    serde_json::from_str(pod.text("/metadata/annotations/dlock.dev~1grants")).unwrap()
}

async fn awaits_lock(ns: &Namespace, lock: &str, waiters: u64) {
    ns.locks().until(lock, "has its waiters", |lock| lock["status"]["waiting"] == waiters).await;
}

async fn revoke_holder(ns: &Namespace, lock: &str) {
    ns.claims().edit(ns.locks().get(lock).await.holders()[0], json!({"revoke": "make way"})).await;
}

#[tokio::test]
async fn a_pod_starts_only_with_all_its_locks_and_is_told_each_token() {
    let (ns, mut operator) = served().await;
    ns.locks().create("seats", json!({"permits": 3})).await;
    ns.holds("one-seat", json!({"lock": "seats"})).await;
    ns.holds("writer", json!({"lock": "x:売上"})).await;
    let locks = "- {lock: seats, permits: 2}\n- {lock: 'x:売上', mode: Shared}\n- cache";
    assert_mentions(&ns.waiting_pod("pod", more(locks)).await, &["x:売上", "writer"]);
    ns.locks()
        .until("db", "says why", |it| it.condition("Ready").text("/message").contains("waits for lock x:売上"))
        .await;
    ns.still_gated("pod").await;
    operator.restart().await;
    ns.release("writer").await;

    let pod = ns.admitted("pod").await;
    let claims = ns.claims().list().await.into_iter().filter(|claim| claim["spec"]["holder"] == "pod");
    let grant = |claim: Value| {
        (claim.text("/spec/lock").to_owned(), json!({"token": claim.token().to_string(), "slot": claim.slot()}))
    };
    let granted = Value::Object(claims.map(grant).collect());
    assert_eq!((grants(&pod), granted.as_object().unwrap().len()), (granted.clone(), 4));
    assert_eq!(
        (&granted["seats"]["slot"], &granted["db"]["token"]),
        (&json!(1), &json!(annotation(&pod, "token").to_string()))
    );

    ns.pods().delete("pod").await;
    for lock in ["cache", "db"] {
        ns.locks().in_phase(lock, "Free").await;
    }
}

#[tokio::test]
async fn pods_that_name_three_locks_in_every_order_all_run_and_never_together() {
    let (ns, _operator) = served().await;
    let _rival = ns.operator().await;
    let mut left = vec!["abc", "acb", "bac", "bca", "cab", "cba"];
    for order in &left {
        let (first, rest) = order.split_at(1);
        let annotations =
            json!({"dlock.dev/lock-name": first, "dlock.dev/more-locks": format!("[{}, {}]", &rest[..1], &rest[1..])});
        ns.pod(order, annotations).await;
    }
    while !left.is_empty() {
        let let_in =
            async || -> Vec<Value> { ns.pods().list().await.into_iter().filter(|it| gates(it).is_empty()).collect() };
        let pod = eventually_some("a Pod is let through", async || let_in().await.pop()).await;
        ns.settled().await;
        assert_eq!(let_in().await.len(), 1);
        ns.pods().delete(pod.name()).await;
        left.retain(|name| *name != pod.name());
    }
}

#[tokio::test]
async fn a_refusal_leaves_no_lock_taken_and_the_pod_starts_once_it_is_mended() {
    let (ns, _operator) = served().await;
    ns.holds("keeper", json!({"lock": "queue"})).await;
    ns.locks().delete("queue").await;
    ns.pod("pod", more("[cache, queue]")).await;
    assert_mentions(&ns.event("pod", "LockRefused").await, &["queue", "LockDeleted"]);
    for lock in ["cache", "db"] {
        ns.claim(lock, json!({"lock": lock})).await;
        ns.granted(lock).await;
    }
    for claim in ["keeper", "cache", "db"] {
        ns.release(claim).await;
    }
    assert_eq!(grants(&ns.admitted("pod").await).as_object().unwrap().len(), 3);
}

#[tokio::test]
async fn a_time_out_at_a_later_lock_leaves_no_lock_taken() {
    let (ns, _operator) = served().await;
    ns.holds("keeper", json!({"lock": "queue"})).await;
    let annotations = json!({"dlock.dev/more-locks": "[queue]", "dlock.dev/wait-timeout": "0s"});
    ns.pod("pod", annotations.clone()).await;
    assert_mentions(ns.pods().in_phase("pod", "Failed").await.text("/status/message"), &["queue", "keeper"]);
    ns.locks().in_phase("db", "Free").await;

    Job::with(&ns, "job", annotations).await.add_pod("of-job").await;
    assert_mentions(ns.pods().in_phase("of-job", "Failed").await.text("/status/message"), &["queue", "keeper"]);
    ns.locks().in_phase("db", "Free").await;
    awaits_lock(&ns, "queue", 0).await;
}

#[tokio::test]
async fn a_job_keeps_all_its_locks_between_attempts() {
    let (ns, _operator) = served().await;
    let job = Job::with(&ns, "archive", more("[cache, queue]")).await;
    for pod in ["a", "b"] {
        job.add_pod(pod).await;
    }
    for pod in ["a", "b"] {
        ns.run(pod).await;
    }
    for lock in ["cache", "db", "queue"] {
        ns.waits(lock, json!({"lock": lock})).await;
    }
    for pod in ["a", "b"] {
        job.fail(pod).await;
    }
    job.run("retry").await;
    let first = grants(&ns.admitted("a").await);
    assert_eq!([grants(&ns.admitted("b").await), grants(&ns.admitted("retry").await)], [first.clone(), first]);

    job.fail("retry").await;
    job.give_up().await;
    for lock in ["cache", "db", "queue"] {
        ns.granted(lock).await;
    }
}

#[tokio::test]
async fn a_job_that_loses_an_earlier_lock_does_not_deadlock_with_its_new_holder() {
    let (ns, _operator) = served().await;
    let job = Job::with(&ns, "archive", more("[cache]")).await;
    job.run("first").await;
    ns.waiting_pod("rival", more("[cache]")).await;
    job.fail("first").await;
    revoke_holder(&ns, "cache").await;
    awaits_lock(&ns, "db", 1).await;

    job.add_pod("retry").await;
    ns.run("rival").await;
    ns.still_gated("retry").await;
    ns.finish("rival", "Succeeded").await;
    ns.admitted("retry").await;
}

#[tokio::test]
async fn a_job_whose_retry_is_refused_gives_back_the_later_locks_of_its_first_attempt() {
    for refused in ["cache", "db"] {
        let (ns, _operator) = served().await;
        let job = Job::with(&ns, "archive", more("[cache, queue]")).await;
        job.run("first").await;
        ns.waits("keeper", json!({"lock": refused})).await;
        ns.waits("next", json!({"lock": "queue"})).await;
        job.fail("first").await;
        revoke_holder(&ns, refused).await;
        ns.granted("keeper").await;
        ns.locks().delete(refused).await;
        // The claim that was given back would stand for 15 s.
        for claim in ns.claims().list().await.iter().filter(|claim| claim.phase() == "Released") {
            ns.release(claim.name()).await;
        }
        job.add_pod("retry").await;
        ns.granted("next").await;
    }
}

#[tokio::test]
async fn a_copy_of_a_pod_has_none_of_its_locks() {
    let (ns, _operator) = served().await;
    ns.holds("keeper", json!({})).await;
    ns.waiting_pod("original", more("[cache]")).await;
    let annotations = ns.pods().get("original").await["metadata"]["annotations"].take();
    assert!(annotations["dlock.dev/progress"].is_string());
    assert_mentions(&ns.waiting_pod("copy", annotations).await, &["lock cache", "original"]);
    ns.release("keeper").await;
    ns.admitted("original").await;
    ns.still_gated("copy").await;
}
