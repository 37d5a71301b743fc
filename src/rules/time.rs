//! Time as an argument.

use std::time::Duration;

use jiff::Timestamp;

/// Only durations above this survive a restart, by trusting operators' wall clocks to agree within it.
pub const CLOCK_TRUST: Duration = Duration::from_secs(60);

/// A moment on one operator's clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Now {
    /// Time since any fixed moment, on a clock that never jumps. Every timer runs on it.
    pub mono: Duration,
    /// The wall clock, for people and for long timers across a restart.
    pub wall: Timestamp,
}

impl Now {
    /// Whether a timer is set and has run out.
    pub(super) fn has_reached(self, timer: Option<Duration>) -> bool {
        has_reached(self.mono, timer)
    }
}

pub(super) fn has_reached(now: Duration, timer: Option<Duration>) -> bool {
    timer.is_some_and(|moment| moment <= now)
}

/// The first of these timers that is set and still runs.
pub(super) fn next_timer(now: Duration, timers: impl IntoIterator<Item = Option<Duration>>) -> Option<Duration> {
    timers.into_iter().flatten().filter(|moment| *moment > now).min()
}

/// Measures from an event that this operator saw at some moment after it happened, so never too short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Stopwatch {
    seen: Duration,
    /// What had surely passed by then, according to a recorded wall-clock time.
    credit: Duration,
}

impl Stopwatch {
    pub fn start(now: Now) -> Self {
        Self { seen: now.mono, credit: Duration::ZERO }
    }

    pub fn resume(began: Timestamp, now: Now) -> Self {
        let passed = Duration::try_from(now.wall.duration_since(began)).unwrap_or_default();
        Self { seen: now.mono, credit: passed.saturating_sub(CLOCK_TRUST) }
    }

    /// The moment on the monotonic clock at which `length` has surely passed.
    pub fn after(&self, length: Duration) -> Duration {
        self.seen + if length > CLOCK_TRUST { length.saturating_sub(self.credit) } else { length }
    }

    /// As [`Self::after`], but trusts the wall clock for any length. It is for timers that take no hold from anyone.
    pub fn after_by_wall_clock(&self, length: Duration) -> Duration {
        self.seen + length.saturating_sub(self.credit)
    }

    pub fn elapsed(&self, now: Now) -> Duration {
        now.mono.saturating_sub(self.seen) + self.credit
    }
}

/// `length` after `time`, in whole seconds rounded up, for people.
pub(super) fn wall_after(time: Timestamp, length: Duration) -> Timestamp {
    let exact = time.saturating_add(length).unwrap_or(time);
    Timestamp::from_second(exact.as_second() + i64::from(exact.subsec_nanosecond() > 0)).unwrap_or(exact)
}
