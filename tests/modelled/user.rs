//! What people, clients, kubelets and strangers do. `change_claim` and `change_pod` cover the rest.

use std::{sync::Arc, time::Duration};

use dlock::api::{Claim, DistributedLockSpec, Life, Lock, LockClaimSpec, ObjectRef, Origin, Pod};

use super::{Key, NAMESPACE, Server};

impl Server {
    /// Creates the lock, or replaces its spec unless the CRD's validation rejects that.
    pub fn apply_lock(&mut self, spec: DistributedLockSpec, now: Duration) -> Result<Arc<Lock>, &'static str> {
        let Some(old) = self.lock.as_deref() else {
            return Ok(self.store_lock(Lock { spec, ..self.new_lock(now) }));
        };
        let (was, wanted) = (&old.spec.holder, &spec.holder);
        if was.is_some() && wanted.is_some() && was != wanted && old.status.ended != *was {
            return Err("taken");
        }
        if old.spec.backend != spec.backend && !old.status.holders.is_empty() {
            return Err("backend cannot change while the lock is held");
        }
        let mut lock = Lock { spec, disposable: false, ..old.clone() };
        lock.meta.generation += i64::from(lock.spec != old.spec);
        Ok(self.store_lock(lock))
    }

    /// Applies an edit of the present spec, or of the default one.
    pub fn edit_lock(
        &mut self,
        now: Duration,
        edit: impl FnOnce(&mut DistributedLockSpec),
    ) -> Result<Arc<Lock>, &'static str> {
        let mut spec = self.lock.as_ref().map(|lock| lock.spec.clone()).unwrap_or_default();
        edit(&mut spec);
        self.apply_lock(spec, now)
    }

    pub fn delete_lock(&mut self) {
        self.change_lock(|lock| {
            lock.meta.generation += i64::from(!lock.meta.deleting);
            lock.meta.deleting = true;
        });
    }

    /// Force: takes every finalizer off the lock.
    pub fn strip_finalizers(&mut self) {
        self.change_lock(|lock| lock.finalizers.clear());
    }

    /// Force: sets the annotation of `break --now` to these claim UIDs.
    pub fn annotate_broken(&mut self, uids: Vec<String>) {
        self.change_lock(|lock| lock.broken = uids);
    }

    /// Creates a claim in the lock's namespace unless the name is taken, and gives the claim of that name.
    pub fn create_claim(&mut self, name: &str, spec: LockClaimSpec, now: Duration) -> Arc<Claim> {
        self.file_claim(NAMESPACE, name, Origin::User, spec, now)
    }

    pub fn renew_claim(&mut self, name: &str) -> Option<Arc<Claim>> {
        self.change_claim(name, |claim| claim.spec.renew_time = Some(claim.meta.generation.to_string()))
    }

    pub fn revoke_claim(&mut self, name: &str, reason: &str) -> Option<Arc<Claim>> {
        self.change_claim(name, |claim| claim.spec.revoke = Some(reason.to_owned()))
    }

    pub fn delete_claim(&mut self, name: &str) {
        self.change_claim(name, |claim| claim.meta.deleting = true);
    }

    /// Puts someone else's finalizer on the claim, so that a delete only marks it.
    pub fn pin_claim(&mut self, name: &str) {
        self.pinned.insert(name.to_owned());
    }

    pub fn unpin_claim(&mut self, name: &str) {
        self.pinned.remove(name);
        self.change_claim(name, |_| {});
    }

    /// Creates a gated Pod whose label and annotations ask for `request`, which gets its `holder` and `pod` here.
    pub fn create_pod(&mut self, name: &str, request: LockClaimSpec, now: Duration) -> Arc<Pod> {
        assert!(!self.pods.contains_key(name), "Pod {name} exists");
        let meta = self.new_pod_meta(name, now);
        let pod = Some(ObjectRef { name: meta.name.clone(), uid: meta.uid.clone() });
        let request = Some(Ok(LockClaimSpec { holder: Some(name.to_owned()), pod, ..request }));
        let pod = Pod { meta, life: Life::Pending("SchedulingGated".to_owned()), gated: true, request };
        self.store_pod(name, Some(pod)).expect("it was just stored")
    }

    pub fn set_pod_life(&mut self, name: &str, life: Life) {
        self.change_pod(name, |pod| pod.life = life);
    }

    pub fn unlabel_pod(&mut self, name: &str) {
        self.change_pod(name, |pod| pod.request = None);
    }

    /// Removes the Pod as it is. One that was not Finished has vanished.
    pub fn delete_pod(&mut self, name: &str) {
        self.annotations.remove(name);
        self.store_pod(name, None);
    }

    /// `SET key value NX PX lease`. Says whether the key was free.
    pub fn stranger_takes_key(&mut self, value: &str, lease: Option<Duration>, now: Duration) -> bool {
        let free = self.key(now).is_none();
        if free {
            self.key = Some(Key { value: value.to_owned(), expires: lease.map(|lease| now + lease) });
        }
        free
    }

    /// An eviction, a restart of the backend, or a stranger's release.
    pub fn drop_key(&mut self) {
        self.key = None;
    }
}
