//! The next step for a claim that has a permit: marking it Held, confirming its renewals, revoking or expiring it.

use super::{
    acknowledgement,
    case::{Case, Step},
    waiting,
};
use crate::{
    api::{ClaimPhase, Condition, Deadline, Entry, LockClaimStatus, Ttl, reason, text},
    rules::{
        Why,
        arbiter::{
            decide::{admission::not_understood, key, lifeline, once},
            known::{Ending, Lifeline},
        },
        time::{CLOCK_TRUST, wall_after},
    },
};

/// For a claim that the lock has an entry for, and that is not marked Held yet.
pub fn hand_over(case: &Case<'_>, entry: &Entry) -> Step {
    let claim = case.claim();
    if let Some(why) =
        revocation(case, Some(entry)).or_else(|| not_understood(claim)).or_else(|| once::done_too_soon(claim))
    {
        return case.mark(ClaimPhase::Refused, why);
    }
    let confirmed = case.subject.generation_covered_for(&case.ttl_wanted());
    if has_backend(case) && confirmed.is_none() {
        return waiting::wait_for_key(case);
    }
    let why = Why::new(reason::GRANTED, Lifeline::of_claim(claim).grant_message());
    let mut status = LockClaimStatus {
        token: Some(entry.token),
        slot: Some(entry.slot),
        item: entry.item.clone(),
        item_data: case.known.lock.data_of(entry),
        acquired_at: Some(entry.acquired_at),
        confirmed_generation: confirmed.filter(|_| has_backend(case)),
        ..case.status(ClaimPhase::Held, why)
    };
    status.conditions.extend(acknowledgement::request(case, entry));
    record_deadline(case, &mut status);
    case.write(status)
}

/// For a Held or Revoked claim.
pub fn keep(case: &Case<'_>, entry: Option<&Entry>) -> Step {
    let claim = case.claim();
    let is_revoked = claim.status.phase == Some(ClaimPhase::Revoked);
    if case.has_run_out(case.timers.expiry) && claim.awaits_acknowledgement() {
        return acknowledgement::take_back(case, acknowledgement::lapsed());
    }
    if case.has_run_out(case.timers.expiry) {
        let ttl = case.ttl_in_force();
        let message = match is_revoked {
            true => format!("Revoked ({}), and not released within its TTL of {ttl}.", claim.status.reason()),
            false => format!("Not renewed or released within its TTL of {ttl}. The lock is lost."),
        };
        return case.mark(ClaimPhase::Expired, Why::new(reason::TTL_EXPIRED, message));
    }
    if is_revoked {
        let is_lost = entry.is_none() && !case.known.lock.is_unreadable() && lifeline::asks_again(case.known, claim);
        let (phase, why) = Ending::GivenBack.record(claim);
        return if is_lost { case.once_lock_is_fresh(case.mark(phase, why)) } else { Step::Rest };
    }
    let write = |mut status: LockClaimStatus| {
        record_deadline(case, &mut status);
        case.write(status)
    };
    let step = match revocation(case, entry) {
        Some(why) if claim.awaits_acknowledgement() => acknowledgement::take_back(case, why),
        Some(why) => write(case.status(ClaimPhase::Revoked, why)),
        None if entry.is_some() && awaits_extension(case) => Step::Rest,
        None => write(renewed_status(case)),
    };
    match step {
        write @ Step::Write(_) if entry.is_none() && !case.awaits_entry => case.once_lock_is_fresh(write),
        step => step,
    }
}

/// For a claim whose work is done. It neither expires nor is revoked while its key waits to be recorded.
pub fn finish(case: &Case<'_>, key: &str, entry: Option<&Entry>) -> Step {
    let shown = text::printable(key);
    let lock = case.known.stored_lock();
    if lock.is_some_and(|lock| once::is_recorded(case.known, case.claim(), lock)) {
        case.mark(ClaimPhase::Released, Why::new(reason::DONE, format!("\"{shown}\" is recorded as done.")))
    } else if entry.is_some()
        || lock.is_some_and(|it| it.is_unreadable() || once::record_of(case.claim(), it).is_some())
    {
        Step::Postpone
    } else {
        let message =
            format!("The lock was removed by force, so \"{shown}\" is not recorded, and its work may run again.");
        case.once_lock_is_fresh(case.mark(ClaimPhase::Released, Why::new(reason::LOCK_LOST, message)))
    }
}

fn has_backend(case: &Case<'_>) -> bool {
    case.known.stored_lock().is_some_and(|lock| lock.spec.backend.is_some())
}

/// A Held claim's status, with the renewals and the TTL that may count by now.
fn renewed_status(case: &Case<'_>) -> LockClaimStatus {
    let mut status = case.claim().status.clone();
    if !case.claim().is_unacknowledged() {
        status.conditions.retain(|condition| condition.kind != Condition::AWAITING_ACKNOWLEDGEMENT);
    }
    // A longer TTL applies to every renewal that was confirmed, so the key must cover it from the last of them.
    let covered = case.subject.generation_covered_for(&case.ttl_wanted());
    let key_covers_it = !has_backend(case) || (covered.is_some() && covered >= status.confirmed_generation);
    if key_covers_it {
        case.show_wanted_ttl(&mut status);
    }
    let covered = status.ttl.as_ref().and_then(|ttl| case.subject.generation_covered_for(ttl));
    // A holder that came before the lock's backend has counted every renewal so far, so the key must cover the last.
    let covered = covered.filter(|it| status.confirmed_generation.is_some() || *it == case.claim().meta.generation);
    status.confirmed_generation = status.confirmed_generation.max(covered);
    status
}

/// Whether an extension of the key is about to give a reason for a write. Then that one write serves both.
fn awaits_extension(case: &Case<'_>) -> bool {
    let is_uncovered = case.known.stored_lock().is_some_and(|lock| key::uncovered(case.subject, lock).is_some());
    let covered = case.subject.generation_covered_for(&case.ttl_in_force());
    case.known.key.is_ours() && is_uncovered && covered <= case.claim().status.confirmed_generation
}

fn revocation(case: &Case<'_>, entry: Option<&Entry>) -> Option<Why> {
    let asked = entry.and_then(|entry| entry.revocation.as_deref());
    let (reason, cause) = match (&case.claim().spec.revoke, entry.map(|entry| entry.revoked.as_deref())) {
        (Some(why), _) => (reason::REVOKED, format!("Revoked: {}.", text::brief(why, 1024))),
        (None, Some(None)) => return None,
        (None, None) if case.known.lock.is_unreadable() || case.awaits_entry => return None,
        (None, None) => (reason::LOCK_LOST, "The lock was removed by force.".to_owned()),
        (None, Some(Some(reason::MAX_HOLD_EXCEEDED))) => {
            (reason::MAX_HOLD_EXCEEDED, "Held for longer than the lock's maxHold.".to_owned())
        }
        (None, Some(Some(reason::PREEMPTED))) => {
            let newer = asked.and_then(|asked| asked.by.as_deref()).unwrap_or("a claim");
            (reason::PREEMPTED, format!("Preempted by {newer}, which is newer in its group."))
        }
        (None, Some(Some(reason::BACKEND_LOST))) => {
            (reason::BACKEND_LOST, "The backend key vanished, and someone else took it.".to_owned())
        }
        (None, Some(Some(_))) => {
            (reason::REVOKED, asked.map_or("Revoked.".to_owned(), |it| format!("Revoked: {}.", it.reason)))
        }
    };
    Some(Why::new(reason, format!("{cause} The holder must stop and release the lock.")))
}

/// Records when a long TTL ends, once for each generation.
fn record_deadline(case: &Case<'_>, status: &mut LockClaimStatus) {
    let (claim, now) = (case.claim(), case.now);
    let Some(ttl) = status.ttl.as_ref().and_then(Ttl::get).filter(|ttl| *ttl > CLOCK_TRUST) else { return };
    if status.deadline.is_none_or(|deadline| deadline.generation != claim.meta.generation) {
        let starts_now = claim.is_queued() && claim.spec.renew_time.is_none();
        let left = if starts_now { ttl } else { case.subject.since_renewal.after(ttl).saturating_sub(now.mono) };
        status.deadline = Some(Deadline { generation: claim.meta.generation, at: wall_after(now.wall, left) });
    }
}
