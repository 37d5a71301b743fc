//! The history of one namespace under a flood of names that are used once.

use std::time::Duration;

use dlock::Client;
use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::time::sleep;

use crate::{
    report::{self, time},
    scale::resident_mib,
    stage::{Stage, timed},
    support::Run,
};

/// A shorter hold would only be counted.
const HOLD: Duration = Duration::from_millis(1050);
const BOUND_MIB: f64 = 4.0;
/// For the last copies, once every lock has been removed as idle.
const AFTERMATH: Duration = Duration::from_secs(30);

async fn hold(client: &Client, lock: String) {
    let request =
        client.lock(lock).holder("worker-7f9c6d5b8d-x2x9k").note("charging the order and sending its receipt");
    request.run(|_| sleep(HOLD)).await.unwrap();
}

pub async fn one_shot_names(stage: &Stage) {
    let (room, operator) = stage.served_room().await;
    let client = room.client();
    for _ in 0..stage.size(50) {
        hold(&client, "nightly".to_owned()).await;
    }
    let names = stream::iter(0..stage.size(10_000));
    names.for_each_concurrent(64, |number| hold(&client, format!("order:{number}"))).await;
    while operator.metric("dlock_locks").await > 0.0 {
        sleep(Duration::from_secs(1)).await;
    }
    sleep(AFTERMATH).await;

    let stored = room.namespace.get("lockhistories").await;
    let parts = stored["items"].as_array().unwrap();
    let mib = parts.iter().map(|part| part["spec"]["locks"].to_string().len()).sum::<usize>() as f64 / 1_048_576.0;
    let writes: u64 = parts.iter().map(|part| part["metadata"]["generation"].as_u64().unwrap()).sum();
    let (seconds, ranking) = timed(room.namespace.dlock(&["history", "-o", "json"]).succeeds()).await;
    let kept = serde_json::from_str::<Value>(&ranking).unwrap().as_array().unwrap().len() - 1;
    let measured = format!("{mib:.2} MiB in {} objects, with the newest {kept} names", parts.len());
    report::row("history after 10,000 names that were used once", measured, "at most 4 MiB", mib <= BOUND_MIB);
    let regular = client.history("nightly", Duration::MAX).await.unwrap().holds.len();
    report::row(
        "the same: holds left of a lock that was used before",
        regular.to_string(),
        "all 50",
        regular == stage.size(50),
    );
    let memory = resident_mib(&operator).await;
    report::note(
        "the same: its writes, `dlock history`, operator memory",
        format!("{writes}, {}, {memory:.1} MiB", time(seconds)),
    );
}
