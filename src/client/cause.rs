//! What a lock can add to why a claim did not get it.

use std::time::Duration;

use super::{Client, Error};
use crate::api::{LockClaimSpec, names, reason};

const READ: Duration = Duration::from_secs(2);

pub(super) fn is_busy_operator(error: &Error, client: &Client) -> bool {
    *error == Error::busy_operator(client.namespace())
}

/// Names the holder of a busy lock, or why a running operator cannot answer its claims, if the lock can be read.
pub(super) async fn with_cause(mut error: Error, client: &Client, spec: &LockClaimSpec) -> Error {
    if !matches!(error, Error::Busy { .. }) && !is_busy_operator(&error, client) {
        return error;
    }
    let namespace = spec.lock_namespace.as_deref().unwrap_or(client.namespace());
    let requests = client.requests.in_namespace(namespace).within(READ);
    let Ok(Some(lock)) = requests.lock(&names::lock_object_name(&spec.lock)).await else { return error };
    if let Error::Busy { holder, .. } = &mut error {
        let oldest = lock.status.in_the_way_of(spec.item.as_deref()).next().map(|entry| entry.holder.clone());
        *holder = oldest.or(lock.status.external_holder);
    } else if let Some(ready) = lock.status.ready().filter(|ready| ready.reason == reason::CLAIM_UNAVAILABLE) {
        return Error::unavailable(format!("the operator cannot answer for the lock {}: {}", spec.lock, ready.message));
    }
    error
}
