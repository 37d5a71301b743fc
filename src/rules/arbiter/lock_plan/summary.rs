//! The part of a lock's status that is for people: who holds it, who waits, and why.

use std::{collections::BTreeSet, time::Duration};

use super::plan::{HOLDER_BYTES, Plan};
use crate::{
    api::{Condition, Entry, Lock, LockPhase, Span, reason, text},
    rules::{
        Now,
        arbiter::{knowledge::Knowledge, lifeline::kind::Lifeline},
        settings::Why,
        time::wall_after,
    },
};

const NEXT_SHOWN: usize = 5;

pub fn plan(known: &Knowledge, lock: &Lock, plan: &mut Plan, now: Now) {
    let claims = &known.claims;
    let is_unreadable = |entry: &&Entry| claims.get(&entry.uid).is_some_and(|it| it.claim().is_unreadable());
    let unreadable = live(&plan.status.holders).find(is_unreadable);
    let (ready, why) = unreadable.map_or_else(|| readiness(lock, plan), |entry| (false, cannot_end(entry)));
    let conditions = [
        Some(Condition::new(Condition::READY, ready, why.reason, why.message, &lock.status.conditions, now.wall)),
        known.lifelines.holder.condition(lock, claims, &plan.status, now),
    ];
    let status = &mut plan.status;
    status.conditions = conditions.into_iter().flatten().collect();
    status.phase = Some(match why.reason {
        _ if live(&status.holders).next().is_some() => LockPhase::Held,
        reason::FREE => LockPhase::Free,
        _ => LockPhase::Blocked,
    });
    status.holder = live(&status.holders).next().map(|first| match live(&status.holders).count() - 1 {
        0 => first.holder.clone(),
        more => format!("{} +{more}", first.holder),
    });

    let placed: BTreeSet<&str> = status.holders.iter().map(|entry| entry.uid.as_str()).collect();
    let unmarked = placed.iter().filter_map(|uid| claims.get(uid)).filter(|it| it.is_admitted() && it.is_queued());
    status.waiting = claims.admitted().saturating_sub(unmarked.count());
    let waiters = claims.queue().filter(|waiter| waiter.is_admitted() && !placed.contains(waiter.uid()));
    let shown = waiters.take(NEXT_SHOWN.min(status.waiting));
    status.next = shown.map(|waiter| text::brief(waiter.claim().holder(), HOLDER_BYTES)).collect();
}

fn live(entries: &[Entry]) -> impl Iterator<Item = &Entry> {
    entries.iter().filter(|entry| entry.ended.is_none())
}

/// Whether the lock gets on without a person, and the most pressing thing to say of it.
fn readiness(lock: &Lock, plan: &Plan) -> (bool, Why) {
    let entries = &plan.status.holders;
    let held = held_by(entries);
    let with_holders =
        |why: &Why| Why::new(why.reason, held.iter().fold(why.message.clone(), |text, held| format!("{text} {held}")));

    if let Some(why) = &plan.obstacle {
        return (why.reason == reason::EXTERNAL_HOLDER, with_holders(why));
    }
    let late_start = || entries.iter().find_map(Lifeline::explain_late_start);
    if let Some(why) = entries.iter().find_map(awaiting_recovery).or_else(late_start) {
        return (false, why);
    }
    if lock.meta.deleting {
        return (false, with_holders(&Why::new(reason::LOCK_DELETED, "It is deleted once its permits are free.")));
    }
    if lock.spec.permits == 0 {
        return (true, with_holders(&Why::new(reason::LOCK_CLOSED, "Closed to new grants by permits: 0.")));
    }
    let held = held.map(|message| Why::new(reason::HELD, message));
    (true, held.or_else(|| entries.iter().find_map(resting)).unwrap_or_else(|| Why::new(reason::FREE, "Free.")))
}

fn held_by(entries: &[Entry]) -> Option<String> {
    let first = live(entries).next()?;
    let others = match live(entries).count() - 1 {
        0 => String::new(),
        more => format!(", and {more} more"),
    };
    let since = first.acquired_at.strftime("%Y-%m-%dT%H:%M:%SZ");
    Some(format!("Held by {} since {since}{others}.", first.holder))
}

fn awaiting_recovery(entry: &Entry) -> Option<Why> {
    let outcome = entry.ended.as_ref().filter(|end| end.awaiting_recovery)?.outcome;
    let Entry { holder, namespace, claim, .. } = entry;
    let message = format!(
        "The hold of {holder} ended uncleanly ({outcome:?}), and recovery is Manual. Check its work, then free the lock: kubectl delete lockclaim -n {namespace} {claim}"
    );
    Some(Why::new(reason::AWAITING_RECOVERY, message))
}

fn cannot_end(Entry { holder, namespace, claim, .. }: &Entry) -> Why {
    let message = format!(
        "Held by {holder}, whose claim has a status that cannot be read, and so never expires. Check its work, then free the lock: kubectl delete lockclaim -n {namespace} {claim}"
    );
    Why::new(reason::INVALID, message)
}

fn resting(entry: &Entry) -> Option<Why> {
    let end = entry.ended.as_ref()?;
    let length = |span: &Option<Span>| span.as_ref().map_or(Duration::ZERO, Span::get);
    let (until, cause) = (wall_after(entry.acquired_at, length(&entry.min_hold)), "minHold")
        .max((wall_after(end.at, length(&end.rest)), if end.rest.is_some() { "recoveryDelay" } else { "minHold" }));
    let message = format!(
        "The hold of {} has ended ({:?}). Its permit rests until {until}, for {cause}.",
        entry.holder, end.outcome
    );
    Some(Why::new(reason::RESTING, message))
}
