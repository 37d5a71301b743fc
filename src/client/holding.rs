//! The task behind a guard: it renews, reports the loss, and releases.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};

use super::{Error, Tenure, clock, removal::Removal, requests::PATIENCE, tracker::Tracker};
use crate::api::{Claim, ClaimPhase};

/// How long the caller of a failed or abandoned acquisition waits for its claim to be deleted.
pub(super) const LEAVING: Duration = Duration::from_secs(5);

pub(super) type Reply = oneshot::Sender<Result<(), Error>>;
pub(super) type Orders = mpsc::UnboundedReceiver<Order>;

/// The last word of a `Pending` or a `Guard` to its task.
pub(super) enum Order {
    /// The caller never took the grant.
    Leave(Option<Reply>),
    Release(Option<Reply>),
    Detach,
}

pub(super) async fn next_order(orders: &mut Orders) -> Order {
    orders.recv().await.unwrap_or(Order::Leave(None))
}

/// Keeps a granted claim until an order comes, and gives that order.
pub(super) async fn hold(tracker: &mut Tracker, tenure: &watch::Sender<Tenure>, orders: &mut Orders) -> Order {
    let loss = loop {
        let deadline = tenure.borrow().deadline;
        tokio::select! {
            biased;
            order = next_order(orders) => return order,
            () = clock::reach(deadline) => {}
            () = tracker.step(None) => {}
        }
        if let Some(loss) = tracker.loss() {
            break loss;
        }
        // A late answer does not revive a hold that the guard has already called invalid.
        if deadline.is_some_and(|deadline| clock::now() >= deadline) {
            break overdue(&tracker.claim, tracker.trouble.as_ref().map(|(_, error)| error));
        }
        if tracker.window.deadline() > deadline {
            tenure.send_modify(|tenure| tenure.deadline = tracker.window.deadline());
        }
    };
    tenure.send_modify(|tenure| tenure.lost = Some(loss));
    // The time that a revoked holder has to stop in ends early if its claim is deleted.
    if tracker.claim.status.phase == Some(ClaimPhase::Revoked) {
        while !tracker.gone && !tracker.claim.is_over() {
            tokio::select! {
                biased;
                order = next_order(orders) => return order,
                () = tracker.step(None) => {}
            }
        }
        let end = Error::loss_of(&tracker.claim).filter(|_| tracker.claim.is_final());
        tenure.send_modify(|tenure| tenure.lost = Some(end.unwrap_or_else(|| Error::deleted(&tracker.claim))));
    }
    next_order(orders).await
}

/// The loss of a hold whose time has run out by the client's own clock.
pub(super) fn overdue(claim: &Claim, cause: Option<&Error>) -> Error {
    let why = match cause {
        Some(cause) => format!("no renewal got through within its TTL: {cause}"),
        None if claim.status.confirmed_generation.is_some() => {
            "no renewal was confirmed within its TTL: check the operator and the lock's backend".to_owned()
        }
        None => "no renewal got through within its TTL: the network or this process stalled".to_owned(),
    };
    Error::lost(claim, Error::DEADLINE_PASSED, &why)
}

/// Carries out an order. `shared_name` says that another process may have taken this claim up by its name.
pub(super) async fn obey(order: Order, tracker: Tracker, shared_name: bool) {
    fn send(reply: Option<Reply>, outcome: Result<(), Error>) {
        let _ = reply.map(|reply| reply.send(outcome));
    }
    match order {
        Order::Detach => {}
        Order::Leave(reply) => leave(tracker, shared_name, LEAVING, |outcome| send(reply, outcome)).await,
        Order::Release(reply) => {
            let removal = Removal::of(tracker.claim.clone(), &tracker.client.requests);
            drop(tracker);
            let report = |outcome: Result<Option<_>, _>| send(reply, outcome.and_then(|loss| loss.map_or(Ok(()), Err)));
            removal.run_and_report(PATIENCE, |_| true, report).await;
        }
    }
}

/// Deletes a claim that this client will not act on, unless someone else may be acting on it.
pub(super) async fn leave(
    mut tracker: Tracker,
    shared_name: bool,
    patience: Duration,
    report: impl FnOnce(Result<(), Error>),
) {
    if shared_name {
        let _ = tokio::time::timeout(patience / 2, tracker.settle()).await;
    }
    let (client, claim, writes) = (tracker.client.clone(), tracker.claim.clone(), tracker.writes);
    drop(tracker);
    // Whoever takes a claim up renews it before acting, which shows as a generation that is not ours.
    let may_delete = |claim: &Claim| {
        let granted = matches!(claim.status.phase, Some(ClaimPhase::Held | ClaimPhase::Revoked));
        !shared_name || !granted || claim.meta.generation == writes
    };
    let turn = tokio::time::timeout(patience / 2, client.turn()).await;
    let report = |outcome: Result<_, _>| {
        drop(turn);
        report(outcome.map(drop));
    };
    Removal::of(claim, &client.requests).run_and_report(patience, may_delete, report).await;
}
