//! Reading the heartbeat of an operator's installation.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use tokio::sync::Mutex;

use super::{clock, requests::Requests};
use crate::{
    api::{ALL_NAMESPACES, INSTALLATION_LEASE, INSTALLATION_NAMESPACE, last_heartbeat},
    rest::Resource,
    rules::contender::{Failure, Reply},
};

/// How long one read serves all the claims of a client.
const SHARED_FOR: Duration = Duration::from_secs(1);

/// The last reply for each namespace, and when it came.
#[derive(Default)]
pub(super) struct Heartbeats(Mutex<HashMap<Arc<str>, (Duration, Reply)>>);

impl Heartbeats {
    pub async fn read(&self, requests: &Requests) -> Reply {
        let mut replies = self.0.lock().await;
        replies.retain(|_, (at, _)| clock::now() < *at + SHARED_FOR);
        if !replies.contains_key(&requests.namespace) {
            let newest = newest(requests, &requests.namespace).await;
            let reply = newest.map_or_else(Reply::Failed, |at| at.map_or(Reply::Missing, Reply::Heartbeat));
            replies.insert(Arc::clone(&requests.namespace), (clock::now(), reply));
        }
        replies[&requests.namespace].1.clone()
    }
}

pub(super) async fn newest(requests: &Requests, namespace: &str) -> Result<Option<Timestamp>, Failure> {
    let read = async |place: &str| match place {
        ALL_NAMESPACES => Ok(None),
        _ => requests.get::<Lease>(Resource::Leases.object(place, INSTALLATION_LEASE)).await,
    };
    let (of_all, of_one) = tokio::try_join!(read(INSTALLATION_NAMESPACE), read(namespace))?;
    Ok(of_all.iter().chain(&of_one).filter_map(|lease| last_heartbeat(lease, namespace)).max())
}
