//! The process group in which a command starts.
//!
//! The command must not lead it. A group's leader cannot call `setsid(2)`, so `setsid(1)` would fork and exit at
//! once, and leave its work running after the release.

use std::{
    io::{self, PipeWriter, Read},
    os::fd::AsRawFd,
};

use libc::pid_t;

use super::platform;
use crate::cli::signals;

/// A group that an idle process keeps in being, until [`Self::let_go`] or the watchdog's death.
///
/// A terminal's signals reach this group and not dlock, so the idle process exits with the number of one that came.
pub struct Group {
    pub id: pid_t,
    /// The idle process ends when this is closed.
    keeper: Option<PipeWriter>,
}

impl Group {
    /// `foreign` is what the idle process must not keep open.
    ///
    /// # Safety
    /// The process must have one thread, and its signals blocked.
    pub unsafe fn new(foreign: &impl AsRawFd) -> io::Result<Self> {
        let (mut reader, writer) = io::pipe()?;
        // SAFETY: with one thread, the copy is a whole process. It never returns.
        let id = unsafe {
            match libc::fork() {
                -1 => return Err(io::Error::last_os_error()),
                0 => {
                    drop(writer);
                    libc::close(foreign.as_raw_fd());
                    platform::set_name(c"lock-group");
                    let _ = reader.read_exact(&mut [0]);
                    libc::_exit(signals::FROM_TERMINAL.into_iter().find(|it| signals::is_pending(*it)).unwrap_or(0))
                }
                id => id,
            }
        };
        // SAFETY: no memory is passed.
        match unsafe { libc::setpgid(id, id) } {
            0 => Ok(Self { id, keeper: Some(writer) }),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// From now on the group lasts only while it has other members.
    pub fn let_go(&mut self) {
        if self.keeper.take().is_some() {
            // It may have been stopped with the group.
            signals::send(self.id, libc::SIGCONT);
        }
    }
}

impl Drop for Group {
    /// If no command ran, nothing else collects the idle process.
    fn drop(&mut self) {
        if self.keeper.is_some() {
            self.let_go();
            // SAFETY: no memory is passed.
            unsafe { libc::waitpid(self.id, std::ptr::null_mut(), 0) };
        }
    }
}
