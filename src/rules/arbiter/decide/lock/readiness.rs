//! The lock's `Ready` condition. Refusals, waiters and Pods' Events quote its message.

use std::time::Duration;

use crate::{
    api::{Entry, Lock, Span, reason, text},
    rules::{
        Now, Why,
        arbiter::{
            decide::{Plan, freeze, lifeline::lateness, pool},
            known::Knowledge,
        },
        time::wall_after,
    },
};

/// Each waiter's status gets a copy.
const NOTE_BYTES: usize = 200;

pub fn live(entries: &[Entry]) -> impl Iterator<Item = &Entry> {
    entries.iter().filter(|entry| entry.ended.is_none())
}

/// Whether the lock itself is sound, and what to say of it. A freeze is told beside everything else.
pub fn readiness(known: &Knowledge, lock: &Lock, plan: &Plan, now: Now) -> (bool, Why) {
    let (ready, why) = most_pressing(known, lock, plan, now);
    let why = match (freeze::hindrance(lock, now), freeze::past(lock, now)) {
        (Some(frozen), _) if why.reason == reason::FREE => frozen,
        (Some(frozen), _) => {
            let needs_person = !ready || reason::OF_A_CLAIMANT.contains(&why.reason);
            Why::new(
                if needs_person { why.reason } else { frozen.reason },
                format!("{} {}", frozen.message, why.message),
            )
        }
        (None, Some(over)) if why.reason == reason::FREE => Why::new(why.reason, format!("Free. {}", over.message)),
        _ => why,
    };
    (ready, why)
}

/// Who has this item of a pool, if anybody has.
pub fn holder_of_item(known: &Knowledge, plan: &Plan, item: &str) -> Option<String> {
    let entries: Vec<Entry> = plan.status.in_the_way_of(Some(item)).take(1).cloned().collect();
    let stopped = || Some(entries.iter().find_map(|it| awaiting_recovery(known, it).or_else(|| resting(it)))?.message);
    Some(format!("The item {} is taken. {}", text::printable(item), held_by(known, &entries).or_else(stopped)?))
}

fn most_pressing(known: &Knowledge, lock: &Lock, plan: &Plan, now: Now) -> (bool, Why) {
    let entries = &plan.status.holders;
    let held = held_by(known, entries);
    let with_holders =
        |why: &Why| Why::new(why.reason, held.iter().fold(why.message.clone(), |text, held| format!("{text} {held}")));

    if let Some(why) = &plan.obstacle {
        return (why.reason == reason::EXTERNAL_HOLDER, with_holders(why));
    }
    if let Some(why) = entries.iter().find_map(|entry| awaiting_recovery(known, entry)) {
        return (false, why);
    }
    let of_claimant =
        live(entries).find_map(|entry| cannot_end(known, entry).or_else(|| lateness::late_pod(known, entry, now)));
    let of_claimant =
        of_claimant.or_else(|| Some(with_holders(&live(entries).find_map(|it| lateness::cannot_read(known, it))?)));
    if let Some(why) = of_claimant {
        return (!lock.meta.deleting, why);
    }
    if lock.meta.deleting {
        return (false, deletion(lock, entries, held));
    }
    if let Some(why) = cannot_write_claim(known) {
        return (true, with_holders(&why));
    }
    if lock.spec.permits == 0 {
        return (true, with_holders(&Why::new(reason::LOCK_CLOSED, "Closed to new grants by permits: 0.")));
    }
    if let Some(why) = pool::lacks_items(lock) {
        return (true, with_holders(&why));
    }
    let held = held.map(|message| Why::new(reason::HELD, message));
    (true, held.or_else(|| entries.iter().find_map(resting)).unwrap_or_else(|| Why::new(reason::FREE, "Free.")))
}

fn held_by(known: &Knowledge, entries: &[Entry]) -> Option<String> {
    let first = live(entries).next()?;
    let others = match live(entries).count() - 1 {
        0 => String::new(),
        more => format!(", and {more} more"),
    };
    let since = first.acquired_at.strftime("%Y-%m-%dT%H:%M:%SZ");
    let revoked = first.revoked.as_ref().map(|why| format!(" That hold must stop ({why}).")).unwrap_or_default();
    let idle = lateness::idleness(first).unwrap_or_default();
    Some(format!("Held by {}{} since {since}{others}.{revoked}{idle}", first.holder, note(known, first)))
}

/// What follows the holder's name, if it left a note.
fn note(known: &Knowledge, entry: &Entry) -> String {
    let note = known.claims.get(&entry.uid).and_then(|it| it.claim().spec.note.as_deref());
    note.filter(|note| !note.is_empty()).map(|note| format!(" ({})", text::brief(note, NOTE_BYTES))).unwrap_or_default()
}

/// Names what the deletion waits for. Deleting the claims ends neither a Pod's hold nor a rest.
fn deletion(lock: &Lock, entries: &[Entry], held: Option<String>) -> Why {
    let (name, namespace) = (&lock.meta.name, &lock.meta.namespace);
    let workload = live(entries).find_map(lateness::workload);
    let parts = [
        Some(match lock.status.frozen() {
            Some(_) => format!(
                "It is deleted once its permits are free and its freeze ends: dlock unfreeze {name} -n {namespace}"
            ),
            None => "It is deleted once its permits are free.".to_owned(),
        }),
        held,
        workload.map(|workload| format!("The deletion waits for the {workload} to end.")),
        entries.iter().find_map(resting).map(|why| why.message),
        entries.iter().map(|entry| entry.token).max().map(|token| {
            format!("To force it: dlock break {name} -n {namespace} --up-to-token {token} --now --reason deleted")
        }),
    ];
    Why::new(reason::LOCK_DELETED, parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
}

fn awaiting_recovery(known: &Knowledge, entry: &Entry) -> Option<Why> {
    let outcome = entry.ended.as_ref().filter(|end| end.awaiting_recovery)?.outcome;
    let (Entry { holder, namespace, claim, .. }, note) = (entry, note(known, entry));
    let (name, home) = (&known.id.name, &known.id.namespace);
    let (cause, remedy) = match entry.is_claim_lost() {
        true => (
            "its claim went with its namespace or in a restore",
            format!(
                "dlock break {name} -n {home} --claim {namespace}/{claim} --up-to-token {} --now --reason checked",
                entry.token
            ),
        ),
        false => ("recovery is Manual", format!("kubectl delete lockclaim -n {namespace} {claim}")),
    };
    let message = format!(
        "The hold of {holder}{note} ended uncleanly ({outcome:?}), and {cause}. Check its work, then free the lock: {remedy}"
    );
    Some(Why::new(reason::AWAITING_RECOVERY, message))
}

fn cannot_write_claim(known: &Knowledge) -> Option<Why> {
    let (uid, error) = known.failing_claim.as_deref()?;
    let claim = &known.claims.get(uid)?.claim().meta;
    let message = format!(
        "The operator cannot write claim {}/{}: {error}. Check its rights, and admission policies there.",
        claim.namespace, claim.name
    );
    Some(Why::new(reason::CLAIM_UNAVAILABLE, message))
}

fn cannot_end(known: &Knowledge, Entry { holder, namespace, claim, uid, .. }: &Entry) -> Option<Why> {
    known.claims.get(uid).filter(|it| it.claim().is_unreadable())?;
    let message = format!(
        "Held by {holder}, whose claim has a status that cannot be read, and so never expires. Check its work, then free the lock: kubectl delete lockclaim -n {namespace} {claim}"
    );
    Some(Why::new(reason::HOLDER_UNREADABLE, message))
}

fn resting(entry: &Entry) -> Option<Why> {
    let end = entry.ended.as_ref()?;
    let length = |span: &Option<Span>| span.as_ref().map_or(Duration::ZERO, Span::get);
    let rests_for = match (&end.rest, &entry.ttl) {
        (None, _) => "minHold",
        (Some(rest), Some(ttl)) if ttl.get().is_some_and(|ttl| ttl <= rest.get()) => {
            "recoveryDelay or the holder's TTL"
        }
        (Some(_), _) => "recoveryDelay",
    };
    let (until, cause) = (wall_after(entry.acquired_at, length(&entry.min_hold)), "minHold")
        .max((wall_after(end.at, length(&end.rest)), rests_for));
    let message = format!(
        "The hold of {} has ended ({:?}). Its permit stays taken until {until}, for {cause}.",
        entry.holder, end.outcome
    );
    Some(Why::new(reason::RESTING, message))
}
