//! Keeps one claim alive and its state known, by the watch, by renewals and, if those fail, by reads.

use std::{sync::Arc, time::Duration};

use futures::{
    StreamExt,
    future::{BoxFuture, OptionFuture},
    stream::FuturesUnordered,
};

use super::{
    Client, Error, clock,
    feed::{Notice, SILENCE, Subscription},
    requests::{ATTEMPT, Failure, PATIENCE},
    retry::Pauses,
};
use crate::{
    api::{Claim, ClaimPhase, Ttl, WAITER_TTL},
    rules::Window,
};

/// Renewals in one TTL. Two can fail before the time is up.
const RENEWALS_PER_TTL: u32 = 3;
/// A holder's requests under way at once.
const MOST_CALLS: u32 = 4;

pub(super) struct Tracker {
    pub client: Client,
    pub subscription: Subscription,
    /// The newest version seen.
    pub claim: Arc<Claim>,
    pub window: Window,
    pub gone: bool,
    /// Since when requests have failed, and the last error.
    pub trouble: Option<(Duration, Error)>,
    /// When the last request that was answered was sent.
    pub contact: Duration,
    /// Why a watch that never showed this claim was refused.
    pub watch_denied: Option<Error>,
    /// How many of the claim's generations this tracker made.
    pub writes: i64,
    last_write: Option<Duration>,
    /// The newest version that the watch has shown, if any.
    watched: Option<u64>,
    doubt: Option<Doubt>,
    read_wanted: bool,
    calls: FuturesUnordered<BoxFuture<'static, Answer>>,
    last_call: Duration,
    retry: Option<(Duration, Pauses)>,
}

/// The watch is behind what this tracker knows.
struct Doubt {
    since: Duration,
    check_at: Duration,
}

struct Answer {
    sent: Duration,
    was_renewal: bool,
    claim: Result<Option<Claim>, Failure>,
}

impl Tracker {
    /// `written` is when this client sent the write that `claim` answers, if it does answer one.
    pub fn new(client: Client, subscription: Subscription, claim: Claim, written: Option<Duration>) -> Self {
        let claim = Arc::new(claim);
        let mut tracker = Self {
            client,
            subscription,
            claim: claim.clone(),
            window: Window::default(),
            gone: false,
            trouble: None,
            contact: clock::now(),
            watch_denied: None,
            writes: 0,
            last_write: None,
            watched: None,
            doubt: None,
            read_wanted: false,
            calls: FuturesUnordered::new(),
            last_call: Duration::ZERO,
            retry: None,
        };
        tracker.learn(claim, written);
        tracker
    }

    /// The TTL in force, or the best guess before the operator has said. `None` is `never`.
    pub fn ttl(&self) -> Option<Duration> {
        self.claim.status.ttl.as_ref().or(self.claim.spec.ttl.as_ref()).map_or_else(|| Ttl::default().get(), Ttl::get)
    }

    pub fn loss(&self) -> Option<Error> {
        Error::loss_of(&self.claim).or_else(|| self.gone.then(|| Error::deleted(&self.claim)))
    }

    /// Renews at once unless a renewal sent since `moment` has been answered.
    pub fn renew_since(&mut self, moment: Duration) {
        self.last_write.take_if(|sent| *sent < moment);
    }

    /// Reads the claim unless a request sent since `moment` has been answered.
    pub fn is_current_as_of(&mut self, moment: Duration) -> bool {
        self.read_wanted = self.contact < moment;
        !self.read_wanted
    }

    /// Does what is due, and returns when anything may have changed or at `wake`. Cancel-safe.
    pub async fn step(&mut self, wake: Option<Duration>) {
        let wake = wake.into_iter().chain(self.start_what_is_due()).min();
        let alarm = OptionFuture::from(wake.map(|moment| tokio::time::sleep(clock::until(moment))));
        tokio::select! {
            biased;
            notice = self.subscription.next() => self.take_notice(notice),
            Some(answer) = self.calls.next() => self.take_answer(answer),
            Some(()) = alarm => {}
        }
    }

    /// Waits for the requests under way.
    pub async fn settle(&mut self) {
        while let Some(answer) = self.calls.next().await {
            self.take_answer(answer);
        }
    }

    /// Starts a request if one is due, and says when to look again.
    fn start_what_is_due(&mut self) -> Option<Duration> {
        let now = clock::now();
        if !self.calls.is_empty() {
            let second_try_at = self.last_call + self.second_try_after()?;
            if now < second_try_at {
                return Some(second_try_at);
            }
        }
        if let Some((retry_at, _)) = self.retry.as_ref().filter(|(retry_at, _)| now < *retry_at) {
            return Some(*retry_at);
        }
        if let Some(doubt) = self.doubt.as_mut().filter(|doubt| now >= doubt.check_at) {
            // A watch that is only slow is left to catch up: reads by all its claims would slow it further.
            let is_due = self.subscription.replace_if_silent() || now >= doubt.since + PATIENCE;
            self.read_wanted |= is_due && self.subscription.may_read();
            doubt.check_at = now + (now - doubt.since).clamp(SILENCE, PATIENCE);
        }
        let renew_at = self.renew_at();
        let renews = renew_at.is_some_and(|moment| now >= moment);
        if renews || self.read_wanted {
            self.calls.push(self.request(renews));
            self.last_call = now;
            return self.second_try_after().map(|pause| now + pause);
        }
        renew_at.into_iter().chain(self.doubt.as_ref().map(|doubt| doubt.check_at)).min()
    }

    fn renew_at(&self) -> Option<Duration> {
        // Renewing a claim that has no phase yet would cost its place in the queue.
        if !matches!(self.claim.status.phase, Some(ClaimPhase::Waiting | ClaimPhase::Held)) {
            return None;
        }
        self.last_write.map_or(Some(Duration::ZERO), |sent| Some(sent + self.interval()?))
    }

    fn interval(&self) -> Option<Duration> {
        let ttl = match self.ttl() {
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

    fn request(&self, was_renewal: bool) -> BoxFuture<'static, Answer> {
        let (client, claim) = (self.client.clone(), self.claim.clone());
        let timeout = match self.second_try_after() {
            Some(pause) => pause * MOST_CALLS,
            None => self.interval().unwrap_or(ATTEMPT).max(ATTEMPT),
        };
        Box::pin(async move {
            let _turn = if claim.is_queued() { client.turn().await } else { None };
            let (requests, sent) = (client.requests.within(timeout), clock::now());
            let claim = if was_renewal { requests.renew(&claim).await } else { requests.reread(&claim).await };
            Answer { sent, was_renewal, claim }
        })
    }

    fn take_answer(&mut self, Answer { sent, was_renewal, claim }: Answer) {
        match claim {
            Ok(claim) => {
                (self.trouble, self.retry, self.read_wanted) = (None, None, false);
                self.contact = self.contact.max(sent);
                match claim {
                    Some(claim) => self.learn(Arc::new(claim), was_renewal.then_some(sent)),
                    None => self.forget(),
                }
            }
            Err(_) if sent < self.contact => {}
            // A restarting API server denies requests for a while, so no failure is the end.
            Err(Failure { error, .. }) => {
                tracing::debug!(claim = self.claim.meta.name, %error, "will try again");
                let longest = (self.interval().unwrap_or(WAITER_TTL) / 4).min(ATTEMPT);
                let mut pauses = self.retry.take().map_or_else(|| Pauses::up_to(longest), |(_, pauses)| pauses);
                self.retry = Some((clock::now() + pauses.next(), pauses));
                self.trouble = Some((self.trouble.take().map_or(sent, |(since, _)| since), error));
            }
        }
    }

    fn take_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Present(claim) | Notice::Deleted(claim) if claim.meta.uid != self.claim.meta.uid => {}
            Notice::Present(claim) => {
                self.watched = Some(claim.meta.version);
                self.learn(claim, None);
            }
            Notice::Deleted(claim) => {
                self.learn(claim, None);
                // Removing the client's label looks the same. Stopping is safe then too.
                self.forget();
            }
            Notice::Gap => {
                self.watched = self.watched.map(|_| 0);
                self.weigh_watch();
            }
            Notice::Denied(error) => self.watch_denied = self.watched.is_none().then_some(error),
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
        if claim.meta.version > self.claim.meta.version {
            self.claim = claim;
        }
        self.weigh_watch();
    }

    fn weigh_watch(&mut self) {
        if self.watched >= Some(self.claim.meta.version) {
            self.doubt = None;
        } else if self.doubt.is_none() {
            let since = clock::now();
            self.doubt = Some(Doubt { since, check_at: since + SILENCE });
        }
    }

    fn forget(&mut self) {
        self.gone = true;
        self.window.close();
    }
}
