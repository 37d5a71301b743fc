//! `acquire`, `renew`, `release` and `abandon`.

use dlock::api::ClaimPhase;
use rustix::process::Signal;
use serde_json::Value;

use super::stage::{Stage, UNTIL_GATE, dlock, ends, sh};
use crate::support::{Run, eventually};

#[tokio::test]
async fn a_hold_spans_commands_and_a_named_retry_resumes_it() {
    let stage = Stage::new().await;
    let acquire = "acquire db --ttl 10m --name deploy-7 --no-wait -o json";
    let first: Value = serde_json::from_str(&stage.ok(acquire).await).unwrap();
    assert_eq!((&first["claim"], &first["slot"], &first["ttl"]), (&"deploy-7".into(), &0.into(), &"10m".into()));
    assert_eq!(first["token"].as_u64().unwrap(), stage.report("db").await["token"]);
    assert_eq!(serde_json::from_str::<Value>(&stage.ok(acquire).await).unwrap(), first);

    let before = stage.claims().await[0].spec.renew_time.clone();
    assert_eq!(stage.ok("renew deploy-7").await, "");
    assert_ne!(stage.claims().await[0].spec.renew_time, before);
    stage.ok("release lockclaim.dlock.dev/deploy-7").await;
    ends(stage.start("release deploy-7"), 76, "no claim deploy-7").await;
    ends(stage.start("renew deploy-7"), 76, "no claim deploy-7").await;
    stage.ok("release deploy-7 --if-exists").await;
    stage.ok("release '' --if-exists").await;
}

#[tokio::test]
async fn an_expired_hold_is_lost_and_its_claim_is_kept() {
    let stage = Stage::new().await;
    let claim = stage.ok("acquire db --ttl 3s").await;
    stage.until_claim("it expires", |status| status.phase == Some(ClaimPhase::Expired)).await;
    for verb in ["renew", "release"] {
        ends(stage.start(&format!("{verb} {claim}")), 76, "lost the lock db").await;
    }
    let inside = sh(&stage, &format!("DLOCK_CLAIM={claim} dlock run db -- true")).start();
    ends(inside, 76, "enclosing claim").await;
    assert_eq!(stage.claims().await.len(), 1);
}

#[tokio::test]
async fn a_renewer_ends_with_the_release_and_its_own_end_releases_nothing() {
    let stage = Stage::new().await;
    let claim = stage.ok("acquire db --ttl 1h").await;
    let renewing = async || {
        let before = stage.claims().await[0].spec.renew_time.clone();
        let renewer = stage.start(&format!("renew {claim} --keep-alive"));
        eventually("it renews", async || stage.claims().await[0].spec.renew_time != before).await;
        renewer
    };
    let renewer = renewing().await;
    renewer.signal(Signal::TERM);
    ends(renewer, 143, "").await;
    let renewer = renewing().await;
    stage.ok(&format!("release {claim}")).await;
    ends(renewer, 76, "lost the lock db").await;
    assert!(stage.claims().await.is_empty());
}

#[tokio::test]
async fn a_retried_release_spares_a_newer_hold_of_the_same_name() {
    let stage = Stage::new().await;
    stage.ok("acquire db --ttl 1h --name job").await;
    let proxy = stage.proxy().await;
    let (first, retry) = (proxy.drop_answer("DELETE", "/lockclaims/"), proxy.hold_request("DELETE", "/lockclaims/"));
    let release = dlock(&stage.through(&proxy), "release job");
    first.sprung().await;
    retry.sprung().await;
    release.pause();
    stage.ok("acquire db --ttl 1h --name job").await;
    retry.release().await;
    release.resume();
    { release }.wait().await;
    assert_eq!(stage.claims().await[0].status.as_ref().unwrap().phase, Some(ClaimPhase::Held));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_hold_whose_name_cannot_be_printed_is_given_back() {
    let stage = Stage::new().await;
    ends(stage.start("acquire db --ttl 1h > /dev/full"), 1, "cannot write to stdout").await;
    assert!(stage.claims().await.is_empty());
}

#[tokio::test]
async fn a_renewal_lengthens_the_ttl_up_to_max_hold() {
    let stage = Stage::new().await;
    stage.policy("db", "maxHold: 2h").await;
    stage.ok("acquire db --ttl 10m --name job").await;
    stage.ok("renew job --ttl 1h").await;
    stage.ok("renew job --ttl 1h").await;
    assert_eq!(stage.get("lc/job").await["status"]["ttl"], "1h");
    ends(stage.start("renew job --ttl 30m"), 2, "cannot be shortened").await;
    ends(stage.start("renew job --ttl never"), 0, "caps the TTL at 2h").await;
}

#[tokio::test]
async fn days_are_stored_as_hours() {
    let stage = Stage::new().await;
    stage.ok("acquire db --ttl 1d --wait 1d2h --min-hold 0.5d --name job").await;
    stage.ok("renew job --ttl 2d0h").await;
    let spec = stage.get("lc/job").await["spec"].take();
    assert_eq!([&spec["ttl"], &spec["waitTimeout"], &spec["minHold"]], ["48h", "26h", "12h"]);
    stage.ok("run other --ttl 1d --grace 1d -- true").await;
    stage.ok("break other --reason test --wait 1d").await;
}

#[tokio::test]
async fn an_abandoned_hold_awaits_recovery_and_a_later_release_does_not_free_it() {
    let stage = Stage::new().await;
    stage.policy("db", "recovery: Manual").await;
    stage.ok("acquire db --ttl 1h --name job").await;
    for _ in 0..2 {
        stage.ok("abandon job --reason 'step 3 failed'").await;
    }
    ends(stage.start("release job"), 76, "step 3 failed").await;
    stage.status_shows("db", "awaits recovery").await;
    ends(stage.start("run db --no-wait -- true"), 75, "recovery is Manual").await;
    ends(stage.start("abandon none --reason x"), 76, "no claim none").await;
    stage.ok("abandon '' --reason x --if-exists").await;
}

#[tokio::test]
async fn a_step_inside_a_hold_that_has_gone_does_not_run() {
    let (stage, elsewhere) = tokio::join!(Stage::new(), Stage::new());
    let inside = |place: &Stage, claim: &str, lock: &str| {
        sh(place, &format!("DLOCK_CLAIM={claim} dlock run {lock} --no-wait -- touch ran-{lock}")).start()
    };
    for naming in ["", "--name job"] {
        let claim = stage.ok(&format!("acquire db --ttl 10m {naming}")).await;
        stage.ok("break db --now --reason test").await;
        ends(inside(&stage, &claim, "db"), 76, "enclosing claim").await;
        assert!(!stage.path("ran-db").exists());
        ends(inside(&stage, &claim, "other"), 0, "").await;
        ends(inside(&elsewhere, &claim, "db"), 0, "").await;
    }

    // A name that dlock made up tells its lock even when that is gone too.
    let claim = stage.ok("acquire db --ttl 10m").await;
    stage.ok(&format!("release {claim}")).await;
    stage.kubectl(&["delete", "dlock/db"]).succeeds().await;
    ends(inside(&stage, &claim, "db"), 76, "unset DLOCK_CLAIM").await;
    let proxy = stage.proxy().await;
    let other_cluster = stage.through(&proxy);
    sh(&other_cluster, &format!("DLOCK_CLAIM={claim} dlock run db -- true")).succeeds().await;
}

#[tokio::test]
async fn a_release_that_a_restarting_api_server_denies_is_tried_again() {
    let stage = Stage::new().await;
    let proxy = stage.proxy().await;
    let holder = dlock(&stage.through(&proxy), &format!("run db --ttl never -- {UNTIL_GATE}"));
    holder.wait_for_log("started").await;
    proxy.intercept("/lockclaims/", 403, r#"{"kind": "Status", "status": "Failure", "code": 403}"#);
    stage.open_gate();
    holder.wait_for_log("still trying to let go of db").await;
    proxy.heal();
    assert!(!ends(holder, 0, "").await.stderr.contains("warning"));
    assert!(stage.claims().await.is_empty());
}
