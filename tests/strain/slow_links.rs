//! Everything still works when the API server is far away, and a slow operator is not taken for an absent one.

use std::time::Duration;

use serde_json::json;

use super::run;
use crate::support::{
    Run, eventually,
    objects::{User, alongside, assert_mentions, served, served_through_proxy},
};

const FAR: Duration = Duration::from_millis(1500);

#[tokio::test]
async fn renewals_that_beat_every_swap_keep_no_claim_from_its_news() {
    let (ns, proxy, _operator) = served_through_proxy().await;
    let renewing = json!({"ttl": "30s", "renewTime": "0", "holder": "<eager> & co"});
    ns.holds("first", json!({})).await;
    ns.waits("eager", renewing.clone()).await;
    ns.waits("unlucky", renewing).await;
    proxy.delay(Duration::from_millis(300));
    let renewals = async {
        loop {
            tokio::join!(ns.renew("eager"), ns.renew("unlucky"), tokio::time::sleep(Duration::from_millis(100)));
        }
    };
    alongside(renewals, async {
        ns.release("first").await;
        ns.claims().in_phase("eager", "Held").await;
        ns.claims().edit("eager", json!({"ttl": "50s"})).await;
        ns.claims().until("eager", "has its longer TTL", |claim| claim["status"]["ttl"] == "50s").await;
        for (claim, phase) in [("unlucky", "Refused"), ("eager", "Revoked")] {
            ns.claims().edit(claim, json!({"revoke": "enough"})).await;
            ns.claims().in_phase(claim, phase).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_grant_is_not_written_over_a_claim_that_has_changed_in_more_than_renewals() {
    let (ns, proxy, _operator) = served_through_proxy().await;
    for (change, phase) in [("abandon", "Expired"), ("revoke", "Refused")] {
        ns.holds("first", json!({})).await;
        ns.waits(change, json!({"renewTime": "0"})).await;
        let grant = proxy.hold_request("PUT", &format!("/lockclaims/{change}/status"));
        ns.release("first").await;
        grant.sprung().await;
        ns.claims().edit(change, json!({change: "no longer"})).await;
        grant.release().await;
        assert!(ns.claims().in_phase(change, phase).await["status"]["token"].is_null());
    }
}

#[tokio::test]
async fn a_far_operator_is_waited_for_even_by_a_try_lock() {
    let (ns, proxy, _operator) = served_through_proxy().await;
    proxy.delay(FAR);
    let (mut waits, mut tries) = (run(&ns, &["a"]), run(&ns, &["b", "--no-wait"]));
    tokio::join!(waits.succeeds(), tries.succeeds());
}

#[tokio::test]
async fn a_far_client_runs_acquires_renews_and_releases() {
    let (ns, _operator) = served().await;
    let relay = ns.relay();
    relay.delay(FAR);
    let far = ns.behind(&relay);
    ns.holds("first", json!({"lock": "queue"})).await;
    let waiting = async {
        let mut waiter = run(&far, &["queue", "--wait", "2m"]).start();
        ns.locks().until("queue", "has a waiter", |lock| lock["status"]["waiting"] == 1).await;
        ns.release("first").await;
        waiter.wait().await
    };
    let mut holding = far.dlock(&["run", "long", "--no-wait", "--", "sleep", "31"]);
    let mut script = far.shell("c=$(dlock acquire script --ttl 10m) && dlock renew $c && dlock release $c");
    for done in <[_; 3]>::from(tokio::join!(waiting, holding.finishes(), script.finishes())) {
        assert!(done.code == Some(0) && !done.stderr.contains("warning"), "{}", done.stderr);
    }
    assert_eq!(ns.claims().list().await.len(), 0);
}

#[tokio::test]
async fn an_operator_with_a_heartbeat_is_busy_and_not_absent() {
    let (ns, proxy, _operator) = served_through_proxy().await;
    proxy.intercept_if(
        |it| it.path.contains("/lockclaims/db-") || it.path.contains("/distributedlocks/db"),
        504,
        &[],
        "",
    );
    ns.locks().create("db", json!({})).await;
    let mut waiter = run(&ns, &["db"]).start();
    waiter.wait_for_log("the operator is slow or busy").await;
    let status = async || ns.dlock(&["status", "db"]).succeeds().await;
    eventually("status says the same", async || status().await.contains("OperatorBusy")).await;
    let impatient = run(&ns, &["db", "--no-wait"]).finishes().await;
    assert_eq!(impatient.code, Some(69));
    assert_mentions(&impatient.stderr, &["slow or busy", "has not answered"]);
    proxy.heal();
    assert_eq!(waiter.wait().await.code, Some(0));
}

#[tokio::test]
async fn a_client_waits_out_an_outage_for_as_long_as_it_was_told_and_says_why() {
    let (ns, _operator) = served().await;
    let proxy = ns.proxy().await;
    proxy.intercept("/", 503, "etcd does not answer");
    let mut patient = run(&ns.through(&proxy), &["db", "--wait", "2m"]).start();
    patient.wait_for_log("etcd does not answer").await;
    assert_eq!(run(&ns.through(&proxy), &["db"]).finishes().await.code, Some(69));
    proxy.heal();
    assert_eq!(patient.wait().await.code, Some(0));
}
