//! Asks a family to stop: from the top down, or by process group where that is wanted or is all that can be done.

use std::{collections::HashMap, time::Duration};

use libc::{SIGTERM, c_int};

use super::{
    family::{Family, Reach},
    platform::Descendant,
    wave::Wave,
};

/// Only a child's death is signalled, so the last of a family are looked for this often.
pub const POLL: Duration = Duration::from_millis(20);
/// A command may outlive a signal for good, as when SIGHUP reloads it. So the looks thin out, down to this.
const SLOWEST_POLL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Stopping {
    by_group: bool,
    /// The latest wave of each signal.
    waves: HashMap<c_int, Wave>,
    /// When the latest wave began.
    asked_at: Duration,
    /// When [`Self::follow_up`] next has work to do.
    pub next_look: Option<Duration>,
    term_was_passed_on: bool,
    rest_was_asked: bool,
    /// Whether something is acting on a SIGTERM that was passed on. It may have outlived the shell that started it.
    pub is_cleaning_up: bool,
}

/// How far the watchdog's own SIGTERM may go.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Urgency {
    /// To those that were there when it began, each after its parent.
    InTurn,
    /// Also to orphans that are younger.
    Leftovers,
    /// To all the rest.
    Everyone,
}

impl Stopping {
    pub fn new(by_group: bool) -> Self {
        Self { by_group, ..Self::default() }
    }

    /// Passes on a signal that dlock got.
    ///
    /// The first SIGTERM is one request with the watchdog's own, since a nested run gets both for one loss.
    pub fn pass_on(&mut self, signal: c_int, family: &Family, reach: Reach, now: Duration) {
        if signal != SIGTERM || std::mem::replace(&mut self.term_was_passed_on, true) {
            self.waves.remove(&signal);
        }
        self.ask(signal, family, reach, now);
    }

    /// Sends `signal` to the top of the family, unless it has gone there already.
    pub fn ask(&mut self, signal: c_int, family: &Family, reach: Reach, now: Duration) {
        let Some(members) = family.members(reach).filter(|_| !self.by_group) else {
            self.by_group = true;
            return family.signal_groups(signal);
        };
        self.waves.entry(signal).or_insert_with(|| Wave::new(signal)).include(&members);
        self.asked_at = now;
        self.advance(family, &members, now);
    }

    /// Has the next [`Self::follow_up`] look at once, as after a death.
    pub fn hurry(&mut self) {
        self.next_look = self.next_look.and(Some(Duration::ZERO));
    }

    /// Signals those whose turn has come. `urgency` is given once the watchdog itself has asked.
    pub fn follow_up(&mut self, family: &Family, reach: Reach, now: Duration, urgency: Option<Urgency>) {
        if self.by_group {
            // The group goes first, since it may pass the signal on itself, as a nested dlock does.
            if urgency.is_some() && family.groups_are_gone() && !std::mem::replace(&mut self.rest_was_asked, true) {
                family.signal_strays(SIGTERM, reach);
            }
            self.next_look = None;
            return;
        }
        if urgency == Some(Urgency::Everyone) {
            self.ask_the_rest(family, reach);
        }
        if self.next_look.is_some_and(|time| now >= time) {
            let members = family.members(reach).unwrap_or_default();
            if let Some(wave) = self.waves.get_mut(&SIGTERM).filter(|_| urgency >= Some(Urgency::Leftovers)) {
                wave.include(&members);
            }
            self.advance(family, &members, now);
        }
    }

    /// Sends SIGTERM to all that have not had it, once: what starts later may be their clean-up.
    pub fn ask_the_rest(&mut self, family: &Family, reach: Reach) {
        if !self.by_group && !std::mem::replace(&mut self.rest_was_asked, true) {
            let members = family.members(reach).unwrap_or_default();
            let wave = self.waves.entry(SIGTERM).or_insert_with(|| Wave::new(SIGTERM));
            wave.include(&members);
            wave.finish(&members);
        }
    }

    fn advance(&mut self, family: &Family, members: &[Descendant], now: Duration) {
        for wave in self.waves.values_mut() {
            wave.advance(members, family.running_command());
        }
        let term = self.waves.get(&SIGTERM);
        let acts =
            |it: &Descendant| !it.is_stopped && !it.ignores(SIGTERM) && term.is_some_and(|wave| wave.has_reached(it));
        self.is_cleaning_up = self.term_was_passed_on && members.iter().any(acts);
        let goes_on = term.is_some() || self.waves.values().any(|wave| wave.is_under_way(members));
        self.next_look = goes_on.then(|| now + (now.saturating_sub(self.asked_at) / 10).clamp(POLL, SLOWEST_POLL));
    }
}
