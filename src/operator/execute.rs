//! Carries out one request of the rules.

use std::{collections::HashMap, sync::Arc, time::Duration};

use kube::api::{DeleteParams, GetParams, Patch, PatchParams, PostParams, Preconditions};
use serde::{Serialize, de::IgnoredAny};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::{
    events::Event,
    metrics::Metrics,
    report,
    rest::{self, Error, Kind},
};
use crate::{
    api::{
        API_VERSION, BackendKey, CREATED_FOR_LABEL, FIELD_MANAGER, FINALIZER, Lock, Meta, POD_LOCK, SLOT_ANNOTATION,
        TOKEN_ANNOTATION,
    },
    backend::{self, Backend, Owner},
    connection::Built,
    rules::{Answer, LockId, Request},
};

/// Calls to the API server at once. Each takes a connection.
const CONNECTIONS: usize = 48;
/// A failed call keeps its turn this long, which bounds the rate of retries over all locks.
const FAILURE_PAUSE: Duration = Duration::from_millis(100);

pub struct Executor {
    client: kube::Client,
    backends: HashMap<String, Arc<dyn Backend>>,
    instance: String,
    metrics: Arc<Metrics>,
    turns: Semaphore,
}

/// One object of the API server.
#[derive(Clone, Copy)]
struct Object<'a> {
    kind: Kind,
    namespace: &'a str,
    name: &'a str,
}

impl Executor {
    pub fn new(client: kube::Client, config: &backend::Config, instance: String, metrics: Arc<Metrics>) -> Self {
        let backends = config.backends.iter().map(|backend| (backend.name.clone(), backend.connect())).collect();
        Self { client, backends, instance, metrics, turns: Semaphore::new(CONNECTIONS) }
    }

    /// `known` is the lock as the arbiter knew it, for logs and Events.
    pub async fn execute(self: &Arc<Self>, id: &LockId, known: Option<&Lock>, request: &Request) -> Answer {
        let lock = Object { kind: Kind::Lock, namespace: &id.namespace, name: &id.name };
        let (object, write) = match request {
            Request::TakeKey { key, .. } | Request::ExtendKey { key, .. } | Request::ReleaseKey(key) => {
                return self.call_backend(key, request).await;
            }
            Request::TellPod { pod, warning, reason, message } => {
                self.record(Event::on_pod(pod, *warning, reason, message)).await;
                return Answer::Done;
            }
            Request::ReadLock => (lock, None),
            Request::ReadClaim { namespace, name } => (Object { kind: Kind::Claim, namespace, name }, None),
            Request::ReadPod(id) => (Object { kind: Kind::Pod, namespace: &id.namespace, name: &id.pod.name }, None),
            Request::CreateLock(spec) => {
                let metadata =
                    json!({"labels": {CREATED_FOR_LABEL: Lock::CREATED_FOR_CLAIM}, "finalizers": [FINALIZER]});
                (lock, Some(lock.create(metadata, spec)))
            }
            Request::FileClaim { namespace, name, origin, spec } => {
                let claim = Object { kind: Kind::Claim, namespace, name };
                (claim, Some(claim.create(json!({"labels": {CREATED_FOR_LABEL: origin.label()}}), spec)))
            }
            Request::SetFinalizers { lock: old, finalizers } => {
                let mut metadata = identity(&old.meta);
                metadata["finalizers"] = json!(finalizers);
                (lock, Some(lock.patch(&Patch::Merge(json!({"metadata": metadata})))))
            }
            Request::LiftGate { pod, token, slot } => {
                let mut metadata = identity(&pod.meta);
                metadata["annotations"] =
                    json!({TOKEN_ANNOTATION: token.to_string(), SLOT_ANNOTATION: slot.to_string()});
                let spec = json!({"schedulingGates": [{"$patch": "delete", "name": POD_LOCK}]});
                let pod = Object::of(Kind::Pod, &pod.meta);
                (pod, Some(pod.patch(&Patch::Strategic(json!({"metadata": metadata, "spec": spec})))))
            }
            Request::WriteLock { lock: old, status } => (lock, Some(lock.put_status(&old.meta, status))),
            Request::WriteClaim { claim: old, status, .. } => {
                let claim = Object::of(Kind::Claim, &old.meta);
                (claim, Some(claim.put_status(&old.meta, status)))
            }
            Request::DeleteLock(old) => (lock, Some(lock.delete(&old.meta))),
            Request::DeleteClaim(old) => {
                let claim = Object::of(Kind::Claim, &old.meta);
                (claim, Some(claim.delete(&old.meta)))
            }
        };

        let _turn = self.turns.acquire().await;
        let outcome = match write {
            Some(write) => self.write(object, write, id, known, request).await,
            None => self.read(object).await,
        };
        match outcome {
            Ok(answer) => answer,
            Err(error) => {
                self.metrics.api_errors.inc();
                let Object { kind, namespace, name } = object;
                tracing::warn!(resource = kind.plural(), namespace, name, %error, "a request failed; trying again");
                tokio::time::sleep(error.retry_after().unwrap_or(FAILURE_PAUSE)).await;
                Answer::Failed(error.to_string())
            }
        }
    }

    async fn write(
        self: &Arc<Self>,
        object: Object<'_>,
        write: Built,
        id: &LockId,
        known: Option<&Lock>,
        request: &Request,
    ) -> Result<Answer, Error> {
        self.metrics.api_writes.inc();
        let written = if matches!(request, Request::DeleteLock(_) | Request::DeleteClaim(_)) {
            // A finalizer of someone else's may keep the object, so only a read tells what is left.
            match rest::call::<IgnoredAny>(&self.client, write).await {
                Ok(_) => self.read(object).await,
                Err(error) => Err(error),
            }
        } else {
            self.fetch(object, write).await
        };
        match written {
            Ok(answer) if changed_nothing(request, &answer) => {
                tracing::error!(lock = id.name, "the API server dropped part of a status; upgrade the CRDs");
                Ok(Answer::Failed("the CRDs are older than the operator: upgrade them".to_owned()))
            }
            Ok(answer) => {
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
            Err(error) if error.is_absent(object.name) && !matches!(request, Request::CreateLock(_)) => {
                Ok(Answer::Missing)
            }
            Err(error) => Err(error),
        }
    }

    async fn read(&self, object: Object<'_>) -> Result<Answer, Error> {
        match self.fetch(object, object.requests().get(object.name, &GetParams::default())).await {
            Err(error) if error.is_absent(object.name) => Ok(Answer::Missing),
            outcome => outcome,
        }
    }

    async fn fetch(&self, object: Object<'_>, request: Built) -> Result<Answer, Error> {
        match object.kind {
            Kind::Lock => rest::call(&self.client, request).await.map(Answer::Lock),
            Kind::Claim => rest::call(&self.client, request).await.map(Answer::Claim),
            _ => rest::call(&self.client, request).await.map(Answer::Pod),
        }
    }

    pub async fn record(&self, event: Event) {
        let _turn = self.turns.acquire().await;
        if let Err(error) = rest::call::<IgnoredAny>(&self.client, event.request(&self.instance)).await {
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

/// The metadata that makes a write a compare-and-swap.
fn identity(meta: &Meta) -> Value {
    json!({"name": meta.name, "uid": meta.uid, "resourceVersion": meta.version.to_string()})
}

impl<'a> Object<'a> {
    fn of(kind: Kind, meta: &'a Meta) -> Self {
        Self { kind, namespace: &meta.namespace, name: &meta.name }
    }

    fn requests(&self) -> kube::core::Request {
        self.kind.at(Some(self.namespace))
    }

    fn body(&self, metadata: Value, part: &str, content: &impl Serialize) -> Vec<u8> {
        let kind = if self.kind == Kind::Lock { "DistributedLock" } else { "LockClaim" };
        json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, part: content}).to_string().into_bytes()
    }

    fn create(&self, mut metadata: Value, spec: &impl Serialize) -> Built {
        metadata["name"] = json!(self.name);
        self.requests().create(&as_dlock(), self.body(metadata, "spec", spec))
    }

    fn put_status(&self, old: &Meta, status: &impl Serialize) -> Built {
        self.requests().replace_subresource(
            "status",
            self.name,
            &as_dlock(),
            self.body(identity(old), "status", status),
        )
    }

    fn patch(&self, patch: &Patch<Value>) -> Built {
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
        self.requests().patch(self.name, &params, patch)
    }

    fn delete(&self, old: &Meta) -> Built {
        let unchanged = Preconditions { uid: Some(old.uid.clone()), resource_version: Some(old.version.to_string()) };
        self.requests().delete(self.name, &DeleteParams::default().preconditions(unchanged))
    }
}

fn as_dlock() -> PostParams {
    PostParams { dry_run: false, field_manager: Some(FIELD_MANAGER.to_owned()) }
}
