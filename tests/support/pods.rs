//! Pods as records. The tests play the scheduler and the kubelet.

use serde_json::{Value, json};

use super::{
    Namespace,
    objects::{Fields, Objects, User},
};

pub const GATE: &str = "dlock.dev/lock";

pub fn gates(pod: &Value) -> Vec<&str> {
    pod["spec"]["schedulingGates"].as_array().into_iter().flatten().map(|gate| gate.text("/name")).collect()
}

/// The value of the annotation `dlock.dev/NAME`.
pub fn annotation(pod: &Value, name: &str) -> u64 {
    pod["metadata"]["annotations"][format!("dlock.dev/{name}")].as_str().unwrap().parse().unwrap()
}

pub trait Pods: User {
    fn pods(&self) -> Objects {
        self.objects("v1", "Pod")
    }

    /// A Pod that asks for the lock `db`.
    async fn pod_behind(&self, name: &str, annotations: Value, gates: &[&str]) -> Value {
        let gates: Vec<_> = gates.iter().map(|gate| json!({"name": gate})).collect();
        let metadata = json!({"name": name, "labels": {GATE: "db"}, "annotations": annotations});
        let spec = json!({"schedulingGates": gates, "containers": [{"name": "main", "image": "none"}]});
        self.pods().try_create(metadata, spec).await.unwrap()
    }

    async fn pod(&self, name: &str, annotations: Value) -> Value {
        self.pod_behind(name, annotations, &[GATE]).await
    }

    /// Creates a Pod, and gives the Event that tells it to wait.
    async fn waiting_pod(&self, name: &str, annotations: Value) -> String {
        self.pod(name, annotations).await;
        self.event(name, "WaitingForLock").await
    }

    async fn admitted(&self, name: &str) -> Value {
        self.pods().until(name, "has its gate lifted", |pod| pod.is_object() && !gates(pod).contains(&GATE)).await
    }

    async fn still_gated(&self, name: &str) {
        self.settled().await;
        assert!(gates(&self.pods().get(name).await).contains(&GATE), "{name} was let through");
    }

    async fn schedule(&self, name: &str) {
        self.admitted(name).await;
        let binding = json!({"metadata": {"name": name}, "target": {"kind": "Node", "name": "node"}});
        self.pods().post(name, "binding", binding).await;
    }

    async fn set_state(&self, name: &str, phase: &str, state: Value) {
        let container =
            json!({"name": "main", "image": "none", "imageID": "", "ready": false, "restartCount": 0, "state": state});
        self.pods().edit_status(name, json!({"phase": phase, "containerStatuses": [container]})).await;
    }

    /// Creates a Pod, and runs it once it has the lock.
    async fn running_pod(&self, name: &str) {
        self.pod(name, json!({})).await;
        self.run(name).await;
    }

    async fn run(&self, name: &str) {
        self.schedule(name).await;
        self.set_state(name, "Running", json!({"running": {}})).await;
    }

    async fn finish(&self, name: &str, phase: &str) {
        self.set_state(name, phase, json!({"terminated": {"exitCode": i32::from(phase == "Failed")}})).await;
    }

    /// The claim that the operator filed for a Pod.
    async fn claim_of(&self, pod: &str) -> Value {
        self.claims().list().await.into_iter().find(|claim| claim["spec"]["pod"]["name"] == pod).unwrap_or_default()
    }
}

impl Pods for Namespace {}
