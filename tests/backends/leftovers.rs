//! Keys that no lock uses any more are cleared, and keys that another lock uses are not.

use dlock::api::{
    ClaimPhase::{Held, Waiting},
    names::lock_object_name,
    reason,
};
use serde_json::json;

use super::{
    direct::on,
    site::{KEY, LOCK, Site, entry},
};
use crate::support::{Cluster, Run, Server, eventually, objects::User};

on!([redis, memcached]: a_key_that_a_forced_removal_left_behind_is_cleared, a_value_that_comes_back_is_cleared);

async fn a_key_that_a_forced_removal_left_behind_is_cleared(server: Server) {
    let mut site = Site::new(&server.url()).await;
    site.claim("alice", json!({"ttl": "never"})).await;
    site.reaches("alice", Held).await;
    site.operator.kill();
    let lock = format!("dlock/{}", lock_object_name(LOCK));
    site.ns.kubectl(&["patch", &lock, "--type=merge", "-p", r#"{"metadata": {"finalizers": null}}"#]).succeeds().await;
    site.ns.kubectl(&["delete", &lock, "lc/alice"]).succeeds().await;
    assert_eq!(server.ttl(KEY).await, -1);

    site.operator.restart().await;
    site.claim("bob", json!({})).await;
    site.reaches("bob", Held).await;
    assert!(server.get(KEY).await.unwrap().starts_with("dlock:bob:"));
}

/// As after a take that landed late, or a failover to a replica that missed the release.
async fn a_value_that_comes_back_is_cleared(server: Server) {
    let site = Site::new(&server.url()).await;
    let guard = site.hold(LOCK).await;
    let retired = server.get(KEY).await.unwrap();
    guard.release().await.unwrap();
    eventually("the key is forgotten", async || site.lock_status(LOCK).await.backend_key.is_none()).await;
    server.set(KEY, &retired).await;
    site.claim("bob", json!({})).await;
    site.reaches("bob", Held).await;
}

#[tokio::test]
async fn the_key_of_another_lock_or_cluster_is_left_alone() {
    let server = Server::redis().await;
    let (site, elsewhere) = (Site::new(&server.url()).await, Site::new(&server.url()).await);
    site.claim("alice", json!({})).await;
    site.reaches("alice", Held).await;
    let value = server.get(KEY).await;

    site.create_lock("twin", json!({"backend": {"name": "cache", "key": LOCK}})).await;
    site.claim("bob", json!({"lock": "twin"})).await;
    elsewhere.claim("carol", json!({})).await;
    site.says("twin", reason::EXTERNAL_HOLDER, "which shares its key").await;
    elsewhere.says(LOCK, reason::EXTERNAL_HOLDER, "outside this cluster").await;
    let refusal = site.ns.dlock(&["break", "twin", "--reason", "test"]).fails().await;
    assert!(refusal.contains("which shares its key"), "{refusal}");
    tokio::join!(site.ns.settled(), elsewhere.ns.settled());
    assert_eq!(server.get(KEY).await, value);
    elsewhere.reaches("carol", Waiting).await;
    elsewhere.release("carol").await;
    site.release("alice").await;
    site.reaches("bob", Held).await;
}

#[tokio::test]
async fn an_operator_that_cannot_identify_its_cluster_says_so_and_serves() {
    let (server, ns) = (Server::redis().await, Cluster::shared().namespace().await);
    let config = json!({"backends": [entry("cache", &server.url(), "res:")]}).to_string();
    for code in [403, 500] {
        let proxy = ns.proxy().await;
        proxy.intercept(&format!("/api/v1/namespaces/{}", ns.name), code, "no");
        let site = Site::with_config(ns.through(&proxy), &config).await;
        let guard = site.hold(LOCK).await;
        assert!(site.operator.logs().contains("cannot identify its cluster"));
        assert!(!server.get(KEY).await.unwrap().contains(&ns.name));
        guard.release().await.unwrap();
        eventually("the key is deleted", async || site.lock_status(LOCK).await.backend_key.is_none()).await;
    }
}
