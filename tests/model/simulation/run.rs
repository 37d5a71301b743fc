//! One lock's part of a run. Arbiters share nothing, so the locks of a run take turns, under the same outages.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
    time::Duration,
};

use crate::api::Claim;
use crate::world::{Breach, Calm, Deed, Event, ProgramEvent, Promise, World};
use fastrand::Rng;

use super::{faults::Repair, users::Mix, workloads::Template};

const LENGTH: Duration = Duration::from_secs(150);
/// A third of the shortest TTL.
const CALM_STEP: Duration = Duration::from_secs(1);
/// Both operators together may send this many requests for each deed or fault,
const REQUESTS_PER_CAUSE: u64 = 10;
/// and this many a second for a key or a Pod that they poll.
const POLLS_PER_SECOND: u64 = 20;

#[derive(Debug, Default, PartialEq)]
pub struct Tally {
    pub claims: u64,
    pub grants: u64,
    pub faults: u64,
    pub requests: u64,
    pub reasons: BTreeSet<String>,
}

pub enum Task {
    Arrival,
    /// The client, or the kubelet of the Pod, of this name takes its next step.
    Client(String),
    Pod(String),
    /// So does the controller of this Job.
    Job(String, Box<Template>),
    /// The caller of the program of this name takes its next step.
    Program(String),
    /// The program's way to the API server works again.
    Reconnect(String),
    /// The answer to a renewal that was sent at this time arrives.
    Answer(Duration, Arc<Claim>),
    Meddling,
    Outage,
    Repair(Repair),
}

pub struct Run<'a> {
    pub world: World,
    pub rng: Rng,
    /// Equal for all locks of a run.
    pub outages: Rng,
    pub mix: Mix,
    pub tally: &'a mut Tally,
    /// How many deeds and faults there have been.
    pub causes: u64,
    /// By time, then in the order of planning.
    agenda: BTreeMap<Duration, Vec<Task>>,
}

impl<'a> Run<'a> {
    pub fn new(seed: u64, lock: u64, narrated: bool, tally: &'a mut Tally) -> Self {
        let mut rng = Rng::with_seed(seed << 16 | (lock + 1));
        let (mix, outages) = (Mix::choose(&mut rng), Rng::with_seed(seed << 16));
        Self { world: World::new(narrated), rng, outages, mix, tally, causes: 0, agenda: BTreeMap::new() }
    }

    pub fn play(mut self) -> Option<Breach> {
        self.skew_clocks();
        self.apply_policy(None);
        [Task::Arrival, Task::Meddling, Task::Outage].into_iter().for_each(|task| self.plan_at(Duration::ZERO, task));
        let (mut requests, mut tokens) = (0, BTreeSet::new());
        while self.world.now < LENGTH && self.world.judge.first_breach.is_none() {
            let events: Vec<Event> = self.world.events().collect();
            match self.rng.choice(&events) {
                Some(&event) if !self.chance(10) => {
                    requests += u64::from(matches!(event, Event::Land(_)));
                    self.causes += u64::from(matches!(event, Event::Program(ProgramEvent::Land(_))));
                    self.happen(event);
                    tokens.extend(self.world.server.lock().and_then(|lock| lock.status.token));
                }
                busy => self.pass_time(busy.is_some()),
            }
        }
        let polls = if self.mix.polls() { POLLS_PER_SECOND * LENGTH.as_secs() } else { 0 };
        if requests > REQUESTS_PER_CAUSE * self.causes + polls {
            self.world.judge.breach(Promise::Quiet, format!("{requests} requests for {} causes", self.causes));
        }
        self.tally.requests += requests;
        self.tally.grants += tokens.len() as u64;

        if self.world.judge.first_breach.is_none() {
            // A closed lock would serve nobody.
            self.apply_policy(None);
            let mut calm = Calm::begin(&mut self.world, CALM_STEP, self.mix.patience());
            while self.world.judge.first_breach.is_none() && !calm.round(&mut self.world) {}
        }
        self.world.judge.first_breach.clone()
    }

    /// Goes to the next task or timer. While events are pending, only by a call's latency.
    fn pass_time(&mut self, busy: bool) {
        let latency = busy.then(|| self.world.now + self.span(0..20));
        let task = self.agenda.keys().next().copied();
        let next = [latency, task, self.world.next_wake()].into_iter().flatten().min().unwrap_or(LENGTH);
        self.world.pass_time(next.saturating_sub(self.world.now));
        for task in self.agenda.remove(&self.world.now).unwrap_or_default() {
            match task {
                Task::Arrival => self.arrive(),
                Task::Client(name) => self.tend_client(name),
                Task::Pod(name) => self.tend_pod(name),
                Task::Job(name, template) => self.tend_job(name, template),
                Task::Program(name) => self.tend_program(name),
                Task::Reconnect(name) => self.world.programs.reconnect(&name),
                Task::Answer(sent, claim) => self.world.answer_client(sent, &claim),
                Task::Meddling => self.meddle(),
                Task::Outage => self.begin_outage(),
                Task::Repair(repair) => self.repair(repair),
            }
        }
    }

    pub fn perform(&mut self, deed: Deed) {
        self.causes += 1;
        self.world.perform(&deed);
    }

    /// Plans the task for some time within these milliseconds from now.
    pub fn plan(&mut self, millis: Range<u64>, task: Task) {
        let delay = self.span(millis);
        self.plan_at(self.world.now + delay, task);
    }

    pub fn plan_at(&mut self, time: Duration, task: Task) {
        self.agenda.entry(time).or_default().push(task);
    }

    pub fn span(&mut self, millis: Range<u64>) -> Duration {
        Duration::from_millis(self.rng.u64(millis))
    }

    /// True this many times in a hundred.
    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }
}
