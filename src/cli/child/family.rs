//! A command and the processes that it starts, as their parent, the watchdog, sees them.

use std::{ffi::OsString, io, os::unix::process::CommandExt, process::Command};

use libc::{c_int, pid_t};

use super::{platform, terminal::Terminal};
use crate::cli::signals::{self, Mask};

/// Which processes outside the command's group count as part of it, where the system can tell.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// All but daemons, which have a session of their own.
    Session,
    Everything,
}

pub struct Family {
    /// The command's process id, which is also its group's.
    pub leader: pid_t,
    /// The command's `wait(2)` status, once it has ended.
    pub status: Option<c_int>,
    /// The id of an empty group can be given to a stranger, so it is never signalled again.
    group_is_gone: bool,
    has_children: bool,
    _tripwire: platform::Tripwire,
}

impl Family {
    /// Starts the command in a group of its own, with the signal mask that dlock was given.
    pub fn start(
        argv: &[OsString],
        env: Vec<(String, String)>,
        mask: Mask,
        foreground: Option<Terminal>,
    ) -> io::Result<Self> {
        let tripwire = platform::Tripwire::new()?;
        let arm = tripwire.arming();
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).envs(env).process_group(0);
        let prepare = move || {
            let group = rustix::process::getpid().as_raw_pid();
            arm(group);
            if let Some(terminal) = &foreground {
                terminal.give_to(group);
            }
            mask.restore();
            Ok(())
        };
        // SAFETY: `prepare` makes only async-signal-safe calls.
        let leader = unsafe { command.pre_exec(prepare) }.spawn()?.id().cast_signed();
        Ok(Self { leader, status: None, group_is_gone: false, has_children: true, _tripwire: tripwire })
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
                pid if pid != self.leader || self.status.is_some() => {}
                _ if libc::WIFSTOPPED(status) => stopped_by = Some(libc::WSTOPSIG(status)),
                _ => self.status = Some(status),
            }
        }
        if self.status.is_some() {
            self.group_is_gone = self.group_is_gone || !signals::send(-self.leader, 0);
            return None;
        }
        stopped_by
    }

    pub fn group_is_gone(&self) -> bool {
        self.group_is_gone
    }

    /// Whether nothing was left at the last [`Self::reap`].
    pub fn is_gone(&self, reach: Reach) -> bool {
        self.group_is_gone && (!self.has_children || (reach == Reach::Session && self.strays(reach).is_empty()))
    }

    pub fn signal_leader(&self, signal: c_int) {
        if self.status.is_none() {
            signals::send(self.leader, signal);
        }
    }

    pub fn signal_group(&self, signal: c_int) {
        if !self.group_is_gone {
            signals::send(-self.leader, signal);
        }
    }

    /// Signals those that have left the group.
    pub fn signal_strays(&self, signal: c_int, reach: Reach) {
        for stray in self.strays(reach) {
            signals::send(stray, signal);
        }
    }

    fn strays(&self, reach: Reach) -> Vec<pid_t> {
        let descendants = platform::descendants().into_iter();
        descendants
            .filter(|process| self.group_is_gone || process.group != self.leader)
            .filter(|process| reach == Reach::Everything || !process.is_daemon)
            .map(|process| process.pid)
            .collect()
    }
}
