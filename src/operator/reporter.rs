//! Writes Events, and logs failures without flooding either.

use std::{pin::pin, sync::Arc, time::Duration};

use serde::de::IgnoredAny;
use tokio::{sync::Semaphore, time::timeout};

use super::{
    complaints::Complaints,
    events::Event,
    input::Rewind,
    queue::{Account, Budget},
};
use crate::{
    api::{Lock, MAX_DONE_KEYS},
    rest::{Error, Object, Resource, Rest},
};

/// Events that nothing waits for are written this many at once.
const EVENT_SLOTS: usize = 4;
/// One that hangs for this long no longer counts among them.
const EVENT_PATIENCE: Duration = Duration::from_secs(1);
/// Further ones are only logged.
const EVENT_BACKLOG: usize = 1000;
const LOCKS_TOLD_OF_REWIND: usize = 20;

pub struct Reporter {
    rest: Rest,
    instance: String,
    budget: Arc<Budget>,
    complaints: Complaints,
    slots: Semaphore,
    backlog: Arc<Semaphore>,
}

impl Reporter {
    pub fn new(rest: Rest, instance: String, budget: Arc<Budget>) -> Self {
        let (slots, backlog) = (Semaphore::new(EVENT_SLOTS), Arc::new(Semaphore::new(EVENT_BACKLOG)));
        Self { rest, instance, budget, complaints: Complaints::default(), slots, backlog }
    }

    pub async fn record(&self, event: Event) {
        let name = event.new_name();
        let object = Resource::Events.object(event.namespace(), &name);
        if let Err(error) = self.rest.create::<IgnoredAny>(object, event.content(&self.instance)).await
            && let Some(left_out) = self.complaints.admit(format!("events/{:?}", error.code()))
        {
            tracing::warn!(%error, left_out, "cannot record an Event");
        }
    }

    pub fn record_later(self: &Arc<Self>, event: Event) {
        let (reporter, Ok(room)) = (Arc::clone(self), Arc::clone(&self.backlog).try_acquire_owned()) else { return };
        tokio::spawn(async move {
            let (_room, slot) = (room, reporter.slots.acquire().await);
            reporter.budget.turn(Account::Events).await;
            let mut recording = pin!(reporter.budget.spend(Account::Events, reporter.record(event)));
            if timeout(EVENT_PATIENCE + reporter.rest.slack(), &mut recording).await.is_err() {
                drop(slot);
                recording.await;
            }
        });
    }

    /// A refusal is also an Event on the lock, since neither its status nor the claim's may be writable.
    pub fn request_failed(self: &Arc<Self>, object: Object<'_>, lock: Option<&Lock>, error: &Error) {
        let Object { resource, namespace, name } = object;
        // A failure with no lock to tell must not silence the next one, which has a lock.
        let topic = format!("{}/{namespace:?}/{:?}/{}", resource.plural(), error.code(), lock.is_some());
        let Some(left_out) = self.complaints.admit(topic) else { return };
        tracing::warn!(resource = resource.plural(), namespace, name, %error, left_out, "a request failed; trying again");
        let is_own = |lock: &&Lock| namespace == Some(&lock.meta.namespace);
        if let Some(lock) = lock.filter(is_own).filter(|_| error.is_lasting()) {
            let note =
                format!("The API server refuses the operator's request about {} {name}: {error}", resource.kind());
            self.record_later(Event::warning_on_lock(lock, "RequestRefused", note));
        }
    }

    pub fn installation_failed(&self, lease: Object<'_>, error: &Error) {
        if let Some(left_out) = self.complaints.admit(format!("installation/{:?}", error.code())) {
            let (Object { namespace, name, .. }, advice) =
                (lease, "check that it may get, create and update that Lease");
            tracing::warn!(namespace, name, %error, left_out, "the operator grants nothing without its token offset; {advice}");
        }
    }

    pub fn has_two_sequences(self: &Arc<Self>, home: &str) {
        if self.complaints.admit("sequences".to_owned()).is_some() {
            let note = "The resourceVersions of locks and claims are not one sequence here. So every claim waits for its \
                        lock to be written, which is as safe, and slower on a new name.";
            tracing::warn!("{note}");
            self.record_later(Event::warning_on_namespace(home, "TwoSequences", note.to_owned()));
        }
    }

    pub fn done_keys_near_limit(self: &Arc<Self>, namespace: &str) {
        if self.complaints.admit(format!("done-keys/{namespace}")).is_some() {
            let note = format!(
                "This namespace is nearing its limit of {MAX_DONE_KEYS} done keys, past which work with once is refused. \
                 Make room with dlock forget LOCK --older-than DURATION, and let keys lapse with --remember."
            );
            tracing::warn!(namespace, "{note}");
            self.record_later(Event::warning_on_namespace(namespace, "ManyDoneKeys", note));
        }
    }

    pub fn status_was_pruned(&self, lock: &str) {
        if let Some(left_out) = self.complaints.admit("pruned".to_owned()) {
            tracing::error!(lock, left_out, "the API server dropped part of a status; upgrade the CRDs");
        }
    }

    pub fn history_failed(&self, namespace: Option<&str>, error: &Error) {
        if let Some(left_out) = self.complaints.admit(format!("history/{:?}", error.code())) {
            let advice = "check that the CRD of lockhistories is installed, and the operator's rights";
            tracing::warn!(namespace, %error, left_out, "cannot keep the history, which no lock depends on; {advice}");
        }
    }

    pub fn backend_failed(&self, backend: &str, error: &str) {
        if let Some(left_out) = self.complaints.admit(format!("backend/{backend}/{error}")) {
            tracing::warn!(backend, error, left_out, "a backend call failed; trying again");
        }
    }

    pub fn release_unannounced(&self, backend: &str, remedy: &str) {
        if let Some(left_out) = self.complaints.admit(format!("unannounced/{backend}")) {
            let effect = "Redis refused to announce a release, so the other library's waiters are not woken";
            tracing::warn!(backend, left_out, "{effect}; {remedy}");
        }
    }

    /// `home` is a namespace for the Event that does not depend on any lock.
    pub fn rewind<'a>(self: &Arc<Self>, rewind: Rewind, home: &str, locks: impl Iterator<Item = &'a Arc<Lock>>) {
        const REASON: &str = "EtcdWentBack";
        let (Rewind { from, to }, Some(_)) = (rewind, self.complaints.admit(REASON.to_owned())) else { return };
        let note = format!(
            "etcd went back in time, from revision {from} to {to}, as after a restore. Tokens go on rising, but the \
             holds, freezes and done keys from after the snapshot are gone. See dlock's docs/backup.md."
        );
        tracing::error!(from, to, "{note}");
        self.record_later(Event::warning_on_namespace(home, REASON, note.clone()));
        for lock in locks.filter(|lock| lock.meta.version > to).take(LOCKS_TOLD_OF_REWIND) {
            self.record_later(Event::warning_on_lock(lock, REASON, note.clone()));
        }
    }
}
