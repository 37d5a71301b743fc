//! One caller of a client, which takes locks at random.

use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::history::History;
use crate::{
    conformance::{Driver, Request},
    support::within,
};

/// Each with its permits.
pub const LOCKS: [(&str, u32); 3] = [("mutex", 1), ("semaphore", 2), ("read-write", 1)];
pub const TTL: Duration = Duration::from_secs(3);

/// Ends early if the driver does.
pub async fn work(driver: &Driver, history: &History, mut rng: Rng, is_over: &impl Fn() -> bool) {
    while !is_over() && take_one(driver, history, &mut rng).await.is_some() {}
}

async fn take_one(driver: &Driver, history: &History, rng: &mut Rng) -> Option<()> {
    let (lock, permits) = rng.choice(LOCKS).unwrap();
    let mut wish =
        json!({"lock": lock, "ttl": TTL.as_millis() as u64, "timeout": rng.choice([0, 5000, 15_000, 15_000])});
    if lock == "read-write" && rng.u8(..3) > 0 {
        wish["shared"] = json!(true);
    }
    let asked = Instant::now();
    let request = driver.ask(wish.clone());
    if rng.u8(..10) == 0 {
        sleep(Duration::from_millis(rng.u64(..200))).await;
        request.order("cancel", json!({}));
    }
    let (outcome, answered) = within("a request with a time-out ends", request.next(&["granted", "failed"])).await?;
    if outcome["event"] == "failed" {
        history.count(format!("requests that ended as {}", outcome["error"]["kind"].as_str().unwrap()));
        sleep(Duration::from_millis(100)).await;
        return Some(());
    }
    history.count(format!("grants to {}", driver.language));
    let hold = &outcome["holds"][0];
    let (holder, token, slot) = (&hold["claim"], &hold["token"], &hold["slot"]);
    let grant = json!({"lock": lock, "permits": permits, "holder": holder, "token": token, "slot": slot, "shared": wish["shared"]});
    history.record(&grant, "acquire", asked, answered);

    let length = if rng.u8(..25) == 0 { TTL * 3 / 2 } else { Duration::from_millis(rng.u64(..100)) };
    let mut promised = None;
    let is_alive = use_for(length, &request, &grant, history, &mut promised).await;
    let released = Instant::now();
    // A holder that was killed, paused or revoked still has the time that it was last promised.
    if let Some(deadline) = promised.filter(|deadline| is_alive.is_none() || *deadline < released) {
        history.record(&grant, "use", deadline, deadline);
    }
    request.order("release", json!({}));
    let (ended, answered) = within("a release ends", request.next(&["ended"])).await?;
    match ended["error"]["kind"].as_str() {
        None => history.record(&grant, "release", released, answered),
        Some(kind) => history.count(format!("releases that ended as {kind}")),
    }
    Some(())
}

/// Asks again and again whether the hold is valid, and keeps in `promised` until when it was.
async fn use_for(
    length: Duration,
    request: &Request<'_>,
    grant: &Value,
    history: &History,
    promised: &mut Option<Instant>,
) -> Option<()> {
    let end = Instant::now() + length;
    loop {
        let asked = Instant::now();
        request.order("check", json!({}));
        let (state, answered) = within("a check ends", request.next(&["checked"])).await?;
        if state["valid"] == true {
            history.record(grant, "use", asked, answered);
            *promised = Some(asked + Duration::from_millis(state["validFor"].as_u64().unwrap()));
        }
        // It does not stop at a loss, so that a hold which turned valid again would show.
        if answered >= end {
            return Some(());
        }
        sleep((length / 20).max(Duration::from_millis(25))).await;
    }
}
