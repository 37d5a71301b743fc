//! Stderr, written by a thread of its own, so that a reader that has stopped cannot stop a renewal.

use std::{
    io::{self, Write},
    mem,
    os::fd::{AsRawFd, RawFd},
    sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use rustix::fs::{FileType, fstat};

use super::signals::{Mask, even_in_background};

/// What does not fit is dropped.
const BACKLOG_BYTES: usize = 1 << 20;
/// A reader gets this long to take a text, so that it comes before whatever the command prints next.
const PATIENCE: Duration = Duration::from_millis(200);
const PATIENCE_AT_EXIT: Duration = Duration::from_secs(2);

struct Backlog {
    texts: Vec<Vec<u8>>,
    /// With those that are being written.
    bytes: usize,
    dropped: usize,
}

static BACKLOG: Mutex<Backlog> = Mutex::new(Backlog { texts: Vec::new(), bytes: 0, dropped: 0 });
static CHANGED: Condvar = Condvar::new();

/// The thread starts with the first text, and so after `run` has forked. A file waits for no reader, and needs none.
static HAS_THREAD: LazyLock<bool> = LazyLock::new(|| {
    if fstat(io::stderr()).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::RegularFile) {
        return false;
    }
    // Job control relies on every signal reaching the main thread.
    let mask = Mask::block(|_| true);
    let started = thread::Builder::new().name("stderr".to_owned()).spawn(write_for_ever);
    mask.restore();
    started.is_ok()
});

/// A writer that never fails. Each write reaches stderr whole or not at all.
#[derive(Clone, Copy, Debug)]
pub enum Stderr {
    /// Waits a moment for the reader, unless that is behind already.
    InOrder,
    /// Never waits.
    #[cfg(any(feature = "http", feature = "operator"))]
    Log,
}

impl Write for Stderr {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        if !*HAS_THREAD {
            let _ = even_in_background(|| io::stderr().write_all(text));
            return Ok(text.len());
        }
        let mut backlog = backlog();
        let waits = matches!(self, Self::InOrder) && backlog.bytes == 0;
        if backlog.bytes < BACKLOG_BYTES {
            backlog.bytes += text.len();
            backlog.texts.push(text.to_vec());
            CHANGED.notify_all();
        } else {
            backlog.dropped += 1;
        }
        if waits {
            await_reader(backlog, PATIENCE);
        }
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl AsRawFd for Stderr {
    fn as_raw_fd(&self) -> RawFd {
        libc::STDERR_FILENO
    }
}

/// Whether the reader has yet to take some text.
pub fn is_behind() -> bool {
    backlog().bytes > 0
}

/// Gives the reader a last chance. Call it before the process ends.
pub fn finish() {
    await_reader(backlog(), PATIENCE_AT_EXIT);
}

fn backlog() -> MutexGuard<'static, Backlog> {
    BACKLOG.lock().unwrap_or_else(PoisonError::into_inner)
}

fn await_reader(backlog: MutexGuard<'_, Backlog>, patience: Duration) {
    drop(CHANGED.wait_timeout_while(backlog, patience, |backlog| backlog.bytes > 0));
}

fn write_for_ever() {
    loop {
        let mut waiting = CHANGED
            .wait_while(backlog(), |it| it.texts.is_empty() && it.dropped == 0)
            .unwrap_or_else(PoisonError::into_inner);
        let (texts, dropped) = (mem::take(&mut waiting.texts), mem::take(&mut waiting.dropped));
        drop(waiting);
        for text in &texts {
            let _ = io::stderr().write_all(text);
        }
        if dropped > 0 {
            let _ = io::stderr()
                .write_all(format!("dlock: stderr was not read, so {dropped} lines were dropped\n").as_bytes());
        }
        backlog().bytes -= texts.iter().map(Vec::len).sum::<usize>();
        CHANGED.notify_all();
    }
}
