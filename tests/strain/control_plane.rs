//! An API server or an etcd that freezes, and an etcd that goes back in time.

use std::time::Duration;

use dlock::Client;
use serde_json::json;

use super::run;
use crate::support::{
    Cluster, Run, eventually,
    objects::{Fields, User, assert_mentions},
    throughout, within,
};

#[tokio::test]
async fn runs_get_through_while_one_of_two_api_servers_is_frozen() {
    let cluster = Cluster::private().await;
    let balancer = cluster.balancer().await;
    let ns = cluster.namespace().await.behind(&balancer);
    let _operator = ns.operator().await;
    let client = Client::from_config(ns.config()).unwrap();
    let use_library = async |lock: String| client.lock(lock).run(async |_| ()).await.unwrap();
    // Each in turn, so that one of them has the operator's watch.
    for server in ["kube-apiserver", "kube-apiserver-2"] {
        // These leave the operator and the client with idle connections to both.
        futures::future::join_all((0..6).map(|number| use_library(format!("warm-{number}")))).await;
        cluster.script("signal").args([server, "STOP"]).succeeds().await;
        let commands = (0..4).map(async |number| run(&ns, &[&format!("{server}-{number}")]).succeeds().await);
        within("all have run", async {
            tokio::join!(futures::future::join_all(commands), use_library(server.to_owned()))
        })
        .await;
        cluster.script("signal").args([server, "CONT"]).succeeds().await;
    }
}

#[tokio::test]
async fn a_try_lock_that_fails_while_etcd_is_frozen_leaves_its_lock_free() {
    let cluster = Cluster::private().await;
    let ns = cluster.namespace().await;
    let _operator = ns.operator().await;
    ns.settled().await;
    cluster.script("signal").args(["etcd", "STOP"]).succeeds().await;
    let failed = run(&ns, &["db", "--no-wait", "--ttl", "never"]).finishes().await;
    cluster.script("signal").args(["etcd", "CONT"]).succeeds().await;
    assert_eq!(failed.code, Some(69));
    assert_mentions(&failed.stderr, &["its etcd or the network is slow or down"]);
    ns.settled().await;
    run(&ns, &["db"]).succeeds().await;
}

#[tokio::test]
async fn a_restore_with_no_revision_bump_is_reported_and_the_operator_goes_on() {
    let cluster = Cluster::private().await;
    let ns = cluster.namespace().await;
    let operator = ns.operator().await;
    ns.holds("old", json!({})).await;
    cluster.script("snapshot").succeeds().await;
    eventually("claims are served", async || ns.claims().try_patch("old", json!({})).await.is_ok()).await;
    // More writes than the control plane makes by itself while it starts.
    for _ in 0..300 {
        ns.renew("old").await;
    }
    ns.release("old").await;
    ns.claim("new", json!({})).await;
    ns.granted("new").await;
    assert_eq!(operator.metric("dlock_etcd_rewinds_total").await, 0.0);

    cluster.script("stop").arg("kube-apiserver").succeeds().await;
    cluster.script("restore").succeeds().await;
    cluster.script("start").arg("kube-apiserver").succeeds().await;
    operator.wait_for_log("etcd went back in time").await;
    assert!(operator.metric("dlock_etcd_rewinds_total").await >= 1.0);
    for object in ["db", &ns.name] {
        assert_mentions(&ns.event(object, "EtcdWentBack").await, &["tokens will repeat", "Restoring etcd"]);
    }

    assert_eq!(ns.claims().get("old").await.phase(), "Held");
    ns.waits("next", json!({})).await;
    ns.release("old").await;
    ns.granted("next").await;
    let is_calm = async || operator.metric("dlock_conflicts_total").await < 20.0;
    throughout("there is no busy loop", Duration::from_secs(2), is_calm).await;
}
