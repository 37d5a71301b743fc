//! Fair, fenced distributed locks for Kubernetes.
//!
//! This is the client of the dlock operator, which must run in the cluster. A lock is a mutex, a semaphore or a
//! read-write lock, named by any text and made on first use. Waiters are served in order of arrival.
//!
//! ```no_run
//! # async fn migrate(token: u64) {}
//! # async fn example() -> Result<(), dlock::Error> {
//! let client = dlock::Client::connect().await?;
//!
//! // Waits for the lock, keeps it renewed, and cancels the work if it is lost.
//! client.lock("db-migration").run(|grant| migrate(grant.token)).await?;
//! # Ok(()) }
//! ```
//!
//! For more control, await the request and keep the [`Guard`]:
//!
//! ```no_run
//! # use std::time::Duration;
//! # async fn render_on(gpu: u32) {}
//! # async fn example(client: dlock::Client) -> Result<(), dlock::Error> {
//! let guard = client.lock("gpus").ttl(Duration::from_secs(15)).timeout(Duration::from_secs(600)).await?;
//! tokio::select! {
//!     biased;
//!     loss = guard.lost() => return Err(loss),
//!     () = render_on(guard.slot()) => {}
//! }
//! guard.release().await?;
//! # Ok(()) }
//! ```
//!
//! [`Acquire::run_once`] is for work that must succeed only once, and [`lock_all`] takes several locks together.
//! For deploys there are [`Acquire::supersede`] and [`Client::freeze`], and for a pool of named things [`Hold::item`].
//!
//! # What a holder can rely on
//!
//! Nobody else has the permit while [`Guard::is_valid`] is true, unless a person takes it by force. The guard
//! decides that by its own clock, so it stops in time even when it is cut off from the cluster. A process can
//! still stall between that check and a write: pass [`Guard::token`] to whatever must refuse a stale holder.
//!
//! # Features
//!
//! The default features `cli`, `http` and `operator` build the `dlock` program. For the library alone, turn them off
//! and pick a Kubernetes version, as every user of the `kube` crate does:
//!
//! ```toml
//! dlock = { version = "0.2", default-features = false }
//! k8s-openapi = { version = "0.29", features = ["earliest"] }
//! ```

mod client;
#[cfg(feature = "opentelemetry")]
pub mod opentelemetry;

use dlock_login as login;

#[doc(inline)]
pub use api::reason;
pub use client::{
    Acquire, AcquireAll, Client, Error, Event, EventKind, Grant, Guard, Guards, Hold, Receipt, lock_all, report,
};

/// The two custom resources, for use with the `kube` crate.
///
/// ```no_run
/// # async fn example(kube: kube::Client) -> Result<(), Box<dyn std::error::Error>> {
/// use dlock::resources::{DistributedLock, DistributedLockSpec};
///
/// let mut policy = DistributedLockSpec::default();
/// policy.permits = 4;
/// policy.max_hold = Some("2h".parse()?);
/// let locks = kube::Api::<DistributedLock>::namespaced(kube, "shop");
/// locks.create(&Default::default(), &DistributedLock::new("gpus", policy)).await?;
/// # Ok(()) }
/// ```
pub mod resources {
    #[doc(inline)]
    pub use crate::api::{
        BackendKey, BackendRef, BadDuration, ClaimPhase, Condition, Deadline, DistributedLock, DistributedLockSpec,
        DistributedLockStatus, DoneKey, End, Entry, Freeze, FreezeRecord, HoldRecord, HolderClaim, Item, JobHold,
        JobPod, Journal, LockClaim, LockClaimSpec, LockClaimStatus, LockPhase, Mode, ObjectRef, Outcome, PastHold,
        Recovery, Revocation, Span, Tally, Ttl, names::lock_object_name,
    };
}

// The hidden modules are public for the `dlock` binary and the tests. They may change in any release.
#[doc(hidden)]
pub mod api;
#[cfg(feature = "operator")]
#[doc(hidden)]
pub mod backend;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "http")]
#[doc(hidden)]
pub mod http;
#[cfg(feature = "operator")]
#[doc(hidden)]
pub mod operator;
#[doc(hidden)]
pub mod rest;
#[doc(hidden)]
pub mod rules;
