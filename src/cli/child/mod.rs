//! Runs a command so that it cannot outlive its time, and otherwise as if it ran alone.
//!
//! ```text
//! dlock               in the shell's job: renews, and passes on signals and each new limit
//! └─ lock-watchdog    in a group of its own: keeps the limit, also when dlock is stopped or dead
//!    ├─ lock-group    idle: it leads the command's group, which gets the terminal
//!    └─ command
//! ```

mod family;
mod group;
mod job;
mod limit;
mod link;
mod platform;
mod role;
mod stopping;
mod watchdog;
mod wave;

use std::{cell::Cell, ffi::OsString, io, os::unix::net::UnixStream, panic, pin::pin, ptr, time::Duration};

use futures::{Stream, StreamExt};
use libc::{SIGCHLD, SIGCONT, SIGKILL, c_int, pid_t};
use tokio::time::{Instant, sleep, sleep_until};

use self::{
    job::{Job, Key, Reaction},
    link::{Link, Order, Report},
};
pub use self::{limit::Limit, link::End};
use super::{
    output,
    signals::{self, Mask, Signals},
    terminal::Terminal,
};
use crate::client::clock;

/// After a stop, the signals that came meanwhile get this long to reach the command before it goes on.
const SETTLE: Duration = Duration::from_millis(10);

/// A watchdog that is ready to start the command. Dropping it ends both.
pub struct Child {
    socket: UnixStream,
    watchdog: pid_t,
    terminal: Option<Terminal>,
    /// The signal of a key that the command handled. The rest of dlock's job gets it after the release.
    handled_key: Cell<Option<c_int>>,
}

/// The end of a command.
pub struct Finished {
    pub end: End,
    /// Whether Ctrl-C or Ctrl-\ ended it, and the rest of dlock's job has yet to hear of that.
    pub by_key: bool,
    /// The signal that asked it to stop, whatever it made of that.
    pub asked_to_stop: Option<c_int>,
}

impl Child {
    /// Forks the watchdog, which gets ready while the lock is acquired.
    ///
    /// # Safety
    /// The process must have one thread, and must not have started a runtime.
    pub unsafe fn prepare(argv: &[OsString], grace: Duration, signal_group: bool) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let terminal = Terminal::open();
        // If the watchdog is killed, the command's processes must stay within reach.
        platform::adopt_orphans();
        let mask = Mask::block(|_| true);
        // SAFETY: with one thread, the copy is a whole process.
        let forked = match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                drop(socket);
                let brief = watchdog::Brief { argv, grace, signal_group, mask, terminal };
                let ran = panic::catch_unwind(panic::AssertUnwindSafe(|| watchdog::run(theirs, brief)));
                // SAFETY: the copy must not return into dlock's own work.
                unsafe { libc::_exit(i32::from(!matches!(ran, Ok(Ok(()))))) }
            }
            watchdog => Ok(Self { socket, watchdog, terminal, handled_key: Cell::new(None) }),
        };
        mask.restore();
        forked
    }

    /// Runs the command within `limit` and then each of `limits`, and returns when nothing of it is left.
    pub async fn run(
        &self,
        env: Vec<(String, Option<String>)>,
        mut limit: Limit,
        limits: impl Stream<Item = Limit>,
        signals: &mut Signals,
        on_cut_short: impl Fn(),
    ) -> io::Result<Finished> {
        let mut link = Link::new(self.socket.try_clone()?)?;
        let mut job = Job::new(self.terminal.clone());
        let mut limits = pin!(limits.fuse());
        signals.listen(&[libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU, libc::SIGWINCH, SIGCHLD]);
        signals::send(self.watchdog, SIGCONT);
        link.send(&Order::Start { env, limit, foreground: job.lend_terminal() }).await;
        let (mut continue_at, mut asked_to_stop, mut interruption) = (None, None, None);
        let end = loop {
            tokio::select! {
                biased;
                Some(next) = limits.next() => {
                    limit = next;
                    link.send(&Order::Limit(limit)).await;
                }
                signal = signals.next() => if signal == SIGCHLD {
                    // A stopped watchdog guards nothing.
                    signals::send(self.watchdog, SIGCONT);
                    platform::reap_orphans(self.watchdog);
                } else if let Some(signal) = job.on_signal(signal) {
                    asked_to_stop = asked_to_stop.or(signals.asks_to_stop(signal).then_some(signal));
                    let order = if signals::is_request_to_stop(signal) { Order::Stop } else { Order::Signal };
                    link.send(&order(signal)).await;
                },
                report = link.receive() => match report {
                    Some(Report::Group(group)) => job.follow(group),
                    Some(Report::Stopped { signal }) => match job.on_stop(signal) {
                        Reaction::Leave => {}
                        Reaction::Continue => continue_at = Some(Instant::now()),
                        Reaction::Suspend => {
                            if let Some(signal) = job.suspend(signal, stop_warning(limit)) {
                                link.send(&Order::Signal(signal)).await;
                            }
                            continue_at = Some(Instant::now() + SETTLE);
                        }
                    },
                    Some(Report::Interrupted { signal }) => {
                        interruption = Some(signal);
                        asked_to_stop = asked_to_stop.or(signals.asks_to_stop(signal).then_some(signal));
                    }
                    Some(Report::CuttingShort) => on_cut_short(),
                    Some(Report::Stragglers) => output::say(STRAGGLERS),
                    Some(Report::Survivors) => output::say(SURVIVORS),
                    Some(Report::Ended(end)) => break end,
                    None if job.group.is_none() => return Err(io::Error::other("it died before the command began")),
                    None => break self.kill_unguarded(job.group).await,
                },
                () = async { sleep_until(continue_at.unwrap_or_else(Instant::now)).await }, if continue_at.is_some() => {
                    continue_at = None;
                    job.lend_terminal();
                    link.send(&Order::Signal(SIGCONT)).await;
                }
            }
        };
        let key = job.finish(&end, interruption);
        if let Some(Key::Handled(signal)) = key {
            self.handled_key.set(Some(signal));
        }
        Ok(Finished { by_key: matches!(key, Some(Key::Fatal)), end, asked_to_stop })
    }

    /// Kills what the dead watchdog has left, and waits until it is gone. The lock is renewed meanwhile.
    async fn kill_unguarded(&self, group: Option<pid_t>) -> End {
        group.map(|group| signals::send(-group, SIGKILL));
        let began = Instant::now();
        let mut has_warned = false;
        loop {
            let Some(left) = platform::descendants() else { return End::Unguarded { all_dead: false } };
            // A login plugin in dlock's own group is no part of the command.
            // SAFETY: no memory is passed.
            let own_group = unsafe { libc::getpgrp() };
            let mut left = left.iter().filter(|it| it.pid != self.watchdog && it.group != own_group).peekable();
            if left.peek().is_none() {
                return End::Unguarded { all_dead: true };
            }
            for process in left {
                signals::send(process.pid, SIGKILL);
                // SAFETY: no memory is passed.
                unsafe { libc::waitpid(process.pid, ptr::null_mut(), libc::WNOHANG) };
            }
            if began.elapsed() >= watchdog::SURVIVAL && !std::mem::replace(&mut has_warned, true) {
                output::say(SURVIVORS);
            }
            sleep(stopping::POLL).await;
        }
    }
}

const STRAGGLERS: &str =
    "the command left processes running: stopping them before the release. Start a daemon with setsid to keep it";
const SURVIVORS: &str = "a process of the command has outlived SIGKILL: waiting for it. \
    It may run as another user, or be stuck on a disk or mount";

fn stop_warning(limit: Limit) -> Option<String> {
    let left = output::span(limit.term_at.saturating_sub(clock::now()));
    (limit != Limit::NEVER)
        .then(|| format!("a stopped job cannot renew its lock: continue it within {left}, or it is ended"))
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
        signals::send(self.watchdog, SIGCONT);
        // SAFETY: no memory is passed.
        unsafe { libc::waitpid(self.watchdog, ptr::null_mut(), 0) };
        if let Some(signal) = self.handled_key.get() {
            signals::send(0, signal);
        }
    }
}
