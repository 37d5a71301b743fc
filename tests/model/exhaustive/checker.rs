//! A story as a stateright model.
//!
//! Left alone, the network is prompt: events happen in the order of `World::events`, and the actors' deeds fall, in
//! every order, between the bursts that they cause. A fault is any one departure from that, at any step. The checker
//! tries every way to spend a budget of faults, and each lasts for any length of the story.

use std::{
    hash::{Hash, Hasher},
    thread,
    time::{Duration, Instant},
};

use crate::world::{Calm, Deed, Event, OPERATORS, ProgramEvent, Promise, Role, World};
use crate::{modelled::Resource, rules::contender::FailureKind};
use stateright::{Checker, Expectation, HasDiscoveries, Model, Property};

/// A third of the stories' TTL, as a client renews.
const CALM_STEP: Duration = Duration::from_secs(3);
/// One TTL, and a round for each timer that may come before or after it.
const PATIENCE: Duration = Duration::from_secs(18);
/// No story needs this many steps, so a path that has them is a livelock.
const MOST_STEPS: u32 = 400;

pub type Witness = (&'static str, fn(&Story, &State) -> bool);

#[derive(Clone)]
pub struct Story {
    /// What has happened, with no fault, when the story begins.
    pub prologue: Vec<Deed>,
    /// What each actor does, in its own order.
    pub actors: Vec<Vec<Deed>>,
    pub faults: u8,
    /// Whether the claim watches of both operators may stall at once. That multiplies the states with each deed.
    pub both_may_lag: bool,
    /// What must be true in some state, or the story tests less than it seems to.
    pub witnesses: Vec<Witness>,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub struct State {
    pub world: World,
    /// How many deeds each actor has done.
    done: Vec<usize>,
    faults_left: u8,
    act: Act,
    steps: Steps,
}

/// The length of the path to a state, which is no part of what tells states apart.
#[derive(Clone, Debug, PartialEq)]
struct Steps(u32);

impl Hash for Steps {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

#[derive(Clone, Debug, PartialEq, Hash)]
enum Act {
    Story,
    Calm(Calm),
    Over,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Happen(Event),
    Perform(usize),
    Fault(Fault),
    /// A stalled watch shows all that it has, as one batch.
    CatchUp(usize, Resource),
    Relist(usize, Resource),
    /// A call that was held back goes on.
    Release(usize),
    /// A call that nobody awaits never lands.
    Lose(usize),
    Resume(usize),
    /// A program's watch goes on.
    ResumeWatch(usize),
    /// A program's call that was held back goes on, or is lost if nobody awaits it.
    ReleaseCall(usize),
    LoseCall(usize),
    Calm,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// An actor's deed falls into the middle of the operators' work.
    Interrupt(usize),
    /// A watch stalls, or a request or an answer is held back.
    Delay(Event),
    TimeOut(usize),
    /// A program's call fails in this way.
    Fail(usize, FailureKind),
    Crash(usize),
    Pause(usize),
}

impl Story {
    /// Explores every state, and panics with the whole history of a breach.
    pub fn check(self) {
        let test = thread::current();
        let name = test.name().unwrap_or_default();
        let started = Instant::now();
        let checker = self.clone().checker().finish_when(HasDiscoveries::AnyFailures).spawn_dfs().join();
        let mut found = checker.discoveries();
        for property in self.properties() {
            match (property.expectation, found.remove(property.name)) {
                (Expectation::Always, Some(path)) => {
                    let replay = |state, action| self.next_state(&state, action).expect("every action leads somewhere");
                    let end = path.into_actions().into_iter().fold(self.beginning(true), replay);
                    panic!("{name}: {:?}", end.world.judge.first_breach);
                }
                (Expectation::Sometimes, None) => panic!("{name}: it never happens that {}", property.name),
                _ => {}
            }
        }
        // With no breach, and no limit of depth, count or time, the search ends only when no state is left.
        assert!(checker.is_done(), "{name} was not explored to the end");
        let (states, steps, depth) = (checker.unique_state_count(), checker.state_count(), checker.max_depth());
        let (faults, time) = (self.faults, started.elapsed());
        println!("{name}: {faults} faults, {states} states, {steps} transitions, depth {depth}, {time:.1?}");
    }

    fn beginning(&self, narrated: bool) -> State {
        let mut world = World::new(narrated);
        for deed in &self.prologue {
            world.perform(deed);
            world.settle();
        }
        State { world, done: vec![0; self.actors.len()], faults_left: self.faults, act: Act::Story, steps: Steps(0) }
    }

    fn actors_left(&self, state: &State) -> impl Iterator<Item = usize> {
        (0..self.actors.len()).filter(|&actor| state.done[actor] < self.actors[actor].len())
    }

    fn may_delay(&self, world: &World, event: Event) -> bool {
        let one_lags = world.seats.iter().any(|seat| seat.stalled[Resource::Claims as usize]);
        self.both_may_lag || !(one_lags && matches!(event, Event::Show(_, Resource::Claims)))
    }

    fn faults(&self, state: &State, next: Option<Event>) -> Vec<Fault> {
        let world = &state.world;
        let mut faults = Vec::from_iter(next.filter(|&event| self.may_delay(world, event)).map(Fault::Delay));
        if let Some(Event::Land(call) | Event::Reply(call)) = next
            && world.calls[call].target.is_some()
            && world.seats[world.calls[call].operator].role != Role::Paused
        {
            faults.push(Fault::TimeOut(call));
        }
        if let Some(Event::Program(ProgramEvent::Land(call) | ProgramEvent::Reply(call))) = next {
            faults.extend(world.programs.possible_failures(call).map(|kind| Fault::Fail(call, kind)));
        }
        if is_between_requests(next) {
            faults.extend(self.actors_left(state).filter(|_| next.is_some()).map(Fault::Interrupt));
            faults.extend((0..OPERATORS).map(Fault::Crash));
        }
        // A pause shows only from the operator's next step on.
        match next {
            Some(Event::Show(operator, _)) => faults.push(Fault::Pause(operator)),
            Some(Event::Reply(call)) => faults.push(Fault::Pause(world.calls[call].operator)),
            Some(Event::Land(_) | Event::Program(_)) => {}
            None => faults.extend((0..OPERATORS).filter(|&it| world.seats[it].role != Role::Paused).map(Fault::Pause)),
        }
        faults
    }

    fn perform(&self, state: &mut State, actor: usize) {
        state.world.perform(&self.actors[actor][state.done[actor]]);
        state.done[actor] += 1;
    }

    fn inflict(&self, state: &mut State, fault: Fault) {
        state.world.narrate(|| format!("FAULT {fault:?}"));
        state.faults_left -= 1;
        match fault {
            Fault::Interrupt(actor) => self.perform(state, actor),
            Fault::Delay(Event::Show(operator, resource)) => {
                state.world.seats[operator].stalled[resource as usize] = true
            }
            Fault::Delay(Event::Land(call) | Event::Reply(call)) => state.world.calls[call].delayed = true,
            Fault::Delay(Event::Program(event)) => state.world.programs.hold_back(event),
            Fault::Fail(call, kind) => state.world.fail_call(call, kind),
            Fault::TimeOut(call) => state.world.time_out(call),
            Fault::Crash(operator) => state.world.crash(operator),
            Fault::Pause(operator) => state.world.set_role(operator, Role::Paused),
        }
    }
}

/// Watch events and answers change one process's memory alone, so others' steps need not fall between them.
fn is_between_requests(next: Option<Event>) -> bool {
    matches!(next, None | Some(Event::Land(_) | Event::Program(ProgramEvent::Land(_))))
}

/// The ways in which what is held back can go on.
fn recoveries(world: &World, actions: &mut Vec<Action>) {
    for (index, call) in world.calls.iter().enumerate().filter(|(_, call)| call.delayed) {
        actions.push(Action::Release(index));
        actions.extend(call.target.is_none().then_some(Action::Lose(index)));
    }
    for (call, is_awaited) in world.programs.held_calls() {
        actions.push(Action::ReleaseCall(call));
        actions.extend((!is_awaited).then_some(Action::LoseCall(call)));
    }
    actions.extend(world.programs.stalled_watches().map(Action::ResumeWatch));
    for (operator, seat) in world.seats.iter().enumerate() {
        if seat.role == Role::Paused {
            actions.push(Action::Resume(operator));
            continue;
        }
        for resource in Resource::ALL.into_iter().filter(|&resource| seat.stalled[resource as usize]) {
            actions.extend([Action::CatchUp(operator, resource), Action::Relist(operator, resource)]);
            actions.extend(
                (seat.operator.backlog(resource) > 1).then_some(Action::Happen(Event::Show(operator, resource))),
            );
        }
    }
}

impl Model for Story {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        vec![self.beginning(false)]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        match state.act {
            _ if state.world.judge.first_breach.is_some() => {}
            Act::Over => {}
            Act::Calm(_) => actions.push(Action::Calm),
            Act::Story => {
                let next = state.world.next_event();
                match next {
                    Some(event) => actions.push(Action::Happen(event)),
                    None => actions.extend(self.actors_left(state).map(Action::Perform)),
                }
                if is_between_requests(next) {
                    recoveries(&state.world, actions);
                }
                if actions.is_empty() {
                    actions.push(Action::Calm);
                }
                if state.faults_left > 0 {
                    actions.extend(self.faults(state, next).into_iter().map(Action::Fault));
                }
            }
        }
    }

    fn next_state(&self, last: &State, action: Action) -> Option<State> {
        let mut state = last.clone();
        let world = &mut state.world;
        match action {
            Action::Happen(event) => world.happen(event),
            Action::Perform(actor) => self.perform(&mut state, actor),
            Action::Fault(fault) => self.inflict(&mut state, fault),
            Action::CatchUp(operator, resource) => {
                for _ in 0..world.seats[operator].operator.backlog(resource) {
                    world.happen_unnoticed(Event::Show(operator, resource));
                }
                world.seats[operator].stalled[resource as usize] = false;
                world.decide(operator);
            }
            Action::Relist(operator, resource) => world.relist(operator, resource),
            Action::Release(call) => world.calls[call].delayed = false,
            Action::Lose(call) => _ = world.calls.remove(call),
            Action::Resume(operator) => world.set_role(operator, Role::Leading),
            Action::ResumeWatch(program) => world.programs.resume_watch(program),
            Action::ReleaseCall(call) => world.programs.release_call(call),
            Action::LoseCall(call) => world.programs.lose_call(call),
            Action::Calm => {
                state.faults_left = 0;
                match &mut state.act {
                    Act::Calm(calm) => state.act = if calm.round(world) { Act::Over } else { Act::Calm(calm.clone()) },
                    act => *act = Act::Calm(Calm::begin(world, CALM_STEP, PATIENCE)),
                }
            }
        }
        // With no fault left to spend, nothing can come between these.
        let world = &mut state.world;
        while state.faults_left == 0
            && let Some(event) = world.next_event().filter(|event| !is_between_requests(Some(*event)))
        {
            world.happen(event);
        }
        state.steps.0 += 1;
        if state.steps.0 > MOST_STEPS {
            world.judge.breach(Promise::Quiet, "the story never ends".to_owned());
        }
        Some(state)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        let mut properties = vec![
            Property::always("every promise is kept", |_, state: &State| state.world.judge.first_breach.is_none()),
            Property::sometimes("the story ends", |_, state: &State| state.act == Act::Over),
            Property::sometimes("the operators know different locks", |_, state: &State| {
                let [one, other] = state.world.seats.each_ref().map(|seat| seat.operator.arbiter().lock());
                one != other && state.world.next_event().is_none()
            }),
            Property::sometimes("a write that nobody awaits is about to land", |_, state: &State| {
                state.world.calls.iter().any(|call| call.target.is_none() && !call.delayed)
            }),
        ];
        properties.extend(self.witnesses.iter().map(|&(name, witness)| Property::sometimes(name, witness)));
        properties
    }
}
