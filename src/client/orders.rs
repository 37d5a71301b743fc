//! The channels between a caller and the task that serves its claim.

use std::{sync::Arc, time::Duration};

use tokio::sync::{mpsc, oneshot, watch};

use super::observer::{EventKind, Observation};
use crate::{
    api::{Claim, Ttl},
    rules::contender::{Contender, Error, HoldState, Parting, Receipt},
};

/// How long the caller of a cancelled acquisition waits for its claim to be deleted.
pub(super) const LEAVING: Duration = Duration::from_secs(5);

/// The claim as it was granted, or why it was not.
pub(super) type Outcome = Result<Arc<Claim>, Error>;
pub(super) type Answer = oneshot::Sender<Result<(), Error>>;
pub(super) type ReportAnswer = oneshot::Sender<Result<Receipt, Error>>;

pub(super) enum Order {
    /// With how long the caller waits for the answer.
    Part(Parting, Duration, Option<Answer>),
    /// [`Parting::Done`], with how long the caller waits for it to be stored.
    ReportDone(Duration, ReportAnswer),
    ExtendTtl(Ttl, Answer),
    CallOff,
}

/// The task's end of the channels.
#[derive(Default)]
pub(super) struct Caller {
    /// `None` once the caller has parted.
    orders: Option<mpsc::UnboundedReceiver<Order>>,
    outcome: Option<oneshot::Sender<Outcome>>,
    /// The claim, while it is Waiting. `None` once the wait is over.
    queued: Option<watch::Sender<Option<Arc<Claim>>>>,
    /// What else keeps the caller waiting.
    delay: watch::Sender<Option<Error>>,
    observation: Option<Arc<Observation>>,
    /// Whether going without a word is [`Parting::StepOut`].
    pub may_return: bool,
    pub hold: watch::Sender<HoldState>,
    pub extended: Option<Answer>,
    pub parted: Option<Answer>,
    pub reported: Option<ReportAnswer>,
}

impl Caller {
    pub fn new(
        orders: mpsc::UnboundedReceiver<Order>,
        outcome: oneshot::Sender<Outcome>,
        queued: watch::Sender<Option<Arc<Claim>>>,
        hold: watch::Sender<HoldState>,
        observation: Arc<Observation>,
    ) -> Self {
        Self {
            orders: Some(orders),
            outcome: Some(outcome),
            queued: Some(queued),
            observation: Some(observation),
            hold,
            ..Self::default()
        }
    }

    /// One that gives no orders and awaits only the end of a release.
    pub fn awaiting_parting(parted: Answer) -> Self {
        Self { parted: Some(parted), ..Self::default() }
    }

    /// The same for a report of success.
    pub fn awaiting_report(reported: ReportAnswer) -> Self {
        Self { reported: Some(reported), ..Self::default() }
    }

    /// A caller that has gone without a word leaves. Cancel-safe.
    pub async fn next_order(&mut self) -> Order {
        let Some(orders) = &mut self.orders else { return std::future::pending().await };
        let parting = if self.may_return { Parting::StepOut } else { Parting::Withdraw };
        orders.recv().await.unwrap_or(Order::Part(parting, LEAVING, None))
    }

    pub fn pass_on(&mut self, order: Order, contender: &mut Contender, now: Duration) {
        match order {
            Order::Part(parting, patience, answer) => {
                (self.orders, self.parted) = (None, answer);
                contender.part(parting, patience);
            }
            Order::ReportDone(patience, answer) => {
                (self.orders, self.reported) = (None, Some(answer));
                contender.part(Parting::Done, patience);
            }
            Order::CallOff => contender.call_off(),
            Order::ExtendTtl(ttl, answer) => {
                self.extended = Some(answer);
                contender.extend_ttl(ttl, now);
            }
        }
    }

    pub fn tell_queued(&self, claim: Option<&Arc<Claim>>) {
        if let Some(queued) = &self.queued {
            queued.send_replace(claim.cloned());
        }
    }

    pub fn delays(&self) -> watch::Receiver<Option<Error>> {
        self.delay.subscribe()
    }

    pub fn tell_delay(&self, delay: Option<Error>) {
        if *self.delay.borrow() != delay {
            self.delay.send_replace(delay);
        }
    }

    /// After its last word, the end of the hold is the caller's own doing.
    pub fn tell_loss(&self, loss: Option<&Error>) {
        if let Some(observation) = self.observation.as_ref().filter(|_| loss.is_some() && self.orders.is_some()) {
            observation.tell(EventKind::Lost, None, loss);
        }
    }

    pub fn tell_outcome(&mut self, outcome: Outcome) {
        self.tell_queued(None);
        self.queued = None;
        let _ = self.outcome.take().map(|sender| sender.send(outcome));
    }
}

pub(super) fn runtime_stopped() -> Error {
    Error::unavailable("the tokio runtime that served this lock has stopped")
}
