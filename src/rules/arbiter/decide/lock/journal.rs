//! What the lock notes for the history, in the writes that end a hold or begin or end a freeze.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    api::{
        Claim, DistributedLockStatus, Entry, FreezeRecord, HoldRecord, Journal, Lock, Outcome, Revocation, reason, text,
    },
    rules::{
        Now,
        arbiter::{
            decide::{Plan, View, freeze},
            known::{Knowledge, KnownClaim},
        },
    },
};

/// Only this many entries keep a note, a revocation and a long holder, so that 1,000 still fit in one object.
pub const DETAILED_ENTRIES: usize = 200;
/// Enough for a Pod's name and a user's.
const SHORT_HOLDER_BYTES: usize = 80;
/// 50 records with the longest texts must fit in one part of the history.
const TEXT_BYTES: usize = 200;
const BY_BYTES: usize = 100;
/// The operator has long copied what is older.
const RECORDS_KEPT: Duration = Duration::from_secs(60);
/// After this long with no change the journal begins anew, so that its totals are never from another week.
const QUIET: Duration = Duration::from_secs(300);

pub fn short_note(claim: &Claim) -> Option<String> {
    claim.spec.note.as_deref().filter(|note| !note.is_empty()).map(|note| text::brief(note, TEXT_BYTES))
}

/// A new entry, as it is kept behind this many others.
pub fn as_brief_as_needed(entry: Entry, others: usize) -> Entry {
    if others < DETAILED_ENTRIES {
        return entry;
    }
    Entry { holder: text::brief(&entry.holder, SHORT_HOLDER_BYTES), note: None, ..entry }
}

pub fn short_revocation(by: Option<&str>, reason: &str) -> Revocation {
    Revocation { by: by.map(|by| text::brief(by, BY_BYTES)), reason: text::brief(reason, TEXT_BYTES) }
}

/// The creation time has whole seconds, and an operator's own timer knows nothing from before it started.
pub fn waited_ms(waiter: &KnownClaim, now: Now) -> u64 {
    let by_wall_clock = age(waiter.claim().meta.created, now).saturating_sub(Duration::from_secs(1));
    waiter.since_creation.elapsed(now).max(by_wall_clock).as_millis().try_into().unwrap_or(u64::MAX)
}

pub fn ms_since(time: Timestamp, now: Now) -> u64 {
    age(time, now).as_millis().try_into().unwrap_or(u64::MAX)
}

/// A hold and its re-entries get one record, when the last of them ends. It has the first unusual end among them.
pub fn note_ends(
    known: &Knowledge,
    lock: &Lock,
    status: &mut DistributedLockStatus,
    ends: &[(Entry, Outcome)],
    now: Now,
) {
    let mut records: Vec<(&str, HoldRecord)> = Vec::new();
    for (entry, outcome) in ends {
        let own = record(known, lock, entry, *outcome, now);
        match records.iter_mut().find(|(hold, _)| *hold == entry.hold()) {
            Some((_, first)) if first.is_unusual() => {}
            Some((_, first)) => (first.outcome, first.by, first.reason) = (own.outcome, own.by, own.reason),
            None => records.push((entry.hold(), own)),
        }
    }
    for (hold, record) in records {
        match status.holders.iter_mut().enumerate().find(|(_, entry)| entry.ended.is_none() && entry.hold() == hold) {
            Some((place, heir)) if record.is_unusual() && heir.part_ended.is_none() => {
                let cause = record.reason.filter(|_| place < DETAILED_ENTRIES);
                let cause = cause.map(|reason| Box::new(Revocation { by: record.by, reason }));
                (heir.part_ended, heir.revocation) = (Some(record.outcome), cause.or(heir.revocation.take()));
            }
            Some(_) => {}
            None => open(lock, status, now).add(record),
        }
    }
}

/// Ends the records of the freezes that are over or were changed, and begins one for each new freeze.
pub fn note_freezes(View { lock, now, .. }: View<'_>, Plan { status, .. }: &mut Plan) {
    let standing = freeze::standing(lock, now).map(|freeze| {
        let Revocation { by, reason } = short_revocation(freeze.by.as_deref(), &freeze.reason);
        FreezeRecord { reason, by, until: freeze.until, frozen_at: now.wall, ended_at: None }
    });
    let standing: Vec<FreezeRecord> = standing.collect();
    let runs_in = |records: &[FreezeRecord], it: &FreezeRecord| {
        records.iter().any(|other| *other == FreezeRecord { frozen_at: other.frozen_at, ..it.clone() })
    };
    let is_over = |record: &FreezeRecord| record.ended_at.is_none() && !runs_in(&standing, record);
    let noted = status.journal.as_ref().map_or(&[][..], |journal| &journal.freezes);
    let new: Vec<FreezeRecord> = standing.iter().filter(|it| !runs_in(noted, it)).cloned().collect();
    if new.is_empty() && !noted.iter().any(is_over) {
        return;
    }
    let freezes = &mut open(lock, status, now).freezes;
    for record in freezes.iter_mut().filter(|record| is_over(record)) {
        record.ended_at = Some(record.until.map_or(now.wall, |until| until.min(now.wall)));
    }
    freezes.extend(new);
    FreezeRecord::keep_last(freezes);
}

/// The journal, ready for a change.
fn open<'a>(lock: &Lock, status: &'a mut DistributedLockStatus, now: Now) -> &'a mut Journal {
    let quiet = status.journal.take_if(|journal| age(journal.changed_at, now) > QUIET);
    let journal = status.journal.get_or_insert_with(|| {
        let running = quiet.into_iter().flat_map(|old| old.freezes).filter(|freeze| freeze.ended_at.is_none());
        Box::new(Journal { freezes: running.collect(), ..Journal::new(lock.meta.version, now.wall) })
    });
    journal.changed_at = now.wall;
    let old = journal.holds.iter().take_while(|hold| age(hold.ended_at, now) > RECORDS_KEPT).count();
    journal.holds.drain(..old);
    journal
}

fn record(known: &Knowledge, lock: &Lock, entry: &Entry, outcome: Outcome, now: Now) -> HoldRecord {
    let last = known.claims.last_version(&entry.uid);
    let given = |why: fn(&Claim) -> Option<&str>| Some(short_revocation(last?.revoked_by.as_deref(), why(last?)?));
    let (abandoned, revoked) = (given(|it| it.spec.abandon.as_deref()), given(|it| it.spec.revoke.as_deref()));
    let forced =
        lock.break_reason.as_ref().filter(|_| lock.broken.contains(&entry.uid)).and_then(|it| it.about(&entry.uid));
    let how = match (outcome, &entry.revoked) {
        (Outcome::Expired, _) if abandoned.is_some() => reason::ABANDONED.to_owned(),
        (Outcome::Revoked, Some(why)) => why.clone(),
        // It was revoked and deleted between two looks.
        (Outcome::Released, _) if revoked.is_some() => reason::REVOKED.to_owned(),
        _ => format!("{outcome:?}"),
    };
    let how =
        entry.part_ended.clone().filter(|_| matches!(outcome, Outcome::Released | Outcome::Revoked)).unwrap_or(how);
    let forced = forced.map(|it| short_revocation(it.by.as_deref(), &it.reason));
    let forced = forced.or_else(|| given(|it| it.broken.as_deref())).filter(|_| outcome == Outcome::Broken);
    let cause = forced.or(entry.revocation.as_deref().cloned()).or(revoked).or(abandoned);
    HoldRecord {
        note: entry.note.clone().or_else(|| short_note(last?)),
        by: cause.as_ref().and_then(|cause| cause.by.clone()),
        reason: cause.map(|cause| cause.reason),
        ..HoldRecord::of(entry, &how, now.wall)
    }
}

fn age(since: Timestamp, now: Now) -> Duration {
    now.wall.duration_since(since).try_into().unwrap_or_default()
}
