//! What each client offers when nothing breaks.

use std::time::Duration;

use dlock::api::names::lock_object_name;
use serde_json::{Value, json};

use super::{Language, scene::*};
use crate::support::{Recorded, eventually, objects::*, throughout};

pub async fn a_lock_passes_on_by_priority_and_arrival(language: Language) {
    let scene = Scene::new(language).await;
    let (driver, name) = (&scene.driver, "/data/売上 \"1\"?a=b#c%2F 😀");
    let (first, hold) = driver.hold(json!({"lock": name, "holder": "ann", "note": "für die 売上"})).await;
    let claim = scene.ns.claims().get(text(&hold["claim"])).await;
    assert_eq!((text(&claim["spec"]["lock"]), text(&claim["spec"]["note"])), (name, "für die 売上"));
    assert_eq!(claim["status"]["token"], hold["token"]);
    assert_eq!(claim["metadata"]["labels"]["velero.io/exclude-from-backup"], "true");
    assert_eq!(scene.ns.locks().in_phase(&lock_object_name(name), "Held").await["status"]["holder"], "ann");

    let busy = driver.ask(json!({"lock": name, "timeout": 0})).failed().await;
    assert_error(&busy, "Busy", "Busy");
    assert!(busy["holder"] == "ann" && text(&busy["message"]).contains("ann"), "{busy}");
    assert_error(&driver.ask(json!({"lock": name, "timeout": 1500})).failed().await, "Busy", "TimedOut");

    scene.proxy.forget_requests();
    let mut queue = Vec::new();
    for place in 0..12 {
        queue.push(scene.enqueue(&format!("waiter-{place}"), json!({"lock": name})).await.0);
    }
    queue.insert(0, scene.enqueue("urgent", json!({"lock": name, "priority": 5})).await.0);
    first.release_cleanly().await;
    let mut last_token = token(&hold);
    for waiter in &queue {
        let next = token(&waiter.granted().await);
        assert!(next > last_token);
        last_token = next;
        waiter.release_cleanly().await;
    }
    let watches = scene.proxy.count(|request| request.is_watch() && request.path.contains("/lockclaims"));
    assert!(watches < queue.len() / 2, "{watches} watches: the waiters must share one");
    scene.claims_left(0).await;
}

pub async fn readers_semaphores_and_pools_hold_together(language: Language) {
    let scene = Scene::new(language).await;
    let (driver, locks) = (&scene.driver, scene.ns.locks());
    let is_busy = async |mut lock: Value| {
        lock["timeout"] = json!(0);
        assert_eq!(driver.ask(lock).failed().await["kind"], "Busy");
    };
    for _ in 0..2 {
        driver.hold(json!({"lock": "index", "shared": true})).await;
    }
    is_busy(json!({"lock": "index"})).await;

    locks.create("gpus", json!({"permits": 3})).await;
    assert_eq!(driver.hold(json!({"lock": "gpus", "permits": 2})).await.1["slot"], 0);
    is_busy(json!({"lock": "gpus", "permits": 2})).await;
    assert_eq!(driver.hold(json!({"lock": "gpus"})).await.1["slot"], 1);

    let items = ["red", "blue"].map(|name| json!({"name": name, "data": {"url": format!("https://{name}.test")}}));
    locks.create("envs", json!({"items": items})).await;
    let blue = driver.hold(json!({"lock": "envs", "item": "blue"})).await.1;
    assert_eq!((&blue["item"], &blue["itemData"]), (&json!("blue"), &json!({"url": "https://blue.test"})));
    assert_eq!(driver.hold(json!({"lock": "envs"})).await.1["item"], "red");
    assert_says(&driver.ask(json!({"lock": "envs", "item": "green"})).failed().await, "Invalid", "green");

    let refusal = driver.ask(json!({"lock": "db", "lockNamespace": "elsewhere"})).failed().await;
    assert_says(&refusal, "Forbidden", "across namespaces");
}

pub async fn a_hold_is_renewed_entered_extended_and_kept(language: Language) {
    let scene = Scene::new(language).await;
    let driver = &scene.driver;
    let is_taken = async |lock| scene.rival.try_lock(lock).await.is_err();
    let (outer, hold) = driver.hold(json!({"lock": "db", "ttl": SHORT_TTL})).await;
    throughout("it is valid", Duration::from_millis(SHORT_TTL + 500), async || outer.is_valid().await).await;
    assert_eq!(outer.extend(LONG_TTL).await, Value::Null);
    assert!(outer.valid_for().await > LONG_TTL / 2);
    assert_says(&outer.extend(SHORT_TTL).await, "Invalid", "shortened");

    let (inner, entered) = driver.hold(json!({"lock": "db", "reenter": outer.id})).await;
    assert_eq!(entered["token"], hold["token"]);
    outer.release_cleanly().await;
    assert!(is_taken("db").await);
    inner.release_cleanly().await;
    drop(scene.rival_holds("db").await);

    driver.hold(json!({"lock": "report", "minHold": LONG_TTL})).await.0.release_cleanly().await;
    assert!(is_taken("report").await);

    let (unfinished, hold) = driver.hold(json!({"lock": "schema", "ttl": "never", "manualRecovery": true})).await;
    assert_eq!(unfinished.check().await["validFor"], Value::Null);
    assert_eq!(unfinished.end("abandon", json!({"reason": "half done"})).await, Value::Null);
    assert_eq!(scene.is_abandoned(&hold).await, "half done");
    assert!(is_taken("schema").await);
}

pub async fn several_locks_are_taken_in_one_order_and_given_back(language: Language) {
    let scene = Scene::new(language).await;
    let driver = &scene.driver;
    // By object name `a` comes first, though `Z` does as text.
    let both = json!([{"lock": "Z", "holder": "both"}, {"lock": "a", "shared": true}]);
    let rival = scene.rival_holds("Z").await;
    assert_says(&driver.ask_for_all(json!({"locks": both, "timeout": 2000})).failed().await, "Busy", "lock Z");
    scene.claims_left(1).await;

    let cancelled = driver.ask_for_all(json!({"locks": both}));
    scene.waiting("both").await;
    assert!(scene.rival.try_lock("a").await.is_err());
    cancelled.cancel().await;
    scene.claims_left(1).await;

    let robbed = driver.ask_for_all(json!({"locks": both}));
    scene.waiting("both").await;
    let first = scene.ns.claims().list().await.into_iter().find(|claim| claim["spec"]["lock"] == "a").unwrap();
    scene.ns.claims().edit(text(&first["metadata"]["name"]), json!({"revoke": "maintenance"})).await;
    assert_error(&robbed.failed().await, "Lost", "Revoked");
    scene.claims_left(1).await;

    rival.release().await.unwrap();
    let all = driver.ask_for_all(json!({"locks": both}));
    let holds = all.all_granted().await;
    assert!(text(&holds[0]["claim"]).starts_with("z-"), "holds come in the order named: {holds}");
    scene.ns.claims().edit(text(&holds[1]["claim"]), json!({"revoke": "maintenance"})).await;
    assert_error(&all.lost().await, "Lost", "Revoked");
    assert!(!all.is_valid().await);
    assert_error(&all.release().await, "Lost", "Revoked");
    scene.claims_left(0).await;

    let twice = json!({"locks": [{"lock": "order:42"}, {"lock": lock_object_name("order:42")}]});
    assert_says(&driver.ask_for_all(twice).failed().await, "Invalid", "twice");
}

pub async fn work_with_a_key_succeeds_once(language: Language) {
    let scene = Scene::new(language).await;
    let (driver, lock) = (&scene.driver, json!({"lock": "schema", "once": "v7"}));
    let (failing, _) = driver.hold(lock.clone()).await;
    let (second, _) = scene.enqueue("bob", lock.clone()).await;
    let (third, _) = scene.enqueue("eve", lock.clone()).await;
    failing.release_cleanly().await;
    second.granted().await;
    let lost_answer = scene.proxy.drop_answer("PATCH", "/lockclaims/");
    assert_eq!(second.end("done", json!({})).await, Value::Null);
    lost_answer.sprung().await;
    for refusal in [third.failed().await, driver.ask(lock).failed().await] {
        assert!(refusal["kind"] == "AlreadyDone" && refusal["holder"] == "bob", "{refusal}");
    }

    let (stopped, hold) = driver.hold(json!({"lock": "schema", "once": "v8"})).await;
    scene.ns.claims().edit(text(&hold["claim"]), json!({"revoke": "stop"})).await;
    stopped.lost().await;
    assert_error(&stopped.end("done", json!({})).await, "Lost", "Revoked");
    let pair = driver.ask_for_all(json!({"locks": [{"lock": "schema", "once": "v8"}, {"lock": "index"}]}));
    pair.all_granted().await;
    assert_eq!(pair.end("done", json!({})).await, Value::Null);
    assert_eq!(driver.ask(json!({"lock": "schema", "once": "v8"})).failed().await["kind"], "AlreadyDone");

    let (keyless, _) = driver.hold(json!({"lock": "index"})).await;
    assert_eq!(keyless.end("done", json!({})).await["kind"], "Invalid");
    drop(scene.rival_holds("index").await);
}

pub async fn a_key_lapses_when_its_time_is_up(language: Language) {
    let scene = Scene::new(language).await;
    let driver = &scene.driver;
    for (key, length, stored) in [("kept", LONG_TTL * 720, "720h"), ("brief", 1000, "1s")] {
        let (work, hold) = driver.hold(json!({"lock": "report", "once": key, "rememberFor": length})).await;
        assert_eq!(scene.ns.claims().get(text(&hold["claim"])).await["spec"]["rememberFor"], stored);
        assert_eq!(work.end("done", json!({})).await, Value::Null);
    }
    eventually("the brief key has lapsed", async || {
        let answer = driver.ask(json!({"lock": "report", "once": "brief"})).event(&["granted", "failed"]).await;
        assert!(answer["event"] == "granted" || answer["error"]["kind"] == "AlreadyDone", "{answer}");
        answer["event"] == "granted"
    })
    .await;
    // The time is that of the claim that did the work.
    let later = driver.ask(json!({"lock": "report", "once": "kept", "rememberFor": 1000}));
    assert_eq!(later.failed().await["kind"], "AlreadyDone");
}

pub async fn the_newest_of_a_group_wins(language: Language) {
    let scene = Scene::new(language).await;
    let deploy = json!({"lock": "prod", "supersede": "web"});
    let (running, _) = scene.driver.hold(deploy.clone()).await;
    let (older, _) = scene.enqueue("older", deploy).await;
    let newest = scene.driver.ask(json!({"lock": "prod", "supersede": "web", "preempt": true}));
    assert_eq!(older.failed().await["kind"], "Superseded");
    assert_error(&running.lost().await, "Lost", "Preempted");
    assert_error(&running.release().await, "Lost", "Preempted");
    newest.granted().await;
    scene.claims_left(1).await;
}

pub async fn each_mistake_is_named(language: Language) {
    let mut scene = Scene::new(language).await;
    let (driver, proxy) = (&scene.driver, &scene.proxy);
    proxy.forget_requests();
    for (lock, words) in [
        (json!({"lock": ""}), "empty"),
        (json!({"lock": "db\n"}), "control"),
        (json!({"lock": "é".repeat(257)}), "512"),
        (json!({"lock": "db", "ttl": 500}), "1s"),
        (json!({"lock": "db", "timeout": LONG_TTL * 721}), "720h"),
        (json!({"lock": "db", "permits": 1001}), "permits"),
        (json!({"lock": "db", "once": ""}), "empty"),
        (json!({"lock": "db", "once": "v7", "shared": true}), "mutex"),
        (json!({"lock": "db", "rememberFor": LONG_TTL}), "name one with once"),
        (json!({"lock": "db", "once": "v7", "rememberFor": 0}), "1s"),
        (json!({"lock": "db", "once": "v7", "rememberFor": 999}), "1s"),
        (json!({"lock": "db", "once": "v7", "rememberFor": LONG_TTL * 721}), "720h"),
        (json!({"lock": "db", "preempt": true}), "group"),
        (json!({"lock": "db", "sequence": 0}), "name one with supersede"),
        (json!({"lock": "db", "supersede": "web", "sequence": 1_u64 << 53}), "9007199254740991"),
        (json!({"lock": "db", "overrideFreeze": ""}), "needs a reason"),
        (json!({"lock": "db", "overrideFreeze": " "}), "needs a reason"),
        (json!({"lock": "db", "overrideFreeze": "x".repeat(1025)}), "1024"),
        (json!({"lock": "db", "lockNamespace": "../x"}), "namespace"),
    ] {
        assert_says(&driver.ask(lock).failed().await, "Invalid", words);
    }
    assert_eq!(proxy.count(Recorded::is_write), 0);
    for option in ["once", "supersede"] {
        let unexpanded = driver.ask(json!({"lock": "db", option: "v$(VER)"})).failed().await;
        assert_says(&unexpanded, "Invalid", "$(VER) looks like a variable that was not expanded");
    }
    scene.claims_left(0).await;
    proxy.forget_requests();

    let status = |code: u16, message: &str| json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": message});
    let denial = r#"User "bob" cannot create resource "lockclaims" in API group "dlock.dev""#;
    let too_old = r#"LockClaim cannot be handled: strict decoding error: unknown field "spec.once""#;
    for (code, body, kind, words) in [
        (401, status(401, "Unauthorized").to_string(), "Unauthenticated", "credentials"),
        (403, status(403, denial).to_string(), "Forbidden", "dlock-user"),
        (404, "404 page not found".to_owned(), "Unavailable", "not installed"),
        (400, status(400, too_old).to_string(), "Unavailable", "helm upgrade"),
    ] {
        let media = if body.starts_with('{') { "application/json" } else { "text/plain" };
        proxy.intercept_if(Recorded::is_write, code, &[("Content-Type", media)], &body);
        assert_says(&driver.ask(json!({"lock": "db"})).failed().await, kind, words);
    }
    assert!(proxy.requests().iter().all(|it| !it.is_write() || it.path.contains("fieldValidation=Strict")));
    proxy.heal();

    scene.operator.kill();
    assert_says(&scene.driver.ask(json!({"lock": "db"})).failed().await, "Unavailable", "no dlock operator");
    scene.claims_left(0).await;
}
