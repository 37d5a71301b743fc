//! What the callers of programs do, and what goes wrong with their calls.

use super::{
    run::{Run, Task},
    users::pick,
};
use crate::world::{Deed, ProgramEvent, Work};

impl Run<'_> {
    /// Some steps come while it still files its claim.
    pub fn plan_program(&mut self, name: String) {
        let most = pick(&mut self.rng, [30, 3_000, 3_000, 3_000]);
        self.plan(0..most, Task::Program(name));
    }

    pub fn tend_program(&mut self, name: String) {
        self.tally.reasons.extend(self.world.server.claim(&name).map(|claim| claim.status.reason().to_owned()));
        let caller = self.world.programs.callers().find(|(caller, _)| *caller == name);
        let Some(is_working) = caller.map(|(_, program)| program.work() == Work::Running) else { return };
        let has_key = self.world.server.claim(&name).is_some_and(|claim| claim.spec.once.is_some());
        match (self.rng.u8(..100), is_working) {
            (60..85, true) if has_key => self.perform(Deed::Succeed(name.clone())),
            (0..4, _) | (60.., true) => self.perform(Deed::Finish(name.clone())),
            (4..6, _) => self.perform(Deed::Revoke(name.clone())),
            (6..14, _) => {
                self.count_fault();
                self.world.programs.cut_off(&name);
                self.plan(0..15_000, Task::Reconnect(name.clone()));
            }
            (14..18, true) => self.perform(Deed::StopEarly(name.clone())),
            (14..22, false) => self.perform(Deed::Exit(name.clone())),
            (18..30, true) => {
                let ttl = pick(&mut self.rng, &self.mix.ttls).clone();
                self.perform(Deed::ExtendTtl(name.clone(), ttl));
            }
            _ => {}
        }
        self.plan_program(name);
    }

    /// A fault in place of this event.
    pub fn fail_program(&mut self, event: ProgramEvent) {
        self.count_fault();
        self.plan(0..15_000, Task::Reconnect(self.world.programs.caller_of(event).to_owned()));
        if let ProgramEvent::Land(call) | ProgramEvent::Reply(call) = event
            && let Some(kind) = self.rng.choice(Vec::from_iter(self.world.programs.possible_failures(call)))
            && self.rng.bool()
        {
            self.world.fail_call(call, kind);
        } else {
            self.world.programs.hold_back(event);
        }
    }
}
