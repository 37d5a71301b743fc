//! One lock's whole world: the real rules in two operators and in programs, a modelled API server, the network between
//! them, users, and a judge of the promises. Whoever drives the world picks the order of events, and the faults.

mod ahead;
mod cached;
mod calm;
mod deeds;
mod deploys;
mod exclusion;
mod hand_overs;
mod jobs;
mod judge;
mod narration;
mod once;
mod order;
mod programs;
mod restores;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::SignedDuration;

use self::{
    cached::Cached,
    deeds::Client,
    judge::Judge,
    narration::{describe, summary},
    programs::Programs,
    restores::Snapshot,
};
pub use self::{
    calm::Calm,
    deeds::Deed,
    exclusion::User,
    judge::{Breach, Promise},
    programs::{ProgramEvent, Work},
};
use crate::{
    modelled::{Operator, Resource, Server, clocks, settings},
    rules::{Answer, Fact, Now, Request, Target},
};

pub const OPERATORS: usize = 2;
/// More events than this with no time passing are a livelock.
const MOST_EVENTS_AT_ONCE: usize = 20_000;

#[derive(Clone, Debug, PartialEq, Hash)]
pub struct World {
    pub now: Duration,
    pub server: Cached<Server>,
    pub seats: [Seat; OPERATORS],
    /// Oldest first.
    pub calls: Vec<Call>,
    pub clients: Cached<BTreeMap<String, Client>>,
    pub programs: Cached<Programs>,
    hand_overs: hand_overs::HandOvers,
    pub judge: Cached<Judge>,
    snapshot: Option<Arc<Snapshot>>,
    /// Whether to print all that happens.
    pub narrated: bool,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Seat {
    pub operator: Cached<Operator>,
    pub role: Role,
    /// By [`Resource`], the watches that show nothing for now.
    pub stalled: [bool; 3],
    /// How far its wall clock is ahead.
    pub skew: SignedDuration,
    /// Set while its reads of the token offset have stopped: when it made the last.
    offset_seen_at: Option<Duration>,
}

/// Leader election may have both lead, or neither.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Leading,
    /// Observes, and decides nothing.
    Standby,
    Paused,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Call {
    pub operator: usize,
    /// `None` once the operator has given up on it, or died. It may still land.
    pub target: Option<Target>,
    pub stage: Cached<Stage>,
    /// Whether the network holds it back.
    pub delayed: bool,
}

#[derive(Clone, Debug, PartialEq, Hash)]
#[allow(clippy::large_enum_variant, reason = "it is always behind a pointer")]
pub enum Stage {
    Sent(Request),
    Answered(Answer),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// An operator's watch shows its next event.
    Show(usize, Resource),
    /// The answer of this call reaches its operator.
    Reply(usize),
    /// This call reaches the server.
    Land(usize),
    Program(ProgramEvent),
}

impl World {
    pub fn new(narrated: bool) -> Self {
        let server = Server::default();
        let operator = Cached::from(Operator::start(&server, Arc::new(settings()), clocks(Duration::ZERO)));
        let seat = Seat {
            operator,
            role: Role::Leading,
            stalled: [false; 3],
            skew: SignedDuration::ZERO,
            offset_seen_at: None,
        };
        Self {
            now: Duration::ZERO,
            server: server.into(),
            seats: [seat.clone(), seat],
            calls: Vec::new(),
            clients: Cached::default(),
            programs: Cached::default(),
            hand_overs: Default::default(),
            judge: Cached::default(),
            snapshot: None,
            narrated,
        }
    }

    /// All that could happen next unless it is held back: watch events, then answers, then requests, oldest first.
    pub fn events(&self) -> impl Iterator<Item = Event> {
        let awake = |operator: usize| self.seats[operator].role != Role::Paused;
        let watches = (0..OPERATORS).flat_map(|operator| Resource::ALL.map(|resource| (operator, resource)));
        let shows = watches.filter(move |&(operator, resource)| {
            let seat = &self.seats[operator];
            awake(operator) && !seat.stalled[resource as usize] && seat.operator.backlog(resource) > 0
        });
        let calls = || self.calls.iter().enumerate().filter(|(_, call)| !call.delayed);
        let replies = calls().filter(move |(_, call)| call.request().is_none() && awake(call.operator));
        let landings = calls().filter(|(_, call)| call.request().is_some());
        shows
            .map(|(operator, resource)| Event::Show(operator, resource))
            .chain(replies.map(|(index, _)| Event::Reply(index)))
            .chain(self.programs.arrivals().map(Event::Program))
            .chain(landings.map(|(index, _)| Event::Land(index)))
            .chain(self.programs.landings().map(Event::Program))
    }

    pub fn next_event(&self) -> Option<Event> {
        self.events().next()
    }

    /// Carries the event out, and lets the operator that it reached decide.
    pub fn happen(&mut self, event: Event) {
        if let Some(operator) = self.happen_unnoticed(event) {
            self.decide(operator);
        }
    }

    /// Carries the event out, as one of a batch. Gives the operator that must then [`decide`](Self::decide).
    pub fn happen_unnoticed(&mut self, event: Event) -> Option<usize> {
        match event {
            Event::Program(event) => {
                self.happen_to_program(event);
                None
            }
            Event::Show(operator, resource) => {
                self.narrate(|| format!("operator {operator} sees the next event of {resource:?}"));
                let now = self.clocks_of(operator);
                self.seats[operator].operator.deliver(resource, now);
                Some(operator)
            }
            Event::Reply(index) => {
                let Call { operator, target, stage, .. } = self.calls.remove(index);
                let (Some(target), Stage::Answered(answer)) = (target, &*stage) else { panic!("no answer is due") };
                self.answer(operator, &target, answer.clone());
                Some(operator)
            }
            Event::Land(index) => {
                let call = self.calls[index].clone();
                let request = call.request().expect("only a request lands");
                self.narrate(|| format!("operator {}'s {} lands", call.operator, describe(request)));
                let before = self.server.lock().cloned();
                self.judge_release_of_key(request);
                self.calls[index].stage = Stage::Answered(self.server.execute(request, self.now)).into();
                if matches!(request, Request::WriteLock { .. }) {
                    self.judge_grants(before.as_deref(), self.seats[call.operator].skew);
                }
                self.publish();
                None
            }
        }
    }

    /// Lets all happen that is not held back.
    pub fn settle(&mut self) -> usize {
        for count in 0..MOST_EVENTS_AT_ONCE {
            let Some(event) = self.next_event() else { return count };
            self.happen(event);
        }
        self.judge.breach(Promise::Quiet, "the operators never come to rest".to_owned());
        MOST_EVENTS_AT_ONCE
    }

    pub fn decide(&mut self, operator: usize) {
        if self.seats[operator].role != Role::Leading {
            return;
        }
        self.find_footing(operator);
        let now = self.clocks_of(operator);
        for (target, request) in self.seats[operator].operator.poll(now) {
            self.narrate(|| format!("operator {operator} sends {}", describe(&request)));
            let lost = self.server.as_lost(&request);
            if lost.is_none() {
                self.judge_order(operator, &request);
            }
            let stage = Stage::Sent(lost.unwrap_or(request)).into();
            self.calls.push(Call { operator, target: Some(target), stage, delayed: false });
        }
    }

    pub fn pass_time(&mut self, length: Duration) {
        self.now += length;
        for operator in 0..OPERATORS {
            if self.seats[operator].operator.next_wake().is_some_and(|wake| wake <= self.now) {
                self.decide(operator);
            }
        }
        self.wake_programs();
    }

    /// When the next timer of a leading operator or a program rings.
    pub fn next_wake(&self) -> Option<Duration> {
        let leading = self.seats.iter().filter(|seat| seat.role == Role::Leading);
        leading.filter_map(|it| it.operator.next_wake()).chain(self.programs.next_wake()).min()
    }

    /// The operator gives up on the call. If it has not landed yet, it may at any later time.
    pub fn time_out(&mut self, index: usize) {
        let call = &mut self.calls[index];
        let (operator, target) = (call.operator, call.target.take().expect("only an awaited call times out"));
        call.delayed = true;
        self.simplify_calls();
        self.answer(operator, &target, Answer::Failed("no answer in time".to_owned()));
        self.decide(operator);
    }

    /// The operator dies and starts again. What it had sent may land at any later time.
    pub fn crash(&mut self, operator: usize) {
        self.narrate(|| format!("operator {operator} crashes and starts again"));
        for call in self.calls.iter_mut().filter(|call| call.operator == operator) {
            (call.target, call.delayed) = (None, true);
        }
        self.simplify_calls();
        let fresh = Operator::start(&self.server, Arc::new(settings()), self.clocks_of(operator));
        (self.seats[operator].operator, self.seats[operator].stalled) = (fresh.into(), [false; 3]);
        if self.server.has_offset() {
            self.raise_offset(operator);
        }
        self.decide(operator);
    }

    pub fn set_role(&mut self, operator: usize, role: Role) {
        self.narrate(|| format!("operator {operator} is {role:?}"));
        self.seats[operator].role = role;
        self.decide(operator);
    }

    /// A watch gives up the events that it has yet to show, and lists instead.
    pub fn relist(&mut self, operator: usize, resource: Resource) {
        self.narrate(|| format!("operator {operator} lists {resource:?}"));
        let now = self.clocks_of(operator);
        self.seats[operator].operator.relist(resource, &self.server, now);
        self.seats[operator].stalled[resource as usize] = false;
        self.decide(operator);
    }

    /// Hands the server's changes to the watches, the clients and the judge.
    pub(crate) fn publish(&mut self) {
        let news = self.server.take_news();
        self.note_who_may_skip();
        for fact in &news {
            self.narrate(|| format!("  => {}", summary(fact)));
            if let Fact::Claim(claim) = fact {
                self.show_client(claim);
            }
            if self.programs.watches(fact) {
                self.programs.hear(fact);
            }
            self.judge_change(fact);
        }
        if !news.is_empty() {
            self.seats.iter_mut().for_each(|seat| seat.operator.hear(&news));
        }
        self.simplify_calls();
        self.judge_users();
    }

    /// Makes equal what can no longer differ in effect, which loses no behaviour.
    fn simplify_calls(&mut self) {
        for call in &mut self.calls {
            if let Some(read) = call.request().and_then(|request| self.server.as_lost(request)) {
                call.stage = Stage::Sent(read).into();
            }
        }
        let is_read = |request: &Request| request.is_read() || matches!(request, Request::TellPod { .. });
        self.calls.retain(|call| call.target.is_some() || call.request().is_some_and(|request| !is_read(request)));
    }

    fn answer(&mut self, operator: usize, target: &Target, answer: Answer) {
        let failed = if matches!(answer, Answer::Failed(_)) { "a failure" } else { "the answer" };
        self.narrate(|| format!("operator {operator} gets {failed} about {target:?}"));
        let now = self.clocks_of(operator);
        self.seats[operator].operator.answer(target, answer, now);
    }

    fn clocks_of(&self, operator: usize) -> Now {
        let now = clocks(self.now);
        Now { wall: now.wall + self.seats[operator].skew, ..now }
    }

    pub fn narrate(&self, line: impl FnOnce() -> String) {
        if self.narrated {
            println!("{:9.3} {}", self.now.as_secs_f64(), line());
        }
    }
}

impl Call {
    /// The request, until it has landed.
    pub fn request(&self) -> Option<&Request> {
        match &*self.stage {
            Stage::Sent(request) => Some(request),
            Stage::Answered(_) => None,
        }
    }
}
