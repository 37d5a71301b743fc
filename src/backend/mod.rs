//! Redis and memcached behind one trait: a key that one owner at a time can take, extend and delete.

mod address;
mod config;
mod memcached;
mod redis;
mod source;

use std::time::Duration;

use futures::future::BoxFuture;

use crate::rules::timing::BACKEND_CALL;

pub use config::{BackendConfig, Config, ConfigError};

/// How much of a stranger's value is kept. dlock's own values fit, so that it can tell which lock wrote one.
const STRANGER_BYTES: usize = 1024;

/// Who has a key after a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    /// The key has our value, for at least the lease that was asked for.
    Us,
    /// The key does not exist.
    Nobody,
    /// Someone else has the key. This is the start of their value.
    Stranger(String),
}

impl Owner {
    fn stranger(value: &[u8]) -> Self {
        let start = &value[..value.len().min(STRANGER_BYTES)];
        Self::Stranger(String::from_utf8_lossy(start).into_owned())
    }
}

/// How a release went. Either way the key does not have our value any more.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Release {
    /// Nothing is left to do.
    Done,
    /// The server refused the signal that wakes another library's waiters. This says what to do about it.
    Unannounced(&'static str),
}

/// Why a call failed. The text goes into a lock's status, so it has no secret and is the same for the same cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The server can never store this key, or the format has no such key.
    #[error("{0}")]
    InvalidKey(String),
    /// The call may or may not have taken effect. A later one may succeed.
    #[error("{0}")]
    Unavailable(String),
}

/// A server that stores lock keys. Every call ends by itself within two seconds, and is safe to repeat.
pub trait Backend: Send + Sync {
    /// Sets the key if it is absent, always with a finite expiry (clamped to what the server can take).
    /// Extends it if it is already ours. Never gives [`Owner::Nobody`].
    fn take<'a>(&'a self, key: &'a str, value: &'a str, lease: Duration) -> BoxFuture<'a, Result<Owner, Error>>;

    /// Extends the key only if it has our value, atomically. Never creates it and never shortens it.
    /// `None`, or a lease too long for the server, takes the expiry off.
    fn extend<'a>(
        &'a self,
        key: &'a str,
        value: &'a str,
        lease: Option<Duration>,
    ) -> BoxFuture<'a, Result<Owner, Error>>;

    /// Deletes the key only if it has our value, atomically. If it is free then, says so as the format asks.
    fn release<'a>(&'a self, key: &'a str, value: &'a str) -> BoxFuture<'a, Result<Release, Error>>;
}

/// Says that `server` was silent for too long.
fn no_answer(server: &str) -> Error {
    Error::Unavailable(format!(
        "{server} did not answer in time; check that it runs and that the network lets the operator reach it"
    ))
}

/// Says that nothing listens at the address of `server`.
fn refused(server: &str) -> Error {
    Error::Unavailable(format!("{server} refused the connection; check that it runs, and the backend's host and port"))
}
