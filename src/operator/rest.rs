//! Single calls to the API server, each with a time-out and no retry.

use std::time::Duration;

use kube::core::request;
use serde::de::DeserializeOwned;

use crate::{api::text, connection::Built};

const TIMEOUT: Duration = Duration::from_secs(10);

/// The resources that the operator uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Lock,
    Claim,
    Pod,
    Event,
    Lease,
}

impl Kind {
    pub fn plural(self) -> &'static str {
        match self {
            Self::Lock => "distributedlocks",
            Self::Claim => "lockclaims",
            Self::Pod => "pods",
            Self::Event => "events",
            Self::Lease => "leases",
        }
    }

    /// Builds requests for one namespace, or for all.
    pub fn at(self, namespace: Option<&str>) -> request::Request {
        let group = match self {
            Self::Lock | Self::Claim => "/apis/dlock.dev/v1alpha1",
            Self::Pod => "/api/v1",
            Self::Event => "/apis/events.k8s.io/v1",
            Self::Lease => "/apis/coordination.k8s.io/v1",
        };
        let scope = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
        request::Request::new(format!("{group}{scope}/{}", self.plural()))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the API server did not answer in time")]
    Timeout,
    #[error("{}", describe(.0))]
    Kube(#[from] kube::Error),
}

fn describe(error: &kube::Error) -> String {
    let text = match error {
        kube::Error::Api(status) => format!("{} ({})", status.message.trim(), status.code),
        other => {
            let causes = std::iter::successors(Some(other as &dyn std::error::Error), |error| error.source());
            causes.last().map(ToString::to_string).unwrap_or_default()
        }
    };
    text::brief(&text, 500)
}

impl Error {
    /// The HTTP status, if the API server answered.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Kube(kube::Error::Api(status)) => Some(status.code),
            _ => None,
        }
    }

    /// How long an API server that is shedding load wants to be left alone. Only its own refusals say how
    /// long in the body; kube drops the header.
    pub fn retry_after(&self) -> Option<Duration> {
        let Self::Kube(kube::Error::Api(status)) = self else { return None };
        let asked = status.details.as_ref().map_or(0, |details| details.retry_after_seconds);
        (status.code == 429).then(|| Duration::from_secs(asked.max(1).into()).min(TIMEOUT))
    }

    /// Whether the API server says that this very object does not exist. A 404 from a proxy, or for an
    /// unknown route, proves nothing.
    pub fn is_absent(&self, name: &str) -> bool {
        matches!(self, Self::Kube(kube::Error::Api(status))
            if status.code == 404 && status.details.as_ref().is_some_and(|details| details.name == name))
    }
}

pub async fn call<T: DeserializeOwned>(client: &kube::Client, request: Built) -> Result<T, Error> {
    let request = request.map_err(kube::Error::BuildRequest)?;
    let body = within(TIMEOUT, client.request_text(request)).await?;
    Ok(serde_json::from_str(&body).map_err(kube::Error::SerdeError)?)
}

pub async fn within<T>(limit: Duration, call: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
    Ok(tokio::time::timeout(limit, call).await.map_err(|_| Error::Timeout)??)
}
