//! Passes on what a watch shows of one claim, and notices when that watch has fallen behind.

use std::time::Duration;

use super::feed::{Notice, SILENCE, Subscription};
use crate::rules::contender::{Contender, PATIENCE};

pub(super) struct Watching {
    subscription: Subscription,
    /// The newest version of the contender's claim that the watch has shown, if any.
    shown: Option<u64>,
    lag: Option<Lag>,
}

/// A reply has shown a version that the watch has not.
struct Lag {
    since: Duration,
    check_at: Duration,
}

impl Watching {
    pub fn new(subscription: Subscription) -> Self {
        Self { subscription, shown: None, lag: None }
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Notice {
        self.subscription.next().await
    }

    pub fn pass_on(&mut self, notice: Notice, contender: &mut Contender) {
        let is_deleted = matches!(notice, Notice::Deleted(_));
        match notice {
            Notice::Present(claim) | Notice::Deleted(claim) => {
                if contender.claim().is_some_and(|own| own.meta.uid == claim.meta.uid) {
                    self.shown = Some(claim.meta.version);
                }
                contender.observe(claim, is_deleted);
            }
            Notice::Gap => self.shown = self.shown.map(|_| 0),
            Notice::Denied(error) if self.shown.is_none() => contender.note_watch_denial(error),
            Notice::Denied(_) => {}
        }
    }

    /// Has the contender read its claim if the watch seems stalled, and says when to check again.
    pub fn check(&mut self, contender: &mut Contender, now: Duration) -> Option<Duration> {
        if contender.claim().is_none_or(|claim| self.shown >= Some(claim.meta.version)) {
            self.lag = None;
            return None;
        }
        let lag = self.lag.get_or_insert(Lag { since: now, check_at: now + SILENCE });
        if now >= lag.check_at {
            // A watch that is only slow is left to catch up: reads by all its claims would slow it further.
            let is_stalled = self.subscription.replace_if_silent() || now >= lag.since + PATIENCE;
            if is_stalled && self.subscription.may_read() {
                contender.distrust_watch();
            }
            lag.check_at = now + (now - lag.since).clamp(SILENCE, PATIENCE);
        }
        Some(lag.check_at)
    }
}
