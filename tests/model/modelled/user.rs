//! What people, clients and strangers do. `change_claim` covers the rest.

use std::{sync::Arc, time::Duration};

use crate::api::{
    BackendKey, Claim, DistributedLockSpec, DoneKey, Freeze, GroupRecord, Highest, Lock, LockClaimSpec, Meta, Origin,
    Revocation, Ttl, key_value,
};

use super::{BACKEND, CLUSTER, Key, LOCK, NAMESPACE, Server, clocks};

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

    /// Creates a missing lock.
    pub fn freeze(&mut self, until: Option<Duration>, now: Duration) {
        let until = until.map(|until| clocks(until).wall);
        let freeze = Freeze { by: Some("olga".to_owned()), until, ..Freeze::new("an incident") };
        self.edit_lock(now, |spec| spec.frozen = Some(freeze)).expect("any lock can be frozen");
    }

    pub fn unfreeze(&mut self, now: Duration) {
        if self.lock.as_ref().is_some_and(|lock| lock.spec.frozen.is_some()) {
            self.edit_lock(now, |spec| spec.frozen = None).expect("any freeze can be ended");
        }
    }

    /// Adds or ends a second freeze, beside `spec.frozen`.
    pub fn freeze_too(&mut self, until: Option<Duration>, now: Duration) {
        let freeze = Freeze { until: until.map(|until| clocks(until).wall), ..Freeze::new("the weekend") };
        self.edit_lock(now, |spec| spec.freezes = vec![freeze]).expect("any lock can be frozen");
    }

    pub fn unfreeze_too(&mut self, now: Duration) {
        if self.lock.as_ref().is_some_and(|lock| !lock.spec.freezes.is_empty()) {
            self.edit_lock(now, |spec| spec.freezes.clear()).expect("any freeze can be ended");
        }
    }

    /// An administrator lets this claim pass every freeze.
    pub fn record_override(&mut self, name: &str) {
        let Some(uid) = self.claim(name).map(|claim| claim.meta.uid.clone()) else { return };
        let record = Revocation { by: Some("olga".to_owned()), reason: "a hotfix".to_owned() };
        self.change_lock(|lock| _ = lock.overrides.insert(uid, record));
    }

    /// The lock's owner revokes this claim's hold, with no right to the claim.
    pub fn revoke_through_lock(&mut self, name: &str) {
        let uid = self.claim(name).map(|claim| claim.meta.uid.clone());
        let why = Revocation { by: Some("olga".to_owned()), reason: "we need it back".to_owned() };
        let why = crate::api::BreakReason::new(why, uid.as_deref().into_iter());
        self.change_lock(|lock| (lock.revoked, lock.break_reason) = (Vec::from_iter(uid), Some(why.into())));
    }

    /// Someone other than its holder signs the claim, and deletes it.
    pub fn break_claim(&mut self, name: &str) {
        self.change_claim(name, |claim| (claim.revoked_by, claim.broken) = (Some("mia".into()), Some("stuck".into())));
        self.delete_claim(name);
    }

    pub fn forget_group(&mut self, group: &str) {
        self.done_keys.forget_group(LOCK, NAMESPACE, group);
    }

    /// Whether a higher number of the claim's group has had its turn.
    pub fn has_higher_number(&self, claim: &Claim) -> bool {
        let Some((group, sequence)) = claim.spec.supersede.clone().zip(claim.spec.sequence) else { return false };
        let (lock, namespace, holder) = (LOCK.to_owned(), claim.meta.namespace.clone(), String::new());
        self.done_keys.compare(&GroupRecord { lock, namespace, group, sequence, holder, at: claim.meta.created })
            != Highest::Own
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

    /// The CRD's validation rejects that.
    pub(super) fn would_shrink(&self, name: &str, ttl: &Ttl) -> bool {
        let present = self.claim(name).and_then(|claim| claim.spec.ttl.as_ref().or(claim.status.ttl.as_ref()));
        present.is_some_and(|present| present.outlasts(ttl))
    }

    /// With a longer TTL, if one is given.
    pub fn renew_claim(&mut self, name: &str, ttl: Option<&Ttl>) -> Option<Arc<Claim>> {
        assert!(ttl.is_none_or(|ttl| !self.would_shrink(name, ttl)), "the TTL would shrink");
        self.change_claim(name, |claim| {
            claim.spec.ttl = ttl.or(claim.spec.ttl.as_ref()).cloned();
            claim.spec.renew_time = Some(claim.meta.generation.to_string());
        })
    }

    pub fn abandon_claim(&mut self, name: &str, reason: &str) -> Option<Arc<Claim>> {
        self.change_claim(name, |claim| {
            if !claim.spec.done {
                claim.spec.abandon.get_or_insert(reason.to_owned());
            }
        })
    }

    /// Does nothing where the CRD's validation would reject it.
    pub fn report_done(&mut self, name: &str) -> Option<Arc<Claim>> {
        self.change_claim(name, |claim| claim.spec.done = claim.spec.once.is_some() && claim.spec.abandon.is_none())
    }

    /// Sets the annotation of `dlock forget` to the claim that recorded this key, if the lock shows it.
    pub fn ask_to_forget(&mut self, key: &str) {
        self.change_lock(|lock| lock.forgotten.extend(lock.status.done_key(key).map(|done| done.uid.clone())));
    }

    /// `dlock forget`.
    pub fn forget(&mut self, key: &str, now: Duration) {
        self.ask_to_forget(key);
        self.done_keys.forget(LOCK, key, clocks(now).wall);
    }

    /// Gives the namespace's keys this many of other work.
    pub fn fill_done_keys(&mut self, count: usize, now: Duration) {
        let now = clocks(now).wall;
        (0..count).for_each(|it| self.done_keys.remember(LOCK, &DoneKey::new(it.to_string(), "x", now, "x"), now));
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

    /// `SET key value NX PX lease`. Says whether the key was free.
    pub fn stranger_takes_key(&mut self, value: &str, lease: Option<Duration>, now: Duration) -> bool {
        let free = self.key(now).is_none();
        if free {
            self.key = Some(Key { value: value.to_owned(), expires: lease.map(|lease| now + lease) });
        }
        free
    }

    /// Another lock of this cluster records a value and takes the key, if that is free.
    pub fn neighbour_takes_key(&mut self, now: Duration) -> bool {
        let mut lock = self.new_lock(now);
        lock.meta = Meta { name: "neighbour".to_owned(), uid: format!("neighbour-{}", now.as_nanos()), ..lock.meta };
        let value = key_value("next-door", &lock.meta, Some(CLUSTER));
        let is_taken = self.neighbour.is_none() && self.stranger_takes_key(&value, None, now);
        if is_taken {
            let (backend, key) = (BACKEND.to_owned(), LOCK.to_owned());
            lock.status.backend_key = Some(BackendKey { backend, key, value, claim: String::new(), retired: false });
            self.neighbour = Some(Arc::new(lock));
        }
        is_taken
    }

    /// That lock is removed by force, and leaves its key behind.
    pub fn neighbour_vanishes(&mut self) {
        self.neighbour = None;
    }

    /// The value that the other lock uses, while it exists.
    pub fn neighbours_value(&self) -> Option<&str> {
        Some(&self.neighbour.as_ref()?.status.backend_key.as_ref()?.value)
    }

    /// An eviction, a restart of the backend, or a stranger's release.
    pub fn drop_key(&mut self) {
        self.key = None;
    }
}
