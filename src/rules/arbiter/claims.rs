//! What one operator knows of one lock's claims, indexed so that a hand-off costs the same for any queue.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use crate::{
    api::{Claim, ClaimPhase, Fault, Origin, Outcome, PodId, Ttl, reason},
    rules::{Now, Place, time::Stopwatch},
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tracked {
    pub claim: Arc<Claim>,
    pub place: Place,
    /// From its creation.
    pub age: Stopwatch,
    /// From the last renewal that counts or, once it is final, from then.
    pub timer: Stopwatch,
    /// When its reason for waiting was last seen to change.
    pub reworded: Option<Duration>,
    /// Whether it counts towards the length of the queue.
    pub admitted: bool,
    /// Whether its entry has left the lock while it seemed to wait. Then it has ended and the watch is late.
    pub doubted: bool,
    /// The generation that was read before the backend key was last extended, and the TTL that it was extended for.
    pub extended: Option<(i64, Ttl)>,
}

/// How a claim that can never be Held again ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fate {
    /// Nobody can have acted on it.
    NeverHeld,
    /// An operator ended it.
    Ended(Outcome),
    /// Deleted, which says nothing about its Pod.
    Deleted,
}

impl Fate {
    /// For the last state that a claim ever had.
    pub fn of(claim: &Claim) -> Self {
        match (claim.status.phase, claim.status.reason()) {
            _ if matches!(claim.fault, Some(Fault::Status(_))) => Self::Deleted,
            _ if claim.status.token.is_none() => Self::NeverHeld,
            (Some(ClaimPhase::Expired), reason::POD_VANISHED) => Self::Ended(Outcome::PodVanished),
            (Some(ClaimPhase::Expired), _) => Self::Ended(Outcome::Expired),
            (Some(ClaimPhase::Released), reason::POD_FINISHED) => Self::Ended(Outcome::Released),
            _ => Self::Deleted,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Claims {
    // Boxed, because a map's first node has room for eleven, and most locks have one claim.
    tracked: BTreeMap<String, Box<Tracked>>,
    queue: BTreeSet<Place>,
    admitted: usize,
    for_holder: BTreeSet<String>,
    for_pod: BTreeSet<(PodId, String)>,
    /// Claims proven gone, kept while the lock may name them.
    gone: BTreeMap<String, Fate>,
}

impl Tracked {
    fn first_sight(claim: Arc<Claim>, now: Now) -> Self {
        let status = &claim.status;
        let revoked = status.phase == Some(ClaimPhase::Revoked);
        let deadline = status.deadline.filter(|it| revoked || it.generation == claim.meta.generation);
        let began = match status.acquired() {
            Some(condition) if claim.is_final() => Some(condition.last_transition_time),
            _ => deadline.and_then(|it| it.at.checked_sub(status.ttl.as_ref()?.get()?).ok()),
        };
        Self {
            place: Place::of(&claim),
            age: Stopwatch::resume(claim.meta.created, now),
            timer: began.map_or(Stopwatch::start(now), |began| Stopwatch::resume(began, now)),
            reworded: None,
            admitted: status.phase.is_some(),
            doubted: false,
            extended: None,
            claim,
        }
    }

    fn update(&mut self, claim: Arc<Claim>, now: Now) {
        let old = &self.claim;
        let renewed = claim.meta.generation != old.meta.generation && old.status.phase != Some(ClaimPhase::Revoked);
        let granted = claim.spec.renew_time.is_none() && old.status.token.is_none() && claim.status.token.is_some();
        if !old.is_final() && (renewed || granted || claim.is_final()) {
            self.timer = Stopwatch::start(now);
        }
        if old.status.phase.is_some() && claim.is_queued() && claim.status.reason() != old.status.reason() {
            self.reworded = Some(now.mono);
        }
        if claim.status.arrival.is_some() {
            self.place = Place::of(&claim);
        }
        self.admitted |= claim.status.phase.is_some();
        self.claim = claim;
    }

    pub fn uid(&self) -> &str {
        &self.claim.meta.uid
    }

    pub fn pod(&self) -> Option<PodId> {
        PodId::of(&self.claim.meta.namespace, self.claim.spec.pod.as_ref())
    }

    /// A claim whose status cannot be read may be in any phase, so it is left as it is.
    pub fn is_unreadable(&self) -> bool {
        matches!(self.claim.fault, Some(Fault::Status(_)))
    }

    fn is_queued(&self) -> bool {
        self.claim.is_queued() && !self.is_unreadable()
    }
}

impl Claims {
    pub fn is_empty(&self) -> bool {
        self.tracked.is_empty()
    }

    pub fn get(&self, uid: &str) -> Option<&Tracked> {
        self.tracked.get(uid).map(Box::as_ref)
    }

    pub fn all(&self) -> impl Iterator<Item = &Tracked> {
        self.tracked.values().map(Box::as_ref)
    }

    /// New and Waiting claims in order, with those that have an entry and are not yet marked Held.
    pub fn queue(&self) -> impl Iterator<Item = &Tracked> {
        self.queue.iter().filter_map(|place| self.get(&place.uid))
    }

    pub fn admitted(&self) -> usize {
        self.admitted
    }

    pub fn for_holder(&self) -> impl Iterator<Item = &Tracked> {
        self.for_holder.iter().filter_map(|uid| self.get(uid))
    }

    pub fn for_pod<'a>(&'a self, pod: &PodId) -> impl Iterator<Item = &'a Tracked> + use<'a> {
        let pod = pod.clone();
        let from = self.for_pod.range((pod.clone(), String::new())..);
        from.take_while(move |(id, _)| *id == pod).filter_map(|(_, uid)| self.get(uid))
    }

    /// `None` while the claim may be live. Absence from the cache is no fate.
    pub fn fate(&self, uid: &str) -> Option<Fate> {
        let over = self.get(uid).filter(|it| it.claim.is_over());
        over.map(|it| Fate::of(&it.claim)).or_else(|| self.gone.get(uid).copied())
    }

    pub fn is_gone(&self, uid: &str) -> bool {
        self.gone.contains_key(uid) || self.get(uid).is_some_and(|it| it.claim.meta.deleting)
    }

    pub fn is_unknown(&self, uid: &str) -> bool {
        !self.tracked.contains_key(uid) && !self.gone.contains_key(uid)
    }

    /// Takes this version unless a later one, or the claim's deletion, is known.
    pub fn put(&mut self, claim: Arc<Claim>, now: Now) {
        let uid = claim.meta.uid.clone();
        match self.get(&uid) {
            Some(old) if old.claim.meta.version >= claim.meta.version => {}
            Some(_) => self.change(&uid, |tracked| tracked.update(claim, now)),
            None if self.gone.contains_key(&uid) => {}
            None => self.insert(Box::new(Tracked::first_sight(claim, now))),
        }
    }

    pub fn change(&mut self, uid: &str, change: impl FnOnce(&mut Tracked)) {
        if let Some(mut tracked) = self.remove(uid) {
            change(&mut tracked);
            self.insert(tracked);
        }
    }

    pub fn bury(&mut self, uid: &str, fate: Fate) {
        self.remove(uid);
        let known = self.gone.entry(uid.to_owned()).or_insert(fate);
        if *known == Fate::Deleted {
            *known = fate;
        }
    }

    pub fn forget_gone(&mut self, keep: impl Fn(&str) -> bool) {
        self.gone.retain(|uid, _| keep(uid));
    }

    pub fn remove(&mut self, uid: &str) -> Option<Box<Tracked>> {
        let tracked = self.tracked.remove(uid)?;
        if self.queue.remove(&tracked.place) {
            self.admitted -= usize::from(tracked.admitted);
        }
        self.for_holder.remove(uid);
        if let Some(pod) = tracked.pod() {
            self.for_pod.remove(&(pod, uid.to_owned()));
        }
        Some(tracked)
    }

    fn insert(&mut self, tracked: Box<Tracked>) {
        let uid = tracked.uid().to_owned();
        if tracked.is_queued() {
            self.queue.insert(tracked.place.clone());
            self.admitted += usize::from(tracked.admitted);
        }
        if tracked.claim.origin == Origin::Holder {
            self.for_holder.insert(uid.clone());
        }
        if let Some(pod) = tracked.pod() {
            self.for_pod.insert((pod, uid.clone()));
        }
        self.tracked.insert(uid, tracked);
    }
}
