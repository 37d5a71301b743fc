//! Names the holder of a busy lock.

use std::time::Duration;

use super::{Client, Error};
use crate::api::{LockClaimSpec, names};

const HOLDER_READ: Duration = Duration::from_secs(2);

/// Adds to a `Busy` who holds the lock, if that can be read.
pub(super) async fn with_holder(mut error: Error, client: &Client, spec: &LockClaimSpec) -> Error {
    let namespace = spec.lock_namespace.as_deref().unwrap_or(client.namespace());
    let requests = client.requests.in_namespace(namespace).within(HOLDER_READ);
    if let Error::Busy { holder, .. } = &mut error
        && let Ok(Some(lock)) = requests.lock(&names::lock_object_name(&spec.lock)).await
    {
        let oldest = lock.status.holders.into_iter().min_by_key(|entry| entry.ended.is_some());
        *holder = oldest.map(|entry| entry.holder).or(lock.status.external_holder);
    }
    error
}
