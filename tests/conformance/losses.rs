//! Holds that end against the holder's will.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::json;

use super::{Language, scene::*};
use crate::support::{Cluster, Server, eventually, objects::*, throughout};

pub async fn a_revoked_or_deleted_hold_is_noticed_at_once(language: Language) {
    let scene = Scene::new(language).await;
    let (revoked, hold) = scene.driver.hold(json!({"lock": "db", "ttl": LONG_TTL})).await;
    scene.ns.claims().edit(text(&hold["claim"]), json!({"revoke": "maintenance"})).await;
    let loss = revoked.lost().await;
    assert_error(&loss, "Lost", "Revoked");
    assert_says(&loss, "Lost", "maintenance");
    assert!(!revoked.is_valid().await && revoked.valid_for().await == 0);
    assert!(scene.rival.try_lock("db").await.is_err(), "the lock is kept until the work has stopped");
    assert_error(&revoked.release().await, "Lost", "Revoked");
    scene.claims_left(0).await;

    let (deleted, hold) = scene.driver.hold(json!({"lock": "db", "ttl": "never"})).await;
    scene.ns.claims().delete(text(&hold["claim"])).await;
    assert_error(&deleted.lost().await, "Lost", "Gone");
}

pub async fn a_cut_off_holder_stops_before_its_rival_starts(language: Language) {
    let scene = Scene::new(language).await;
    let (request, hold) = scene.driver.hold(json!({"lock": "db", "ttl": SHORT_TTL})).await;
    let (waiter, _) = scene.enqueue("bob", json!({"lock": "db", "priority": -1, "timeout": SHORT_TTL})).await;
    scene.proxy.blackhole();
    let rival = scene.rival_holds("db").await;
    assert!(!request.is_valid().await && rival.token() > token(&hold));
    assert_error(&request.lost().await, "Lost", "DeadlinePassed");
    assert_eq!(waiter.failed().await["kind"], "Unavailable", "a cut-off waiter keeps its time-out");
    let asked = Instant::now();
    assert_error(&request.release().await, "Lost", "DeadlinePassed");
    assert!(asked.elapsed() < Duration::from_secs(2), "ending a lost hold waits for the cluster");
    scene.proxy.heal();
    assert!(scene.is_abandoned(&hold).await.contains("no renewal") && rival.is_valid());
}

pub async fn a_paused_holder_knows_of_its_loss_as_it_wakes(language: Language) {
    let scene = Scene::new(language).await;
    let (request, hold) = scene.driver.hold(json!({"lock": "db", "ttl": SHORT_TTL, "manualRecovery": true})).await;
    scene.driver.signal(Signal::STOP);
    scene.ns.claims().in_phase(text(&hold["claim"]), "Expired").await;
    // It has only its own clock to go by.
    scene.proxy.refuse();
    request.order("check", json!({}));
    scene.driver.signal(Signal::CONT);
    assert_eq!(request.event(&["checked"]).await["valid"], false);
    assert_eq!(request.lost().await["kind"], "Lost");
    scene.proxy.heal();
    assert_eq!(request.release().await["kind"], "Lost");
    assert_eq!(scene.ns.claims().get(text(&hold["claim"])).await.phase(), "Expired");
    assert!(scene.rival.try_lock("db").await.is_err(), "the lock awaits a person");
}

pub async fn with_a_backend_only_confirmed_renewals_count(language: Language) {
    let (ns, redis) = (Cluster::shared().namespace().await, Server::redis().await);
    let backend = json!({"name": "cache", "url": redis.url(), "namespaces": ["*"], "lockPrefixes": ["order:"]});
    let config = ns.file("config.yaml", &json!({"backends": [backend]}).to_string());
    let operator = ns.operator_with(&["--config", config.to_str().unwrap()]).await;
    let scene = Scene::with(language, ns, operator).await;
    let (request, _) = scene.driver.hold(json!({"lock": "order:42", "ttl": SHORT_TTL})).await;
    throughout("it is valid", Duration::from_millis(SHORT_TTL + 500), async || request.is_valid().await).await;

    scene.operator.pause();
    scene.proxy.forget_requests();
    eventually("the hold ends", async || {
        let (key_is_gone, is_valid) = (redis.get("order:42").await.is_none(), request.is_valid().await);
        assert!(!(key_is_gone && is_valid), "the hold outlived its key");
        !is_valid
    })
    .await;
    assert!(scene.proxy.count(|request| request.method == "PATCH") > 0, "renewals were still answered");
    assert_error(&request.lost().await, "Lost", "DeadlinePassed");
}
