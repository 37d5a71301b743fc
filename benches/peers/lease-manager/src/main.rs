//! One client of the crate kube-lease-manager. `benches/locks/peers.rs` describes its input and output.

use std::{env, error::Error, io, thread, time::Duration};

use kube_lease_manager::LeaseManagerBuilder;
use rustix::time::{ClockId, clock_gettime};
use tokio::task::spawn_blocking;

fn now() -> f64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, setting, namespace, lock, hold]: [String; 5] = Vec::from_iter(env::args()).try_into().expect("4 arguments");
    let mut builder = LeaseManagerBuilder::new(kube::Client::try_default().await?, lock).with_namespace(namespace);
    if setting == "fastest" {
        // A waiter sleeps until the Lease would expire, and this is the shortest that the crate allows.
        builder = builder.with_grace(1).with_duration(2);
    }
    let (manager, hold) = (builder.build().await?, Duration::from_secs_f64(hold.parse()?));
    println!("ready");
    let end: f64 = io::stdin().lines().next().ok_or("no end time")??.parse()?;
    while now() < end {
        let asked = now();
        while !manager.changed().await? {}
        let granted = now();
        spawn_blocking(move || thread::sleep(hold)).await?;
        let released = now();
        manager.release().await?;
        // The manager must report the release before it can report the next grant.
        manager.changed().await?;
        println!("{asked} {granted} {released}");
    }
    Ok(())
}
