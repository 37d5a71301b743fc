//! When a hold has ended, and when its permit is free.

use std::{mem, time::Duration};

use super::{journal, revoking};
use crate::{
    api::{End, Entry, Lock, MAX_DURATION, Outcome, PastHold, Recovery, Span},
    rules::{
        Now,
        arbiter::{
            decide::{
                Plan, View,
                lifeline::{self, JobHolds, lateness},
                terms,
            },
            known::{Fate, Knowledge},
        },
        time::next_timer,
    },
};

const HISTORY: usize = 5;

/// Drops the entries whose permits are free, and notes in the others what must stop or has ended.
pub fn end_holds(view @ View { known, lock, now, .. }: View<'_>, plan: &mut Plan) {
    let revocations = revoking::revocations(view, plan);
    let (status, mut lifelines, mut ends) = (&mut plan.status, JobHolds::of(lock), Vec::new());
    for mut entry in mem::take(&mut status.holders) {
        let fate = known.claims.fate(&entry.uid);
        let broken = lock.broken.contains(&entry.uid);
        if fate == Some(Fate::NeverHeld) {
            ends.extend(entry.reenters.is_some().then_some((entry, Outcome::Released)));
            continue;
        }
        let is_in_doubt = !broken && known.is_deletion_in_doubt(&entry);
        if entry.ended.is_none() {
            known.claims.last_version(&entry.uid).inspect(|claim| terms::keep_in_entry(claim, lock, &mut entry));
            let revoked = revocations.get(entry.hold());
            let may_end = lifelines.update(known, &mut entry, revoked.is_some(), now) && !is_in_doubt;
            let outcome = fate.and_then(|fate| match broken {
                true => Some(Outcome::Broken),
                false => outcome(known, &entry, fate).filter(|_| may_end),
            });
            entry.not_started = None;
            let Some(outcome) = outcome else {
                if let Some((reason, revocation)) = revoked.filter(|_| entry.revoked.is_none()) {
                    let has_room = status.holders.len() < journal::DETAILED_ENTRIES;
                    entry.revoked = Some((*reason).to_owned());
                    entry.revocation = revocation.clone().filter(|_| has_room).map(Box::new);
                }
                entry.not_started = lateness::why_not_started(known, &entry, now);
                status.holders.push(entry);
                continue;
            };
            status.history.insert(0, past_hold(&entry, outcome, now));
            status.history.truncate(HISTORY);
            ends.push((entry.clone(), outcome));
            entry.ended = Some(end(known, lock, &entry, outcome, now));
        }
        if !broken && (is_in_doubt || keeps_permit(known, lock, &mut entry, now)) {
            status.holders.push(entry);
        }
    }
    journal::note_ends(known, lock, status, &ends, now);
}

/// How the hold of a claim with this fate ended, or `None` while its lifeline keeps it.
fn outcome(known: &Knowledge, entry: &Entry, fate: Fate) -> Option<Outcome> {
    let outcome = match fate {
        Fate::Deleted if may_still_work(known, entry) => Outcome::Expired,
        Fate::Deleted if is_broken(known, entry) => Outcome::Broken,
        _ => lifeline::outcome(known, entry, fate)?,
    };
    Some(if outcome == Outcome::Released && entry.revoked.is_some() { Outcome::Revoked } else { outcome })
}

/// Whether someone other than its holder deleted a claim that lives by its TTL, and said so.
fn is_broken(known: &Knowledge, entry: &Entry) -> bool {
    entry.lives_by_ttl() && known.claims.last_version(&entry.uid).is_some_and(|it| it.broken.is_some())
}

/// Whether a claim that lives by its TTL went with its namespace, so that its holder may know nothing of it.
fn may_still_work(known: &Knowledge, entry: &Entry) -> bool {
    known.namespaces.took_claim(entry)
        && known.claims.fate(&entry.uid) == Some(Fate::Deleted)
        && entry.lives_by_ttl()
        && known.claims.last_version(&entry.uid).is_none_or(|claim| !claim.spec.done)
}

fn end(known: &Knowledge, lock: &Lock, entry: &Entry, outcome: Outcome, now: Now) -> End {
    let mut end = End { outcome, at: now.wall, rest: None, awaiting_recovery: false, claim_lost: false };
    if !outcome.is_unclean() {
        return end;
    }
    let (delay, claim) = (&lock.spec.recovery_delay, known.claims.last_version(&entry.uid));
    let mut rest = delay.get();
    end.awaiting_recovery = !known.namespaces.took_claim(entry)
        || lock.spec.recovery == Recovery::Manual
        || entry.recovery == Some(Recovery::Manual);
    if may_still_work(known, entry) {
        match entry.ttl.as_ref().unwrap_or(&lock.spec.ttl).get() {
            Some(ttl) => rest += ttl,
            None => end.awaiting_recovery = true,
        }
    } else if let Some(longest) = claim.and_then(terms::longest_rest_if_untaken) {
        (rest, end.awaiting_recovery) = (rest.min(longest), false);
    }
    let as_typed = Some(delay.clone()).filter(|delay| delay.get() == rest);
    end.rest = as_typed.or_else(|| Span::try_from(rest.min(MAX_DURATION)).ok()).filter(|_| !rest.is_zero());
    end
}

/// When an ended hold has kept its permit for `minHold`, and when it has rested for `recoveryDelay`.
pub fn rests(known: &Knowledge, entry: &Entry, now: Now) -> [Option<Duration>; 2] {
    let Some(end) = &entry.ended else { return [None; 2] };
    let (age, rest) = (known.lock.age(entry, now), known.lock.rest(entry, now));
    [entry.min_hold.as_ref().map(|it| age.after(it.get())), end.rest.as_ref().map(|it| rest.after(it.get()))]
}

fn keeps_permit(known: &Knowledge, lock: &Lock, entry: &mut Entry, now: Now) -> bool {
    let (timers, took_claim) = (rests(known, entry, now), known.namespaces.took_claim(entry));
    let Some(end) = &mut entry.ended else { return true };
    end.claim_lost |= end.awaiting_recovery && took_claim;
    end.awaiting_recovery &= end.claim_lost
        || (!known.claims.is_deleted(&entry.uid)
            && known.claims.get(&entry.uid).is_none_or(|it| terms::recovers_manually(it.claim(), lock)));
    end.awaiting_recovery || next_timer(now.mono, timers).is_some()
}

fn past_hold(entry: &Entry, outcome: Outcome, now: Now) -> PastHold {
    PastHold {
        claim: entry.claim.clone(),
        holder: entry.holder.clone(),
        token: entry.token,
        acquired_at: entry.acquired_at,
        ended_at: now.wall,
        outcome,
    }
}
