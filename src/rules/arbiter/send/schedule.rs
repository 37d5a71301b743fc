//! Which requests are under way, and when to look at each target again.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    time::Duration,
};

use crate::rules::{Request, Target};

/// A target is free, has one request in flight, or is paused.
///
/// Invariants:
/// - No target is both in flight and paused.
/// - A paused target has an alarm, which ends the pause.
/// - `alarms` and `alarm_of` hold the same pairs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Schedule {
    in_flight: BTreeSet<Target>,
    paused: BTreeSet<Target>,
    /// How often in a row each target's requests have failed.
    failures: BTreeMap<Target, u32>,
    alarm_of: BTreeMap<Target, Duration>,
    alarms: BTreeSet<(Duration, Target)>,
    /// The requests of the present poll.
    outbox: Vec<(Target, Request)>,
}

impl Schedule {
    pub fn is_free(&self, target: &Target) -> bool {
        !self.is_in_flight(target) && !self.is_paused(target)
    }

    /// Whether no answer is to come, and no request waits to be tried again.
    pub fn is_at_rest(&self) -> bool {
        self.in_flight.is_empty() && self.paused.is_empty()
    }

    pub fn is_in_flight(&self, target: &Target) -> bool {
        self.in_flight.contains(target)
    }

    pub fn is_paused(&self, target: &Target) -> bool {
        self.paused.contains(target)
    }

    pub fn count_in_flight(&self, which: impl Fn(&Target) -> bool) -> usize {
        self.in_flight.iter().filter(|target| which(target)).count()
    }

    /// The UIDs of the claims that have a request in flight.
    pub fn claims_in_flight(&self) -> impl Iterator<Item = &str> {
        self.in_flight.iter().filter_map(|target| if let Target::Claim(uid) = target { Some(&**uid) } else { None })
    }

    /// Sends the request if its target is free, and says whether it did. If not, an answer or alarm is still to come.
    pub fn send(&mut self, target: Target, request: Request) -> bool {
        let is_free = self.is_free(&target);
        if is_free {
            self.in_flight.insert(target.clone());
            self.outbox.push((target, request));
        }
        is_free
    }

    pub fn take_requests(&mut self) -> Vec<(Target, Request)> {
        mem::take(&mut self.outbox)
    }

    pub fn finish(&mut self, target: &Target) {
        self.in_flight.remove(target);
        // An emptied set keeps about 1 KiB, which adds up over thousands of locks.
        if self.in_flight.is_empty() {
            self.in_flight = BTreeSet::new();
        }
    }

    pub fn failures(&self, target: &Target) -> u32 {
        self.failures.get(target).copied().unwrap_or(0)
    }

    /// Gives the number of failures in a row.
    pub fn count_failure(&mut self, target: &Target) -> u32 {
        let failures = self.failures.entry(target.clone()).or_default();
        *failures = failures.saturating_add(1);
        *failures
    }

    pub fn forget_failures(&mut self, target: &Target) {
        if self.failures.remove(target).is_some() && self.failures.is_empty() {
            self.failures = BTreeMap::new();
        }
    }

    /// Forgets the target's failures, and ends the pause that they caused.
    pub fn try_afresh(&mut self, target: &Target, now: Duration) {
        if self.failures(target) > 0 && self.is_paused(target) {
            self.pause(target, now);
        }
        self.forget_failures(target);
    }

    pub fn try_all_afresh(&mut self, now: Duration) {
        let failing: Vec<Target> = self.failures.keys().cloned().collect();
        failing.iter().for_each(|target| self.try_afresh(target, now));
    }

    /// Sends nothing about the target until then.
    pub fn pause(&mut self, target: &Target, until: Duration) {
        self.paused.remove(target);
        self.set_alarm(target, Some(until));
        self.paused.insert(target.clone());
    }

    /// Does nothing for a paused target, which is looked at when its pause ends.
    pub fn set_alarm(&mut self, target: &Target, at: Option<Duration>) {
        if self.is_paused(target) || self.alarm_of.get(target).copied() == at {
            return;
        }
        if let Some(old) = self.alarm_of.remove(target) {
            self.alarms.remove(&(old, target.clone()));
        }
        if let Some(at) = at {
            self.alarm_of.insert(target.clone(), at);
            self.alarms.insert((at, target.clone()));
        }
    }

    pub fn next_alarm(&self) -> Option<Duration> {
        self.alarms.first().map(|(at, _)| *at)
    }

    /// Takes one target whose alarm is due.
    pub fn pop_due(&mut self, now: Duration) -> Option<Target> {
        self.next_alarm().filter(|at| *at <= now)?;
        let (_, target) = self.alarms.pop_first()?;
        self.alarm_of.remove(&target);
        self.paused.remove(&target);
        Some(target)
    }

    pub fn assert_invariants(&self) {
        assert!(self.in_flight.is_disjoint(&self.paused), "a target is both in flight and paused");
        assert!(self.paused.iter().all(|target| self.alarm_of.contains_key(target)), "a pause never ends");
        let agree = self.alarms.iter().all(|(at, target)| self.alarm_of.get(target) == Some(at));
        assert!(agree && self.alarms.len() == self.alarm_of.len(), "the two indexes of alarms differ");
    }
}
