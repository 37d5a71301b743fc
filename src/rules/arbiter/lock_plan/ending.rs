//! When a hold is asked to stop, when it has ended, and when its permit is free.

use std::{collections::BTreeMap, mem, time::Duration};

use super::{
    journal::{self, DETAILED_ENTRIES, short_revocation},
    plan::Plan,
};
use crate::{
    api::{End, Entry, Lock, MAX_DURATION, Outcome, PastHold, Recovery, Revocation, Span, reason},
    rules::{
        Now,
        arbiter::{
            admission::is_foreign_to,
            knowledge::Knowledge,
            known_claim::KnownClaim,
            known_claims::Fate,
            lifeline::{delay::Delay, job_hold, known_pod::KnownPod},
            newest, terms,
        },
        time::next_timer,
    },
};

const HISTORY: usize = 5;
/// A holder gets this long to start before the lock says that it has not.
const START_PATIENCE: Duration = Duration::from_secs(10);

/// The timers of one entry.
pub struct EntryTimers {
    /// The hold is revoked.
    max_hold: Option<Duration>,
    /// The lock says that its holder has not started.
    late_start: Option<Duration>,
    /// The lock says that its holder has not stopped.
    late_stop: Option<Duration>,
    /// An ended hold has kept its permit for `minHold`.
    min_hold: Option<Duration>,
    /// An unclean end has rested for `recoveryDelay`.
    rest: Option<Duration>,
}

impl EntryTimers {
    pub fn of(known: &Knowledge, lock: &Lock, entry: &Entry, now: Now) -> Self {
        let (age, end) = (known.lock.age(entry, now), entry.ended.as_ref());
        Self {
            max_hold: lock.spec.max_hold.as_ref().map(|most| age.after(most.get())),
            late_start: known.lifelines.pod_yet_to_start(entry).map(|pod| {
                // A Job's later Pods are younger than its hold.
                let pod_age = pod.since_creation().filter(|_| entry.job.is_some()).unwrap_or(age);
                age.after(START_PATIENCE).max(pod_age.after(START_PATIENCE))
            }),
            late_stop: known.lifelines.stopping_pods(entry).filter_map(|pod| pod.late_to_stop_at(now)).min(),
            min_hold: end.and(entry.min_hold.as_ref()).map(|least| age.after(least.get())),
            rest: end.and_then(|end| end.rest.as_ref()).map(|rest| known.lock.rest(entry, now).after(rest.get())),
        }
    }

    pub fn next(&self, now: Now) -> Option<Duration> {
        let Self { max_hold, late_start, late_stop, min_hold, rest } = *self;
        next_timer(now.mono, [max_hold, late_start, late_stop, min_hold, rest])
    }
}

pub fn plan(known: &Knowledge, lock: &Lock, plan: &mut Plan, now: Now) {
    let revocations = revocations(known, lock, plan, now);
    let status = &mut plan.status;
    let (mut room, mut ends) = (job_hold::room(&lock.status.holders), Vec::new());
    for mut entry in mem::take(&mut status.holders) {
        let fate = known.claims.fate(&entry.uid);
        let broken = lock.broken.contains(&entry.uid);
        if fate == Some(Fate::NeverHeld) {
            ends.extend(entry.reenters.is_some().then_some((entry, Outcome::Released)));
            continue;
        }
        let is_in_doubt = !broken && known.namespaces.is_in_doubt(lock, &entry, &known.claims);
        if entry.ended.is_none() {
            known.claims.last_version(&entry.uid).inspect(|claim| terms::keep_in_entry(claim, lock, &mut entry));
            let revoked = revocations.get(entry.hold());
            // A Job with no Pod and no claim would otherwise lose its hold with no sign of the revocation.
            let is_cut_short = revoked.is_some() && entry.job.as_ref().is_some_and(|job| job.closed.is_none());
            job_hold::plan(known, &mut entry, revoked.is_some(), &mut room, now);
            let outcome = fate.and_then(|fate| match broken {
                true => Some(Outcome::Broken),
                false => outcome(known, &entry, fate).filter(|_| !is_cut_short && !is_in_doubt),
            });
            entry.not_started = None;
            let Some(outcome) = outcome else {
                if let Some((reason, revocation)) = revoked.filter(|_| entry.revoked.is_none()) {
                    let has_room = status.holders.len() < DETAILED_ENTRIES;
                    entry.revoked = Some((*reason).to_owned());
                    entry.revocation = revocation.clone().filter(|_| has_room).map(Box::new);
                }
                if now.has_reached(EntryTimers::of(known, lock, &entry, now).late_start) {
                    let pod = known.lifelines.pod_yet_to_start(&entry);
                    entry.not_started = pod.and_then(KnownPod::why_not_started).map(Delay::in_brief);
                }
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
        // Another operator may have recorded a Pod while the claim of a Job was ended.
        Fate::Ended(outcome) if entry.job.is_none() => outcome,
        _ if may_still_work(known, entry) => Outcome::Expired,
        _ if is_broken(known, entry) => Outcome::Broken,
        _ => known.lifelines.outcome_after_deletion(entry)?,
    };
    Some(if outcome == Outcome::Released && entry.revoked.is_some() { Outcome::Revoked } else { outcome })
}

/// Whether someone other than its holder deleted a claim that lives by its TTL, and said so.
fn is_broken(known: &Knowledge, entry: &Entry) -> bool {
    (&entry.pod, &entry.job) == (&None, &None)
        && known.claims.last_version(&entry.uid).is_some_and(|it| it.broken.is_some())
}

/// Whether a claim that lives by its TTL went with its namespace, so that its holder may know nothing of it.
fn may_still_work(known: &Knowledge, entry: &Entry) -> bool {
    known.namespaces.took_claim(entry)
        && known.claims.fate(&entry.uid) == Some(Fate::Deleted)
        && (&entry.pod, &entry.job) == (&None, &None)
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

fn keeps_permit(known: &Knowledge, lock: &Lock, entry: &mut Entry, now: Now) -> bool {
    let (timers, took_claim) = (EntryTimers::of(known, lock, entry, now), known.namespaces.took_claim(entry));
    let Some(end) = &mut entry.ended else { return true };
    end.claim_lost |= end.awaiting_recovery && took_claim;
    end.awaiting_recovery &= end.claim_lost
        || (!known.claims.is_deleted(&entry.uid)
            && known.claims.get(&entry.uid).is_none_or(|it| terms::recovers_manually(it.claim(), lock)));
    end.awaiting_recovery || next_timer(now.mono, [timers.min_hold, timers.rest]).is_some()
}

/// The holds that must stop, with the reason and whoever asked. A hold and its re-entries are revoked together.
fn revocations<'a>(
    known: &Knowledge,
    lock: &'a Lock,
    plan: &mut Plan,
    now: Now,
) -> BTreeMap<&'a str, (&'a str, Option<Revocation>)> {
    let mut revocations = BTreeMap::new();
    for entry in &lock.status.holders {
        let holder = known.claims.get(&entry.uid);
        let asked = holder
            .map(|it| it.claim())
            .and_then(|claim| Some(short_revocation(claim.revoked_by.as_deref(), claim.spec.revoke.as_ref()?)));
        let asked = asked.or_else(|| asked_by_owner(known, lock, entry));
        let is_at_work = |holder: &&KnownClaim| entry.ended.is_none() && !holder.claim().is_over();
        let preempting = || newest::preempting(known, lock, holder.filter(is_at_work)?, now);
        let why = match &entry.revoked {
            Some(reason) => (reason.as_str(), entry.revocation.as_deref().cloned()),
            None if asked.is_some() => (reason::REVOKED, asked),
            None if known.key.is_lost(lock) => (reason::BACKEND_LOST, None),
            None if now.has_reached(EntryTimers::of(known, lock, entry, now).max_hold) => {
                (reason::MAX_HOLD_EXCEEDED, None)
            }
            None if let Some((newer, holder)) = preempting().zip(holder) => {
                plan.preempting.insert(newer.uid().to_owned());
                let why = format!("it {}", newest::lead(newer, holder));
                (reason::PREEMPTED, Some(short_revocation(Some(newer.claim().holder()), &why)))
            }
            None => continue,
        };
        revocations.entry(entry.hold()).or_insert(why);
    }
    revocations
}

/// What the lock itself says, since its owner may have no right to a claim in another namespace.
fn asked_by_owner(known: &Knowledge, lock: &Lock, entry: &Entry) -> Option<Revocation> {
    if lock.revoked.contains(&entry.uid) {
        let asked = lock.break_reason.as_ref().and_then(|it| it.about(&entry.uid));
        return Some(short_revocation(
            asked.and_then(|it| it.by.as_deref()),
            asked.map_or("by the lock's owner", |it| &it.reason),
        ));
    }
    let is_shut_out = entry.ended.is_none() && is_foreign_to(&known.id, Some(lock), &entry.namespace);
    is_shut_out.then(|| {
        short_revocation(None, &format!("namespace {} was taken off the lock's allowedNamespaces", entry.namespace))
    })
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
