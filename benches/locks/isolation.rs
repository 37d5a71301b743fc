//! Trouble in one namespace, and what another notices of it.

use std::time::Duration;

use dlock::api::names::lock_object_name;
use futures::{StreamExt, stream};
use kube::api::ListParams;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::{
    bystander::Bystander,
    report::{self, time},
    stage::{LOCKS, Room, Stage, timed},
    support::{
        Cluster, Operator,
        objects::{Fields, User, for_each_of},
    },
};

/// The most that a load is waited for.
const LONGEST: Duration = Duration::from_secs(600);
const LOOK: Duration = Duration::from_secs(2);

/// One operator for two namespaces. The control plane is new, since that operator would serve every other row's too.
async fn scene(stage: &Stage) -> (Room, Operator, Bystander) {
    let cluster = Cluster::private().await;
    let (noisy, quiet) = (Room::of(cluster.namespace().await), Room::of(cluster.namespace().await));
    let operator = Operator::start(&quiet.namespace, &["--leader-election=false"]).await;
    (noisy, operator, Bystander::new(stage, quiet).await)
}

async fn file_order(room: &Room, number: usize) {
    room.create_claim(&format!("claim-{number}"), json!({"lock": format!("order:{number}"), "ttl": "never"})).await;
}

/// Looks until `count` is `wanted` or more, or time is up, and gives the last count.
async fn reach(wanted: usize, count: impl AsyncFn() -> usize) -> usize {
    let end = Instant::now() + LONGEST;
    loop {
        let counted = count().await;
        if counted >= wanted || Instant::now() > end {
            return counted.min(wanted);
        }
        sleep(LOOK).await;
    }
}

pub async fn denied(stage: &Stage) {
    let (noisy, _operator, bystander) = scene(stage).await;
    let (quotas, none) =
        (noisy.namespace.objects("v1", "ResourceQuota"), json!({"count/distributedlocks.dlock.dev": "0"}));
    quotas.create("no-locks", json!({"hard": none})).await;
    // No controller runs here to count.
    quotas.edit_status("no-locks", json!({"hard": none, "used": none})).await;
    sleep(LOOK).await;

    let onset = async {
        for_each_of(stage.size(2_500), async |number| file_order(&noisy, number).await).await;
        sleep(stage.windows(2)).await;
    };
    bystander.beside("while 2,500 claims arrive that a quota denies, and for 30 s", onset).await;
    let denials = async || noisy.answered().await.count(&[("code", "403")]);
    let settling = async {
        sleep(stage.windows(8)).await;
        let before = denials().await;
        assert!(before > 0.0 && locks_in(&noisy).await == 0, "the quota is not in force");
        let (seconds, ()) = timed(sleep(stage.windows(4))).await;
        (denials().await - before) / seconds
    };
    let rate = bystander.beside("in the three minutes after that", settling).await;
    report::row(
        "denied requests, in the last of those minutes",
        format!("{rate:.1} a second"),
        "below 50",
        rate < 50.0,
    );
}

pub async fn burst(stage: &Stage) {
    let (noisy, operator, bystander) = scene(stage).await;
    let claims = stage.size(3_000);
    let burst = async {
        let (began, spacing) = (Instant::now(), stage.windows(4) / claims as u32);
        let file = async |number| {
            sleep_until(began + spacing * number as u32).await;
            file_order(&noisy, number).await;
        };
        let (filing, ()) = timed(stream::iter(0..claims).for_each_concurrent(64, file)).await;
        let granted = reach(claims, async || operator.metric("dlock_holders").await as usize).await;
        format!("filed in {}; {granted} granted in {}", time(filing), time(began.elapsed().as_secs_f64()))
    };
    let outcome = bystander.beside("beside 3,000 claims in a minute, until they are granted", burst).await;
    report::note("those claims", outcome);
}

async fn locks_in(room: &Room) -> usize {
    let page = room.send(room.at(LOCKS).list(&ListParams::default().limit(1))).await;
    page["items"].as_array().unwrap().len() + page["metadata"]["remainingItemCount"].as_u64().unwrap_or(0) as usize
}

/// Stores a copy of `model` for another name. Making each by a claim would take longer than the first stays.
async fn copy_lock(room: &Room, model: &Value, text: &str) {
    let (locks, name, mut status) = (room.namespace.locks(), lock_object_name(text), model["status"].clone());
    let mut metadata = json!({"name": name});
    for field in ["labels", "annotations", "finalizers"] {
        metadata[field] = model["metadata"][field].clone();
    }
    locks.try_create(metadata, model["spec"].clone()).await.unwrap();
    status["lockName"] = text.into();
    locks.edit_status(&name, status).await;
}

pub async fn cleanup(stage: &Stage) {
    let (noisy, mut operator, bystander) = scene(stage).await;
    let locks = stage.size(5_000);
    // With no TTL, so that even a short hold gets a lock.
    file_order(&noisy, 0).await;
    noisy.namespace.granted("claim-0").await;
    noisy.delete_claim("claim-0").await;
    let model = noisy.namespace.locks().in_phase(&lock_object_name("order:0"), "Free").await;
    operator.kill();
    for_each_of(locks - 1, async |number| copy_lock(&noisy, &model, &format!("order:{}", number + 1)).await).await;

    let going = noisy.watch(LOCKS, "").await.any(async |lock| !lock.has_finalizer() || lock.is_deleting());
    operator.restart().await;
    let work = "after a restart with 5,000 idle locks, until their clean-up begins";
    let (delay, began) = bystander.beside(work, timed(timeout(LONGEST, going))).await;
    assert_eq!(began, Ok(true), "no clean-up began");
    let removal = timed(reach(locks, async || locks - locks_in(&noisy).await));
    let (seconds, removed) = bystander.beside("during that clean-up", removal).await;
    assert!(removed > 0, "there was no clean-up to measure");
    report::note("that clean-up", format!("began after {}; {removed} removed in {}", time(delay), time(seconds)));
}
