//! A quiet namespace that keeps taking locks, whatever goes on in another.

use std::{cell::Cell, time::Duration};

use dlock::Client;
use futures::{StreamExt, future::join_all, stream};
use kube::api::Patch;
use serde_json::json;
use tokio::time::{interval, sleep, timeout};

use crate::{
    report::{self, quantile, time},
    stage::{LOCKS, Room, Stage, now, timed},
};

/// A sample begins this often, even if earlier ones still wait. Otherwise a stall would count as one slow sample.
const PACE: Duration = Duration::from_millis(250);
/// Taken in turn, so that samples seldom wait for each other and no lock has an idle minute.
const QUIET_LOCKS: usize = 40;
const FAILS_AFTER: Duration = Duration::from_secs(60);
const MOST_SLOWDOWN: f64 = 5.0;
const SHARES: [(&str, f64); 2] = [("median", 0.5), ("95th percentile", 0.95)];

pub struct Bystander {
    room: Room,
    client: Client,
    turns: Cell<usize>,
    alone: Samples,
}

/// In seconds. One that failed counts with the time that it took to fail.
#[derive(Default)]
struct Samples {
    acquires: Vec<f64>,
    writes: Vec<f64>,
    failures: usize,
}

impl Bystander {
    /// Measures it alone. An operator must serve `room`.
    pub async fn new(stage: &Stage, room: Room) -> Self {
        room.create_lock("plain").await;
        let mut bystander = Self { client: room.client(), room, turns: Cell::new(0), alone: Samples::default() };
        join_all((0..QUIET_LOCKS).map(|_| bystander.acquire())).await;
        bystander.alone = bystander.sample_during(sleep(stage.windows(2))).await.0;
        assert_eq!(bystander.alone.failures, 0, "it fails even alone");
        bystander
    }

    /// Measures for as long as `load` takes, and reports that against the times alone.
    pub async fn beside<T>(&self, work: &str, load: impl Future<Output = T>) -> T {
        let (samples, output) = self.sample_during(load).await;
        let slowdown =
            |of: fn(&Samples) -> &[f64], share| quantile(of(&samples), share) / quantile(of(&self.alone), share);
        let figures = |of: fn(&Samples) -> &[f64]| {
            let figure = |(name, share)| {
                let (beside, alone) = (time(quantile(of(&samples), share)), time(quantile(of(&self.alone), share)));
                format!("{name} {beside}, {:.2} × alone ({alone})", slowdown(of, share))
            };
            SHARES.map(figure).join("; ")
        };
        let keeps_up =
            |(_, share)| slowdown(|it| &it.acquires, share) <= MOST_SLOWDOWN.max(slowdown(|it| &it.writes, share));
        let (worst, count) = (time(quantile(&samples.acquires, 1.0)), samples.acquires.len());
        report::row(
            &format!("a quiet namespace's acquire, {work}"),
            format!("{}; {worst} at worst; {} of {count} failed", figures(|it| &it.acquires), samples.failures),
            &format!("none fails; at most {MOST_SLOWDOWN} ×, or as much as a plain write"),
            samples.failures == 0 && SHARES.into_iter().all(keeps_up),
        );
        report::note("the same: a plain write", figures(|it| &it.writes));
        output
    }

    async fn sample_during<T>(&self, load: impl Future<Output = T>) -> (Samples, T) {
        let is_over = Cell::new(false);
        let ticks = stream::unfold(interval(PACE), async |mut pace| {
            pace.tick().await;
            (!is_over.get()).then_some(((), pace))
        });
        let pairs = ticks.map(async |()| tokio::join!(self.acquire(), self.write())).buffer_unordered(usize::MAX);
        let samples = pairs.fold(Samples::default(), async |mut samples, ((acquire, is_granted), write)| {
            samples.acquires.push(acquire);
            samples.writes.push(write);
            samples.failures += usize::from(!is_granted);
            samples
        });
        let load = async {
            // At least one sample, however short the load.
            let (output, ()) = tokio::join!(load, sleep(PACE));
            is_over.set(true);
            output
        };
        tokio::join!(samples, load)
    }

    async fn acquire(&self) -> (f64, bool) {
        let lock = format!("quiet-{}", self.turns.replace(self.turns.get() + 1) % QUIET_LOCKS);
        let (seconds, guard) = timed(timeout(FAILS_AFTER, self.client.lock(lock).into_future())).await;
        let outcome = match guard {
            Ok(Ok(guard)) => guard.release().await.map_err(|error| error.to_string()),
            Ok(Err(error)) => Err(error.to_string()),
            Err(_) => Err(format!("no grant in {FAILS_AFTER:?}")),
        };
        (seconds, outcome.inspect_err(|error| eprintln!("{error}")).is_ok())
    }

    /// An annotation on an idle lock, which the operator leaves alone. It is written between two acquires.
    async fn write(&self) -> f64 {
        sleep(PACE / 2).await;
        let patch = Patch::Merge(json!({"metadata": {"annotations": {"written": now().to_string()}}}));
        timed(self.room.send(self.room.at(LOCKS).patch("plain", &Default::default(), &patch))).await.0
    }
}
