//! Requests and watches that go wrong, and callers that give up. None of it may cost a hold, or leave one.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use serde_json::json;

use super::{Language, scene::*};
use crate::support::{Cluster, Proxy, Recorded, eventually, objects::*, throughout};

fn is_renewal(request: &Recorded) -> bool {
    request.method == "PATCH"
}

pub async fn lost_answers_neither_double_nor_lose_a_hold(language: Language) {
    let scene = Scene::new(language).await;
    let traps = ["POST", "PATCH", "PATCH", "DELETE"].map(|method| scene.proxy.drop_answer(method, "/lockclaims"));
    let (request, _) = scene.driver.hold(json!({"lock": "db", "ttl": SHORT_TTL * 2})).await;
    assert_eq!(scene.ns.claims().list().await.len(), 1);
    request.release_cleanly().await;
    for trap in traps {
        trap.sprung().await;
    }
    let renewals: Vec<_> = scene.proxy.requests().into_iter().filter(is_renewal).collect();
    let distinct: HashSet<_> = renewals.iter().map(|request| &request.body).collect();
    assert!(renewals.len() >= 3 && distinct.len() == renewals.len(), "{renewals:#?}");
    assert!(scene.ns.claims().list().await.is_empty());
}

pub async fn a_holder_renews_past_silence_and_foreign_answers(language: Language) {
    let scene = Scene::new(language).await;
    let (request, _) = scene.driver.hold(json!({"lock": "db", "ttl": SHORT_TTL * 2})).await;
    let is_renewed = async || {
        let left = request.valid_for().await;
        eventually("it is renewed or lost", async || !(1..=left).contains(&request.valid_for().await)).await;
        assert!(request.is_valid().await);
    };
    scene.proxy.hold_request("PATCH", "/lockclaims/").sprung().await;
    is_renewed().await;

    // Only the API server's own 404 says that the claim is gone.
    scene.proxy.forget_requests();
    scene.proxy.intercept_if(is_renewal, 404, &[], "no such route");
    eventually("it tries again", async || scene.proxy.count(is_renewal) > 1).await;
    scene.proxy.heal();
    is_renewed().await;
    request.release_cleanly().await;

    let is_create = |request: &Recorded| request.method == "POST";
    scene.proxy.forget_requests();
    scene.proxy.intercept_if(is_create, 429, &[("Retry-After", "2")], "slow down");
    let throttled = scene.driver.ask(json!({"lock": "db"}));
    eventually("it is throttled", async || scene.proxy.count(is_create) > 0).await;
    scene.proxy.heal();
    throttled.granted().await;
    let creates: Vec<_> = scene.proxy.requests().into_iter().filter(is_create).collect();
    assert!(creates[1].at - creates[0].at >= Duration::from_secs(2));
}

pub async fn a_waiter_keeps_its_place_through_broken_and_silent_watches(language: Language) {
    let scene = Scene::new(language).await;
    let cut: fn(&Proxy) = |proxy| {
        proxy.refuse();
        proxy.heal();
    };
    for fault in [Proxy::expire_watches, cut, Proxy::stall_open_watches, Proxy::stall_watches] {
        let rival = scene.rival_holds("db").await;
        let (waiter, claim) = scene.enqueue("bob", json!({"lock": "db", "ttl": SHORT_TTL * 3 / 2})).await;
        fault(&scene.proxy);
        rival.release().await.unwrap();
        assert_eq!(waiter.granted().await["claim"], claim);
        waiter.release_cleanly().await;
    }
}

pub async fn a_silent_watch_is_replaced_and_a_gap_hides_no_deletion(language: Language) {
    let scene = Scene::new(language).await;
    scene.driver.hold(json!({"lock": "first"})).await;
    eventually("it has a watch", async || scene.proxy.count(Recorded::is_watch) > 0).await;
    scene.proxy.stall_watches();
    scene.proxy.forget_requests();
    let (request, hold) = scene.driver.hold(json!({"lock": "db", "ttl": "never"})).await;
    eventually("a new watch opens", async || scene.proxy.count(Recorded::is_watch) > 0).await;

    scene.proxy.refuse();
    scene.ns.claims().delete(text(&hold["claim"])).await;
    scene.proxy.heal();
    assert_error(&request.lost().await, "Lost", "Gone");
    assert_error(&request.release().await, "Lost", "Gone");
}

pub async fn time_counts_from_the_send_and_a_long_hold_is_acknowledged_first(language: Language) {
    let scene = Scene::new(language).await;
    let acknowledgement = scene.proxy.hold_answer("PATCH", "/lockclaims/");
    let request = scene.driver.ask(json!({"lock": "db", "ttl": LONG_TTL}));
    acknowledgement.sprung().await;
    let landed = Instant::now();
    tokio::time::sleep(Duration::from_secs(1)).await;
    acknowledgement.release().await;
    let claim = scene.ns.claims().get(text(&request.granted().await["claim"])).await;
    let (waited, left) = (landed.elapsed().as_millis() as u64, request.valid_for().await);
    // Only on a very slow machine has a second renewal overtaken the first.
    assert!(waited + left <= LONG_TTL || scene.proxy.count(is_renewal) > 1, "{waited} + {left}");
    assert!(!text(&claim["spec"]["renewTime"]).contains("unacknowledged"));
    assert!(scene.proxy.requests().iter().all(|it| it.method != "POST" || it.body.contains("unacknowledged")));
}

pub async fn a_cancelled_acquire_leaves_no_claim(language: Language) {
    let scene = Scene::new(language).await;
    let lock = json!({"lock": "db", "ttl": "never"});
    let rival = scene.rival_holds("db").await;
    scene.enqueue("bob", lock.clone()).await.0.cancel().await;
    scene.claims_left(1).await;
    for fault in [Proxy::hold_request, Proxy::hold_answer, Proxy::drop_answer] {
        let trap = fault(&scene.proxy, "POST", "/lockclaims");
        let request = scene.driver.ask(lock.clone());
        trap.sprung().await;
        // A client may wait for its claim to go. A create that it has given up on by then would be left to expire.
        tokio::join!(request.cancel(), async {
            // A driver takes its orders in turn, so it has cancelled by the time it answers.
            scene.driver.question("observed", json!({}), "observed").await;
            trap.release().await;
        });
        scene.claims_left(1).await;
    }
    rival.release().await.unwrap();

    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..25 {
        let request = scene.driver.ask(lock.clone());
        tokio::time::sleep(Duration::from_millis(random.u64(..60))).await;
        request.order("cancel", json!({}));
        if request.event(&["granted", "failed"]).await["event"] == "granted" {
            request.release_cleanly().await;
        }
    }
    scene.claims_left(0).await;
}

pub async fn a_create_that_lands_after_the_release_frees_the_lock_by_itself(language: Language) {
    let scene = Scene::new(language).await;
    let late = scene.proxy.hold_request("POST", "/lockclaims");
    let (request, hold) = scene.driver.hold(json!({"lock": "db", "ttl": SHORT_TTL, "manualRecovery": true})).await;
    request.release_cleanly().await;
    late.release().await;
    scene.ns.claims().until(text(&hold["claim"]), "is taken back", |claim| claim.reason() == "NotAcknowledged").await;
    scene.rival_holds("db").await.release().await.unwrap();
}

pub async fn a_slow_operator_is_waited_for_and_an_unreadable_heartbeat_is_not_an_absent_one(language: Language) {
    let ns = Cluster::shared().namespace().await;
    let operators_link = ns.proxy().await;
    let operator = ns.through(&operators_link).operator().await;
    let scene = Scene::with(language, ns, operator).await;
    let is_heartbeat = |request: &Recorded| request.path.contains("/kube-public/leases/dlock-installation");
    operators_link.intercept("/lockclaims/", 503, "etcd does not answer");
    let requests = ["a", "b", "c"].map(|lock| scene.driver.ask(json!({"lock": lock})));
    eventually("it reads the heartbeat", async || scene.proxy.count(is_heartbeat) > 0).await;
    scene.proxy.intercept_if(is_heartbeat, 403, &[], "not for you");
    scene.operator.pause();
    let reads = scene.proxy.count(is_heartbeat);
    eventually("it tries that again", async || scene.proxy.count(is_heartbeat) > reads).await;
    operators_link.heal();
    scene.operator.resume();
    for request in requests {
        request.granted().await;
    }
}

pub async fn holder_and_waiter_outlive_an_operator_restart(language: Language) {
    let mut scene = Scene::new(language).await;
    let (holder, hold) = scene.driver.hold(json!({"lock": "db", "ttl": SHORT_TTL})).await;
    let waiter = scene.driver.ask(json!({"lock": "db", "holder": "bob"}));
    let claim = scene.waiting("bob").await;
    scene.operator.kill();
    throughout("it is valid", Duration::from_millis(SHORT_TTL + 500), async || holder.is_valid().await).await;
    holder.release_cleanly().await;
    scene.operator.restart().await;
    let next = waiter.granted().await;
    assert!(next["claim"] == claim && token(&next) > token(&hold), "{next}");
}

pub async fn a_waiter_that_expired_in_an_outage_files_again_unless_it_would_pass_a_newer(language: Language) {
    let scene = Scene::new(language).await;
    let rival = scene.rival_holds("db").await;
    let (waiter, expired) = scene.enqueue("bob", json!({"lock": "db", "ttl": SHORT_TTL})).await;
    let (deploy, stale) = scene.enqueue("eve", json!({"lock": "db", "ttl": SHORT_TTL, "supersede": "web"})).await;
    scene.proxy.refuse();
    for claim in [&expired, &stale] {
        scene.ns.claims().in_phase(claim, "Expired").await;
    }
    scene.proxy.heal();
    assert_error(&deploy.failed().await, "Lost", "WaiterExpired");
    rival.release().await.unwrap();
    assert_ne!(waiter.granted().await["claim"], expired);
    assert_eq!(scene.ns.claims().get(&expired).await.phase(), "Expired");
}
