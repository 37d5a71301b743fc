//! Counts the work under way, and turns away what is past the limits.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use http::StatusCode;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, watch},
    time::timeout,
};

use super::{
    limits::{Limits, READ_TURN_TIMEOUT, READS, READS_PER_CALLER, WINDING_UP},
    problem::Problem,
};
use crate::client::Feeds;

/// Tells tokens apart without keeping them.
pub(super) type Fingerprint = [u8; 32];

pub(super) struct WaitingRoom {
    limits: Limits,
    taken: Mutex<Taken>,
    read_turns: Arc<Semaphore>,
}

#[derive(Default)]
struct Taken {
    total: usize,
    by_caller: HashMap<Fingerprint, Share>,
}

/// What one token has. It is forgotten with its last seat.
struct Share {
    seats: usize,
    read_turns: Arc<Semaphore>,
    feeds: Arc<Feeds>,
}

/// One request's place in the room, until it is dropped.
pub(super) struct Seat {
    room: Arc<WaitingRoom>,
    caller: Fingerprint,
    own_read_turns: Arc<Semaphore>,
    feeds: Arc<Feeds>,
    occupied: watch::Sender<()>,
}

impl WaitingRoom {
    pub fn new(limits: Limits) -> Arc<Self> {
        Arc::new(Self { limits, taken: Mutex::default(), read_turns: Arc::new(Semaphore::new(READS)) })
    }

    pub fn enter(self: &Arc<Self>, caller: Fingerprint) -> Result<Seat, Problem> {
        let full = |count: usize, whose: &str, flag: &str| {
            let detail = format!("{count} requests {whose} are under way already: try again later, or raise {flag}");
            Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, detail))
        };
        let mut taken = self.taken();
        let own = taken.by_caller.get(&caller).map_or(0, |share| share.seats);
        if own >= self.limits.waiting_per_caller {
            return full(own, "with this token", "--max-waiting-per-caller");
        }
        if taken.total >= self.limits.waiting {
            return full(taken.total, "at this gateway", "--max-waiting");
        }
        Ok(self.seat(&mut taken, caller))
    }

    /// For work that frees a lock: it counts, and is never turned away.
    pub fn enter_even_if_full(self: &Arc<Self>, caller: Fingerprint) -> Seat {
        self.seat(&mut self.taken(), caller)
    }

    fn seat(self: &Arc<Self>, taken: &mut Taken, caller: Fingerprint) -> Seat {
        let new_share =
            || Share { seats: 0, read_turns: Arc::new(Semaphore::new(READS_PER_CALLER)), feeds: Arc::default() };
        let share = taken.by_caller.entry(caller).or_insert_with(new_share);
        share.seats += 1;
        taken.total += 1;
        let (own_read_turns, feeds) = (share.read_turns.clone(), share.feeds.clone());
        Seat { room: self.clone(), caller, own_read_turns, feeds, occupied: Default::default() }
    }

    fn taken(&self) -> MutexGuard<'_, Taken> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Seat {
    /// The watches that all requests with this token share. A watch for each request would slow the API server.
    pub fn feeds(&self) -> Arc<Feeds> {
        self.feeds.clone()
    }

    /// A turn to read a lock's queue, of any length.
    pub async fn read_turn(&self) -> Result<[OwnedSemaphorePermit; 2], Problem> {
        let take = async |turns: &Arc<Semaphore>| turns.clone().acquire_owned().await.expect("it is never closed");
        // The token's own turn comes first, so that its backlog stays out of the line that all share.
        let both = async { [take(&self.own_read_turns).await, take(&self.room.read_turns).await] };
        let late = |_| Problem::new(StatusCode::TOO_MANY_REQUESTS, "too many locks are being read: try again later");
        timeout(READ_TURN_TIMEOUT, both).await.map_err(late)
    }

    /// Ends when the seat is free, or has stayed taken for a moment. To await it before answering keeps a caller's
    /// next request from meeting the seat of its last.
    pub fn winding_up(&self) -> impl Future<Output = ()> + use<> {
        let mut occupied = self.occupied.subscribe();
        async move { _ = timeout(WINDING_UP, occupied.changed()).await }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut taken = self.room.taken();
        taken.total -= 1;
        if let Some(share) = taken.by_caller.remove(&self.caller).filter(|share| share.seats > 1) {
            taken.by_caller.insert(self.caller, Share { seats: share.seats - 1, ..share });
        }
    }
}
