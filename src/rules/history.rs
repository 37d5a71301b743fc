//! The history of a namespace: how a lock's journal is copied into it, and what leaves it for age or for room.

use std::{cmp::Reverse, time::Duration};

use jiff::Timestamp;

use super::time::CLOCK_TRUST;
use crate::api::{
    Bookmark, Claim, DayTally, FreezeRecord, HISTORY_REACH, HistoryPart, HoldRecord, Journal, Lock, LockPast,
    MAX_LISTED_HOLDS, Tally, reason, text,
};

/// The most JSON that the locks of one part may come to.
pub const PART_BYTES: usize = 64 * 1024;
/// To make room, a lock's holds are cut down to this many before any lock like it is dropped.
const HOLDS_SPARED: usize = 10;
const SECONDS_A_DAY: i64 = 86_400;

/// One version of a lock's journal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    /// The lock's object name.
    pub name: String,
    lock_name: Option<String>,
    /// Whether a person applied or edited the lock.
    pub applied: bool,
    journal: Journal,
}

impl Excerpt {
    /// `None` if the lock has noted nothing.
    pub fn of(lock: &Lock) -> Option<Self> {
        Some(Self::with(lock, Journal::clone(lock.status.journal.as_ref()?)))
    }

    /// For a lock that was deleted at this time. That ended its freeze and, if it was by force, its holds.
    pub fn of_deleted(lock: &Lock, at: Timestamp) -> Self {
        let noted = lock.status.journal.as_deref().cloned();
        let mut journal = noted.unwrap_or_else(|| Journal::new(lock.meta.version, at));
        journal.freezes.iter_mut().for_each(|freeze| _ = freeze.ended_at.get_or_insert(at));
        lock.status.running().for_each(|entry| journal.add(HoldRecord::of(entry, reason::LOCK_LOST, at)));
        Self::with(lock, journal)
    }

    /// For a lock that was found gone at this time, and whose deletion nobody saw. It ends a freeze.
    pub fn of_vanished(past: &LockPast, at: Timestamp) -> Self {
        Self { name: past.name.clone(), lock_name: None, applied: past.applied, journal: Journal::new(0, at) }
    }

    fn with(lock: &Lock, journal: Journal) -> Self {
        let (name, lock_name) = (lock.meta.name.clone(), lock.status.lock_name.clone());
        Self { name, lock_name, applied: !lock.disposable, journal }
    }

    /// Takes a later version of the same journal, and keeps the holds that this has dropped. Any other is given back.
    pub fn follow(&mut self, mut later: Self) -> Option<Self> {
        if later.journal.began != self.journal.began {
            return Some(later);
        }
        let new = usize::try_from(later.journal.listed.checked_sub(self.journal.listed)?).ok()?;
        if let Some(known) = later.journal.holds.len().checked_sub(new) {
            self.journal.holds.extend(later.journal.holds.drain(known..));
            keep_last(&mut self.journal.holds, MAX_LISTED_HOLDS);
            later.journal.holds = std::mem::take(&mut self.journal.holds);
        }
        *self = later;
        None
    }
}

/// Holds of one lock name that ended before a lock listed them, and so are in no journal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShortHolds {
    /// The lock's object name.
    pub name: String,
    lock_name: Option<String>,
    tally: Tally,
    last_token: u64,
    last_end: Timestamp,
}

impl ShortHolds {
    /// For a claim that was granted ahead, and deleted at this time.
    pub fn of(claim: &Claim, at: Timestamp) -> Option<Self> {
        let (name, hold) = (claim.lock_name(), HoldRecord::of(&claim.entry_to_catch_up()?, reason::RELEASED, at));
        let lock_name = Some(claim.spec.lock.clone()).filter(|text| *text != name);
        Some(Self { name, lock_name, tally: hold.tally(), last_token: hold.token, last_end: at })
    }

    /// Adds later ones of the same name.
    pub fn add(&mut self, later: Self) {
        *self = Self { tally: self.tally.plus(later.tally), ..later };
    }
}

impl HistoryPart {
    /// Adds what it lacks of the journal. Copying one twice, or an older version, changes nothing.
    pub fn copy(&mut self, excerpt: &Excerpt) {
        self.past_of(&excerpt.name).copy(excerpt);
    }

    /// Counts them, unless they are counted already.
    pub fn count(&mut self, holds: &ShortHolds) {
        let past = self.past_of(&holds.name);
        // After a move from a cluster with higher tokens, only the time tells that they are new.
        if past.counted_token < Some(holds.last_token) || past.copied.changed_at < before(holds.last_end, CLOCK_TRUST) {
            past.counted_token = Some(holds.last_token);
            past.count(holds.tally, holds.last_end);
            past.lock_name = past.lock_name.take().or_else(|| holds.lock_name.clone());
            past.copied.changed_at = past.copied.changed_at.max(holds.last_end);
        }
    }

    fn past_of(&mut self, name: &str) -> &mut LockPast {
        let place = self.locks.iter().position(|past| past.name == name).unwrap_or_else(|| {
            self.locks.push(LockPast { name: name.to_owned(), ..LockPast::default() });
            self.locks.len() - 1
        });
        &mut self.locks[place]
    }

    /// Drops what ended before this time.
    pub fn keep_since(&mut self, start: Timestamp) {
        for past in &mut self.locks {
            past.holds.retain(|hold| hold.ended_at >= start);
            past.counted.retain(|day| day.last >= start);
            past.freezes.retain(|freeze| freeze.ended_at.is_none_or(|end| end >= start));
        }
        self.locks.retain(|past| !(past.holds.is_empty() && past.counted.is_empty() && past.freezes.is_empty()));
        self.dropped_until.take_if(|until| *until < start);
    }

    /// Drops what is too old, and then what matters least until the rest fits in [`PART_BYTES`].
    pub fn tidy(&mut self, now: Timestamp) {
        self.keep_since(before(now, HISTORY_REACH));
        let mut size: usize = self.locks.iter().map(LockPast::bytes).sum();
        while size > PART_BYTES {
            let least = self.locks.iter().map(LockPast::weight).min();
            let lightest = || self.locks.iter().enumerate().filter(|(_, past)| Some(past.weight()) == least);
            let longest = lightest().filter(|(_, past)| past.holds.len() > HOLDS_SPARED);
            let longest = longest.max_by_key(|(place, past)| (past.holds.len(), Reverse(*place)));
            let oldest = || lightest().min_by_key(|(_, past)| past.copied.changed_at);
            let Some((place, _)) = longest.or_else(oldest) else { break };
            let past = &mut self.locks[place];
            size -= past.bytes();
            let until = if past.holds.len() > HOLDS_SPARED {
                let until = past.holds[0].ended_at;
                past.list_at_most(past.holds.len() - 1);
                size += past.bytes();
                until
            } else {
                self.locks.remove(place).copied.changed_at
            };
            self.dropped_until = self.dropped_until.max(Some(until));
        }
    }
}

impl LockPast {
    /// The holds that are only counted.
    pub fn unlisted(&self) -> Tally {
        self.counted.iter().fold(Tally::default(), |sum, day| sum.plus(day.tally))
    }

    /// All its holds.
    pub fn totals(&self) -> Tally {
        self.unlisted().plus(sum_of(&self.holds))
    }

    fn copy(&mut self, Excerpt { lock_name, applied, journal, .. }: &Excerpt) {
        let is_same = journal.began == self.copied.began;
        let copied = if is_same { self.copied.clone() } else { Bookmark::default() };
        // After a move to another cluster, a newer journal may have begun at a lower version.
        let is_earlier = journal.began < self.copied.began && journal.changed_at <= self.copied.changed_at;
        if is_earlier || journal.totals.holds < copied.totals.holds {
            return;
        }
        let new = usize::try_from(journal.listed.saturating_sub(copied.listed)).unwrap_or(usize::MAX);
        let new = &journal.holds[journal.holds.len().saturating_sub(new)..];
        self.count(journal.totals.minus(copied.totals).minus(sum_of(new)), journal.changed_at);
        self.holds.extend_from_slice(new);
        self.list_at_most(MAX_LISTED_HOLDS);
        self.copy_freezes(journal, is_same);
        (self.lock_name, self.applied) = (lock_name.clone().or(self.lock_name.take()), *applied);
        let changed_at = journal.changed_at.max(copied.changed_at);
        self.copied = Bookmark { began: journal.began, changed_at, listed: journal.listed, totals: journal.totals };
    }

    fn copy_freezes(&mut self, journal: &Journal, is_same_journal: bool) {
        for freeze in &journal.freezes {
            match self.freezes.iter_mut().find(|old| (old.frozen_at, &old.reason) == (freeze.frozen_at, &freeze.reason))
            {
                Some(old) => old.ended_at = old.ended_at.or(freeze.ended_at),
                None => self.freezes.push(freeze.clone()),
            }
        }
        // Its lock was deleted, or its status overwritten, while no operator looked.
        let is_lost = |frozen_at| !is_same_journal && journal.freezes.iter().all(|it| it.frozen_at != frozen_at);
        for lost in self.freezes.iter_mut().filter(|freeze| is_lost(freeze.frozen_at)) {
            lost.ended_at.get_or_insert(journal.changed_at);
        }
        self.freezes.sort_by_key(|freeze| freeze.frozen_at);
        FreezeRecord::keep_last(&mut self.freezes);
    }

    fn list_at_most(&mut self, most: usize) {
        keep_last(&mut self.holds, most).iter().for_each(|hold| self.count(hold.tally(), hold.ended_at));
    }

    fn count(&mut self, tally: Tally, at: Timestamp) {
        let day_of = |time: Timestamp| time.as_second().div_euclid(SECONDS_A_DAY);
        match self.counted.iter_mut().find(|day| day_of(day.last) == day_of(at)) {
            _ if tally.holds == 0 => {}
            Some(day) => *day = DayTally { last: day.last.max(at), tally: day.tally.plus(tally) },
            None => self.counted.push(DayTally { last: at, tally }),
        }
    }

    /// The lightest is dropped first. So names that are used once cannot push out a lock that people rely on.
    fn weight(&self) -> (bool, bool, bool) {
        let is_reused = self.holds.len() as u64 + self.unlisted().holds > 1;
        (self.applied, is_reused, self.holds.iter().any(|hold| hold.is_unusual() || hold.freeze_override.is_some()))
    }

    fn bytes(&self) -> usize {
        text::stored_bytes(&serde_json::to_string(self).expect("it is plain data")) + ",".len()
    }
}

/// `length` before `time`.
pub fn before(time: Timestamp, length: Duration) -> Timestamp {
    time.saturating_sub(length).unwrap_or(time)
}

fn sum_of(holds: &[HoldRecord]) -> Tally {
    holds.iter().map(HoldRecord::tally).fold(Tally::default(), Tally::plus)
}

/// Gives the ones that it removed.
fn keep_last<T>(all: &mut Vec<T>, most: usize) -> Vec<T> {
    all.drain(..all.len().saturating_sub(most)).collect()
}
