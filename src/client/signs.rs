//! Looks for signs that an operator is at work in a namespace, with no more rights than a lock's user has.

use std::time::Duration;

use futures::StreamExt;
use kube::api::{WatchEvent, WatchParams};
use serde::de::IgnoredAny;

use super::{Client, requests::Requests};
use crate::rest::Resource;

/// How long the server keeps one look open.
pub(super) const LOOK: Duration = Duration::from_secs(5);

impl Client {
    /// Whether an operator shows itself in this client's namespace within the given time.
    pub(crate) async fn sees_operator_at_work(&self, within: Duration) -> bool {
        let look = tokio::time::timeout(within + self.requests.rest.slack(), await_operator(&self.requests));
        look.await == Ok(Some(()))
    }
}

/// Resolves at the first sign from now on, or with `None` when the look has ended without one.
pub(super) async fn await_operator(requests: &Requests) -> Option<()> {
    let (rest, namespace) = (&requests.rest, Some(&*requests.namespace));
    let version = rest.present_version(Resource::Claims, &requests.namespace).await.ok()?;

    let first = async |resource, fields, is_sign: fn(&WatchEvent<IgnoredAny>) -> bool| {
        let params = WatchParams::default().fields(fields).timeout(LOOK.as_secs() as u32).disable_bookmarks();
        let mut events = Box::pin(rest.watch(resource, namespace, &params, version).await.ok()?);
        while !is_sign(&events.next().await?.ok()?) {}
        Some(())
    };
    // A claim is added to this selection by its first answer. Nearly every write to a lock is an operator's.
    let answer = first(Resource::Claims, "status.phase!=", |event| matches!(event, WatchEvent::Added(_)));
    let lock_write = first(Resource::Locks, "", |_| true);
    tokio::select! {
        Some(()) = answer => Some(()),
        Some(()) = lock_write => Some(()),
        else => None,
    }
}
