//! A TTL that a renewal lengthens.

use serde_json::{Value, json};

use crate::support::{
    Namespace,
    objects::{Fields, User, assert_mentions, served},
};

async fn rejection(ns: &Namespace, name: &str, ttl: Value) -> String {
    ns.claims().try_patch(name, json!({"spec": {"ttl": ttl}})).await.expect_err("the change is rejected").to_string()
}

async fn lengthen(ns: &Namespace, name: &str, asked: &str, in_force: &str) -> Value {
    ns.claims().edit(name, json!({"ttl": asked})).await;
    ns.claims().until(name, "has its new TTL", |claim| claim["status"]["ttl"] == in_force).await
}

#[tokio::test]
async fn it_grows_for_holders_and_waiters_and_never_shrinks() {
    let (ns, _operator) = served().await;
    ns.holds("holder", json!({"ttl": "10m"})).await;
    ns.waits("waiter", json!({"ttl": "10m"})).await;
    for name in ["holder", "waiter"] {
        lengthen(&ns, name, "1h", "1h").await;
        ns.claims().edit(name, json!({"ttl": "60m"})).await;
        for shorter in [json!("59m"), json!(null)] {
            assert_mentions(&rejection(&ns, name, shorter).await, &["cannot be shortened"]);
        }
        assert_mentions(&rejection(&ns, name, json!("1d")).await, &["24h for a day"]);
        let endless = lengthen(&ns, name, "never", "never").await;
        assert!(endless["status"]["deadline"].is_null());
        assert_mentions(&rejection(&ns, name, json!("720h")).await, &["cannot be shortened"]);
    }
    ns.still(&[("holder", "Held"), ("waiter", "Waiting")]).await;
}

#[tokio::test]
async fn it_starts_from_the_locks_and_max_hold_caps_it() {
    let (ns, _operator) = served().await;
    ns.locks().create("db", json!({"ttl": "10m", "maxHold": "2h"})).await;
    ns.holds("a", json!({"ttl": null})).await;
    assert_mentions(&rejection(&ns, "a", json!("5m")).await, &["cannot be shortened"]);
    let capped = lengthen(&ns, "a", "never", "2h").await;
    assert_mentions(capped.condition("TTLCapped").text("/message"), &["maxHold has fixed it at 2h"]);
}
