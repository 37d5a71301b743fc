//! Locks whose backend loses keys, stalls, dies or fails over.

use std::time::Duration;

use dlock::api::ClaimPhase::{Held, Refused, Revoked, Waiting};
use dlock::api::reason;
use serde_json::json;

use super::direct::on;
use super::site::{KEY, LOCK, Site, entry};
use crate::support::{Cluster, Relay, Server, eventually, throughout, within};

on!([redis, memcached]: a_lost_key_never_gives_a_second_holder, a_stranger_who_took_the_lost_key_revokes_the_holder);

/// A site where alice holds [`LOCK`] and bob waits, and the key's value.
async fn contended(url: &str, server: &Server) -> (Site, Option<String>) {
    let site = Site::new(url).await;
    site.claim("alice", json!({})).await;
    site.reaches("alice", Held).await;
    site.claim("bob", json!({})).await;
    site.reaches("bob", Waiting).await;
    let value = server.get(KEY).await;
    assert!(value.is_some());
    (site, value)
}

/// Waits until `server` has alice's key again and her renewals count, while bob keeps waiting.
async fn recovers(site: &Site, server: &Server, value: &Option<String>) {
    let renewal = site.renew("alice").await;
    eventually("the key is taken again", async || {
        assert_eq!(site.claim_status("bob").await.phase, Some(Waiting));
        server.get(KEY).await == *value && site.claim_status("alice").await.confirmed_generation == renewal
    })
    .await;
    assert_eq!(site.claim_status("alice").await.phase, Some(Held));
}

async fn passes_on(site: &Site, server: &Server) {
    site.release("alice").await;
    site.reaches("bob", Held).await;
    assert!(server.get(KEY).await.unwrap().starts_with("dlock:bob:"));
}

async fn a_lost_key_never_gives_a_second_holder(mut server: Server) {
    let (site, value) = contended(&server.url(), &server).await;
    server.flush().await;
    eventually("the key comes back unasked", async || server.get(KEY).await == value).await;
    recovers(&site, &server, &value).await;
    server.restart().await;
    recovers(&site, &server, &value).await;
    passes_on(&site, &server).await;
}

#[tokio::test]
async fn an_evicted_key_never_gives_a_second_holder() {
    let server = Server::redis_with("maxmemory-policy volatile-ttl").await;
    let (site, value) = contended(&server.url(), &server).await;
    server.run::<()>(&["CONFIG", "SET", "maxmemory", "1"]).await;
    site.says(LOCK, reason::BACKEND_UNAVAILABLE, "out of memory").await;
    assert_eq!(server.stat("evicted_keys").await, 1);
    server.run::<()>(&["CONFIG", "SET", "maxmemory", "0"]).await;
    recovers(&site, &server, &value).await;
    passes_on(&site, &server).await;
}

async fn a_stranger_who_took_the_lost_key_revokes_the_holder(server: Server) {
    let (site, _) = contended(&server.url(), &server).await;
    server.set(KEY, "legacy-7").await;
    let revoked = site.reaches("alice", Revoked).await;
    assert_eq!(revoked.reason(), reason::BACKEND_LOST);

    site.release("alice").await;
    eventually("alice is off the lock", async || site.lock_status(LOCK).await.holders.is_empty()).await;
    site.says(LOCK, reason::EXTERNAL_HOLDER, "legacy-7").await;
    assert_eq!(site.claim_status("bob").await.phase, Some(Waiting));
    assert_eq!(server.get(KEY).await.as_deref(), Some("legacy-7"));
    assert!((1..=600).contains(&server.ttl(KEY).await));
    server.delete(KEY).await;
    site.reaches("bob", Held).await;
}

#[tokio::test]
async fn a_holder_stops_before_its_key_expires_when_the_backend_is_cut_off() {
    let server = Server::redis().await;
    let relay = Relay::to(server.address());
    let site = Site::new(&format!("redis://{}", relay.address)).await;
    let guard = site.client.lock(LOCK).ttl(Duration::from_secs(5)).await.unwrap();
    relay.blackhole();
    eventually("the holder stops", async || {
        let key_exists = server.get(KEY).await.is_some();
        let valid = guard.is_valid();
        assert!(key_exists || !valid);
        !valid
    })
    .await;
    assert!(matches!(within("it is told", guard.lost()).await, dlock::Error::Lost { .. }));
}

#[tokio::test]
async fn a_restarted_operator_keeps_the_key_or_deletes_it_as_the_lock_says() {
    let server = Server::redis().await;
    let (mut site, value) = contended(&server.url(), &server).await;
    site.operator.restart().await;
    recovers(&site, &server, &value).await;
    site.operator.kill();
    site.release("alice").await;
    site.operator.restart().await;
    site.reaches("bob", Held).await;
    assert!(server.get(KEY).await.unwrap().starts_with("dlock:bob:"));
}

#[tokio::test]
async fn a_release_during_an_outage_deletes_the_key_afterwards() {
    let server = Server::redis().await;
    let relay = Relay::to(server.address());
    let (site, _) = contended(&format!("redis://{}", relay.address), &server).await;
    relay.refuse();
    site.release("alice").await;
    site.says(LOCK, reason::BACKEND_UNAVAILABLE, "refused the connection").await;
    throughout("bob waits", Duration::from_secs(1), async || site.claim_status("bob").await.phase == Some(Waiting))
        .await;
    relay.heal();
    site.reaches("bob", Held).await;
    assert!(server.get(KEY).await.unwrap().starts_with("dlock:bob:"));
}

#[tokio::test]
async fn a_claim_that_joins_holders_as_the_backend_goes_silent_is_told_why_and_times_out() {
    let server = Server::redis().await;
    let site = Site::new(&server.url()).await;
    site.claim("reader", json!({"mode": "Shared"})).await;
    site.reaches("reader", Held).await;
    // These join the lock before any call has failed.
    server.process.pause();
    site.claim("try", json!({"mode": "Shared", "waitTimeout": "0s"})).await;
    site.claim("hasty", json!({"mode": "Shared", "waitTimeout": "3s"})).await;
    site.claim("patient", json!({"mode": "Shared"})).await;
    site.claim("try-another", json!({"lock": "res:2", "waitTimeout": "0s"})).await;

    for name in ["try", "try-another"] {
        assert_eq!(site.reaches(name, Refused).await.reason(), reason::BACKEND_UNAVAILABLE);
    }
    assert_eq!(site.reaches("hasty", Refused).await.reason(), reason::TIMED_OUT);
    assert!(site.reaches("patient", Waiting).await.message().contains("did not answer"));
    server.process.resume();
    site.reaches("patient", Held).await;
    eventually("only the two readers hold it", async || site.lock_status(LOCK).await.holders.len() == 2).await;
}

#[tokio::test]
async fn a_silent_backend_delays_no_other_lock() {
    let (healthy, silent) = (Server::redis().await, Server::memcached().await);
    silent.process.pause();
    let config =
        json!({"backends": [entry("healthy", &healthy.url(), "res:"), entry("silent", &silent.url(), "stuck:")]});
    let site = Site::with_config(Cluster::shared().namespace().await, &config.to_string()).await;
    // More than the operator has connections to the API server.
    let stuck: Vec<_> = (0..60).map(|number| (format!("stuck-{number}"), format!("stuck:{number}"))).collect();
    for (claim, lock) in &stuck {
        site.claim(claim, json!({"lock": lock})).await;
    }
    within("the other locks go round", async {
        for lock in ["plain", LOCK].repeat(5) {
            site.hold(lock).await.release().await.unwrap();
        }
    })
    .await;
    let status = site.says("stuck:0", reason::BACKEND_UNAVAILABLE, "did not answer").await;
    assert_eq!(status.ready().unwrap().status, "False");

    silent.process.resume();
    for (claim, _) in &stuck {
        site.reaches(claim, Held).await;
    }
}

#[tokio::test]
async fn a_demoted_redis_is_named_and_left_as_soon_as_its_address_leads_elsewhere() {
    let old = Server::redis().await;
    let new = Server::replica_of(&old, "").await;
    let service = Relay::to(old.address());
    let (site, value) = contended(&format!("redis://{}", service.address), &old).await;

    new.run::<()>(&["REPLICAOF", "NO", "ONE"]).await;
    old.run::<()>(&["REPLICAOF", "127.0.0.1", &new.port.to_string()]).await;
    let status = site.says(LOCK, reason::BACKEND_UNAVAILABLE, "READONLY").await;
    assert_eq!(status.ready().unwrap().status, "False");

    service.redirect(new.address());
    recovers(&site, &new, &value).await;
    passes_on(&site, &new).await;
}

#[tokio::test]
async fn a_sentinel_failover_that_loses_the_key_keeps_the_holder() {
    let mut primary = Server::redis().await;
    let replica = Server::replica_of(&primary, "").await;
    let sentinel = Server::sentinel(primary.port, "").await;
    sentinel.wait_for(&["SENTINEL", "REPLICAS", "main"], "\"ok\"").await;
    let (site, value) = contended(&format!("redis+sentinel://{}/main", sentinel.address()), &primary).await;

    // The replica is behind when the primary dies.
    site.operator.pause();
    primary.delete(KEY).await;
    eventually("the replica lacks the key", async || replica.get(KEY).await.is_none()).await;
    primary.process.kill();
    site.operator.resume();
    site.says(LOCK, reason::BACKEND_UNAVAILABLE, "").await;
    sentinel.run::<()>(&["SENTINEL", "SET", "main", "down-after-milliseconds", "1000"]).await;

    recovers(&site, &replica, &value).await;
    passes_on(&site, &replica).await;
}

#[tokio::test]
async fn a_redis_cluster_failover_keeps_the_holder() {
    let mut nodes = Server::redis_cluster("").await;
    let slot: u16 = nodes[0].run(&["CLUSTER", "KEYSLOT", KEY]).await;
    let mut owner = nodes.remove(usize::from(slot / 5462));
    let bus = crate::support::free_port().to_string();
    let heir = Server::redis_with(&format!("cluster-enabled yes\ncluster-port {bus}")).await;
    owner.run::<()>(&["CLUSTER", "MEET", "127.0.0.1", &heir.port.to_string(), &bus]).await;
    let id: String = owner.run(&["CLUSTER", "MYID"]).await;
    heir.wait_for(&["CLUSTER", "REPLICATE", &id], "Ok(").await;
    for node in &nodes {
        node.wait_for(&["CLUSTER", "REPLICAS", &id], &format!(":{}@", heir.port)).await;
    }
    // It learns of the others from the owner alone, and cannot take over without them.
    heir.wait_for(&["CLUSTER", "INFO"], "cluster_state:ok").await;
    let (site, value) = contended(&format!("redis+cluster://{},{}", owner.address(), nodes[0].address()), &owner).await;

    owner.process.kill();
    site.says(LOCK, reason::BACKEND_UNAVAILABLE, "").await;
    heir.run::<()>(&["CLUSTER", "FAILOVER", "TAKEOVER"]).await;
    heir.wait_for(&["GET", KEY], "Ok(").await;
    recovers(&site, &heir, &value).await;
    passes_on(&site, &heir).await;
}
