//! The next step for a claim that waits: to be told why, refused, or taken for dead.

use super::case::{Case, Step};
use crate::{
    api::{ClaimPhase, MAX_WAITERS, reason},
    rules::{
        Why,
        arbiter::decide::{
            admission::{awaits_lookup, never_fits, objection},
            freeze,
            lock::readiness,
            newest, overrides, standoff, terms,
        },
    },
};

/// For a queued claim that has no entry.
pub fn wait(case: &Case<'_>) -> Step {
    let (Case { known, plan, subject, timers, .. }, claim) = (case, case.claim());
    let refuse = |why: Why| case.mark(ClaimPhase::Refused, why);
    let is_preempting = plan.preempting.contains(subject.uid()) && known.lock.failure().is_none();
    let superseded = || newest::superseded(known, subject, case.now);
    if let Some(why) = objection(known, claim).or_else(|| plan.refused.get(subject.uid()).cloned()).or_else(superseded)
    {
        if is_preempting {
            return Step::Postpone;
        }
        return case.once_lock_is_fresh(refuse(why));
    }
    if case.has_run_out(timers.expiry) {
        let ttl = terms::waiter_ttl(claim, known.stored_lock());
        let message = format!("Not renewed within {ttl:?} while it waited. Create a new claim to queue again.");
        return case.mark(ClaimPhase::Expired, Why::new(reason::WAITER_EXPIRED, message));
    }
    if overrides::awaits_record(known, claim) {
        let advice = overrides::how_to_record(known, claim);
        return match case.has_run_out(timers.unrecorded) {
            true => case.once_lock_is_fresh(refuse(Why::new(reason::FORBIDDEN, advice))),
            false => tell_why(case, Why::new(reason::OVERRIDE_NOT_RECORDED, advice)),
        };
    }
    if awaits_lookup(subject) {
        return Step::Rest;
    }
    let lock_fails = known.lock.failure_for(subject.uid()).is_some();
    // A lock that cannot be read may never get its finalizer.
    let is_prepared = known.stored_lock().is_some_and(|lock| lock.is_protected() || lock.fault.is_some());
    let is_too_soon = plan.awaits_read && claim.status.phase.is_none();
    if !lock_fails && (!is_prepared || is_too_soon || plan.granting.contains(subject.uid())) {
        return Step::Postpone;
    }

    let why = hindrance(case);
    // Even a claim that will not wait has its effect on its group first.
    let is_superseding = || {
        newest::older_waiter(known, subject).is_some_and(|it| !it.is_failing && known.lock.entry(it.uid()).is_none())
    };
    let deadlock = standoff::waits_for_its_own_run(known, &plan.status.holders, claim);
    if deadlock.is_some() || case.has_run_out(timers.wait_timeout) {
        match refuse(deadlock.unwrap_or_else(|| timed_out(case, why))) {
            refusal if lock_fails => refusal,
            _ if plan.undecided || is_preempting || is_superseding() => Step::Postpone,
            refusal => case.once_lock_is_fresh(refusal),
        }
    } else if !subject.is_admitted && known.claims.admitted() >= MAX_WAITERS {
        let message =
            format!("{MAX_WAITERS} claims already wait, which is the limit. Try again later. {}", why.message);
        refuse(Why::new(reason::QUEUE_FULL, message))
    } else {
        tell_why(case, why)
    }
}

/// For a claim that has its entry, but no word yet that the backend key was extended for it.
pub fn wait_for_key(case: &Case<'_>) -> Step {
    let Some(obstacle) = &case.plan.obstacle else { return Step::Rest };
    let why = Why::new(reason::QUEUED, obstacle.message.clone());
    if case.has_run_out(case.timers.wait_timeout) {
        case.mark(ClaimPhase::Refused, timed_out(case, why))
    } else if case.claim().status.phase.is_none() {
        case.mark(ClaimPhase::Waiting, why)
    } else {
        Step::Rest
    }
}

fn tell_why(case: &Case<'_>, why: Why) -> Step {
    let status = &case.claim().status;
    let is_edited = matches!(why.reason, reason::FROZEN | reason::ITEM_DISABLED) && status.message() != why.message;
    if status.reason() == why.reason && !is_edited {
        // The message stays. Rewriting every waiter at each hand-off would cost the queue's length in writes.
        let mut status = status.clone();
        case.show_wanted_ttl(&mut status);
        return case.write(status);
    }
    match why.reason {
        // Two operators that see different reasons would otherwise overwrite each other without pause.
        _ if case.is_running(case.timers.rewording) => Step::Rest,
        reason::QUEUED if case.is_running(case.timers.short_wait) => Step::Rest,
        reason::QUEUED => case.mark(ClaimPhase::Waiting, on_joining(case, &why)),
        _ => case.mark(ClaimPhase::Waiting, why),
    }
}

pub fn on_joining(case: &Case<'_>, why: &Why) -> Why {
    queued(case, format!("When this claim joined the queue: {}", why.message))
}

pub fn queued(case: &Case<'_>, state: String) -> Why {
    let (namespace, name) = (&case.known.id.namespace, &case.known.id.name);
    Why::new(reason::QUEUED, format!("{state} See: kubectl describe dlock -n {namespace} {name}"))
}

/// What stands between the claim and the lock.
pub fn hindrance(case: &Case<'_>) -> Why {
    let (lock, ready) = (case.known.stored_lock(), case.plan.status.ready());
    let state = ready.map_or("", |ready| &ready.message);
    let frozen =
        |lock| freeze::hindrance(lock, case.now).filter(|_| freeze::holds_back(lock, case.subject.uid(), case.now));
    // A passing failure is no news to a waiter that would wait anyway.
    let is_at_head = case.plan.granting.contains(case.subject.uid()) || lock.is_none_or(|lock| !lock.is_protected());
    match (case.known.lock.failure_for(case.subject.uid()), lock) {
        (Some(error), _) if is_at_head => {
            Why::new(reason::LOCK_UNAVAILABLE, format!("The operator cannot write the lock: {error}"))
        }
        (_, Some(lock)) if lock.fault.is_some() || lock.unknown_field.is_some() || lock.status.is_halted() => {
            Why::new(reason::LOCK_UNAVAILABLE, state)
        }
        (_, Some(lock)) if let Some(why) = frozen(lock).or_else(|| never_fits(case.claim(), lock)) => why,
        _ if ready.is_some_and(|ready| ready.reason == reason::FREE) => {
            Why::new(reason::QUEUED, "The lock is free. The first in line is being checked.")
        }
        _ => {
            let item =
                case.claim().spec.item.as_ref().and_then(|item| readiness::holder_of_item(case.known, case.plan, item));
            Why::new(reason::QUEUED, item.as_deref().unwrap_or(state))
        }
    }
}

fn timed_out(case: &Case<'_>, why: Why) -> Why {
    let obstacle = case.plan.obstacle.as_ref().map(|obstacle| obstacle.reason);
    match case.claim().spec.wait_timeout.as_ref().filter(|limit| !limit.get().is_zero()) {
        Some(limit) => Why::new(reason::TIMED_OUT, format!("Not granted within {limit}. {}", why.message)),
        None if why.reason == reason::QUEUED => {
            Why::new(obstacle.filter(|it| *it != reason::EXTERNAL_HOLDER).unwrap_or(reason::BUSY), why.message)
        }
        None => why,
    }
}
