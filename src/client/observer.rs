//! Telling an observer, and the log, how each request for a lock fares.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use super::{Client, Error, clock};
use crate::api::LockClaimSpec;

pub(super) type Observer = Arc<dyn Fn(&Event<'_>) + Send + Sync>;

/// A step in the life of one request for one lock. See [`Client::with_observer`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Event<'a> {
    /// What happened.
    pub kind: EventKind,
    /// The lock's name.
    pub lock: &'a str,
    /// The lock's namespace.
    pub namespace: &'a str,
    /// The fencing token, from the grant on.
    pub token: Option<u64>,
    /// The length of the wait for `Granted` and `Failed`, and of the hold for `Lost` and `Released`.
    pub elapsed: Duration,
    /// Why the hold was lost, or why the request failed unless it was cancelled.
    pub error: Option<&'a Error>,
}

/// A request is `Waiting`, and then `Failed` or `Granted`. A grant may be `Lost`, and is `Released` in any case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// The request has begun.
    Waiting,
    /// The caller has the lock.
    Granted,
    /// The caller does not get the lock, or has stopped waiting.
    Failed,
    /// The work must stop.
    Lost,
    /// The caller has ended the hold, or handed it over.
    Released,
}

/// One request, as its caller and its task both see it. A step that is out of turn is left out.
pub(super) struct Observation {
    observer: Option<Observer>,
    lock: String,
    namespace: String,
    state: Mutex<State>,
}

struct State {
    last: EventKind,
    /// When the wait or the hold began.
    since: Duration,
    token: Option<u64>,
}

impl Observation {
    pub fn begin(client: &Client, spec: &LockClaimSpec) -> Arc<Self> {
        let observation = Self {
            observer: client.observer.clone(),
            lock: spec.lock.clone(),
            namespace: spec.lock_namespace.as_deref().unwrap_or(client.namespace()).to_owned(),
            state: Mutex::new(State { last: EventKind::Waiting, since: clock::now(), token: None }),
        };
        observation.tell(EventKind::Waiting, None, None);
        Arc::new(observation)
    }

    /// The caller stops its own work, so what follows is no loss.
    pub fn expect_no_loss(&self) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if state.last == EventKind::Granted {
            state.last = EventKind::Lost;
        }
    }

    pub fn tell(&self, kind: EventKind, token: Option<u64>, error: Option<&Error>) {
        use EventKind::{Failed, Granted, Lost, Released, Waiting};
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if !matches!(
            (state.last, kind),
            (Waiting, Waiting | Granted | Failed) | (Granted, Lost | Released) | (Lost, Released)
        ) {
            return;
        }
        let (now, token) = (clock::now(), token.or(state.token));
        let event =
            Event { kind, lock: &self.lock, namespace: &self.namespace, token, elapsed: now - state.since, error };
        *state = State { last: kind, since: if kind == Granted { now } else { state.since }, token };
        if let (Lost, Some(loss)) = (kind, error) {
            tracing::warn!(namespace = self.namespace, token, "{loss}");
        }
        if self.observer.as_ref().is_some_and(|observer| catch_unwind(AssertUnwindSafe(|| observer(&event))).is_err()) {
            tracing::warn!(?kind, "the observer of a lock panicked");
        }
    }
}

// The observer is called only where its panic is caught.
impl std::panic::UnwindSafe for Observation {}
impl std::panic::RefUnwindSafe for Observation {}
