//! A queue of real clients, which renew while they wait.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use futures::future::join_all;
use tokio::time::sleep;

use crate::{
    lease::{Comparison, FreeLease},
    report::{self, median, time},
    stage::{Stage, now},
    support::Operator,
};

/// Long enough for the Lease to be sampled during each hold, and for the hand-offs to be a small part of the load.
const HALF_HOLD: Duration = Duration::from_millis(125);
const WAITERS_OF_A_CLIENT: usize = 100;
/// The time in which the queue must fill, or empty.
const LONGEST: f64 = 120.0;

async fn queue_becomes(operator: &Operator, wanted: impl Fn(usize) -> bool) {
    let end = now() + LONGEST;
    while !wanted(operator.metric("dlock_waiters").await as usize) && now() < end {
        sleep(Duration::from_millis(500)).await;
    }
}

/// The hand-off, and how many waiters lost their place because a renewal came too late.
async fn behind(stage: &Stage, waiters: usize) -> (Comparison, f64) {
    let (room, operator) = stage.served_room().await;
    let lease = FreeLease::new(&room).await;
    let first = room.client().lock("queue").await.unwrap();
    let (released, samples, yardsticks) = (Cell::new(0.0), RefCell::new(Vec::new()), RefCell::new(Vec::new()));
    let clients: Vec<_> = (0..waiters.div_ceil(WAITERS_OF_A_CLIENT)).map(|_| room.client()).collect();
    let take_turns = async |number: usize| loop {
        let guard = clients[number % clients.len()].lock("queue").await.unwrap();
        samples.borrow_mut().push(now() - released.get());
        sleep(HALF_HOLD).await;
        let yardstick = lease.take().await;
        yardsticks.borrow_mut().push(yardstick);
        sleep(HALF_HOLD).await;
        released.set(now());
        // A hold that was lost shows among the expiries.
        let _ = guard.release().await;
    };
    let measure = async {
        queue_becomes(&operator, |length| length >= waiters).await;
        released.set(now());
        let _ = first.release().await;
        // In a full run that is longer than a waiter may be silent.
        sleep(stage.windows(3)).await;
    };
    tokio::select! {
        () = measure => {}
        _ = join_all((0..waiters).map(take_turns)) => unreachable!("the turns never end"),
    }
    let expired = operator.metric("dlock_expiries_total").await;
    queue_becomes(&operator, |length| length == 0).await;
    (Comparison { work: median(&samples.take()), lease: median(&yardsticks.take()) }, expired)
}

pub async fn renewing(stage: &Stage) {
    let (few, _) = behind(stage, 10).await;
    few.report("hand-off behind 10 waiters that renew", None);
    let (many, expired) = behind(stage, stage.size(1_000)).await;
    report::ratio("the same behind 1,000", many.work, ("behind 10", few.work), 1.5);
    report::note("the same: a Lease, and waiters that expired", format!("{}, {expired}", time(many.lease)));
    let (most, expired) = behind(stage, stage.size(2_000)).await;
    most.report(&format!("the same behind 2,000, of which {expired} expired"), None);
}
