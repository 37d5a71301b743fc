//! With no operator a lock's status goes stale, and `dlock status` says so by the heartbeat.

use serde_json::{Value, json};

use super::stage::{Stage, dlock, ends};
use crate::support::{
    eventually,
    objects::{Fields, User, assert_mentions},
};

#[tokio::test]
async fn every_lock_says_that_no_operator_runs_and_those_in_use_are_stuck() {
    let mut stage = Stage::new().await;
    for lock in ["held", "released", "taken", "unused"] {
        stage.locks().create(lock, json!({})).await;
        stage.locks().in_phase(lock, "Free").await;
    }
    for lock in ["held", "released"] {
        stage.holds(lock, json!({"lock": lock, "holder": "alice"})).await;
    }
    stage.operator.kill();
    stage.release("released").await;
    stage.locks().edit("taken", json!({"holder": "bob"})).await;

    let status = stage.status_shows("released", "NoOperator").await;
    assert_mentions(&status, &["out of date", "unknown", "kubectl get pods", "only while an operator runs"]);
    assert!(!status.contains("holding"), "{status}");
    let unattended = async |stage: &Stage, flag: &str| -> Vec<String> {
        let locks: Vec<Value> = serde_json::from_str(&stage.ok(&format!("status -o json {flag}")).await).unwrap();
        locks.iter().filter(|lock| lock["reason"] == "NoOperator").map(|lock| lock.text("/lock").to_owned()).collect()
    };
    assert_eq!(unattended(&stage, "").await, ["held", "released", "taken", "unused"]);
    assert_eq!(unattended(&stage, "--stuck").await, ["held", "released", "taken"]);

    stage.operator.restart().await;
    eventually("the heartbeat is back", async || unattended(&stage, "").await.is_empty()).await;
}

#[tokio::test]
async fn a_heartbeat_that_cannot_be_read_blames_no_operator_until_a_claim_goes_unanswered() {
    let mut stage = Stage::new().await;
    stage.holds("a", json!({"holder": "alice"})).await;
    stage.operator.kill();
    let proxy = stage.proxy().await;
    proxy.intercept("/leases/", 403, "not for you");
    let status = async || ends(dlock(&stage.through(&proxy), "status db"), 0, "").await.stdout;
    stage.status_shows("db", "NoOperator").await;
    assert!(!status().await.contains("Operator"));
    stage.claim("b", json!({})).await;
    eventually("it tells of the claim", async || status().await.contains("OperatorUnknown")).await;
    assert_mentions(&status().await, &["1 claim without an answer", "cannot be read"]);
}
