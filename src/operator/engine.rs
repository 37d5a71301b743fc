//! Routes what the watches show to each lock's arbiter, and sends what the arbiters ask for.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    mem,
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
    time::Instant,
};

use super::{
    execute::Executor,
    input::{Change, Input},
    metrics::Metrics,
    report,
};
use crate::{
    api::{Claim, Fault, Lock, Meta, Pod, PodId},
    rest::Resource,
    rules::{Answer, Arbiter, Fact, LockId, Now, Settings, Target},
};

/// Inputs taken in between two rounds of decisions, at most.
const BATCH: usize = 256;
const FOREVER: Duration = Duration::from_secs(86_400);

struct Seat {
    arbiter: Arbiter,
    wake: Option<Duration>,
}

pub struct Engine {
    settings: Arc<Settings>,
    executor: Arc<Executor>,
    metrics: Arc<Metrics>,
    started: Instant,
    seats: HashMap<LockId, Box<Seat>>,
    /// The lock that each labelled Pod last asked for.
    pod_routes: HashMap<PodId, LockId>,
    /// The UIDs of the objects that were reported as unreadable.
    unreadable: HashSet<String>,
    due: HashSet<LockId>,
    wakes: BTreeSet<(Duration, LockId)>,
    calls: JoinSet<(LockId, Target, Answer)>,
    /// The watches that have yet to give their first list, and the namespace that identifies the cluster.
    awaited: Vec<Resource>,
    out_of_contact: Vec<Resource>,
    ready: watch::Sender<bool>,
    /// A standby observes all, so that its timers are running when it takes over, and decides nothing.
    leading: bool,
}

impl Engine {
    pub fn new(
        settings: Settings,
        executor: Executor,
        metrics: Arc<Metrics>,
        ready: watch::Sender<bool>,
        leading: bool,
    ) -> Self {
        let mut awaited = vec![Resource::Locks, Resource::Claims, Resource::Pods];
        awaited.extend((!settings.backends.is_empty()).then_some(Resource::Namespaces));
        Self {
            settings: Arc::new(settings),
            executor: Arc::new(executor),
            metrics,
            started: Instant::now(),
            seats: HashMap::new(),
            pod_routes: HashMap::new(),
            unreadable: HashSet::new(),
            due: HashSet::new(),
            wakes: BTreeSet::new(),
            calls: JoinSet::new(),
            awaited,
            out_of_contact: vec![Resource::Locks, Resource::Claims],
            ready,
            leading,
        }
    }

    pub async fn run(mut self, mut inbox: mpsc::Receiver<Input>) {
        let mut inputs = Vec::new();
        loop {
            let wake = self.wakes.first().map_or(self.started.elapsed() + FOREVER, |(at, _)| *at);
            let mut finished = None;
            tokio::select! {
                _ = inbox.recv_many(&mut inputs, BATCH) => {}
                Some(call) = self.calls.join_next() => finished = Some(call),
                () = tokio::time::sleep_until(self.started + wake) => {}
            }
            while let Some(call) = finished.take().or_else(|| self.calls.try_join_next()) {
                let (id, target, answer) = call.expect("a request neither panics nor is cancelled");
                let now = self.now();
                self.arbiter(id).answer(&target, answer, now);
            }
            inputs.drain(..).for_each(|input| self.take(input));
            self.decide();
        }
    }

    /// Read after what it times has been received, so that no timer starts early.
    fn now(&self) -> Now {
        let wall = Timestamp::now();
        Now { mono: self.started.elapsed(), wall: Timestamp::from_millisecond(wall.as_millisecond()).unwrap_or(wall) }
    }

    fn arbiter(&mut self, id: LockId) -> &mut Arbiter {
        self.due.insert(id.clone());
        let new =
            |id: &LockId| Box::new(Seat { arbiter: Arbiter::new(id.clone(), Arc::clone(&self.settings)), wake: None });
        &mut self.seats.entry(id).or_insert_with_key(new).arbiter
    }

    fn tell(&mut self, id: LockId, fact: Fact) {
        match &fact {
            Fact::Lock(lock) => self.report_unreadable("DistributedLock", &lock.meta, &lock.fault),
            Fact::Claim(claim) => self.report_unreadable("LockClaim", &claim.meta, &claim.fault),
            _ => {}
        }
        let now = self.now();
        self.arbiter(id).observe(fact, now);
    }

    fn report_unreadable(&mut self, kind: &str, meta: &Meta, fault: &Option<Fault>) {
        if let Some(Fault::Status(error)) = fault
            && self.unreadable.insert(meta.uid.clone())
        {
            let (executor, event) = (Arc::clone(&self.executor), report::unreadable(kind, meta, error));
            tokio::spawn(async move { executor.record(event).await });
        }
    }

    fn decide(&mut self) {
        let now = self.now();
        while self.wakes.first().is_some_and(|(at, _)| *at <= now.mono) {
            self.due.extend(self.wakes.pop_first().map(|(_, id)| id));
        }
        let active = self.leading && self.awaited.is_empty();
        for id in mem::take(&mut self.due) {
            let Some(seat) = self.seats.get_mut(&id) else { continue };
            if let Some(old) = seat.wake.take() {
                self.wakes.remove(&(old, id.clone()));
            }
            for (target, request) in if active { seat.arbiter.poll(now) } else { Vec::new() } {
                let (executor, id, lock) = (Arc::clone(&self.executor), id.clone(), seat.arbiter.lock().cloned());
                self.calls.spawn(async move {
                    let answer = executor.execute(&id, lock.as_deref(), &request).await;
                    (id, target, answer)
                });
            }
            if seat.arbiter.is_empty() {
                self.seats.remove(&id);
            } else if active && let Some(wake) = seat.arbiter.next_wake() {
                seat.wake = Some(wake);
                self.wakes.insert((wake, id));
            }
        }
    }

    fn take(&mut self, input: Input) {
        match input {
            Input::Lock(Change::Applied(lock)) => self.tell(LockId::of_lock(&lock), Fact::Lock(lock)),
            Input::Lock(Change::Deleted(lock)) => {
                self.tell(LockId::of_lock(&lock), Fact::LockAbsent(lock.meta.version))
            }
            Input::Lock(Change::Listed(locks, version)) => self.take_locks(locks, version),
            Input::Lock(Change::Contact(works)) => self.note_contact(Resource::Locks, works),
            Input::Claim(Change::Applied(claim)) => self.tell(LockId::of_claim(&claim), Fact::Claim(claim)),
            Input::Claim(Change::Deleted(claim)) => self.tell(LockId::of_claim(&claim), Fact::ClaimDeleted(claim)),
            Input::Claim(Change::Listed(claims, _)) => self.take_claims(claims),
            Input::Claim(Change::Contact(works)) => self.note_contact(Resource::Claims, works),
            Input::Pod(Change::Applied(pod)) => self.take_pod(pod),
            Input::Pod(Change::Deleted(pod)) => {
                let id = pod.id();
                self.take_pod(pod);
                self.unlist_pod(id);
            }
            Input::Pod(Change::Listed(pods, _)) => self.take_pods(pods),
            // Locks without Pods must not wait for a watch of Pods that does not work.
            Input::Pod(Change::Contact(_)) => self.note_read(Resource::Pods),
            Input::Cluster(cluster) => {
                self.settings = Arc::new(Settings { cluster, ..Settings::clone(&self.settings) });
                self.seats.values_mut().for_each(|seat| seat.arbiter.reconfigure(Arc::clone(&self.settings)));
                self.note_read(Resource::Namespaces);
            }
            Input::Leading(leading) => {
                self.leading = leading;
                self.due.extend(self.seats.keys().cloned());
            }
            Input::Count(done) => {
                let now = self.now();
                self.metrics.count(self.leading, self.seats.values().map(|seat| seat.arbiter.census(now)));
                let _ = done.send(());
            }
        }
    }

    fn take_locks(&mut self, locks: Vec<Arc<Lock>>, version: u64) {
        let listed: HashSet<LockId> = locks.iter().map(|lock| LockId::of_lock(lock)).collect();
        let absent: Vec<LockId> = self.seats.keys().filter(|id| !listed.contains(id)).cloned().collect();
        absent.into_iter().for_each(|id| self.tell(id, Fact::LockAbsent(version)));
        locks.into_iter().for_each(|lock| self.tell(LockId::of_lock(&lock), Fact::Lock(lock)));
        self.note_read(Resource::Locks);
    }

    fn take_claims(&mut self, claims: Vec<Arc<Claim>>) {
        let listed: HashSet<&str> = claims.iter().map(|claim| claim.meta.uid.as_str()).collect();
        let known = self.seats.iter().flat_map(|(id, seat)| seat.arbiter.claim_uids().map(move |uid| (id, uid)));
        let absent: Vec<_> =
            known.filter(|(_, uid)| !listed.contains(uid)).map(|(id, uid)| (id.clone(), uid.to_owned())).collect();
        absent.into_iter().for_each(|(id, uid)| self.tell(id, Fact::ClaimUnlisted(uid)));
        claims.into_iter().for_each(|claim| self.tell(LockId::of_claim(&claim), Fact::Claim(claim)));
        self.note_read(Resource::Claims);
    }

    fn take_pods(&mut self, pods: Vec<Arc<Pod>>) {
        let listed: HashSet<PodId> = pods.iter().map(|pod| pod.id()).collect();
        let absent: Vec<PodId> = self.pod_routes.keys().filter(|id| !listed.contains(id)).cloned().collect();
        absent.into_iter().for_each(|id| self.unlist_pod(id));
        pods.into_iter().for_each(|pod| self.take_pod(pod));
        self.note_read(Resource::Pods);
    }

    fn take_pod(&mut self, pod: Arc<Pod>) {
        let route = LockId::of_pod(&pod);
        if let Some(old) = self.pod_routes.insert(pod.id(), route.clone()).filter(|old| *old != route) {
            self.tell(old, Fact::PodUnlisted(pod.id()));
        }
        self.tell(route, Fact::Pod(pod));
    }

    fn unlist_pod(&mut self, pod: PodId) {
        if let Some(route) = self.pod_routes.remove(&pod) {
            self.tell(route, Fact::PodUnlisted(pod));
        }
    }

    fn note_read(&mut self, kind: Resource) {
        if self.awaited == [kind] {
            tracing::info!(locks = self.seats.len(), "caught up with the cluster");
            self.due.extend(self.seats.keys().cloned());
        }
        self.awaited.retain(|other| *other != kind);
        self.publish_readiness();
    }

    fn note_contact(&mut self, kind: Resource, works: bool) {
        self.out_of_contact.retain(|other| *other != kind);
        if !works {
            self.out_of_contact.push(kind);
        }
        self.publish_readiness();
    }

    fn publish_readiness(&self) {
        self.ready.send_replace(self.awaited.is_empty() && self.out_of_contact.is_empty());
    }
}
