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

    pub fn elapsed(&self, now: Now) -> Duration {
        now.mono.saturating_sub(self.seen) + self.credit
    }
}

/// The time of one decision, which notes when its answer could next change by itself.
pub(super) struct Timer {
    pub now: Now,
    pub wake: Option<Duration>,
}

impl Timer {
    pub fn new(now: Now) -> Self {
        Self { now, wake: None }
    }

    /// Whether `moment` has come. If not, the decision is made again then.
    pub fn reached(&mut self, moment: Duration) -> bool {
        if moment > self.now.mono {
            self.wake = Some(self.wake.map_or(moment, |wake| wake.min(moment)));
        }
        moment <= self.now.mono
    }
}

/// `length` after `time`, in whole seconds rounded up, for people.
pub(super) fn wall_after(time: Timestamp, length: Duration) -> Timestamp {
    let exact = time.saturating_add(length).unwrap_or(time);
    Timestamp::from_second(exact.as_second() + i64::from(exact.subsec_nanosecond() > 0)).unwrap_or(exact)
}
