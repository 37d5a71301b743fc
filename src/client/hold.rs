//! What work can know of the hold that it runs under.

use std::{collections::BTreeMap, fmt, panic::RefUnwindSafe, sync::Arc, time::Duration};

use tokio::sync::{mpsc, watch};

use super::clock;
use crate::{
    api::Claim,
    rules::contender::{Error, HoldState, Parting},
};

/// What a holder was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Grant {
    /// See [`Hold::token`].
    pub token: u64,
    /// See [`Hold::slot`].
    pub slot: u32,
}

/// A handle that tells whether a hold is still valid. It cannot release the lock.
///
/// Clone it into tasks and threads. Only [`lost`](Self::lost) needs a runtime; the rest make no request and never
/// wait for one. Once invalid, it stays so.
#[derive(Clone)]
pub struct Hold {
    /// As it was granted.
    claim: Arc<Claim>,
    state: watch::Receiver<HoldState>,
    _in_use: Option<InUse>,
}

/// Marks a handle that work under `run_with_hold` has.
#[derive(Clone)]
pub(super) struct InUse {
    /// It closes when the last handle is dropped. A message says that a panic dropped one.
    pub drops: mpsc::Sender<()>,
    /// The guard, so that the lock is kept while any handle is.
    pub _guard: Arc<dyn Send + Sync + RefUnwindSafe>,
}

impl Drop for InUse {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.drops.try_send(());
        }
    }
}

impl Hold {
    pub(super) fn new(claim: Arc<Claim>, state: watch::Receiver<HoldState>) -> Self {
        Self { claim, state, _in_use: None }
    }

    /// The fencing token: above that of every earlier holder of this lock.
    ///
    /// A process can stall between a check and a write. A system that must never accept a stale holder's write should
    /// store the highest token it has seen, and refuse lower ones.
    pub fn token(&self) -> u64 {
        self.claim.status.token.unwrap_or_default()
    }

    /// The holder's slot: the lowest number, counting from 0, that no other holder had when the lock was granted. With
    /// it a semaphore can give each holder one of N things.
    pub fn slot(&self) -> u32 {
        self.claim.status.slot.unwrap_or_default()
    }

    /// The name of its item, if the lock is a pool.
    pub fn item(&self) -> Option<&str> {
        self.claim.status.item.as_deref()
    }

    /// That item's data, as it was at the grant.
    pub fn item_data(&self) -> &BTreeMap<String, String> {
        &self.claim.status.item_data
    }

    /// The name of the LockClaim, as `kubectl get lc` shows it.
    pub fn claim(&self) -> &str {
        &self.stored().meta.name
    }

    /// Whether the lock is still held: not lost, released or abandoned.
    pub fn is_valid(&self) -> bool {
        self.loss().is_none()
    }

    /// How long the hold lasts if no more renewals get through: zero once invalid, `None` if it does not expire.
    pub fn valid_for(&self) -> Option<Duration> {
        let state = self.state.borrow();
        if state.lost.is_some() { Some(Duration::ZERO) } else { state.deadline().map(clock::until) }
    }

    /// Resolves to an [`Error::Lost`] when the hold is revoked, deleted or out of time. Cancel-safe.
    pub async fn lost(&self) -> Error {
        let mut state = self.state.clone();
        loop {
            let deadline = state.borrow_and_update().deadline();
            if let Some(loss) = self.loss() {
                return loss;
            }
            tokio::select! {
                biased;
                Ok(()) = state.changed() => {}
                () = clock::reach(deadline) => {}
            }
        }
    }

    pub(super) fn loss(&self) -> Option<Error> {
        // The clock is read under the borrow, so that no renewal is taken in between.
        let state = self.state.borrow();
        state.loss(&self.claim, clock::now())
    }

    pub(super) fn parting_after_success(&self) -> Parting {
        self.state.borrow().parting_after_success(clock::now())
    }

    pub(super) fn grant(&self) -> Grant {
        Grant { token: self.token(), slot: self.slot() }
    }

    pub(super) fn marked(self, in_use: InUse) -> Self {
        Self { _in_use: Some(in_use), ..self }
    }

    pub(super) fn stored(&self) -> &Claim {
        &self.claim
    }

    pub(crate) fn state(&self) -> HoldState {
        self.state.borrow().clone()
    }

    /// Changes at each renewal that counts, at a setback, and at the loss.
    pub(crate) fn changes(&self) -> watch::Receiver<HoldState> {
        self.state.clone()
    }
}

impl fmt::Debug for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Hold").field("lock", &self.claim.spec.lock).field("claim", &self.claim.meta.name))
            .field("token", &self.token())
            .finish_non_exhaustive()
    }
}
