//! An acquire that reported failure leaves no hold that needs a person.

use std::time::Duration;

use dlock::Client;
use serde_json::json;

use super::run;
use crate::support::{
    Namespace, Proxy, Run, eventually_some,
    objects::{Fields, User, assert_mentions, served},
    within,
};

/// Lets `acquire` fail with its create still on the way, and cuts it off for good. Then the create lands.
pub async fn assert_late_grant_is_taken_back(
    ns: &Namespace,
    proxy: &Proxy,
    lock: &str,
    acquire: impl Future<Output = ()>,
) {
    let create = proxy.hold_request("POST", "/lockclaims");
    tokio::join!(acquire, async {
        create.sprung().await;
        proxy.intercept("/", 503, "etcd does not answer");
    });
    create.release().await;
    let claims = ns.claims().list().await;
    let late = claims.iter().find(|claim| claim["spec"]["lock"] == lock).expect("the create has landed").name();
    ns.granted(late).await;
    let status = ns.dlock(&["status", lock]).succeeds().await;
    assert!(!status.contains("holding"), "{status}");
    ns.claims().until(late, "is taken back", |claim| claim.reason() == "NotAcknowledged").await;
    ns.claim(&format!("after-{lock}"), json!({"lock": lock})).await;
    ns.granted(&format!("after-{lock}")).await;
}

#[tokio::test]
async fn from_the_command_line_and_the_library_whatever_the_ttl_and_recovery() {
    let (ns, _operator) = served().await;
    ns.locks().create("policy", json!({"ttl": "never", "recovery": "Manual"})).await;
    let from_command_line = async |lock, flags: &[&str]| {
        let proxy = ns.proxy().await;
        let cut_off = ns.through(&proxy);
        let fails = async {
            assert_eq!(run(&cut_off, &[&[lock, "--no-wait"], flags].concat()).finishes().await.code, Some(69))
        };
        assert_late_grant_is_taken_back(&ns, &proxy, lock, fails).await;
    };
    let from_library = async {
        let proxy = ns.proxy().await;
        let client = Client::from_config(ns.through(&proxy).config()).unwrap();
        let fails = async { drop(client.try_lock("library").no_expiry().claim_name("chosen").await.unwrap_err()) };
        assert_late_grant_is_taken_back(&ns, &proxy, "library", fails).await;
    };
    tokio::join!(
        from_command_line("never", &["--ttl", "never"]),
        from_command_line("long", &["--ttl", "10h"]),
        from_command_line("kept", &["--keep-on-failure"]),
        from_command_line("policy", &[]),
        from_library,
    );
}

#[tokio::test]
async fn only_a_hold_that_would_not_free_itself_pays_for_an_acknowledgement() {
    let (ns, _operator) = served().await;
    let proxy = ns.proxy().await;
    let client = Client::from_config(ns.through(&proxy).config()).unwrap();
    let writes = || proxy.requests().into_iter().filter(|it| it.is_write()).map(|it| it.method).collect::<Vec<_>>();

    let lasting = within("it is granted", client.lock("lasting").no_expiry().into_future()).await.unwrap();
    assert_eq!(writes(), ["POST", "PATCH"]);
    ns.claims().until(lasting.claim(), "is acknowledged", |it| it.condition("AwaitingAcknowledgement").is_null()).await;

    proxy.forget_requests();
    let _default = within("it is granted", client.lock("default").into_future()).await.unwrap();
    assert_eq!(writes(), ["POST"]);
}

#[tokio::test]
async fn a_client_whose_acknowledgement_comes_too_late_does_not_act_and_files_again() {
    let (ns, _operator) = served().await;
    let proxy = ns.proxy().await;
    let client = Client::from_config(ns.through(&proxy).config()).unwrap();
    ns.locks().create("db", json!({"recovery": "Manual"})).await;
    proxy.intercept_if(|it| it.method == "PATCH", 503, &[], "not now");
    let acquire = tokio::spawn(client.lock("db").ttl(Duration::from_secs(6)).into_future());
    let first =
        eventually_some("it is granted", async || ns.claims().list().await.pop().filter(|it| it.phase() == "Held"))
            .await;
    ns.claims().gone(first.name()).await;
    assert!(!acquire.is_finished());
    proxy.heal();
    assert!(within("it is granted", acquire).await.unwrap().unwrap().token() > first.token());
}

#[tokio::test]
async fn a_client_that_may_not_acknowledge_says_so() {
    let (ns, _operator) = served().await;
    let proxy = ns.proxy().await;
    proxy.intercept_if(|it| it.method == "PATCH", 403, &[], "no patches here");
    // With the short TTL, the grant is taken back before the client's patience with a denial has run out.
    for flags in [&["db", "--ttl", "never"][..], &["db", "--ttl", "4s", "--keep-on-failure"]] {
        let failed = run(&ns.through(&proxy), flags).finishes().await;
        assert_eq!(failed.code, Some(77));
        assert_mentions(&failed.stderr, &["no patches here"]);
    }
    ns.claim("next", json!({})).await;
    ns.granted("next").await;
}
