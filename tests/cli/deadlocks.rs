//! Nested runs that wait for each other.

use std::time::{Duration, Instant};

use super::stage::{Stage, ends};
use crate::support::objects::assert_mentions;

/// Holds `outer`, and asks for `inner` once the file of its name exists.
fn nested(name: &str, outer: &str, inner: &str) -> String {
    let wait = format!("echo started; until [ -e {name} ]; do sleep 0.1; done");
    format!("{outer} --holder {name} -- sh -c '{wait}; dlock run {inner} --holder {name} -- true'")
}

#[tokio::test]
async fn the_youngest_of_two_opposite_orders_is_refused_and_the_other_goes_on() {
    let stage = Stage::new().await;
    let alice = stage.running(&nested("alice", "a", "b")).await;
    let bob = stage.running(&nested("bob", "b", "a")).await;
    stage.file("alice", "");
    alice.wait_for_log("waiting for b").await;
    let closed = Instant::now();
    stage.file("bob", "");
    let cycle = "Deadlock: bob waits for a, which alice holds; inside that, alice waits for b, which bob holds.";
    ends(bob, 75, cycle).await;
    assert!(closed.elapsed() >= Duration::from_secs(5));
    ends(alice, 0, "").await;
}

#[tokio::test]
async fn a_run_with_several_locks_can_be_part_of_the_cycle() {
    let stage = Stage::new().await;
    let bob = stage.running(&nested("bob", "b", "a")).await;
    let both = stage.queued("a b -- true").await;
    stage.file("bob", "");
    ends(bob, 75, "Deadlock").await;
    ends(both, 0, "").await;
}

#[tokio::test]
async fn a_request_that_its_own_run_blocks_fails_at_once() {
    let stage = Stage::new().await;
    let refused = ends(stage.start("run db -- dlock acquire db --ttl 1m"), 75, "Deadlock").await;
    assert_mentions(&refused.stderr, &["holds this lock around it", "re-enter"]);
    stage.policy("gpus", "permits: 2").await;
    stage.ok("run gpus -- dlock acquire gpus --ttl 1m").await;
}
