//! What is stored, and how each change gets a version and reaches the watches.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::Arc,
    time::Duration,
};

use crate::{
    api::{Claim, DoneKeysPart, Job, Lock, LockClaimSpec, Meta, ObjectRef, Origin, Pod, Recall},
    rules::{Fact, LockId},
};
use jiff::Timestamp;

use super::{LOCK, NAMESPACE, clocks, lock_id};

/// The gap between the first versions of two claims, or of two Pods.
///
/// A write takes the least version above both the object's own and the last creation. That keeps the orders that
/// the rules may rely on, and lets writes of different objects commute, which spares the checker many states.
const STRIDE: u64 = 1_000;

/// The lock, its claims, Pods and Jobs by name, and its backend key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Server {
    pub(super) lock: Option<Arc<Lock>>,
    pub(super) claims: BTreeMap<String, Arc<Claim>>,
    pub(super) pods: BTreeMap<String, Arc<Pod>>,
    pub(super) jobs: BTreeMap<String, Job>,
    /// The Job that made each Pod.
    pub(super) makers: BTreeMap<String, ObjectRef>,
    pub(super) key: Option<Key>,
    /// Another lock of this cluster that has the same key, and that no modelled operator serves.
    pub(super) neighbour: Option<Arc<Lock>>,
    /// The Pods whose containers have really stopped for good, whatever their status says.
    pub(super) stopped_pods: BTreeSet<String>,
    /// The claims that have someone else's finalizer.
    pub(super) pinned: BTreeSet<String>,
    /// The token and slot that each Pod was annotated with.
    pub(super) annotations: BTreeMap<String, (u64, u32)>,
    /// Ordered against the creations of claims, as both are in one etcd. Pods may be in another.
    pub(super) lock_version: u64,
    pub(super) last_claim_created: u64,
    pub(super) last_pod_created: u64,
    pub(super) offset: u64,
    /// All keys fall into this part.
    pub(super) done_keys: DoneKeysPart,
    pub(super) deleted_namespaces: BTreeSet<String>,
    /// It keeps UIDs apart where a restore repeats versions.
    pub(super) restores: usize,
    pub(super) news: Vec<Fact>,
}

/// The backend key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub value: String,
    pub expires: Option<Duration>,
}

impl Server {
    pub fn lock(&self) -> Option<&Arc<Lock>> {
        self.lock.as_ref()
    }

    pub fn claim(&self, name: &str) -> Option<&Arc<Claim>> {
        self.claims.get(name)
    }

    pub fn claims(&self) -> impl Iterator<Item = &Arc<Claim>> {
        self.claims.values()
    }

    pub fn pod(&self, name: &str) -> Option<&Arc<Pod>> {
        self.pods.get(name)
    }

    pub fn pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.pods.values()
    }

    /// The token and slot with which this Pod's gate was lifted.
    pub fn annotations(&self, pod: &str) -> Option<(u64, u32)> {
        self.annotations.get(pod).copied()
    }

    pub fn key(&self, now: Duration) -> Option<&Key> {
        self.key.as_ref().filter(|key| key.expires.is_none_or(|end| now < end))
    }

    /// What the watches have had to show since the last call, in order. Give it to every operator.
    pub fn take_news(&mut self) -> Vec<Fact> {
        mem::take(&mut self.news)
    }

    /// Stores the lock under a new version, unless nothing changed. A deleting lock goes with its last finalizer.
    pub(super) fn store_lock(&mut self, mut lock: Lock) -> Arc<Lock> {
        if self.lock.as_deref() == Some(&lock) {
            return Arc::new(lock);
        }
        self.lock_version = self.next_lock_version();
        if lock.meta.deleting && lock.finalizers.is_empty() {
            self.lock = None;
            self.news.push(Fact::LockAbsent(self.lock_version));
            // The answer is the object as it was sent, under its old version.
            return Arc::new(lock);
        }
        lock.meta.version = self.lock_version;
        let lock = Arc::new(lock);
        self.lock = Some(Arc::clone(&lock));
        self.news.push(Fact::Lock(Arc::clone(&lock)));
        lock
    }

    pub(super) fn new_lock(&self, now: Duration) -> Lock {
        Lock { meta: self.new_meta(NAMESPACE, LOCK, self.next_lock_version(), now), ..Lock::default() }
    }

    fn next_lock_version(&self) -> u64 {
        self.present_version() + 1
    }

    /// A story that never raises the offset stands for a cluster whose versions are above the clock.
    pub fn has_offset(&self) -> bool {
        self.offset > 0
    }

    pub(super) fn present_version(&self) -> u64 {
        self.lock_version.max(self.last_claim_created)
    }

    /// Whether the work of this key is done, by the namespace's keys.
    pub fn remembers(&self, key: &str, now: Duration) -> bool {
        matches!(self.done_keys.recall(LOCK, key, clocks(now).wall), Recall::Done(_))
    }

    /// Changes the lock, if it exists.
    pub fn change_lock(&mut self, change: impl FnOnce(&mut Lock)) -> Option<Arc<Lock>> {
        let mut lock = Lock::clone(self.lock.as_ref()?);
        change(&mut lock);
        Some(self.store_lock(lock))
    }

    /// Creates the claim unless its name is taken, and gives the claim of that name.
    pub fn file_claim(
        &mut self,
        namespace: &str,
        name: &str,
        origin: Origin,
        spec: LockClaimSpec,
        now: Duration,
    ) -> Arc<Claim> {
        if !self.claims.contains_key(name) {
            self.last_claim_created = (self.last_claim_created.max(self.lock_version) + 1).next_multiple_of(STRIDE);
            let mut meta = self.new_meta(namespace, name, self.last_claim_created / STRIDE, now);
            meta.version = self.last_claim_created;
            let (status, revoked_by, broken, keeper, fault, unknown_field) = Default::default();
            let claim = Arc::new(Claim {
                meta,
                origin,
                spec,
                status,
                revoked_by,
                broken,
                turn: None,
                keeper,
                fault,
                unknown_field,
            });
            self.claims.insert(name.to_owned(), Arc::clone(&claim));
            self.news.push(Fact::Claim(claim));
        }
        Arc::clone(&self.claims[name])
    }

    /// Changes the claim, if it exists. A deleting claim goes unless it is pinned.
    pub fn change_claim(&mut self, name: &str, change: impl FnOnce(&mut Claim)) -> Option<Arc<Claim>> {
        let old = self.claims.get(name)?;
        let mut claim = Claim::clone(old);
        change(&mut claim);
        let goes = claim.meta.deleting && !self.pinned.contains(name);
        if goes {
            claim = Claim::clone(old);
        } else if claim == **old {
            return Some(Arc::clone(old));
        }
        claim.meta.generation += i64::from(claim.spec != old.spec || claim.meta.deleting != old.meta.deleting);
        claim.meta.version = claim.meta.version.max(self.last_claim_created) + 1;
        let claim = Arc::new(claim);
        if goes {
            self.claims.remove(name);
            self.news.push(Fact::ClaimDeleted(Arc::clone(&claim)));
        } else {
            self.claims.insert(name.to_owned(), Arc::clone(&claim));
            self.news.push(Fact::Claim(Arc::clone(&claim)));
        }
        Some(claim)
    }

    fn new_meta(&self, namespace: &str, name: &str, serial: u64, now: Duration) -> Meta {
        Meta {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            uid: format!("{name}{}-{serial}", "'".repeat(self.restores)),
            generation: 1,
            created: Timestamp::constant(clocks(now).wall.as_second(), 0),
            ..Meta::default()
        }
    }

    pub(super) fn new_pod_meta(&mut self, name: &str, now: Duration) -> Meta {
        self.last_pod_created += STRIDE;
        self.new_meta(NAMESPACE, name, self.last_pod_created / STRIDE, now)
    }

    /// Stores or removes a Pod, and shows the watch what the label lets through.
    pub(super) fn store_pod(&mut self, name: &str, new: Option<Pod>) -> Option<Arc<Pod>> {
        let old = self.pods.remove(name);
        let version = old.as_ref().map_or(0, |old| old.meta.version).max(self.last_pod_created) + 1;
        let stamp = |mut pod: Pod| {
            pod.meta.version = version;
            Arc::new(pod)
        };
        let new = new.map(stamp);
        match (old.filter(|old| is_watched(old)), &new) {
            (_, Some(new)) if is_watched(new) => self.news.push(Fact::Pod(Arc::clone(new))),
            (Some(old), Some(new)) if new.request.is_some() => self.news.push(Fact::PodUnlisted(old.id())),
            (Some(old), _) => self.news.extend([Fact::Pod(stamp(Pod::clone(&old))), Fact::PodUnlisted(old.id())]),
            (None, _) => {}
        }
        self.pods.extend(new.clone().map(|pod| (name.to_owned(), pod)));
        new
    }

    /// Changes the Pod, if it exists.
    pub fn change_pod(&mut self, name: &str, change: impl FnOnce(&mut Pod)) -> Option<Arc<Pod>> {
        let mut pod = Pod::clone(self.pods.get(name)?);
        change(&mut pod);
        self.store_pod(name, Some(pod))
    }
}

/// Whether the operator's watch brings this Pod to this lock.
pub(super) fn is_watched(pod: &Pod) -> bool {
    pod.request.is_some() && LockId::of_pod(pod).contains(&lock_id())
}
