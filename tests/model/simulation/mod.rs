//! Seeded runs in virtual time, each of a cluster of locks with every feature and every fault mixed.
//!
//! `DLOCK_SEED=N` replays one run and prints the history of the lock that fails. `DLOCK_SEEDS=N` makes N runs.

mod faults;
mod programs;
mod run;
mod users;
mod workloads;

use std::{collections::BTreeSet, env};

use crate::api::reason;
use run::{Run, Tally};

const SEEDS: u64 = 40;
const LOCKS: u64 = 8;

/// The runs together must meet all of these, or they test less than they seem to.
const EXPECTED: [&str; 25] = [
    reason::GRANTED,
    reason::BUSY,
    reason::TIMED_OUT,
    reason::TTL_EXPIRED,
    reason::WAITER_EXPIRED,
    reason::ABANDONED,
    reason::REVOKED,
    reason::MAX_HOLD_EXCEEDED,
    reason::CANNOT_REENTER,
    reason::EXCEEDS_PERMITS,
    reason::FORBIDDEN,
    reason::LOCK_DELETED,
    reason::LOCK_LOST,
    reason::BACKEND_LOST,
    reason::POD_FINISHED,
    reason::POD_VANISHED,
    reason::ALREADY_DONE,
    reason::JOB_FINISHED,
    reason::GIVEN_BACK,
    reason::SUPERSEDED,
    reason::PREEMPTED,
    reason::FROZEN,
    reason::OVERRIDE_NOT_RECORDED,
    reason::ITEM_DISABLED,
    reason::UNKNOWN_ITEM,
];

fn number(variable: &str) -> Option<u64> {
    env::var(variable).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{variable} is not a number")))
}

#[test]
fn every_promise_holds_in_every_run() {
    let replay = number("DLOCK_SEED");
    let seeds = replay.map_or(0..=number("DLOCK_SEEDS").unwrap_or(SEEDS) - 1, |seed| seed..=seed);
    let (mut tally, mut failures) = (Tally::default(), Vec::new());
    for (seed, lock) in seeds.clone().flat_map(|seed| (0..LOCKS).map(move |lock| (seed, lock))) {
        if let Some(breach) = Run::new(seed, lock, false, &mut tally).play() {
            if replay.is_some() {
                Run::new(seed, lock, true, &mut tally).play();
            }
            failures.push(format!("DLOCK_SEED={seed} replays lock {lock}: {breach:?}"));
        }
    }
    let Tally { claims, grants, faults, requests, reasons } = tally;
    println!("seeds {seeds:?}: {claims} claims, {grants} tokens, {faults} faults, {requests} requests");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    let missed: BTreeSet<&str> = EXPECTED.into_iter().filter(|reason| !reasons.contains(*reason)).collect();
    assert!(missed.is_empty() || *seeds.end() - *seeds.start() + 1 < SEEDS, "no run met {missed:?}");
}

#[test]
fn a_seed_replays_exactly() {
    let play = || {
        let mut tally = Tally::default();
        Run::new(1, 0, false, &mut tally).play();
        tally
    };
    assert_eq!(play(), play());
}
