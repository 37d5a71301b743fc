//! `acquire`, `renew` and `release`.

use dlock::api::ClaimPhase;
use rustix::process::Signal;
use serde_json::Value;

use crate::{
    stage::{Stage, dlock, ends, sh},
    support::{Run, eventually},
};

#[tokio::test]
async fn a_hold_spans_commands_and_a_named_retry_resumes_it() {
    let stage = Stage::new().await;
    let acquire = "acquire db --ttl 10m --name deploy-7 --no-wait -o json";
    let first: Value = serde_json::from_str(&stage.ok(acquire).await).unwrap();
    assert_eq!((&first["claim"], &first["slot"], &first["ttl"]), (&"deploy-7".into(), &0.into(), &"10m".into()));
    assert_eq!(first["token"], stage.report("db").await["token"]);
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
    for verb in ["renew", "release", "release --if-exists"] {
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
