//! Acquiring, renewing and releasing locks.
//!
//! A [`Contender`](crate::rules::contender::Contender) decides everything about a claim. Each has a `task` that gives
//! it the time, the caller's orders and what the client's `feed` shows, and makes its `requests`.

#![cfg_attr(
    not(all(feature = "cli", feature = "http")),
    allow(dead_code, unused_imports, reason = "a part of this module serves only the command line or the gateway")
)]

mod acquire;
mod acquire_all;
mod attached;
mod calls;
mod cause;
pub(crate) mod clock;
mod done_keys;
pub(crate) mod enclosing;
mod failure;
mod feed;
mod forget;
mod freeze;
mod guard;
mod guards;
mod heartbeat;
mod history;
mod hold;
mod in_order;
mod inspect;
mod namespace;
mod observer;
mod orders;
mod pending;
mod presence;
mod recall;
pub mod report;
mod requests;
mod take_over;
mod task;
mod token_text;
mod watching;
mod work;

pub use acquire::Acquire;
pub(crate) use acquire::{check_group, check_memory};
pub use acquire_all::{AcquireAll, lock_all};
pub(crate) use attached::Attached;
pub(crate) use feed::Feeds;
pub(crate) use forget::check_key;
pub(crate) use freeze::{Frozen, Thawed, Which};
pub use guard::Guard;
pub use guards::Guards;
pub use hold::{Grant, Hold};
pub(crate) use in_order::InOrder;
pub(crate) use inspect::{Holding, Inspection};
pub(crate) use namespace::with_namespace;
pub use observer::{Event, EventKind};
pub(crate) use pending::{Pending, Progress};
pub(crate) use presence::Presence;
pub(crate) use token_text::with_token_text;

use std::{fmt, sync::Arc, time::Duration};

use serde::de::IgnoredAny;
use sha2::{Digest, Sha256};
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use self::{feed::Subscription, requests::Requests};
pub use crate::rules::contender::{Error, Receipt};
use crate::{
    api::{LockClaimSpec, MAX_HOLDER_CHARS, WAITER_TTL, names},
    login::{self, Login, Settings},
    rest::{Object, Rest},
    rules::contender::{Naming, PATIENCE, Terms},
};

/// Requests that a client's waiters have under way at once. Holders never queue.
const TURNS: usize = 32;
const USER_NAME_READ: Duration = Duration::from_secs(2);

/// A way to the locks of one cluster.
///
/// Make one and clone it: clones share their connections, and one watch for each namespace. It needs a
/// tokio runtime that keeps running while locks are held.
#[derive(Clone)]
pub struct Client {
    requests: Requests,
    shared: Arc<Shared>,
    observer: Option<observer::Observer>,
}

type Kept = Box<dyn Send + Sync>;
/// The name that the API server gives a client's credentials, once it has been asked.
pub(crate) type UserName = Arc<OnceCell<String>>;

struct Shared {
    /// Tells its cluster from others, as far as the way there can.
    route: String,
    feeds: Arc<Feeds>,
    turns: Semaphore,
    user: UserName,
    /// Dropped once the client and all tasks that it started have gone.
    _kept: Kept,
}

impl Client {
    /// Finds the cluster and namespace as `kubectl` does: `KUBECONFIG`, `~/.kube/config`, or the Pod's own
    /// ServiceAccount. `DLOCK_NAMESPACE` names another namespace. It runs the user's login plugin, if there is one, and
    /// makes no request to the cluster.
    pub async fn connect() -> Result<Self, Error> {
        let settings = Settings::find(None, None).map_err(|cause| failure::no_cluster(&cause))?;
        Self::log_in(with_namespace(settings, None)?).await
    }

    /// Uses the given cluster, credentials, proxy and default namespace. It blocks while a login plugin runs, and
    /// makes no request to the cluster.
    ///
    /// This is the one place where a type of the `kube` crate (version 5) shows.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn from_config(config: kube::Config) -> Result<Self, Error> {
        let settings = Settings::of(config).map_err(|cause| failure::explain_login(&cause.into(), "the API server"))?;
        Self::with_login(&settings.server(), settings.log_in_blocking())
    }

    pub(crate) async fn log_in(settings: Settings) -> Result<Self, Error> {
        Self::with_login(&settings.server(), settings.log_in().await)
    }

    fn with_login(server: &str, login: Result<Login, login::Error>) -> Result<Self, Error> {
        let login = login.map_err(|cause| failure::explain_login(&cause.into(), server))?;
        let (url, authorities) = (login.config.cluster_url.to_string(), login.config.root_cert.iter().flatten());
        let route = authorities.fold(Sha256::new_with_prefix(url), Sha256::chain_update);
        let rest = Rest::connect(login, login::Protocols::Both)
            .map_err(|cause| failure::explain_login(&cause.into(), server))?;
        let namespace = rest.kube().default_namespace().to_owned();
        Ok(Self::over(
            Requests::new(rest, &namespace, server),
            format!("{:x}", route.finalize()),
            Arc::default(),
            Arc::default(),
            Box::new(()),
        ))
    }

    fn over(requests: Requests, route: String, feeds: Arc<Feeds>, user: UserName, _kept: Kept) -> Self {
        Self {
            requests,
            shared: Arc::new(Shared { route, feeds, turns: Semaphore::new(TURNS), user, _kept }),
            observer: None,
        }
    }

    /// The namespace of this client's claims and, unless a request names another, of its locks.
    pub fn namespace(&self) -> &str {
        &self.requests.namespace
    }

    /// This client in another namespace.
    #[must_use]
    pub fn in_namespace(&self, namespace: impl AsRef<str>) -> Self {
        Self { requests: self.requests.in_namespace(namespace.as_ref()), ..self.clone() }
    }

    /// This client with an observer, which hears when each of its requests waits, is granted or fails, and when the
    /// hold is lost and released. It must not block, or use the hold. Each loss is also logged through `tracing`.
    ///
    /// ```no_run
    /// # async fn example() -> Result<(), dlock::Error> {
    /// let client = dlock::Client::connect().await?.with_observer(|event| {
    ///     println!("{}: {:?} after {:?}", event.lock, event.kind, event.elapsed);
    /// });
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn with_observer(&self, observer: impl Fn(&Event<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self.clone() }
    }

    /// Waits in line for a lock, which is made if it is missing.
    ///
    /// The name is any text of up to 512 bytes without control characters, such as `db` or `/data/a.csv`.
    pub fn lock(&self, name: impl Into<String>) -> Acquire {
        self.claim(LockClaimSpec { enclosing: enclosing::innermost(), ..LockClaimSpec::new(name) })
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

    /// A client with the caller's `Authorization` header, which shares nothing with this one but connections.
    /// It drops `kept` when the last of its work has ended.
    pub(crate) fn on_behalf_of(
        &self,
        authorization: http::HeaderValue,
        namespace: &str,
        feeds: Arc<Feeds>,
        user: UserName,
        kept: impl Send + Sync + 'static,
    ) -> Self {
        let mut requests = self.requests.in_namespace(namespace);
        requests.rest = requests.rest.on_behalf_of(authorization);
        Self::over(requests, self.shared.route.clone(), feeds, user, Box::new(kept))
    }

    /// Whether a client with this one's cluster and namespace made up this name for a claim like `spec`.
    pub(crate) fn made_claim_name(&self, name: &str, spec: &LockClaimSpec) -> bool {
        names::is_claim_name_for(name, &spec.lock, &self.scope(spec))
    }

    fn new_claim_name(&self, spec: &LockClaimSpec) -> String {
        names::claim_name(&spec.lock, &self.scope(spec), &uuid::Uuid::new_v4().to_string())
    }

    fn scope(&self, spec: &LockClaimSpec) -> String {
        let lock_namespace = spec.lock_namespace.as_deref().unwrap_or(self.namespace());
        format!("{}/{}/{lock_namespace}", self.shared.route, self.namespace())
    }

    fn terms(&self, spec: LockClaimSpec, naming: Naming) -> Terms {
        let (began, jitter, server) = (clock::now(), requests::jitter(), Arc::clone(&self.requests.server));
        Terms {
            spec,
            naming,
            top_up: false,
            began,
            is_refiled: false,
            jitter,
            slack: self.requests.rest.slack(),
            server,
        }
    }

    /// Merges `patch` into the object with this UID. It has done its job too if that object is gone.
    pub(crate) async fn patch_if_present(
        &self,
        object: Object<'_>,
        uid: &str,
        patch: serde_json::Value,
    ) -> Result<(), Error> {
        let patched = self.requests.rest.within(PATIENCE).patch_by_uid::<IgnoredAny>(object, uid, patch).await;
        patched.map(drop).map_err(|cause| self.requests.failure(object.resource, &cause).error)
    }

    /// Deletes the object with this UID, unless it is gone.
    pub(crate) async fn delete_if_present(&self, object: Object<'_>, uid: &str) -> Result<(), Error> {
        let deleted = self.requests.rest.within(PATIENCE).delete_by_uid(object, uid).await;
        deleted.map(drop).map_err(|cause| self.requests.failure(object.resource, &cause).error)
    }

    /// Who the API server takes the caller for. It is for people, so nothing fails for lack of it.
    pub(crate) async fn user_name(&self) -> Option<String> {
        let ask = async || self.requests.rest.within(USER_NAME_READ).user_name().await.ok().flatten().ok_or(());
        Some(self.shared.user.get_or_try_init(ask).await.ok()?.chars().take(MAX_HOLDER_CHARS).collect())
    }

    /// Whether the API server answers at all.
    pub(crate) async fn probe(&self) -> Result<(), Error> {
        self.requests.probe().await
    }

    fn subscribe(&self, name: &str) -> Subscription {
        self.shared.feeds.subscribe(&self.requests, name)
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
