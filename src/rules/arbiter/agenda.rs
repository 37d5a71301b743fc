//! Which requests are under way, and when to look at each target again.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use crate::rules::Target;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Agenda {
    in_flight: BTreeSet<Target>,
    /// No request goes to these until their alarm.
    cooling: BTreeSet<Target>,
    alarm_of: BTreeMap<Target, Duration>,
    alarms: BTreeSet<(Duration, Target)>,
}

impl Agenda {
    pub fn is_free(&self, target: &Target) -> bool {
        !self.in_flight.contains(target) && !self.is_cooling(target)
    }

    pub fn is_cooling(&self, target: &Target) -> bool {
        self.cooling.contains(target)
    }

    pub fn in_flight(&self) -> impl Iterator<Item = &Target> {
        self.in_flight.iter()
    }

    pub fn begin(&mut self, target: Target) {
        self.in_flight.insert(target);
    }

    pub fn finish(&mut self, target: &Target) {
        self.in_flight.remove(target);
    }

    pub fn cool(&mut self, target: &Target, until: Duration) {
        self.cooling.remove(target);
        self.set_alarm(target, Some(until));
        self.cooling.insert(target.clone());
    }

    pub fn set_alarm(&mut self, target: &Target, at: Option<Duration>) {
        if self.is_cooling(target) || self.alarm_of.get(target).copied() == at {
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
    pub fn ring(&mut self, now: Duration) -> Option<Target> {
        self.next_alarm().filter(|at| *at <= now)?;
        let (_, target) = self.alarms.pop_first()?;
        self.alarm_of.remove(&target);
        self.cooling.remove(&target);
        Some(target)
    }
}
