//! The controlling terminal, and which process group has it.

use std::{fs::File, os::fd::AsRawFd, sync::Arc};

use libc::pid_t;
use rustix::termios::{self, OptionalActions, Termios};

use super::signals::{self, even_in_background};

#[derive(Clone)]
pub struct Terminal {
    device: Arc<File>,
    /// dlock's process group, which its shell knows as the job.
    job: pid_t,
}

impl Terminal {
    /// `None` if the process has no terminal.
    pub fn open() -> Option<Self> {
        // SAFETY: no memory is passed. rustix cannot give the 0 of a group outside the PID namespace.
        Some(Self { device: Arc::new(File::open("/dev/tty").ok()?), job: unsafe { libc::getpgrp() } })
    }

    pub fn is_with(&self, group: pid_t) -> bool {
        self.foreground() == group
    }

    pub fn is_with_job(&self) -> bool {
        self.is_with(self.job)
    }

    /// Async-signal-safe.
    pub fn give_to(&self, group: pid_t) {
        // SAFETY: no memory is passed.
        even_in_background(|| unsafe { libc::tcsetpgrp(self.device.as_raw_fd(), group) });
    }

    /// Returns the terminal to the job if `group` has it, or a group that has died. Says whether it did.
    pub fn take_from(&self, group: Option<pid_t>) -> bool {
        let foreground = self.foreground();
        let lent = foreground > 1 && (Some(foreground) == group || !signals::send(-foreground, 0));
        if lent {
            self.give_to(self.job);
        }
        lent
    }

    pub fn modes(&self) -> Option<Termios> {
        termios::tcgetattr(&self.device).ok()
    }

    pub fn set_modes(&self, modes: &Termios) {
        let _ = even_in_background(|| termios::tcsetattr(&self.device, OptionalActions::Now, modes));
    }

    fn foreground(&self) -> pid_t {
        // SAFETY: no memory is passed.
        unsafe { libc::tcgetpgrp(self.device.as_raw_fd()) }
    }
}
