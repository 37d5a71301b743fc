//! Locks with a healthy backend, through the operator.

use std::time::Duration;

use dlock::api::ClaimPhase::{Expired, Held, Refused, Waiting};
use dlock::api::{LockPhase, reason};
use futures::{StreamExt, stream};
use serde_json::json;

use super::direct::on;
use super::site::{KEY, LOCK, Site, entry};
use crate::support::{Cluster, Run, Server, eventually, throughout};

on!([redis, valkey, memcached]: dlock_and_a_stranger_exclude_each_other);
on!([redis, memcached]: the_key_outlives_every_promise);

#[tokio::test]
async fn a_lock_that_a_freeze_creates_gets_its_backend_and_its_name_with_no_claim() {
    let server = Server::redis().await;
    let site = Site::new(&server.url()).await;
    let proxy = site.ns.proxy().await;
    site.ns.through(&proxy).dlock(&["freeze", LOCK, "--reason", "incident"]).succeeds().await;
    assert_eq!(proxy.count(|request| request.is_write() && request.path.contains("/lockclaims")), 0);
    assert_eq!(site.lock_status(LOCK).await.lock_name.as_deref(), Some(LOCK));
    site.client.unfreeze(LOCK).await.unwrap();
    let _guard = site.hold(LOCK).await;
    assert!(server.get(KEY).await.is_some());
}

async fn is_freed(server: &Server) {
    eventually("the key is gone", async || server.get(KEY).await.is_none()).await;
}

async fn dlock_and_a_stranger_exclude_each_other(server: Server) {
    let site = Site::new(&server.url()).await;
    assert!(server.add(KEY, "legacy-7", 600).await);
    site.claim("try", json!({"waitTimeout": "0s"})).await;
    assert!(site.reaches("try", Refused).await.message().contains("legacy-7"));
    site.claim("alice", json!({})).await;
    let blocked = site.says(LOCK, reason::EXTERNAL_HOLDER, "legacy-7").await;
    assert_eq!((blocked.phase, blocked.external_holder.as_deref()), (Some(LockPhase::Blocked), Some("legacy-7")));
    site.reaches("alice", Waiting).await;
    assert_eq!(server.get(KEY).await.as_deref(), Some("legacy-7"));

    server.delete(KEY).await;
    site.reaches("alice", Held).await;
    assert!(!server.add(KEY, "legacy-8", 600).await);
    let held = site.lock_status(LOCK).await;
    let value = server.get(KEY).await.unwrap();
    assert!(value.starts_with("dlock:alice:"), "{value}");
    assert_eq!((held.backend_key.unwrap().value, held.external_holder), (value, None));

    site.release("alice").await;
    eventually("the stranger gets the key", async || server.add(KEY, "legacy-8", 600).await).await;
}

async fn the_key_outlives_every_promise(server: Server) {
    let site = Site::new(&server.url()).await;
    let cases = [
        ("short", json!({"ttl": "5m"}), 280..=307),
        ("rests", json!({"ttl": "1m", "minHold": "1h"}), 3500..=3700),
        ("never", json!({"ttl": "never"}), -1..=-1),
        ("manual", json!({"recovery": "Manual"}), -1..=-1),
    ];
    for (name, mut spec, expiry) in cases {
        spec["lock"] = json!(format!("res:{name}"));
        site.claim(name, spec).await;
        eventually(&format!("{name} is confirmed"), async || {
            site.claim_status(name).await.confirmed_generation.is_some()
        })
        .await;
        let left = server.ttl(&format!("app:res:{name}")).await;
        assert!(expiry.contains(&left), "{name}: {left}");
    }
}

#[tokio::test]
async fn overlapping_holders_share_one_key_and_the_next_hold_has_a_new_value() {
    let server = Server::redis().await;
    let site = Site::new(&server.url()).await;
    site.create_lock("pool", json!({"permits": 2, "backend": {"name": "cache", "key": LOCK}})).await;
    site.claim("first", json!({"lock": "pool"})).await;
    site.reaches("first", Held).await;
    let value = server.get(KEY).await;
    site.claim("second", json!({"lock": "pool", "ttl": "2h"})).await;
    eventually("the second is confirmed", async || site.claim_status("second").await.confirmed_generation.is_some())
        .await;
    assert!(server.ttl(KEY).await > 7000);

    site.release("first").await;
    eventually("one holder is left", async || site.lock_status("pool").await.holders.len() == 1).await;
    assert_eq!(server.get(KEY).await, value);
    site.claim("first", json!({"lock": "pool", "permits": 2})).await;
    site.release("second").await;
    site.reaches("first", Held).await;
    assert!(server.get(KEY).await.is_some_and(|next| Some(next) != value));
}

#[tokio::test]
async fn a_renewed_hold_keeps_its_key_and_a_dead_one_gives_it_up() {
    let server = Server::redis().await;
    let site = Site::new(&server.url()).await;
    site.claim("alice", json!({})).await;
    site.reaches("alice", Held).await;
    server.run::<()>(&["EXPIRE", KEY, "100"]).await;
    let renewal = site.renew("alice").await;
    eventually("the renewal is confirmed", async || site.claim_status("alice").await.confirmed_generation == renewal)
        .await;
    assert!(server.ttl(KEY).await > 500);

    site.claim("bob", json!({"ttl": "1s"})).await;
    site.release("alice").await;
    site.reaches("bob", Expired).await;
    eventually("the lock forgets the key", async || site.lock_status(LOCK).await.backend_key.is_none()).await;
    assert_eq!(server.get(KEY).await, None);
}

#[tokio::test]
async fn the_short_way_owns_the_key_until_its_lock_is_deleted() {
    let server = Server::redis().await;
    let site = Site::new(&server.url()).await;
    site.create_lock("db", json!({"holder": "alice", "ttl": "10m", "backend": {"name": "cache"}})).await;
    site.ns.kubectl(&["wait", "--for=condition=Acquired", "--timeout=90s", "dlock/db"]).succeeds().await;
    assert!(server.get("app:db").await.unwrap().starts_with("dlock:alice:"));
    let change = r#"{"spec": {"backend": {"key": "other"}}}"#;
    assert!(site.ns.kubectl(&["patch", "dlock/db", "--type=merge", "-p", change]).fails().await.contains("backend"));
    site.ns.kubectl(&["delete", "dlock/db"]).succeeds().await;
    assert_eq!(server.get("app:db").await, None);
}

#[tokio::test]
async fn a_gated_pod_waits_for_a_stranger_and_then_owns_a_key_without_expiry() {
    let server = Server::redis().await;
    let site = Site::new(&server.url()).await;
    server.set(KEY, "legacy-7").await;
    site.ns.token("default").await;
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "job", "labels": {"dlock.dev/lock": "res"}, "annotations": {"dlock.dev/lock-name": LOCK}},
        "spec": {"schedulingGates": [{"name": "dlock.dev/lock"}], "containers": [{"name": "job", "image": "job"}]},
    });
    site.ns.apply(&pod.to_string()).await;
    let is_gated = async || !site.ns.get("pod/job").await["spec"]["schedulingGates"][0].is_null();
    site.says(LOCK, reason::EXTERNAL_HOLDER, "legacy-7").await;
    assert!(is_gated().await);

    server.delete(KEY).await;
    eventually("the gate lifts", async || !is_gated().await).await;
    assert_eq!(server.ttl(KEY).await, -1);
    site.ns.kubectl(&["delete", "pod/job"]).succeeds().await;
    is_freed(&server).await;
}

#[tokio::test]
async fn a_backend_that_is_unknown_or_for_other_namespaces_grants_nothing() {
    let server = Server::redis().await;
    let mut theirs = entry("theirs", &server.url(), "res:");
    theirs["namespaces"] = json!(["elsewhere"]);
    let site = Site::with_config(Cluster::shared().namespace().await, &json!({"backends": [theirs]}).to_string()).await;
    for name in ["theirs", "mistyped"] {
        site.create_lock(name, json!({"backend": {"name": name}})).await;
        site.claim(name, json!({"lock": name})).await;
        assert_eq!(site.says(name, reason::BACKEND_UNKNOWN, name).await.ready().unwrap().status, "False");
        site.reaches(name, Waiting).await;
    }
    // Its prefix means nothing in this namespace.
    let _guard = site.hold(LOCK).await;
    assert_eq!(server.run::<u32>(&["DBSIZE"]).await, 0);
}

#[tokio::test]
async fn a_key_that_memcached_cannot_take_is_refused_not_altered() {
    let server = Server::memcached().await;
    let site = Site::new(&server.url()).await;
    for (name, lock, cause) in
        [("spaced", "res:a b".to_owned(), "spaces"), ("long", format!("res:{}", "k".repeat(243)), "250 bytes")]
    {
        site.claim(name, json!({"lock": lock})).await;
        let refused = site.reaches(name, Refused).await;
        assert_eq!(refused.reason(), reason::BACKEND_KEY_INVALID);
        assert!(refused.message().contains(cause), "{}", refused.message());
    }
    assert_eq!(server.stat("total_items").await, 0);
    site.ns.kubectl(&["delete", "dlock", "--all"]).succeeds().await;
}

#[tokio::test]
async fn a_strangers_value_cannot_reach_a_terminal_or_stop_the_lock() {
    let server = Server::redis().await;
    let site = Site::new(&server.url()).await;
    server.set(KEY, &format!("\x1b[2J\0\nlegacy{}", "\x07".repeat(5000))).await;
    site.claim("alice", json!({})).await;
    let status = site.says(LOCK, reason::EXTERNAL_HOLDER, "legacy").await;
    assert!(!status.ready().unwrap().message.contains(char::is_control));
    assert!(!status.external_holder.unwrap().contains(char::is_control));
}

#[tokio::test]
async fn after_a_release_a_stray_renewer_brings_back_neither_claim_nor_key() {
    let server = Server::redis().await;
    let site = Site::new(&server.url()).await;
    let claim = site.ns.dlock(&["acquire", LOCK, "--ttl", "20s"]).succeeds().await;
    let confirmed = site.claim_status(&claim).await.confirmed_generation;
    let mut renewer = site.ns.dlock(&["renew", &claim, "--keep-alive"]).start();
    eventually("it renews", async || site.claim_status(&claim).await.confirmed_generation > confirmed).await;

    site.ns.dlock(&["release", &claim]).succeeds().await;
    assert_eq!(renewer.wait().await.code, Some(76));
    is_freed(&server).await;
    throughout("the key stays away", Duration::from_millis(2500), async || server.get(KEY).await.is_none()).await;
    assert!(site.ns.get(&format!("lc/{claim}")).await.is_null());
}

#[tokio::test]
async fn locks_used_once_leave_no_keys_behind() {
    let server = Server::redis().await;
    let site = Site::new(&server.url()).await;
    let use_once = async |order| {
        let guard = site.hold(&format!("res:order-{order}")).await;
        assert!(server.get(&format!("app:res:order-{order}")).await.is_some());
        // Without an expiry, only dlock's own delete can remove it.
        server.run::<()>(&["PERSIST", &format!("app:res:order-{order}")]).await;
        guard.release().await.unwrap();
    };
    stream::iter(0..40).for_each_concurrent(4, use_once).await;
    eventually("no key is left", async || server.run::<u32>(&["DBSIZE"]).await == 0).await;
}

#[tokio::test]
async fn a_mistake_in_the_config_stops_the_start_before_any_cluster_is_needed() {
    let folder = tempfile::TempDir::new().unwrap();
    let config = folder.path().join("config.yaml");
    std::fs::write(&config, "backends:\n  - name: cache\n    url: redsi://:s3cret@host\n").unwrap();
    let mut operator = crate::support::tool("dlock");
    let ended = operator
        .args(["operator", "--config"])
        .arg(&config)
        .env("KUBECONFIG", folder.path().join("none"))
        .finishes()
        .await;
    assert_eq!(ended.code, Some(2));
    assert!(
        ended.stderr.contains("line 3: url: its scheme is unknown") && !ended.stderr.contains("s3cret"),
        "{}",
        ended.stderr
    );
}
