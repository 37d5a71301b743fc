//! A held lock.

use std::{fmt, sync::Arc, time::Duration};

use futures::FutureExt;
use tokio::sync::{mpsc, oneshot};

use super::{
    clock,
    hold::Hold,
    observer::{EventKind, Observation},
    orders::{Order, runtime_stopped},
};
use crate::{
    api::{Claim, Span, Ttl},
    rules::contender::{Error, PATIENCE, Parting, Receipt, Ticket},
};

pub(super) const PANICKED: &str = "the holder panicked";

/// A held lock, renewed in the background until it is released, dropped or lost.
///
/// Unlike a lock in memory, it can be lost while you have it: race the work against [`lost`](Self::lost), or let
/// [`Acquire::run`](crate::Acquire::run) do that. Dropping it releases the lock from a background task, which a
/// program that is about to exit does not wait for; prefer [`release`](Self::release). If a panic drops it, the
/// claim is [abandoned](Self::abandon).
#[must_use = "dropping the guard releases the lock"]
pub struct Guard {
    hold: Hold,
    orders: mpsc::UnboundedSender<Order>,
    observation: Arc<Observation>,
    releases_on_drop: bool,
}

impl Guard {
    pub(super) fn new(hold: Hold, orders: mpsc::UnboundedSender<Order>, observation: Arc<Observation>) -> Self {
        Self { hold, orders, observation, releases_on_drop: true }
    }

    /// The fencing token: above that of every earlier holder of this lock. See [`Hold::token`].
    pub fn token(&self) -> u64 {
        self.hold.token()
    }

    /// The holder's slot: the lowest number, counting from 0, that no other holder had when the lock was granted. With
    /// it a semaphore can give each holder one of N things.
    pub fn slot(&self) -> u32 {
        self.hold.slot()
    }

    /// The name of its item, if the lock is a pool.
    pub fn item(&self) -> Option<&str> {
        self.hold.item()
    }

    /// That item's data, as it was at the grant.
    pub fn item_data(&self) -> &std::collections::BTreeMap<String, String> {
        self.hold.item_data()
    }

    /// The name of the LockClaim, as `kubectl get lc` shows it.
    pub fn claim(&self) -> &str {
        self.hold.claim()
    }

    /// A handle for other tasks and threads. It turns invalid before the lock is released.
    pub fn hold(&self) -> Hold {
        self.hold.clone()
    }

    /// Whether the lock is still held. It reads the clock and makes no request.
    pub fn is_valid(&self) -> bool {
        self.hold.is_valid()
    }

    /// How long the hold lasts if no more renewals get through: zero once lost, `None` if it does not expire.
    pub fn valid_for(&self) -> Option<Duration> {
        self.hold.valid_for()
    }

    /// Resolves to an [`Error::Lost`] when the hold is revoked, deleted or out of time. Cancel-safe.
    pub async fn lost(&self) -> Error {
        self.hold.lost().await
    }

    /// Renews with a longer TTL, of at most 720 h, and waits until the new TTL is in force. The lock's `maxHold` caps
    /// the TTL; [`valid_for`](Self::valid_for) shows the result.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if it is shorter than the TTL in force. [`Error::Unavailable`] if no operator confirms it
    /// within 8 s; the hold then goes on, and the longer TTL may still take effect.
    pub async fn extend_ttl(&mut self, ttl: Duration) -> Result<(), Error> {
        let ttl = Span::try_from(ttl).and_then(Ttl::try_from).map_err(|why| Error::invalid(format!("ttl: {why}")))?;
        let (answer, extended) = oneshot::channel();
        let _ = self.orders.send(Order::ExtendTtl(ttl, answer));
        extended.await.unwrap_or_else(|_| Err(runtime_stopped()))
    }

    /// Releases the lock, and waits until the next in line can have it. If the hold's time has run out, the work
    /// may have been cut short, so the claim is [abandoned](Self::abandon) instead.
    ///
    /// # Errors
    ///
    /// [`Error::Lost`] at once if the hold had ended before. [`Error::Unavailable`] if the cluster does not answer
    /// within 8 s. The release then goes on in the background, and the TTL ends the hold in any case.
    pub async fn release(self) -> Result<(), Error> {
        self.part_and_report_loss(self.release_as_of_now()).await
    }

    /// Ends the hold with its work unfinished. As after a crash, the lock then stays taken for its `recoveryDelay`, and
    /// with manual recovery until a person frees it. People see the first 1,024 characters of the reason.
    ///
    /// # Errors
    ///
    /// As for [`release`](Self::release).
    pub fn abandon(self, reason: impl Into<String>) -> impl Future<Output = Result<(), Error>> + Send + 'static {
        self.part_and_report_loss(abandonment(reason.into()))
    }

    /// Reports that the work of [`once`](crate::Acquire::once) succeeded, and waits until its key is recorded, which
    /// ends the hold. The report is made even if nobody awaits it. Any other end of the guard records nothing.
    ///
    /// # Errors
    ///
    /// After each of these the work may run again.
    ///
    /// - [`Error::Lost`] if the hold had ended before, so that the work may have been cut short. The guard then does
    ///   what [`release`](Self::release) does.
    /// - [`Error::Unavailable`] or [`Error::Forbidden`] if the cluster does not take the report within 8 s. The
    ///   attempts go on in the background for a minute in all.
    /// - [`Error::Invalid`] if the request had no key. The lock is released.
    pub fn done(self) -> impl Future<Output = Result<Receipt, Error>> + Send + 'static {
        if self.has_key() && self.hold.parting_after_success() == Parting::Done {
            return self.report_done(PATIENCE).left_future();
        }
        let no_key = Error::no_key(self.stored(), "it was released instead");
        let (loss, parting) = (self.hold.loss(), self.release_as_of_now());
        self.part_and_report_loss(parting).map(|_| Err(loss.unwrap_or(no_key))).right_future()
    }

    /// Stops renewing, and gives a short text with which any one process can [continue](crate::Client::take_over) the
    /// hold. It makes no request. The lock stays taken until its TTL ends, so choose one that covers the gap.
    ///
    /// ```no_run
    /// # async fn example(client: dlock::Client, elsewhere: dlock::Client) -> Result<(), dlock::Error> {
    /// let text = client.lock("page:7").ttl(std::time::Duration::from_secs(600)).await?.hand_over().await?;
    /// elsewhere.take_over(&text).await?.release().await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Lost`] if the hold had ended before. The guard then does what [`release`](Self::release) does.
    pub async fn hand_over(self) -> Result<String, Error> {
        let parting = if self.is_valid() { Parting::Detach } else { Parting::ReleaseUnlessCutShort };
        self.part_and_report_loss(parting).await?;
        Ok(Ticket::of(self.stored()).to_string())
    }

    pub(crate) fn has_key(&self) -> bool {
        self.stored().spec.once.is_some()
    }

    /// For work that succeeded in time. As [`Self::part`], it gives the order at once.
    pub(crate) fn report_done(&self, patience: Duration) -> impl Future<Output = Result<Receipt, Error>> + use<> {
        let (answer, reported) = oneshot::channel();
        self.end(Order::ReportDone(patience, answer));
        reported.map(|outcome| outcome.unwrap_or_else(|_| Err(runtime_stopped())))
    }

    /// Work that has ended by now was in time, however late the task hears of it.
    pub(super) fn release_as_of_now(&self) -> Parting {
        if self.is_valid() { Parting::Release } else { Parting::ReleaseUnlessCutShort }
    }

    pub(super) fn part_and_report_loss(&self, parting: Parting) -> impl Future<Output = Result<(), Error>> + use<> {
        let loss = self.hold.loss();
        let (patience, parted) = (self.hold.state().patience_after_loss(clock::now()), self.part(parting, PATIENCE));
        async move {
            let Some(loss) = loss else { return parted.await };
            let _ = tokio::time::timeout(patience, parted).await;
            Err(loss)
        }
    }

    /// Gives the order at once, so that it stands even if nobody awaits the answer.
    pub(crate) fn part(&self, parting: Parting, patience: Duration) -> impl Future<Output = Result<(), Error>> + use<> {
        let (answer, parted) = oneshot::channel();
        self.end(Order::Part(parting, patience, Some(answer)));
        parted.map(|outcome| outcome.unwrap_or_else(|_| Err(runtime_stopped())))
    }

    /// The task takes the first parting only.
    pub(super) fn part_unattended(&self, parting: Parting) {
        self.end(Order::Part(parting, PATIENCE, None));
    }

    fn end(&self, order: Order) {
        self.note_loss();
        self.observation.tell(EventKind::Released, None, None);
        let _ = self.orders.send(order);
    }

    /// The guard may know of a loss before the task does.
    pub(super) fn note_loss(&self) {
        self.hold.loss().iter().for_each(|loss| self.observation.tell(EventKind::Lost, None, Some(loss)));
    }

    /// Makes every handle invalid, and keeps the claim.
    pub(super) fn call_off(&self) {
        self.note_loss();
        self.observation.expect_no_loss();
        let _ = self.orders.send(Order::CallOff);
    }

    /// The claim as it was granted.
    pub(crate) fn stored(&self) -> &Claim {
        self.hold.stored()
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
        let parting = match self.releases_on_drop {
            false => Parting::Detach,
            true if std::thread::panicking() => Parting::Abandon(PANICKED.to_owned()),
            true => self.release_as_of_now(),
        };
        self.part_unattended(parting);
    }
}

/// The guard is used up, so rejecting an empty reason would release the lock.
pub(super) fn abandonment(reason: String) -> Parting {
    Parting::Abandon(if reason.is_empty() { "no reason was given".to_owned() } else { reason })
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Guard").field("lock", &self.stored().spec.lock).field("claim", &self.claim()))
            .field("token", &self.token())
            .finish_non_exhaustive()
    }
}
