//! The state machine for one operator's dealings with a lock's backend key.
//!
//! ```text
//! Untaken ──take──► Taken ──live read of the lock──► Owned ──retired──► Released
//!    │                                                 └──key vanished──► Untaken
//!    ├──a stranger's value──► Occupied ──take──► ...
//!    └──this cluster's value──► Suspect ──its lock uses it──► Occupied
//!                                  └──its lock does not──► LeftBehind ──delete──► Cleared ──take──► ...
//! ```
//!
//! Any call to the backend can also lead to `Unreachable` or `Invalid`, from which the next call is a take.

use std::time::Duration;

use super::{claim::Coverage, key_turns::Turns};
use crate::{
    api::{BackendKey, Lock},
    rules::{
        Answer, Now, Request, Settings,
        timing::{BETWEEN_KEY_CHECKS, BETWEEN_KEY_TRIES},
    },
};

/// How long another operator gets to use a value that it recorded. It may know of a claim that this one does not.
const OTHER_OPERATORS_TIME: Duration = Duration::from_secs(2);

/// What the backend has said about the value that is recorded on the lock.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum State {
    /// Nothing yet, or the key has vanished.
    Untaken,
    /// Ours, for a few seconds. The take may have landed after the value was retired, so it gets no longer lease
    /// until a live answer about the lock has followed it.
    Taken {
        lock_request_sent: bool,
    },
    Owned,
    Released,
    /// Someone else has the key.
    Occupied {
        occupant: Occupant,
        checked_at: Duration,
    },
    /// The key has another value of this cluster, which may have been left behind.
    Suspect(Occupant),
    /// A live read has shown that no lock uses this value, so none ever will.
    LeftBehind(String),
    Cleared(String),
    Unreachable(String),
    Invalid(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Occupant {
    pub value: String,
    /// Whether the lock already had holders when the backend was asked. Then they have lost the key.
    pub displaced_holders: bool,
}

/// The request under way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    Take {
        with_holders: bool,
    },
    /// A short extension, which keeps the key for its holders while the API server does not answer.
    TideOver,
    /// With what it covers for each claim's UID.
    Extend(Vec<(String, Coverage)>),
    Release,
    CheckOccupant(Occupant),
    Clear(String),
}

/// Invariants:
/// - A call is under way exactly while the key's target is in flight, and only for a value that it knows.
/// - Only `Owned` leads to a lease longer than `KEY_MARGIN`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key {
    current: Option<Box<(BackendKey, State)>>,
    call: Option<Call>,
    /// The timer of the next take or routine extension.
    next_call_at: Duration,
    turns: Turns,
    /// The last value that this operator tried to record.
    proposed: Option<String>,
    /// When the value on the lock was first seen there.
    recorded_at: Duration,
}

impl State {
    pub fn is_ours(&self) -> bool {
        matches!(self, Self::Taken { .. } | Self::Owned)
    }
}

impl Key {
    pub fn state_of(&self, key: &BackendKey) -> &State {
        self.current.as_deref().filter(|(own, _)| own.value == key.value).map_or(&State::Untaken, |(_, state)| state)
    }

    pub fn is_ours(&self) -> bool {
        self.current.as_deref().is_some_and(|(_, state)| state.is_ours())
    }

    /// Whether someone else took the key from under the lock's holders.
    pub fn is_lost(&self, lock: &Lock) -> bool {
        let state = lock.status.backend_key.as_ref().filter(|key| !key.retired).map(|key| self.state_of(key));
        matches!(state, Some(State::Occupied { occupant, .. }) if occupant.displaced_holders)
    }

    /// The timer until which an unused value that another operator recorded is not retired.
    pub fn left_to_another_until(&self, lock: &Lock) -> Option<Duration> {
        let key = lock.status.backend_key.as_ref().filter(|key| !key.retired && lock.status.holders.is_empty())?;
        (self.proposed.as_ref() != Some(&key.value)).then_some(self.recorded_at + OTHER_OPERATORS_TIME)
    }

    pub fn next_call_at(&self) -> Option<Duration> {
        self.current.as_ref().map(|_| self.next_call_at)
    }

    pub fn note_lock(&mut self, old: Option<&Lock>, new: Option<&Lock>, now: Now) {
        fn value(lock: Option<&Lock>) -> Option<&str> {
            Some(&lock?.status.backend_key.as_ref()?.value)
        }
        if value(old) != value(new) {
            self.recorded_at = now.mono;
        }
    }

    pub fn note_lock_request(&mut self, request: &Request) {
        if let Some((_, State::Taken { lock_request_sent })) = self.current.as_deref_mut() {
            *lock_request_sent = true;
        }
        if let Request::WriteLock { lock, status } = request
            && let (None, Some(key)) = (&lock.status.backend_key, &status.backend_key)
        {
            self.proposed = Some(key.value.clone());
        }
    }

    /// `is_fresh` if the lock as known is now at least as new as that request.
    pub fn note_lock_answer(&mut self, is_fresh: bool) {
        if let Some((_, state @ State::Taken { lock_request_sent: true })) = self.current.as_deref_mut() {
            *state = if is_fresh { State::Owned } else { State::Taken { lock_request_sent: false } };
            if is_fresh {
                // Holders need their whole lease at once.
                self.next_call_at = Duration::ZERO;
            }
        }
    }

    /// The value that it has taken, if the lock records another or none. Another operator has moved on, or the lock
    /// was removed by force.
    pub fn stray(&self, recorded: Option<&BackendKey>) -> Option<&BackendKey> {
        let (own, state) = self.current.as_deref()?;
        (state.is_ours() && recorded.is_none_or(|key| key.value != own.value)).then_some(own)
    }

    /// Turns to the value that the lock records, once its own is given back.
    pub fn follow(&mut self, recorded: Option<&BackendKey>) {
        let is_current = self.current.as_deref().zip(recorded).is_some_and(|((own, _), key)| own.value == key.value);
        if !is_current && !self.is_ours() {
            self.current = recorded.map(|key| Box::new((key.clone(), State::Untaken)));
        }
    }

    pub fn note_call(&mut self, call: Call) {
        self.call = Some(call);
    }

    /// Gives what the key now covers for each claim's UID.
    pub fn take_answer(&mut self, answer: Answer, settings: &Settings, now: Now) -> Vec<(String, Coverage)> {
        let (Some(call), Some((_, state))) = (self.call.take(), self.current.as_deref_mut()) else { return Vec::new() };
        let (now, mut covered) = (now.mono, Vec::new());
        let (next, pause) = match (call, answer) {
            (Call::CheckOccupant(occupant), answer) if is_left_behind(&occupant.value, &answer) => {
                (State::LeftBehind(occupant.value), Duration::ZERO)
            }
            (Call::CheckOccupant(occupant), _) => (State::Occupied { occupant, checked_at: now }, BETWEEN_KEY_TRIES),
            (_, Answer::Failed(error)) => (State::Unreachable(error), Duration::ZERO),
            (Call::Clear(value), _) => (State::Cleared(value), Duration::ZERO),
            (Call::Release, _) => (State::Released, self.turns.released(now)),
            (_, Answer::InvalidKey(error)) => (State::Invalid(error), BETWEEN_KEY_CHECKS),
            (Call::Take { with_holders }, Answer::Stranger(value)) => {
                self.turns.taken_by_another(&value, now);
                let occupant = Occupant { value, displaced_holders: with_holders };
                (state_when_occupied(occupant, state, settings, now), BETWEEN_KEY_TRIES)
            }
            (Call::Take { .. }, Answer::Done) => {
                self.turns.taken(now);
                (State::Taken { lock_request_sent: false }, BETWEEN_KEY_CHECKS)
            }
            (Call::TideOver, Answer::Done) if *state == State::Owned => (State::Owned, Duration::ZERO),
            (Call::TideOver, Answer::Done) => (state.clone(), BETWEEN_KEY_CHECKS),
            (Call::Extend(coverage), Answer::Done) => {
                covered = coverage;
                (State::Owned, BETWEEN_KEY_CHECKS)
            }
            // The key is not ours any more. A take at once gets it back, or shows who has it.
            _ => (State::Untaken, Duration::ZERO),
        };
        (*state, self.next_call_at) = (next, now + pause);
        covered
    }

    pub fn assert_invariants(&self, is_in_flight: bool) {
        assert_eq!(self.call.is_some(), is_in_flight, "the key's call and its target disagree");
        let state = self.current.as_deref().map(|(_, state)| state);
        match &self.call {
            Some(Call::Extend(_)) => assert_eq!(state, Some(&State::Owned), "an unchecked take is being extended"),
            Some(_) => assert!(state.is_some(), "a call is under way for no value"),
            None => {}
        }
    }
}

/// The state after a take has found someone else's value.
fn state_when_occupied(occupant: Occupant, before: &State, settings: &Settings, now: Duration) -> State {
    match before {
        State::Occupied { occupant: known, checked_at } if known.value == occupant.value => {
            State::Occupied { occupant, checked_at: *checked_at }
        }
        // Deleting it did not help, so it is not tried again at once.
        State::Cleared(value) if *value == occupant.value => State::Occupied { occupant, checked_at: now },
        _ if settings.writer_of(&occupant.value).is_some() => State::Suspect(occupant),
        _ => State::Occupied { occupant, checked_at: now },
    }
}

/// A value is recorded before it is taken. So if a read that began after it was seen lacks it, it is over for good.
fn is_left_behind(value: &str, writer: &Answer) -> bool {
    let is_in_use = |key: &BackendKey| key.value == value && !key.retired;
    match writer {
        Answer::Missing => true,
        Answer::Lock(lock) => !lock.is_unreadable() && !lock.status.backend_key.as_ref().is_some_and(is_in_use),
        _ => false,
    }
}
