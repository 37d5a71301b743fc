//! Exclusion and fencing, and holders that outlive the operator.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    time::Duration,
};

use futures::future::{join_all, select_all};
use serde_json::json;

use crate::support::objects::{Fields, LIVE_TTL, User, alongside, assert_mentions, renewed, served};
use crate::support::{Namespace, eventually, throughout};

/// What the clients of one lock see of each other, apart from anything that dlock records.
struct Room {
    lock: &'static str,
    permits: u64,
    taken_slots: RefCell<BTreeSet<u64>>,
    last_token_of_slot: RefCell<Vec<u64>>,
    visits: Cell<usize>,
}

impl Room {
    async fn new(ns: &Namespace, lock: &'static str, permits: u64) -> Self {
        ns.locks().create(lock, json!({"permits": permits})).await;
        let last_token_of_slot = vec![0; permits as usize].into();
        Self { lock, permits, taken_slots: RefCell::default(), last_token_of_slot, visits: Cell::new(0) }
    }

    async fn keep_visiting(&self, ns: &Namespace) -> std::convert::Infallible {
        loop {
            let name = format!("visit-{}", fastrand::u64(..));
            ns.claim(&name, json!({"lock": self.lock})).await;
            let claim = ns.claims().in_phase(&name, "Held").await;
            let (slot, token) = (claim.slot(), claim.token());
            assert!(slot < self.permits, "{} has more holders than permits", self.lock);
            assert!(self.taken_slots.borrow_mut().insert(slot), "two hold slot {slot} of {}", self.lock);
            let earlier = std::mem::replace(&mut self.last_token_of_slot.borrow_mut()[slot as usize], token);
            assert!(token > earlier, "token {token} came after {earlier}");
            // Longer than a poll, so that a second holder would notice its grant in time to be caught.
            tokio::time::sleep(Duration::from_millis(150)).await;
            assert_eq!(ns.claims().get(&name).await.phase(), "Held");
            self.taken_slots.borrow_mut().remove(&slot);
            self.visits.set(self.visits.get() + 1);
            ns.release(&name).await;
        }
    }
}

#[tokio::test]
async fn two_operators_that_are_paused_and_killed_never_exceed_the_permits() {
    let (ns, first) = served().await;
    let mut operators = [first, ns.operator().await];
    let rooms = [Room::new(&ns, "mutex", 1).await, Room::new(&ns, "semaphore", 3).await];
    let clients = rooms.iter().flat_map(|room| (0..room.permits + 3).map(move |_| room));
    let clients = select_all(clients.map(|room| Box::pin(room.keep_visiting(&ns))));
    let progress = async || {
        let before = rooms.each_ref().map(|room| room.visits.get());
        let moved_on = async || rooms.iter().zip(before).all(|(room, before)| room.visits.get() >= before + 3);
        eventually("both locks pass on", moved_on).await;
    };
    let faults = async {
        for victim in [0, 1, 0, 1] {
            progress().await;
            operators[victim].pause();
            progress().await;
            // The one that wakes with a stale cache is now the only one.
            operators[victim].resume();
            operators[1 - victim].kill();
            progress().await;
            operators[1 - victim].restart().await;
        }
    };
    alongside(async { clients.await.0 }, faults).await;
}

#[tokio::test]
async fn racing_callers_on_a_new_file_path_get_one_winner() {
    const PATH: &str = "/data/売上 2026.csv";
    let (ns, _first) = served().await;
    let _second = ns.operator().await;
    let answers = join_all((0..20).map(async |caller| {
        let name = format!("caller-{caller}");
        ns.claim(&name, json!({"lock": PATH, "waitTimeout": "0s"})).await;
        ns.claims().until(&name, "is answered", |claim| !claim.phase().is_empty()).await
    }))
    .await;

    let (winners, losers): (Vec<_>, Vec<_>) = answers.iter().partition(|claim| claim.phase() == "Held");
    assert_eq!(winners.len(), 1);
    for loser in losers {
        assert_eq!((loser.phase(), loser.reason()), ("Refused", "Busy"));
        assert_mentions(loser.message(), &[&format!("{} ", winners[0].name())]);
    }
    let locks = ns.locks().list().await;
    assert_eq!(locks.len(), 1);
    assert_eq!(locks[0]["status"]["lockName"], PATH);
    assert!(locks[0].name().starts_with("data-2026-csv-"), "{}", locks[0].name());

    ns.waits("by-alias", json!({"lock": locks[0].name()})).await;
    ns.holds("same-slug", json!({"lock": "/data/仕入 2026.csv"})).await;
}

#[tokio::test]
async fn tokens_rise_across_restarts_and_a_lock_made_again() {
    let (ns, mut operator) = served().await;
    let mut tokens = Vec::new();
    for round in 0..4 {
        let name = format!("round-{round}");
        // After a restart it may wait, until a live read shows that the last holder has gone.
        ns.claim(&name, json!({})).await;
        tokens.push(ns.granted(&name).await.token());
        assert_eq!(Some(&ns.locks().get("db").await.token()), tokens.last());
        ns.release(&name).await;
        match round {
            0 => {}
            1 => operator.restart().await,
            _ => {
                ns.locks().delete("db").await;
                ns.locks().gone("db").await;
            }
        }
    }
    assert!(tokens.is_sorted_by(|earlier, later| earlier < later), "{tokens:?}");
}

#[tokio::test]
async fn a_restart_keeps_the_holder_and_grants_nothing_meanwhile() {
    const WAITERS: [&str; 5] = ["w1", "w2", "w3", "w4", "w5"];
    let (ns, mut operator) = served().await;
    let token = ns.holds("holder", renewed()).await.token();
    ns.renewing(&["holder"], async {
        for name in WAITERS {
            ns.waits(name, json!({})).await;
        }
        operator.kill();
        ns.claim("late", json!({"lock": "free"})).await;
        throughout("nothing is granted", 2 * LIVE_TTL, async || ns.claims().get("late").await.phase().is_empty()).await;

        operator.restart().await;
        ns.claims().in_phase("late", "Held").await;
        ns.still(&WAITERS.map(|name| (name, "Waiting"))).await;
        let holder = ns.claims().get("holder").await;
        assert_eq!((holder.phase(), holder.token()), ("Held", token));
        assert_eq!(ns.locks().get("db").await.holders(), ["holder"]);
    })
    .await;

    operator.kill();
    ns.release("holder").await;
    operator.restart().await;
    assert!(ns.granted("w1").await.token() > token);
}

#[tokio::test]
async fn deleting_a_lock_waits_for_its_holder_and_refuses_its_waiters() {
    let (ns, _operator) = served().await;
    ns.holds("holder", json!({})).await;
    ns.waits("waiter", json!({})).await;
    ns.locks().delete("db").await;

    assert_eq!(ns.claims().in_phase("waiter", "Refused").await.reason(), "LockDeleted");
    assert_eq!(ns.claim_is("late", json!({}), "Refused").await.reason(), "LockDeleted");
    ns.still(&[("holder", "Held")]).await;
    assert_eq!(ns.locks().get("db").await.holders(), ["holder"]);
    ns.release("holder").await;
    ns.locks().gone("db").await;
}

#[tokio::test]
async fn removing_the_finalizer_by_force_revokes_the_holder() {
    let (ns, mut operator) = served().await;
    let token = ns.holds("holder", json!({})).await.token();
    operator.kill();
    ns.locks().delete("db").await;
    ns.locks().patch("db", json!({"metadata": {"finalizers": null}})).await;
    ns.locks().gone("db").await;

    operator.restart().await;
    assert_eq!(ns.claims().in_phase("holder", "Revoked").await.reason(), "LockLost");
    assert!(ns.holds("next", json!({})).await.token() > token);
}
