//! With no operator a lock's status goes stale, and `dlock status` says so.

use serde_json::{Value, json};

use super::stage::{Stage, dlock, ends, in_order};
use crate::support::{
    eventually,
    objects::{Fields, User, assert_mentions},
};

#[tokio::test]
async fn whatever_an_operator_has_left_undone_is_reported() {
    let mut stage = Stage::new().await;
    for lock in ["expired", "released", "abandoned", "revoked", "overlong", "rested", "untouched"] {
        stage.locks().create(lock, json!({})).await;
        stage.holds(lock, json!({"lock": lock, "holder": "alice"})).await;
    }
    for lock in ["taken", "edited"] {
        stage.locks().create(lock, json!({})).await;
        stage.locks().in_phase(lock, "Free").await;
    }
    stage.operator.kill();
    // No short time can run out before the operator is gone.
    User::claims(&*stage).edit_status("expired", json!({"ttl": "1s"})).await;
    let generation = stage.locks().edit("overlong", json!({"maxHold": "1s"})).await["metadata"]["generation"].take();
    stage.locks().edit_status("overlong", json!({"observedGeneration": generation})).await;
    let mut entry = stage.locks().get("rested").await["status"]["holders"][0].take();
    entry["ended"] = json!({"outcome": "Expired", "at": entry["acquiredAt"], "rest": "1s"});
    stage.locks().edit_status("rested", json!({"holders": [entry]})).await;
    stage.release("released").await;
    User::claims(&*stage).edit("abandoned", json!({"abandon": "failed"})).await;
    User::claims(&*stage).edit("revoked", json!({"revoke": "stuck"})).await;
    stage.locks().edit("taken", json!({"holder": "bob"})).await;
    stage.locks().edit("edited", json!({"permits": 2})).await;
    stage.locks().create("new", json!({"holder": "bob"})).await;

    // The first look must tell: what is not overdue yet is given its time.
    let at_once = [
        ("new", ["Pending", "spec.holder is bob"]),
        ("taken", ["Pending", "spec.holder is bob"]),
        ("edited", ["Free", "last change"]),
        ("released", ["alice released it", "released"]),
        ("abandoned", ["has ended", "abandoned: failed"]),
        ("revoked", ["told alice to stop", "to be revoked"]),
    ];
    for (process, parts) in at_once.map(|(lock, parts)| (stage.start(&format!("status {lock}")), parts)) {
        let status = ends(process, 0, "").await.stdout;
        in_order(&status, &parts);
        assert!(status.contains("NoOperator") && !status.contains("holding"), "{status}");
    }
    for (lock, said) in [("expired", "past its TTL"), ("overlong", "past maxHold"), ("rested", "freed the permit")] {
        assert_mentions(&stage.status_shows(lock, "NoOperator").await, &[said]);
    }
    let unattended = async |stage: &Stage| -> Vec<String> {
        let locks: Vec<Value> = serde_json::from_str(&stage.ok("status -o json").await).unwrap();
        locks.iter().filter(|lock| lock["reason"] == "NoOperator").map(|lock| lock.text("/lock").to_owned()).collect()
    };
    let all = ["abandoned", "edited", "expired", "new", "overlong", "released", "rested", "revoked", "taken"];
    assert_eq!(unattended(&stage).await, all);

    stage.operator.restart().await;
    eventually("the operator has caught up", async || unattended(&stage).await.is_empty()).await;
}

#[tokio::test]
async fn a_hold_is_judged_by_its_last_renewal_and_by_the_clusters_clock() {
    let mut stage = Stage::new().await;
    stage.holds("a", json!({"renewTime": "0"})).await;
    stage.operator.kill();
    User::claims(&*stage).edit_status("a", json!({"ttl": "2s"})).await;
    stage.status_shows("db", "NoOperator").await;
    let proxy = stage.proxy().await;
    ends(dlock(&stage.through(&proxy), "status db"), 0, "").await;
    assert!(proxy.count(|request| request.matches("GET", "/version")) > 0, "it asks the cluster for the time");
    stage.renewing(&["a"], stage.status_shows("db", "holding")).await;
}
