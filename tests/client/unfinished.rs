//! Work that was cut short never ends in a clean release.

use super::*;

#[tokio::test]
async fn an_abandoned_hold_awaits_recovery() {
    let scene = Scene::new().await;
    let guard = held(scene.client.lock("db").ttl(LONG_TTL).manual_recovery()).await;
    let (claim, hold) = (guard.claim().to_owned(), guard.hold());
    guard.abandon("step 3 failed").await.unwrap();
    assert!(!hold.is_valid());
    assert_eq!(scene.is_abandoned(&claim).await, "step 3 failed");
    assert_busy(&refused(scene.client.try_lock("db")).await, "Busy");
    scene.delete(&claim).await;
    held(scene.client.lock("db")).await.release().await.unwrap();
}

#[tokio::test]
async fn a_panic_abandons() {
    let scene = Scene::new().await;
    let guard = held(scene.client.lock("db").ttl(LONG_TTL)).await;
    let claim = guard.claim().to_owned();
    let work = std::thread::spawn(move || {
        let _guard = guard;
        std::panic::resume_unwind(Box::new(()));
    });
    assert!(work.join().is_err());
    assert!(scene.is_abandoned(&claim).await.contains("panicked"));

    let work = |_hold: dlock::Hold| std::panic::resume_unwind(Box::new(()));
    let request = scene.client.lock("db").ttl(LONG_TTL).claim_name("in-thread");
    let run = request.run_with_hold(|hold| tokio::task::spawn_blocking::<_, ()>(move || work(hold)));
    assert!(within("it ends", run).await.unwrap().is_err());
    assert!(scene.is_abandoned("in-thread").await.contains("panicked"));
}

#[tokio::test]
async fn an_abandon_that_nobody_awaits_still_counts() {
    let scene = Scene::new().await;
    drop(held(scene.client.lock("db").ttl(LONG_TTL).claim_name("job")).await.abandon("step 3 failed"));
    scene.is_abandoned("job").await;
}

#[tokio::test]
async fn work_whose_time_ran_out_is_abandoned_while_its_claim_still_holds() {
    let scene = Scene::new().await;
    let guard = held(scene.proxied.lock("db").ttl(SHORT_TTL).manual_recovery()).await;
    let claim = guard.claim().to_owned();
    // So the claim is still Held when the client is back.
    scene.operator.pause();
    scene.proxy.refuse();
    assert_lost(&within("its time runs out", guard.lost()).await, Error::DEADLINE_PASSED);
    scene.proxy.heal();
    assert_lost(&guard.release().await.unwrap_err(), Error::DEADLINE_PASSED);
    eventually("it says so", async || scene.claims().await[0].spec.abandon.is_some()).await;
    scene.operator.resume();
    scene.is_abandoned(&claim).await;
    assert_busy(&refused(scene.client.try_lock("db")).await, "Busy");
}

#[tokio::test]
async fn a_release_that_a_restarting_api_server_denies_is_tried_again() {
    let scene = Scene::new().await;
    let guard = held(scene.proxied.lock("db").no_expiry()).await;
    let denial = json!({"kind": "Status", "status": "Failure", "code": 403, "message": "not yet ready"});
    scene.proxy.intercept("/lockclaims/", 403, &denial.to_string());
    let release = tokio::spawn(guard.release());
    eventually("it is denied twice", async || scene.proxy.count(|seen| seen.method == "DELETE") >= 2).await;
    scene.proxy.heal();
    outcome(release).await.unwrap();
    scene.no_claims_are_left().await;
}
