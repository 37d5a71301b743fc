//! Counts the acquisitions under way, and turns away those past the limits.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use http::StatusCode;

use super::{limits::Limits, problem::Problem};

/// Tells tokens apart without keeping them.
pub(super) type Fingerprint = [u8; 32];

pub(super) struct WaitingRoom {
    limits: Limits,
    taken: Mutex<Taken>,
}

#[derive(Default)]
struct Taken {
    total: usize,
    by_caller: HashMap<Fingerprint, usize>,
}

/// One request's place in the room, until it is dropped.
pub(super) struct Seat<'a> {
    room: &'a WaitingRoom,
    caller: Fingerprint,
}

impl WaitingRoom {
    pub fn new(limits: Limits) -> Self {
        Self { limits, taken: Mutex::default() }
    }

    pub fn enter(&self, caller: Fingerprint) -> Result<Seat<'_>, Problem> {
        let full = |count: usize, whose: &str, flag: &str| {
            let detail = format!("{count} requests {whose} are waiting already: try again later, or raise {flag}");
            Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, detail))
        };
        let mut taken = self.taken();
        let own = taken.by_caller.get(&caller).copied().unwrap_or(0);
        if own >= self.limits.waiting_per_caller {
            return full(own, "with this token", "--max-waiting-per-caller");
        }
        if taken.total >= self.limits.waiting {
            return full(taken.total, "to this gateway", "--max-waiting");
        }
        taken.total += 1;
        taken.by_caller.insert(caller, own + 1);
        Ok(Seat { room: self, caller })
    }

    fn taken(&self) -> MutexGuard<'_, Taken> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        let mut taken = self.room.taken();
        taken.total -= 1;
        if let Some(own @ 2..) = taken.by_caller.remove(&self.caller) {
            taken.by_caller.insert(self.caller, own - 1);
        }
    }
}
