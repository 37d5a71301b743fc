//! How much gets done when the API server is the limit.

use futures::future::join_all;
use kube::api::Patch;
use serde_json::json;

use crate::{
    report,
    stage::{CLAIMS, Stage, cycle, now, operator_writes, timed},
};

const WIDTH: usize = 64;
/// The claim's create, the grant on the lock, Held on the claim, its delete, and its removal from the lock.
const PLANNED_WRITES: f64 = 5.0;

/// Repeats `step` on all states at once. Gives the steps made, and their rate.
async fn repeat<S>(stage: &Stage, states: Vec<S>, step: impl AsyncFn(&mut S)) -> (f64, f64) {
    let end = now() + stage.window();
    let lanes = states.into_iter().map(async |mut state| {
        let mut steps = 0.0;
        while now() < end {
            step(&mut state).await;
            steps += 1.0;
        }
        steps
    });
    let (seconds, steps) = timed(join_all(lanes)).await;
    let steps: f64 = steps.iter().sum();
    (steps, steps / seconds)
}

pub async fn independent_locks(stage: &Stage) {
    let names: Vec<_> = (0..stage.size(WIDTH)).map(|number| format!("lock-{number}")).collect();
    let bare = stage.room().await;
    let locks = join_all(names.iter().map(|name| bare.create_lock(name))).await;
    let (_, swaps) = repeat(stage, locks, async |lock| bare.swap(lock, &stage.status).await).await;
    report::note("the API server's own rate: 64 locks swapped at once", format!("{swaps:.0} writes a second"));

    let (room, operator) = stage.served_room().await;
    let client = room.client();
    join_all(names.iter().map(|name| cycle(&client, name))).await;
    let before = operator_writes(&operator).await;
    let (cycles, rate) = repeat(stage, names.clone(), async |name| _ = cycle(&client, name).await).await;
    let writes = 2.0 + (operator_writes(&operator).await - before) / cycles;
    // Needless writes must not lower the bar.
    let share = 100.0 * rate * writes.min(PLANNED_WRITES) / swaps;
    let measured = format!("{rate:.0} cycles a second of {writes:.1} writes, {share:.0}% of that rate");
    report::row("64 independent locks", measured, "at least 80%", share >= 80.0);

    let hold = async |name: &String| room.create_claim(name, json!({"lock": name, "renewTime": "0"})).await;
    join_all(names.iter().map(hold)).await;
    let renew = async |name: &mut String| {
        let patch = Patch::Merge(json!({"spec": {"renewTime": now().to_string()}}));
        room.send(room.at(CLAIMS).patch(name, &Default::default(), &patch)).await;
    };
    report::note(
        "renewals of 64 holders without pause",
        format!("{:.0} a second", repeat(stage, names, renew).await.1),
    );
}
