//! What a name that is used once costs etcd, until nothing more is written about it.

use std::{cell::Cell, time::Duration};

use futures::{StreamExt, future::join_all};
use kube::api::WatchParams;
use serde_json::Value;
use tokio::time::sleep;

use crate::{
    report,
    stage::{CLAIMS, LOCKS, Room, Stage},
};

/// So few that they seldom share a write of the history.
const NAMES: usize = 10;
/// An idle lock goes after a minute, and the history is written before that.
const AFTERMATH: Duration = Duration::from_secs(70);

async fn count_changes(room: &Room, plural: &str, count: &Cell<usize>) {
    let request = room.at(plural).watch(&WatchParams::default().disable_bookmarks(), "0").unwrap();
    let events = room.kube.request_events::<Value>(request).await.unwrap();
    events.for_each(async |event| count.set(count.get() + usize::from(event.is_ok()))).await;
}

async fn writes_for_each(stage: &Stage, hold: Duration) -> f64 {
    let ((room, operator), count) = (stage.served_room().await, Cell::new(0));
    let work = async {
        let client = room.client();
        // The watches must be open first.
        sleep(Duration::from_secs(1)).await;
        for number in 0..NAMES {
            client.lock(format!("order:{number}")).run(|_| sleep(hold)).await.unwrap();
        }
        sleep(AFTERMATH).await;
        assert_eq!(operator.metric("dlock_locks").await, 0.0, "the clean-up is not over");
    };
    tokio::select! {
        () = work => count.get() as f64 / NAMES as f64,
        _ = join_all([CLAIMS, LOCKS, "lockhistories"].map(|plural| count_changes(&room, plural, &count))) => {
            unreachable!("the watches outlast the work")
        }
    }
}

pub async fn one_use_names(stage: &Stage) {
    let (short, long) =
        tokio::join!(writes_for_each(stage, Duration::from_millis(5)), writes_for_each(stage, Duration::from_secs(2)));
    let work = "writes for a name used once, with clean-up and history";
    report::row(work, format!("{short:.1}"), "at most 4", short <= 4.0);
    report::note("the same, held for 2 s", format!("{long:.1}"));
}
