//! The answer that `src/operator/execute.rs` gives to each request, when the call gets through.

use std::{sync::Arc, time::Duration};

use crate::{
    api::{Claim, FINALIZER, Lock, Meta},
    rules::{Answer, Request},
};

use super::{Key, LOCK, Server, clocks, lock_id};

impl Server {
    /// Carries the request out at `now`. For a fault, answer `Answer::Failed` and call this before, later or never.
    pub fn execute(&mut self, request: &Request, now: Duration) -> Answer {
        match request {
            Request::CreateLock(spec) if self.lock.is_none() => {
                let finalizers = vec![FINALIZER.to_owned()];
                let lock = Lock { spec: spec.clone(), finalizers, disposable: true, ..self.new_lock(now) };
                Answer::Lock(self.store_lock(lock))
            }
            Request::SetFinalizers { lock, finalizers, backend } if self.lock_is(&lock.meta) => {
                let prepare = |lock: &mut Lock| {
                    (lock.finalizers, lock.awaits_backend) = (finalizers.clone(), false);
                    lock.spec.backend = backend.clone().or(lock.spec.backend.take());
                };
                self.change_lock(prepare).map_or(Answer::Missing, Answer::Lock)
            }
            Request::WriteLock { lock, status } if self.lock_is(&lock.meta) => {
                let new = self.change_lock(|lock| lock.status.clone_from(status));
                new.filter(|new| new.meta.version != lock.meta.version).map_or_else(changed_nothing, Answer::Lock)
            }
            Request::NoteUnrecovered { lock, record } if self.lock_is(&lock.meta) => self
                .change_lock(|lock| lock.unrecovered = record.clone().map(Box::new))
                .map_or(Answer::Missing, Answer::Lock),
            Request::DropOverrides { lock, uids } if self.lock_is(&lock.meta) => self
                .change_lock(|lock| lock.overrides.retain(|uid, _| !uids.contains(uid)))
                .map_or(Answer::Missing, Answer::Lock),
            Request::DeleteLock(lock) if self.lock_is(&lock.meta) => {
                self.delete_lock();
                self.read_lock()
            }
            Request::ReadLock
            | Request::CreateLock(_)
            | Request::SetFinalizers { .. }
            | Request::WriteLock { .. }
            | Request::NoteUnrecovered { .. }
            | Request::DropOverrides { .. }
            | Request::DeleteLock(_) => self.read_lock(),

            Request::ReadOffset => Answer::Offset(self.offset),
            Request::ReadNamespace(name) if self.deleted_namespaces.contains(name) => Answer::Missing,
            Request::ReadNamespace(_) => Answer::Namespace(clocks(Duration::ZERO).wall),
            Request::ReadDoneKey(key) => Answer::Recall(self.done_keys.recall(LOCK, key, clocks(now).wall)),
            Request::StoreDoneKey(done) => {
                self.done_keys.remember(LOCK, done, clocks(now).wall);
                Answer::Done
            }
            Request::RetractDoneKey(done) => {
                self.done_keys.retract(LOCK, done, clocks(now).wall);
                Answer::Done
            }
            Request::ReadSequence(own) => Answer::Highest(self.done_keys.compare(own)),
            Request::RaiseSequence(own) => {
                self.done_keys.raise(own);
                Answer::Highest(self.done_keys.compare(own))
            }

            Request::ReadKeyWriter(writer) if *writer == lock_id() => self.read_lock(),
            Request::ReadKeyWriter(_) => self.neighbour.clone().map_or(Answer::Missing, Answer::Lock),

            Request::ReadClaim { name, .. } => self.read_claim(name),
            Request::FindLoneClaim => {
                self.claims().find(|claim| claim.may_be_granted_alone()).cloned().map_or(Answer::Missing, Answer::Claim)
            }
            Request::FileClaim { namespace, name, origin, spec } => {
                Answer::Claim(self.file_claim(namespace, name, *origin, spec.clone(), now))
            }
            Request::WriteClaim { claim, status, .. }
                if self.claim_is(&claim.meta) || self.is_only_renewed(request) =>
            {
                let new = self.change_claim(&claim.meta.name, |claim| claim.status.clone_from(status));
                new.filter(|new| new.meta.version != claim.meta.version).map_or_else(changed_nothing, Answer::Claim)
            }
            Request::DeleteClaim(claim) if self.claim_is(&claim.meta) => {
                self.delete_claim(&claim.meta.name);
                self.read_claim(&claim.meta.name)
            }
            Request::WriteClaim { claim, .. } | Request::DeleteClaim(claim) => self.read_claim(&claim.meta.name),

            Request::ReadPod(id) => self.read_pod(&id.pod.name),
            Request::LiftGate { pod, .. } | Request::NoteProgress { pod, .. } | Request::FailPod { pod, .. } => {
                let name = &pod.meta.name;
                match request {
                    _ if !self.pod_is(&pod.meta) => {}
                    Request::LiftGate { grant, .. } => self.lift_gate(pod, grant),
                    Request::NoteProgress { progress, .. } => {
                        self.change_pod(name, |pod| pod.progress.clone_from(progress));
                    }
                    _ => self.fail_pod(name),
                }
                self.read_pod(name)
            }
            Request::ReadJob { name, .. } => self.jobs.get(name).cloned().map_or(Answer::Missing, Answer::Job),
            Request::TellPod { .. } => Answer::Done,

            Request::TakeKey { key, lease } => {
                if self.key(now).is_none() {
                    self.key = Some(Key { value: key.value.clone(), expires: Some(now + *lease) });
                }
                self.extend_key(&key.value, Some(*lease), now)
            }
            Request::ExtendKey { key, lease } => self.extend_key(&key.value, *lease, now),
            Request::ReleaseKey(key) => {
                self.key.take_if(|stored| stored.value == key.value);
                Answer::Missing
            }
        }
    }

    /// The read that a write comes down to, once its swap can never win.
    pub fn as_lost(&self, request: &Request) -> Option<Request> {
        match request {
            Request::SetFinalizers { lock, .. }
            | Request::WriteLock { lock, .. }
            | Request::NoteUnrecovered { lock, .. }
            | Request::DropOverrides { lock, .. }
            | Request::DeleteLock(lock) => (!self.lock_is(&lock.meta)).then_some(Request::ReadLock),
            Request::WriteClaim { claim, .. } | Request::DeleteClaim(claim) => {
                let Meta { namespace, name, .. } = &claim.meta;
                let read = || Request::ReadClaim { namespace: namespace.clone(), name: name.clone() };
                (!self.claim_is(&claim.meta) && !self.is_only_renewed(request)).then(read)
            }
            _ => request.swapped_pod().filter(|pod| !self.pod_is(&pod.meta)).map(|pod| Request::ReadPod(pod.id())),
        }
    }

    fn lock_is(&self, meta: &Meta) -> bool {
        self.lock.as_ref().is_some_and(|stored| is_same(&stored.meta, meta))
    }

    pub fn claim_is(&self, meta: &Meta) -> bool {
        self.claims.get(&meta.name).is_some_and(|stored| is_same(&stored.meta, meta))
    }

    /// Whether a status that has lost its swap is written all the same.
    fn is_only_renewed(&self, request: &Request) -> bool {
        let Request::WriteClaim { claim: old, .. } = request else { return false };
        let terms = |it: &Claim| (it.status.phase, it.status.ttl.clone(), it.status.confirmed_generation);
        request.survives_renewals()
            && self.claims.get(&old.meta.name).is_some_and(|stored| {
                stored.meta.uid == old.meta.uid
                    && !stored.meta.deleting
                    && stored.spec.abandon.is_none()
                    && !stored.spec.done
                    && stored.spec.revoke.is_some() == old.spec.revoke.is_some()
                    && terms(stored) == terms(old)
            })
    }

    fn pod_is(&self, meta: &Meta) -> bool {
        self.pods.get(&meta.name).is_some_and(|stored| is_same(&stored.meta, meta))
    }

    fn read_lock(&self) -> Answer {
        self.lock.clone().map_or(Answer::Missing, Answer::Lock)
    }

    fn read_claim(&self, name: &str) -> Answer {
        self.claims.get(name).map(Arc::clone).map_or(Answer::Missing, Answer::Claim)
    }

    fn read_pod(&self, name: &str) -> Answer {
        self.pods.get(name).map(Arc::clone).map_or(Answer::Missing, Answer::Pod)
    }

    fn extend_key(&mut self, value: &str, lease: Option<Duration>, now: Duration) -> Answer {
        self.key = self.key(now).cloned();
        match &mut self.key {
            None => Answer::Missing,
            Some(key) if key.value != value => Answer::Stranger(key.value.clone()),
            Some(key) => {
                key.expires = key.expires.zip(lease).map(|(end, lease)| end.max(now + lease));
                Answer::Done
            }
        }
    }
}

fn is_same(stored: &Meta, expected: &Meta) -> bool {
    (&stored.uid, stored.version) == (&expected.uid, expected.version)
}

fn changed_nothing() -> Answer {
    Answer::Failed("the write changed nothing".to_owned())
}
