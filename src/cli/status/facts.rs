//! How a lock stands, in the words that all views of it share.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    api::{Claim, Condition, End, Entry, Lock, LockPhase, Span, reason},
    cli::output::{between, since},
    client::Inspection,
};

/// An operator gives a claim its phase well within this time.
const UNSEEN_AFTER: Duration = Duration::from_secs(2);

/// In one word, what stands in the way of a grant other than a holder.
pub fn reason(inspection: &Inspection) -> Option<&str> {
    match obstacle(&inspection.lock) {
        _ if unseen(inspection) > 0 => Some("NoOperator"),
        _ if inspection.lock.fault.is_some() => Some(reason::INVALID),
        ready => ready.map(|ready| ready.reason.as_str()),
    }
}

/// How many of a lock's claims have gone without a phase for longer than a running operator would leave them.
pub fn unseen(inspection: &Inspection) -> usize {
    let is_old = |claim: &&Claim| claim.meta.created + UNSEEN_AFTER <= Timestamp::now();
    inspection.queue.iter().filter(|claim| claim.status.phase.is_none()).filter(is_old).count()
}

pub fn phase(inspection: &Inspection) -> &'static str {
    match inspection.lock.status.phase {
        None if !inspection.queue.is_empty() => "Pending",
        None | Some(LockPhase::Free) => "Free",
        Some(LockPhase::Held) => "Held",
        Some(LockPhase::Blocked) => "Blocked",
    }
}

/// The Ready condition, if it says more than that the lock is free or held.
pub fn obstacle(lock: &Lock) -> Option<&Condition> {
    lock.status.ready().filter(|ready| ![reason::FREE, reason::HELD].contains(&&*ready.reason))
}

/// How an entry stands, in a few words.
pub fn state(entry: &Entry) -> String {
    match (&entry.ended, &entry.revoked, &entry.not_started) {
        (Some(end), ..) => format!("{:?} {} ago, {}", end.outcome, since(end.at), rest(entry, end)),
        (None, Some(why), _) => format!("{why}, must stop"),
        (None, None, Some(why)) => format!("not started: {why}"),
        (None, None, None) if entry.reenters.is_some() => "re-entered".to_owned(),
        (None, None, None) => "holding".to_owned(),
    }
}

/// Why a hold that has ended keeps its permit.
fn rest(entry: &Entry, end: &End) -> String {
    let until = |start: Timestamp, span: &Option<Span>| start.checked_add(span.as_ref()?.get()).ok();
    let rests = [(until(entry.acquired_at, &entry.min_hold), "minHold"), (until(end.at, &end.rest), "recoveryDelay")];
    match rests.into_iter().max() {
        _ if end.awaiting_recovery => "awaits recovery".to_owned(),
        Some((Some(until), cause)) => format!("rests {} more for {cause}", between(Timestamp::now(), until)),
        _ => "leaving".to_owned(),
    }
}
