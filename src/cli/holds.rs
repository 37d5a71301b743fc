//! The locks that one `dlock run` holds, and the limit that they set on its command.

use std::{cell::Cell, future::pending, time::Duration};

use futures::{
    FutureExt, Stream, StreamExt,
    future::{join_all, select_all},
    stream,
};

use super::{child::Limit, output};
use crate::{
    api::{Claim, Ttl, reason},
    client::{Error, Guard, clock},
};

/// The grace when the lock may have passed on already, as after `break --now`.
const FORCED_GRACE: Duration = Duration::from_secs(1);

/// A holder that was cut off tries this long to release, which saves the rest of a TTL at best.
const LAST_RELEASE: Duration = Duration::from_secs(3);
/// The losses after which the time already promised still stands.
const KEEP_PERMIT: [&str; 3] = [reason::REVOKED, reason::MAX_HOLD_EXCEEDED, Error::DEADLINE_PASSED];

pub struct Holds {
    guards: Vec<Guard>,
    grace: Duration,
    announced: Cell<bool>,
}

impl Holds {
    pub fn new(grace: Duration) -> Self {
        Self { guards: Vec::new(), grace, announced: Cell::new(false) }
    }

    pub fn add(&mut self, guard: Guard) {
        self.guards.push(guard);
    }

    pub fn guards(&self) -> &[Guard] {
        &self.guards
    }

    /// Resolves when any is lost.
    pub async fn lost(&self) -> Error {
        if self.guards.is_empty() {
            return pending().await;
        }
        select_all(self.guards.iter().map(|guard| guard.lost().boxed_local())).await.0
    }

    /// The limit as of now.
    pub fn limit(&self) -> Limit {
        self.guards.iter().map(|guard| self.limit_of(guard)).fold(Limit::NEVER, Limit::and)
    }

    fn limit_of(&self, guard: &Guard) -> Limit {
        let tenure = guard.tenure().borrow().clone();
        let ttl = guard.stored().status.ttl.as_ref().and_then(Ttl::get);
        let promised = tenure.deadline.zip(ttl).map_or(Limit::NEVER, |(end, ttl)| Limit::before(end, ttl, self.grace));
        match tenure.lost {
            None => promised,
            Some(Error::Lost { reason, .. }) if KEEP_PERMIT.contains(&&*reason) => {
                promised.and(Limit::starting(clock::now(), self.grace))
            }
            Some(_) => promised.and(Limit::starting(clock::now(), self.grace.min(FORCED_GRACE))),
        }
    }

    /// The limit after each renewal and loss.
    pub fn limits(&self) -> impl Stream<Item = Limit> {
        let changes = self.guards.iter().map(|guard| {
            let mut tenure = guard.tenure();
            tenure.mark_changed();
            stream::unfold(tenure, async |mut tenure| tenure.changed().await.ok().map(|()| ((), tenure))).boxed_local()
        });
        stream::select_all(changes).map(|()| self.limit())
    }

    /// Says, once, why the command has to stop.
    pub fn announce_loss(&self) {
        if self.announced.replace(true) {
            return;
        }
        let lost = self.guards.iter().find_map(|guard| guard.tenure().borrow().lost.clone());
        let cause = lost.map_or_else(
            || "the lock was not renewed in time: the cluster is out of reach, or dlock was stopped".to_owned(),
            |error| error.to_string(),
        );
        output::say(format!("stopping the command: {cause}"));
    }

    /// Releases all. A failure is only a warning, since the work is over.
    pub async fn release(self) {
        for (lock, released) in self.release_each().await {
            match released {
                Ok(()) => {}
                Err(error @ Error::Lost { .. }) => output::say(format!("warning: at its release, {error}")),
                Err(error) => output::say(format!("warning: {lock} was not released, and is left to expire: {error}")),
            }
        }
    }

    /// Releases what is left after a loss that has been reported.
    pub async fn release_lost(self) {
        let _ = tokio::time::timeout(LAST_RELEASE, self.release_each()).await;
    }

    async fn release_each(self) -> Vec<(String, Result<(), Error>)> {
        join_all(self.guards.into_iter().map(async |guard| (guard.stored().spec.lock.clone(), guard.release().await)))
            .await
    }

    /// Stops renewing and releases nothing.
    pub fn abandon(self) -> Vec<Claim> {
        let claims = self.guards.iter().map(|guard| guard.stored().clone()).collect();
        self.guards.into_iter().for_each(Guard::detach);
        claims
    }
}
