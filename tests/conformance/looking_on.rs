//! What a client can see of a lock, and of its own requests.

use serde_json::{Value, json};

use super::{Language, handing_over::hand_over, scene::*, words::without_nulls};
use crate::support::{eventually, objects::*};

pub async fn a_lock_is_inspected_from_its_first_moment(language: Language) {
    let scene = Scene::new(language).await;
    let name = r"a,b=c\d/é";
    let inspect = async || scene.driver.question("inspect", json!({"lock": name}), "inspected").await;
    let missing = inspect().await;
    assert!(missing["report"].is_null() && missing["error"].is_null(), "{missing}");

    let holder = scene.rival.lock(name).holder("alice").note("why").await.unwrap();
    let lone = inspect().await["report"].take();
    assert!(lone["phase"] == "Held" && lone["lock"] == name && token(&lone["holders"][0]) == holder.token(), "{lone}");

    let _early = scene.enqueue("bob", json!({"lock": name, "shared": true})).await;
    let _late = scene.enqueue("eve", json!({"lock": name, "note": "later"})).await;
    let _urgent = scene.enqueue("ann", json!({"lock": name, "priority": 1})).await;
    let shared = ["claim", "namespace", "holder", "note", "mode", "permits", "item"];
    let pick = |all: &Value, fields: &[&str]| -> Value { fields.iter().map(|it| (*it, all[it].clone())).collect() };
    let common = |report: &Value| {
        let each = |list: &str, own: &[&str]| {
            Value::from_iter(report[list].as_array().unwrap().iter().map(|it| pick(it, &[&shared, own].concat())))
        };
        let lock = pick(report, &["lock", "namespace", "phase", "permits", "token"]);
        without_nulls(json!([
            lock,
            each("holders", &["token", "slot", "ended"]),
            each("queue", &["priority", "reason"])
        ]))
    };
    let (report, expected) = (inspect().await["report"].take(), json!(scene.rival.inspect(name).await.unwrap()));
    assert_eq!(common(&report), common(&expected));
    assert_eq!([0, 1, 2].map(|place| text(&report["queue"][place]["holder"])), ["ann", "bob", "eve"]);
    for time in ["/holders/0/acquiredAt", "/queue/0/since"] {
        assert_eq!(report.text(time)[..19], expected.text(time)[..19]);
    }
}

pub async fn an_observer_hears_each_step_once_and_a_loss_is_logged(language: Language) {
    let scene = Scene::new(language).await;
    let observed = async |lock: &str| {
        let mut events = scene.driver.question("observed", json!({}), "observed").await["events"].take();
        events.as_array_mut().unwrap().extract_if(.., |event| event["lock"] == lock).collect::<Vec<_>>()
    };
    let kinds = |events: &[Value]| events.iter().map(|event| text(&event["kind"])).collect::<Vec<_>>().join(" ");

    let (plain, hold) = scene.driver.hold(json!({"lock": "a:1"})).await;
    assert_eq!(kinds(&observed("a:1").await), "waiting granted");
    plain.release_cleanly().await;
    let events = observed("a:1").await;
    assert_eq!(kinds(&events), "waiting granted released");
    assert!(token(&events[1]) == token(&hold) && token(&events[2]) == token(&hold), "{events:?}");
    hand_over(&scene.driver.hold(json!({"lock": "given"})).await.0).await;
    assert_eq!(kinds(&observed("given").await), "waiting granted released");

    let _rival = scene.rival_holds("busy").await;
    scene.driver.ask(json!({"lock": "busy", "timeout": 1000})).failed().await;
    scene.enqueue("bob", json!({"lock": "busy"})).await.0.cancel().await;
    eventually("it hears of the cancel", async || observed("busy").await.len() == 4).await;
    let events = observed("busy").await;
    assert_eq!(kinds(&events), "waiting failed waiting failed");
    assert!(events[1]["error"]["kind"] == "Busy" && events[1]["elapsed"].as_f64() >= Some(1000.0), "{events:?}");
    assert!(events[3]["error"].is_null() && !scene.driver.stderr().contains("lost the lock"), "{events:?}");

    let (revoked, hold) = scene.driver.hold(json!({"lock": "db"})).await;
    scene.ns.claims().edit(text(&hold["claim"]), json!({"revoke": "maintenance"})).await;
    eventually("it hears of the loss", async || observed("db").await.len() == 3).await;
    revoked.release().await;
    let events = observed("db").await;
    assert_eq!(kinds(&events), "waiting granted lost released");
    assert_error(&events[2]["error"], "Lost", "Revoked");
    eventually("it is logged", async || scene.driver.stderr().contains("maintenance")).await;
    assert_eq!(scene.driver.stderr().matches("maintenance").count(), 1, "{}", scene.driver.stderr());
}
