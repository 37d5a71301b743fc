//! Acquiring, renewing and releasing locks.
//!
//! Each acquisition is one task: `filing` creates the claim, `waiting` sees it to the grant, `holding` keeps it
//! and `removal` deletes it. `tracker` renews it and follows it on a `feed` throughout.

#![cfg_attr(
    not(all(feature = "cli", feature = "http")),
    allow(dead_code, unused_imports, reason = "a part of this module serves only the command line or the gateway")
)]

mod acquire;
mod attached;
pub(crate) mod clock;
mod error;
mod feed;
mod filing;
mod guard;
mod holding;
mod inspect;
mod pending;
mod removal;
mod report;
mod requests;
mod retry;
mod tracker;
mod waiting;

pub use acquire::Acquire;
pub(crate) use attached::Attached;
pub use error::Error;
pub(crate) use guard::Tenure;
pub use guard::{Grant, Guard};
pub(crate) use inspect::{Holding, Inspection};
pub(crate) use pending::{Pending, Progress};
pub(crate) use report::LockReport;

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::sync::{Semaphore, SemaphorePermit};

use self::{
    feed::{Feed, Subscription},
    requests::Requests,
};
use crate::{
    api::{LockClaimSpec, WAITER_TTL},
    connection,
};

/// Requests that a client's waiters have under way at once. Each takes a connection. Holders never queue.
const TURNS: usize = 32;

/// A way to the locks of one cluster.
///
/// Make one and clone it: clones share their connections, and one watch for each namespace. It needs a
/// tokio runtime that keeps running while locks are held.
#[derive(Clone)]
pub struct Client {
    requests: Requests,
    shared: Arc<Shared>,
}

struct Shared {
    /// Labels this client's claims.
    id: String,
    feeds: Mutex<HashMap<Arc<str>, Arc<Feed>>>,
    turns: Semaphore,
}

impl Client {
    /// Finds the cluster and namespace as `kubectl` does: `KUBECONFIG`, `~/.kube/config`, or the Pod's own
    /// ServiceAccount. It makes no request.
    pub async fn connect() -> Result<Self, Error> {
        let config = kube::Config::infer().await.map_err(|cause| {
            Error::unavailable(format!(
                "found no cluster: set KUBECONFIG, or run in a Pod with a ServiceAccount ({cause})"
            ))
        })?;
        Self::from_config(config)
    }

    /// Uses the given cluster, credentials and default namespace. It makes no request.
    ///
    /// This is the one place where a type of the `kube` crate (version 5) shows.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn from_config(config: kube::Config) -> Result<Self, Error> {
        let address = config.cluster_url.authority().and_then(|authority| authority.as_str().rsplit('@').next());
        let server = format!("the API server at {}", address.unwrap_or_default());
        let kube = connection::connect(config).map_err(|cause| match cause {
            kube::Error::Auth(_) => Error::from_server(&cause, "", &server),
            _ => Error::unavailable(format!("cannot use the settings for {server} ({cause}): check the kubeconfig")),
        })?;
        Ok(Self::over(Requests::new(kube, &server)))
    }

    fn over(requests: Requests) -> Self {
        let shared =
            Shared { id: uuid::Uuid::new_v4().to_string(), feeds: Mutex::default(), turns: Semaphore::new(TURNS) };
        Self { requests, shared: Arc::new(shared) }
    }

    /// The namespace of this client's claims and, unless a request names another, of its locks.
    pub fn namespace(&self) -> &str {
        &self.requests.namespace
    }

    /// This client in another namespace.
    #[must_use]
    pub fn in_namespace(&self, namespace: impl AsRef<str>) -> Self {
        Self { requests: self.requests.in_namespace(namespace.as_ref()), shared: self.shared.clone() }
    }

    /// Waits in line for a lock, which is made if it is missing.
    ///
    /// The name is any text of up to 512 bytes without control characters, such as `db` or `/data/a.csv`.
    pub fn lock(&self, name: impl Into<String>) -> Acquire {
        self.claim(LockClaimSpec::new(name))
    }

    /// Takes a lock if it is free and nobody waits for it, and otherwise fails with [`Error::Busy`].
    ///
    /// ```no_run
    /// # async fn example(client: dlock::Client) -> Result<(), dlock::Error> {
    /// match client.try_lock("nightly-report").await {
    ///     Ok(guard) => guard.release().await?,
    ///     Err(dlock::Error::Busy { holder, .. }) => println!("left to {holder:?}"),
    ///     Err(other) => return Err(other),
    /// }
    /// # Ok(()) }
    /// ```
    pub fn try_lock(&self, name: impl Into<String>) -> Acquire {
        self.lock(name).timeout(Duration::ZERO)
    }

    /// A request with every option as it is stored.
    pub(crate) fn claim(&self, spec: LockClaimSpec) -> Acquire {
        Acquire::new(self.clone(), spec)
    }

    pub(crate) fn kube(&self) -> &kube::Client {
        &self.requests.kube
    }

    /// A client with the caller's `Authorization` header, which shares nothing with this one but idle connections.
    pub(crate) fn on_behalf_of(&self, authorization: http::HeaderValue, namespace: &str) -> Self {
        let mut requests = self.requests.in_namespace(namespace);
        requests.authorization = Some(authorization);
        Self::over(requests)
    }

    /// Whether the API server answers at all.
    pub(crate) async fn probe(&self) -> Result<(), Error> {
        self.requests.probe().await
    }

    fn subscribe(&self, name: &str) -> Subscription {
        let mut feeds = self.shared.feeds.lock().unwrap_or_else(PoisonError::into_inner);
        let feed = feeds.entry(self.requests.namespace.clone());
        feed.or_insert_with(|| Feed::of_client(&self.requests, &self.shared.id)).subscribe(name)
    }

    /// A turn to make a request. One that takes very long to come is not waited for.
    async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        tokio::time::timeout(WAITER_TTL, self.shared.turns.acquire()).await.ok()?.ok()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("namespace", &self.namespace()).finish_non_exhaustive()
    }
}
