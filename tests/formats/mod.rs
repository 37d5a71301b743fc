//! What users type, and what a release has stored and every later one must read.

mod annotations;
mod durations;
mod key_values;
mod names;
mod stored;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
