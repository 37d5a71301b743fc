//! Carries out one request of the rules.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{ListParams, Patch};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    done_keys, events::Event, input::Rewind, installation::Installation, metrics::Metrics, pod_patches, report,
    reporter::Reporter,
};
use crate::{
    api::{
        BackendKey, CREATED_FOR_LABEL, Claim, DoneKeysPart, FINALIZER, Lock, LockClaimStatus, Meta, NO_BACKUP_LABEL,
        OVERRIDE_ANNOTATION_PREFIX, UNRECOVERED_ANNOTATION, done_keys_part_name, group_part_name,
    },
    backend::{self, Backend, Owner, Release},
    rest::{Error, Object, Resource, Rest, same_version},
    rules::{Answer, LockId, Request},
};

pub struct Executor {
    /// Hedged. The rules allow for any request to land late, and a second copy loses its swap.
    rest: Rest,
    backends: HashMap<String, Arc<dyn Backend>>,
    installation: Arc<Installation>,
    reporter: Arc<Reporter>,
    metrics: Arc<Metrics>,
}

/// The answer for the arbiter, and what the engine must know.
pub struct Executed {
    pub answer: Answer,
    /// How long the API server asks to be left alone.
    pub retry_after: Duration,
    pub rewind: Option<Rewind>,
}

impl From<Answer> for Executed {
    fn from(answer: Answer) -> Self {
        Self { answer, retry_after: Duration::ZERO, rewind: None }
    }
}

/// What a request of this lock is about, or else the lock. `None` for a call to a backend.
pub fn object_of<'a>(id: &'a LockId, request: &'a Request) -> Option<Object<'a>> {
    Some(match request {
        Request::TakeKey { .. } | Request::ExtendKey { .. } | Request::ReleaseKey(_) => return None,
        Request::ReadLock
        | Request::CreateLock(_)
        | Request::SetFinalizers { .. }
        | Request::WriteLock { .. }
        | Request::NoteUnrecovered { .. }
        | Request::DropOverrides { .. }
        | Request::ReadSequence(_)
        | Request::RaiseSequence(_)
        | Request::ReadOffset
        | Request::ReadDoneKey(_)
        | Request::StoreDoneKey(_)
        | Request::RetractDoneKey(_)
        | Request::ReadNamespace(_)
        | Request::DeleteLock(_) => Resource::Locks.object(&id.namespace, &id.name),
        Request::FindLoneClaim => Resource::Claims.object(&id.namespace, &id.name),
        Request::ReadKeyWriter(writer) => Resource::Locks.object(&writer.namespace, &writer.name),
        Request::ReadClaim { namespace, name } | Request::FileClaim { namespace, name, .. } => {
            Resource::Claims.object(namespace, name)
        }
        Request::WriteClaim { claim, .. } | Request::DeleteClaim(claim) => Resource::Claims.stored(&claim.meta),
        Request::ReadPod(pod) | Request::TellPod { pod, .. } => Resource::Pods.object(&pod.namespace, &pod.pod.name),
        Request::LiftGate { pod, .. } | Request::NoteProgress { pod, .. } | Request::FailPod { pod, .. } => {
            Resource::Pods.stored(&pod.meta)
        }
        Request::ReadJob { namespace, name } => Resource::Jobs.object(namespace, name),
    })
}

impl Executor {
    pub fn new(
        rest: &Rest,
        config: &backend::Config,
        installation: Arc<Installation>,
        reporter: Arc<Reporter>,
        metrics: Arc<Metrics>,
    ) -> Self {
        let backends = config.backends.iter().map(|backend| (backend.name.clone(), backend.connect())).collect();
        Self { rest: rest.hedged(), backends, installation, reporter, metrics }
    }

    /// `known` is the lock as the arbiter knew it, having been told of every lock up to the version `told_to`.
    pub async fn execute(&self, id: &LockId, known: Option<&Lock>, told_to: u64, request: &Request) -> Executed {
        let part;
        let object = match request {
            Request::TakeKey { key, .. } | Request::ExtendKey { key, .. } | Request::ReleaseKey(key) => {
                return self.call_backend(key, request).await.into();
            }
            Request::TellPod { pod, warning, reason, message } => {
                self.reporter.record(Event::on_pod(pod, *warning, reason, message)).await;
                return Answer::Done.into();
            }
            Request::ReadOffset => self.installation.object(),
            Request::ReadNamespace(name) => Object { resource: Resource::Namespaces, namespace: None, name },
            Request::ReadSequence(own) | Request::RaiseSequence(own) => {
                part = group_part_name(&own.lock, &own.namespace, &own.group);
                Resource::DoneKeys.object(&id.namespace, &part)
            }
            _ if let Some(key) = request.done_key() => {
                part = done_keys_part_name(&id.name, key);
                Resource::DoneKeys.object(&id.namespace, &part)
            }
            _ => object_of(id, request).expect("only a call to a backend has no object"),
        };
        let outcome = match request {
            Request::FindLoneClaim => self.find_lone_claim(id).await,
            Request::ReadOffset => self.installation.offset().await.map(Answer::Offset),
            Request::ReadNamespace(_) => self.read_namespace(object, known).await,
            Request::ReadDoneKey(key) => {
                let part = done_keys::read(&self.rest, object).await;
                part.map(|part| Answer::Recall(self.looked_over(id, &part).recall(&id.name, key, Timestamp::now())))
            }
            Request::StoreDoneKey(done) => {
                self.change_done_keys(object, id, |part, now| part.remember(&id.name, done, now)).await
            }
            Request::RetractDoneKey(done) => {
                self.change_done_keys(object, id, |part, now| part.retract(&id.name, done, now)).await
            }
            Request::ReadSequence(own) => {
                done_keys::read(&self.rest, object).await.map(|it| Answer::Highest(it.compare(own)))
            }
            Request::RaiseSequence(own) => {
                let raised = self.timed(done_keys::change(&self.rest, object, |part, _| part.raise(own))).await;
                raised.map(|part| Answer::Highest(part.compare(own)))
            }
            _ if request.is_read() => self.read(object).await,
            _ => self.write_and_report(object, id, known, request).await,
        };
        match outcome {
            Ok(answer) => match rewind_shown_by(known, told_to, request, &answer) {
                None => answer.into(),
                rewind => Executed { rewind, ..Answer::Failed("etcd went back in time".to_owned()).into() },
            },
            Err(error) => {
                self.metrics.api_errors.inc();
                self.reporter.request_failed(object, known, &error);
                let answer = if error.is_lasting() { Answer::Refused } else { Answer::Failed }(error.to_string());
                Executed { answer, retry_after: error.retry_after().unwrap_or_default(), rewind: None }
            }
        }
    }

    async fn write_and_report(
        &self,
        object: Object<'_>,
        id: &LockId,
        known: Option<&Lock>,
        request: &Request,
    ) -> Result<Answer, Error> {
        let mut written = self.timed(self.write(object, request)).await;
        if let (Err(lost), Request::WriteClaim { claim, status, .. }) = (&written, request)
            && lost.code() == Some(409)
            && request.survives_renewals()
        {
            match self.timed(self.write_over_renewals(claim, status)).await {
                // More than a renewal came first, or the operator may not patch a status.
                Err(error) if matches!(error.code(), Some(403 | 422)) => {}
                second => written = second,
            }
        }
        match written {
            Ok(None) => Ok(Answer::Missing),
            Ok(Some(answer))
                if versions(request, &answer).is_some_and(|(old, new)| old == new) && is_status(request) =>
            {
                // Repeating that write at once would never end.
                self.reporter.status_was_pruned(&id.name);
                Ok(Answer::Refused("the CRDs are older than the operator: upgrade them".to_owned()))
            }
            Ok(Some(answer)) => {
                for event in report::written(&self.metrics, id, known, request) {
                    self.reporter.record_later(event);
                }
                Ok(answer)
            }
            Err(error) if error.code() == Some(409) => {
                self.metrics.conflicts.inc();
                let found = self.read(object).await?;
                // With nothing new to decide by, the same write would follow at once.
                let is_unexplained = versions(request, &found).is_some_and(|(old, new)| old == new);
                if is_unexplained { Err(error) } else { Ok(found) }
            }
            Err(error) => Err(error),
        }
    }

    async fn change_done_keys(
        &self,
        part: Object<'_>,
        id: &LockId,
        change: impl Fn(&mut DoneKeysPart, Timestamp),
    ) -> Result<Answer, Error> {
        self.looked_over(id, &self.timed(done_keys::change(&self.rest, part, change)).await?);
        Ok(Answer::Done)
    }

    /// Keys are spread evenly, so one part tells how full its namespace is.
    fn looked_over<'a>(&self, id: &LockId, part: &'a DoneKeysPart) -> &'a DoneKeysPart {
        if part.is_nearly_full(Timestamp::now()) {
            self.metrics.done_keys_near_limit(&id.namespace, Timestamp::now());
            self.reporter.done_keys_near_limit(&id.namespace);
        }
        part
    }

    async fn read_namespace(&self, object: Object<'_>, known: Option<&Lock>) -> Result<Answer, Error> {
        match self.rest.get::<Namespace>(object).await {
            // Without the right, every release from another namespace would wait for ever.
            Err(error) if error.code() == Some(403) => {
                self.reporter.request_failed(object, known, &error);
                Ok(Answer::Namespace(Timestamp::UNIX_EPOCH))
            }
            found => {
                let staying = found?.map(|it| it.metadata).filter(|it| it.deletion_timestamp.is_none());
                Ok(staying.and_then(|it| it.creation_timestamp).map_or(Answer::Missing, |at| Answer::Namespace(at.0)))
            }
        }
    }

    async fn timed<T>(&self, write: impl Future<Output = T>) -> T {
        let began = Instant::now();
        self.metrics.api_writes.inc();
        let written = write.await;
        self.metrics.write_took(began.elapsed());
        written
    }

    /// Under the conditions that [`Request::survives_renewals`] states.
    async fn write_over_renewals(&self, old: &Claim, status: &LockClaimStatus) -> Result<Option<Answer>, Error> {
        let mut conditions = vec![
            ("/metadata/uid", json!(old.meta.uid)),
            ("/metadata/deletionTimestamp", Value::Null),
            ("/spec/abandon", Value::Null),
            ("/spec/done", Value::Null),
            ("/status/phase", json!(old.status.phase)),
            ("/status/ttl", json!(old.status.ttl)),
            ("/status/confirmedGeneration", json!(old.status.confirmed_generation)),
        ];
        conditions.extend(old.spec.revoke.is_none().then_some(("/spec/revoke", Value::Null)));
        Ok(self
            .rest
            .replace_status_if(Resource::Claims.stored(&old.meta), &conditions, status)
            .await?
            .map(Answer::Claim))
    }

    /// `None` if the object does not exist, so that nothing was written.
    async fn write(&self, object: Object<'_>, request: &Request) -> Result<Option<Answer>, Error> {
        let rest = &self.rest;
        Ok(match request {
            Request::CreateLock(spec) => {
                let metadata =
                    json!({"labels": {CREATED_FOR_LABEL: Lock::CREATED_FOR_CLAIM}, "finalizers": [FINALIZER]});
                let spec = spec.backend.as_ref().map_or(json!({}), |backend| json!({"backend": backend}));
                Some(Answer::Lock(rest.create_by_apply(object, json!({"metadata": metadata, "spec": spec})).await?))
            }
            Request::FileClaim { origin, spec, .. } => {
                let metadata = json!({"labels": {CREATED_FOR_LABEL: origin.label(), NO_BACKUP_LABEL: "true"}});
                Some(Answer::Claim(rest.create(object, json!({"metadata": metadata, "spec": spec})).await?))
            }
            Request::SetFinalizers { lock, finalizers, backend } => {
                let mut metadata = same_version(&lock.meta);
                metadata["finalizers"] = json!(finalizers);
                if lock.awaits_backend {
                    metadata["labels"] = json!({CREATED_FOR_LABEL: null});
                }
                let spec = backend.as_ref().map_or(json!({}), |backend| json!({"backend": backend}));
                rest.patch(object, &Patch::Merge(json!({"metadata": metadata, "spec": spec}))).await?.map(Answer::Lock)
            }
            Request::NoteUnrecovered { lock, record } => {
                let mut metadata = same_version(&lock.meta);
                metadata["annotations"] =
                    json!({UNRECOVERED_ANNOTATION: record.as_ref().map(|it| json!(it).to_string())});
                rest.patch(object, &Patch::Merge(json!({"metadata": metadata}))).await?.map(Answer::Lock)
            }
            Request::DropOverrides { lock, uids } => {
                let mut metadata = same_version(&lock.meta);
                metadata["annotations"] =
                    uids.iter().map(|uid| (format!("{OVERRIDE_ANNOTATION_PREFIX}{uid}"), Value::Null)).collect();
                rest.patch(object, &Patch::Merge(json!({"metadata": metadata}))).await?.map(Answer::Lock)
            }
            Request::LiftGate { pod, grant } => {
                rest.patch(object, &pod_patches::lift_gate(pod, grant)).await?.map(Answer::Pod)
            }
            Request::NoteProgress { pod, progress } => {
                rest.patch(object, &pod_patches::note_progress(pod, progress)).await?.map(Answer::Pod)
            }
            Request::FailPod { pod, reason, message } => {
                rest.patch_status(object, &pod_patches::fail(pod, reason, message)).await?.map(Answer::Pod)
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
            Resource::Jobs => self.rest.get(object).await?.map(Answer::Job),
            _ => self.rest.get(object).await?.map(Answer::Pod),
        };
        Ok(found.unwrap_or(Answer::Missing))
    }

    /// Claims may spell the lock's name in several ways, so the search is for all that have no phase.
    async fn find_lone_claim(&self, id: &LockId) -> Result<Answer, Error> {
        let unanswered = ListParams::default().fields("status.phase=");
        let claims = self.rest.list::<Arc<Claim>>(Resource::Claims, Some(&id.namespace), &unanswered).await?.items;
        let found = claims.into_iter().find(|claim| claim.may_be_granted_alone() && LockId::of_claim(claim) == *id);
        Ok(found.map_or(Answer::Missing, Answer::Claim))
    }

    async fn call_backend(&self, record: &BackendKey, request: &Request) -> Answer {
        let BackendKey { backend: name, key, value, .. } = record;
        let Some(backend) = self.backends.get(name) else { return Answer::Failed("it is not configured".to_owned()) };
        let outcome = match request {
            Request::TakeKey { lease, .. } => backend.take(key, value, *lease).await,
            Request::ExtendKey { lease, .. } => backend.extend(key, value, *lease).await,
            _ => backend.release(key, value).await.map(|release| {
                if let Release::Unannounced(remedy) = release {
                    self.metrics.backend_failed(name);
                    self.reporter.release_unannounced(name, remedy);
                }
                Owner::Nobody
            }),
        };
        match outcome {
            Ok(Owner::Us) => Answer::Done,
            Ok(Owner::Nobody) => Answer::Missing,
            Ok(Owner::Stranger(value)) => Answer::Stranger(value),
            Err(backend::Error::InvalidKey(error)) => Answer::InvalidKey(error),
            Err(backend::Error::Unavailable(error)) => {
                self.metrics.backend_failed(name);
                self.reporter.backend_failed(name, &error);
                Answer::Failed(error)
            }
        }
    }
}

fn is_status(request: &Request) -> bool {
    matches!(request, Request::WriteLock { .. } | Request::WriteClaim { .. })
}

/// The version on which a swap of a lock or a claim was tried, and that of its answer.
fn versions(request: &Request, answer: &Answer) -> Option<(u64, u64)> {
    match (request, answer) {
        (
            Request::WriteLock { lock: old, .. }
            | Request::SetFinalizers { lock: old, .. }
            | Request::NoteUnrecovered { lock: old, .. }
            | Request::DropOverrides { lock: old, .. }
            | Request::DeleteLock(old),
            Answer::Lock(new),
        ) => Some((old.meta.version, new.meta.version)),
        (Request::WriteClaim { claim: old, .. } | Request::DeleteClaim(old), Answer::Claim(new)) => {
            Some((old.meta.version, new.meta.version))
        }
        _ => None,
    }
}

/// A live answer is never older than what was known before the request.
fn rewind_shown_by(known: Option<&Lock>, told_to: u64, request: &Request, answer: &Answer) -> Option<Rewind> {
    let (from, to) = match (request, answer) {
        // A lock that was known to be missing can only be new.
        (Request::ReadLock | Request::CreateLock(_), Answer::Lock(read)) => {
            (known.map_or(told_to, |lock| lock.meta.version), read.meta.version)
        }
        _ => versions(request, answer)?,
    };
    (to < from).then_some(Rewind { from, to })
}
