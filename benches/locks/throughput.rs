//! How much gets done when the API server is the limit.

use futures::future::join_all;
use kube::api::Patch;
use serde_json::json;

use crate::{
    report,
    stage::{CLAIMS, Stage, cycle, now, operator_writes, timed},
};

const WIDTH: usize = 64;

/// Repeats `step` on all states at once. Gives the steps made, and their rate.
pub async fn repeat<S>(stage: &Stage, states: Vec<S>, step: impl AsyncFn(&mut S)) -> (f64, f64) {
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
    let (room, operator) = stage.served_room().await;
    let client = room.client();
    join_all(names.iter().map(|name| room.create_lock(name))).await;
    join_all(names.iter().map(|name| cycle(&client, name))).await;
    let before = operator_writes(&operator).await;
    let (cycles, rate) = repeat(stage, names.clone(), async |name| _ = cycle(&client, name).await).await;
    let writes = 2.0 + (operator_writes(&operator).await - before) / cycles;
    report::note("64 independent locks that exist", format!("{rate:.0} cycles a second, of {writes:.1} writes each"));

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
