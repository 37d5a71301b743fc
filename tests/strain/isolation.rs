//! Trouble in one namespace, or on one lock, does not stop the others.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{run, set_quota_of_none};
use crate::support::{
    Cluster, Namespace, Operator, Proxy, Recorded, Run, eventually,
    objects::{Fields, User, assert_mentions, for_each_of, served, served_through_proxy},
};

async fn claim_distinct_locks(ns: &Namespace, count: usize) {
    for_each_of(count, async |number| {
        drop(ns.claim(&format!("c{number}"), json!({"lock": format!("order:{number}")})).await)
    })
    .await;
}

async fn all_claims_say(ns: &Namespace, reason: &str) {
    let all_say_it =
        |claims: Vec<serde_json::Value>| !claims.is_empty() && claims.iter().all(|it| it.reason() == reason);
    eventually("every claim is answered", async || all_say_it(ns.claims().list().await)).await;
}

/// One cluster serves both cases, since a private one is costly.
#[tokio::test]
async fn a_quiet_namespace_does_not_notice_a_quota_or_a_burst_in_another() {
    let cluster = Cluster::private().await;
    let (denied, busy, quiet) = tokio::join!(cluster.namespace(), cluster.namespace(), cluster.namespace());
    let proxy = quiet.proxy().await;
    set_quota_of_none(&denied, "distributedlocks").await;
    claim_distinct_locks(&busy, 300).await;
    quiet.claim("last", json!({})).await;
    let operator = Operator::start(&quiet.through(&proxy), &["--leader-election=false"]).await;
    all_claims_say(&busy, "Granted").await;
    let grants: Vec<Recorded> = proxy.requests().into_iter().filter(|it| it.matches("PUT", "/lockclaims/")).collect();
    let place = grants.iter().position(|request| request.path.contains(&quiet.name)).unwrap();
    assert!(place < 150, "the quiet namespace was served after {place} claims of the busy one");

    claim_distinct_locks(&denied, 300).await;
    all_claims_say(&denied, "LockUnavailable").await;
    assert_mentions(denied.claims().get("c7").await.message(), &["exceeded quota: tight"]);
    assert_retries_are_few(&proxy, &denied).await;
    run(&quiet, &["other", "--no-wait"]).succeeds().await;
    assert!(operator.metric("dlock_queued_requests{urgency=\"Retry\"}").await > 0.0);
    let complaints = operator.logs().lines().filter(|line| line.contains("exceeded quota")).count();
    assert!((1..5).contains(&complaints), "{}", operator.logs());

    denied.objects("v1", "ResourceQuota").delete("tight").await;
    all_claims_say(&denied, "Granted").await;
}

async fn assert_retries_are_few(proxy: &Proxy, denied: &Namespace) {
    const RETRIES: usize = 150;
    let began = Instant::now();
    proxy.forget_requests();
    eventually("it keeps trying", async || proxy.count(|it| it.matches("PATCH", &denied.name)) >= RETRIES).await;
    assert!(began.elapsed() >= Duration::from_secs(RETRIES as u64 / 50), "{:?}", began.elapsed());
}

#[tokio::test]
async fn clean_up_after_a_restart_is_spread_out_and_yields_to_grants() {
    const LOCKS: usize = 400;
    let ns = Cluster::shared().namespace().await;
    let (locks, proxy) = (ns.locks(), ns.proxy().await);
    for_each_of(LOCKS, async |number| {
        let labels = json!({"dlock.dev/created-for": "claim"});
        let metadata =
            json!({"name": format!("order-{number}"), "labels": labels, "finalizers": ["dlock.dev/holders"]});
        locks.try_create(metadata, json!({})).await.unwrap();
    })
    .await;
    let _operator = ns.through(&proxy).operator().await;
    eventually("each lock has its status", async || proxy.count(|it| it.method == "PUT") >= LOCKS).await;
    let removals =
        || proxy.requests().into_iter().filter(|it| it.method == "DELETE").map(|it| it.at).collect::<Vec<_>>();
    eventually("the clean-up has begun", async || !removals().is_empty()).await;

    // This lock's own removal is waiting for its turn.
    let last = locks.list().await.pop().unwrap();
    ns.holds("urgent", json!({"lock": last.name()})).await;
    eventually("the clean-up has ended", async || removals().len() >= LOCKS - 1).await;
    let grant = proxy.requests().into_iter().find(|it| it.matches("PUT", "/lockclaims/urgent/")).unwrap().at;
    let (first, last) = (removals()[0], removals()[LOCKS - 2]);
    assert!(grant < last && last - first > Duration::from_secs(8), "{:?} of {:?}", grant - first, last - first);
}

#[tokio::test]
async fn a_claim_that_cannot_be_written_is_explained_by_its_lock_and_to_its_client() {
    let (ns, proxy, _operator) = served_through_proxy().await;
    proxy.intercept_if(|it| it.matches("PUT", "/lockclaims/db-"), 403, &[], "denied by policy no-status");
    let mut hasty = run(&ns, &["db", "--no-wait"]).start();
    hasty.wait_for_log("still trying: the operator cannot answer").await;
    let failed = hasty.wait().await;
    assert_eq!(failed.code, Some(69));
    assert_mentions(failed.stderr.lines().last().unwrap(), &["denied by policy no-status"]);
    assert_mentions(&ns.event("db", "RequestRefused").await, &["LockClaim db-", "denied by policy no-status"]);
    ns.holds("other", json!({})).await;
}

#[tokio::test]
async fn a_quota_that_refuses_a_claim_is_named() {
    let ns = Cluster::shared().namespace().await;
    set_quota_of_none(&ns, "lockclaims").await;
    let failed = run(&ns, &["db"]).finishes().await;
    assert_eq!(failed.code, Some(77));
    assert_mentions(&failed.stderr, &["exceeded quota: tight", "kubectl describe quota"]);
    assert!(!failed.stderr.contains("RoleBinding"), "{}", failed.stderr);
}

#[tokio::test]
async fn a_lock_keeps_a_bounded_number_of_refused_try_locks() {
    let (ns, _operator) = served().await;
    ns.holds("holder", json!({})).await;
    for_each_of(140, async |number| drop(ns.claim(&format!("try-{number}"), json!({"waitTimeout": "0s"})).await)).await;
    ns.claim_is("newest", json!({"waitTimeout": "0s"}), "Refused").await;
    eventually("the holder and 100 are left", async || ns.claims().list().await.len() == 101).await;
    ns.still(&[("holder", "Held"), ("newest", "Refused")]).await;
}
