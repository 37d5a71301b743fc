//! `spec.frozen`, and the fields of a group.

use serde_json::json;

use super::bad_input::rejection;
use crate::support::{
    Cluster, Run,
    objects::{Fields, User, assert_mentions, lock_yaml, served, served_through_proxy},
};

#[tokio::test]
async fn freeze_returns_only_once_a_late_grant_has_landed() {
    let (ns, proxy, _operator) = served_through_proxy().await;
    ns.holds("alice", json!({})).await;
    ns.waits("bob", json!({})).await;
    proxy.intercept_if(|it| it.method == "PUT" && it.path.contains("/lockclaims/bob"), 503, &[], "not now");
    ns.release("alice").await;
    ns.locks().until("db", "has bob's entry", |lock| lock.holders() == ["bob"]).await;

    let refused = ns.dlock(&["freeze", "db", "--reason", "incident"]).finishes().await;
    assert_eq!(refused.code, Some(69));
    assert_mentions(&refused.stderr, &["a grant may still happen", "on its way to bob"]);
    proxy.heal();
    ns.dlock(&["freeze", "db", "--reason", "incident"]).succeeds().await;
    assert_eq!(ns.claims().get("bob").await.phase(), "Held");
}

#[tokio::test]
async fn applying_the_policy_from_git_leaves_a_freeze_alone() {
    for how in [&["apply"][..], &["apply", "--server-side"]] {
        let (ns, _operator) = served().await;
        let apply = async |spec| ns.kubectl(how).args(["-f", "-"]).input(&lock_yaml(spec)).succeeds().await;
        apply("{ttl: 1m}").await;
        ns.dlock(&["freeze", "db", "--reason", "incident"]).succeeds().await;
        apply("{ttl: 2m, permits: 2}").await;
        assert_eq!(ns.waits("alice", json!({})).await.reason(), "Frozen");
    }
}

#[tokio::test]
async fn an_until_in_the_past_is_answered_with_the_cause() {
    let (ns, _operator) = served().await;
    ns.apply(&lock_yaml("{frozen: {reason: typo, until: 2020-01-04T09:00:00+01:00}}")).await;
    let lock = ns.locks().in_phase("db", "Free").await;
    assert_eq!(lock.condition("Frozen")["reason"], "FreezeOver");
    assert_mentions(lock.condition("Ready").text("/message"), &["has passed", "2020-01-04T08:00:00Z", "typo"]);
}

#[tokio::test]
async fn a_bad_freeze_or_group_is_rejected_with_what_to_write() {
    let ns = Cluster::shared().namespace().await;
    for (frozen, advice) in [
        (json!({}), "reason: Required"),
        (json!({"reason": " "}), "a few words"),
        (json!({"reason": "why", "until": "tomorrow"}), "date-time"),
        (json!({"reason": "why", "until": "2099-01-01T00:00:00.1234567891Z"}), "until"),
        (json!({"reason": "why", "until": "9999-12-31T23:59:59Z"}), "leave until out"),
    ] {
        assert_mentions(&rejection(&ns.locks(), json!({"frozen": frozen})).await, &[advice]);
    }
    assert_mentions(&rejection(&ns.claims(), json!({"lock": "db", "preempt": true})).await, &["add supersede"]);
    assert_mentions(&rejection(&ns.claims(), json!({"lock": "db", "supersede": ""})).await, &["1 to 253 bytes"]);
    ns.claim("plain", json!({})).await;
    ns.claim("deploy", json!({"supersede": "web", "preempt": false, "item": "red"})).await;
    for (claim, edit) in [
        ("plain", json!({"supersede": "web"})),
        ("deploy", json!({"supersede": "api"})),
        ("deploy", json!({"preempt": true})),
        ("deploy", json!({"item": null})),
    ] {
        let error = ns.claims().try_patch(claim, json!({"spec": edit})).await.unwrap_err();
        assert_mentions(&error.to_string(), &["cannot change"]);
    }
}
