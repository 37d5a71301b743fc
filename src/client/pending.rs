//! An acquisition under way, and news of its wait.

use std::{sync::Arc, time::Duration};

use futures::{Stream, stream};
use tokio::sync::{mpsc, oneshot, watch};

use super::{
    Client, Error, Guard, Hold,
    cause::with_cause,
    observer::{EventKind, Observation},
    orders::{Caller, LEAVING, Order, Outcome, runtime_stopped},
    recall::Recalling,
};
use crate::{
    api::{Claim, Entry, Lock, LockClaimSpec},
    rules::{
        Place,
        contender::{HoldState, Parting},
    },
};

/// A wait shorter than this costs no read.
const FIRST_REPORT: Duration = Duration::from_millis(250);
const REPORT_INTERVAL: Duration = Duration::from_secs(2);
/// Reports grow rarer with the queue, so that all its waiters together ask for ten a second.
const INTERVAL_PER_WAITER: Duration = Duration::from_millis(100);
/// It doubles with each report of a delay.
const FIRST_DELAY_INTERVAL: Duration = Duration::from_secs(30);
/// A longer queue is not listed to find one's place.
const LONGEST_LISTED: usize = 200;

/// A claim on its way to the lock. Dropping it leaves the queue in the background.
pub(crate) struct Pending {
    client: Client,
    outcome: oneshot::Receiver<Outcome>,
    orders: mpsc::UnboundedSender<Order>,
    queued: watch::Receiver<Option<Arc<Claim>>>,
    delay: watch::Receiver<Option<Error>>,
    hold: watch::Receiver<HoldState>,
    recalling: Option<Recalling>,
    spec: LockClaimSpec,
    observation: Arc<Observation>,
}

/// How a wait stands.
#[derive(Clone, Debug)]
pub(crate) struct Progress {
    pub claim: Arc<Claim>,
    /// `None` if it cannot be read.
    pub lock: Option<Lock>,
    /// The note of the oldest live holder, if it left one that can be read.
    pub note: Option<String>,
    /// How many wait before this claim. `None` if the queue is very long or cannot be read.
    pub ahead: Option<usize>,
}

impl Pending {
    /// With the other end, for the task.
    pub(super) fn new(client: Client, spec: &LockClaimSpec, recalling: Option<Recalling>) -> (Self, Caller) {
        let ((tell_outcome, outcome), (orders, take_orders)) = (oneshot::channel(), mpsc::unbounded_channel());
        let ((tell_queued, queued), (tell_hold, hold)) = (watch::channel(None), watch::channel(HoldState::default()));
        let (observation, spec) = (Observation::begin(&client, spec), spec.clone());
        let caller = Caller::new(take_orders, tell_outcome, tell_queued, tell_hold, Arc::clone(&observation));
        (Self { client, outcome, orders, queued, delay: caller.delays(), hold, recalling, spec, observation }, caller)
    }

    /// Cancel-safe. Do not call it again once it has returned.
    pub async fn granted(&mut self) -> Result<Guard, Error> {
        let outcome =
            (&mut self.outcome).await.unwrap_or_else(|_| Err(runtime_stopped())).map_err(|error| match error {
                // On a slow link the reads may end after the claim was filed.
                Error::Unavailable { .. } => self.recalling.as_ref().and_then(Recalling::found).unwrap_or(error),
                other => other,
            });
        let claim = outcome.inspect_err(|error| self.observation.tell(EventKind::Failed, None, Some(error)))?;
        self.observation.tell(EventKind::Granted, claim.status.token, None);
        let guard = Guard::new(Hold::new(claim, self.hold.clone()), self.orders.clone(), Arc::clone(&self.observation));
        guard.note_loss();
        Ok(guard)
    }

    /// Leaves the queue, or gives back a grant that was not taken, and waits until the claim is gone.
    pub async fn leave(self) -> Result<(), Error> {
        let (reply, left) = oneshot::channel();
        let _ = self.orders.send(Order::Part(Parting::Withdraw, LEAVING, Some(reply)));
        match tokio::time::timeout(LEAVING + self.client.requests.rest.slack(), left).await {
            // A task that ends without a reply has no claim.
            Ok(reply) => reply.unwrap_or(Ok(())),
            Err(_) => Err(Error::no_answer(&self.client.requests.server)),
        }
    }

    /// Says why, once in a while, if the cluster or the operator keeps the claim waiting.
    pub fn delays(&self) -> impl Stream<Item = Error> + Send + use<> {
        let first = (self.delay.clone(), self.client.clone(), self.spec.clone(), Duration::ZERO);
        stream::unfold(first, async |(mut delay, client, spec, pause)| {
            tokio::time::sleep(pause).await;
            let cause = delay.wait_for(Option::is_some).await.ok()?.clone()?;
            Some((
                with_cause(cause, &client, &spec).await,
                (delay, client, spec, (pause * 2).max(FIRST_DELAY_INTERVAL)),
            ))
        })
    }

    /// Reports while the claim is Waiting, and ends with the wait. It reads only as it is polled.
    pub fn progress(&self) -> impl Stream<Item = Progress> + Send + use<> {
        stream::unfold((self.client.clone(), self.queued.clone(), FIRST_REPORT), async |(client, mut queued, pause)| {
            let claim = loop {
                queued.wait_for(Option::is_some).await.ok()?;
                tokio::time::sleep(pause).await;
                if let Some(claim) = queued.borrow().clone() {
                    break claim;
                }
            };
            let progress = survey(&client, claim).await;
            let waiting = progress.lock.as_ref().map_or(0, |lock| lock.status.waiting);
            Some((progress, (client, queued, REPORT_INTERVAL.max(INTERVAL_PER_WAITER * waiting as u32))))
        })
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.observation.tell(EventKind::Failed, None, None);
    }
}

async fn survey(client: &Client, claim: Arc<Claim>) -> Progress {
    let client = client.in_namespace(claim.lock_namespace());
    let lock = client.requests.lock(&claim.lock_name()).await.ok().flatten();
    let (mut ahead, mut listed) = (None, Vec::new());
    if let Some(lock) = lock.as_ref().filter(|lock| lock.status.waiting <= LONGEST_LISTED)
        && let Ok(claims) = client.claims_of(lock, &claim.spec.lock, true).await
    {
        let place = Place::of(&claim);
        let is_rival =
            |other: &Claim| claim.spec.item.as_ref().zip(other.spec.item.as_ref()).is_none_or(|(a, b)| a == b);
        let is_ahead = |other: &&Claim| {
            other.is_queued() && other.meta.uid != claim.meta.uid && Place::of(other) < place && is_rival(other)
        };
        ahead = Some(claims.iter().filter(is_ahead).count());
        listed = claims;
    }
    let oldest = lock.as_ref().and_then(|lock| lock.status.in_the_way_of(claim.spec.item.as_deref()).next());
    let note = match oldest.filter(|entry| entry.ended.is_none()) {
        Some(oldest) => note_of(&client, oldest, listed).await,
        None => None,
    };
    Progress { claim, lock, note, ahead }
}

/// It costs a read only if the queue was not listed.
async fn note_of(client: &Client, entry: &Entry, mut listed: Vec<Claim>) -> Option<String> {
    if listed.is_empty() {
        listed.extend(client.requests.in_namespace(&entry.namespace).claim(&entry.claim).await.ok()?);
    }
    listed.into_iter().find(|claim| claim.meta.uid == entry.uid)?.spec.note.filter(|note| !note.is_empty())
}
