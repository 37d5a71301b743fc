//! Programs that run the real client's rules, as `src/client/task.rs` does, and the network between them and the server.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use super::{Promise, World};
use crate::{
    api::{Claim, ClaimPhase, LockClaimSpec, Ttl, reason},
    modelled::failed,
    rules::{
        Fact,
        contender::{
            Action, Call, Contender, Error, FailureKind, HoldState, Naming, PATIENCE, Parting, Receipt, Reply, Terms,
            Ticket,
        },
    },
};

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Programs {
    /// One for each claim name. A program that files again gets a second, with a `+` after the name.
    running: Vec<Program>,
    /// Oldest first.
    calls: Vec<ProgramCall>,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Program {
    name: String,
    contender: Contender,
    work: Work,
    /// The claim that it was granted.
    uid: Option<String>,
    /// Whether it has sent a renewal without the mark.
    has_acknowledged: bool,
    wake: Option<Duration>,
    /// What its watch has yet to show, and whether that is a deletion.
    backlog: VecDeque<(Arc<Claim>, bool)>,
    is_stalled: bool,
    /// Whether the network holds back each new call.
    is_cut_off: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    NotBegun,
    Running,
    /// It stopped because its time ran out, or was about to.
    CutShort,
    /// The work of its key ran to a good end while it held the lock.
    Succeeded,
    /// It finished, was asked to stop, or will never begin.
    Over,
}

#[derive(Clone, Debug, PartialEq, Hash)]
struct ProgramCall {
    name: String,
    call: Call,
    sent: Duration,
    /// `None` once the program has given up on it. It may still land.
    awaited_until: Option<Duration>,
    reply: Option<Reply>,
    is_held: bool,
}

/// Each has the index of its program or call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProgramEvent {
    Show(usize),
    Reply(usize),
    Land(usize),
}

/// The name that a program was started with, from that of any claim that it filed.
pub(super) fn caller_of(claim_name: &str) -> &str {
    claim_name.trim_end_matches('+')
}

impl Program {
    pub fn work(&self) -> Work {
        self.work
    }

    pub fn queued_claim(&self) -> Option<&Claim> {
        self.contender.queued_claim().map(Arc::as_ref)
    }

    fn caller(&self) -> &str {
        caller_of(&self.name)
    }

    fn part(&mut self, work: Work, parting: Parting) {
        self.work = work;
        self.contender.part(parting, PATIENCE);
    }

    /// Work with a key says that it succeeded even when it returns because it must stop. The rules have to tell.
    fn return_ok(&mut self, work: Work, now: Duration) {
        let hold = self.contender.hold().filter(|_| self.contender.terms().spec.once.is_some());
        self.part(work, hold.map_or(Parting::ReleaseUnlessCutShort, |hold| hold.parting_after_success(now)));
    }
}

impl Programs {
    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<&Program> {
        self.running.iter().find(|program| program.name == name)
    }

    /// Those whose caller waits or works, by the name that it was started with.
    pub fn callers(&self) -> impl Iterator<Item = (&str, &Program)> {
        let attended = self.running.iter().filter(|program| matches!(program.work, Work::NotBegun | Work::Running));
        attended.map(|program| (program.caller(), program))
    }

    /// The hold that a program is working under with this claim.
    pub fn hold_at_work(&self, uid: &str) -> Option<&HoldState> {
        let program = self.running.iter().find(|it| it.work == Work::Running && it.uid.as_deref() == Some(uid));
        program?.contender.hold()
    }

    pub fn next_wake(&self) -> Option<Duration> {
        let time_outs = self.calls.iter().filter_map(|call| call.awaited_until);
        self.running.iter().filter_map(|program| program.wake).chain(time_outs).min()
    }

    /// The watch events and replies that could arrive next.
    pub fn arrivals(&self) -> impl Iterator<Item = ProgramEvent> {
        let can_show = |it: &Program| !it.is_stalled && !it.backlog.is_empty() && !it.contender.is_filing();
        let shows = self.running.iter().enumerate().filter(move |(_, it)| can_show(it));
        let replies = self.calls.iter().enumerate().filter(|(_, call)| !call.is_held && call.reply.is_some());
        shows.map(|(index, _)| ProgramEvent::Show(index)).chain(replies.map(|(index, _)| ProgramEvent::Reply(index)))
    }

    pub fn landings(&self) -> impl Iterator<Item = ProgramEvent> {
        let sent = self.calls.iter().enumerate().filter(|(_, call)| !call.is_held && call.reply.is_none());
        sent.map(|(index, _)| ProgramEvent::Land(index))
    }

    pub fn watches(&self, fact: &Fact) -> bool {
        matches!(fact, Fact::Claim(claim) | Fact::ClaimDeleted(claim) if self.get(&claim.meta.name).is_some())
    }

    pub fn hear(&mut self, fact: &Fact) {
        let (Fact::Claim(claim) | Fact::ClaimDeleted(claim)) = fact else { return };
        for program in self.running.iter_mut().filter(|program| program.name == claim.meta.name) {
            program.backlog.push_back((Arc::clone(claim), matches!(fact, Fact::ClaimDeleted(_))));
        }
    }

    /// A denial comes in place of the request's effect. A time-out may come before or after it.
    pub fn possible_failures(&self, call: usize) -> impl Iterator<Item = FailureKind> {
        let call = &self.calls[call];
        let kinds = [Some(FailureKind::Unanswered), call.reply.is_none().then_some(FailureKind::Denied)];
        kinds.into_iter().flatten().filter(|_| call.awaited_until.is_some())
    }

    /// The name that the event's program was started with.
    pub fn caller_of(&self, event: ProgramEvent) -> &str {
        match event {
            ProgramEvent::Show(program) => self.running[program].caller(),
            ProgramEvent::Reply(call) | ProgramEvent::Land(call) => caller_of(&self.calls[call].name),
        }
    }

    pub fn hold_back(&mut self, event: ProgramEvent) {
        match event {
            ProgramEvent::Show(program) => self.running[program].is_stalled = true,
            ProgramEvent::Reply(call) | ProgramEvent::Land(call) => self.calls[call].is_held = true,
        }
    }

    /// Each with whether its program still awaits it.
    pub fn held_calls(&self) -> impl Iterator<Item = (usize, bool)> {
        self.calls
            .iter()
            .enumerate()
            .filter(|(_, call)| call.is_held)
            .map(|(at, call)| (at, call.awaited_until.is_some()))
    }

    pub fn stalled_watches(&self) -> impl Iterator<Item = usize> {
        self.running.iter().enumerate().filter(|(_, program)| program.is_stalled).map(|(index, _)| index)
    }

    pub fn resume_watch(&mut self, program: usize) {
        self.running[program].is_stalled = false;
    }

    pub fn release_call(&mut self, call: usize) {
        self.calls[call].is_held = false;
    }

    pub fn lose_call(&mut self, call: usize) {
        self.calls.remove(call);
    }

    pub fn cut_off(&mut self, caller: &str) {
        for program in self.running.iter_mut().filter(|program| program.caller() == caller) {
            (program.is_cut_off, program.is_stalled) = (true, true);
        }
    }

    /// All that was held back for this caller goes on.
    pub fn reconnect(&mut self, caller: &str) {
        self.reconnect_where(|name| caller_of(name) == caller);
    }

    pub fn reconnect_all(&mut self) {
        self.reconnect_where(|_| true);
    }

    fn reconnect_where(&mut self, which: impl Fn(&str) -> bool) {
        for program in self.running.iter_mut().filter(|program| which(&program.name)) {
            (program.is_cut_off, program.is_stalled) = (false, false);
        }
        self.calls.iter_mut().filter(|call| which(&call.name)).for_each(|call| call.is_held = false);
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        self.running.iter().position(|program| program.name == name)
    }

    fn attended(&self, caller: &str) -> Option<usize> {
        self.index_of(&self.callers().find(|(name, _)| *name == caller)?.1.name)
    }

    /// Keeps only the calls that can still have an effect.
    fn hang_up(&mut self, which: impl Fn(usize, &ProgramCall) -> bool) {
        for (_, call) in self.calls.iter_mut().enumerate().filter(|(index, call)| which(*index, call)) {
            (call.awaited_until, call.sent) = (None, Duration::ZERO);
        }
        self.calls.retain(|call| {
            call.awaited_until.is_some() || (call.reply.is_none() && !matches!(call.call, Call::Read | Call::Heartbeat))
        });
    }
}

impl World {
    pub(super) fn start_program(&mut self, name: &str, spec: &LockClaimSpec) {
        self.run_program(name.to_owned(), Contender::file(self.terms(spec, Naming::Random), self.now));
    }

    pub(super) fn adopt_in_program(&mut self, claim: Arc<Claim>) {
        let (name, terms) = (claim.meta.name.clone(), self.terms(&claim.spec, Naming::Adopted));
        self.run_program(name, Contender::adopt(terms, claim, None, self.now));
    }

    /// For work whose hold is valid.
    pub(super) fn detach_program(&mut self, caller: &str) -> Option<Ticket> {
        let index = self.programs.attended(caller)?;
        let program = &mut self.programs.running[index];
        program.contender.hold().filter(|hold| hold.lost.is_none())?;
        let ticket = Ticket::of(program.contender.claim()?);
        program.part(Work::Over, Parting::Detach);
        self.poll_program(index);
        Some(ticket)
    }

    fn terms(&self, spec: &LockClaimSpec, naming: Naming) -> Terms {
        let (spec, slack, server) = (spec.clone(), Duration::ZERO, "the server".into());
        Terms { spec, naming, top_up: false, began: self.now, is_refiled: false, jitter: 0, slack, server }
    }

    pub(super) fn finish_program(&mut self, caller: &str) {
        let Some(index) = self.programs.attended(caller) else { return };
        let program = &mut self.programs.running[index];
        program.part(
            Work::Over,
            if program.work == Work::Running { Parting::ReleaseUnlessCutShort } else { Parting::Withdraw },
        );
        self.poll_program(index);
    }

    /// Running work with a key comes to a good end.
    pub(super) fn succeed_in_program(&mut self, caller: &str) {
        let (Some(index), now) = (self.programs.attended(caller), self.now) else { return };
        let program = &mut self.programs.running[index];
        if program.work == Work::Running && program.contender.terms().spec.once.is_some() {
            let was_told_to_stop = program.contender.hold().is_some_and(|hold| hold.lost.is_some());
            program.return_ok(if was_told_to_stop { Work::Over } else { Work::Succeeded }, now);
            self.poll_program(index);
        }
    }

    pub(super) fn exit_program(&mut self, name: &str) {
        let Some(index) = self.programs.index_of(name) else { return };
        if self.programs.running[index].uid.is_none() && !self.programs.running[index].has_acknowledged {
            self.programs.hang_up(|_, call| call.name == name);
            self.programs.running.remove(index);
            self.judge.given_up.insert(name.to_owned());
        }
    }

    pub(super) fn stop_program_early(&mut self, caller: &str) {
        let Some(index) = self.programs.attended(caller) else { return };
        let program = &mut self.programs.running[index];
        let Some(hold) = program.contender.hold().cloned() else { return };
        let work = if hold.lost.is_none() { Work::CutShort } else { Work::Over };
        let must_abandon = HoldState::must_abandon(&[hold]);
        program.part(work, if must_abandon { Parting::Abandon("out of time".to_owned()) } else { Parting::Release });
        self.poll_program(index);
    }

    pub(super) fn extend_ttl_of_program(&mut self, caller: &str, ttl: &Ttl) {
        let (Some(index), now) = (self.programs.attended(caller), self.now) else { return };
        self.programs.running[index].contender.extend_ttl(ttl.clone(), now);
        self.poll_program(index);
    }

    pub(super) fn happen_to_program(&mut self, event: ProgramEvent) {
        match event {
            ProgramEvent::Show(index) => {
                let program = &mut self.programs.running[index];
                let (claim, is_deleted) = program.backlog.pop_front().expect("it has an event");
                program.contender.observe(claim, is_deleted);
                self.poll_program(index);
            }
            ProgramEvent::Reply(index) => {
                let call = self.programs.calls.remove(index);
                self.reply_to_program(&call, call.reply.clone().expect("it has landed"));
            }
            ProgramEvent::Land(index) => {
                let ProgramCall { name, call, .. } = self.programs.calls[index].clone();
                self.narrate(|| format!("{name}'s {} lands", describe(&call)));
                self.programs.calls[index].reply = Some(self.server.perform(&name, &call, self.now));
                self.programs.hang_up(|_, _| false);
                self.publish();
            }
        }
    }

    /// A call that is denied never lands. One that goes unanswered before it has landed may at any later time.
    pub fn fail_call(&mut self, index: usize, kind: FailureKind) {
        let call = self.programs.calls[index].clone();
        self.programs.calls[index].is_held = true;
        match kind {
            FailureKind::Denied => self.programs.lose_call(index),
            _ => self.programs.hang_up(|other, _| other == index),
        }
        self.reply_to_program(&call, failed(kind));
    }

    pub(super) fn wake_programs(&mut self) {
        let now = self.now;
        while let Some(index) =
            self.programs.calls.iter().position(|call| call.awaited_until.is_some_and(|at| at <= now))
        {
            let call = self.programs.calls[index].clone();
            self.programs.hang_up(|other, _| other == index);
            self.reply_to_program(&call, failed(FailureKind::Unanswered));
        }
        while let Some(index) = self.programs.running.iter().position(|it| it.wake.is_some_and(|at| at <= now)) {
            self.poll_program(index);
        }
    }

    fn run_program(&mut self, name: String, contender: Contender) {
        let (work, uid, wake, backlog) = (Work::NotBegun, None, None, VecDeque::new());
        let program = Program {
            name,
            contender,
            work,
            uid,
            has_acknowledged: false,
            wake,
            backlog,
            is_stalled: false,
            is_cut_off: false,
        };
        self.programs.running.push(program);
        self.poll_program(self.programs.running.len() - 1);
    }

    fn reply_to_program(&mut self, call: &ProgramCall, reply: Reply) {
        let failed = if let Reply::Failed(failure) = &reply { format!(": {:?}", failure.kind) } else { String::new() };
        self.narrate(|| format!("{} gets the reply to its {}{failed}", call.name, describe(&call.call)));
        let (index, now) = (self.programs.index_of(&call.name).expect("it awaits the reply"), self.now);
        self.programs.running[index].contender.answer(&call.call, call.sent, reply, now);
        self.poll_program(index);
    }

    fn poll_program(&mut self, index: usize) {
        let now = self.now;
        let mut actions = self.programs.running[index].contender.poll(now);
        let program = &mut self.programs.running[index];
        if let Some(work) =
            program.contender.hold().filter(|_| program.work == Work::Running).and_then(|it| stop(it, now))
        {
            program.return_ok(work, now);
            actions.extend(program.contender.poll(now));
        }
        program.wake = program.contender.next_wake(now);
        let name = program.name.clone();
        let is_done = program.contender.is_done();
        actions.into_iter().for_each(|action| self.carry_out(index, &name, action));
        if is_done {
            self.programs.hang_up(|_, call| call.name == name);
            self.programs.running.remove(index);
        }
        self.judge_users();
    }

    fn carry_out(&mut self, index: usize, name: &str, action: Action) {
        let now = self.now;
        match action {
            Action::Send { call, timeout, .. } => {
                self.narrate(|| format!("{name} sends {}", describe(&call)));
                self.programs.running[index].has_acknowledged |= matches!(call, Call::Renew { .. });
                let program = &self.programs.running[index];
                let ended_uncleanly =
                    |old: &Claim| old.status.phase == Some(ClaimPhase::Expired) || old.spec.abandon.is_some();
                let was_cut_short =
                    |old: &Claim| program.work == Work::CutShort && program.uid.as_ref() == Some(&old.meta.uid);
                if matches!(call, Call::Done { .. }) && program.work != Work::Succeeded {
                    self.judge.breach(Promise::Once, format!("{name} reports work that was told to stop"));
                }
                let has_succeeded =
                    |old: &Claim| program.work == Work::Succeeded && program.uid.as_ref() == Some(&old.meta.uid);
                if matches!(&call, Call::Delete(old) if has_succeeded(old)) {
                    self.judge.breach(Promise::Once, format!("{name} deletes the claim of work that succeeded"));
                }
                if matches!(&call, Call::Delete(old) if was_cut_short(old) || ended_uncleanly(old)) {
                    self.judge.breach(Promise::Unfinished, format!("{name} deletes a claim whose work is unfinished"));
                }
                let (name, is_held) = (name.to_owned(), self.programs.running[index].is_cut_off);
                let awaited_until = Some(now + timeout);
                self.programs.calls.push(ProgramCall { name, call, sent: now, awaited_until, reply: None, is_held });
            }
            Action::HangUp => self.programs.hang_up(|_, call| call.name == name),
            Action::Granted(claim) => {
                self.narrate(|| format!("{name} begins its work"));
                let is_in_time =
                    self.programs.running[index].contender.hold().is_some_and(|it| it.loss(&claim, now).is_none());
                if !is_in_time || !self.judge.grants.iter().any(|grant| grant.uid == claim.meta.uid) {
                    self.judge.breach(Promise::Exclusion, format!("{name} begins with no grant, or no time left"));
                }
                let program = &mut self.programs.running[index];
                (program.work, program.uid) = (Work::Running, Some(claim.meta.uid.clone()));
            }
            Action::Failed(error) => {
                self.narrate(|| format!("{name} fails: {error}"));
                self.programs.running[index].work = Work::Over;
            }
            Action::FileAgain(terms) => {
                self.programs.running[index].work = Work::Over;
                self.run_program(format!("{name}+"), Contender::file(*terms, now));
            }
            Action::Reported(outcome) => self.judge_receipt(name, outcome),
            Action::Extended(_) | Action::Parted(_) => {}
        }
    }

    /// A claim that a person has deleted since can no longer bear a receipt out.
    fn judge_receipt(&mut self, name: &str, outcome: Result<Receipt, Error>) {
        self.narrate(|| format!("{name} is told of its report: {outcome:?}"));
        let is_true = self.server.claim(name).is_none_or(|claim| match outcome {
            Ok(Receipt::Recorded) => claim.status.reason() == reason::DONE,
            Ok(Receipt::Stored) => claim.spec.done && claim.status.phase != Some(ClaimPhase::Expired),
            Err(Error::Lost { .. }) => claim.status.reason() != reason::DONE,
            Err(_) => true,
        });
        if !is_true {
            self.judge.breach(Promise::Once, format!("{name} is told a falsehood about its report"));
        }
    }
}

/// What becomes of running work now, if it must stop. A revoked holder uses all the time that it was promised.
fn stop(hold: &HoldState, now: Duration) -> Option<Work> {
    let is_out_of_time = hold.deadline().is_some_and(|deadline| deadline <= now);
    match hold.lost.as_ref().and_then(Error::reason) {
        Some(reason::REVOKED | reason::MAX_HOLD_EXCEEDED) => is_out_of_time.then_some(Work::Over),
        Some(Error::DEADLINE_PASSED | reason::BACKEND_LOST) => Some(Work::CutShort),
        Some(_) => Some(Work::Over),
        None => is_out_of_time.then_some(Work::CutShort),
    }
}

fn describe(call: &Call) -> String {
    match call {
        Call::Create(_) => "Create".to_owned(),
        Call::Delete(old) => format!("Delete {} v{}", old.meta.uid, old.meta.version),
        Call::KeepPlace(old) => format!("KeepPlace {} v{}", old.meta.uid, old.meta.version),
        _ => format!("{call:?}"),
    }
}
