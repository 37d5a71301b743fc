//! `spec.abandon`: a holder says that it has stopped with its work unfinished.

use serde_json::json;

use crate::support::{
    Cluster,
    objects::{Fields, User, assert_mentions, served},
};

#[tokio::test]
async fn an_abandoned_hold_is_an_unclean_end() {
    let (ns, _operator) = served().await;
    ns.holds("a", json!({})).await;
    ns.waits("b", json!({"recovery": "Manual"})).await;
    ns.waits("c", json!({})).await;

    ns.claims().edit("a", json!({"abandon": "step 3 failed"})).await;
    let abandoned = ns.claims().in_phase("a", "Expired").await;
    assert_eq!(abandoned.reason(), "Abandoned");
    assert_mentions(abandoned.message(), &["step 3 failed"]);
    ns.granted("b").await;

    ns.claims().edit("b", json!({"abandon": "so did step 4"})).await;
    ns.locks().until("db", "awaits recovery", |lock| lock.condition("Ready")["reason"] == "AwaitingRecovery").await;
    ns.still(&[("c", "Waiting")]).await;
    ns.release("b").await;
    ns.granted("c").await;
}

#[tokio::test]
async fn it_is_set_once_and_never_beside_a_pod() {
    let ns = Cluster::shared().namespace().await;
    let rejection = async |name: &str, reason| {
        let patch = json!({"spec": {"abandon": reason}});
        ns.claims().try_patch(name, patch).await.expect_err("the change is rejected").to_string()
    };
    ns.claim("a", json!({})).await;
    assert_mentions(&rejection("a", json!("x".repeat(1025))).await, &["spec.abandon", "1024"]);
    ns.claims().edit("a", json!({"abandon": "first"})).await;
    ns.claims().edit("a", json!({"abandon": "first", "renewTime": "1"})).await;
    assert_mentions(&rejection("a", json!("second")).await, &["abandon is set already"]);
    assert_mentions(&rejection("a", json!(null)).await, &["abandon cannot be unset"]);

    ns.claim("of-pod", json!({"pod": {"name": "p", "uid": "1"}})).await;
    assert_mentions(&rejection("of-pod", json!("stop")).await, &["cannot be abandoned", "delete the Pod"]);
}
