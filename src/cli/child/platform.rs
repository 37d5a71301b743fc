//! What Linux adds to a process group. Elsewhere these do nothing.

use libc::{c_int, pid_t};
pub use system::*;

/// A process id and a start time, since an id alone is used again.
pub type Identity = (pid_t, u64);

pub struct Descendant {
    pub pid: pid_t,
    pub parent: pid_t,
    pub group: pid_t,
    pub session: pid_t,
    /// As `ps` shows it.
    pub name: String,
    pub is_stopped: bool,
    started: u64,
    ignored: u64,
    handled: u64,
}

impl Descendant {
    pub fn identity(&self) -> Identity {
        (self.pid, self.started)
    }

    pub fn ignores(&self, signal: c_int) -> bool {
        self.ignored & (1 << (signal - 1)) != 0
    }

    pub fn handles(&self, signal: c_int) -> bool {
        self.handled & (1 << (signal - 1)) != 0
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::{collections::HashMap, ffi::CStr, fs, io, mem, os::fd::AsRawFd, process, ptr, time::Duration};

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

    /// Has the kernel continue this process at a set time, in case it is stopped together with dlock.
    pub struct Alarm(libc::timer_t);

    impl Alarm {
        pub fn new() -> Option<Self> {
            // SAFETY: all zeroes is a valid event, and both values outlive the call.
            unsafe {
                let (mut event, mut timer): (libc::sigevent, _) = mem::zeroed();
                (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, libc::SIGCONT);
                (libc::timer_create(libc::CLOCK_BOOTTIME, &mut event, &mut timer) == 0).then_some(Self(timer))
            }
        }

        /// `time` is on [`crate::client::clock`].
        pub fn set(&self, time: Duration) {
            // SAFETY: all zeroes is a valid setting, and it outlives the call.
            unsafe {
                let mut setting: libc::itimerspec = mem::zeroed();
                setting.it_value.tv_sec = time.as_secs().min(i32::MAX as u64) as _;
                setting.it_value.tv_nsec = time.subsec_nanos() as _;
                libc::timer_settime(self.0, libc::TIMER_ABSTIME, &setting, ptr::null_mut());
            }
        }
    }

    fn stat(entry: &str) -> Option<Descendant> {
        let bytes = fs::read(format!("/proc/{entry}/stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        // The program's name, in brackets, may hold any character.
        let (head, rest) = text.rsplit_once(')')?;
        let (pid, name) = head.split_once(" (")?;
        let fields: Vec<_> = rest.split_whitespace().collect();
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| fields.get(number - 3);
        Some(Descendant {
            pid: pid.parse().ok()?,
            name: name.to_owned(),
            is_stopped: *field(3)? == "T",
            parent: field(4)?.parse().ok()?,
            group: field(5)?.parse().ok()?,
            session: field(6)?.parse().ok()?,
            started: field(22)?.parse().ok()?,
            ignored: field(33)?.parse().ok()?,
            handled: field(34)?.parse().ok()?,
        })
    }

    /// The name of the file that a process runs. Reading its arguments instead could hang on a stuck process.
    pub fn program(pid: pid_t) -> Option<String> {
        Some(fs::read_link(format!("/proc/{pid}/exe")).ok()?.file_name()?.to_string_lossy().into_owned())
    }

    /// Every process below this one, each after its parent. `None` if the system cannot tell.
    pub fn descendants() -> Option<Vec<Descendant>> {
        // The /proc of another PID namespace would name strangers.
        let own = stat("self").filter(|own| own.pid == process::id().cast_signed())?;
        let mut children: HashMap<pid_t, Vec<Descendant>> = HashMap::new();
        for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
            if let Some(process) = entry.file_name().to_str().filter(|name| name.parse::<u32>().is_ok()).and_then(stat)
            {
                children.entry(process.parent).or_default().push(process);
            }
        }
        let (mut found, mut parents) = (Vec::new(), vec![own.pid]);
        while let Some(parent) = parents.pop() {
            for process in children.remove(&parent).unwrap_or_default() {
                parents.push(process.pid);
                found.push(process);
            }
        }
        Some(found)
    }

    /// Collects the orphans that fall to dlock, but not its own helpers, such as a credential plug-in.
    pub fn reap_orphans(watchdog: pid_t) {
        loop {
            // SAFETY: `info` outlives the calls, and all zeroes stands for no child.
            unsafe {
                let mut info: libc::siginfo_t = mem::zeroed();
                libc::waitid(libc::P_ALL, 0, &mut info, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT);
                let pid = info.si_pid();
                if pid == 0 || pid == watchdog || libc::getpgid(pid) == libc::getpgrp() || login::is_plugin(pid) {
                    return;
                }
                libc::waitpid(pid, ptr::null_mut(), 0);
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

    pub struct Alarm;

    impl Alarm {
        pub fn new() -> Option<Self> {
            None
        }

        pub fn set(&self, _time: std::time::Duration) {}
    }

    pub fn program(_pid: pid_t) -> Option<String> {
        None
    }

    pub fn descendants() -> Option<Vec<super::Descendant>> {
        None
    }

    pub fn reap_orphans(_watchdog: pid_t) {}
}
