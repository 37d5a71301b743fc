//! Whether an operator runs, by the heartbeat of its installation.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use tokio::sync::Mutex;

use super::{Client, Error, clock, requests::Requests};
use crate::{
    api::{ALL_NAMESPACES, INSTALLATION_LEASE, INSTALLATION_NAMESPACE, last_heartbeat},
    rest::Resource,
    rules::contender::{Failure, PATIENCE, Reply},
};

/// How long one read serves all the claims of a client.
const SHARED_FOR: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Presence {
    Running,
    /// With whether there ever was a heartbeat.
    Absent {
        has_run: bool,
    },
    /// Why the heartbeat cannot be read.
    Unknown(Error),
}

impl Presence {
    /// Why a request in this namespace has had no answer, and what to do.
    pub fn explain(&self, namespace: &str) -> Error {
        match self {
            Self::Running => Error::busy_operator(namespace),
            Self::Absent { .. } => Error::no_operator(namespace),
            Self::Unknown(cause) => Error::unknown_operator(namespace, cause),
        }
    }
}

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

impl Client {
    /// Whether an operator serves this client's namespace.
    pub(crate) async fn operator(&self) -> Presence {
        self.operator_of(self.namespace(), self.cluster_time().await).await
    }

    /// The same for a namespace or for [`ALL_NAMESPACES`], at a time of the API server's clock.
    pub(crate) async fn operator_of(&self, namespace: &str, now: Option<Timestamp>) -> Presence {
        match (newest(&self.requests, namespace).await, now) {
            (Err(failure), _) => Presence::Unknown(failure.error),
            (Ok(Some(_)), None) => Presence::Unknown(Error::unavailable("the API server does not tell its time")),
            (Ok(Some(at)), Some(now)) if now < at + PATIENCE => Presence::Running,
            (Ok(at), _) => Presence::Absent { has_run: at.is_some() },
        }
    }
}

async fn newest(requests: &Requests, namespace: &str) -> Result<Option<Timestamp>, Failure> {
    let read = async |place: &str| match place {
        ALL_NAMESPACES => Ok(None),
        _ => requests.get::<Lease>(Resource::Leases.object(place, INSTALLATION_LEASE)).await,
    };
    let (of_all, of_one) = tokio::try_join!(read(INSTALLATION_NAMESPACE), read(namespace))?;
    Ok(of_all.iter().chain(&of_one).filter_map(|lease| last_heartbeat(lease, namespace)).max())
}
