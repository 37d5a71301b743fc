//! What clients, people and strangers do.

use std::time::Duration;

use crate::world::Deed;
use crate::{
    api::{BackendRef, DistributedLockSpec, Item, LockClaimSpec, Mode, Recovery, Span, Ttl},
    modelled::{BACKEND, LOCK},
};
use fastrand::Rng;

use super::run::{Run, Task};

const GUEST: &str = "guest";
const ITEMS: [&str; 3] = ["red", "green", "blue"];

/// One lock's policy and traffic. Each lock leaves some features out, so that the others get further.
pub struct Mix {
    policy: DistributedLockSpec,
    /// Whether the lock is left for claims to create.
    implicit: bool,
    pub ttls: Vec<Ttl>,
    min_hold: Option<Span>,
    /// Milliseconds between arrivals, at most.
    pace: u64,
    /// These are in a hundred.
    shared: u8,
    pods: u8,
    pub jobs: u8,
    pub several_locks: u8,
    once: u8,
    deploys: u8,
    numbered: u8,
    freezes: u8,
    programs: u8,
    short_way: u8,
    pub failing_calls: u8,
}

pub fn pick<T>(rng: &mut Rng, options: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>) -> T {
    rng.choice(options).expect("there are options")
}

impl Mix {
    pub fn choose(rng: &mut Rng) -> Self {
        let is_pool = rng.u8(..5) == 0;
        let policy = DistributedLockSpec {
            permits: if is_pool { 1 } else { pick(rng, [1, 1, 2, 4]) },
            ttl: "10s".parse().expect("a TTL"),
            max_hold: pick(rng, ["", "", "8s", "90s"]).parse().ok(),
            recovery: pick(rng, [Recovery::Automatic, Recovery::Automatic, Recovery::Automatic, Recovery::Manual]),
            recovery_delay: pick(rng, ["0s", "0s", "0s", "4s", "4s", "65s"]).parse().expect("a duration"),
            allowed_namespaces: Vec::from_iter(rng.bool().then(|| GUEST.to_owned())),
            backend: (rng.u8(..3) == 0).then(|| BackendRef::new(BACKEND)),
            items: is_pool.then(|| ITEMS.map(Item::new).into()),
            frozen: None,
            freezes: Vec::new(),
            holder: None,
        };
        let ttls = ["3s", "10s", "10s", pick(rng, ["10s", "10s", "70s", "never"])];
        Self {
            policy,
            implicit: !is_pool && rng.u8(..5) == 0,
            ttls: ttls.into_iter().filter_map(|ttl| ttl.parse().ok()).collect(),
            min_hold: pick(rng, ["", "", "5s", "5s", "5s", "65s"]).parse().ok(),
            pace: pick(rng, [3_000, 6_000, 6_000, 12_000, 140_000]),
            shared: if is_pool { 0 } else { pick(rng, [0, 20, 70]) },
            pods: pick(rng, [0, 0, 20, 70]),
            jobs: pick(rng, [0, 50]),
            several_locks: pick(rng, [0, 40]),
            once: if is_pool { 2 } else { pick(rng, [0, 0, 50]) },
            deploys: pick(rng, [0, 0, 30, 80]),
            numbered: pick(rng, [0, 70, 100]),
            freezes: pick(rng, [0, 0, 12]),
            programs: pick(rng, [0, 30, 80]),
            short_way: pick(rng, [0, 0, 25]),
            failing_calls: pick(rng, [0, 1, 5]),
        }
    }

    pub fn polls(&self) -> bool {
        self.policy.backend.is_some() || self.pods > 0
    }

    /// A dead holder's time and the rest after it.
    pub fn patience(&self) -> Duration {
        let most = self.policy.max_hold.as_ref().map(Span::get);
        let ttl = self.ttls.iter().filter_map(|ttl| ttl.get().or(most)).max().unwrap_or_default();
        let min_hold = self.min_hold.as_ref().map_or(Duration::ZERO, Span::get);
        // A Pod that has given its locks back asks again after 15 s.
        let pause = Duration::from_secs(if self.pods > 0 && self.jobs + self.several_locks > 0 { 15 } else { 0 });
        (ttl + self.policy.recovery_delay.get()).max(min_hold).max(pause) + Duration::from_secs(8)
    }
}

impl Run<'_> {
    pub fn apply_policy(&mut self, permits: Option<u32>) {
        if !self.mix.implicit {
            let mut policy = self.mix.policy.clone();
            policy.permits = permits.unwrap_or(policy.permits);
            policy.items.take_if(|_| policy.permits > 1);
            self.perform(Deed::Apply(policy.into()));
        }
    }

    /// Reorders the pool, and removes or disables some of its items.
    fn edit_items(&mut self) {
        let mut items: Vec<Item> = ITEMS.into_iter().filter(|_| self.rng.u8(..4) > 0).map(Item::new).collect();
        self.rng.shuffle(&mut items);
        items.iter_mut().for_each(|item| item.disabled = (self.rng.u8(..4) == 0).then(|| "repair".to_owned()));
        self.perform(Deed::Apply(DistributedLockSpec { items: Some(items), ..self.mix.policy.clone() }.into()));
    }

    pub fn arrive(&mut self) {
        self.plan(0..self.mix.pace, Task::Arrival);
        let mode = if self.chance(self.mix.shared) { Mode::Shared } else { Mode::Exclusive };
        let request =
            LockClaimSpec { mode, priority: pick(&mut self.rng, [0, 0, 0, 1, -1]), ..LockClaimSpec::new(LOCK) };
        let wants_item = self.mix.policy.items.is_some() && self.chance(40);
        let request = LockClaimSpec { item: wants_item.then(|| pick(&mut self.rng, ITEMS).to_owned()), ..request };
        let name = self.new_name();
        if self.chance(self.mix.pods) {
            return self.start_workload(name, request);
        }
        let supersede = self.chance(self.mix.deploys).then(|| pick(&mut self.rng, ["web", "web", "api"]).to_owned());
        let spec = LockClaimSpec {
            preempt: supersede.is_some() && self.chance(25),
            // Numbers rise with time, and some come late or twice.
            sequence: (supersede.is_some() && self.chance(self.mix.numbered))
                .then(|| self.world.now.as_millis() as u64 / self.mix.pace + self.rng.u64(..4)),
            override_freeze: self.chance(self.mix.freezes).then(|| "a hotfix".to_owned()),
            supersede,
            permits: pick(&mut self.rng, [1, 1, 1, 1, 1, 2]),
            ttl: self.rng.choice(&self.mix.ttls).cloned(),
            wait_timeout: pick(&mut self.rng, ["", "", "", "", "0s", "7s"]).parse().ok(),
            min_hold: self.chance(15).then(|| self.mix.min_hold.clone()).flatten(),
            recovery: self.chance(5).then_some(Recovery::Manual),
            renew_time: self.chance(85).then(|| "0".to_owned()),
            once: (mode == Mode::Exclusive && self.chance(self.mix.once)).then(|| self.present_key()),
            ..request
        };
        let record = (spec.override_freeze.is_some() && self.chance(80)).then(|| Deed::Override(name.clone()));
        if self.chance(self.mix.programs) {
            self.perform(Deed::Start(name.clone(), LockClaimSpec { override_freeze: None, ..spec }.into()));
            return self.plan_program(name);
        }
        let deed = match self.chance(10) {
            true => Deed::FileFrom(GUEST, name.clone(), spec.into()),
            false => Deed::File(name.clone(), spec.into()),
        };
        [deed].into_iter().chain(record).for_each(|deed| self.perform(deed));
        self.plan_client(name);
    }

    /// It changes now and then, as a date does, so that work keeps coming.
    fn present_key(&self) -> String {
        format!("k{}", self.world.now.as_millis() as u64 / (self.mix.pace * 4) % 50)
    }

    pub fn new_name(&mut self) -> String {
        self.tally.claims += 1;
        format!("n{}", self.causes)
    }

    /// Some steps come within the operators' work on the last one.
    fn plan_client(&mut self, name: String) {
        let ttl = self.world.server.claim(&name).and_then(|claim| claim.spec.ttl.as_ref()?.get());
        let third = ttl.map_or(10_000, |ttl| ttl.as_millis() as u64 / 3).min(10_000);
        let delay = if self.chance(15) { 0..30 } else { third / 2..third };
        self.plan(delay, Task::Client(name));
    }

    pub fn tend_client(&mut self, name: String) {
        let claim = self.world.server.claim(&name).cloned();
        self.tally.reasons.extend(claim.iter().map(|claim| claim.status.reason().to_owned()));
        let using = self.world.is_using(&name);
        if claim.as_ref().is_some_and(|it| it.spec.once.is_some()) && self.chance(if using { 30 } else { 2 }) {
            return self.perform(Deed::Succeed(name));
        }
        if claim.is_none_or(|claim| claim.is_final()) || self.chance(if using { 40 } else { 2 }) {
            return self.perform(Deed::Release(name));
        }
        match self.rng.u8(..100) {
            0..2 => return self.perform(Deed::Die(name)),
            2..4 => self.perform(Deed::Revoke(name.clone())),
            45..47 => self.perform(Deed::TakeBack(name.clone())),
            47..50 if self.mix.freezes > 0 => self.perform(Deed::Override(name.clone())),
            4..6 => {
                self.perform(Deed::Abandon(name.clone()));
                return self.plan(0..1_000, Task::Client(name));
            }
            6..20 if using => {
                let inner = self.new_name();
                self.perform(Deed::Reenter(name.clone(), inner.clone()));
                self.plan_client(inner);
            }
            // The renewal is lost, or its answer is, or that comes late.
            20..25 => {}
            25..35 => {
                self.causes += 1;
                if let Some(answer) = self.world.land_renewal(&name, None).filter(|_| self.rng.bool()) {
                    self.plan(0..12_000, Task::Answer(self.world.now, answer));
                }
            }
            35..45 => {
                let ttl = pick(&mut self.rng, &self.mix.ttls).clone();
                self.perform(Deed::RenewFor(name.clone(), ttl));
            }
            _ => self.perform(Deed::Renew(name.clone())),
        }
        self.plan_client(name);
    }

    pub fn meddle(&mut self) {
        let most = pick(&mut self.rng, [30, self.mix.pace, self.mix.pace]);
        self.plan(0..most, Task::Meddling);
        let has_backend = self.mix.policy.backend.is_some();
        if self.chance(self.mix.short_way) {
            let holder = pick(&mut self.rng, [None, None, Some("alice"), Some("alice"), Some("bob")]);
            return self.perform(Deed::SetHolder(holder.map(str::to_owned)));
        }
        if self.chance(self.mix.freezes) {
            let length = self.span(1..6_000);
            let (freeze, unfreeze): (fn(_) -> _, _) =
                if self.rng.bool() { (Deed::Freeze, Deed::Unfreeze) } else { (Deed::FreezeToo, Deed::UnfreezeToo) };
            let deed = pick(&mut self.rng, [freeze(None), freeze(Some(length)), unfreeze.clone(), unfreeze]);
            return self.perform(deed);
        }
        match self.rng.u8(..100) {
            0..3 => self.perform(Deed::DeleteLock),
            3..4 => [Deed::StripFinalizers, Deed::DeleteLock].into_iter().for_each(|it| self.perform(it)),
            4..5 => self.perform(Deed::RemoveLockUnseen),
            5..7 => self.perform(Deed::Break),
            7..9 => self.perform(Deed::BreakThroughLock),
            9..14 => {
                let permits = self.rng.u32(0..4);
                self.apply_policy(Some(permits));
            }
            14..20 if self.mix.once > 0 => self.perform(Deed::Forget(self.present_key())),
            20..30 if self.mix.policy.items.is_some() => self.edit_items(),
            14..40 => self.apply_policy(None),
            40..55 if has_backend => {
                if self.rng.bool() {
                    self.perform(Deed::EvictKey);
                }
                let (who, lease) = (self.rng.usize(..3), self.span(1..4_000));
                self.perform(Deed::StrangerTakes(who, lease));
            }
            55..60 if has_backend => self.perform(Deed::EvictKey),
            60..63 if has_backend => self.perform(Deed::NeighbourTakesKey),
            63..80 if self.world.server.neighbours_value().is_some() => self.perform(Deed::NeighbourVanishes),
            60.. => {
                let mut entries = self.world.server.lock().into_iter().flat_map(|lock| &lock.status.holders);
                let stuck = entries.find(|entry| entry.ended.as_ref().is_some_and(|end| end.awaiting_recovery));
                if let Some(name) = stuck.map(|entry| entry.claim.clone()) {
                    self.perform(Deed::Recover(name));
                }
            }
            _ => {}
        }
    }
}
