//! One case of each option of a claim or a lock, from end to end.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::objects::{Fields, User, assert_mentions, renewed, served};

#[tokio::test]
async fn a_semaphore_hands_out_the_lowest_free_slot_and_shrinks_without_evicting() {
    let (ns, _operator) = served().await;
    ns.locks().create("db", json!({"permits": 3})).await;
    for (slot, name) in (0..).zip(["a", "b", "c"]) {
        assert_eq!(ns.holds(name, json!({"holder": "same"})).await.slot(), slot);
    }
    ns.waits("d", json!({"holder": "same"})).await;
    ns.release("b").await;
    assert_eq!(ns.granted("d").await.slot(), 1);

    ns.locks().edit("db", json!({"permits": 2})).await;
    ns.locks().until("db", "has shrunk", |lock| lock["status"]["observedGeneration"] == 2).await;
    ns.release("a").await;
    ns.waits("e", json!({})).await;
    ns.still(&[("c", "Held"), ("d", "Held"), ("e", "Waiting")]).await;
    ns.release("c").await;
    assert_eq!(ns.granted("e").await.slot(), 0);
}

#[tokio::test]
async fn no_permits_close_the_lock_to_readers_too() {
    let (ns, _operator) = served().await;
    ns.locks().create("db", json!({"permits": 0})).await;
    assert_eq!(ns.waits("reader", json!({"mode": "Shared"})).await.reason(), "LockClosed");
    ns.locks().in_phase("db", "Blocked").await;
    ns.locks().edit("db", json!({"permits": 1})).await;
    ns.granted("reader").await;
}

#[tokio::test]
async fn a_try_lock_and_a_time_out_name_the_holder() {
    let (ns, _operator) = served().await;
    ns.holds("a", json!({"holder": "alice", "waitTimeout": "0s"})).await;
    let tried = ns.claim_is("try", json!({"waitTimeout": "0s"}), "Refused").await;
    assert_eq!(tried.reason(), "Busy");
    assert_mentions(tried.message(), &["alice"]);

    let sent = Instant::now();
    ns.claim("patient", json!({"waitTimeout": "1500ms"})).await;
    let timed_out = ns.claims().in_phase("patient", "Refused").await;
    assert!(sent.elapsed() >= Duration::from_millis(1500));
    assert_eq!(timed_out.reason(), "TimedOut");
    assert_mentions(timed_out.message(), &["alice", "1500ms"]);

    ns.release("a").await;
    ns.holds("right-after", json!({"waitTimeout": "0s"})).await;
    ns.still(&[("try", "Refused"), ("patient", "Refused")]).await;
}

#[tokio::test]
async fn a_reentry_passes_the_queue_and_shares_the_hold() {
    let (ns, _operator) = served().await;
    let outer = ns.holds("outer", json!({})).await;
    ns.waits("waiter", json!({"priority": 9})).await;
    let inner = ns.holds("inner", json!({"reenters": outer.reference()})).await;
    assert_eq!((inner.token(), inner.slot()), (outer.token(), outer.slot()));

    ns.release("outer").await;
    ns.still(&[("inner", "Held"), ("waiter", "Waiting")]).await;
    let late = ns.claim_is("late", json!({"reenters": outer.reference()}), "Refused").await;
    assert_eq!(late.reason(), "CannotReenter");
    ns.release("inner").await;
    ns.granted("waiter").await;

    let reader = ns.holds("reader", json!({"lock": "other", "mode": "Shared"})).await;
    let upgrade = ns.claim_is("upgrade", json!({"lock": "other", "reenters": reader.reference()}), "Refused").await;
    assert_mentions(upgrade.message(), &["Shared"]);
}

#[tokio::test]
async fn min_hold_outlives_the_claim_and_the_operator() {
    let (ns, mut operator) = served().await;
    let sent = Instant::now();
    ns.holds("quick", json!({"minHold": "3s"})).await;
    ns.release("quick").await;
    operator.restart().await;
    ns.claim("next", json!({})).await;
    ns.granted("next").await;
    assert!(sent.elapsed() >= Duration::from_secs(3));
}

#[tokio::test]
async fn max_hold_caps_the_ttl_and_revokes_a_holder_that_keeps_renewing() {
    let (ns, _operator) = served().await;
    ns.locks().create("db", json!({"maxHold": "1h"})).await;
    assert_eq!(ns.claim_is("manual", json!({"recovery": "Manual"}), "Refused").await.reason(), "Invalid");
    ns.holds("greedy", renewed()).await;
    ns.renewing(&["greedy"], async {
        assert_eq!(ns.waits("next", json!({})).await["status"]["ttl"], "1h");
        ns.locks().edit("db", json!({"maxHold": "1s"})).await;
        assert_eq!(ns.claims().in_phase("greedy", "Revoked").await.reason(), "MaxHoldExceeded");
        ns.granted("next").await;
        assert_eq!(ns.claims().get("greedy").await.phase(), "Expired");
    })
    .await;
}

#[tokio::test]
async fn a_revoked_holder_keeps_its_permit_until_it_lets_go() {
    let (ns, _operator) = served().await;
    let outer = ns.holds("outer", json!({})).await;
    ns.holds("inner", json!({"reenters": outer.reference()})).await;
    ns.waits("dismissed", json!({})).await;
    ns.waits("next", json!({})).await;
    for name in ["outer", "dismissed"] {
        ns.claims().edit(name, json!({"revoke": "maintenance"})).await;
    }
    let revoked = ns.claims().in_phase("outer", "Revoked").await;
    assert_eq!(revoked.condition("Acquired")["status"], "False");
    assert_mentions(revoked.message(), &["maintenance"]);
    ns.claims().in_phase("inner", "Revoked").await;
    assert_eq!(ns.claims().in_phase("dismissed", "Refused").await.reason(), "Revoked");

    ns.release("outer").await;
    ns.still(&[("next", "Waiting")]).await;
    ns.release("inner").await;
    ns.granted("next").await;
}

#[tokio::test]
async fn manual_recovery_waits_for_a_person_and_says_so() {
    let (ns, _operator) = served().await;
    ns.locks().create("by-policy", json!({"recovery": "Manual"})).await;
    for (lock, recovery) in [("by-policy", None), ("by-claim", Some("Manual"))] {
        let (dead, next) = (format!("{lock}-dead"), format!("{lock}-next"));
        ns.claim(&dead, json!({"lock": lock, "ttl": "1s", "recovery": recovery})).await;
        ns.waits(&next, json!({"lock": lock})).await;
        let blocked = ns.locks().in_phase(lock, "Blocked").await;
        let ready = blocked.condition("Ready");
        assert_eq!((ready.text("/status"), ready.text("/reason")), ("False", "AwaitingRecovery"));
        assert_mentions(ready.text("/message"), &["kubectl delete", &dead]);
        ns.still(&[(&dead, "Expired"), (&next, "Waiting")]).await;
        ns.release(&dead).await;
        ns.granted(&next).await;
    }
}

#[tokio::test]
async fn recovery_delay_follows_an_expiry_and_not_a_release() {
    let (ns, _operator) = served().await;
    ns.locks().create("db", json!({"recoveryDelay": "2s"})).await;
    ns.holds("clean", json!({})).await;
    ns.release("clean").await;
    let sent = Instant::now();
    ns.claim("dead", json!({"ttl": "1s", "waitTimeout": "0s"})).await;
    ns.granted("dead").await;
    ns.claim("next", json!({})).await;
    ns.granted("next").await;
    assert!(sent.elapsed() >= Duration::from_secs(3));
}

#[tokio::test]
async fn a_claim_takes_the_locks_ttl_at_first_sight() {
    let (ns, _operator) = served().await;
    ns.locks().create("db", json!({"ttl": "1h30m"})).await;
    ns.holds("holder", json!({})).await;
    ns.waits("early", json!({"ttl": null})).await;
    ns.locks().edit("db", json!({"ttl": "10m"})).await;
    ns.locks().until("db", "has the new TTL", |lock| lock["status"]["observedGeneration"] == 2).await;
    assert_eq!(ns.waits("late", json!({"ttl": null})).await["status"]["ttl"], "10m");
    ns.release("holder").await;
    assert_eq!(ns.granted("early").await["status"]["ttl"], "1h30m");
}

#[tokio::test]
async fn a_claim_that_another_finalizer_keeps_is_released() {
    let (ns, _operator) = served().await;
    ns.holds("kept", json!({})).await;
    ns.waits("next", json!({})).await;
    ns.claims().patch("kept", json!({"metadata": {"finalizers": ["example.com/keep"]}})).await;
    ns.release("kept").await;
    ns.granted("next").await;
    ns.claims().in_phase("kept", "Released").await;
}
