//! The next step for a queued claim that has no entry: wait, and be told why; or be refused.

use std::time::Duration;

use super::{
    Arbiter,
    admission::never_fits,
    claims::Tracked,
    plan::{LAG, Plan},
    settle::Step,
};
use crate::{
    api::{ClaimPhase, Lock, MAX_WAITERS, Span, reason},
    rules::{settings::Why, time::Timer},
};

/// On a lock that has just changed hands, a program is told that it waits only after this long.
const SHORT_WAIT: Duration = Duration::from_millis(250);

impl Arbiter {
    pub(super) fn wait(&self, tracked: &Tracked, plan: &Plan, timer: &mut Timer) -> Step {
        let (claim, now) = (&tracked.claim, timer.now);
        let refuse = |why: Why| self.mark(tracked, ClaimPhase::Refused, why, now);
        if let Some(why) = self.objection(claim).or_else(|| plan.refused.get(tracked.uid()).cloned()) {
            return self.once_checked(tracked, refuse(why));
        }
        if self.waiter_deadline(tracked).is_some_and(|deadline| timer.reached(deadline)) {
            let ttl = self.waiter_ttl(claim);
            let message = format!("Not renewed within {ttl:?} while it waited. Create a new claim to queue again.");
            return self.mark(tracked, ClaimPhase::Expired, Why::new(reason::WAITER_EXPIRED, message), now);
        }
        let troubled = self.record.trouble.is_some();
        // A lock that cannot be read may never get its finalizer.
        let prepared = self.record.lock().is_some_and(|lock| lock.is_protected() || lock.fault.is_some());
        if !troubled && (!prepared || plan.granting.contains(tracked.uid())) {
            return Step::Postpone;
        }

        let why = self.hindrance(tracked, plan);
        match &claim.spec.wait_timeout {
            Some(limit) if timer.reached(tracked.age.after(limit.get())) => match gave_up(limit, why, plan) {
                why if troubled => refuse(why),
                _ if plan.undecided => Step::Postpone,
                why => self.once_checked(tracked, refuse(why)),
            },
            _ if !tracked.admitted && self.claims.admitted() >= MAX_WAITERS => {
                let message =
                    format!("{MAX_WAITERS} claims already wait, which is the limit. Try again later. {}", why.message);
                refuse(Why::new(reason::QUEUE_FULL, message))
            }
            // Rewriting every waiter at each hand-off would cost the queue's length in writes.
            _ if claim.status.reason() == why.reason => Step::Rest,
            // Two operators that see different reasons would otherwise overwrite each other without pause.
            _ if tracked.reworded.is_some_and(|at| !timer.reached(at + LAG)) => Step::Rest,
            _ if why.reason == reason::QUEUED && self.may_be_served_first(tracked, timer) => Step::Rest,
            _ if why.reason == reason::QUEUED => {
                let (state, namespace, name) = (why.message, &self.id.namespace, &self.id.name);
                let message = format!(
                    "When this claim joined the queue: {state} See: kubectl describe dlock -n {namespace} {name}"
                );
                self.mark(tracked, ClaimPhase::Waiting, Why::new(reason::QUEUED, message), now)
            }
            _ => self.mark(tracked, ClaimPhase::Waiting, why, now),
        }
    }

    /// Whether Held may come soon enough to save the write of Waiting, which would slow a busy lock.
    fn may_be_served_first(&self, tracked: &Tracked, timer: &mut Timer) -> bool {
        let is_new_program = tracked.claim.status.phase.is_none() && tracked.claim.spec.renew_time.is_some();
        let until = self.record.changed_hands.map(|at| (at + SHORT_WAIT).min(tracked.age.after(SHORT_WAIT)));
        is_new_program && until.is_some_and(|until| !timer.reached(until))
    }

    /// For a claim that has its entry, but no word yet that the backend key was extended for it.
    pub(super) fn wait_for_key(&self, tracked: &Tracked, plan: &Plan, timer: &mut Timer) -> Step {
        let Some(obstacle) = &plan.obstacle else { return Step::Rest };
        let why = Why::new(reason::QUEUED, obstacle.message.clone());
        match &tracked.claim.spec.wait_timeout {
            Some(limit) if timer.reached(tracked.age.after(limit.get())) => {
                self.mark(tracked, ClaimPhase::Refused, gave_up(limit, why, plan), timer.now)
            }
            _ if tracked.claim.status.phase.is_some() => Step::Rest,
            _ => self.mark(tracked, ClaimPhase::Waiting, why, timer.now),
        }
    }

    /// What stands between the claim and the lock.
    fn hindrance(&self, tracked: &Tracked, plan: &Plan) -> Why {
        let lock: Option<&Lock> = self.record.lock().map(AsRef::as_ref);
        let state = plan.status.ready().map_or("", |ready| &ready.message);
        // A passing failure is no news to a waiter that would wait anyway.
        let at_the_head = plan.granting.contains(tracked.uid()) || lock.is_none_or(|lock| !lock.is_protected());
        match (&self.record.trouble, lock) {
            (Some(error), _) if at_the_head => {
                Why::new(reason::LOCK_UNAVAILABLE, format!("The operator cannot write the lock: {error}"))
            }
            (_, Some(lock)) if lock.fault.is_some() => Why::new(reason::LOCK_UNAVAILABLE, state),
            _ => lock.and_then(|lock| never_fits(&tracked.claim, lock)).unwrap_or_else(|| {
                let free = plan.status.ready().is_some_and(|ready| ready.reason == reason::FREE);
                Why::new(reason::QUEUED, if free { "Free, until the first in line is checked." } else { state })
            }),
        }
    }
}

fn gave_up(limit: &Span, why: Why, plan: &Plan) -> Why {
    let obstacle = plan.obstacle.as_ref().map(|obstacle| obstacle.reason);
    match why.reason {
        _ if !limit.get().is_zero() => {
            Why::new(reason::TIMED_OUT, format!("Not granted within {limit}. {}", why.message))
        }
        reason::QUEUED => {
            Why::new(obstacle.filter(|it| *it != reason::EXTERNAL_HOLDER).unwrap_or(reason::BUSY), why.message)
        }
        _ => why,
    }
}
