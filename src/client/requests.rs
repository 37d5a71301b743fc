//! The client's requests to the API server.

use std::{sync::Arc, time::Duration};

use futures::Stream;
use kube::api::{ListParams, WatchEvent, WatchParams};
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::{clock, failure};
use crate::{
    api::{Claim, Lock, StoredHistory, names},
    rest::{self, Object, Page, Resource, Rest},
    rules::contender::{ATTEMPT, Error, Failure, FailureKind, PATIENCE, Retry},
};

/// One identity's way to one namespace.
#[derive(Clone)]
pub(super) struct Requests {
    pub rest: Rest,
    pub namespace: Arc<str>,
    /// Names the API server in messages.
    pub server: Arc<str>,
}

impl Requests {
    pub fn new(rest: Rest, namespace: &str, server: &str) -> Self {
        Self { rest: rest.within(ATTEMPT), namespace: namespace.into(), server: server.into() }
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    pub fn within(&self, timeout: Duration) -> Self {
        Self { rest: self.rest.within(timeout), ..self.clone() }
    }

    pub async fn claim(&self, name: &str) -> Result<Option<Claim>, Failure> {
        self.get(Resource::Claims.object(self.checked_namespace()?, name)).await
    }

    pub async fn lock(&self, object_name: &str) -> Result<Option<Lock>, Failure> {
        self.get(Resource::Locks.object(self.checked_namespace()?, object_name)).await
    }

    pub async fn history_part(&self, name: &str) -> Result<Option<StoredHistory>, Failure> {
        self.get(Resource::Histories.object(self.checked_namespace()?, name)).await
    }

    pub async fn get<T: DeserializeOwned>(&self, object: Object<'_>) -> Result<Option<T>, Failure> {
        self.rest.get(object).await.map_err(|cause| self.failure(object.resource, &cause))
    }

    pub async fn list<T: DeserializeOwned>(
        &self,
        resource: Resource,
        all_namespaces: bool,
        params: &ListParams,
    ) -> Result<Vec<T>, Failure> {
        Ok(self.page(resource, all_namespaces, params).await?.items)
    }

    pub async fn page<T: DeserializeOwned>(
        &self,
        resource: Resource,
        all_namespaces: bool,
        params: &ListParams,
    ) -> Result<Page<T>, Failure> {
        let namespace = if all_namespaces { None } else { Some(self.checked_namespace()?) };
        let page = self.rest.within(PATIENCE).list(resource, namespace, params).await;
        page.map_err(|cause| self.failure(resource, &cause))
    }

    /// The matching claims as the server's cache has them, then each change. It needs no list before it.
    pub async fn watch(
        &self,
        params: &WatchParams,
    ) -> Result<impl Stream<Item = Result<WatchEvent<Claim>, rest::Error>> + use<>, Failure> {
        let events = self.rest.watch(Resource::Claims, Some(self.checked_namespace()?), params, 0).await;
        events.map_err(|cause| self.failure(Resource::Claims, &cause))
    }

    /// Whether the server answers at all, even with a refusal.
    pub async fn probe(&self) -> Result<(), Error> {
        match self.rest.version().await {
            Err(cause) if !matches!(failure::kind(&cause), FailureKind::Denied | FailureKind::Rejected) => {
                Err(failure::explain(&cause, None, &self.namespace, &self.server))
            }
            _ => Ok(()),
        }
    }

    /// Repeats a read until it is answered, or the caller's patience is used up.
    pub async fn repeat<T, F>(&self, read: impl Fn(Self) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        self.repeat_through_denials(Duration::ZERO, read).await
    }

    /// As [`Self::repeat`], and for the given time also if a right is denied.
    pub async fn repeat_through_denials<T, F>(&self, patience: Duration, read: impl Fn(Self) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let mut retry = Retry::new(clock::now(), PATIENCE, jitter()).through_denials(patience);
        loop {
            let Some(timeout) = retry.begin(clock::now()) else {
                clock::reach(retry.next_at()).await;
                continue;
            };
            let failure = match read(self.within(timeout)).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            if matches!(failure.error, Error::Unauthenticated { .. }) || !retry.after_failure(&failure, clock::now()) {
                return Err(failure.error);
            }
        }
    }

    pub fn failure(&self, resource: Resource, cause: &rest::Error) -> Failure {
        let error = match cause {
            rest::Error::Timeout if self.rest.has_met_server() => failure::silence(&self.server),
            _ => failure::explain(cause, Some(resource), &self.namespace, &self.server),
        };
        Failure {
            kind: failure::kind(cause),
            error,
            is_first_contact: !self.rest.has_met_server(),
            retry_after: cause.retry_after().unwrap_or_default(),
        }
    }

    /// The usual advice is dlock-user, which can change only claims.
    pub fn failure_to_change(&self, resource: Resource, cause: &rest::Error) -> Failure {
        let mut failure = self.failure(resource, cause);
        if let Error::Forbidden { message } = &mut failure.error {
            *message = message.replace("ClusterRole dlock-user", "ClusterRole dlock-admin");
        }
        failure
    }

    pub fn checked_namespace(&self) -> Result<&str, Error> {
        check_namespace("namespace", &self.namespace).map(|()| &*self.namespace)
    }
}

pub(super) fn jitter() -> u8 {
    Uuid::new_v4().as_bytes()[0]
}

pub(super) fn check_namespace(what: &str, name: &str) -> Result<(), Error> {
    let advice = "write up to 63 lower-case letters, digits and '-'";
    names::is_namespace_name(name).then_some(()).ok_or_else(|| Error::invalid(format!("bad {what} {name:?}: {advice}")))
}

pub(super) fn check_claim_name(name: &str) -> Result<(), Error> {
    let advice = "write up to 253 lower-case letters, digits, '-' and '.'";
    names::is_object_name(name)
        .then_some(())
        .ok_or_else(|| Error::invalid(format!("bad claim name {name:?}: {advice}")))
}
