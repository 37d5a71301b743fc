//! Each port of the contender decides as the Rust one does, which the model checks.

mod outcome;
mod stored;
mod story;

use std::{collections::BTreeSet, fs, sync::LazyLock};

use serde_json::Value;

use super::{Language, words::without_nulls};
use crate::support::Run;

const SEEDS: u64 = 4000;
/// Few enough for a slow machine to replay within a test's patience.
const SEEDS_PER_RUN: usize = 1000;

/// An input, and what the Rust contender makes of it.
#[derive(Clone)]
struct Step {
    seed: u64,
    input: Value,
    outcome: Value,
}

static STORIES: LazyLock<Vec<Vec<Step>>> = LazyLock::new(|| {
    let seeds = std::env::var("DLOCK_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    (0..seeds).map(story::tell).collect()
});

pub async fn the_port_decides_as_rust_does(language: Language) {
    for steps in STORIES.chunks(SEEDS_PER_RUN).map(<[_]>::concat) {
        replay(language, &steps).await;
    }
}

async fn replay(language: Language, steps: &[Step]) {
    let inputs: String = steps.iter().map(|step| format!("{}\n", step.input)).collect();
    let replayed = language.command().arg("replay").input(&inputs).finishes().await;
    let mut outcomes = replayed.stdout.lines().map(|line| without_nulls(serde_json::from_str(line).unwrap()));
    for (number, step) in steps.iter().enumerate() {
        let outcome = outcomes.next().unwrap_or_default();
        if outcome != step.outcome {
            let story = steps[..=number].iter().filter(|earlier| earlier.seed == step.seed);
            let story: String = story.map(|step| format!("{}\n", step.input)).collect();
            let file = format!("{}/trace-{language}.jsonl", env!("CARGO_TARGET_TMPDIR"));
            fs::write(&file, story).unwrap();
            panic!("at the end of {file}\nRust: {}\nport: {outcome}\n{}", step.outcome, replayed.stderr);
        }
    }
}

#[test]
fn the_traces_reach_every_action_and_every_kind_of_end() {
    let outcomes: BTreeSet<String> = STORIES.iter().flatten().map(|step| step.outcome.to_string()).collect();
    let calls = ["Create", "Read", "Renew", "KeepPlace", "Abandon", "Done", "Delete", "Heartbeat"];
    let actions = ["hangUp", "fileAgain", "granted", "failed", "extended", "parted", "Recorded", "Stored"];
    let errors = ["Busy", "AlreadyDone", "Superseded", "Lost", "Forbidden", "Unavailable", "Invalid", "DeadlinePassed"];
    let messages = [
        "no dlock operator serves",
        "slow or busy",
        "heartbeat cannot be read",
        "the wait timed out",
        "someone deleted its claim",
        "no renewal was confirmed in time",
        "no renewal was confirmed within its TTL",
        "this process stalled",
        "would pass newer claims",
        "not acknowledged in time",
        "may stay taken",
        "cannot be shortened",
        "the longer TTL of",
        "it was abandoned",
    ];
    let words = [&calls[..], &actions, &errors].concat().into_iter().map(|word| format!("\"{word}\""));
    let missed = words.chain(messages.map(String::from)).filter(|text| !outcomes.iter().any(|it| it.contains(text)));
    assert_eq!(missed.collect::<Vec<_>>(), Vec::<String>::new());
}
