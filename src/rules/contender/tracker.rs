//! Keeping one claim renewed, and its state known.

use std::{sync::Arc, time::Duration};

use super::{
    error::Error,
    protocol::{ATTEMPT, Action, Call, Failure, FailureKind, Reply},
    retry::Backoff,
    window::Window,
};
use crate::{
    api::{Claim, ClaimPhase, Ttl, WAITER_TTL},
    rules::time::has_reached,
};

/// Renewals in one TTL. Two can fail before the time is up.
const RENEWALS_PER_TTL: u32 = 3;
/// A holder's calls under way at once.
const MOST_CALLS: u32 = 4;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tracker {
    /// The newest version seen.
    claim: Arc<Claim>,
    gone: bool,
    window: Window,
    /// How many of the claim's generations this contender made.
    writes: i64,
    /// When the last write that was answered was sent. `None` asks for a renewal at once.
    last_write: Option<Duration>,
    /// When the last call that was answered was sent.
    last_contact: Duration,
    wants_read: bool,
    /// The version on which a swap last lost, and whether a read has followed.
    lost_swap: Option<(u64, bool)>,
    wants_ttl: Option<Ttl>,
    calls_in_flight: u32,
    last_call: Duration,
    outage: Option<Outage>,
    backoff: Backoff,
}

/// Calls have failed, and none has been answered since.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Outage {
    pub since: Duration,
    pub last: Failure,
    retry_at: Duration,
}

impl Tracker {
    /// `written` is when this contender sent the write that `claim` answers, if it does answer one.
    pub fn new(claim: Arc<Claim>, written: Option<Duration>, now: Duration, jitter: u8) -> Self {
        let mut tracker = Self {
            claim: Arc::clone(&claim),
            gone: false,
            window: Window::default(),
            writes: 0,
            last_write: None,
            last_contact: written.unwrap_or(now),
            wants_read: false,
            lost_swap: None,
            wants_ttl: None,
            calls_in_flight: 0,
            last_call: Duration::ZERO,
            outage: None,
            backoff: Backoff::new(jitter),
        };
        tracker.learn(claim, written);
        tracker
    }

    pub fn claim(&self) -> &Arc<Claim> {
        &self.claim
    }

    pub fn is_gone(&self) -> bool {
        self.gone
    }

    pub fn window(&self) -> &Window {
        &self.window
    }

    pub fn writes(&self) -> i64 {
        self.writes
    }

    pub fn outage(&self) -> Option<&Outage> {
        self.outage.as_ref()
    }

    pub fn has_calls_in_flight(&self) -> bool {
        self.calls_in_flight > 0
    }

    /// Whether a call that was sent at or after `moment` has been answered.
    pub fn is_current_as_of(&self, moment: Duration) -> bool {
        self.last_contact >= moment
    }

    /// The TTL in force, or the best guess before the operator has said.
    pub fn ttl(&self) -> Ttl {
        self.claim.status.ttl.clone().or_else(|| self.claim.spec.ttl.clone()).unwrap_or_default()
    }

    pub fn loss(&self) -> Option<Error> {
        Error::loss_of(&self.claim).or_else(|| self.gone.then(|| Error::deleted(&self.claim)))
    }

    pub fn read_now(&mut self) {
        self.wants_read = true;
    }

    /// Renews at once, unless a renewal that was sent since `moment` has been answered.
    pub fn renew_since(&mut self, moment: Duration) {
        self.last_write.take_if(|sent| *sent < moment);
    }

    /// Has renewals carry this TTL until the claim asks for it. Earlier failures say nothing about that.
    pub fn ask_for_ttl(&mut self, ttl: Option<Ttl>) {
        (self.wants_ttl, self.outage) = (ttl, None);
    }

    /// The timer of the next call.
    pub fn next_call_at(&self) -> Option<Duration> {
        let due_at = if self.wants_read { Duration::ZERO } else { self.renew_at()? };
        let room_at =
            if self.has_calls_in_flight() { self.last_call + self.second_try_after()? } else { Duration::ZERO };
        Some(due_at.max(room_at).max(self.outage.as_ref().map_or(Duration::ZERO, |outage| outage.retry_at)))
    }

    pub fn poll(&mut self, now: Duration) -> Option<Action> {
        self.next_call_at().filter(|at| *at <= now)?;
        (self.calls_in_flight, self.last_call) = (self.calls_in_flight + 1, now);
        let keeps_mark = self.claim.is_queued() && self.claim.is_unacknowledged();
        let call = match has_reached(now, self.renew_at()) {
            true if !keeps_mark => Call::Renew { uid: self.claim.meta.uid.clone(), ttl: self.ttl_to_send().cloned() },
            true if !self.is_outdated() => Call::KeepPlace(Arc::clone(&self.claim)),
            _ => Call::Read,
        };
        let timeout = match self.second_try_after() {
            Some(pause) => pause * MOST_CALLS,
            None => self.interval().unwrap_or(ATTEMPT).max(ATTEMPT),
        };
        Some(Action::Send { call, timeout, can_wait: self.claim.is_queued() })
    }

    fn is_outdated(&self) -> bool {
        self.lost_swap == Some((self.claim.meta.version, false))
    }

    fn renew_at(&self) -> Option<Duration> {
        // Renewing a claim that has no phase yet would cost its place in the queue.
        let is_live = matches!(self.claim.status.phase, Some(ClaimPhase::Waiting | ClaimPhase::Held));
        match self.last_write.filter(|_| self.ttl_to_send().is_none() && !self.claim.awaits_acknowledgement()) {
            _ if !is_live || self.gone || self.claim.spec.done => None,
            Some(sent) => Some(sent + self.interval()?),
            None => Some(Duration::ZERO),
        }
    }

    fn ttl_to_send(&self) -> Option<&Ttl> {
        let (asked, in_force) = (self.claim.spec.ttl.as_ref(), self.ttl());
        self.wants_ttl.as_ref().filter(|ttl| ttl.outlasts(&in_force) && asked.is_none_or(|asked| ttl.outlasts(asked)))
    }

    fn interval(&self) -> Option<Duration> {
        let ttl = match self.ttl().get() {
            ttl if self.claim.is_queued() => ttl.map_or(WAITER_TTL, |ttl| ttl.min(WAITER_TTL)),
            ttl => ttl?,
        };
        Some(ttl / RENEWALS_PER_TTL)
    }

    /// A holder cannot tell a dead connection from a slow server, so it tries again and keeps listening too.
    /// Waiters have less to lose, and may be many.
    fn second_try_after(&self) -> Option<Duration> {
        (!self.claim.is_queued()).then(|| (self.interval().unwrap_or(WAITER_TTL) / 2).min(ATTEMPT))
    }

    pub fn take_reply(&mut self, call: &Call, sent: Duration, reply: Reply, now: Duration) {
        self.calls_in_flight -= 1;
        match reply {
            Reply::Failed(_) if sent < self.last_contact => return,
            Reply::Failed(Failure { kind: FailureKind::Conflict, .. })
                if let Call::KeepPlace(old) = call
                    && self.lost_swap != Some((old.meta.version, true)) =>
            {
                self.lost_swap = Some((old.meta.version, false));
                return;
            }
            // A restarting API server denies requests for a while, so no failure is the end.
            Reply::Failed(last) => {
                let interval = self.interval().unwrap_or(WAITER_TTL);
                // A longer pause than that would cost the lock, or the place in its queue.
                let pause = self.backoff.next((interval / 4).min(ATTEMPT)).max(last.retry_after.min(interval));
                let since = self.outage.as_ref().map_or(sent, |outage| outage.since);
                self.outage = Some(Outage { since, last, retry_at: now + pause });
                return;
            }
            Reply::Claim(claim) if claim.meta.uid == self.claim.meta.uid => {
                // A lost swap is followed by a live read, whose version is lower if etcd was restored.
                if self.is_outdated() {
                    (self.lost_swap, self.claim) = (Some((self.claim.meta.version, true)), Arc::clone(&claim));
                }
                self.learn(claim, matches!(call, Call::Renew { .. } | Call::KeepPlace(_)).then_some(sent));
            }
            _ => self.forget(),
        }
        (self.outage, self.wants_read, self.last_contact) = (None, false, self.last_contact.max(sent));
        self.backoff.reset();
    }

    /// Takes a version that a watch showed. `is_deleted` if that was its last.
    pub fn observe(&mut self, claim: Arc<Claim>, is_deleted: bool) {
        if claim.meta.uid == self.claim.meta.uid {
            self.learn(claim, None);
            if is_deleted {
                self.forget();
            }
        }
    }

    fn learn(&mut self, claim: Arc<Claim>, written: Option<Duration>) {
        match written {
            Some(sent) => {
                self.window.answered(sent, &claim);
                self.last_write = self.last_write.max(written);
                self.writes += 1;
            }
            None => self.window.saw(&claim),
        }
        // An end counts at any version, since versions fall when etcd is restored.
        let has_ended = |claim: &Claim| claim.is_over() || claim.has_ended_uncleanly();
        if claim.meta.version > self.claim.meta.version || (has_ended(&claim) && !has_ended(&self.claim)) {
            self.claim = claim;
        }
    }

    fn forget(&mut self) {
        self.gone = true;
        self.window.close();
    }
}
