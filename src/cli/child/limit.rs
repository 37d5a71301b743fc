//! When a command must stop.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The most that SIGKILL is sent ahead of a hold's deadline, for the kernel to finish the job.
const KILL_MARGIN: Duration = Duration::from_secs(1);

/// The times of SIGTERM and SIGKILL, on [`crate::client::clock`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limit {
    pub term_at: Duration,
    pub kill_at: Duration,
}

impl Limit {
    pub const NEVER: Self = Self { term_at: Duration::MAX, kill_at: Duration::MAX };

    /// SIGTERM at `term_at`, and SIGKILL after `grace`.
    pub fn starting(term_at: Duration, grace: Duration) -> Self {
        Self { term_at, kill_at: term_at + grace }
    }

    /// Ends a command before `deadline`. It takes at most 30% of the TTL, so that late renewals still count.
    pub fn before(deadline: Duration, ttl: Duration, grace: Duration) -> Self {
        let kill_at = deadline.saturating_sub(KILL_MARGIN.min(ttl / 10));
        Self { term_at: kill_at.saturating_sub(grace.min(ttl / 5)), kill_at }
    }

    /// Keeps to both limits.
    pub fn and(self, other: Self) -> Self {
        Self { term_at: self.term_at.min(other.term_at), kill_at: self.kill_at.min(other.kill_at) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_signals_come_before_the_deadline_and_leave_time_to_renew() {
        let deadline = Duration::from_secs(10_000_000);
        for ttl in [1, 2, 30, 3600, 720 * 3600].map(Duration::from_secs) {
            for grace in [0, 1, 10, 720 * 3600].map(Duration::from_secs) {
                let Limit { term_at, kill_at } = Limit::before(deadline, ttl, grace);
                assert!(term_at <= kill_at && kill_at + Duration::from_millis(100) <= deadline);
                assert!(deadline - term_at <= ttl * 3 / 10);
            }
        }
    }
}
