//! The faults of the mixed soak.

use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::Signal;
use serde_json::json;
use tokio::time::sleep;

use super::{history::History, worker::TTL};
use crate::{
    conformance::{Driver, scene::text},
    support::{Namespace, Operator, Proxy, objects::*},
};

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Pause,
    Blackhole,
    Refuse,
    StallWatches,
    ExpireWatches,
    DropAnswers,
    SlowLink,
}

/// Waits for up to this many TTLs, and says whether the faults go on after that.
async fn wait(rng: &mut Rng, ttls: f64, end: Instant) -> bool {
    sleep(TTL.mul_f64(rng.f64() * ttls).min(end.saturating_duration_since(Instant::now()))).await;
    Instant::now() < end
}

/// Says whether it has killed the driver.
pub async fn trouble_client(driver: &Driver, proxy: &Proxy, history: &History, mut rng: Rng, end: Instant) -> bool {
    use Fault::*;
    while wait(&mut rng, 4.0, end).await {
        let fault = rng.choice([Kill, Pause, Blackhole, Refuse, StallWatches, ExpireWatches, DropAnswers, SlowLink]);
        history.count(format!("faults: {:?}", fault.unwrap()));
        match fault.unwrap() {
            Kill => {
                driver.signal(Signal::KILL);
                return true;
            }
            Pause => driver.signal(Signal::STOP),
            Blackhole => proxy.blackhole(),
            Refuse => proxy.refuse(),
            StallWatches => proxy.stall_watches(),
            ExpireWatches => proxy.expire_watches(),
            DropAnswers => drop(["POST", "PATCH", "DELETE"].map(|method| proxy.drop_answer(method, "/lockclaims"))),
            SlowLink => proxy.delay(Duration::from_millis(rng.u64(..600))),
        }
        wait(&mut rng, 2.0, end).await;
        driver.signal(Signal::CONT);
        proxy.disarm();
        proxy.heal();
        proxy.forget_requests();
    }
    false
}

/// Restarts the operator, and revokes holds.
pub async fn trouble_locks(ns: &Namespace, operator: &mut Operator, history: &History, mut rng: Rng, end: Instant) {
    while wait(&mut rng, 3.0, end).await {
        if rng.u8(..4) == 0 {
            history.count("faults: the operator restarts".to_owned());
            operator.restart().await;
        } else if let Some(claim) = ns.claims().list().await.iter().find(|claim| claim.phase() == "Held") {
            let revoke = json!({"spec": {"revoke": "the soak"}});
            if ns.claims().try_patch(text(&claim["metadata"]["name"]), revoke).await.is_ok() {
                history.count("faults: a hold is revoked".to_owned());
            }
        }
    }
}
