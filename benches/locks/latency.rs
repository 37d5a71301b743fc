//! How long one operation takes.

use std::process::{Command, Stdio};

use futures::{StreamExt, future::join_all};
use k8s_openapi::api::coordination::v1::Lease;
use serde_json::json;
use tokio::time::sleep;

use crate::{
    peers::etcdctl_lock,
    report::{self, median, quantile, time},
    stage::{BREATH, LOCKS, Room, Stage, cycle, now, timed},
};

/// Two clients pass a lock to and fro. `arrival` may end a sample before the next holder has its guard.
async fn pass_to_and_fro(stage: &Stage, room: &Room, mut arrival: impl AsyncFnMut(u64) -> Option<f64>) -> f64 {
    let mut clients = [room.client(), room.client()];
    let mut guard = Some(clients[0].lock("baton").await.unwrap());
    let sample = async || {
        clients.reverse();
        let next = async { (clients[0].lock("baton").await.unwrap(), now()) };
        let holder = guard.take().unwrap();
        let token = holder.token();
        let release = async {
            sleep(2 * BREATH).await;
            let released = now();
            holder.release().await.unwrap();
            released
        };
        let ((next, granted), released, seen) = tokio::join!(next, release, arrival(token));
        guard = Some(next);
        seen.unwrap_or(granted) - released
    };
    let seconds = stage.median(200, sample).await;
    guard.unwrap().release().await.unwrap();
    seconds
}

pub async fn handoff(stage: &Stage) {
    let (room, _operator) = stage.served_room().await;
    let seconds = pass_to_and_fro(stage, &room, async |_| None).await;
    report::ratio("hand-off, from release to the next holder", seconds, stage.floor(), 4.0);

    let mut locks = room.watch(LOCKS, "metadata.name=baton").await;
    let on_the_lock = async |old| {
        while locks.next().await.unwrap()["status"]["token"].as_u64() <= Some(old) {}
        Some(now())
    };
    report::note(
        "the same, until a watch shows the grant on the lock",
        time(pass_to_and_fro(stage, &room, on_the_lock).await),
    );
}

pub async fn acquire(stage: &Stage) {
    let (room, _operator) = stage.served_room().await;
    let client = room.client();
    let known = stage.median(200, async || cycle(&client, "known").await).await;
    report::ratio("uncontended acquire", known, stage.floor(), 3.5);
    let mut names = (0..).map(|number| format!("new-{number}"));
    let new = stage.median(200, async || cycle(&client, &names.next().unwrap()).await).await;
    report::ratio("uncontended acquire of a new lock", new, stage.floor(), 4.5);

    let leases = kube::Api::<Lease>::default_namespaced(room.kube.clone());
    let lease = serde_json::from_value(json!({"metadata": {"name": "plain"}})).unwrap();
    leases.create(&Default::default(), &lease).await.unwrap();
    let take = async || {
        let mut lease = leases.get("plain").await.unwrap();
        lease.spec.get_or_insert_default().holder_identity = lease.metadata.resource_version.clone();
        leases.replace("plain", &Default::default(), &lease).await.unwrap();
    };
    report::note(
        "taking a free Lease: one read, one write",
        time(stage.median(200, async || timed(take()).await.0).await),
    );
}

pub async fn neighbour(stage: &Stage) {
    let (room, _operator) = stage.served_room().await;
    let client = room.client();
    let quiet = || stage.median(150, async || cycle(&client, "quiet").await);
    let alone = quiet().await;
    let load = (0..16).map(async |_| {
        let client = room.client();
        loop {
            cycle(&client, "busy").await;
        }
    });
    let beside = tokio::select! {
        seconds = quiet() => seconds,
        _ = join_all(load) => unreachable!("the load never ends"),
    };
    report::ratio("a quiet lock's acquire, beside 16 clients on another", beside, ("alone", alone), 3.0);
}

pub async fn run(stage: &Stage) {
    let (room, _operator) = stage.served_room().await;
    let time_of = |command: &mut Command| {
        let began = now();
        assert!(command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success(), "{command:?} failed");
        now() - began
    };
    let (mut dlock, mut etcdctl) = (room.namespace.dlock(&["run", "job", "--", "true"]), etcdctl_lock(stage));
    let (etcdctl, mut theirs) = (etcdctl.arg("true"), Vec::new());
    let (mut once, mut skips) = (room.namespace.dlock(&["run", "schema", "--once", "v7", "--", "true"]), Vec::new());
    time_of(&mut once);
    let in_turn = async || {
        skips.push(time_of(&mut once));
        sleep(BREATH).await;
        theirs.push(time_of(etcdctl));
        sleep(BREATH).await;
        time_of(&mut dlock)
    };
    let ours = stage.median(100, in_turn).await;
    let base = format!("`etcdctl lock L true` ({})", time(median(&theirs)));
    report::ratio("`dlock run L -- true`", ours, (&base, median(&theirs)), 1.5);
    report::ratio("the same with `--once`, when it skips", median(&skips), ("the run", ours), 1.0);
}

/// The holder makes its claim and is never heard of again.
pub async fn expiry(stage: &Stage) {
    let (room, _operator) = stage.served_room().await;
    let (client, mut names) = (room.client(), (0..).map(|number| format!("dead-{number}")));
    let sample = async || {
        let expires = now() + 1.0;
        room.create_claim(&names.next().unwrap(), json!({"lock": "orphan", "ttl": "1s", "renewTime": "0"})).await;
        let guard = client.lock("orphan").await.unwrap();
        let late = now() - expires;
        guard.release().await.unwrap();
        late
    };
    let samples = stage.samples(10, sample).await;
    let worst = quantile(&samples, 1.0);
    let measured = format!("{} at worst, median {}", time(worst), time(median(&samples)));
    report::row("expiry, from the TTL's end to the next holder", measured, "within 200 ms", worst <= 0.2);
}
