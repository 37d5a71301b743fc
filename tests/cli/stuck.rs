//! `dlock status --stuck`, and when a lock is not Ready.

use serde_json::{Value, json};

use super::stage::Stage;
use crate::support::{
    Cluster, eventually, eventually_some,
    objects::{Fields, User, assert_mentions, for_each_of},
    pods::Pods,
};

async fn stuck(stage: &Stage, flags: &str) -> Vec<String> {
    let locks: Vec<Value> = serde_json::from_str(&stage.ok(&format!("status --stuck {flags} -o json")).await).unwrap();
    locks.iter().map(|it| format!("{}/{} {}", it.text("/namespace"), it.text("/lock"), it.text("/reason"))).collect()
}

/// Part of `shared`, which has a cluster of its own.
pub async fn a_few_among_200_namespaces(cluster: &Cluster, stage: &Stage) {
    for_each_of(200, async |number| {
        let name = format!("team-{number}");
        let metadata = kube::api::ObjectMeta { name: Some(name.clone()), ..Default::default() };
        let namespace = k8s_openapi::api::core::v1::Namespace { metadata, ..Default::default() };
        kube::Api::all(stage.client()).create(&Default::default(), &namespace).await.unwrap();
        let (mut metadata, claims) = (json!({"name": "one"}), cluster.existing_namespace(&name));
        let spec = match number {
            17 => json!({"lock": "db", "ttl": "1s", "recovery": "Manual"}),
            133 => json!({"lock": "db", "permits": 2}),
            _ => json!({"lock": "db", "ttl": "1h"}),
        };
        claims.claims().try_create(metadata.take(), spec).await.unwrap();
    })
    .await;
    let wanted = ["team-133/db ExceedsPermits", "team-17/db AwaitingRecovery"];
    eventually("only those two are listed", async || stuck(stage, "-A").await == wanted).await;
    assert_eq!(stage.ok("status -A --stuck").await.lines().filter(|line| line.starts_with("team-")).count(), 2);
}

#[tokio::test]
async fn only_a_wait_that_no_time_will_end_needs_a_person() {
    let stage = Stage::new().await;
    stage.holds("holder", json!({"lock": "busy", "ttl": "never"})).await;
    stage.policy("unwanted", "frozen: {reason: unused}").await;
    stage.policy("weekend", "frozen: {reason: weekend, until: '2099-01-01T00:00:00Z'}").await;
    for lock in ["busy", "weekend"] {
        stage.waits(lock, json!({"lock": lock})).await;
    }
    let none = eventually_some("nothing is stuck", async || {
        Some(stage.ok("status --stuck").await).filter(|shown| shown.starts_with("No lock in"))
    });
    assert_mentions(&none.await, &["needs a person"]);

    stage.policy("closed", "permits: 0").await;
    for lock in ["unwanted", "closed"] {
        stage.waits(lock, json!({"lock": lock})).await;
    }
    User::claims(&*stage).edit("holder", json!({"revoke": "stop"})).await;
    let wanted =
        ["busy HolderNotStopped", "closed LockClosed", "unwanted Frozen"].map(|it| format!("{}/{it}", stage.name));
    eventually("three are listed", async || stuck(&stage, "").await == wanted).await;
}

#[tokio::test]
async fn a_holders_pod_does_not_make_its_lock_unready() {
    let stage = Stage::new().await;
    stage.pod("worker", json!({})).await;
    stage.schedule("worker").await;
    stage.set_state("worker", "Pending", json!({"waiting": {"reason": "ContainerCreating"}})).await;
    let ready = async |reason: &str| {
        let lock = stage.locks().until("db", reason, |lock| lock.condition("Ready")["reason"] == reason).await;
        assert_eq!(lock.condition("Ready")["status"], "True");
    };
    ready("HolderNotStarted").await;
    assert!(stuck(&stage, "").await.is_empty());
    stage.set_state("worker", "Pending", json!({"waiting": {"reason": "ErrImagePull"}})).await;
    eventually("it needs a person", async || stuck(&stage, "").await.len() == 1).await;

    let restarting = json!({"phase": "Pending", "conditions": [{"type": "AllContainersRestarting", "status": "True"}]});
    stage.pods().edit_status("worker", restarting).await;
    ready("Held").await;
    let lost = json!([{"type": "DisruptionTarget", "status": "True", "reason": "DeletionByPodGC"}]);
    stage.pods().edit_status("worker", json!({"phase": "Failed", "conditions": lost})).await;
    ready("HolderNotStopped").await;
    assert_eq!(stuck(&stage, "").await, [format!("{}/db HolderNotStopped", stage.name)]);
}
