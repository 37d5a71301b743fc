//! At the limits of size and past them. The longest queue is in `tests/long_queue`.

use serde_json::json;

use crate::support::Cluster;
use crate::support::objects::{Fields, User, assert_mentions, for_each_of, served};

#[tokio::test]
async fn the_longest_lock_names_are_distinct_locks() {
    let (ns, _operator) = served().await;
    let names = ["x".repeat(253), "x".repeat(254), "x".repeat(512), "x".repeat(511) + "y", "🔒".repeat(128)];
    for (number, lock) in names.iter().enumerate() {
        ns.holds(&format!("claim-{number}"), json!({"lock": lock})).await;
    }
    assert_eq!(ns.locks().list().await.len(), names.len());
    let longest = "y".repeat(253);
    ns.locks().create(&longest, json!({"holder": "🔒".repeat(253), "ttl": "never"})).await;
    ns.locks().until(&longest, "is acquired", |lock| lock.condition("Acquired")["status"] == "True").await;
}

#[tokio::test]
async fn the_1001st_holder_is_refused_even_with_the_longest_names() {
    let ns = Cluster::shared().namespace_named(&format!("{:x<63}", fastrand::u64(..))).await;
    let name = |number: usize| format!("{number:x<253}");
    // The API server's JSON takes six bytes for a `<`, and four for an emoji.
    let spec = json!({"mode": "Shared", "holder": "<🔒".repeat(126) + "x", "note": "🔒".repeat(1024)});
    for_each_of(1000, async |number| _ = ns.claim(&name(number), spec.clone()).await).await;
    let _operator = ns.operator().await;
    ns.granted(&name(999)).await;

    let refused = ns.claim_is(&name(1000), spec.clone(), "Refused").await;
    assert_eq!(refused.reason(), "QueueFull");
    assert_mentions(refused.message(), &["1000 holders"]);
    ns.holds("elsewhere", json!({"lock": "other"})).await;
    assert_eq!(ns.locks().get("db").await.holders().len(), 1000);

    ns.release(&name(0)).await;
    ns.holds(&name(1001), spec).await;
}
