//! A held lock.

use std::{fmt, sync::Arc, time::Duration};

use tokio::sync::{mpsc, oneshot, watch};

use super::{
    Error, clock,
    holding::{Order, overdue},
    pending::runtime_stopped,
};
use crate::api::Claim;

/// A held lock, renewed in the background until it is released, dropped or lost.
///
/// Unlike a lock in memory, it can be lost while you have it: race the work against [`lost`](Self::lost), or let
/// [`Acquire::run`](crate::Acquire::run) do that. Dropping it releases the lock from a background task, which a
/// program that is about to exit does not wait for; prefer [`release`](Self::release).
#[must_use = "dropping the guard releases the lock"]
pub struct Guard {
    claim: Arc<Claim>,
    tenure: watch::Receiver<Tenure>,
    orders: mpsc::UnboundedSender<Order>,
    releases_on_drop: bool,
}

/// What a holder was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Grant {
    /// See [`Guard::token`].
    pub token: u64,
    /// See [`Guard::slot`].
    pub slot: u32,
}

/// How long a hold lasts, as far as its client knows.
#[derive(Clone, Debug)]
pub(crate) struct Tenure {
    /// On [`clock::now`]; `None` is never. After a revocation the time until then is still promised.
    pub deadline: Option<Duration>,
    pub lost: Option<Error>,
}

impl Guard {
    pub(super) fn new(
        claim: Arc<Claim>,
        tenure: watch::Receiver<Tenure>,
        orders: mpsc::UnboundedSender<Order>,
    ) -> Self {
        Self { claim, tenure, orders, releases_on_drop: true }
    }

    /// The fencing token: above that of every earlier holder of this lock.
    ///
    /// A process can stall between a check and a write. What must never take a stale holder's write
    /// should keep the highest token it has seen, and refuse lower ones.
    pub fn token(&self) -> u64 {
        self.claim.status.token.unwrap_or_default()
    }

    /// The lowest number from 0 that no other holder had at the grant, so that a semaphore can hand out N things.
    pub fn slot(&self) -> u32 {
        self.claim.status.slot.unwrap_or_default()
    }

    /// The name of the LockClaim, as `kubectl get lc` shows it.
    pub fn claim(&self) -> &str {
        &self.claim.meta.name
    }

    /// Whether the lock is still held. It reads the clock and makes no request.
    pub fn is_valid(&self) -> bool {
        self.loss().is_none()
    }

    /// How long the hold lasts if no more renewals get through: zero once lost, `None` if it does not expire.
    pub fn valid_for(&self) -> Option<Duration> {
        let tenure = self.tenure.borrow();
        if tenure.lost.is_some() { Some(Duration::ZERO) } else { tenure.deadline.map(clock::until) }
    }

    /// Resolves to an [`Error::Lost`] when the hold is revoked, deleted or out of time. Cancel-safe.
    pub async fn lost(&self) -> Error {
        let mut tenure = self.tenure.clone();
        loop {
            let deadline = tenure.borrow_and_update().deadline;
            if let Some(loss) = self.loss() {
                return loss;
            }
            tokio::select! {
                biased;
                Ok(()) = tenure.changed() => {}
                () = clock::reach(deadline) => {}
            }
        }
    }

    /// Releases the lock, and waits until the next in line can have it.
    ///
    /// # Errors
    ///
    /// [`Error::Lost`] if the hold had ended before. [`Error::Unavailable`] if the cluster does not answer
    /// within 8 s; the release then goes on in the background, and the TTL ends the hold in any case.
    pub async fn release(mut self) -> Result<(), Error> {
        let loss = self.loss();
        let (reply, released) = oneshot::channel();
        self.releases_on_drop = false;
        let _ = self.orders.send(Order::Release(Some(reply)));
        let Some(loss) = loss else {
            return released.await.unwrap_or_else(|_| Err(runtime_stopped()));
        };
        // A holder that was cut off is probably still cut off.
        let _ = tokio::time::timeout(Duration::from_secs(2), released).await;
        Err(loss)
    }

    fn loss(&self) -> Option<Error> {
        let tenure = self.tenure.borrow();
        let is_overdue = tenure.deadline.is_some_and(|deadline| clock::now() >= deadline);
        tenure.lost.clone().or_else(|| is_overdue.then(|| overdue(&self.claim, None)))
    }

    /// The claim as it was granted.
    pub(crate) fn stored(&self) -> &Claim {
        &self.claim
    }

    /// Changes at each renewal that counts, and at the loss.
    pub(crate) fn tenure(&self) -> watch::Receiver<Tenure> {
        self.tenure.clone()
    }

    /// Stops renewing, and releases nothing.
    pub(crate) fn detach(self) {
        drop(self.without_release());
    }

    pub(super) fn without_release(mut self) -> Self {
        self.releases_on_drop = false;
        self
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        // The task obeys the first order only.
        let _ = self.orders.send(if self.releases_on_drop { Order::Release(None) } else { Order::Detach });
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Guard").field("lock", &self.claim.spec.lock).field("claim", &self.claim()))
            .field("token", &self.token())
            .finish_non_exhaustive()
    }
}
