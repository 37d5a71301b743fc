//! One signal on its way down a family of processes. It reaches each of them at most once.

use std::{collections::HashSet, process};

use libc::c_int;

use super::{
    platform::{Descendant, Identity},
    role::{self, Role},
};
use crate::cli::signals;

/// Tells the watchdog of a nested run to finish its SIGTERM. Only that one knows whom it has reached.
pub const FINISH: c_int = libc::SIGURG;

/// From whom a process gets the signal.
#[derive(Clone, Copy, PartialEq)]
enum Sender {
    Watchdog,
    Relay,
}

pub struct Wave {
    signal: c_int,
    /// Those whom it is meant for. What starts later may be their clean-up.
    meant: HashSet<Identity>,
    reached: HashSet<Identity>,
}

impl Wave {
    pub fn new(signal: c_int) -> Self {
        Self { signal, meant: HashSet::new(), reached: HashSet::new() }
    }

    pub fn include(&mut self, family: &[Descendant]) {
        self.meant.extend(family.iter().map(Descendant::identity));
    }

    pub fn has_reached(&self, process: &Descendant) -> bool {
        self.reached.contains(&process.identity())
    }

    pub fn is_under_way(&self, family: &[Descendant]) -> bool {
        family.iter().any(|process| self.is_due(process))
    }

    /// Signals the command and the orphans, which are the watchdog's children.
    pub fn advance(&mut self, family: &[Descendant], command: Option<libc::pid_t>) {
        for process in family.iter().filter(|it| it.parent == process::id().cast_signed()) {
            if Some(process.pid) == command || !self.is_log(process) {
                self.reach(process, family, Sender::Watchdog);
            }
        }
    }

    /// Signals all that it has not reached. Parents come first in `family`, so a relay still speaks for its children.
    pub fn finish(&mut self, family: &[Descendant]) {
        let mut nested = HashSet::new();
        for process in family {
            if nested.contains(&process.parent) {
                nested.insert(process.pid);
            } else if process.name.as_bytes() == role::WATCHDOG.to_bytes() {
                nested.insert(process.pid);
                signals::send(process.pid, FINISH);
            } else {
                self.reach(process, family, Sender::Watchdog);
            }
        }
    }

    fn is_due(&self, process: &Descendant) -> bool {
        self.meant.contains(&process.identity()) && !self.has_reached(process)
    }

    fn is_log(&self, process: &Descendant) -> bool {
        self.is_due(process) && Role::of(process, self.signal) == Role::Log
    }

    fn reach(&mut self, process: &Descendant, family: &[Descendant], sender: Sender) {
        if !self.is_due(process) {
            return;
        }
        // Read while it still lives.
        let role = Role::of(process, self.signal);
        self.reached.insert(process.identity());
        // A shell gets it before its child does, or it would go on to its next command.
        if sender == Sender::Watchdog {
            signals::send(process.pid, self.signal);
        }
        match role {
            Role::Shell if sender == Sender::Watchdog => self.reach_children(process, family, sender),
            Role::Relay => self.reach_children(process, family, Sender::Relay),
            Role::GroupRelay => {
                for member in family.iter().filter(|it| it.group == process.pid) {
                    self.reach(member, family, Sender::Relay);
                }
            }
            Role::Shell | Role::Log | Role::Other => {}
        }
    }

    fn reach_children(&mut self, parent: &Descendant, family: &[Descendant], sender: Sender) {
        for child in family.iter().filter(|it| it.parent == parent.pid) {
            if !self.is_log(child) {
                self.reach(child, family, sender);
            }
        }
    }
}
