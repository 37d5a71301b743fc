//! A session for a plugin that has to do without the terminal, so that it can be ended with all that it started.

use std::{
    collections::BTreeSet,
    sync::{Mutex, MutexGuard, PoisonError},
};

use rustix::process::{Pid, RawPid, Signal, kill_process_group, setsid};
use tokio::process::Command;

static LEADERS: Mutex<BTreeSet<RawPid>> = Mutex::new(BTreeSet::new());

/// Whether this child is a plugin in a session of its own. Nothing else may collect its exit status.
pub fn is_plugin(pid: RawPid) -> bool {
    leaders().contains(&pid)
}

fn leaders() -> MutexGuard<'static, BTreeSet<RawPid>> {
    LEADERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Dropping it kills the plugin's process group.
pub struct Session(Pid);

impl Session {
    pub fn begin_with(command: &mut Command) {
        // SAFETY: it makes one system call.
        unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
    }

    pub fn led_by(plugin: u32) -> Option<Self> {
        let leader = Pid::from_raw(plugin.cast_signed())?;
        leaders().insert(leader.as_raw_pid());
        Some(Self(leader))
    }

    /// The plugin has ended by itself. A browser or agent that it started may stay.
    pub fn let_go(self) {
        leaders().remove(&self.0.as_raw_pid());
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if leaders().remove(&self.0.as_raw_pid()) {
            let _ = kill_process_group(self.0, Signal::KILL);
        }
    }
}
