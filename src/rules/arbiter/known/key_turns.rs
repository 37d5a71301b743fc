//! Leaving a busy lock's key free now and then, so that other clusters get turns.

use std::time::Duration;

use crate::{api::is_dlock_value, rules::timing::KEY_YIELD};

/// After having the key this long, the lock leaves it free for `KEY_YIELD`.
const TURN: Duration = Duration::from_secs(1);
/// How long another lock counts as a rival after its value was seen. Short holds can pass unseen during a `KEY_YIELD`.
const RIVALRY: Duration = Duration::from_secs(10);

/// A turn goes on across holds, until the key has been free for `KEY_YIELD` or someone else has had it.
///
/// Against a rival a turn is one hold. Turns of equal time would give the faster control plane most of the grants.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Turns {
    began_at: Option<Duration>,
    released_at: Duration,
    has_rival_until: Duration,
}

impl Turns {
    pub fn taken(&mut self, now: Duration) {
        self.began_at = self.began_at.filter(|_| now < self.released_at + KEY_YIELD).or(Some(now));
    }

    pub fn taken_by_another(&mut self, value: &str, now: Duration) {
        self.began_at = None;
        if is_dlock_value(value) {
            self.has_rival_until = now + RIVALRY;
        }
    }

    /// Gives the pause before the next take.
    pub fn released(&mut self, now: Duration) -> Duration {
        self.released_at = now;
        let is_over = self.began_at.take_if(|began| now >= *began + TURN || now < self.has_rival_until).is_some();
        if is_over { KEY_YIELD } else { Duration::ZERO }
    }
}
