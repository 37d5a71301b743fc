//! Passes on what a watch shows of one claim, and notices when that watch has fallen behind.

use std::time::Duration;

use futures::{FutureExt, future::BoxFuture};

use super::{
    clock,
    feed::{Notice, SILENCE, Subscription},
    requests::Requests,
};
use crate::{
    api::Lock,
    rules::contender::{Contender, PATIENCE},
};

pub(super) struct Watching {
    subscription: Subscription,
    requests: Requests,
    lock_read: Option<BoxFuture<'static, Option<Lock>>>,
    next_lock_read_at: Duration,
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
    pub fn new(subscription: Subscription, requests: Requests) -> Self {
        Self { subscription, requests, lock_read: None, next_lock_read_at: Duration::ZERO, shown: None, lag: None }
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Notice {
        if let Some(read) = &mut self.lock_read {
            let lock = tokio::select! {
                notice = self.subscription.next() => return notice,
                lock = read => lock,
            };
            self.lock_read = None;
            if let Some(lock) = lock {
                return Notice::Lock(lock.into());
            }
        }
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
            Notice::Lock(lock) => contender.note_lock(&lock, clock::now()),
        }
    }

    /// Says when to check again.
    pub fn check(&mut self, contender: &mut Contender, now: Duration) -> Option<Duration> {
        [self.check_operator(contender, now), self.check_lag(contender, now)].into_iter().flatten().min()
    }

    /// Passes on signs of an operator, and looks for one while the contender is in doubt.
    fn check_operator(&mut self, contender: &mut Contender, now: Duration) -> Option<Duration> {
        contender.note_operator_at_work(self.subscription.operator_seen());
        let doubt_from = contender.doubts_operator_from()?;
        if now < doubt_from {
            return Some(doubt_from);
        }
        self.subscription.look_for_operator();
        // The lock may say why its claims get no answer, and reading it needs fewer rights than a watch.
        let is_time = now >= (doubt_from + SILENCE).max(self.next_lock_read_at) && self.lock_read.is_none();
        if let Some(claim) = contender.claim().filter(|_| is_time && self.subscription.may_read()) {
            let (requests, name) = (self.requests.in_namespace(claim.lock_namespace()), claim.lock_name());
            self.lock_read = Some(async move { requests.lock(&name).await.ok().flatten() }.boxed());
            self.next_lock_read_at = now + SILENCE;
        }
        Some(now + SILENCE)
    }

    /// Has the contender read its claim if the watch seems stalled.
    fn check_lag(&mut self, contender: &mut Contender, now: Duration) -> Option<Duration> {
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
