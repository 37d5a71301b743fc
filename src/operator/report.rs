//! What a successful write means to people: a log line, a metric, and an Event if it is unusual.

use std::time::Duration;

use super::{events::Event, metrics::Metrics};
use crate::{
    api::{Claim, ClaimPhase, DistributedLockStatus, Entry, Lock, LockClaimStatus, Meta, Outcome, text},
    rules::{LockId, Request},
};

pub fn written(metrics: &Metrics, id: &LockId, known: Option<&Lock>, request: &Request) -> Vec<Event> {
    // In JSON, the name of the span would overwrite a field called `name`.
    let _span = tracing::info_span!("lock", namespace = id.namespace, lock = id.name).entered();
    match request {
        Request::WriteClaim { claim, status, age } if status.phase != claim.status.phase => {
            let event = claim_moved(metrics, known, claim, status, *age).zip(known);
            event.map(|((reason, note), lock)| Event::warning_on_lock(lock, reason, note)).into_iter().collect()
        }
        Request::WriteLock { lock, status } => [
            holds_ended(metrics, lock, status),
            freeze_changed(lock, status),
            freeze_passed(lock, status),
            halted(lock, status),
        ]
        .into_iter()
        .flatten()
        .collect(),
        Request::LiftGate { pod, grant } => {
            tracing::info!(pod = pod.meta.name, token = grant.token, slot = grant.slot, "lifted the gate");
            Vec::new()
        }
        Request::FailPod { pod, reason, message } => {
            metrics.refused(reason);
            tracing::info!(
                pod = pod.meta.name,
                reason,
                detail = message,
                "failed a Pod whose wait-timeout has run out"
            );
            vec![Event::on_pod(&pod.id(), true, &format!("Lock{reason}"), message)]
        }
        _ => Vec::new(),
    }
}

/// An object whose status cannot be read cannot be answered there.
pub fn unreadable(kind: &str, meta: &Meta, error: &str) -> Event {
    tracing::warn!(kind, namespace = meta.namespace, name = meta.name, error, "cannot read a status");
    let note = format!("The status cannot be read: {error}. Correct it with kubectl edit --subresource=status.");
    Event::warning_on(kind, meta, "Unreadable", note)
}

/// Gives the reason and note of an Event, for a hold that ended or must end against its holder's will.
fn claim_moved(
    metrics: &Metrics,
    lock: Option<&Lock>,
    old: &Claim,
    status: &LockClaimStatus,
    age: Duration,
) -> Option<(&'static str, String)> {
    let (claim, holder) = (&old.meta.name, text::printable(old.holder()));
    let (reason, detail, token) = (status.reason(), status.message(), status.token);
    let note = || format!("{holder} (claim {}/{claim}): {detail}", old.meta.namespace);
    match status.phase? {
        ClaimPhase::Held => {
            metrics.granted(age);
            metrics.by_lock.granted(lock, age);
            let reason = match (&old.spec.reenters, old.status.phase) {
                (Some(_), _) => "it re-enters a held claim",
                (None, None) => "its permits were free and nobody waited",
                (None, Some(_)) => "it was first in the queue and its permits came free",
            };
            tracing::info!(
                claim,
                holder,
                token,
                slot = status.slot,
                item = status.item.as_deref().map(text::printable),
                waited_seconds = age.as_secs_f64(),
                reason,
                "granted"
            );
            None
        }
        ClaimPhase::Expired => {
            metrics.expired(reason);
            metrics.by_lock.expired(lock.filter(|_| token.is_some()));
            tracing::warn!(claim, holder, token, reason, detail, "expired");
            token.map(|_| ("Expired", note()))
        }
        ClaimPhase::Revoked => {
            metrics.revoked(reason);
            tracing::warn!(claim, holder, token, reason, detail, "revoked");
            Some(("Revoked", note()))
        }
        ClaimPhase::Refused => {
            metrics.refused(reason);
            tracing::info!(claim, holder, reason, detail, "refused");
            None
        }
        ClaimPhase::Waiting | ClaimPhase::Released => {
            tracing::debug!(claim, holder, reason, detail, phase = ?status.phase, "changed phase");
            None
        }
    }
}

/// For a claim that was deleted before any lock listed it.
pub fn short_hold_ended(metrics: &Metrics, id: &LockId, claim: &Claim) {
    let _span = tracing::info_span!("lock", namespace = id.namespace, lock = id.name).entered();
    claim.entry_to_catch_up().iter().for_each(|entry| hold_ended(metrics, entry));
}

fn hold_ended(metrics: &Metrics, Entry { claim, holder, token, acquired_at, .. }: &Entry) {
    let held = Duration::try_from(jiff::Timestamp::now().duration_since(*acquired_at)).unwrap_or_default();
    metrics.hold_ended(held);
    tracing::info!(claim, holder, token, held_seconds = held.as_secs_f64(), "hold ended");
}

fn holds_ended(metrics: &Metrics, old: &Lock, status: &DistributedLockStatus) -> Option<Event> {
    let live: std::collections::HashSet<&str> =
        status.holders.iter().filter(|entry| entry.ended.is_none()).map(|entry| entry.uid.as_str()).collect();
    for entry in old.status.holders.iter().filter(|entry| entry.ended.is_none() && !live.contains(entry.uid.as_str())) {
        hold_ended(metrics, entry);
    }
    let mut new = status.history.iter().filter(|hold| !old.status.history.contains(hold));
    let broken = new.find(|hold| hold.outcome == Outcome::Broken)?;
    Some(Event::warning_on_lock(old, "Broken", format!("The hold of {} was ended by force.", broken.holder)))
}

fn halted(old: &Lock, status: &DistributedLockStatus) -> Option<Event> {
    let ready = status.ready().filter(|_| status.is_halted() && !old.status.is_halted())?;
    tracing::error!(detail = ready.message, "stopped the lock");
    Some(Event::warning_on_lock(old, &ready.reason, ready.message.clone()))
}

fn freeze_passed(old: &Lock, status: &DistributedLockStatus) -> Option<Event> {
    let mut passing = status
        .holders
        .iter()
        .filter(|it| it.reenters.is_none())
        .filter_map(|it| Some((it, it.freeze_override.as_ref()?)));
    let (entry, asked) = passing.find(|(entry, _)| old.status.entry(&entry.uid).is_none())?;
    let by = asked.by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
    let note = format!("{} was let past the freeze{by}: {}", entry.holder, asked.reason);
    tracing::warn!(detail = note, "a freeze was overridden");
    Some(Event::warning_on_lock(old, "FreezeOverridden", note))
}

fn freeze_changed(old: &Lock, status: &DistributedLockStatus) -> Option<Event> {
    let (reason, note) = match (old.status.frozen(), status.frozen()) {
        (before, Some(now)) if now.holds() && before.is_none_or(|it| it.message != now.message) => {
            ("Frozen", now.message.clone())
        }
        (Some(before), None) => ("Unfrozen", format!("The lock is open to grants again. Before: {}", before.message)),
        _ => return None,
    };
    tracing::info!(detail = note, "{}", reason.to_lowercase());
    Some(Event::news_on_lock(old, reason, note))
}
