//! The writes that each step costs. The proxy sees the operator's; the client's own is one more.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::objects::{User, for_each_of, served_through_proxy};
use crate::support::{Proxy, eventually};

/// Counts may be written this much later than what they count.
const LAG: Duration = Duration::from_secs(1);

/// The writes since the last call, as `METHOD resource`.
async fn writes(proxy: &Proxy) -> Vec<String> {
    tokio::time::sleep(LAG).await;
    let writes = proxy.requests().into_iter().filter(|request| request.is_write());
    let writes = writes.map(|it| format!("{} {}", it.method, it.path.split(['/', '?']).nth(6).unwrap_or(&it.path)));
    let writes = writes.collect();
    proxy.forget_requests();
    writes
}

const GRANT: [&str; 2] = ["PUT distributedlocks", "PUT lockclaims"];

#[tokio::test]
async fn an_acquire_takes_three_writes_and_four_on_a_missing_or_idle_lock() {
    let (ns, proxy, _operator) = served_through_proxy().await;
    assert_eq!(writes(&proxy).await, [""; 0]);
    ns.holds("on-missing", json!({})).await;
    assert_eq!(writes(&proxy).await, ["PATCH distributedlocks", GRANT[0], GRANT[1]]);

    ns.release("on-missing").await;
    ns.locks().in_phase("db", "Free").await;
    assert_eq!(writes(&proxy).await, ["PUT distributedlocks"]);
    ns.holds("on-warm", json!({"ttl": "10m"})).await;
    assert_eq!(writes(&proxy).await, GRANT);

    ns.locks().create("idle", json!({})).await;
    ns.locks().in_phase("idle", "Free").await;
    proxy.forget_requests();
    ns.holds("on-idle", json!({"lock": "idle"})).await;
    assert_eq!(writes(&proxy).await, ["PATCH distributedlocks", GRANT[0], GRANT[1]]);
}

#[tokio::test]
async fn a_waiter_takes_one_write_and_a_hand_off_three_whatever_the_queue() {
    let (ns, proxy, _operator) = served_through_proxy().await;
    ns.holds("holder", json!({})).await;
    proxy.forget_requests();
    let began = Instant::now();
    ns.waits("next", json!({})).await;
    for_each_of(49, async |number| _ = ns.waits(&format!("waiter-{number}"), json!({})).await).await;
    ns.locks().until("db", "counts its waiters", |lock| lock["status"]["waiting"] == 50).await;
    let (of_claims, counts): (Vec<_>, Vec<_>) = writes(&proxy).await.into_iter().partition(|it| it == GRANT[1]);
    assert_eq!(of_claims.len(), 50);
    assert!(counts.len() as u64 <= 2 * began.elapsed().as_secs(), "{counts:?}");

    ns.release("holder").await;
    ns.granted("next").await;
    assert_eq!(writes(&proxy).await, GRANT);
}

#[tokio::test]
async fn a_renewal_takes_one_write_and_two_for_a_long_ttl() {
    let (ns, proxy, mut operator) = served_through_proxy().await;
    ns.holds("short", json!({"lock": "short", "ttl": "1m"})).await;
    ns.holds("long", json!({"lock": "long", "ttl": "10m"})).await;
    proxy.forget_requests();
    ns.renew("short").await;
    ns.renew("long").await;
    eventually("the deadline is recorded", async || proxy.count(|request| request.is_write()) > 0).await;
    assert_eq!(writes(&proxy).await, ["PUT lockclaims"]);

    operator.restart().await;
    assert_eq!(writes(&proxy).await, [""; 0], "a restart rewrites no lock and no claim");
}
