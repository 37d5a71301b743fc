//! This program as one client of dlock or of Redis, so that each contender is a process of its own.

use std::{env, io, thread, time::Duration};

use dlock::Client;
use tokio::{task::spawn_blocking, time::sleep};

use crate::stage::now;

/// Set to `dlock`, or to the URL of a Redis.
pub const SWITCH: &str = "DLOCK_BENCH_CONTENDER";

/// `peers.rs` describes its input and output.
pub async fn run(kind: &str) {
    let [_, _, _, lock, hold]: [String; 5] = Vec::from_iter(env::args()).try_into().expect("4 arguments");
    let hold = Duration::from_secs_f64(hold.parse().unwrap());
    if kind == "dlock" { dlock(&lock, hold).await } else { redis(kind, &lock, hold).await }
}

/// `acquire` gives the future that releases.
async fn take_turns<F: Future>(hold: Duration, mut acquire: impl AsyncFnMut() -> F) {
    println!("ready");
    let end: f64 = io::stdin().lines().next().unwrap().unwrap().parse().unwrap();
    while now() < end {
        let asked = now();
        let release = acquire().await;
        let granted = now();
        // tokio's timer would add a millisecond.
        spawn_blocking(move || thread::sleep(hold)).await.unwrap();
        println!("{asked} {granted} {}", now());
        release.await;
    }
}

#[allow(clippy::async_yields_async, reason = "acquiring gives the future that releases")]
async fn dlock(lock: &str, hold: Duration) {
    let client = Client::connect().await.unwrap();
    let acquire = async || {
        let guard = client.lock(lock).await.unwrap();
        async { guard.release().await.unwrap() }
    };
    take_turns(hold, acquire).await;
}

/// `SET NX`, tried every millisecond, and a release that checks the owner.
#[allow(clippy::async_yields_async, reason = "acquiring gives the future that releases")]
async fn redis(url: &str, lock: &str, hold: Duration) {
    let mut link = redis::Client::open(url).unwrap().get_multiplexed_async_connection().await.unwrap();
    let owner = fastrand::u64(..);
    let unlock = &redis::Script::new("if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end");
    let acquire = async || {
        let mut set = redis::cmd("SET");
        set.arg(lock).arg(owner).arg(&["NX", "PX", "30000"]);
        while !set.query_async::<bool>(&mut link).await.unwrap() {
            sleep(Duration::from_millis(1)).await;
        }
        let mut link = link.clone();
        async move { unlock.key(lock).arg(owner).invoke_async::<()>(&mut link).await.unwrap() }
    };
    take_turns(hold, acquire).await;
}
