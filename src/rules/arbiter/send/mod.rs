//! What is sent: the requests that follow from the decisions, and those that are under way.

pub mod claims;
pub mod done_keys;
pub mod failures;
mod lifelines;
mod lock;
mod lookups;
pub mod schedule;
mod sequences;
mod urgency;

use std::sync::Arc;

use self::{
    claims::DueClaims, done_keys::DoneKeyRequests, lifelines::DuePods, lock::LockWriter, schedule::Schedule,
    sequences::SequenceRequests,
};
use super::{
    decide::{
        Ahead, Plan,
        key::{self, KeyStep},
        lifeline::holder,
    },
    known::Knowledge,
};
use crate::rules::{Now, Request, Target, time::next_timer};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sender {
    pub schedule: Schedule,
    pub lock: LockWriter,
    pub claims: DueClaims,
    pub pods: DuePods,
    pub done_keys: DoneKeyRequests,
    pub sequences: SequenceRequests,
}

impl Sender {
    /// It changes the knowledge only by noting what it has sent.
    pub fn poll(&mut self, known: &mut Knowledge, ahead: &dyn Ahead, plan: &Plan, now: Now) -> Vec<(Target, Request)> {
        let schedule = &mut self.schedule;
        self.lock.poll(known, ahead, plan, schedule, now);
        lookups::read_unknown_claims(known, schedule);
        lookups::read_offset(known, ahead, schedule);
        self.done_keys.poll(known, plan, schedule);
        self.sequences.poll(known, plan, schedule, now);
        lookups::read_namespaces(known, plan, schedule, now);
        let filing = known.stored_lock().and_then(|lock| holder::filing(lock, &plan.status));
        for (target, request) in ahead.own_read(known, now).into_iter().chain(filing) {
            schedule.send(target, request);
        }
        if self.claims.poll(known, ahead, plan, schedule, now) {
            self.lock.send(known, schedule, Request::ReadLock);
        }
        self.poll_key(known, now);
        lifelines::read_jobs(known, &plan.status.holders, &mut self.schedule, now);
        self.pods.poll(known, &plan.status.holders, &mut self.schedule, now);
        self.schedule.take_requests()
    }

    fn poll_key(&mut self, known: &mut Knowledge, now: Now) {
        let lock = known.lock.get().map(Arc::as_ref);
        if !self.schedule.is_free(&Target::Key) || lock.is_some_and(|lock| lock.fault.is_some()) {
            return;
        }
        known.key.follow(key::recorded(lock, &known.settings));
        self.schedule.set_alarm(&Target::Key, next_timer(now.mono, [known.key.next_call_at()]));
        match key::next_step(known, now) {
            Some(KeyStep::Send(call, request)) => {
                known.key.note_call(call);
                self.schedule.send(Target::Key, request);
            }
            Some(KeyStep::ReadLock) => self.lock.send(known, &mut self.schedule, Request::ReadLock),
            None => {}
        }
    }
}
