//! One arbiter for each lock, and the routing to them of what the watches show.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    mem,
    sync::Arc,
    time::Duration,
};

use crate::{
    api::{Claim, Lock, Pod, PodId},
    rules::{Arbiter, Fact, LockId, Now, Settings, Verdict, Waits},
};

/// A look over all locks is taken at most this often.
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

struct Seat {
    arbiter: Arbiter,
    wake: Option<Duration>,
}

pub struct Seats {
    settings: Arc<Settings>,
    seats: HashMap<LockId, Box<Seat>>,
    /// The locks that each labelled Pod last asked for.
    pod_routes: HashMap<PodId, Vec<LockId>>,
    due: HashSet<LockId>,
    wakes: BTreeSet<(Duration, LockId)>,
    waits: Waits,
    /// The locks that have a waiter inside other holds. With none, there is nothing to look for.
    enclosing: HashSet<LockId>,
    last_look: Duration,
    next_look: Option<Duration>,
}

impl Seats {
    pub fn new(settings: Arc<Settings>) -> Self {
        let (seats, pod_routes, due, wakes, waits, enclosing, last_look, next_look) = Default::default();
        Self { settings, seats, pod_routes, due, wakes, waits, enclosing, last_look, next_look }
    }

    pub fn forget_all(&mut self) {
        *self = Self::new(Arc::clone(&self.settings));
    }

    pub fn get(&self, id: &LockId) -> Option<&Arbiter> {
        self.seats.get(id).map(|seat| &seat.arbiter)
    }

    pub fn all(&self) -> impl ExactSizeIterator<Item = &Arbiter> {
        self.seats.values().map(|seat| &seat.arbiter)
    }

    /// The lock's arbiter, which is then due.
    pub fn arbiter(&mut self, id: LockId) -> &mut Arbiter {
        self.due.insert(id.clone());
        let new =
            |id: &LockId| Box::new(Seat { arbiter: Arbiter::new(id.clone(), Arc::clone(&self.settings)), wake: None });
        &mut self.seats.entry(id).or_insert_with_key(new).arbiter
    }

    /// Changes every arbiter, and makes it due.
    pub fn change_all(&mut self, change: impl FnMut(&mut Arbiter)) {
        self.seats.values_mut().map(|seat| &mut seat.arbiter).for_each(change);
        self.wake_all();
    }

    pub fn wake_all(&mut self) {
        self.due.extend(self.seats.keys().cloned());
    }

    pub fn reconfigure(&mut self, change: impl FnOnce(&mut Settings)) {
        let mut settings = Settings::clone(&self.settings);
        change(&mut settings);
        if settings != *self.settings {
            let settings = Arc::new(settings);
            self.change_all(|arbiter| arbiter.reconfigure(Arc::clone(&settings)));
            self.settings = settings;
        }
    }

    pub fn next_wake(&self) -> Option<Duration> {
        self.wakes.first().map(|(at, _)| *at).into_iter().chain(self.next_look).min()
    }

    /// Has `decide` poll each arbiter that is due, if there is one, and forgets those that know nothing.
    pub fn visit_due(&mut self, now: Now, mut decide: Option<impl FnMut(&LockId, &mut Arbiter)>) {
        while self.wakes.first().is_some_and(|(at, _)| *at <= now.mono) {
            self.due.extend(self.wakes.pop_first().map(|(_, id)| id));
        }
        self.look_over_waits(decide.is_some(), now);
        for id in mem::take(&mut self.due) {
            let Some(seat) = self.seats.get_mut(&id) else { continue };
            if let Some(old) = seat.wake.take() {
                self.wakes.remove(&(old, id.clone()));
            }
            if let Some(decide) = &mut decide {
                decide(&id, &mut seat.arbiter);
                seat.wake = seat.arbiter.next_wake();
            } else {
                seat.arbiter.stand_by();
            }
            if seat.arbiter.is_empty() {
                self.seats.remove(&id);
            } else if let Some(wake) = seat.wake {
                self.wakes.insert((wake, id));
            }
        }
    }

    fn look_over_waits(&mut self, is_deciding: bool, now: Now) {
        for id in &self.due {
            match self.seats.get(id).is_some_and(|seat| seat.arbiter.has_enclosed_waiter()) {
                true => self.enclosing.insert(id.clone()),
                false => self.enclosing.remove(id),
            };
        }
        if !is_deciding || self.enclosing.is_empty() {
            (self.waits, self.next_look) = Default::default();
            return;
        }
        let has_news = !self.due.is_empty();
        if has_news {
            self.next_look = Some(self.last_look + BETWEEN_LOOKS);
        }
        if self.next_look.is_some_and(|at| at <= now.mono) {
            for Verdict { lock, uid, why } in
                self.waits.judge(self.seats.iter().map(|(id, seat)| (id, &seat.arbiter)), now)
            {
                self.arbiter(lock).refuse(&uid, why, now);
            }
            // The polls that follow sort this news into the queues.
            (self.last_look, self.next_look) =
                (now.mono, has_news.then_some(now.mono + BETWEEN_LOOKS).or(self.waits.next_wake(now)));
        }
    }

    pub fn tell(&mut self, id: LockId, fact: Fact, now: Now) {
        self.arbiter(id).observe(fact, now);
    }

    pub fn take_locks(&mut self, locks: Vec<Arc<Lock>>, version: u64, now: Now) {
        let listed: HashSet<LockId> = locks.iter().map(|lock| LockId::of_lock(lock)).collect();
        let absent: Vec<LockId> = self.seats.keys().filter(|id| !listed.contains(id)).cloned().collect();
        absent.into_iter().for_each(|id| self.tell(id, Fact::LockAbsent(version), now));
        locks.into_iter().for_each(|lock| self.tell(LockId::of_lock(&lock), Fact::Lock(lock), now));
    }

    pub fn take_claims(&mut self, claims: Vec<Arc<Claim>>, now: Now) {
        let listed: HashSet<&str> = claims.iter().map(|claim| claim.meta.uid.as_str()).collect();
        let known = self.seats.iter().flat_map(|(id, seat)| seat.arbiter.claim_uids().map(move |uid| (id, uid)));
        let absent: Vec<_> =
            known.filter(|(_, uid)| !listed.contains(uid)).map(|(id, uid)| (id.clone(), uid.to_owned())).collect();
        absent.into_iter().for_each(|(id, uid)| self.tell(id, Fact::ClaimUnlisted(uid), now));
        claims.into_iter().for_each(|claim| self.tell(LockId::of_claim(&claim), Fact::ClaimListed(claim), now));
    }

    pub fn take_pods(&mut self, pods: Vec<Arc<Pod>>, now: Now) {
        let listed: HashSet<PodId> = pods.iter().map(|pod| pod.id()).collect();
        let absent: Vec<PodId> = self.pod_routes.keys().filter(|id| !listed.contains(id)).cloned().collect();
        absent.into_iter().for_each(|id| self.unlist_pod(id, now));
        pods.into_iter().for_each(|pod| self.take_pod(pod, now));
    }

    pub fn take_pod(&mut self, pod: Arc<Pod>, now: Now) {
        let routes = LockId::of_pod(&pod);
        for old in self.pod_routes.insert(pod.id(), routes.clone()).into_iter().flatten() {
            if !routes.contains(&old) {
                self.tell(old, Fact::PodUnlisted(pod.id()), now);
            }
        }
        routes.into_iter().for_each(|route| self.tell(route, Fact::Pod(Arc::clone(&pod)), now));
    }

    pub fn unlist_pod(&mut self, pod: PodId, now: Now) {
        for route in self.pod_routes.remove(&pod).into_iter().flatten() {
            self.tell(route, Fact::PodUnlisted(pod.clone()), now);
        }
    }
}
