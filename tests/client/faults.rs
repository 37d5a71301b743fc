//! Broken watches, lost answers and outages.

use std::collections::HashSet;

use super::*;
use crate::support::throughout;

#[tokio::test]
async fn a_waiter_keeps_its_place_through_broken_watches() {
    let scene = Scene::new().await;
    let cut: fn(&Proxy) = |proxy| {
        proxy.refuse();
        proxy.heal();
    };
    for fault in [Proxy::expire_watches, cut, Proxy::stall_open_watches, Proxy::stall_watches] {
        let guard = held(scene.client.lock("db")).await;
        let waiter = scene.enqueue(scene.proxied.lock("db").ttl(SHORT_TTL * 3 / 2), "bob").await;
        let claim = scene.claim_in(ClaimPhase::Waiting, "bob").await;
        fault(&scene.proxy);
        guard.release().await.unwrap();
        let next = outcome(waiter).await.unwrap();
        assert_eq!(next.claim(), claim);
        next.release().await.unwrap();
    }
}

#[tokio::test]
async fn a_stalled_watch_is_replaced() {
    let scene = Scene::new().await;
    held(scene.proxied.lock("db")).await.release().await.unwrap();
    scene.proxy.stall_open_watches();
    scene.proxy.forget_requests();
    let guard = held(scene.proxied.try_lock("db").ttl(LONG_TTL)).await;
    eventually("a new watch opens", async || scene.proxy.count(|request| request.is_watch()) > 0).await;
    guard.release().await.unwrap();
}

#[tokio::test]
async fn a_deletion_between_two_watches_is_noticed() {
    let scene = Scene::new().await;
    let guard = held(scene.proxied.lock("db").no_expiry()).await;
    scene.proxy.refuse();
    scene.delete(guard.claim()).await;
    scene.proxy.heal();
    assert_lost(&within("the loss is seen", guard.lost()).await, Error::GONE);
}

#[tokio::test]
async fn lost_answers_neither_double_nor_lose_a_hold() {
    let scene = Scene::new().await;
    let traps = ["POST", "PATCH", "PATCH", "DELETE"].map(|method| scene.proxy.drop_answer(method, "/lockclaims"));
    let guard = held(scene.proxied.lock("db").ttl(SHORT_TTL * 2)).await;
    assert_eq!(scene.claims().await.len(), 1);
    guard.release().await.unwrap();
    for trap in traps {
        trap.sprung().await;
    }
    let renewals: Vec<_> = scene.proxy.requests().into_iter().filter(|request| request.method == "PATCH").collect();
    let distinct: HashSet<_> = renewals.iter().map(|request| &request.body).collect();
    assert!(renewals.len() >= 3 && distinct.len() == renewals.len(), "{renewals:#?}");
    assert!(scene.claims().await.is_empty());
}

#[tokio::test]
async fn a_retried_release_spares_a_newer_claim_of_the_same_name() {
    let scene = Scene::new().await;
    let old = held(scene.proxied.lock("db").claim_name("job-7")).await;
    let lost_answer = scene.proxy.drop_answer("DELETE", "/lockclaims/job-7");
    let retry = scene.proxy.hold_request("DELETE", "/lockclaims/job-7");
    let release = tokio::spawn(old.release());
    lost_answer.sprung().await;
    let new = held(scene.client.lock("db").claim_name("job-7")).await;
    retry.release().await;
    outcome(release).await.unwrap();
    new.release().await.unwrap();
}

#[tokio::test]
async fn a_renewal_never_reaches_a_newer_claim_of_the_same_name() {
    let scene = Scene::new().await;
    scene.proxy.stall_watches();
    let old = held(scene.proxied.lock("db").ttl(SHORT_TTL * 2).claim_name("job-7")).await;
    let renewal = scene.proxy.hold_request("PATCH", "/lockclaims/job-7");
    renewal.sprung().await;
    scene.delete("job-7").await;
    let _new = held(scene.client.lock("db").ttl(LONG_TTL).claim_name("job-7")).await;
    let generation = scene.claims().await[0].metadata.generation;
    renewal.release().await;
    assert_lost(&within("the loss is seen", old.lost()).await, Error::GONE);
    assert_eq!(scene.claims().await[0].metadata.generation, generation);
}

#[tokio::test]
async fn holder_and_waiter_survive_an_outage_shorter_than_the_ttl() {
    let scene = Scene::new().await;
    let ttl = Duration::from_secs(12);
    let guard = held(scene.proxied.lock("db").ttl(ttl)).await;
    let waiter = scene.enqueue(scene.proxied.lock("db").ttl(ttl), "bob").await;
    let claim = scene.claim_in(ClaimPhase::Waiting, "bob").await;
    scene.proxy.refuse();
    throughout("the guard is valid", ttl * 2 / 5, async || guard.is_valid()).await;
    scene.proxy.heal();
    eventually("it is renewed", async || guard.valid_for() > Some(ttl * 2 / 3)).await;

    scene.proxy.refuse();
    let release = tokio::spawn(guard.release());
    tokio::time::sleep(Duration::from_millis(500)).await;
    scene.proxy.heal();
    outcome(release).await.unwrap();
    assert_eq!(outcome(waiter).await.unwrap().claim(), claim);
}

#[tokio::test]
async fn a_waiter_that_expired_in_an_outage_files_again() {
    let scene = Scene::new().await;
    let guard = held(scene.client.lock("db")).await;
    let waiter = scene.enqueue(scene.proxied.lock("db").ttl(SHORT_TTL), "bob").await;
    let expired = scene.claim_in(ClaimPhase::Waiting, "bob").await;
    scene.proxy.refuse();
    scene.expires(&expired).await;
    scene.proxy.heal();
    guard.release().await.unwrap();
    assert_ne!(outcome(waiter).await.unwrap().claim(), expired);
}

#[tokio::test]
async fn a_cut_off_waiter_does_not_hang_past_its_timeout() {
    let scene = Scene::new().await;
    let _guard = held(scene.client.lock("db")).await;
    let waiter = scene.enqueue(scene.proxied.lock("db").ttl(LONG_TTL).timeout(SHORT_TTL), "bob").await;
    scene.proxy.blackhole();
    let error = tokio::time::timeout(Duration::from_secs(30), waiter).await.unwrap().unwrap().unwrap_err();
    assert!(matches!(error, Error::Unavailable { .. }), "{error:?}");
}

#[tokio::test]
async fn a_claim_is_not_renewed_before_an_operator_has_seen_it() {
    let scene = Scene::new().await;
    scene.operator.pause();
    let waiter = tokio::spawn(scene.proxied.lock("db").ttl(SHORT_TTL).into_future());
    let renewals = || scene.proxy.count(|request| request.method == "PATCH");
    throughout("nothing is renewed", SHORT_TTL * 3 / 4, async || renewals() == 0).await;
    scene.operator.resume();
    let guard = outcome(waiter).await.unwrap();
    assert!(renewals() > 0 && guard.is_valid(), "with little time left at the grant, it renews before acting");
}

#[tokio::test]
async fn a_renewal_that_hangs_is_overtaken_by_another() {
    let scene = Scene::new().await;
    let guard = held(scene.proxied.lock("db").ttl(SHORT_TTL * 2)).await;
    scene.proxy.hold_request("PATCH", "/lockclaims/").sprung().await;
    let left = guard.valid_for();
    eventually("it is renewed or lost", async || guard.valid_for() > left || !guard.is_valid()).await;
    guard.release().await.unwrap();
}
