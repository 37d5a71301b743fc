//! `--sequence`, and runs that are superseded while they wait for a later lock.

use super::stage::{Stage, UNTIL_GATE, dlock, ends, sh};
use crate::support::{
    Run,
    objects::{User, assert_mentions, claim_yaml},
};

#[tokio::test]
async fn an_old_number_never_follows_a_newer_one() {
    let mut stage = Stage::new().await;
    let deploy = |number: &str| format!("prod --supersede \"the web's\" {number} -- sh -c 'echo {number} >>log'");
    let running = stage.running(&format!("prod --supersede \"the web's\" --sequence 7 -- {UNTIL_GATE}")).await;
    ends(stage.start(&format!("run {}", deploy("--sequence 6"))), 79, "It holds the lock").await;
    let newest = stage.queued(&deploy("--sequence 9")).await;
    ends(stage.start(&format!("run {}", deploy("--sequence 8"))), 79, "the number 9 against 8").await;
    assert_mentions(&stage.ok("status prod").await, &["the web's #7", "the web's #9"]);
    stage.open_gate();
    ends(running, 0, "").await;
    ends(newest, 0, "").await;

    stage.locks().delete("prod").await;
    stage.locks().gone("prod").await;
    stage.operator.restart().await;
    let late = ends(stage.start(&format!("run {}", deploy("--sequence 8"))), 79, "has finished").await.stderr;
    stage.ok(&format!("run {}", deploy("--sequence 9"))).await;
    stage.ok(&format!("run {}", deploy(""))).await;
    assert_eq!(stage.read("log"), "--sequence 9\n--sequence 9\n\n");

    let forget = &late[late.find("dlock forget prod --group").unwrap()..];
    assert_eq!(sh(&stage.user().await, forget).finishes().await.code, Some(77));
    assert_mentions(&sh(&stage, forget).succeeds().await, &["has forgotten the number 9"]);
    assert_eq!(sh(&stage, forget).finishes().await.code, Some(2));
    stage.ok(&format!("run {}", deploy("--sequence 1"))).await;
}

#[tokio::test]
async fn a_number_counts_on_each_lock_of_its_run() {
    let stage = Stage::new().await;
    stage.ok("run prod db --supersede web --sequence 8 -- true").await;
    ends(stage.start("run prod --supersede web --sequence 7 -- true"), 79, "8 against 7").await;
}

#[tokio::test]
async fn a_bad_number_is_refused_and_changes_nothing() {
    let stage = Stage::new().await;
    ends(dlock(&stage, "run prod --sequence 1 -- true"), 2, "--supersede").await;
    for number in ["''", "-1", "1.5", "v7", "9007199254740992"] {
        ends(stage.start(&format!("run prod --supersede web --sequence {number} -- true")), 2, "a whole number").await;
    }
    let rejected = stage.apply_fails(&claim_yaml("bare", "{lock: prod, sequence: 1}")).await;
    assert_mentions(&rejected, &["add supersede, or remove sequence"]);
    assert!(stage.claims().await.is_empty() && stage.locks().list().await.is_empty());
    stage.ok("run prod --supersede web --sequence 9007199254740991 -- true").await;
    ends(stage.start("run prod --supersede web --sequence 9007199254740990 -- true"), 79, "").await;
}

#[tokio::test]
async fn of_three_runs_that_wait_out_a_freeze_of_their_second_lock_only_the_last_runs() {
    tokio::join!(only_the_last_runs("permits: 1"), only_the_last_runs("permits: 3"));
}

async fn only_the_last_runs(first_lock: &str) {
    let stage = Stage::new().await;
    stage.policy("db", first_lock).await;
    stage.ok("freeze prod --reason incident").await;
    let mut last = None;
    for number in 1..=3 {
        let run =
            stage.start(&format!("run prod db --supersede web --holder no{number} -- sh -c 'echo {number} >>log'"));
        run.wait_for_log("waiting for prod").await;
        if let Some(older) = last.replace(run) {
            ends(older, 79, &format!("Superseded by no{number}")).await;
        }
    }
    stage.ok("unfreeze prod").await;
    ends(last.unwrap(), 0, "").await;
    assert_eq!(stage.read("log"), "3\n");
}

#[tokio::test]
async fn a_retry_of_an_expired_deploy_never_follows_a_newer_one() {
    let stage = Stage::new().await;
    for (lock, old, new, code) in [("plain", "", "", 76), ("numbered", "--sequence 1", "--sequence 2", 79)] {
        let request = format!("acquire {lock} --supersede web {old} --name {lock} --ttl 1s");
        stage.ok(&request).await;
        stage.ok(&format!("run {lock} --supersede web {new} -- true")).await;
        ends(stage.start(&request), code, "").await;
    }
}

#[tokio::test]
async fn a_superseded_hotfix_never_looks_like_a_success() {
    let stage = Stage::new().await;
    stage.ok("freeze prod --reason incident").await;
    let deploy = "run prod db --supersede web --superseded-exit-code 0 --sequence";
    let waiting = stage.start(&format!("{deploy} 43 -- false"));
    waiting.wait_for_log("waiting for prod").await;
    ends(stage.start(&format!("{deploy} 42 --override-freeze fix -- true")), 79, "43 against 42").await;
    stage.ok(&format!("{deploy} 44 --override-freeze fix -- touch fixed")).await;
    ends(waiting, 0, "Superseded").await;
    assert!(stage.path("fixed").exists());
}
