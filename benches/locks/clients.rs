//! The clients of all languages, each in a process of its own, by way of the conformance suite's drivers.

use std::{fs, time::Duration};

use futures::{StreamExt, stream};
use serde_json::json;
use tokio::time::sleep;

use crate::{
    driver::{Driver, Language},
    report::{self, median, time},
    stage::{BREATH, Stage},
};

const TTL: Duration = Duration::from_secs(30);

pub async fn compare(stage: &Stage) {
    let (room, _operator) = stage.served_room().await;
    let mut drivers = Vec::new();
    for language in Language::ALL {
        drivers.push((Driver::start(language, &room.namespace).await, Vec::new()));
    }
    // They take turns, so that a change in the machine's speed meets all alike. The first rounds warm the JVM up.
    for round in 0..stage.size(400) {
        for (driver, samples) in &mut drivers {
            sleep(BREATH).await;
            let seconds = cycle(driver).await;
            samples.extend((round >= stage.size(400) / 2).then_some(seconds));
        }
    }
    let rust = median(&drivers[0].1);
    report::note("uncontended acquire in Rust", time(rust));
    for (driver, samples) in &drivers[1..] {
        report::ratio(&format!("the same in {:?}", driver.language), median(samples), ("Rust's", rust), 1.5);
    }
    drop(drivers);
    for language in Language::ALL {
        many_holds(stage, language).await;
    }
}

/// The time that the acquire took, by the driver's own clock.
async fn cycle(driver: &Driver) -> f64 {
    let request = driver.ask(json!({"lock": driver.language.to_string()}));
    let micros = request.event(&["granted", "failed"]).await["micros"].as_f64().expect("it is granted");
    request.release_cleanly().await;
    micros / 1e6
}

async fn many_holds(stage: &Stage, language: Language) {
    let (room, _operator) = stage.served_room().await;
    let (driver, count) = (Driver::start(language, &room.namespace).await, stage.size(1000));
    let hold =
        async |number| driver.hold(json!({"lock": format!("lock-{number}"), "ttl": TTL.as_millis() as u64})).await.0;
    let holds: Vec<_> = stream::iter(0..count).map(hold).buffered(8).collect().await;
    // In a full run that is longer than the TTL, so each hold needs its renewals.
    sleep(stage.windows(3)).await;
    let status = fs::read_to_string(format!("/proc/{}/status", driver.child.id())).unwrap();
    let figure =
        |name| status.split_whitespace().skip_while(|word| *word != name).nth(1).unwrap().parse::<usize>().unwrap();
    let (threads, mebibytes) = (figure("Threads:"), figure("VmRSS:") / 1024);
    let valid = stream::iter(&holds).filter(|hold| hold.is_valid()).count().await;
    let measured = format!("{valid} valid after {:?}, with {threads} threads and {mebibytes} MiB", stage.windows(3));
    report::row(
        &format!("{count} holds in {language:?}"),
        measured,
        "all, with at most 50 threads",
        valid == count && threads <= 50,
    );
    stream::iter(&holds).for_each_concurrent(8, async |hold| drop(hold.release().await)).await;
}
