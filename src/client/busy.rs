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
        let oldest = lock.status.in_the_way_of(spec.item.as_deref()).next().map(|entry| entry.holder.clone());
        *holder = oldest.or(lock.status.external_holder);
    }
    error
}
