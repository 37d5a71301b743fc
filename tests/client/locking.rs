//! Each way to lock, and what it costs.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::SeqCst},
};

use futures::future::join_all;

use super::*;
use crate::support::throughout;

#[tokio::test]
async fn waiters_are_served_by_priority_then_arrival_with_rising_tokens() {
    let scene = Scene::new().await;
    let lock = || scene.client.lock("/data/売上 2026.csv");
    let mut guard = held(lock().holder("alice")).await;
    let bob = scene.enqueue(lock(), "bob").await;
    let carol = scene.enqueue(lock(), "carol").await;
    let urgent = scene.enqueue(lock().priority(5), "urgent").await;
    for next in [urgent, bob, carol] {
        assert!(!next.is_finished());
        let token = guard.token();
        guard.release().await.unwrap();
        guard = outcome(next).await.unwrap();
        assert!(guard.token() > token && guard.is_valid());
    }
    drop(guard);
    scene.no_claims_are_left().await;
}

#[tokio::test]
async fn a_try_or_a_timeout_names_the_holder_and_leaves_nothing() {
    let scene = Scene::new().await;
    let _alice = held(scene.client.try_lock("db").holder("alice")).await;
    let timeout = scene.client.lock("db").timeout(Duration::from_millis(300));
    for (request, reason) in [(scene.client.try_lock("db"), "Busy"), (timeout, "TimedOut")] {
        let error = refused(request).await;
        assert_busy(&error, reason);
        assert!(matches!(&error, Error::Busy { holder: Some(holder), .. } if holder == "alice"), "{error:?}");
        assert!(error.to_string().contains("alice"), "{error}");
    }
    eventually("only alice's claim is left", async || scene.claims().await.len() == 1).await;
}

#[tokio::test]
async fn shared_holds_semaphores_reentry_and_min_hold() {
    let scene = Scene::new().await;
    let client = &scene.client;
    let readers = [held(client.try_lock("rw").shared()).await, held(client.try_lock("rw").shared()).await];
    assert_busy(&refused(client.try_lock("rw")).await, "Busy");
    drop(readers);
    drop(held(client.lock("rw")).await);

    scene
        .ns
        .apply("apiVersion: dlock.dev/v1alpha1\nkind: DistributedLock\nmetadata: {name: gpus}\nspec: {permits: 3}")
        .await;
    let (one, two) = (held(client.lock("gpus")).await, held(client.lock("gpus").permits(2)).await);
    assert_eq!((one.slot(), two.slot()), (0, 1));
    assert_busy(&refused(client.try_lock("gpus")).await, "Busy");

    let outer = held(client.lock("db")).await;
    let inner = held(client.try_lock("db").reenter(&outer)).await;
    assert_eq!(inner.token(), outer.token());
    outer.release().await.unwrap();
    assert_busy(&refused(client.try_lock("db")).await, "Busy");
    inner.release().await.unwrap();

    held(client.lock("db").min_hold(LONG_TTL).ttl(LONG_TTL)).await.release().await.unwrap();
    assert_busy(&refused(client.try_lock("db")).await, "Busy");
}

#[tokio::test]
async fn holders_and_waiters_outlive_their_ttl_by_renewing() {
    let scene = Scene::new().await;
    let guard = held(scene.client.lock("db").ttl(SHORT_TTL)).await;
    let forever = held(scene.proxied.lock("other").no_expiry()).await;
    let waiter = scene.enqueue(scene.client.lock("db").ttl(SHORT_TTL), "bob").await;
    let claim = scene.claim_in(ClaimPhase::Waiting, "bob").await;
    scene.proxy.forget_requests();
    throughout("the guard is valid", SHORT_TTL * 3 / 2, async || guard.is_valid()).await;
    assert_eq!(forever.valid_for(), None);
    assert_eq!(scene.proxy.count(|request| request.is_write()), 0, "a hold with no TTL is not renewed");

    guard.release().await.unwrap();
    let next = outcome(waiter).await.unwrap();
    assert_eq!(next.claim(), claim);
    assert!(next.valid_for().unwrap() <= SHORT_TTL);
}

#[tokio::test]
async fn contending_tasks_never_overlap_and_share_one_watch() {
    let scene = Scene::new().await;
    let last_token = Arc::new(AtomicU64::new(0));
    let turn = |_| {
        scene.proxied.lock("counter").ttl(LONG_TTL).run(async |grant| {
            assert!(last_token.swap(grant.token, SeqCst) < grant.token);
            tokio::time::sleep(Duration::from_millis(5)).await;
            assert_eq!(last_token.load(SeqCst), grant.token, "another task came in");
        })
    };
    for turn in within("all have had a turn", join_all((0..40).map(turn))).await {
        turn.unwrap();
    }
    // A busy machine can make a watch look stalled, ever more rarely.
    let watches = scene.proxy.count(|request| request.is_watch());
    assert!(watches <= 10, "{watches} watches");
}

#[tokio::test]
async fn a_quick_cycle_is_a_create_and_a_delete() {
    let scene = Scene::new().await;
    // A cycle that a busy machine drags out may rightly read; one undisturbed cycle is the evidence.
    eventually("a cycle makes two requests", async || {
        scene.proxy.forget_requests();
        held(scene.proxied.lock("db")).await.release().await.unwrap();
        scene.proxy.requests().iter().map(|request| request.method.as_str()).eq(["POST", "DELETE"])
    })
    .await;
}

#[tokio::test]
async fn a_named_claim_is_taken_up_again() {
    let scene = Scene::new().await;
    let first = held(scene.client.lock("db").claim_name("job-7")).await;
    let again = held(scene.proxied.try_lock("db").claim_name("job-7")).await;
    assert_eq!(again.token(), first.token());
    assert_eq!(scene.proxy.count(|request| request.method == "PATCH"), 1, "it renews before it acts");

    let error = refused(scene.client.lock("other").claim_name("job-7")).await;
    assert!(matches!(&error, Error::Invalid { message, .. } if message.contains("`lock`")), "{error:?}");
    assert!(first.is_valid());
}
