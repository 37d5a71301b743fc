//! What a lock's backend key needs next, how long it must last, and which promises it does not cover yet.
//!
//! A value is recorded on the lock, then taken, and only then is anything granted. It is retired on the lock, then
//! deleted, and only then forgotten. No value is used twice. `lock/key_record.rs` keeps that record.

use std::time::Duration;

use super::terms;
use crate::{
    api::{BackendKey, ClaimPhase, Entry, Lock, Span},
    rules::{
        Now, Request, Settings,
        arbiter::known::{Call, Coverage, Knowledge, KnownClaim, KnownClaims, Lifeline, State},
        timing::{BETWEEN_KEY_CHECKS, KEY_MARGIN},
    },
};

#[expect(clippy::large_enum_variant, reason = "it is matched at once, never stored")]
pub enum KeyStep {
    Send(Call, Request),
    ReadLock,
}

/// The value on the lock, if this operator has its backend.
pub fn recorded<'a>(lock: Option<&'a Lock>, settings: &Settings) -> Option<&'a BackendKey> {
    lock?.status.backend_key.as_ref().filter(|key| settings.has_backend(&key.backend))
}

pub fn next_step(known: &Knowledge, now: Now) -> Option<KeyStep> {
    let (Knowledge { claims, settings, .. }, lock) = (known, known.stored_lock());
    let (recorded, call) = (recorded(lock, settings), |call, request| Some(KeyStep::Send(call, request)));
    if let Some(stray) = known.key.stray(recorded) {
        return call(Call::Release, Request::ReleaseKey(stray.clone()));
    }
    let (lock, key) = (lock?, recorded?.clone());
    let is_due = now.has_reached(known.key.next_call_at());
    match known.key.state_of(&key).clone() {
        State::Released if key.retired => None,
        _ if key.retired => call(Call::Release, Request::ReleaseKey(key)),
        State::Taken { .. } if lock.status.holders.is_empty() => is_due.then_some(KeyStep::ReadLock),
        State::Taken { .. } if is_due => call(Call::TideOver, Request::ExtendKey { key, lease: Some(KEY_MARGIN) }),
        State::Taken { .. } => Some(KeyStep::ReadLock),
        State::Owned => {
            let holders = lock.status.holders.iter().filter_map(|entry| claims.get(&entry.uid));
            let news: Vec<_> = holders.filter_map(|it| Some((it.uid().to_owned(), uncovered(it, lock)?))).collect();
            if news.is_empty() && !is_due {
                return None;
            }
            call(Call::Extend(news), Request::ExtendKey { key, lease: lease(lock, claims) })
        }
        State::Suspect(occupant) if let Some(writer) = settings.writer_of(&occupant.value) => {
            call(Call::CheckOccupant(occupant), Request::ReadKeyWriter(writer))
        }
        State::Occupied { occupant, checked_at }
            if now.mono >= checked_at + BETWEEN_KEY_CHECKS
                && let Some(writer) = settings.writer_of(&occupant.value) =>
        {
            call(Call::CheckOccupant(occupant), Request::ReadKeyWriter(writer))
        }
        State::LeftBehind(value) => call(Call::Clear(value.clone()), Request::ReleaseKey(BackendKey { value, ..key })),
        _ if is_due => {
            let with_holders = !lock.status.holders.is_empty();
            call(Call::Take { with_holders }, Request::TakeKey { key, lease: KEY_MARGIN })
        }
        _ => None,
    }
}

/// The lease that covers every entry of the lock. `None` is for ever.
fn lease(lock: &Lock, claims: &KnownClaims) -> Option<Duration> {
    let mut promises = lock.status.holders.iter().map(|entry| promise(entry, lock, claims));
    Some(promises.try_fold(Duration::ZERO, |longest, promise| Some(longest.max(promise?)))? + KEY_MARGIN)
}

/// How long from now this entry could keep its permit with no further word. `None` is for ever.
fn promise(entry: &Entry, lock: &Lock, claims: &KnownClaims) -> Option<Duration> {
    let length = |span: Option<&Span>| span.map_or(Duration::ZERO, Span::get);
    let held = match (&entry.ended, claims.get(&entry.uid).map(KnownClaim::claim)) {
        (Some(end), _) if end.awaiting_recovery => return None,
        (Some(end), _) => length(end.rest.as_ref()),
        _ if Lifeline::outliving_claim(entry).is_some() => return None,
        (None, Some(claim)) if terms::recovers_manually(claim, lock) => return None,
        (None, Some(claim)) => terms::ttl_wanted(claim, Some(lock)).get()? + lock.spec.recovery_delay.get(),
        (None, None) => Duration::ZERO,
    };
    Some(held.max(length(entry.min_hold.as_ref())))
}

/// What an extension sent now would newly cover for this claim: its generation, or a longer TTL.
pub fn uncovered(known: &KnownClaim, lock: &Lock) -> Option<Coverage> {
    let claim = known.claim();
    let (ttl, generation) = (terms::ttl_wanted(claim, Some(lock)), claim.meta.generation);
    let confirmed = claim.status.confirmed_generation.filter(|_| claim.status.ttl.as_ref() == Some(&ttl));
    let is_covered = known.generation_covered_for(&ttl).max(confirmed) >= Some(generation);
    let counts = !claim.is_over() && claim.status.phase != Some(ClaimPhase::Revoked);
    (counts && !is_covered).then_some(Coverage { generation, ttl })
}
