//! Carries out one request of the rules.

use std::{collections::HashMap, sync::Arc, time::Duration};

use kube::api::Patch;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::Semaphore;

use super::{events::Event, metrics::Metrics, report};
use crate::{
    api::{BackendKey, CREATED_FOR_LABEL, FINALIZER, Lock, Meta, POD_LOCK, SLOT_ANNOTATION, TOKEN_ANNOTATION},
    backend::{self, Backend, Owner},
    rest::{Error, Object, Resource, Rest, same_version},
    rules::{Answer, LockId, Request},
};

/// Calls to the API server at once. Each takes a connection.
const CONNECTIONS: usize = 48;
/// A failed call keeps its turn this long, which bounds the rate of retries over all locks.
const FAILURE_PAUSE: Duration = Duration::from_millis(100);

pub struct Executor {
    rest: Rest,
    backends: HashMap<String, Arc<dyn Backend>>,
    instance: String,
    metrics: Arc<Metrics>,
    turns: Semaphore,
}

impl Executor {
    pub fn new(rest: Rest, config: &backend::Config, instance: String, metrics: Arc<Metrics>) -> Self {
        let backends = config.backends.iter().map(|backend| (backend.name.clone(), backend.connect())).collect();
        Self { rest, backends, instance, metrics, turns: Semaphore::new(CONNECTIONS) }
    }

    /// `known` is the lock as the arbiter knew it, for logs and Events.
    pub async fn execute(self: &Arc<Self>, id: &LockId, known: Option<&Lock>, request: &Request) -> Answer {
        let object = match request {
            Request::TakeKey { key, .. } | Request::ExtendKey { key, .. } | Request::ReleaseKey(key) => {
                return self.call_backend(key, request).await;
            }
            Request::TellPod { pod, warning, reason, message } => {
                self.record(Event::on_pod(pod, *warning, reason, message)).await;
                return Answer::Done;
            }
            Request::ReadLock
            | Request::CreateLock(_)
            | Request::SetFinalizers { .. }
            | Request::WriteLock { .. }
            | Request::DeleteLock(_) => Resource::Locks.object(&id.namespace, &id.name),
            Request::ReadKeyWriter(writer) => Resource::Locks.object(&writer.namespace, &writer.name),
            Request::ReadClaim { namespace, name } | Request::FileClaim { namespace, name, .. } => {
                Resource::Claims.object(namespace, name)
            }
            Request::WriteClaim { claim, .. } | Request::DeleteClaim(claim) => Resource::Claims.stored(&claim.meta),
            Request::ReadPod(id) => Resource::Pods.object(&id.namespace, &id.pod.name),
            Request::LiftGate { pod, .. } => Resource::Pods.stored(&pod.meta),
        };
        let _turn = self.turns.acquire().await;
        let outcome = match request.is_read() {
            true => self.read(object).await,
            false => self.write_and_report(object, id, known, request).await,
        };
        match outcome {
            Ok(answer) => answer,
            Err(error) => {
                self.metrics.api_errors.inc();
                let Object { resource, namespace, name } = object;
                tracing::warn!(resource = resource.plural(), namespace, name, %error, "a request failed; trying again");
                tokio::time::sleep(error.retry_after().unwrap_or(FAILURE_PAUSE)).await;
                Answer::Failed(error.to_string())
            }
        }
    }

    async fn write_and_report(
        self: &Arc<Self>,
        object: Object<'_>,
        id: &LockId,
        known: Option<&Lock>,
        request: &Request,
    ) -> Result<Answer, Error> {
        self.metrics.api_writes.inc();
        match self.write(object, request).await {
            Ok(None) => Ok(Answer::Missing),
            Ok(Some(answer)) if changed_nothing(request, &answer) => {
                tracing::error!(lock = id.name, "the API server dropped part of a status; upgrade the CRDs");
                Ok(Answer::Failed("the CRDs are older than the operator: upgrade them".to_owned()))
            }
            Ok(Some(answer)) => {
                if let Some(event) = report::written(&self.metrics, id, known, request) {
                    let executor = Arc::clone(self);
                    tokio::spawn(async move { executor.record(event).await });
                }
                Ok(answer)
            }
            Err(error) if error.code() == Some(409) => {
                self.metrics.conflicts.inc();
                self.read(object).await
            }
            Err(error) => Err(error),
        }
    }

    /// `None` if the object does not exist, so that nothing was written.
    async fn write(&self, object: Object<'_>, request: &Request) -> Result<Option<Answer>, Error> {
        let rest = &self.rest;
        Ok(match request {
            Request::CreateLock(spec) => {
                let metadata =
                    json!({"labels": {CREATED_FOR_LABEL: Lock::CREATED_FOR_CLAIM}, "finalizers": [FINALIZER]});
                Some(Answer::Lock(rest.create(object, json!({"metadata": metadata, "spec": spec})).await?))
            }
            Request::FileClaim { origin, spec, .. } => {
                let metadata = json!({"labels": {CREATED_FOR_LABEL: origin.label()}});
                Some(Answer::Claim(rest.create(object, json!({"metadata": metadata, "spec": spec})).await?))
            }
            Request::SetFinalizers { lock, finalizers } => {
                let mut metadata = same_version(&lock.meta);
                metadata["finalizers"] = json!(finalizers);
                rest.patch(object, &Patch::Merge(json!({"metadata": metadata}))).await?.map(Answer::Lock)
            }
            Request::LiftGate { pod, token, slot } => {
                let mut metadata = same_version(&pod.meta);
                metadata["annotations"] =
                    json!({TOKEN_ANNOTATION: token.to_string(), SLOT_ANNOTATION: slot.to_string()});
                let spec = json!({"schedulingGates": [{"$patch": "delete", "name": POD_LOCK}]});
                rest.patch(object, &Patch::Strategic(json!({"metadata": metadata, "spec": spec})))
                    .await?
                    .map(Answer::Pod)
            }
            Request::WriteLock { lock, status } => {
                rest.swap_status(object.resource, &lock.meta, status).await?.map(Answer::Lock)
            }
            Request::WriteClaim { claim, status, .. } => {
                rest.swap_status(object.resource, &claim.meta, status).await?.map(Answer::Claim)
            }
            Request::DeleteLock(lock) => self.delete(object, &lock.meta).await?,
            Request::DeleteClaim(claim) => self.delete(object, &claim.meta).await?,
            _ => Some(Answer::Failed(format!("{request:?} is no write to the API server"))),
        })
    }

    /// A finalizer of someone else's may keep the object, so only a read tells what is left.
    async fn delete(&self, object: Object<'_>, old: &Meta) -> Result<Option<Answer>, Error> {
        match self.rest.delete_version(object.resource, old).await? {
            Some(()) => self.read(object).await.map(Some),
            None => Ok(None),
        }
    }

    async fn read(&self, object: Object<'_>) -> Result<Answer, Error> {
        let found = match object.resource {
            Resource::Locks => self.rest.get(object).await?.map(Answer::Lock),
            Resource::Claims => self.rest.get(object).await?.map(Answer::Claim),
            _ => self.rest.get(object).await?.map(Answer::Pod),
        };
        Ok(found.unwrap_or(Answer::Missing))
    }

    pub async fn record(&self, event: Event) {
        let _turn = self.turns.acquire().await;
        let name = event.new_name();
        let object = Resource::Events.object(event.namespace(), &name);
        if let Err(error) = self.rest.create::<IgnoredAny>(object, event.content(&self.instance)).await {
            tracing::warn!(%error, "cannot record an Event");
        }
    }

    async fn call_backend(&self, record: &BackendKey, request: &Request) -> Answer {
        let BackendKey { backend: name, key, value, .. } = record;
        let Some(backend) = self.backends.get(name) else { return Answer::Failed("it is not configured".to_owned()) };
        let outcome = match request {
            Request::TakeKey { lease, .. } => backend.take(key, value, *lease).await,
            Request::ExtendKey { lease, .. } => backend.extend(key, value, *lease).await,
            _ => backend.release(key, value).await.map(|()| Owner::Nobody),
        };
        match outcome {
            Ok(Owner::Us) => Answer::Done,
            Ok(Owner::Nobody) => Answer::Missing,
            Ok(Owner::Stranger(value)) => Answer::Stranger(value),
            Err(backend::Error::InvalidKey(error)) => Answer::InvalidKey(error),
            Err(backend::Error::Unavailable(error)) => {
                self.metrics.backend_failed(name);
                tracing::warn!(backend = name, error, "a backend call failed; trying again");
                Answer::Failed(error)
            }
        }
    }
}

/// Whether a status that differs was stored as no change. Repeating that write at once would never end.
fn changed_nothing(request: &Request, answer: &Answer) -> bool {
    match (request, answer) {
        (Request::WriteLock { lock: old, .. }, Answer::Lock(new)) => old.meta.version == new.meta.version,
        (Request::WriteClaim { claim: old, .. }, Answer::Claim(new)) => old.meta.version == new.meta.version,
        _ => false,
    }
}
