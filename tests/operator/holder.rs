//! Both ways of locking with kubectl alone, and the short way's rules.

use serde_json::{Value, json};

use crate::support::objects::{Fields, User, assert_mentions, lock_yaml, served};
use crate::support::{Cluster, Namespace, Run, eventually};

async fn wait_until_acquired(ns: &Namespace) -> Value {
    ns.kubectl(&["wait", "--for=condition=Acquired", "--timeout=80s", "dlock/db"]).succeeds().await;
    ns.locks().get("db").await
}

#[tokio::test]
async fn the_short_way_is_apply_wait_delete() {
    let (ns, _operator) = served().await;
    let manifest = lock_yaml("{holder: alice, ttl: 10m}");
    ns.apply(&manifest).await;
    let lock = wait_until_acquired(&ns).await;
    let claims = ns.claims().list().await;
    assert_eq!(claims.len(), 1);
    assert_eq!(lock.holders(), [claims[0].name()]);
    assert_eq!((claims[0].text("/spec/holder"), claims[0].text("/status/ttl")), ("alice", "10m"));

    ns.apply(&manifest).await;
    assert_mentions(&ns.apply_fails(&lock_yaml("{holder: bob}")).await, &["taken by alice"]);
    assert_eq!(wait_until_acquired(&ns).await.token(), lock.token());

    ns.kubectl(&["delete", "-f", "-"]).input(&manifest).succeeds().await;
    assert!(ns.claims().list().await.is_empty());
    ns.apply(&lock_yaml("{holder: bob, ttl: 10m}")).await;
    assert!(wait_until_acquired(&ns).await.token() > lock.token());
}

#[tokio::test]
async fn the_general_way_is_create_wait_delete() {
    let (ns, _operator) = served().await;
    let manifest = "apiVersion: dlock.dev/v1alpha1\nkind: LockClaim\nmetadata: {generateName: release-}\n\
                    spec: {lock: db, holder: bob, ttl: 10m, waitTimeout: 15m}";
    let create = async || ns.kubectl(&["create", "-f", "-", "-o", "name"]).input(manifest).succeeds().await;
    let wait = |claim: &str| ns.kubectl(&["wait", "--for=condition=Acquired", "--timeout=80s", claim]);
    let (first, second) = (create().await, create().await);
    wait(&first).succeeds().await;
    ns.renew(first.split_once('/').unwrap().1).await;
    wait(&first).succeeds().await;

    let mut waiting = wait(&second).start();
    ns.settled().await;
    assert!(waiting.is_running());
    ns.kubectl(&["delete", &first]).succeeds().await;
    assert_eq!(waiting.wait().await.code, Some(0));
}

#[tokio::test]
async fn a_second_name_is_rejected_even_before_the_first_is_granted() {
    let ns = Cluster::shared().namespace().await;
    ns.apply(&lock_yaml("{holder: alice}")).await;
    assert_mentions(&ns.apply_fails(&lock_yaml("{holder: bob}")).await, &["taken by alice", "LockClaim"]);
}

#[tokio::test]
async fn clearing_the_holder_releases_and_setting_it_again_is_a_new_hold() {
    let (ns, _operator) = served().await;
    let mut tokens = Vec::new();
    for cleared in ["{ttl: 10m}", "{ttl: 10m, holder: ''}", "{ttl: 10m, holder: }"] {
        ns.apply(&lock_yaml("{holder: alice, ttl: 10m}")).await;
        tokens.push(wait_until_acquired(&ns).await.token());
        ns.apply(&lock_yaml(cleared)).await;
        let lock = ns.locks().in_phase("db", "Free").await;
        assert_ne!(lock.condition("Acquired")["status"], "True");
    }
    assert!(tokens.is_sorted_by(|earlier, later| earlier < later), "{tokens:?}");
}

#[tokio::test]
async fn a_holder_changed_while_the_operator_is_away_is_not_told_that_it_holds() {
    let (ns, mut operator) = served().await;
    ns.apply(&lock_yaml("{holder: alice, ttl: 10m}")).await;
    let alice = wait_until_acquired(&ns).await;
    ns.waits("queued", json!({})).await;
    operator.kill();
    ns.locks().edit("db", json!({"holder": null})).await;
    ns.locks().edit("db", json!({"holder": "bob"})).await;
    ns.kubectl(&["wait", "--for=condition=Acquired", "--timeout=1s", "dlock/db"]).fails().await;

    operator.restart().await;
    ns.granted("queued").await;
    assert_eq!(ns.locks().get("db").await.condition("Acquired")["status"], "False");
    ns.release("queued").await;
    let bob = wait_until_acquired(&ns).await;
    assert_eq!(bob["status"]["holder"], "bob");
    assert!(bob.token() > alice.token());
}

#[tokio::test]
async fn an_ended_hold_is_not_taken_again_and_lets_another_name_in() {
    let (ns, mut operator) = served().await;
    ns.apply(&lock_yaml("{holder: alice, ttl: 1s}")).await;
    let ended = ns.locks().until("db", "has expired", |lock| lock.reason() == "TTLExpired").await;
    assert_mentions(ended.message(), &["clear spec.holder"]);

    operator.restart().await;
    ns.apply(&lock_yaml("{holder: alice, ttl: 10m}")).await;
    ns.locks().until("db", "has seen the edit", |lock| lock["status"]["observedGeneration"] == 2).await;
    ns.settled().await;
    let lock = ns.locks().get("db").await;
    assert_eq!((lock.phase(), lock.token()), ("Free", ended.token()));

    ns.apply(&lock_yaml("{holder: bob, ttl: 10m}")).await;
    assert_eq!(wait_until_acquired(&ns).await["status"]["holder"], "bob");
    assert_mentions(&ns.apply_fails(&lock_yaml("{holder: alice}")).await, &["taken by bob"]);
}

#[tokio::test]
async fn a_name_whose_earlier_hold_ended_is_protected_when_it_holds_again() {
    let (ns, _operator) = served().await;
    ns.locks().create("db", json!({"holder": "alice", "ttl": "1s"})).await;
    ns.locks().until("db", "has expired", |lock| lock.reason() == "TTLExpired").await;
    ns.locks().edit("db", json!({"holder": null})).await;
    ns.locks().until("db", "has seen the edit", |lock| lock["status"]["observedGeneration"] == 2).await;
    ns.locks().edit("db", json!({"holder": "alice", "ttl": "10m"})).await;
    wait_until_acquired(&ns).await;
    assert_mentions(&ns.apply_fails(&lock_yaml("{holder: bob}")).await, &["taken by alice"]);
}

#[tokio::test]
async fn server_side_apply_keeps_policy_and_holder_apart() {
    let (ns, _operator) = served().await;
    let apply = |manager: &str, spec: &str| {
        let mut apply = ns.kubectl(&["apply", "--server-side", "--field-manager", manager, "-f", "-"]);
        apply.input(&lock_yaml(spec));
        apply
    };
    apply("git", "{permits: 3, ttl: 10m}").succeeds().await;
    apply("alice", "{holder: alice}").succeeds().await;
    let held = wait_until_acquired(&ns).await;
    assert_eq!(held["spec"]["permits"], 3);

    apply("git", "{permits: 2, ttl: 10m}").succeeds().await;
    assert_eq!(wait_until_acquired(&ns).await.token(), held.token());
    assert_mentions(&apply("bob", "{holder: bob}").arg("--force-conflicts").fails().await, &["taken by alice"]);

    apply("alice", "{}").succeeds().await;
    assert_eq!(ns.locks().in_phase("db", "Free").await["spec"]["permits"], 2);
    eventually("the claim is gone", async || ns.claims().list().await.is_empty()).await;
}

#[tokio::test]
async fn the_short_way_queues_behind_claims_and_says_for_whom() {
    let (ns, _operator) = served().await;
    ns.holds("first", json!({"holder": "bob"})).await;
    ns.locks().edit("db", json!({"holder": "alice", "ttl": "10m"})).await;
    ns.locks().until("db", "says whom alice waits for", |lock| lock.message().contains("bob")).await;
    ns.waits("third", json!({})).await;
    ns.release("first").await;
    let lock = wait_until_acquired(&ns).await;

    ns.release(lock.holders()[0]).await;
    ns.granted("third").await;
    assert_eq!(ns.locks().get("db").await.reason(), "Released");
}
