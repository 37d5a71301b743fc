//! What tells this cluster from others in the values of backend keys.

use std::time::Duration;

use serde_json::Value;
use tokio::{sync::mpsc, time::sleep};

use super::input::Input;
use crate::rest::{Object, Resource, Rest};

const RETRY: Duration = Duration::from_secs(1);
const RETRY_AFTER_REFUSAL: Duration = Duration::from_secs(30);

/// Tells the engine the UID of `kube-system`, or of the one namespace that the operator serves.
pub async fn find(rest: Rest, watch_namespace: Option<&str>, inputs: &mpsc::Sender<Input>) {
    let name = watch_namespace.unwrap_or("kube-system");
    let mut has_warned = false;
    loop {
        let cause = match rest.get::<Value>(Object { resource: Resource::Namespaces, namespace: None, name }).await {
            Ok(Some(ref namespace)) if let Some(uid) = namespace["metadata"]["uid"].as_str() => {
                let _ = inputs.send(Input::Cluster(Some(uid.to_owned()))).await;
                return;
            }
            Ok(_) => "it does not exist".to_owned(),
            Err(error) if matches!(error.code(), Some(403 | 404)) => error.to_string(),
            Err(_) => {
                sleep(RETRY).await;
                continue;
            }
        };
        if !std::mem::replace(&mut has_warned, true) {
            let advice = "so it clears no backend key that was left behind; give it the right to get that namespace";
            tracing::warn!(namespace = name, cause, "the operator cannot identify its cluster, {advice}");
            let _ = inputs.send(Input::Cluster(None)).await;
        }
        sleep(RETRY_AFTER_REFUSAL).await;
    }
}
