//! A command and the processes that it starts, as their parent, the watchdog, sees them.

use std::{ffi::OsString, io, os::unix::process::CommandExt, process::Command};

use libc::{c_int, pid_t};

use super::{
    group::Group,
    platform::{self, Descendant},
};
use crate::cli::{
    signals::{self, Mask},
    terminal::Terminal,
};

/// Which processes outside the command's groups count as part of it, where the system can tell.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// All but daemons, which have a session that is neither dlock's nor the command's.
    Session,
    Everything,
}

pub struct Family {
    /// The command's process id.
    command: pid_t,
    /// The command's `wait(2)` status, once it has ended.
    pub status: Option<c_int>,
    /// The signal that a terminal sent to its first group, once that group's idle process has ended.
    pub interruption: Option<c_int>,
    first_group: Group,
    /// The group that it starts in, and the one that it may make for itself. The id of a group that is left empty
    /// can be given to a stranger, so it is dropped and never signalled again.
    groups: Vec<pid_t>,
    has_children: bool,
    _tripwires: [platform::Tripwire; 2],
}

impl Family {
    /// Starts the command in `group`, with the signal mask that dlock was given.
    pub fn start(
        argv: &[OsString],
        env: Vec<(String, Option<String>)>,
        mask: Mask,
        group: Group,
        foreground: Option<Terminal>,
    ) -> io::Result<Self> {
        let (id, tripwires) = (group.id, [platform::Tripwire::new()?, platform::Tripwire::new()?]);
        let [arm_first, arm_own] = [tripwires[0].arming(), tripwires[1].arming()];
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).process_group(id);
        for (name, value) in env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let prepare = move || {
            arm_first(id);
            arm_own(rustix::process::getpid().as_raw_pid());
            if let Some(terminal) = &foreground {
                terminal.give_to(id);
            }
            mask.restore();
            Ok(())
        };
        // SAFETY: `prepare` makes only async-signal-safe calls.
        let command = unsafe { command.pre_exec(prepare) }.spawn()?.id().cast_signed();
        let groups = vec![id, command];
        Ok(Self {
            command,
            status: None,
            interruption: None,
            first_group: group,
            groups,
            has_children: true,
            _tripwires: tripwires,
        })
    }

    pub fn running_command(&self) -> Option<pid_t> {
        self.status.is_none().then_some(self.command)
    }

    /// The group that the running command is in.
    pub fn present_group(&self) -> Option<pid_t> {
        // SAFETY: no memory is passed.
        self.status.is_none().then(|| unsafe { libc::getpgid(self.command) }).filter(|id| self.groups.contains(id))
    }

    /// Collects the dead. Gives the signal that has just stopped the command, if one has.
    pub fn reap(&mut self) -> Option<c_int> {
        let mut stopped_by = None;
        loop {
            let mut status = 0;
            // SAFETY: `status` outlives the call.
            match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::WUNTRACED) } {
                pid @ ..=0 => {
                    self.has_children = pid == 0;
                    break;
                }
                pid if pid == self.first_group.id && libc::WIFEXITED(status) => {
                    self.interruption = Some(libc::WEXITSTATUS(status)).filter(|signal| *signal != 0);
                }
                pid if pid != self.command || self.status.is_some() => {}
                _ if libc::WIFSTOPPED(status) => stopped_by = Some(libc::WSTOPSIG(status)),
                _ => self.status = Some(status),
            }
        }
        if self.status.is_some() {
            self.first_group.let_go();
            self.groups.retain(|group| signals::send(-group, 0));
            return None;
        }
        stopped_by
    }

    pub fn groups_are_gone(&self) -> bool {
        self.groups.is_empty()
    }

    /// Whether nothing was left at the last [`Self::reap`].
    pub fn is_gone(&self, reach: Reach) -> bool {
        self.groups_are_gone() && (!self.has_children || (reach == Reach::Session && self.strays(reach).is_empty()))
    }

    pub fn signal_command(&self, signal: c_int) {
        if self.status.is_none() {
            signals::send(self.command, signal);
        }
    }

    pub fn signal_groups(&self, signal: c_int) {
        for group in &self.groups {
            signals::send(-group, signal);
        }
    }

    /// Signals those that are in neither group.
    pub fn signal_strays(&self, signal: c_int, reach: Reach) {
        for stray in self.strays(reach) {
            signals::send(stray, signal);
        }
    }

    /// Each process after its parent. `None` if the system cannot tell, or hides the command.
    pub fn members(&self, reach: Reach) -> Option<Vec<Descendant>> {
        let members = self.within(reach)?;
        self.running_command().is_none_or(|command| members.iter().any(|it| it.pid == command)).then_some(members)
    }

    fn strays(&self, reach: Reach) -> Vec<pid_t> {
        let members = self.within(reach).into_iter().flatten();
        members.filter(|process| !self.groups.contains(&process.group)).map(|process| process.pid).collect()
    }

    fn within(&self, reach: Reach) -> Option<Vec<Descendant>> {
        // SAFETY: no memory is passed.
        let sessions = [unsafe { libc::getsid(0) }, self.command];
        let mut all = platform::descendants()?;
        all.retain(|process| reach == Reach::Everything || sessions.contains(&process.session));
        Some(all)
    }
}
