//! What Linux adds to a process group. Elsewhere these do nothing.

use libc::pid_t;
pub use system::*;

pub struct Descendant {
    pub pid: pid_t,
    pub group: pid_t,
    pub session: pid_t,
}

#[cfg(target_os = "linux")]
mod system {
    use std::{collections::HashMap, ffi::CStr, fs, io, os::fd::AsRawFd, process};

    use libc::{c_int, pid_t};

    use super::Descendant;
    use crate::login;

    const F_SETSIG: c_int = 10;

    /// Makes this process the parent of each of its descendants whose own parent dies.
    pub fn adopt_orphans() {
        // SAFETY: no memory is passed.
        unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong) };
    }

    /// Takes a name that `killall dlock` does not match.
    pub fn set_name(name: &CStr) {
        // SAFETY: the name is a C string.
        unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
    }

    /// Has the kernel kill a process group when this process dies, however it dies.
    ///
    /// Closing one end of a pipe signals the owner of the other end, and the owner may be a group.
    pub struct Tripwire(io::PipeReader, io::PipeWriter);

    impl Tripwire {
        pub fn new() -> io::Result<Self> {
            io::pipe().map(|(reader, writer)| Self(reader, writer))
        }

        /// An async-signal-safe function that aims it at a group.
        pub fn arming(&self) -> impl Fn(pid_t) + Send + Sync + 'static {
            let ends = [self.0.as_raw_fd(), self.1.as_raw_fd()];
            move |group| {
                for end in ends {
                    // SAFETY: no memory is passed.
                    unsafe {
                        libc::fcntl(end, libc::F_SETOWN, -group);
                        libc::fcntl(end, F_SETSIG, libc::SIGKILL);
                        libc::fcntl(end, libc::F_SETFL, libc::O_ASYNC);
                    }
                }
            }
        }
    }

    struct Stat {
        pid: pid_t,
        parent: pid_t,
        group: pid_t,
        session: pid_t,
    }

    fn stat(name: &str) -> Option<Stat> {
        let bytes = fs::read(format!("/proc/{name}/stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        // The program's name, in brackets, may hold any character.
        let mut fields = text.rsplit_once(')')?.1.split_whitespace().skip(1).map(|field| field.parse().ok());
        let pid = text.split_once(' ')?.0.parse().ok()?;
        Some(Stat { pid, parent: fields.next()??, group: fields.next()??, session: fields.next()?? })
    }

    /// Every process below this one. `None` if the system cannot tell.
    pub fn descendants() -> Option<Vec<Descendant>> {
        // The /proc of another PID namespace would name strangers.
        let own = stat("self").filter(|own| own.pid == process::id().cast_signed())?;
        let mut children: HashMap<pid_t, Vec<Stat>> = HashMap::new();
        for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
            if let Some(process) = entry.file_name().to_str().filter(|name| name.parse::<u32>().is_ok()).and_then(stat)
            {
                children.entry(process.parent).or_default().push(process);
            }
        }
        let (mut found, mut parents) = (Vec::new(), vec![own.pid]);
        while let Some(parent) = parents.pop() {
            for Stat { pid, group, session, .. } in children.remove(&parent).unwrap_or_default() {
                found.push(Descendant { pid, group, session });
                parents.push(pid);
            }
        }
        Some(found)
    }

    /// Collects the orphans that fall to dlock, but not its own helpers, such as a credential plug-in.
    pub fn reap_orphans(watchdog: pid_t) {
        loop {
            // SAFETY: `info` outlives the calls, and all zeroes stands for no child.
            unsafe {
                let mut info: libc::siginfo_t = std::mem::zeroed();
                libc::waitid(libc::P_ALL, 0, &mut info, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT);
                let pid = info.si_pid();
                if pid == 0 || pid == watchdog || libc::getpgid(pid) == libc::getpgrp() || login::is_plugin(pid) {
                    return;
                }
                libc::waitpid(pid, std::ptr::null_mut(), 0);
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use libc::pid_t;

    pub fn adopt_orphans() {}

    pub fn set_name(_name: &std::ffi::CStr) {}

    pub struct Tripwire;

    impl Tripwire {
        pub fn new() -> std::io::Result<Self> {
            Ok(Self)
        }

        pub fn arming(&self) -> impl Fn(pid_t) + Send + Sync + 'static {
            |_| {}
        }
    }

    pub fn descendants() -> Option<Vec<super::Descendant>> {
        None
    }

    pub fn reap_orphans(_watchdog: pid_t) {}
}
