//! One claim at one moment, and the statuses that can be written to it.

use std::time::Duration;

use super::timers::ClaimTimers;
use crate::{
    api::{Claim, ClaimPhase, Condition, Lock, LockClaimStatus, Origin, Ttl, reason, text},
    rules::{
        Now, Why,
        arbiter::{
            decide::{Plan, access, terms},
            known::{Knowledge, KnownClaim},
        },
    },
};

pub enum Step {
    /// Nothing until news or a timer.
    Rest,
    /// Look again at the next poll, since the answer depends on the lock's.
    Postpone,
    /// As `Postpone`, after a live read of the lock.
    ReadLock,
    Read,
    Write(Box<LockClaimStatus>),
    Delete,
}

/// All that the decision about one claim may read.
pub struct Case<'a> {
    pub known: &'a Knowledge,
    pub plan: &'a Plan,
    pub subject: &'a KnownClaim,
    /// Whether it holds, and the lock has yet to list it.
    pub awaits_entry: bool,
    pub timers: ClaimTimers,
    pub now: Now,
}

impl Case<'_> {
    pub fn claim(&self) -> &Claim {
        self.subject.claim()
    }

    pub fn has_run_out(&self, timer: Option<Duration>) -> bool {
        self.now.has_reached(timer)
    }

    pub fn is_running(&self, timer: Option<Duration>) -> bool {
        timer.is_some() && !self.has_run_out(timer)
    }

    pub fn ttl_in_force(&self) -> Ttl {
        terms::ttl_in_force(self.claim(), self.known.stored_lock())
    }

    pub fn ttl_wanted(&self) -> Ttl {
        terms::ttl_wanted(self.claim(), self.known.stored_lock())
    }

    /// For a step that rests on what the lock lacks, which only a live answer proves.
    pub fn once_lock_is_fresh(&self, step: Step) -> Step {
        let known = self.known;
        let is_fresh = known.lock.is_fresh_for(self.subject.uid()) || !known.settings.sees(&known.id.namespace);
        if is_fresh { step } else { Step::ReadLock }
    }

    /// Writes the status unless the claim has it already.
    pub fn write(&self, status: LockClaimStatus) -> Step {
        if status == self.claim().status { Step::Rest } else { Step::Write(Box::new(status)) }
    }

    pub fn mark(&self, phase: ClaimPhase, why: Why) -> Step {
        self.write(self.status(phase, why))
    }

    pub fn status(&self, phase: ClaimPhase, why: Why) -> LockClaimStatus {
        let (claim, old) = (self.claim(), &self.claim().status);
        let is_held = phase == ClaimPhase::Held;
        let acquired =
            Condition::new(Condition::ACQUIRED, is_held, why.reason, why.message, &old.conditions, self.now.wall);
        let mut status = LockClaimStatus {
            phase: Some(phase),
            holder: Some(text::printable(claim.holder())),
            arrival: Some(self.subject.place().arrival),
            deadline: old.deadline.filter(|_| !phase.is_final()),
            created_lock: old.created_lock || self.known.lock.was_created_for(self.subject.uid()),
            conditions: vec![acquired],
            ..old.clone()
        };
        let is_clean = |lock: &Lock| !terms::recovers_manually(claim, lock) && lock.spec.recovery_delay.get().is_zero();
        let needs_no_recovery = self.known.stored_lock().map_or(old.token.is_none(), |lock| {
            is_clean(lock) || (old.token.is_none() && lock.status.entry(&claim.meta.uid).is_none())
        });
        status.replaceable = phase == ClaimPhase::Expired && needs_no_recovery && self.has_a_name_to_reuse();
        match phase {
            // An outsider's TTL could tell of the lock's policy.
            _ if !is_held && access::is_foreign(self.known, &claim.meta.namespace) => {}
            ClaimPhase::Waiting | ClaimPhase::Held => self.show_wanted_ttl(&mut status),
            _ => status.ttl = Some(self.ttl_in_force()),
        }
        status
    }

    /// Whether it is Expired, and a new claim may take its name once no recovery depends on it.
    pub fn may_be_replaced(&self) -> bool {
        self.claim().status.phase == Some(ClaimPhase::Expired) && self.has_a_name_to_reuse()
    }

    /// A retry would pass the newer ones of its group, unless a grant has stored its number.
    fn has_a_name_to_reuse(&self) -> bool {
        let claim = self.claim();
        claim.origin == Origin::User
            && (claim.spec.supersede.is_none() || (claim.status.token.is_some() && claim.spec.sequence.is_some()))
            && self.known.stored_lock().is_none_or(|lock| lock.fault.is_none())
    }

    /// Puts the wanted TTL in force, and says so if it is less than the claim asks for.
    pub fn show_wanted_ttl(&self, status: &mut LockClaimStatus) {
        let (claim, ttl) = (self.claim(), self.ttl_wanted());
        if status.ttl.as_ref() != Some(&ttl) {
            status.deadline = None;
        }
        if self.known.stored_lock().is_some_and(|lock| lock.fault.is_none()) {
            let capped = claim.spec.ttl.as_ref().filter(|asked| asked.outlasts(&ttl)).map(|asked| {
                let message = format!("It asks for a TTL of {asked}, and the lock's maxHold has fixed it at {ttl}.");
                let earlier = &claim.status.conditions;
                Condition::new(Condition::TTL_CAPPED, true, reason::MAX_HOLD_EXCEEDED, message, earlier, self.now.wall)
            });
            status.conditions.retain(|condition| condition.kind != Condition::TTL_CAPPED);
            status.conditions.extend(capped);
        }
        status.ttl = Some(ttl);
    }
}
