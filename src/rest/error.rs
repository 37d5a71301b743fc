//! Why a call to the API server failed.

use std::{iter::successors, time::Duration};

use kube::core::Status;

use super::resource::Object;
use crate::api::text;

/// The longest pause that an API server can ask for.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the API server did not answer in time")]
    Timeout,
    #[error("{}", describe(.0))]
    Kube(#[from] kube::Error),
}

fn causes(error: &kube::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    successors(Some(error as &(dyn std::error::Error + 'static)), |error| error.source())
}

fn describe(error: &kube::Error) -> String {
    let text = match error {
        kube::Error::Api(status) => format!("{} ({})", status.message.trim(), status.code),
        other => causes(other).last().map(ToString::to_string).unwrap_or_default(),
    };
    text::brief(&text, 500)
}

impl Error {
    /// The API server's answer, if there was one.
    pub fn status(&self) -> Option<&Status> {
        match self {
            Self::Kube(kube::Error::Api(status)) => Some(status),
            _ => None,
        }
    }

    pub fn code(&self) -> Option<u16> {
        self.status().map(|status| status.code)
    }

    /// Whether the request was never sent, for lack of credentials.
    pub fn lacks_credentials(&self) -> bool {
        matches!(self, Self::Kube(error) if causes(error).any(|cause| cause.is::<kube::client::AuthError>()))
    }

    /// Whether the request was never sent, for lack of a connection.
    pub fn never_connected(&self) -> bool {
        let Self::Kube(kube::Error::Service(cause)) = self else { return false };
        cause.downcast_ref().is_some_and(hyper_util::client::legacy::Error::is_connect)
    }

    /// How long an API server that is shedding load wants to be left alone. Only its own refusals say how
    /// long in the body; kube drops the header.
    pub fn retry_after(&self) -> Option<Duration> {
        let status = self.status().filter(|status| status.code == 429)?;
        let asked = status.details.as_ref().map_or(0, |details| details.retry_after_seconds);
        Some(Duration::from_secs(asked.max(1).into()).min(LONGEST_RETRY_AFTER))
    }

    /// Whether the API server says that this very object does not exist. A 404 from a proxy, for an unknown route
    /// or for the object's namespace proves nothing about it.
    pub(super) fn says_absent(&self, object: Object<'_>) -> bool {
        let about = self.status().filter(|status| status.code == 404).and_then(|status| status.details.as_ref());
        about.is_some_and(|about| about.name == object.name && about.kind == object.resource.plural())
    }
}
