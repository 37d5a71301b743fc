//! Giving up at any point leaves no claim.

use super::*;
use crate::support::throughout;

#[tokio::test]
async fn dropping_an_acquire_with_its_create_under_way_leaves_no_claim() {
    let scene = Scene::new().await;
    for fault in [Proxy::hold_request, Proxy::hold_answer, Proxy::drop_answer] {
        for request in [scene.proxied.lock("db"), scene.proxied.lock("db").claim_name("job-7")] {
            // With a chosen name and no answer, the claim may be another's: it is left only if it was granted.
            let blocker = held(scene.client.lock("db")).await;
            let trap = fault(&scene.proxy, "POST", "/lockclaims");
            let waiter = tokio::spawn(request.no_expiry().into_future());
            trap.sprung().await;
            waiter.abort();
            assert!(waiter.await.unwrap_err().is_cancelled());
            trap.release().await;
            eventually("only the blocker is left", async || scene.claims().await.len() == 1).await;
            blocker.release().await.unwrap();
        }
    }
}

#[tokio::test]
async fn dropping_an_acquire_that_waits_or_was_just_granted_leaves_no_claim() {
    let scene = Scene::new().await;
    for request in [scene.client.lock("db"), scene.client.lock("db").claim_name("job-7")] {
        let mut unclaimed = request.clone().holder("alice").no_expiry().into_future();
        assert!(futures::poll!(&mut unclaimed).is_pending());
        scene.claim_in(ClaimPhase::Held, "alice").await;
        scene.enqueue(scene.client.lock("db").no_expiry(), "bob").await.abort();
        eventually("bob has left", async || scene.claims().await.len() == 1).await;
        drop(unclaimed);
        scene.no_claims_are_left().await;
    }
}

#[tokio::test]
async fn dropping_acquires_at_random_moments_leaves_no_claim() {
    let scene = Scene::new().await;
    let mut random = fastrand::Rng::with_seed(3);
    for round in 0..60 {
        let request = scene.client.lock(format!("lock-{}", round % 3)).no_expiry();
        let _ = tokio::time::timeout(Duration::from_micros(random.u64(..40_000)), request.into_future()).await;
    }
    for lock in 0..3 {
        held(scene.client.lock(format!("lock-{lock}"))).await.release().await.unwrap();
    }
    scene.no_claims_are_left().await;
}

#[tokio::test]
async fn giving_up_spares_a_named_hold_that_another_has_taken_up() {
    let scene = Scene::new().await;
    let mut first = scene.proxied.lock("db").holder("alice").claim_name("job-7").into_future();
    assert!(futures::poll!(&mut first).is_pending());
    scene.claim_in(ClaimPhase::Held, "alice").await;
    let retry = held(scene.client.lock("db").claim_name("job-7")).await;
    drop(first);
    throughout("the retry holds", Duration::from_secs(1), async || retry.is_valid()).await;
    retry.release().await.unwrap();
}

#[tokio::test]
async fn a_waiter_whose_claim_is_deleted_gives_up() {
    let scene = Scene::new().await;
    let _guard = held(scene.client.lock("db")).await;
    let waiter = scene.enqueue(scene.client.lock("db"), "bob").await;
    scene.delete(&scene.claim_in(ClaimPhase::Waiting, "bob").await).await;
    assert_busy(&outcome(waiter).await.unwrap_err(), Error::GONE);
}
