//! Jobs as records. The tests play their controller.

use serde_json::{Value, json};

use super::{
    Namespace,
    objects::{Fields, Objects, User},
    pods::{GATE, Pods},
};

/// A Job whose Pods share the lock `db`.
pub struct Job<'a> {
    ns: &'a Namespace,
    stored: Value,
}

impl<'a> Job<'a> {
    pub async fn new(ns: &'a Namespace, name: &str) -> Self {
        Self::with(ns, name, json!({})).await
    }

    /// With more annotations on its Pods.
    pub async fn with(ns: &'a Namespace, name: &str, mut annotations: Value) -> Self {
        annotations["dlock.dev/scope"] = "Job".into();
        let template = json!({
            "metadata": {"labels": {GATE: "db"}, "annotations": annotations},
            "spec": {
                "schedulingGates": [{"name": GATE}],
                "restartPolicy": "Never",
                "containers": [{"name": "main", "image": "none"}],
            },
        });
        Self { ns, stored: jobs(ns).create(name, json!({"template": template})).await }
    }

    /// Waits until there is one of this name.
    pub async fn made_by_another(ns: &'a Namespace, name: &str) -> Self {
        Self { ns, stored: jobs(ns).until(name, "exists", Value::is_object).await }
    }

    /// The Job `reindex`, with these Pods running.
    pub async fn running(ns: &'a Namespace, pods: &[&str]) -> Self {
        let job = Self::new(ns, "reindex").await;
        for pod in pods {
            job.run(pod).await;
        }
        job
    }

    pub async fn add_pod(&self, name: &str) {
        let (job, mut template) = (&self.stored, self.stored["spec"]["template"].clone());
        let owner =
            json!({"apiVersion": "batch/v1", "kind": "Job", "name": job.name(), "uid": job.uid(), "controller": true});
        template["metadata"]["name"] = name.into();
        template["metadata"]["ownerReferences"] = json!([owner]);
        self.ns.pods().try_create(template["metadata"].take(), template["spec"].take()).await.unwrap();
    }

    /// Adds a Pod, and runs it once it is let through.
    pub async fn run(&self, pod: &str) {
        self.add_pod(pod).await;
        self.ns.run(pod).await;
    }

    pub async fn fail(&self, pod: &str) {
        self.ns.finish(pod, "Failed").await;
    }

    /// Marks it as past its limit of retries.
    pub async fn give_up(&self) {
        let conditions = ["FailureTarget", "Failed"].map(|kind| json!({"type": kind, "status": "True"}));
        let status = json!({"startTime": self.stored["metadata"]["creationTimestamp"], "conditions": conditions});
        jobs(self.ns).edit_status(self.stored.name(), status).await;
    }

    pub async fn complete(&self) {
        let conditions = ["SuccessCriteriaMet", "Complete"].map(|kind| json!({"type": kind, "status": "True"}));
        let time = &self.stored["metadata"]["creationTimestamp"];
        let status = json!({"startTime": time, "completionTime": time, "succeeded": 1, "conditions": conditions});
        jobs(self.ns).edit_status(self.stored.name(), status).await;
    }

    pub async fn set_suspended(&self, suspend: bool) {
        jobs(self.ns).edit(self.stored.name(), json!({"suspend": suspend})).await;
    }

    /// No garbage collector runs here, so its Pods stay.
    pub async fn delete(&self) {
        jobs(self.ns).delete_with(self.stored.name(), &kube::api::DeleteParams::background()).await;
    }

    /// Its claim on `db`, or null.
    pub async fn claim(&self) -> Value {
        let is_its = |claim: &Value| claim["spec"]["job"]["uid"] == self.stored.uid() && claim["spec"]["lock"] == "db";
        self.ns.claims().list().await.into_iter().find(is_its).unwrap_or_default()
    }
}

fn jobs(ns: &Namespace) -> Objects {
    ns.objects("batch/v1", "Job")
}
