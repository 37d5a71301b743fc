//! What a pipeline needs of each client: sequences, overrides, and locks inside other locks.

use std::time::Duration;

use serde_json::json;

use super::{Driver, Language, scene::*};
use crate::support::{Recorded, Run, eventually, eventually_some, objects::*};

pub async fn a_lower_sequence_loses_to_one_that_has_finished(language: Language) {
    let scene = Scene::new(language).await;
    let deploy = |number: u64| json!({"lock": "prod", "supersede": "web", "sequence": number});
    let highest = (1 << 53) - 1;
    for number in [0, highest, highest] {
        scene.driver.hold(deploy(number)).await.0.release_cleanly().await;
    }
    for number in [0, highest - 1] {
        assert_says(&scene.driver.ask(deploy(number)).failed().await, "Superseded", &highest.to_string());
    }
    scene.claims_left(0).await;
}

pub async fn only_an_admin_passes_a_freeze_and_the_history_says_who(language: Language) {
    let scene = Scene::new(language).await;
    let (driver, proxy, reason) = (&scene.driver, &scene.proxy, "the \"fix\" für 4711");
    let hotfix = |lock: &str| json!({"lock": lock, "overrideFreeze": reason, "timeout": 0});
    scene.rival.freeze("prod", "incident", None).await.unwrap();
    proxy.forget_requests();
    assert_says(&driver.ask(hotfix("prod")).failed().await, "Forbidden", "dlock-admin");
    assert_eq!(proxy.count(|it| it.is_write() && !it.path.contains("dryRun=All")), 0);

    give_role(&scene.ns, "dlock-admin").await;
    let plain = eventually_some("the role is in force", async || {
        let answer = driver.ask(hotfix("new")).event(&["granted", "failed"]).await;
        assert!(answer["event"] == "granted" || answer["error"]["kind"] == "Forbidden", "{answer}");
        answer["holds"][0]["claim"].as_str().map(str::to_owned)
    });
    assert!(scene.ns.claims().get(&plain.await).await["spec"]["overrideFreeze"].is_null());

    // A record that fails is written again, for the same claim.
    let is_record =
        |it: &Recorded| it.is_write() && it.path.contains("/distributedlocks/") && !it.path.contains("dryRun");
    proxy.intercept_if(is_record, 503, &[], "not now");
    let request = driver.ask(hotfix("prod"));
    eventually("it tries to record the override", async || proxy.count(is_record) > 0).await;
    proxy.heal();
    request.granted().await;
    request.release_cleanly().await;
    scene.claims_left(1).await;
    assert_error(&driver.ask(json!({"lock": "prod", "timeout": 0})).failed().await, "Busy", "Frozen");

    let recorded = eventually_some("the history has the hold", async || {
        let history = json!(scene.rival.history("prod", Duration::from_secs(3600)).await.unwrap());
        history["holds"].get(0).cloned()
    });
    let by = format!("system:serviceaccount:{}:user", scene.ns.name);
    assert_eq!(recorded.await["freezeOverride"], json!({"by": by, "reason": reason}));
}

pub async fn several_locks_are_superseded_while_a_later_one_is_frozen(language: Language) {
    tokio::join!(the_newer_of_two_wins(language, Some), the_newer_of_two_wins(language, |_| None));
}

async fn the_newer_of_two_wins(language: Language, number: fn(u64) -> Option<u64>) {
    let scene = Scene::new(language).await;
    scene.rival.freeze("prod", "incident", None).await.unwrap();
    let deploy = |holder: &str, number: Option<u64>| {
        let mut locks = [json!({"lock": "prod", "holder": holder}), json!({"lock": "db"})];
        for lock in &mut locks {
            lock["supersede"] = json!("web");
            lock.as_object_mut().unwrap().extend(number.map(|number| ("sequence".to_owned(), json!(number))));
        }
        scene.driver.ask_for_all(json!({"locks": locks}))
    };
    let older = deploy("older", number(7));
    let waiter = scene.ns.claims().get(&scene.waiting("older").await).await;
    let spec = &waiter["spec"];
    assert_eq!(scene.ns.claims().get(text(&spec["follows"])).await["spec"]["lock"], "db");
    assert_eq!(spec["enclosing"], json!([spec["follows"]]));
    assert_eq!(spec["sequence"].as_u64(), number(7));
    assert_eq!(spec["supersede"].as_str(), number(7).map(|_| "web"));

    let newer = deploy("newer", number(8));
    assert_eq!(older.failed().await["kind"], "Superseded");
    scene.waiting("newer").await;
    scene.rival.unfreeze("prod").await.unwrap();
    newer.all_granted().await;
    scene.claims_left(2).await;
}

pub async fn under_a_run_its_lock_is_a_deadlock_unless_it_is_entered(language: Language) {
    let (ns, _operator) = served().await;
    let user = as_dlock_user(&ns).await;
    let acquire = async |lock| ns.dlock(&["acquire", lock, "--ttl=1h"]).succeeds().await.trim().to_owned();
    let (released, revoked) = tokio::join!(acquire("Old One"), acquire("index"));
    let (inner, mut run) = (language.command(), user.dlock(&["run", "db", "--"]));
    run.arg(inner.get_program()).args(inner.get_args());
    run.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    // A claim can name only the innermost 32.
    let strangers: String = (0..32).map(|number| format!("stranger-{number} ")).collect();
    run.env("DLOCK_CLAIM", format!("{strangers} {released} No/Name {revoked}"));
    let driver = Driver::start_by(language, run, &user).await;
    driver.warm_up().await;

    for request in [json!({"lock": "db"}), json!({"lock": "db", "timeout": 0})] {
        assert_error(&driver.ask(request).failed().await, "Busy", "Deadlock");
    }
    let enter = |lock: &str| json!({"lock": lock, "reenterEnclosing": true});
    let (entered, hold) = driver.hold(enter("db")).await;
    let spec = ns.claims().get(text(&hold["claim"])).await["spec"].take();
    let outer = &spec["reenters"]["name"];
    assert_eq!(ns.claims().get(text(outer)).await["status"]["token"], hold["token"]);
    assert_eq!(spec["enclosing"].as_array().unwrap()[29..], [json!(released), json!(revoked), outer.clone()]);
    entered.release_cleanly().await;

    ns.claims().delete(&released).await;
    ns.claims().edit(&revoked, json!({"revoke": "stop"})).await;
    ns.claims().gone(&released).await;
    ns.claims().in_phase(&revoked, "Revoked").await;
    for (lock, claim) in [("Old One", &released), ("index", &revoked)] {
        assert_says(&driver.ask(enter(lock)).failed().await, "Lost", claim);
    }
    // Its name begins as that of the released claim does, and it is another lock.
    driver.hold(enter("old")).await.0.release_cleanly().await;
}
