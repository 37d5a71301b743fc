//! Makes two process groups, dlock's and the command's, look like one job to a shell and a terminal.

use std::{
    io::{self, IsTerminal},
    os::unix::process::ExitStatusExt,
    process::{self, ExitStatus},
    sync::atomic::{AtomicBool, Ordering},
};

use libc::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, c_int, pid_t};
use rustix::termios::Termios;

use super::link::End;
use crate::cli::{output, signals, terminal::Terminal};

/// Set by a handler of its own, since [`Job::suspend`] must know before the runtime has had a turn.
static CONTINUED: AtomicBool = AtomicBool::new(false);

extern "C" fn note_continued(_: c_int) {
    CONTINUED.store(true, Ordering::SeqCst);
}

/// What to do about a command that has stopped.
pub enum Reaction {
    Leave,
    Continue,
    /// Stop dlock too, with [`Job::suspend`].
    Suspend,
}

/// A Ctrl-C or Ctrl-\ that reached the command and not the rest of the job.
pub enum Key {
    Fatal,
    Handled(c_int),
}

#[derive(Default)]
pub struct Job {
    terminal: Option<Terminal>,
    /// The command's process group, once it is known.
    pub group: Option<pid_t>,
    /// Whether the command gets the terminal whenever the job is in the foreground.
    wants_terminal: bool,
    lent_terminal: bool,
    /// The terminal's modes before the command first had it.
    modes: Option<Termios>,
    /// Whether a stop came by way of dlock, and so needs no passing on to the rest of the job.
    stop_passed_on: bool,
    interrupt_passed_on: bool,
    hung_up: bool,
}

impl Job {
    pub fn new(terminal: Option<Terminal>) -> Self {
        signals::set_handler(SIGCONT, note_continued as extern "C" fn(c_int) as libc::sighandler_t);
        // In a pipeline the terminal may be a pager's, so the command gets it only when it asks.
        let wants_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
        Self { terminal, wants_terminal, ..Self::default() }
    }

    /// Gives the command the terminal if it wants it and the job has it. Before the start, only says so.
    pub fn lend_terminal(&mut self) -> bool {
        let Some(terminal) = self.terminal.as_ref().filter(|terminal| self.wants_terminal && terminal.is_with_job())
        else {
            return false;
        };
        self.lent_terminal = true;
        self.modes = self.modes.take().or_else(|| terminal.modes());
        if let Some(group) = self.group {
            terminal.give_to(group);
        }
        true
    }

    /// Takes the command's group. If it has left its first one, as under `timeout`, the terminal goes with it.
    pub fn follow(&mut self, group: pid_t) {
        let (Some(old), Some(terminal)) = (self.group.replace(group), &self.terminal) else { return };
        if terminal.is_with(old) {
            terminal.give_to(group);
            // It may have been stopped for using the terminal meanwhile.
            signals::send(-group, SIGCONT);
        }
        // A group in another session cannot have it. Keys then reach the command by way of dlock.
        if terminal.take_from(Some(old)) {
            self.wants_terminal = false;
        }
    }

    /// The signal to pass on for one that dlock got.
    pub fn on_signal(&mut self, signal: c_int) -> Option<c_int> {
        match signal {
            // Another member of the job, such as a pager, needs the terminal back.
            SIGTTIN | SIGTTOU if self.reclaim_terminal() || self.is_foreground() => {
                self.wants_terminal = false;
                signals::send(0, SIGCONT);
                return None;
            }
            SIGTSTP | SIGTTIN | SIGTTOU => {
                self.stop_passed_on = true;
                CONTINUED.store(false, Ordering::SeqCst);
                return Some(SIGTSTP);
            }
            SIGINT | SIGQUIT => self.interrupt_passed_on = true,
            _ => {}
        }
        Some(signal)
    }

    pub fn on_stop(&mut self, signal: c_int) -> Reaction {
        let has_terminal = self.terminal.as_ref().zip(self.group).is_some_and(|(tty, group)| tty.is_with(group));
        match signal {
            SIGTTIN | SIGTTOU if self.terminal.is_some() => {
                (self.wants_terminal, self.stop_passed_on) = (true, false);
                match has_terminal || self.is_foreground() {
                    true => Reaction::Continue,
                    false if self.hung_up => Reaction::Leave,
                    false => Reaction::Suspend,
                }
            }
            // The job has been continued already.
            _ if self.stop_passed_on && CONTINUED.load(Ordering::SeqCst) && !has_terminal => {
                self.stop_passed_on = false;
                Reaction::Continue
            }
            _ if self.stop_passed_on || has_terminal => Reaction::Suspend,
            // Someone stopped the command alone, and will continue it alone. The lock stays held.
            _ => Reaction::Leave,
        }
    }

    /// Stops the job as the command was stopped, and returns when it goes on, with a signal to pass on if any.
    pub fn suspend(&mut self, signal: c_int, warning: Option<String>) -> Option<c_int> {
        self.reclaim_terminal();
        if let Some(warning) = warning {
            output::say(warning);
        }
        CONTINUED.store(false, Ordering::SeqCst);
        let target = if std::mem::take(&mut self.stop_passed_on) { process::id().cast_signed() } else { 0 };
        // Unlike SIGSTOP, these leave running a job that no shell would continue.
        signals::send_unhandled(target, if signal == SIGSTOP { SIGTSTP } else { signal });
        // Such a job will never get the terminal either. The kernel hangs up on its like.
        self.hung_up = !CONTINUED.load(Ordering::SeqCst) && matches!(signal, SIGTTIN | SIGTTOU);
        self.hung_up.then_some(SIGHUP)
    }

    /// Takes the terminal back. `interruption` is a signal that came to the command's whole group.
    pub fn finish(&mut self, end: &End, interruption: Option<c_int>) -> Option<Key> {
        let had_terminal = self.reclaim_terminal();
        let signal = match *end {
            End::InTime(status) => ExitStatus::from_raw(status).signal(),
            End::CutShort | End::Unguarded { .. } => Some(libc::SIGKILL),
            End::TooLate | End::NotStarted(_) => None,
        };
        // A shell does this for a job that a signal ended, but it sees dlock exit.
        if let (true, Some(_), Some(terminal), Some(modes)) = (had_terminal, signal, &self.terminal, &self.modes) {
            terminal.set_modes(modes);
        }
        match (signal, interruption) {
            _ if !had_terminal || self.interrupt_passed_on => None,
            (Some(SIGINT | SIGQUIT), _) => Some(Key::Fatal),
            (_, Some(key @ (SIGINT | SIGQUIT))) => Some(Key::Handled(key)),
            _ => None,
        }
    }

    fn is_foreground(&self) -> bool {
        self.terminal.as_ref().is_some_and(Terminal::is_with_job)
    }

    fn reclaim_terminal(&mut self) -> bool {
        std::mem::take(&mut self.lent_terminal)
            && self.terminal.as_ref().is_some_and(|terminal| terminal.take_from(self.group))
    }
}
