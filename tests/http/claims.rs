//! The routes.

use std::time::{Duration, Instant};

use super::*;
use crate::support::{Server, objects::SHORT_TIMERS, throughout};

const HOUR_MS: u64 = 3_600_000;

#[tokio::test]
async fn acquire_inspect_renew_reenter_release() {
    let (gateway, _operator, alice) = scene(&[]).await;
    let lock = r"/data/売上 a,b=c\%.csv";
    let answer = alice.post(json!({"lock": lock, "holder": "alice", "note": "export", "ttl": "1h"})).await;
    let location = answer.headers["location"].to_str().unwrap().to_owned();
    let held = answer.is(201);
    assert!(held["token"].as_u64() > Some(0) && held["slot"] == 0 && held["validForMs"].as_u64() >= Some(HOUR_MS));

    let claim = gateway.ns.claims().get(held.text("/claim")).await;
    assert_eq!(claim["metadata"]["labels"]["velero.io/exclude-from-backup"], "true");
    assert_eq!(alice.post(json!({"lock": lock})).await.is_problem(409, "alice")["holder"], "alice");
    let encoded: String = lock.bytes().map(|byte| format!("%{byte:02X}")).collect();
    let shown = alice.call("GET", &format!("locks/{encoded}"), "").await.is(200);
    assert_eq!((&shown["lock"], &shown["phase"]), (&json!(lock), &json!("Held")));
    assert_eq!((&shown["holders"][0]["note"], &shown["holders"][0]["token"]), (&json!("export"), &held["token"]));

    assert!(alice.renew(&held).await.is(200)["validForMs"].as_u64() >= Some(HOUR_MS));
    let inner = json!({"lock": lock, "ttl": "never", "reenters": {"name": held["claim"], "uid": held["uid"]}});
    let inner = alice.post(inner).await.is(201);
    assert_eq!((&inner["token"], &inner["validForMs"]), (&held["token"], &Value::Null));
    assert_eq!(alice.renew(&inner).await.is(200), json!({"validForMs": null, "ttl": "never"}));
    alice.release(&inner).await.is(204);

    alice.call("DELETE", &location, "").await.is(204);
    assert_eq!(alice.release(&held).await.is_problem(410, "no claim")["reason"], "Gone");
    alice.renew(&held).await.is_problem(410, "no claim");
    eventually("no claim is left", async || gateway.claims().await.is_empty()).await;
}

#[tokio::test]
async fn a_long_poll_waits_in_line_and_a_hang_up_leaves_it() {
    let (gateway, _operator, alice) = scene(&[]).await;
    let held = alice.post(db()).await.is(201);
    let timed_out = alice.post(json!({"lock": "db", "waitTimeout": "200ms"})).await;
    assert_eq!(timed_out.is_problem(409, "http@127.0.0.1")["reason"], "TimedOut");

    let impatient = gateway.enqueue(&alice, "impatient").await;
    let sent = Instant::now();
    let patient = gateway.enqueue(&alice, "patient").await;
    let queued = Instant::now();
    let queue = alice.queue().await;
    assert_eq!([&queue[0]["holder"], &queue[1]["holder"]], ["impatient", "patient"]);
    alice.renew(&queue[0]).await.is_problem(409, "still waiting");
    impatient.abort();
    eventually("it has left", async || alice.queue().await.len() == 1).await;

    tokio::time::sleep(Duration::from_secs(2)).await;
    let waited = queued.elapsed().as_millis() as u64;
    alice.release(&held).await.is(204);
    let valid_for = patient.await.unwrap().is(201)["validForMs"].as_u64().unwrap();
    let whole_ttl_after_the_wait = HOUR_MS + waited - 1000..=HOUR_MS + sent.elapsed().as_millis() as u64;
    assert!(whole_ttl_after_the_wait.contains(&valid_for), "{valid_for} is not in {whole_ttl_after_the_wait:?}");
}

#[tokio::test]
async fn a_lost_lock_is_410_and_the_gateway_renews_nothing() {
    let (gateway, _operator, alice) = scene(&[]).await;
    let expiring = alice.post(json!({"lock": "db", "ttl": "3s"})).await.is(201);
    let revoked = gateway.enqueue(&alice, "next").await.await.unwrap().is(201);
    for answer in [alice.renew(&expiring).await, alice.release(&expiring).await] {
        assert_eq!(answer.is_problem(410, "lost the lock db")["reason"], "TTLExpired");
    }

    let claim = format!("lc/{}", revoked["claim"].as_str().unwrap());
    gateway.ns.kubectl(&["patch", &claim, "--type=merge", "-p", r#"{"spec":{"revoke":"drill"}}"#]).succeeds().await;
    eventually("the renewal fails", async || alice.renew(&revoked).await.status == 410).await;
    assert_eq!(alice.release(&revoked).await.is_problem(410, "drill")["reason"], "Revoked");
    alice.post(json!({"lock": "db", "waitTimeout": "1m"})).await.is(201);
}

#[tokio::test]
async fn a_retry_with_the_same_key_gets_the_same_hold() {
    let (gateway, _operator, alice) = scene(&[]).await;
    let keyed = alice.with("idempotency-key", "order 42, attempt/1");
    let first = keyed.post(db()).await.is(201);
    let again = keyed.post(db()).await.is(201);
    assert_eq!((&again["claim"], &again["token"]), (&first["claim"], &first["token"]));
    keyed.post(json!({"lock": "other"})).await.is_problem(422, "`lock`");
    gateway.user("bob").await.with("idempotency-key", "order 42, attempt/1").post(db()).await.is_problem(409, "db");

    // The retry overtakes the hang-up of the request that it repeats.
    let waiting = alice.with("idempotency-key", "2");
    let abandoned = gateway.enqueue(&waiting, "waiter").await;
    let generation = async || gateway.claims().await.iter().filter_map(|claim| claim.metadata.generation).sum::<i64>();
    let before = generation().await;
    let retry = gateway.enqueue(&waiting, "waiter").await;
    eventually("the retry has taken the claim up", async || generation().await > before).await;
    abandoned.abort();
    alice.release(&first).await.is(204);
    let held = retry.await.unwrap().is(201);
    alice.post(db()).await.is_problem(409, "waiter");
    alice.release(&held).await.is(204);
}

#[tokio::test]
async fn a_waiter_with_a_key_that_hangs_up_keeps_its_place_only_if_it_comes_back() {
    let (gateway, _operator, alice) = scene(&[]).await;
    let (first, keyed) = (alice.post(db()).await.is(201), |key| alice.with("idempotency-key", key));
    let mut waiters = Vec::new();
    for name in ["returns", "leaves"] {
        waiters.push(gateway.enqueue(&keyed(name), name).await);
    }
    let _behind = gateway.enqueue(&alice, "behind").await;
    waiters.iter().for_each(|waiter| waiter.abort());
    throughout("they keep their places", Duration::from_secs(1), async || gateway.claims().await.len() == 4).await;
    let retry = gateway.enqueue(&keyed("returns"), "returns").await;
    eventually("the other has left", async || gateway.claims().await.len() == 3).await;
    alice.release(&first).await.is(204);
    retry.await.unwrap().is(201);
}

#[tokio::test]
async fn with_a_backend_a_renewal_needs_the_operator() {
    let (ns, redis) = (Cluster::shared().namespace().await, Server::redis().await);
    let backend = json!({"name": "cache", "url": redis.url(), "namespaces": ["*"], "lockPrefixes": ["db"]});
    let config = ns.file("config.yaml", &json!({"backends": [backend]}).to_string());
    let operator = ns.operator_with(&["--config", config.to_str().unwrap()]).await;
    let gateway = Gateway::start(&ns, &[]).await;
    let alice = gateway.user("alice").await;
    let held = alice.post(db()).await.is(201);
    alice.renew(&held).await.is(200);

    operator.pause();
    let (renewal, acquisition) = tokio::join!(alice.renew(&held), alice.post(json!({"lock": "other"})));
    renewal.is_problem(503, "not confirmed");
    acquisition.is_problem(503, "no dlock operator");
    assert_eq!(acquisition.headers["retry-after"], "1");
}

#[tokio::test]
async fn a_renewal_lengthens_the_ttl_and_never_shortens_it() {
    let (_gateway, _operator, alice) = scene(&[]).await;
    let held = alice.post(db()).await.is(201);
    let path = format!("claims/{}/renew", held["claim"].as_str().unwrap());
    let renewed = alice.call("POST", &path, r#"{"ttl": "2h"}"#).await.is(200);
    assert!(renewed["ttl"] == "2h" && renewed["validForMs"].as_u64() >= Some(2 * HOUR_MS), "{renewed}");
    alice.call("POST", &path, r#"{"ttl": "1h"}"#).await.is_problem(422, "cannot be shortened");
    alice.call("POST", &path, r#"{"ttl": 7200}"#).await.is_problem(422, "with its unit");
    for body in ["", "{}", "throttle"] {
        assert_eq!(alice.call("POST", &path, body).await.is(200)["ttl"], "2h");
    }
}

#[tokio::test]
async fn an_abandoned_hold_awaits_recovery() {
    let (_gateway, _operator, alice) = scene(&[]).await;
    let held = alice.post(json!({"lock": "db", "ttl": "1h", "recovery": "Manual"})).await.is(201);
    let path = format!("claims/{}/abandon", held["claim"].as_str().unwrap());
    alice.call("POST", &path, "{}").await.is_problem(422, "reason");
    for _ in 0..2 {
        alice.call("POST", &path, r#"{"reason": "step 3 failed"}"#).await.is(204);
    }
    assert_eq!(alice.renew(&held).await.is_problem(410, "step 3 failed")["reason"], "Abandoned");
    alice.release(&held).await.is_problem(410, "step 3 failed");
    eventually("it awaits recovery", async || alice.call("GET", "locks/db", "").await.json["phase"] == "Blocked").await;
    alice.post(db()).await.is_problem(409, "recovery is Manual");
    alice.call("POST", "claims/none/abandon", r#"{"reason": "x"}"#).await.is_problem(410, "no claim");
}

#[tokio::test]
async fn a_request_that_failed_leaves_no_hold() {
    let ns = Cluster::shared().namespace().await;
    let (proxy, _operator) = tokio::join!(ns.proxy(), ns.operator_with(&SHORT_TIMERS));
    let gateway = Gateway::start(&ns.through(&proxy), &[]).await;
    let alice = gateway.user("alice").await.with("idempotency-key", "only-once");
    let fails = async { drop(alice.post(json!({"lock": "db", "ttl": "never"})).await.is(503)) };
    crate::strain::assert_late_grant_is_taken_back(&ns, &proxy, "db", fails).await;
}
