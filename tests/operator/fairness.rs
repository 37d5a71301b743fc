//! Who is served next.

use std::collections::BTreeSet;

use futures::future::join_all;
use serde_json::json;

use crate::support::objects::{Fields, User, for_each_of, served};
use crate::support::{Namespace, eventually_some};

/// Releases the holder again and again, and checks who gets the lock each time.
async fn assert_served_in_order(ns: &Namespace, order: &[impl AsRef<str>]) {
    for pair in order.windows(2) {
        let (holder, next) = (pair[0].as_ref(), pair[1].as_ref());
        ns.release(holder).await;
        let lock = ns.locks().until("db", "passes on", |lock| !lock.holders().contains(&holder)).await;
        assert_eq!(lock.holders(), [next]);
        ns.granted(next).await;
    }
}

#[tokio::test]
async fn a_restart_keeps_the_order_of_claims_made_within_a_second() {
    let (ns, mut operator) = served().await;
    let mut order = vec!["holder".to_owned()];
    ns.holds("holder", json!({})).await;
    for number in (1..=20).rev() {
        order.push(format!("claim-{number:02}"));
        ns.claim(order.last().unwrap(), json!({})).await;
    }
    // Touching them in reverse leaves nothing in their metadata that tells the order.
    for name in order[1..].iter().rev() {
        ns.claims().in_phase(name, "Waiting").await;
        ns.claims().patch(name, json!({"metadata": {"labels": {"touched": "yes"}}})).await;
    }
    operator.kill();
    for name in ["unseen-b", "unseen-a"] {
        ns.claim(name, json!({})).await;
    }
    operator.restart().await;
    ns.waits("claim-00", json!({})).await;
    order.extend(["unseen-b", "unseen-a", "claim-00"].map(String::from));
    assert_served_in_order(&ns, &order).await;
}

#[tokio::test]
async fn priority_comes_before_arrival_and_evicts_nobody() {
    let (ns, _operator) = served().await;
    ns.holds("holder", json!({"priority": -9})).await;
    for (name, priority) in [("low", -1), ("plain", 0), ("high-1", 5), ("high-2", 5)] {
        ns.waits(name, json!({"priority": priority})).await;
    }
    assert_served_in_order(&ns, &["holder", "high-1", "high-2", "plain", "low"]).await;
}

#[tokio::test]
async fn readers_do_not_starve_a_writer() {
    let (ns, _operator) = served().await;
    let shared = || json!({"mode": "Shared"});
    ns.holds("reader-1", shared()).await;
    ns.holds("reader-2", shared()).await;
    ns.waits("writer", json!({})).await;
    ns.waits("reader-3", shared()).await;
    ns.waits("reader-4", shared()).await;
    ns.claim_is("try-reader", json!({"mode": "Shared", "waitTimeout": "0s"}), "Refused").await;

    ns.release("reader-1").await;
    ns.still(&[("writer", "Waiting"), ("reader-3", "Waiting")]).await;
    ns.release("reader-2").await;
    ns.granted("writer").await;
    ns.still(&[("reader-3", "Waiting")]).await;
    ns.release("writer").await;
    assert_eq!(ns.granted("reader-3").await.token(), ns.granted("reader-4").await.token());
}

#[tokio::test]
async fn only_a_waiter_that_can_never_fit_is_passed() {
    let (ns, _operator) = served().await;
    ns.locks().create("db", json!({"permits": 3})).await;
    assert_eq!(ns.waits("huge", json!({"permits": 4})).await.reason(), "ExceedsPermits");
    ns.holds("two", json!({"permits": 2})).await;
    ns.waits("large", json!({"permits": 2})).await;
    ns.waits("small", json!({})).await;
    ns.claim_is("try", json!({"waitTimeout": "0s"}), "Refused").await;

    ns.release("large").await;
    ns.granted("small").await;
    ns.locks().edit("db", json!({"permits": 7})).await;
    ns.granted("huge").await;
}

#[tokio::test]
async fn free_permits_go_at_once_to_the_head_of_the_queue() {
    let (ns, _operator) = served().await;
    let name = |number: usize| format!("claim-{number:03}");
    ns.locks().create("db", json!({"permits": 20})).await;
    for number in 0..30 {
        ns.claim(&name(number), json!({})).await;
    }
    for_each_of(190, async |number| _ = ns.claim(&name(30 + number), json!({})).await).await;
    ns.locks().until("db", "has 200 waiters", |lock| lock["status"]["waiting"] == 200).await;

    join_all((0..10).map(async |number| ns.release(&name(number)).await)).await;
    let held = eventually_some("twenty hold again", async || {
        let held: Vec<_> = ns.claims().list().await.into_iter().filter(|claim| claim.phase() == "Held").collect();
        (held.len() >= 20).then_some(held)
    })
    .await;
    assert_eq!(held.iter().map(Fields::name).collect::<Vec<_>>(), (10..30).map(name).collect::<Vec<_>>());
    assert_eq!(held.iter().map(Fields::slot).collect::<BTreeSet<_>>(), (0..20).collect());
    ns.locks().until("db", "has 190 waiters", |lock| lock["status"]["waiting"] == 190).await;
}
