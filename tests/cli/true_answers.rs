//! What dlock says is true, and what it suggests does no more than it says.

use serde_json::{Value, json};

use super::stage::{Stage, UNTIL_GATE, advice, dlock, ends, sh};
use crate::support::{
    Run, eventually_some,
    objects::{Fields, User, assert_mentions},
};

#[tokio::test]
async fn a_pasted_hint_spares_whoever_came_later() {
    let stage = Stage::new().await;
    stage.policy("envs", "items: [{name: blue}, {name: red}]").await;
    stage.holds("alice", json!({"lock": "envs", "item": "blue"})).await;
    stage.holds("carol", json!({"lock": "db"})).await;
    stage.policy("short", "holder: dave, ttl: 1h").await;
    let [envs, db, short] = [
        stage.status_shows("envs", "the holder of blue").await,
        stage.status_shows("db", "Free it at once").await,
        stage.status_shows("short", "through spec.holder").await,
    ];
    stage.holds("bob", json!({"lock": "envs", "item": "red"})).await;
    stage.release("carol").await;
    stage.holds("carol", json!({"lock": "db"})).await;
    for holder in [None, Some("erin")] {
        stage.locks().edit("short", json!({"holder": holder})).await;
    }

    assert_mentions(&sh(&stage, advice(&envs, "Free it at once")).succeeds().await, &["freed envs from alice"]);
    for effect in ["Ask the holders", "Free it at once"] {
        assert_mentions(&sh(&stage, advice(&db, effect)).succeeds().await, &["nothing to break", "carol got it later"]);
    }
    sh(&stage, advice(&short, "through spec.holder")).fails().await;
    stage.still(&[("bob", "Held"), ("carol", "Held")]).await;
    assert_eq!(stage.locks().get("short").await["spec"]["holder"], "erin");
}

#[tokio::test]
async fn a_variable_that_was_not_expanded_is_refused() {
    let stage = Stage::new().await;
    for request in [
        "db --once '$(VER)'",
        "db --once 'v${VER}-eu'",
        "db --once '$VER'",
        "db --once '${{ inputs.version }}'",
        "db --once '{{ .Values.tag }}'",
        "db --once %VER%",
        "'db-$(TENANT)' --once v7",
        "db --supersede '$(APP)'",
    ] {
        ends(stage.start(&format!("run {request} -- true")), 2, "a variable that was not expanded").await;
    }
    for key in ["'$5'", "'a%20b%2F'", "'$(echo hi)'", "'{{}}'", "'Outer$inner'"] {
        assert_eq!(stage.ok(&format!("run db --once {key} -- echo ran")).await, "ran");
    }
    assert_eq!(stage.claim_is("raw", json!({"once": "$(VER)"}), "Refused").await.reason(), "Invalid");
}

#[tokio::test]
async fn a_ttl_that_the_lock_caps_is_told() {
    let stage = Stage::new().await;
    stage.policy("db", "maxHold: 1h, permits: 3").await;
    ends(stage.start("acquire db --ttl 8h"), 0, "caps the TTL at 1h").await;
    ends(stage.start("run db --ttl never -- true"), 0, "caps the TTL at 1h").await;
    assert_eq!(ends(stage.start("acquire db --ttl 1h"), 0, "").await.stderr, "");
}

#[tokio::test]
async fn a_name_is_free_again_once_its_claim_has_expired_unless_it_awaits_recovery() {
    let stage = Stage::new().await;
    stage.policy("manual", "recovery: Manual").await;
    for (lock, name) in [("rb", "n1"), ("manual", "n2"), ("other", "n3")] {
        stage.ok(&format!("acquire {lock} --name {name} --ttl 1s")).await;
    }
    for name in ["n1", "n2", "n3"] {
        User::claims(&*stage).in_phase(name, "Expired").await;
    }
    assert_eq!(stage.ok("acquire rb --name n1 --ttl 1s").await, "n1");
    ends(stage.start("release n3"), 76, "Not renewed").await;
    ends(stage.start("release n3 --if-exists"), 0, "had ended already").await;
    ends(stage.start("acquire manual --name n2 --ttl 1s"), 76, "awaits recovery").await;
    ends(stage.start("release n2 --if-exists"), 76, "").await;
    stage.locks().in_phase("manual", "Blocked").await;
}

#[tokio::test]
async fn a_hold_that_another_ends_is_broken_by_that_user() {
    let stage = Stage::new().await;
    let (user, name) = (stage.user().await, format!("system:serviceaccount:{}:user", stage.name));
    for lock in ["forced", "released", "abandoned", "running", "own"] {
        stage.policy(lock, "").await;
    }
    for lock in ["forced", "released", "abandoned"] {
        stage.ok(&format!("acquire {lock} --name {lock} --ttl 1h")).await;
    }
    let run = stage.running(&format!("running -- {UNTIL_GATE}")).await;
    let running = stage.report("running").await["holders"][0]["claim"].take();
    for (lock, command, outcome) in [
        ("forced", "break forced --now --reason stuck", "Broken"),
        ("released", "release released", "Broken"),
        ("abandoned", "abandon abandoned --reason gone", "Abandoned"),
        ("running", &format!("release {running}"), "Broken"),
    ] {
        ends(dlock(&user, command), 0, "").await;
        let hold = stage.last_hold(lock).await;
        assert_eq!((hold.text("/outcome"), hold.text("/by")), (outcome, name.as_str()), "{lock}");
    }
    ends(run, 76, "").await;

    sh(&user, "set -e; claim=$(dlock acquire own --ttl 1h); sleep 1; dlock release $claim").succeeds().await;
    assert_eq!(stage.last_hold("own").await["outcome"], "Released");
}

#[tokio::test]
async fn the_history_blames_nobody_for_anothers_break() {
    let stage = Stage::new().await;
    stage.holds("first", json!({"minHold": "1h"})).await;
    stage.ok("break db --now --reason 'the first one'").await;
    assert_eq!(stage.last_hold("db").await["reason"], "the first one");
    let second = stage.holds("second", json!({})).await;
    stage.locks().patch("db", json!({"metadata": {"annotations": {"dlock.dev/break-now": second.uid()}}})).await;
    let hold = eventually_some("it is in the history", async || {
        Some(stage.last_hold("db").await).filter(|hold| hold["holder"] == "second")
    });
    let hold = hold.await;
    assert_eq!((hold.text("/outcome"), hold.get("by"), hold.get("reason")), ("Broken", None, None));
}

#[tokio::test]
async fn a_break_keeps_its_name_when_a_reentry_outlives_it() {
    let stage = Stage::new().await;
    stage.ok("acquire db --name outer --ttl 1h").await;
    let outer = User::claims(&*stage).get("outer").await;
    stage.holds("inner", json!({"reenters": outer.reference()})).await;
    ends(dlock(&stage.user().await, "release outer"), 0, "").await;
    stage.locks().until("db", "has noted it", |lock| lock["status"]["holders"][0]["partEnded"] == "Broken").await;
    stage.release("inner").await;
    let (hold, user) = (stage.last_hold("db").await, format!("system:serviceaccount:{}:user", stage.name));
    assert_eq!((hold.text("/outcome"), hold.text("/by")), ("Broken", user.as_str()));
}

/// ShedLock extends a lock so.
#[tokio::test]
async fn a_hold_that_outlives_its_first_claim_is_recorded_whole() {
    let stage = Stage::new().await;
    let mut last = stage.holds("first", json!({"note": "the report"})).await;
    let began = json!(last["status"]["acquiredAt"].as_str().unwrap());
    for (name, ttl) in [("second", "1h"), ("third", "1h"), ("fourth", "2s")] {
        let next = stage.holds(name, json!({"reenters": last.reference(), "ttl": ttl})).await;
        stage.release(std::mem::replace(&mut last, next).name()).await;
    }
    let hold = stage.last_hold("db").await;
    assert_eq!((hold.text("/outcome"), &hold["acquiredAt"], hold.text("/note")), ("Expired", &began, "the report"));
    let history: Value = serde_json::from_str(&stage.ok("history db -o json").await).unwrap();
    assert!(history["totals"]["holds"] == 1 && history["totals"]["heldMs"].as_u64() >= Some(2_000), "{history}");
}

#[tokio::test]
async fn a_command_is_told_the_items_of_all_its_pools() {
    let stage = Stage::new().await;
    stage.policy("phones", "items: [{name: pixel, data: {serial: p1}}]").await;
    stage.policy("modems", "items: [{name: lte}]").await;
    let told = stage.ok(r#"run phones modems db -- sh -c 'echo "[$DLOCK_GRANTS, \"$DLOCK_TOKEN\"]"'"#).await;
    let [grants, token]: [Value; 2] = serde_json::from_str(&told).unwrap();
    assert_eq!(grants["phones"], json!({"token": token, "slot": 0, "item": "pixel", "data": {"serial": "p1"}}));
    assert_eq!((&grants["modems"]["item"], grants["db"].get("item")), (&json!("lte"), None));
}

#[tokio::test]
async fn a_lock_is_said_to_be_created_only_if_it_was() {
    let stage = Stage::new().await;
    ends(stage.start("run lone -- true"), 0, "there was no lock lone").await;
    ends(stage.start("run made --ttl 1h -- true"), 0, "created the lock made").await;
    assert!(stage.locks().get("made").await.is_object());
}

/// GitLab's Docker executor signals a job's youngest process first, and waits for it.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_waiter_whose_watchdog_is_told_to_stop_never_starts_its_command() {
    let stage = Stage::new().await;
    stage.holds("holder", json!({})).await;
    let waiter = stage.queued("db -- touch deployed").await;
    let pid = waiter.pid().as_raw_nonzero();
    let watchdog = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    let stop = format!("kill {watchdog}; until grep -q zombie /proc/{}/status; do sleep 0.1; done", watchdog.trim());
    sh(&stage, &stop).succeeds().await;
    stage.release("holder").await;
    ends(waiter, 1, "died before the command began").await;
    assert!(!stage.path("deployed").exists() && stage.claims().await.is_empty());
}
