//! The longest queue. It takes minutes on a small machine, so only `make limits` runs it.

#[path = "../support/mod.rs"]
mod support;

use serde_json::json;
use support::objects::{Fields, User, assert_mentions, for_each_of, served};

#[tokio::test]
async fn the_10001st_waiter_is_refused_while_the_queue_and_other_locks_move() {
    let (ns, mut operator) = served().await;
    ns.holds("holder", json!({})).await;
    ns.waits("next", json!({})).await;
    for_each_of(9_999, async |number| _ = ns.claim(&format!("waiter-{number}"), json!({})).await).await;
    for thousands in 1..=10 {
        let counted = |lock: &serde_json::Value| lock["status"]["waiting"].as_u64() >= Some(thousands * 1000);
        ns.locks().until("db", "counts its waiters", counted).await;
    }

    let refused = ns.claim_is("one-too-many", json!({}), "Refused").await;
    assert_eq!(refused.reason(), "QueueFull");
    assert_mentions(refused.message(), &["10000", "Held by holder"]);
    ns.holds("elsewhere", json!({"lock": "other"})).await;

    operator.restart().await;
    assert_eq!(ns.claim_is("still-too-many", json!({}), "Refused").await.reason(), "QueueFull");
    ns.release("holder").await;
    ns.granted("next").await;
    ns.waits("fits-again", json!({})).await;
}
