//! Work that a failing backend cuts short is unfinished, and a longer TTL needs the backend's word.

use std::time::Duration;

use dlock::{
    Error,
    api::{ClaimPhase::Waiting, reason},
};
use serde_json::json;

use super::site::{KEY, LOCK, Site};
use crate::support::{Run, Server, objects::User, within};

#[tokio::test]
async fn a_command_that_a_stalled_backend_cuts_short_awaits_recovery() {
    let server = Server::redis().await;
    let site = Site::new(&server.url()).await;
    site.create_lock(LOCK, json!({"recovery": "Manual", "backend": {"name": "cache"}})).await;
    let mut run = site.ns.dlock(&["run", LOCK, "--ttl", "6s", "--", "sh", "-c", "echo started; sleep 999"]).start();
    run.wait_for_log("started").await;
    site.claim("next", json!({})).await;
    site.reaches("next", Waiting).await;

    server.process.pause();
    assert_eq!(run.wait().await.code, Some(76));
    server.process.resume();
    site.says(LOCK, reason::AWAITING_RECOVERY, "kubectl delete lockclaim").await;
    site.ns.still(&[("next", "Waiting")]).await;
}

#[tokio::test]
async fn a_longer_ttl_counts_only_once_the_key_covers_it() {
    let server = Server::redis().await;
    let site = Site::new(&server.url()).await;
    let (minutes, hour) = (Duration::from_secs(600), Duration::from_secs(3600));
    let mut guard = within("it is granted", site.client.lock(LOCK).ttl(minutes).into_future()).await.unwrap();

    server.process.pause();
    let error = guard.extend_ttl(hour).await.unwrap_err();
    assert!(matches!(error, Error::Unavailable { .. }), "{error:?}");
    assert!(guard.is_valid() && guard.valid_for().unwrap() <= minutes);
    server.process.resume();
    site.says(LOCK, reason::HELD, "Held by").await;
    guard.extend_ttl(hour).await.unwrap();
    assert!(guard.valid_for() > Some(minutes) && server.ttl(KEY).await > 3500);
}
