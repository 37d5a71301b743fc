//! What tells this cluster from others in the values of backend keys.

use std::time::Duration;

use serde_json::Value;
use tokio::{sync::mpsc, time::sleep};

use super::input::Input;
use crate::rest::{Object, Resource, Rest};

const RETRY: Duration = Duration::from_secs(1);
const RETRY_AFTER_REFUSAL: Duration = Duration::from_secs(30);
/// No lock is served until the cluster is known, or this many reads have failed.
const FAILURES_BORNE: u32 = 3;

/// Tells the engine the UID of `kube-system`, or of the one namespace that the operator serves.
pub async fn find(rest: Rest, watch_namespace: Option<&str>, inputs: &mpsc::Sender<Input>) {
    let name = watch_namespace.unwrap_or("kube-system");
    let mut has_warned = false;
    for failures in 1.. {
        let found = rest.get::<Value>(Object { resource: Resource::Namespaces, namespace: None, name }).await;
        let (cause, is_refusal) = match found {
            Ok(Some(ref namespace)) if let Some(uid) = namespace["metadata"]["uid"].as_str() => {
                let _ = inputs.send(Input::Cluster(Some(uid.to_owned()))).await;
                return;
            }
            Ok(_) => ("it does not exist".to_owned(), true),
            Err(error) => (error.to_string(), error.code() == Some(403)),
        };
        if (is_refusal || failures >= FAILURES_BORNE) && !std::mem::replace(&mut has_warned, true) {
            let effect = "until it can get that namespace, it clears no backend key that was left behind";
            tracing::warn!(namespace = name, cause, "the operator cannot identify its cluster: {effect}");
            let _ = inputs.send(Input::Cluster(None)).await;
        }
        sleep(if is_refusal { RETRY_AFTER_REFUSAL } else { RETRY }).await;
    }
}
