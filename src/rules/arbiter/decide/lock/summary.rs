//! The part of a lock's status that is for people: who holds it, who waits, and why.

use std::collections::BTreeSet;

use super::readiness::{live, readiness};
use crate::{
    api::{Condition, HOLDER_BYTES, LockPhase, reason, text},
    rules::arbiter::decide::{Plan, View, freeze, lifeline::holder},
};

const NEXT_SHOWN: usize = 5;
/// How far down the queue they are looked for. Claims that have no answer yet are not shown, and may be thousands.
const NEXT_SEARCHED: usize = 20;

pub fn describe(view @ View { known, lock, now, .. }: View<'_>, plan: &mut Plan) {
    let claims = &known.claims;
    let (ready, why) = readiness(known, lock, plan, now);
    let conditions = [
        Some(Condition::new(Condition::READY, ready, why.reason, why.message, &lock.status.conditions, now.wall)),
        holder::condition(view, &plan.status),
        freeze::condition(view, &plan.status),
    ];
    let is_open = lock.spec.capacity() > 0 && !freeze::is_frozen(lock, now);
    let status = &mut plan.status;
    status.conditions = conditions.into_iter().flatten().collect();
    status.phase = Some(match why.reason {
        _ if live(&status.holders).next().is_some() => LockPhase::Held,
        reason::FREE => LockPhase::Free,
        reason::CLAIM_UNAVAILABLE if status.holders.is_empty() && is_open => LockPhase::Free,
        _ => LockPhase::Blocked,
    });
    status.holder = live(&status.holders).next().map(|first| match live(&status.holders).count() - 1 {
        0 => first.holder.clone(),
        more => format!("{} +{more}", first.holder),
    });
    status.taken = Some(status.describe_taken(lock.spec.capacity()));

    let placed: BTreeSet<&str> = status.holders.iter().map(|entry| entry.uid.as_str()).collect();
    let unmarked = placed.iter().filter_map(|uid| claims.get(uid)).filter(|it| it.is_admitted && it.is_queued());
    status.waiting = claims.admitted().saturating_sub(unmarked.count());
    let head = claims.queue().take(placed.len() + NEXT_SEARCHED);
    let waiters = head.filter(|waiter| waiter.is_admitted && !placed.contains(waiter.uid()));
    let shown = waiters.take(NEXT_SHOWN.min(status.waiting));
    status.next = shown.map(|waiter| text::brief(waiter.claim().holder(), HOLDER_BYTES)).collect();
}
