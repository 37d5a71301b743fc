//! `--supersede`, `--preempt`, `freeze` and `unfreeze`.

use super::stage::{Stage, UNTIL_GATE, dlock, ends, in_order};
use crate::support::{
    Run,
    objects::{Fields, User, assert_mentions},
};

#[tokio::test]
async fn of_three_queued_deploys_the_newest_runs_and_the_backup_is_left_alone() {
    let stage = Stage::new().await;
    let running = stage.running(&format!("prod --supersede web -- {UNTIL_GATE}")).await;
    let first = stage.queued("prod --supersede web -- sh -c 'echo first >>log'").await;
    let backup = stage.queued("prod -- sh -c 'echo backup >>log'").await;
    let second =
        stage.queued("prod --supersede web --holder bob --superseded-exit-code 0 -- sh -c 'echo second >>log'").await;
    ends(first, 79, "Superseded by bob").await;
    let third = stage.queued("prod --supersede web --holder carol -- sh -c 'echo third >>log'").await;
    ends(second, 0, "Superseded by carol").await;
    in_order(&stage.ok("status prod").await, &["GROUP", "carol", "web"]);

    stage.open_gate();
    for process in [running, backup, third] {
        ends(process, 0, "").await;
    }
    assert_eq!(stage.read("log"), "backup\nthird\n");
    assert!(stage.claims().await.is_empty());
}

#[tokio::test]
async fn a_preempted_deploy_gets_its_grace_and_releases_before_the_newer_begins() {
    let stage = Stage::new().await;
    stage.policy("prod", "recovery: Manual").await;
    let tidy = r#"sh -c 'trap "sleep 2; echo tidied >>log; exit" TERM; echo started; sleep 600 & wait'"#;
    let old = stage.running(&format!("prod --supersede web -- {tidy}")).await;
    stage.ok("run prod --supersede web --preempt --holder bob -- sh -c 'echo newer >>log'").await;
    ends(old, 76, "Preempted by bob").await;
    assert_eq!(stage.read("log"), "tidied\nnewer\n");
    in_order(&stage.ok("history prod").await, &["Preempted", "by bob", "web"]);
}

#[tokio::test]
async fn a_deploy_that_expired_while_it_waited_fails_and_does_not_queue_again() {
    let stage = Stage::new().await;
    stage.holds("holder", serde_json::json!({"lock": "prod"})).await;
    let old = stage.queued("prod --supersede web --ttl 3s -- true").await;
    old.pause();
    stage.until_claim("it expires", |status| status.reason() == "WaiterExpired").await;
    let newer = stage.queued("prod --supersede web -- true").await;
    old.resume();
    ends(old, 76, "only if it is still the newest").await;
    stage.release("holder").await;
    ends(newer, 0, "").await;
}

#[tokio::test]
async fn neither_a_retry_nor_a_second_lock_makes_an_old_deploy_the_newest() {
    let stage = Stage::new().await;
    stage.holds("backup", serde_json::json!({})).await;
    let named = "acquire db --ttl 1m --name old --supersede web";
    let old = stage.start(named);
    old.wait_for_log("waiting for").await;
    let both = stage.queued("prod db --supersede web --preempt -- true").await;
    ends(old, 79, "Superseded").await;
    ends(stage.start(named), 79, "Superseded").await;

    let newer = stage.running(&format!("prod --supersede web -- {UNTIL_GATE}")).await;
    stage.release("backup").await;
    both.wait_for_log("waiting for prod").await;
    stage.open_gate();
    ends(newer, 0, "").await;
    ends(both, 0, "").await;
}

#[tokio::test]
async fn a_freeze_tells_everybody_who_is_kept_waiting() {
    let stage = Stage::new().await;
    let holder = stage.running(&format!("prod --holder alice -- {UNTIL_GATE}")).await;
    let early = stage.queued("prod -- sh -c 'echo early >>log'").await;
    let frozen =
        ends(stage.start("freeze prod --reason $'incident \\e[31m' --for 2h"), 0, "alice still holds it").await;
    let spec = &stage.locks().get("prod").await["spec"]["frozen"];
    let told = format!("by {} until {}: incident \\u{{1b}}[31m", spec.text("/by"), spec.text("/until"));
    assert_eq!(frozen.stdout, format!("prod is frozen {told}\n"));
    let whoami = ["auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"];
    assert_eq!(spec["by"], stage.kubectl(&whoami).succeeds().await);
    let left = spec.text("/until").parse::<jiff::Timestamp>().unwrap().duration_since(jiff::Timestamp::now());
    assert!((7_000..=7_201).contains(&left.as_secs()), "{left}");

    early.wait_for_log(&told).await;
    stage.open_gate();
    ends(holder, 0, "").await;
    ends(stage.start("run prod --no-wait -- true"), 75, &told).await;
    assert_mentions(&stage.status_shows("prod", "Blocked").await, &[&told, "dlock unfreeze prod"]);
    assert_mentions(&stage.event("prod", "Frozen").await, &[&told]);
    ends(stage.start("freeze prod --reason $'incident \\e[31m'"), 0, "replaces a freeze").await;
    let endless = stage.report("prod").await["frozen"].take();
    assert!(endless.is_object() && endless["until"].is_null(), "{endless}");
    assert_eq!(stage.read("log"), "");

    assert_mentions(&stage.ok("unfreeze prod").await, &["open again", "incident"]);
    ends(early, 0, "").await;
    assert_mentions(&stage.ok("unfreeze prod").await, &["is not frozen"]);
    assert_mentions(&stage.ok("unfreeze prdo").await, &["no such lock", "There is prod"]);
}

#[tokio::test]
async fn a_freeze_makes_a_missing_lock_and_ends_by_itself() {
    let stage = Stage::new().await;
    ends(stage.start("freeze /data/a.csv --reason soon --for 5s"), 0, "created the lock").await;
    assert!(stage.claims().await.is_empty());
    let until = stage.locks().list().await[0].text("/spec/frozen/until").parse::<jiff::Timestamp>().unwrap();
    stage.ok("run /data/a.csv -- true").await;
    assert!(until <= jiff::Timestamp::now());
    assert_mentions(&stage.ok("status /data/a.csv").await, &["That time has passed"]);
}

#[tokio::test]
async fn a_freeze_that_cannot_be_made_says_so() {
    let mut stage = Stage::new().await;
    stage.policy("prod", "").await;
    for (arguments, said) in [
        ("run prod --preempt -- true", "--supersede"),
        ("run prod --supersede '' -- true", "unset variable"),
        ("freeze prod", "--reason"),
        ("freeze prod --reason ' '", "a few words"),
        ("freeze prod --reason why --for 0s", "from 1s"),
    ] {
        ends(stage.start(arguments), 2, said).await;
    }
    ends(dlock(&stage.user().await, "freeze prod --reason why"), 77, "dlock-admin").await;
    stage.operator.kill();
    tokio::join!(
        ends(stage.start("freeze prod --reason why"), 69, "is stored, but a grant may still happen"),
        ends(stage.start("freeze missing --reason why"), 69, "is stored, but a grant may still happen"),
    );
}

#[tokio::test]
async fn a_frozen_lock_that_is_deleted_stays_until_it_is_unfrozen() {
    let stage = Stage::new().await;
    stage.policy("prod", "").await;
    stage.ok("freeze prod --reason incident").await;
    stage.locks().delete("prod").await;
    let status = stage.ok("status prod").await;
    assert_mentions(&status, &["incident", "stays until the freeze ends", "let the deletion go on"]);
    assert!(!status.contains("NoOperator"), "{status}");
    let again = ends(stage.start("freeze prod --reason weekend"), 0, "being deleted, and stays").await;
    assert_mentions(&again.stdout, &["prod is frozen", "weekend"]);
    ends(stage.start("run prod --no-wait -- true"), 75, "").await;
    assert_mentions(&stage.ok("unfreeze prod --all").await, &["its deletion goes on", "weekend"]);
    stage.locks().gone("prod").await;
}
