//! Newest wins: whom a claim with `supersede` puts out of the queue, and whom `preempt` revokes.
//!
//! Of two claims with a `sequence` the higher is the newer, and of any other two the later. A claim is granted only
//! once no older one of its group is queued. Leaving the queue is for good, so no operator can grant an older claim
//! after a newer one, however soon the newer is gone and forgotten. `sequence.rs` stops a lower number that comes later.

use super::{
    admission::{awaits_lookup, is_candidate, never_fits},
    freeze, sequence,
};
use crate::{
    api::{HOLDER_BYTES, Lock, reason, text},
    rules::{
        Now, Why,
        arbiter::known::{Knowledge, KnownClaim, group_of},
    },
};

/// Why a waiter must make way, or a holder whose run has yet to get its other locks.
pub fn superseded(known: &Knowledge, older: &KnownClaim, now: Now) -> Option<Why> {
    let mut later = waiters(known, known.claims.groups().later(older));
    let newer = higher(known, older, now)
        .or_else(|| later.find(|it| displaces(known, it, older, now) && higher(known, it, now).is_none()))?;
    Some(lost_to(newer, older))
}

pub fn is_newer(one: &KnownClaim, other: &KnownClaim) -> bool {
    numbers(one, other).map_or_else(|| one.place().arrival() > other.place().arrival(), |(new, old)| new > old)
        && group_of(one.claim()).is_some_and(|group| Some(group) == group_of(other.claim()))
}

pub fn lost_to(newer: &KnownClaim, older: &KnownClaim) -> Why {
    let (holder, name) = (text::brief(newer.claim().holder(), HOLDER_BYTES), &newer.claim().meta.name);
    Why::new(reason::SUPERSEDED, format!("Superseded by {holder} (claim {name}), which {}.", lead(newer, older)))
}

/// An older claim of its group that is still queued, and so must be refused or marked Held first.
pub fn older_waiter<'a>(known: &'a Knowledge, waiter: &KnownClaim) -> Option<&'a KnownClaim> {
    waiters(known, known.claims.groups().just_older(waiter)).next()
}

/// The waiter for whose sake this holder must stop. Nobody is stopped for one that could not take over.
pub fn preempting<'a>(known: &'a Knowledge, lock: &'a Lock, holder: &KnownClaim, now: Now) -> Option<&'a KnownClaim> {
    let can_take_over = |it: &&KnownClaim| {
        numbers(it, holder).is_none_or(|(new, old)| new > old)
            && will_stay(known, it)
            && higher(known, it, now).is_none_or(|_| numbers(it, holder).is_some())
            && never_fits(it.claim(), lock).is_none()
    };
    let newer = match freeze::is_frozen(lock, now) {
        true => freeze::overriding(known, lock).filter(|it| is_preempting_after(it, holder)).find(can_take_over),
        false => waiters(known, known.claims.groups().preempting_after(holder)).find(can_take_over),
    };
    newer.filter(|_| lock.unknown_field.is_none())
}

fn is_preempting_after(waiter: &KnownClaim, holder: &KnownClaim) -> bool {
    let group = group_of(waiter.claim()).filter(|_| waiter.claim().spec.preempt);
    group.is_some() && group == group_of(holder.claim()) && waiter.place().arrival() > holder.place().arrival()
}

/// What makes one the newer, after "which" or "it".
pub fn lead(newer: &KnownClaim, older: &KnownClaim) -> String {
    let group = text::printable(newer.claim().spec.supersede.as_deref().unwrap_or_default());
    match numbers(newer, older) {
        Some((new, old)) => format!("has the number {new} against {old} in the group \"{group}\""),
        None => format!("came later in the group \"{group}\""),
    }
}

fn numbers(one: &KnownClaim, other: &KnownClaim) -> Option<(u64, u64)> {
    one.claim().spec.sequence.zip(other.claim().spec.sequence)
}

/// A claim that has lost to a higher number takes nobody's place, or three could put each other out.
fn higher<'a>(known: &'a Knowledge, older: &KnownClaim, now: Now) -> Option<&'a KnownClaim> {
    waiters(known, known.claims.groups().higher(older)).find(|it| displaces(known, it, older, now))
}

/// A hotfix does not make way for a claim that the freeze holds back.
fn displaces(known: &Knowledge, newer: &KnownClaim, older: &KnownClaim, now: Now) -> bool {
    let is_passed = |lock: &Lock| {
        freeze::holds_back(lock, newer.uid(), now)
            && (lock.overrides.contains_key(older.uid()) || older.claim().spec.override_freeze.is_some())
    };
    will_stay(known, newer) && !known.stored_lock().is_some_and(is_passed)
}

/// A newer claim that is itself to be refused takes nobody's place.
fn will_stay(known: &Knowledge, waiter: &KnownClaim) -> bool {
    is_candidate(known, waiter.claim()) && !awaits_lookup(waiter) && sequence::failure(waiter).is_none()
}

fn waiters<'a>(known: &'a Knowledge, uids: impl Iterator<Item = &'a str>) -> impl Iterator<Item = &'a KnownClaim> {
    uids.filter_map(|uid| known.claims.get(uid))
}
