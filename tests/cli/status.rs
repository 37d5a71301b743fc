//! `dlock status`.

use serde_json::json;

use super::stage::{Stage, dlock, ends, in_order, sh};
use crate::support::{
    Run,
    objects::{Fields, User},
};

/// Runs the last command that a status suggests, as pasted.
async fn follow_advice(stage: &Stage, status: &str) {
    sh(stage, status.lines().last().unwrap()).succeeds().await;
}

#[tokio::test]
async fn a_user_sees_holders_notes_the_queue_in_order_and_a_way_out() {
    let stage = Stage::new().await;
    let lock = r#""it's \$(touch hacked), a=b 売上""#;
    stage.ok(&format!("run {lock} --holder zoe --ttl 1m -- true")).await;
    stage.ok(&format!("acquire {lock} --ttl 1h --holder alice --note 'schema 42'")).await;
    let waiters = [
        stage.queued(&format!("{lock} --holder bob --note backup -- true")).await,
        stage.queued(&format!("{lock} --holder carol --shared -- true")).await,
        stage.queued(&format!("{lock} --holder dave --priority 5 -- true")).await,
    ];
    in_order(&waiters[0].stderr(), &["held by alice", "(schema 42)"]);
    ends(stage.start(&format!("run {lock} --no-wait -- true")), 75, "alice (schema 42)").await;
    let user = stage.user().await;
    let status = ends(dlock(&user, &format!("status {lock}")), 0, "").await.stdout;
    let parts =
        ["Held, 3 waiting", "alice", "schema 42", "dave", "bob", "backup", "carol", "Shared", "zoe", "Released"];
    in_order(&status, &parts);
    in_order(&ends(dlock(&user, "status"), 0, "").await.stdout, &["LOCK", "売上", "Held", "alice", "3", "schema 42"]);
    ends(dlock(&user, "status -A"), 77, "").await;
    in_order(&stage.ok("status -A").await, &["NAMESPACE", &stage.name]);
    in_order(&stage.ok(&format!("status -A {lock} -n default")).await, &[&stage.name, "alice"]);

    let report = stage.report(lock).await;
    assert_eq!(report["holders"][0]["note"], "schema 42");
    assert_eq!(report["history"][0]["holder"], "zoe");
    let queue: Vec<_> = report["queue"].as_array().unwrap().iter().map(|waiter| &waiter["holder"]).collect();
    assert_eq!(queue, ["dave", "bob", "carol"]);

    follow_advice(&stage, &status).await;
    for waiter in waiters {
        ends(waiter, 0, "").await;
    }
    assert!(!stage.path("hacked").exists());
}

#[tokio::test]
async fn a_semaphore_shows_how_many_permits_are_taken() {
    let stage = Stage::new().await;
    stage.policy("pool", "permits: 3").await;
    stage.ok("acquire pool --ttl 1h --permits 2").await;
    in_order(&stage.ok("status").await, &["TAKEN", "pool", "2/3"]);
    in_order(&stage.ok("status pool").await, &["Taken:", "2/3"]);
}

#[tokio::test]
async fn keys_of_once_are_shown_as_text_with_the_newest_that_are_done() {
    let stage = Stage::new().await;
    let claims = User::claims(&*stage);
    for (name, key) in [("alice", "v1"), ("bob", "v2"), ("carol", "v3"), ("dave", "v4\x1b[2J")] {
        stage.holds(name, json!({"once": key})).await;
        claims.edit(name, json!({"done": true})).await;
        claims.in_phase(name, "Released").await;
    }
    stage.holds("erin", json!({"once": "v5\r"})).await;
    stage.waits("frank", json!({"once": "v6"})).await;

    let status = stage.ok("status db").await;
    in_order(&status, &["ONCE", "erin", r"v5\r", "ONCE", "frank", "v6"]);
    in_order(&status, &["DONE KEY", r"v4\u{1b}[2J", "dave", "ago", "v3", "carol", "v2", "bob", "and 1 more"]);
    let report = stage.report("db").await;
    let keys = ["/holders/0/once", "/queue/0/once", "/done/0/key", "/done/3/key", "/done/3/holder"];
    assert_eq!(keys.map(|key| report.text(key)), ["v5\r", "v6", "v4\x1b[2J", "v1", "alice"]);
    assert_eq!(report["done"][0]["at"], stage.locks().get("db").await.text("/status/done/0/at"));
}

#[tokio::test]
async fn a_closed_lock_says_so_and_how_to_open_it() {
    let stage = Stage::new().await;
    stage.policy("db", "permits: 0").await;
    let waiter = stage.queued("db -- true").await;
    in_order(&stage.status_shows("", "LockClosed").await, &["db", "Blocked"]);
    follow_advice(&stage, &stage.status_shows("db", "LockClosed").await).await;
    ends(waiter, 0, "").await;
}

#[tokio::test]
async fn a_pod_that_has_not_started_is_named() {
    let stage = Stage::new().await;
    stage.pod_holds("db", "bad-image").await;
    let status = stage.status_shows("db", "not started").await;
    follow_advice(&stage, &status).await;
    assert!(stage.get("pod/bad-image").await.is_null());
}

#[tokio::test]
async fn a_missing_lock_is_free_and_claims_without_a_phase_show_that_no_operator_runs() {
    let mut stage = Stage::new().await;
    stage.operator.kill();
    in_order(&stage.ok("status db").await, &["no such lock", "Nobody holds that name"]);
    assert_eq!(stage.report("db").await["phase"], "Free");
    assert!(stage.ok("status").await.starts_with("No locks in namespace"));
    assert_eq!(stage.ok("status -o json").await, "[]");
    stage.apply("apiVersion: dlock.dev/v1alpha1\nkind: LockClaim\nmetadata: {name: a}\nspec: {lock: db}").await;
    stage.status_shows("db", "no dlock operator").await;
    stage.status_shows("", "NoOperator").await;
    assert_eq!(stage.report("db").await["reason"], "NoOperator");
}

#[tokio::test]
async fn watch_shows_each_change_and_survives_an_outage() {
    let stage = Stage::new().await;
    let proxy = stage.proxy().await;
    let watcher = dlock(&stage.through(&proxy), "status db --watch -o json");
    watcher.wait_for_log("Free").await;
    proxy.refuse();
    watcher.wait_for_log("still trying").await;
    stage.ok("acquire db --ttl 1h --holder alice").await;
    proxy.heal();
    watcher.wait_for_log("alice").await;
    assert_eq!(watcher.stdout().lines().count(), 2);
}

#[tokio::test]
async fn no_text_of_a_holder_steers_the_terminal() {
    let stage = Stage::new().await;
    let evil = r"$'x\e]0;owned\a\e[2J\r\n\xc2\x9b\xe2\x80\xae\x7fy'";
    let claim = stage.ok(&format!("acquire db --ttl 1h --holder {evil} --note {evil}")).await;
    let waiter = stage.queued(&format!("db --holder {evil} --note {evil} -- true")).await;
    let breaker = stage.start(&format!("break db --reason {evil}"));
    breaker.wait_for_log("waiting for").await;
    let mut outputs = Vec::new();
    for arguments in
        ["status", "status db", "status db -o json", "run db --no-wait -- true", &format!("release {claim}")]
    {
        let finished = stage.start(arguments).wait().await;
        outputs.push(finished.stdout + &finished.stderr);
    }
    for process in [waiter, breaker] {
        let finished = ends(process, 0, "").await;
        outputs.push(finished.stdout + &finished.stderr);
    }
    outputs.push(stage.ok("status db").await);
    for output in outputs {
        assert!(output.contains("owned"), "{output:?}");
        assert!(!output.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'), "{output:?}");
    }
}
