//! Dead holders and waiters go; live ones stay, whatever their clocks say.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::objects::{Fields, LIVE_TTL, User, alongside, assert_mentions, renewed, served};
use crate::support::throughout;

#[tokio::test]
async fn a_dead_holder_costs_its_ttl_and_no_less() {
    let (ns, _operator) = served().await;
    let sent = Instant::now();
    ns.claim("dead", json!({"ttl": "2s"})).await;
    ns.claim("next", json!({})).await;
    let next = ns.granted("next").await;
    assert!(sent.elapsed() >= Duration::from_secs(2));

    let dead = ns.claims().get("dead").await;
    assert_eq!((dead.phase(), dead.reason()), ("Expired", "TTLExpired"));
    assert_eq!(dead.condition("Acquired")["status"], "False");
    assert_mentions(dead.message(), &["2s"]);
    assert!(next.token() > dead.token());
    assert_eq!(ns.locks().get("db").await["status"]["history"][0]["outcome"], "Expired");
}

#[tokio::test]
async fn waiters_that_die_together_expire_together() {
    let (ns, _operator) = served().await;
    ns.holds("holder", json!({})).await;
    let dead = ["dead-1", "dead-2", "dead-3", "dead-4", "dead-5"];
    for name in dead {
        ns.claim(name, json!({"ttl": "2s", "renewTime": "0"})).await;
    }
    ns.waits("live", json!({})).await;
    // None of them needs a turn at the lock to be found dead.
    for name in dead {
        assert_eq!(ns.claims().in_phase(name, "Expired").await.reason(), "WaiterExpired");
    }
    ns.release("holder").await;
    ns.granted("live").await;
}

#[tokio::test]
async fn a_clients_clock_decides_nothing() {
    let (ns, _operator) = served().await;
    ns.holds("slow", json!({"ttl": "10s", "renewTime": "1999-12-31T23:59:59Z"})).await;
    let backwards = async {
        let mut clock: jiff::Timestamp = "1999-01-01T00:00:00Z".parse().unwrap();
        loop {
            clock -= Duration::from_secs(3600);
            ns.claims().edit("slow", json!({"renewTime": clock})).await;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    alongside(backwards, async {
        let future = "2099-01-01T00:00:00Z";
        ns.waits("thief", json!({"renewTime": future})).await;
        ns.holds("fast", json!({"lock": "other", "ttl": "12s", "renewTime": future})).await;
        ns.claims().in_phase("fast", "Expired").await;
        ns.still(&[("slow", "Held")]).await;
        assert_eq!(ns.locks().get("db").await.holders(), ["slow"]);
    })
    .await;
}

#[tokio::test]
async fn live_waiters_keep_their_places_for_many_ttls() {
    let (ns, _operator) = served().await;
    ns.holds("holder", json!({})).await;
    ns.waits("silent", json!({"ttl": "1s"})).await;
    ns.waits("renewing", renewed()).await;
    ns.renewing(&["renewing"], async {
        ns.waits("last", json!({})).await;
        throughout("both wait", 2 * LIVE_TTL, async || {
            ns.claims().list().await.iter().filter(|claim| claim.phase() == "Waiting").count() == 3
        })
        .await;

        let released = Instant::now();
        ns.release("holder").await;
        let renewing = ns.granted("renewing").await;
        assert!(released.elapsed() >= Duration::from_secs(1), "the silent waiter's TTL starts at its grant");
        assert!(ns.granted("silent").await.token() < renewing.token());
        ns.still(&[("renewing", "Held"), ("last", "Waiting")]).await;
    })
    .await;
}

#[tokio::test]
async fn a_restart_allows_a_fresh_ttl_and_then_expires_a_dead_holder() {
    let (ns, mut operator) = served().await;
    ns.holds("dead", json!({"ttl": "5s"})).await;
    operator.kill();
    ns.claim("next", json!({})).await;
    let restarted = Instant::now();
    operator.restart().await;
    ns.granted("next").await;
    assert!(restarted.elapsed() >= Duration::from_secs(5));
}

#[tokio::test]
async fn a_recorded_deadline_outlasts_a_restart_for_its_own_generation_only() {
    let (ns, mut operator) = served().await;
    for name in ["dead", "renewed"] {
        ns.holds(name, json!({"lock": name, "ttl": "1h"})).await;
    }
    operator.kill();
    for name in ["dead", "renewed"] {
        // As if the operator had been away for years.
        ns.claims().edit_status(name, json!({"deadline": {"at": "2020-01-01T00:00:00Z"}})).await;
    }
    ns.renew("renewed").await;
    operator.restart().await;
    ns.claims().in_phase("dead", "Expired").await;
    ns.still(&[("renewed", "Held")]).await;
}
