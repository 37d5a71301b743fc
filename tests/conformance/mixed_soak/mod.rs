//! All four clients contend for the same locks under faults, and Porcupine judges what they believed.

mod history;
mod nemesis;
mod worker;

use std::{
    fs,
    path::Path,
    time::{Duration, Instant},
};

use fastrand::Rng;
use futures::future::join_all;
use serde_json::json;

use self::history::History;
use super::{Driver, Language, built, scene::as_dlock_user};
use crate::support::{Namespace, Run, eventually, objects::*, tool};

const WORKERS_PER_CLIENT: usize = 3;

fn number(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect("a whole number"))
}

/// One client's processes, each living until a fault kills it or the time is up.
async fn contend(language: Language, user: &Namespace, history: &History, mut rng: Rng, end: Instant) {
    let proxy = user.proxy().await;
    proxy.pass_hang_ups_on();
    // On a slow machine it goes on until it has had its part.
    let is_over = || {
        assert!(Instant::now() < end + Duration::from_secs(120), "{language} gets no locks");
        Instant::now() >= end && history.grants(language) >= 10
    };
    while !is_over() {
        let driver = Driver::start(language, &user.through(&proxy)).await;
        let work = join_all([(); WORKERS_PER_CLIENT].map(|()| worker::work(&driver, history, rng.fork(), &is_over)));
        let (_, was_killed) = tokio::join!(work, nemesis::trouble_client(&driver, &proxy, history, rng.fork(), end));
        assert!(was_killed || !driver.has_ended(), "it crashed");
    }
}

#[tokio::test]
async fn all_clients_keep_one_anothers_locks() {
    let (seed, length) = (number("SOAK_SEED", 1), Duration::from_secs(number("SOAK_SECONDS", 25)));
    let (ns, mut operator) = served().await;
    for (lock, permits) in worker::LOCKS {
        ns.locks().create(lock, json!({"permits": permits})).await;
    }
    let (user, history, mut rng) = (as_dlock_user(&ns).await, History::new(), Rng::with_seed(seed));
    let end = Instant::now() + length;
    let clients = join_all(Language::ALL.map(|language| contend(language, &user, &history, rng.fork(), end)));
    tokio::join!(clients, nemesis::trouble_locks(&ns, &mut operator, &history, rng, end));
    println!("seed {seed}: {}", history.tally());

    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("mixed-soak-{}", ns.name));
    fs::create_dir_all(&folder).unwrap();
    let judge = async |name: &str, lines: String| {
        fs::write(folder.join(name), lines).unwrap();
        tool(built("judge")).arg(folder.join(name)).finishes().await
    };
    let verdict = judge("history.jsonl", history.lines()).await;
    println!("{}", verdict.stdout);
    assert!(verdict.status.success(), "{verdict:?}: see {}", folder.display());

    history.plant_overlap("mutex");
    let verdict = judge("planted.jsonl", history.lines()).await;
    assert!(verdict.code == Some(1) && verdict.stdout.contains("mutex: Illegal"), "{verdict:?}");

    let is_live = |claim: &serde_json::Value| !["Expired", "Refused", "Released"].contains(&claim.phase());
    eventually("no claim is live", async || !ns.claims().list().await.iter().any(is_live)).await;
    fs::remove_dir_all(folder).unwrap();
}
