//! The operator's three writes to a Pod. Each is a swap, and spares what others keep there.

use jiff::Timestamp;
use kube::api::Patch;
use serde_json::{Value, json};

use crate::{
    api::{POD_LOCK, PROGRESS_ANNOTATION, Pod, PodGrant, Progress, REFUSED_CONDITION},
    rest::same_version,
};

pub fn lift_gate(pod: &Pod, grant: &PodGrant) -> Patch<Value> {
    let spec = json!({"schedulingGates": [{"$patch": "delete", "name": POD_LOCK}]});
    let removed = pod.stale_item_annotations.iter().map(|key| (key.clone(), Value::Null));
    let written = pod.annotations_at_start(grant).into_iter().map(|(key, value)| (key, Value::String(value)));
    Patch::Strategic(json!({"metadata": annotated(pod, removed.chain(written).collect()), "spec": spec}))
}

pub fn note_progress(pod: &Pod, progress: &Progress) -> Patch<Value> {
    Patch::Strategic(json!({"metadata": annotated(pod, json!({PROGRESS_ANNOTATION: json!(progress).to_string()}))}))
}

/// For the Pod's status.
pub fn fail(pod: &Pod, reason: &str, message: &str) -> Patch<Value> {
    let now = Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let condition = json!({
        "type": REFUSED_CONDITION, "status": "True", "reason": reason, "message": message, "lastTransitionTime": now,
    });
    // kubectl shows this reason as the Pod's status, unless PodScheduled still gives its gate as the reason.
    let shown = format!("Lock{reason}");
    let unscheduled = json!({"type": "PodScheduled", "status": "False", "reason": shown, "message": message});
    let status =
        json!({"phase": "Failed", "reason": shown, "message": message, "conditions": [condition, unscheduled]});
    Patch::Strategic(json!({"metadata": same_version(&pod.meta), "status": status}))
}

fn annotated(pod: &Pod, annotations: Value) -> Value {
    let mut metadata = same_version(&pod.meta);
    metadata["annotations"] = annotations;
    metadata
}
