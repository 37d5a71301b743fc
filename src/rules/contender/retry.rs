//! When to send a failed request again.

use std::time::Duration;

use super::protocol::{ATTEMPT, Failure, FailureKind, PATIENCE};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(500);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(30);
/// The patience with a server that has never answered and takes no connection.
const FIRST_CONTACT_PATIENCE: Duration = Duration::from_secs(1);

/// Pauses that double.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Backoff {
    jitter: u8,
    count: u32,
}

impl Backoff {
    /// `jitter` is as in [`Terms`](super::Terms).
    pub fn new(jitter: u8) -> Self {
        Self { jitter, count: 0 }
    }

    /// The next pause, which is at most `longest`.
    pub fn next(&mut self, longest: Duration) -> Duration {
        let pause = (FIRST_PAUSE * (1 << self.count)).min(longest / 2);
        self.count = (self.count + 1).min(16);
        pause + pause * self.jitter.into() / 256
    }

    /// Begins again with the shortest pause.
    pub fn reset(&mut self) {
        self.count = 0;
    }
}

/// Attempts at a request, one at a time and for a limited time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Retry {
    began: Duration,
    patience: Duration,
    denial_patience: Duration,
    is_first_contact: bool,
    backoff: Backoff,
    /// The timer of the next attempt. `None` while one is under way.
    next_at: Option<Duration>,
}

impl Retry {
    /// A denial is final, unless [`Self::through_denials`] says otherwise.
    pub fn new(now: Duration, patience: Duration, jitter: u8) -> Self {
        let (denial_patience, backoff) = (Duration::ZERO, Backoff::new(jitter));
        Self { began: now, patience, denial_patience, is_first_contact: false, backoff, next_at: Some(now) }
    }

    /// Also repeats a request that is denied, for this long.
    pub fn through_denials(self, denial_patience: Duration) -> Self {
        Self { denial_patience, ..self }
    }

    /// When the next attempt is due.
    pub fn next_at(&self) -> Option<Duration> {
        self.next_at
    }

    /// Begins an attempt if one is due, and gives its time-out. Those grow, in case the server is only slow.
    pub fn begin(&mut self, now: Duration) -> Option<Duration> {
        self.next_at.take_if(|at| *at <= now)?;
        let longest = (ATTEMPT + now.saturating_sub(self.began)).min(LONGEST_TIMEOUT);
        Some(self.end().saturating_sub(now).clamp(SHORTEST_TIMEOUT, longest))
    }

    /// The attempt was answered, and the next one follows from that at once.
    pub fn go_on(&mut self, now: Duration) {
        self.next_at = Some(now);
    }

    /// Plans the next attempt after `least` and a pause that grows, and gives its time.
    pub fn pause(&mut self, now: Duration, least: Duration) -> Duration {
        *self.next_at.insert(now + least + self.backoff.next(self.patience.min(PATIENCE * 2) / 8))
    }

    /// Plans another attempt after a pause, or says that there is to be none.
    pub fn after_failure(&mut self, failure: &Failure, now: Duration) -> bool {
        self.is_first_contact = failure.is_first_contact;
        let end = match failure.kind {
            FailureKind::Rejected => return false,
            FailureKind::Denied => self.began + self.denial_patience,
            FailureKind::Unserved if failure.is_first_contact => self.began + FIRST_CONTACT_PATIENCE,
            _ => self.end(),
        };
        self.next_at = Some(self.pause(now, failure.retry_after)).filter(|at| *at < end);
        self.next_at.is_some()
    }

    fn end(&self) -> Duration {
        self.began + if self.is_first_contact { self.patience.min(PATIENCE) } else { self.patience }
    }
}
