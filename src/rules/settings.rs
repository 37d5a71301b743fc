//! What an operator's flags and configuration mean to the rules.

use std::time::Duration;

use super::{timing::TIME_TO_ACKNOWLEDGE, tokens::TokenBase};
use crate::api::{BackendRef, Claim, KeyWriter, Lock, Pod, reason, text};

/// Names one lock.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LockId {
    /// Its namespace.
    pub namespace: String,
    /// Its object name.
    pub name: String,
}

impl LockId {
    /// The lock itself.
    pub fn of_lock(lock: &Lock) -> Self {
        Self { namespace: lock.meta.namespace.clone(), name: lock.meta.name.clone() }
    }

    /// The lock that a claim asks for.
    pub fn of_claim(claim: &Claim) -> Self {
        Self { namespace: claim.lock_namespace().to_owned(), name: claim.lock_name() }
    }

    /// The locks that a labelled Pod names. Bad requests gather under the empty name, which no lock has.
    pub fn of_pod(pod: &Pod) -> Vec<Self> {
        let id = |(namespace, name): (&str, &str)| Self { namespace: namespace.to_owned(), name: name.to_owned() };
        match &pod.request {
            Some(Ok(request)) => request.asks.iter().map(|ask| id(ask.lock())).collect(),
            _ => vec![id((&pod.meta.namespace, ""))],
        }
    }
}

/// One operator's reach.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    /// The only namespace that it can see, if it cannot see all.
    pub namespace: Option<String>,
    /// Its backends.
    pub backends: Vec<BackendPolicy>,
    /// What tells its cluster from others in the value of a backend key, if it is known.
    pub cluster: Option<String>,
    /// Whether the versions of locks and claims are not one sequence. Then a claim's version cannot make a token.
    pub has_two_sequences: bool,
    /// What it makes tokens from.
    pub tokens: TokenBase,
    /// Its long timers.
    pub timers: Timers,
}

/// The timers that tests shorten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Timers {
    /// An idle lock loses its finalizer after this long, and is removed if a claim created it.
    pub idle: Duration,
    /// How long a grant waits for its acknowledgement.
    pub acknowledgement: Duration,
}

impl Default for Timers {
    fn default() -> Self {
        Self { idle: Duration::from_secs(60), acknowledgement: TIME_TO_ACKNOWLEDGE }
    }
}

/// Who may use a backend, and under which keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct BackendPolicy {
    /// The name that locks give.
    pub name: String,
    /// The namespaces that may use it; `*` for all.
    pub namespaces: Vec<String>,
    /// Goes before every key.
    pub key_prefix: String,
    /// Locks that claims create with such a name get this backend.
    pub lock_prefixes: Vec<String>,
}

/// Why something is not granted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Why {
    pub(super) reason: &'static str,
    pub(super) message: String,
}

impl Why {
    pub(super) fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

pub(crate) fn lists(namespaces: &[String], namespace: &str) -> bool {
    namespaces.iter().any(|allowed| allowed == "*" || allowed == namespace)
}

impl Settings {
    pub(super) fn sees(&self, namespace: &str) -> bool {
        self.namespace.as_ref().is_none_or(|own| own == namespace)
    }

    /// Whether the lock has, or could have, claims that this operator cannot see.
    pub(super) fn leaves_alone(&self, lock: &Lock) -> bool {
        let holders = lock.status.holders.iter().filter(|entry| !entry.is_claim_lost()).map(|entry| &entry.namespace);
        !lock.spec.allowed_namespaces.iter().chain(holders).all(|namespace| self.sees(namespace))
    }

    pub(super) fn has_backend(&self, name: &str) -> bool {
        self.backends.iter().any(|backend| backend.name == name)
    }

    /// The lock that wrote this value of a key, if it is in this cluster and this operator can read it.
    pub(super) fn writer_of(&self, value: &str) -> Option<LockId> {
        let KeyWriter { cluster, namespace, name } = KeyWriter::of(value)?;
        let is_ours = self.cluster.as_deref() == Some(cluster) && self.sees(namespace);
        is_ours.then(|| LockId { namespace: namespace.to_owned(), name: name.to_owned() })
    }

    /// The backend of a lock that a claim creates: that of the longest matching prefix.
    pub(super) fn backend_for_new_lock(&self, namespace: &str, lock_text: &str) -> Option<BackendRef> {
        let allowed = self.backends.iter().filter(|backend| lists(&backend.namespaces, namespace));
        let prefixes = allowed.flat_map(|backend| backend.lock_prefixes.iter().map(move |prefix| (prefix, backend)));
        let (_, backend) =
            prefixes.filter(|(prefix, _)| lock_text.starts_with(*prefix)).max_by_key(|(prefix, _)| prefix.len())?;
        Some(BackendRef::new(&backend.name))
    }

    /// The whole key that a lock in `namespace`, which claims call `lock_text`, has on its backend.
    pub(super) fn backend_key(&self, namespace: &str, wanted: &BackendRef, lock_text: &str) -> Result<String, Why> {
        let found = self.backends.iter().find(|it| it.name == wanted.name && lists(&it.namespaces, namespace));
        let backend = found.ok_or_else(|| {
            let name = text::printable(&wanted.name);
            let message = format!(
                "The operator has no backend \"{name}\" for namespace {namespace}. Correct spec.backend.name, or the operator's configuration."
            );
            Why::new(reason::BACKEND_UNKNOWN, message)
        })?;
        Ok(format!("{}{}", backend.key_prefix, wanted.key.as_deref().unwrap_or(lock_text)))
    }
}
