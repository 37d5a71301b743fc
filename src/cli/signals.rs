//! Receiving, blocking and raising signals.

use std::{
    future::poll_fn,
    mem, ptr,
    sync::atomic::{AtomicBool, Ordering},
    task::Poll,
};

use libc::{SIG_DFL, SIG_IGN, c_int, sigset_t};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// The signals that people send to end a process, or that end it unless it handles them.
const FATAL: [c_int; 7] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM];

/// The signals by which a terminal ends its foreground group.
pub const FROM_TERMINAL: [c_int; 3] = [libc::SIGINT, libc::SIGQUIT, libc::SIGHUP];

/// By signal number: whether a process sent the latest one, rather than the kernel for a terminal.
static SENT_BY_PROCESS: [AtomicBool; 32] = [const { AtomicBool::new(true) }; 32];

extern "C" fn note_sender(signal: c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: the kernel passes a valid pointer. On Linux, only its own signals have a positive code.
    SENT_BY_PROCESS[signal as usize].store(unsafe { (*info).si_code } <= 0, Ordering::SeqCst);
}

/// Whether this signal, which has just arrived, asks to stop and is not a terminal's, which is for a whole group.
pub fn is_request_to_stop(signal: c_int) -> bool {
    signal == libc::SIGTERM
        || FROM_TERMINAL.contains(&signal) && SENT_BY_PROCESS[signal as usize].load(Ordering::SeqCst)
}

/// The signals that this process handles.
#[derive(Default)]
pub struct Signals(Vec<Listener>);

struct Listener {
    number: c_int,
    was_ignored: bool,
    stream: Signal,
}

impl Signals {
    /// Handles the signals that would end the process. Process 1 of a container gets no others.
    pub fn fatal() -> Self {
        let mut signals = Self::default();
        signals.listen(&FATAL);
        signals
    }

    pub fn listen(&mut self, numbers: &[c_int]) {
        for &number in numbers {
            let mut action = swap_action(number, None);
            let was_ignored = action.sa_sigaction == SIG_IGN;
            if FROM_TERMINAL.contains(&number) && matches!(action.sa_sigaction, SIG_DFL | SIG_IGN) {
                // tokio does not tell the sender, but its handler first calls the one that it replaces.
                action.sa_sigaction = note_sender as extern "C" fn(_, _, _) as libc::sighandler_t;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                swap_action(number, Some(&action));
            }
            let stream = signal(SignalKind::from_raw(number)).expect("the signal can be handled");
            self.0.push(Listener { number, was_ignored, stream });
        }
    }

    /// The next signal. Cancel-safe.
    pub async fn next(&mut self) -> c_int {
        poll_fn(|context| {
            let arrived =
                |listener: &mut Listener| listener.stream.poll_recv(context).is_ready().then_some(listener.number);
            self.0.iter_mut().find_map(arrived).map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// The next fatal signal that the process was not started to ignore, as under `nohup`. Cancel-safe.
    pub async fn interrupt(&mut self) -> c_int {
        loop {
            let number = self.next().await;
            if self.is_wanted(number) && FATAL.contains(&number) {
                return number;
            }
        }
    }

    /// Whether a command that gets this signal is being asked to stop.
    pub fn asks_to_stop(&self, number: c_int) -> bool {
        self.is_wanted(number) && (number == libc::SIGTERM || FROM_TERMINAL.contains(&number))
    }

    fn is_wanted(&self, number: c_int) -> bool {
        self.0.iter().any(|listener| listener.number == number && !listener.was_ignored)
    }
}

/// Resolves when a server is asked to stop. It listens from the call on.
#[cfg(any(feature = "http", feature = "operator"))]
pub fn stop_request() -> impl Future<Output = ()> {
    let mut signals = Signals::default();
    signals.listen(&[libc::SIGTERM, libc::SIGINT]);
    async move { _ = signals.next().await }
}

/// `kill(2)`: a negative target is a process group, and 0 the caller's. False if there is no such target.
pub fn send(target: libc::pid_t, signal: c_int) -> bool {
    // SAFETY: no memory is passed.
    unsafe { libc::kill(target, signal) == 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::ESRCH) }
}

/// Sends a signal to a target that includes this process, which takes it as if it had no handler.
pub fn send_unhandled(target: libc::pid_t, signal: c_int) {
    let handled = set_handler(signal, SIG_DFL);
    send(target, signal);
    swap_action(signal, Some(&handled));
}

/// Whether this blocked signal has arrived. Async-signal-safe.
pub fn is_pending(signal: c_int) -> bool {
    // SAFETY: `sigpending` fills the set before it is read.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigpending(&mut set) == 0 && libc::sigismember(&set, signal) == 1
    }
}

/// Sets a signal's disposition, and gives the earlier action.
pub fn set_handler(signal: c_int, handler: libc::sighandler_t) -> libc::sigaction {
    // SAFETY: all zeroes is a valid action.
    let mut action: libc::sigaction = unsafe { mem::zeroed() };
    action.sa_sigaction = handler;
    action.sa_flags = libc::SA_RESTART;
    swap_action(signal, Some(&action))
}

fn swap_action(signal: c_int, new: Option<&libc::sigaction>) -> libc::sigaction {
    // SAFETY: both pointers are valid or null.
    unsafe {
        let mut old = mem::zeroed();
        libc::sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old);
        old
    }
}

/// A thread's earlier signal mask.
#[derive(Clone, Copy)]
pub struct Mask(sigset_t);

impl Mask {
    /// Blocks the signals that `wanted` picks. Async-signal-safe.
    pub fn block(wanted: impl Fn(c_int) -> bool) -> Self {
        // SAFETY: the sets are initialised before they are read. A number that is no signal is refused.
        unsafe {
            let (mut set, mut old) = mem::zeroed();
            libc::sigemptyset(&mut set);
            for signal in (1..32).filter(|&signal| wanted(signal)) {
                libc::sigaddset(&mut set, signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &set, &mut old);
            Self(old)
        }
    }

    /// Async-signal-safe.
    pub fn restore(&self) {
        // SAFETY: the set came from `pthread_sigmask`.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }

    /// Lets one signal through.
    pub fn unblock(signal: c_int) {
        let mut now = Self::block(|_| false);
        // SAFETY: as in `restore`.
        unsafe { libc::sigdelset(&mut now.0, signal) };
        now.restore();
    }
}

/// Uses the terminal without being stopped for doing so from the background.
pub fn even_in_background<T>(use_terminal: impl FnOnce() -> T) -> T {
    let mask = Mask::block(|signal| signal == libc::SIGTTOU);
    let result = use_terminal();
    mask.restore();
    result
}
