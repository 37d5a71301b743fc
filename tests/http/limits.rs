//! All work counts against the limits for as long as it lasts, and holders are served in any case.

use std::{collections::BTreeMap, time::Duration};

use futures::future::join_all;

use super::*;
use crate::support::{Operator, Proxy, objects::alongside, throughout};

/// Far longer than the gateway takes to notice a hang-up.
const AFTER_HANG_UP: Duration = Duration::from_millis(500);

/// As [`scene`], with a proxy between the gateway and the API server.
async fn proxied_scene(flags: &[&str]) -> (Gateway, Operator, Proxy, Caller) {
    let ns = Cluster::shared().namespace().await;
    let proxy = ns.proxy().await;
    let mut gateway = Gateway::start(&ns.through(&proxy), flags).await;
    gateway.ns = ns.clone();
    let alice = gateway.user("alice").await;
    (gateway, ns.operator().await, proxy, alice)
}

async fn is_turned_away(caller: &Caller) -> bool {
    caller.post(json!({"lock": "other", "ttl": "1s"})).await.status == 429
}

#[tokio::test]
async fn too_many_waiting_requests_are_429_but_releases_go_on() {
    let (gateway, _operator, alice) = scene(&["--max-waiting", "3", "--max-waiting-per-caller", "2"]).await;
    let bob = gateway.user("bob").await;
    let held = alice.post(db()).await.is(201);
    let (first, second) = (gateway.enqueue(&alice, "a1").await, gateway.enqueue(&alice, "a2").await);
    alice.post(db()).await.is_problem(429, "--max-waiting-per-caller");
    alice.call("GET", "locks/db", "").await.is_problem(429, "--max-waiting-per-caller");
    let _third = gateway.enqueue(&bob, "b1").await;
    let answer = bob.post(db()).await;
    answer.is_problem(429, "3 requests");
    assert_eq!(answer.headers["retry-after"], "1");

    alice.renew(&held).await.is(200);
    alice.release(&held).await.is(204);
    first.await.unwrap().is(201);
    second.abort();
    eventually("it has left", async || gateway.claims().await.len() == 2).await;
    let _seats_are_free_again = (gateway.enqueue(&alice, "a3").await, gateway.enqueue(&alice, "a4").await);
}

#[tokio::test]
async fn an_unanswered_create_keeps_its_seat_after_the_caller_hangs_up() {
    let (gateway, _operator, proxy, alice) = proxied_scene(&["--max-waiting-per-caller", "1"]).await;
    let held = alice.post(json!({"lock": "held", "ttl": "1h"})).await.is(201);
    let create = proxy.hold_request("POST", "/lockclaims");
    tokio::select! {
        answer = alice.post_when_seated(db()) => panic!("{answer:?}"),
        () = create.sprung() => {}
    }
    throughout("the seat is taken", AFTER_HANG_UP, async || is_turned_away(&alice).await).await;
    alice.renew(&held).await.is(200);
    alice.release(&held).await.is(204);

    create.release().await;
    eventually("the seat is free", async || !is_turned_away(&alice).await).await;
    assert!(gateway.claims().await.iter().all(|claim| claim.spec.lock != "db"));
}

#[tokio::test]
async fn a_release_that_goes_on_after_a_hang_up_has_a_seat() {
    let (_gateway, _operator, proxy, alice) = proxied_scene(&["--max-waiting-per-caller", "1"]).await;
    let held = alice.post(db()).await.is(201);
    let path = format!("/lockclaims/{}", held["claim"].as_str().unwrap());
    proxy.intercept_if(move |request| request.matches("DELETE", &path), 503, &[], "");
    // The gateway tries a release for only some seconds, which a slow machine may miss.
    eventually("the release keeps a seat", async || {
        proxy.forget_requests();
        tokio::select! {
            _ = alice.release(&held) => return false,
            () = eventually("it is tried", async || proxy.count(|it| it.method == "DELETE") > 0) => {}
        }
        tokio::time::sleep(AFTER_HANG_UP).await;
        is_turned_away(&alice).await
    })
    .await;
    proxy.heal();
    eventually("the seat is free", async || !is_turned_away(&alice).await).await;
}

#[tokio::test]
async fn reading_a_lock_takes_a_seat() {
    let (gateway, _operator, proxy, alice) = proxied_scene(&["--max-waiting-per-caller", "1"]).await;
    gateway.ns.holds("holder", json!({})).await;
    proxy.intercept_if(|request| request.is_list(), 503, &[], "");
    let reads = async {
        loop {
            alice.call("GET", "locks/db", "").await;
        }
    };
    alongside(reads, eventually("the seat is taken", async || is_turned_away(&alice).await)).await;
}

#[tokio::test]
async fn a_token_reads_two_locks_at_a_time_and_keeps_nobody_else_from_reading() {
    let (gateway, _operator, proxy, alice) = proxied_scene(&[]).await;
    let bob = gateway.user("bob").await;
    proxy.intercept("/distributedlocks/slow-", 503, "");
    // For each lock, when it was first and last asked for.
    let spans = || {
        let mut spans = BTreeMap::new();
        for request in proxy.requests().into_iter().filter(|it| it.path.contains("/slow-")) {
            spans.entry(request.path).or_insert((request.at, request.at)).1 = request.at;
        }
        spans.into_values().collect::<Vec<_>>()
    };
    let reads = join_all((0..10).map(async |number| alice.call("GET", &format!("locks/slow-{number}"), "").await));
    tokio::join!(reads, async {
        eventually("two are tried again", async || spans().iter().filter(|(from, to)| from < to).count() >= 2).await;
        bob.call("GET", "locks/db", "").await.is(404);
        proxy.heal();
    });
    let spans = spans();
    let at_once = spans.iter().map(|(start, _)| spans.iter().filter(|(from, to)| (from..=to).contains(&start)).count());
    assert_eq!(at_once.max(), Some(2));
}
