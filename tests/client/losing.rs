//! Holds that end against the holder's will.

use std::time::Instant;

use tokio::sync::oneshot;

use super::*;

#[tokio::test]
async fn run_drops_the_work_before_it_gives_the_lock_up() {
    let scene = Scene::new().await;
    let (working, cancelled) = oneshot::channel::<()>();
    let (started, has_started) = oneshot::channel();
    let run = tokio::spawn(scene.proxied.lock("db").holder("alice").ttl(LONG_TTL).run(async move |_| {
        let _working = working;
        started.send(()).unwrap();
        std::future::pending::<()>().await;
    }));
    within("the work starts", has_started).await.unwrap();
    let release = scene.proxy.hold_request("DELETE", "/lockclaims/");
    scene.revoke(&scene.claim_in(ClaimPhase::Held, "alice").await).await;
    release.sprung().await;
    assert!(futures::FutureExt::now_or_never(cancelled).is_some());
    release.release().await;
    assert_lost(&outcome(run).await.unwrap_err(), "Revoked");
    scene.no_claims_are_left().await;
}

#[tokio::test]
async fn a_slow_answer_counts_from_when_it_was_asked_for() {
    let scene = Scene::new().await;
    // A longer TTL is acknowledged, and then counts from that renewal. So does any if a slow machine times out.
    let ttl = Duration::from_secs(30);
    let (waited, left) = eventually_some("a hold rests on its create alone", async || {
        scene.proxy.forget_requests();
        let answer = scene.proxy.hold_answer("POST", "/lockclaims");
        let waiter = tokio::spawn(scene.proxied.lock("db").ttl(ttl).into_future());
        answer.sprung().await;
        let landed = Instant::now();
        tokio::time::sleep(Duration::from_secs(1)).await;
        answer.release().await;
        let guard = outcome(waiter).await.unwrap();
        let times = (landed.elapsed(), guard.valid_for().unwrap());
        guard.release().await.unwrap();
        (scene.proxy.count(|request| request.method == "PATCH") == 0).then_some(times)
    })
    .await;
    assert!(waited + left <= ttl, "{waited:?} + {left:?}");
}

#[tokio::test]
async fn an_expired_claim_is_left_for_manual_recovery() {
    let scene = Scene::new().await;
    let guard = held(scene.proxied.lock("db").holder("alice").ttl(SHORT_TTL).manual_recovery()).await;
    scene.proxy.refuse();
    let claim = guard.claim().to_owned();
    scene.expires(&claim).await;
    scene.proxy.heal();
    let loss = guard.release().await.unwrap_err();
    assert_lost(&loss, Error::DEADLINE_PASSED);
    eventually("it has said that it stopped", async || scene.claims().await[0].spec.abandon.is_some()).await;
    assert_busy(&refused(scene.client.try_lock("db")).await, "Busy");
    assert_lost(&refused(scene.client.lock("db").claim_name(&claim)).await, "TTLExpired");
    scene.delete(&claim).await;
    drop(held(scene.client.lock("db")).await);
}

#[tokio::test]
async fn a_holder_outlives_the_operator_and_a_timeout_does_not_need_it() {
    let mut scene = Scene::new().await;
    let guard = held(scene.client.lock("db").holder("alice").ttl(SHORT_TTL)).await;
    let waiter = scene.enqueue(scene.client.lock("db").timeout(SHORT_TTL), "bob").await;
    scene.operator.kill();
    assert_busy(&outcome(waiter).await.unwrap_err(), "TimedOut");
    assert!(guard.is_valid());
    guard.release().await.unwrap();
    scene.no_claims_are_left().await;
}

#[tokio::test]
async fn a_grant_that_lapsed_unseen_needs_no_recovery() {
    let scene = Scene::new().await;
    let guard = held(scene.client.lock("db")).await;
    let waiter = scene.enqueue(scene.proxied.lock("db").ttl(SHORT_TTL * 3 / 2).manual_recovery(), "bob").await;
    let claim = scene.claim_in(ClaimPhase::Waiting, "bob").await;
    scene.proxy.refuse();
    guard.release().await.unwrap();
    scene.claim_in(ClaimPhase::Refused, "bob").await;
    scene.proxy.heal();
    assert_ne!(outcome(waiter).await.unwrap().claim(), claim);
}

#[tokio::test]
async fn work_takes_no_step_after_a_stall_past_the_deadline() {
    let scene = Scene::new().await;
    let run = scene.client.lock("db").ttl(SHORT_TTL).run(async |_| {
        // Blocks the test's only thread, and with it the renewals and the timers.
        std::thread::sleep(SHORT_TTL);
        tokio::task::yield_now().await;
        panic!("the work went on without the lock");
    });
    assert_lost(&within("the run ends", run).await.unwrap_err(), Error::DEADLINE_PASSED);
}
