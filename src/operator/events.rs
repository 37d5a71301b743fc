//! Kubernetes Events. Each is its own object: kube's recorder would merge those that differ only in text.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde_json::{Value, json};

use crate::api::{API_VERSION, Lock, Meta, PodId, names, text};

/// The API server takes a note of 1 kB.
const NOTE_BYTES: usize = 1000;

pub struct Event {
    namespace: String,
    regarding: Value,
    warning: bool,
    reason: String,
    note: String,
}

impl Event {
    pub fn on_pod(id: &PodId, warning: bool, reason: &str, note: &str) -> Self {
        let regarding = json!({"apiVersion": "v1", "kind": "Pod", "namespace": id.namespace, "name": id.pod.name, "uid": id.pod.uid});
        Self { namespace: id.namespace.clone(), regarding, warning, reason: reason.to_owned(), note: note.to_owned() }
    }

    pub fn warning_on_lock(lock: &Lock, reason: &str, note: String) -> Self {
        Self::warning_on("DistributedLock", &lock.meta, reason, note)
    }

    pub fn news_on_lock(lock: &Lock, reason: &str, note: String) -> Self {
        Self { warning: false, ..Self::warning_on_lock(lock, reason, note) }
    }

    pub fn warning_on_namespace(name: &str, reason: &str, note: String) -> Self {
        let regarding = json!({"apiVersion": "v1", "kind": "Namespace", "namespace": name, "name": name});
        Self { namespace: name.to_owned(), regarding, warning: true, reason: reason.to_owned(), note }
    }

    pub fn warning_on(kind: &str, meta: &Meta, reason: &str, note: String) -> Self {
        let regarding = json!({
            "apiVersion": API_VERSION, "kind": kind, "namespace": meta.namespace, "name": meta.name, "uid": meta.uid,
        });
        Self { namespace: meta.namespace.clone(), regarding, warning: true, reason: reason.to_owned(), note }
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn new_name(&self) -> String {
        names::hashed_name(self.regarding["name"].as_str().unwrap_or_default(), &uuid::Uuid::new_v4().to_string())
    }

    pub fn content(&self, instance: &str) -> Value {
        json!({
            "eventTime": MicroTime(Timestamp::now()),
            "reportingController": "dlock.dev/operator",
            "reportingInstance": instance,
            "action": "Arbitrate",
            "type": if self.warning { "Warning" } else { "Normal" },
            "reason": self.reason,
            "note": text::brief(&self.note, NOTE_BYTES),
            "regarding": self.regarding,
        })
    }
}
