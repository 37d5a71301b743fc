//! Freezes that add up, and the way through them.

use std::collections::BTreeSet;

use serde_json::json;

use super::stage::{Stage, UNTIL_GATE, advice, dlock, ends, sh};
use crate::support::{
    Run,
    objects::{Fields, User, assert_mentions},
};

#[tokio::test]
async fn a_weekend_does_not_end_an_incidents_freeze() {
    let stage = Stage::new().await;
    stage.ok("freeze prod --reason incident").await;
    ends(stage.start("freeze prod --reason weekend --for 2s"), 0, "it also stays frozen").await;
    let deploy = stage.queued("prod -- sh -c 'echo ran >log'").await;
    stage.locks().until("prod", "the weekend is over", |lock| lock["status"]["freezesOver"].is_array()).await;
    ends(stage.start("run prod --no-wait -- true"), 75, "incident").await;
    assert_eq!(stage.read("log"), "");

    assert_mentions(&stage.ok("unfreeze prod").await, &["open again", "incident"]);
    ends(deploy, 0, "").await;
    assert!(stage.locks().get("prod").await["spec"].get("freezes").is_none());
    assert_mentions(&stage.ok("history prod").await, &["weekend", "incident"]);
}

#[tokio::test]
async fn an_unfreeze_ends_only_what_it_names() {
    let stage = Stage::new().await;
    stage.policy("prod", "").await;
    let reasons = ["incident", "it's the weekend", "audit", "move"];
    let freezes = reasons.map(|reason| stage.start(&format!("freeze prod --reason \"{reason}\"")));
    for freeze in freezes {
        ends(freeze, 0, "").await;
    }
    let before = stage.locks().get("prod").await["spec"].take();
    for unclear in ["unfreeze prod", "unfreeze prod --reason incidnet"] {
        assert_mentions(&ends(stage.start(unclear), 2, "nothing was changed").await.stderr, &reasons);
    }
    assert_eq!(stage.locks().get("prod").await["spec"], before);

    let status = stage.ok("status prod").await;
    let hint = status.lines().find(|line| line.contains("dlock unfreeze") && line.contains("weekend")).unwrap();
    assert_mentions(&sh(&stage, hint).succeeds().await, &["ended the freeze", "is still frozen"]);
    let left = async || stage.report("prod").await["freezes"].as_array().unwrap().len();
    assert_eq!(left().await, 3);
    let was_first = before["frozen"]["reason"] == reasons[1];
    stage.locks().edit("prod", json!({"frozen": null})).await;
    assert_eq!(left().await, if was_first { 3 } else { 2 });
    ends(stage.start("run prod --no-wait -- true"), 75, "Frozen").await;
    stage.ok("unfreeze prod --all").await;
    stage.ok("run prod --wait 20s -- true").await;

    stage.ok("freeze prod --reason new").await;
    assert_eq!(sh(&stage, advice(&status, "End one of")).finishes().await.code, Some(2));
    assert_eq!(left().await, 1);
}

#[tokio::test]
async fn a_lock_takes_ten_freezes() {
    let stage = Stage::new().await;
    let freezes: Vec<_> = (0..9).map(|number| json!({"reason": format!("number {number}")})).collect();
    stage.locks().create("prod", json!({"freezes": freezes})).await;
    stage.ok("freeze prod --reason tenth").await;
    ends(stage.start("freeze prod --reason eleventh"), 2, "which is the limit").await;
    stage.ok("freeze prod --reason 'number 8' --for 1h").await;
    assert_eq!(stage.ok("status prod").await.matches("Frozen ").count(), 1 + 7);
}

#[tokio::test]
async fn an_override_passes_the_freezes_and_their_waiters_but_not_the_holder() {
    let stage = Stage::new().await;
    let holder = stage.running(&format!("prod -- {UNTIL_GATE}")).await;
    stage.ok("freeze prod --reason incident").await;
    stage.ok("freeze prod --reason weekend").await;
    let ordinary = stage.queued("prod -- sh -c 'echo ordinary >>log'").await;
    let hotfix = dlock(&stage.with_role("admin").await, "run prod --override-freeze 'fix 4711' -- true");
    hotfix.wait_for_log("held by").await;
    stage.open_gate();
    ends(holder, 0, "").await;
    ends(hotfix, 0, "").await;

    let admin = format!("system:serviceaccount:{}:admin", stage.name);
    stage.status_shows("prod", "Blocked").await;
    assert_eq!(stage.last_hold("prod").await["freezeOverride"], json!({"by": admin, "reason": "fix 4711"}));
    assert_mentions(&stage.event("prod", "FreezeOverridden").await, &[&admin, "fix 4711"]);
    stage.ok("run prod --override-freeze again --no-wait -- true").await;
    assert_eq!(stage.read("log"), "");
    stage.ok("unfreeze prod --all").await;
    ends(ordinary, 0, "").await;
    stage.ok("run never-used --override-freeze 'just in case' -- true").await;
}

#[tokio::test]
async fn an_override_without_the_role_or_a_reason_changes_nothing() {
    let stage = Stage::new().await;
    stage.ok("freeze prod --reason incident").await;
    stage.waits("waiter", json!({"lock": "prod", "supersede": "web"})).await;
    let user = stage.user().await;
    ends(dlock(&user, "run prod --supersede web --override-freeze please -- true"), 77, "dlock-admin").await;
    ends(stage.start("run prod --override-freeze ' ' -- true"), 2, "a few words").await;
    ends(stage.start("run prod --override-freeze -- true"), 2, "--override-freeze").await;
    assert_eq!(stage.claims().await.len(), 1);

    let bold = user.waits("bold", json!({"lock": "prod", "supersede": "web", "overrideFreeze": "trust me"})).await;
    assert_eq!(bold.reason(), "OverrideNotRecorded");
    let annotate = &bold.message()[bold.message().find("kubectl").unwrap()..];
    assert!(sh(&user, annotate).fails().await.contains("forbidden"));
    stage.still(&[("waiter", "Waiting"), ("bold", "Waiting")]).await;
    sh(&stage, annotate).succeeds().await;
    stage.granted("bold").await;
}

#[tokio::test]
async fn no_freeze_is_owned_by_a_manager_that_flux_reverts() {
    let stage = Stage::new().await;
    stage.ok("freeze prod --reason incident").await;
    let manual = include_str!("../../docs/deploys.md");
    let recipe = manual.split_once("```sh tested\nfreeze() {").unwrap().1.split_once("freeze ''").unwrap().0;
    sh(&stage, &format!("set -e; freeze() {{{recipe}")).succeeds().await;
    let lock = stage.locks().get("prod").await;
    let owners = lock["metadata"]["managedFields"].as_array().unwrap().iter();
    let owners: Vec<_> = owners.filter(|it| it["fieldsV1"]["f:spec"].to_string().contains("f:reason")).collect();
    let managers: BTreeSet<_> = owners.iter().map(|it| it.text("/manager")).collect();
    assert_eq!(managers, ["dlock", "year-end"].into());
}
