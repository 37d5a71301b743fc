//! Whether the operator's tokens are sure to rise. It decides nothing while they are not.
//!
//! It raises the offset when it begins to lead and whenever etcd may have been restored. In between it keeps reading
//! the offset, and a gap in those reads counts as such a case.

use std::{cmp::Ordering, sync::Arc, time::Duration};

use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until},
};

use super::{
    installation::{Installation, Raised},
    reporter::Reporter,
};
use crate::{
    rest::Error,
    rules::{TokenBase, may_have_missed_a_restore, timing::HEARTBEAT},
};

const AFTER_FAILURE: Duration = Duration::from_millis(500);

pub enum News {
    Raised(Raised),
    /// Another operator may have raised it.
    Read(u64),
}

pub struct Footing {
    installation: Arc<Installation>,
    reporter: Arc<Reporter>,
    /// At most one, with the time at which it was sent.
    call: JoinSet<(Instant, Result<News, Error>)>,
    next_call_at: Instant,
    /// When the last call that succeeded was sent, unless there was cause for doubt since.
    confirmed_at: Option<Instant>,
    /// What the stored offset must be at least.
    least: u64,
}

impl Footing {
    pub fn new(installation: Arc<Installation>, reporter: Arc<Reporter>) -> Self {
        Self {
            installation,
            reporter,
            call: JoinSet::new(),
            next_call_at: Instant::now(),
            confirmed_at: None,
            least: 0,
        }
    }

    /// Has the offset raised before anything more is decided.
    pub fn doubt(&mut self) {
        (self.call, self.confirmed_at) = (JoinSet::new(), None);
        self.next_call_at = self.next_call_at.min(Instant::now());
    }

    /// Takes an offset that some token was made with.
    pub fn require(&mut self, offset: u64) {
        if offset > self.least {
            self.least = offset;
            // Most often another operator has stored it, and a read shows that.
            (self.call, self.next_call_at) = (JoinSet::new(), Instant::now());
        }
    }

    /// Takes an offset that a read has shown.
    pub fn compare(&mut self, offset: u64) {
        match offset.cmp(&self.least) {
            Ordering::Less => self.doubt(),
            Ordering::Equal => {}
            Ordering::Greater => self.require(offset),
        }
    }

    /// For a leader. It makes the call that is due, and says whether the operator may decide.
    pub fn poll(&mut self) -> bool {
        if self.confirmed_at.is_some_and(|at| may_have_missed_a_restore(at.elapsed(), self.installation.slack())) {
            self.doubt();
        }
        let is_firm = self.confirmed_at.is_some();
        if self.call.is_empty() {
            let (installation, at, least) = (Arc::clone(&self.installation), self.next_call_at, self.least);
            self.call.spawn(async move {
                sleep_until(at).await;
                match is_firm {
                    true => (Instant::now(), installation.offset_with_heartbeat().await.map(News::Read)),
                    false => (Instant::now(), installation.raise(least).await.map(News::Raised)),
                }
            });
        }
        is_firm
    }

    /// Waits for the call under way. Poll again afterwards.
    pub async fn news(&mut self) -> Option<News> {
        let Some(call) = self.call.join_next().await else { return std::future::pending().await };
        let (sent, answer) = call.expect("a call neither panics nor is cancelled");
        let news = answer.inspect_err(|error| {
            self.reporter.installation_failed(self.installation.object(), error);
            self.next_call_at = Instant::now() + error.retry_after().unwrap_or(AFTER_FAILURE);
        });
        let news = news.ok()?;
        let (News::Read(offset) | News::Raised(Raised { tokens: TokenBase { offset, .. }, .. })) = news;
        // Someone has deleted the Lease, or etcd is restored.
        if offset < self.least {
            self.doubt();
            return None;
        }
        (self.least, self.confirmed_at, self.next_call_at) = (offset, Some(sent), sent + HEARTBEAT);
        Some(news)
    }
}
