//! Whether an operator runs, by the heartbeat of its installation.

use jiff::Timestamp;

use super::{Client, Error, heartbeat::newest};
use crate::rules::contender::PATIENCE;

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

impl Client {
    /// Whether an operator serves this client's namespace.
    pub(crate) async fn operator(&self) -> Presence {
        self.operator_of(self.namespace(), self.cluster_time().await).await
    }

    /// The same for a namespace or for `ALL_NAMESPACES`, at a time of the API server's clock.
    pub(crate) async fn operator_of(&self, namespace: &str, now: Option<Timestamp>) -> Presence {
        match (newest(&self.requests, namespace).await, now) {
            (Err(failure), _) => Presence::Unknown(failure.error),
            (Ok(Some(_)), None) => Presence::Unknown(Error::unavailable("the API server does not tell its time")),
            (Ok(Some(at)), Some(now)) if now < at + PATIENCE => Presence::Running,
            (Ok(at), _) => Presence::Absent { has_run: at.is_some() },
        }
    }
}
