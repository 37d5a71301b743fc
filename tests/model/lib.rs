//! The real rules in virtual time, against a modelled API server and backend: scripted scenarios, a model checker
//! and a simulation. Pick one by its name:
//!
//! ```sh
//! cargo test --workspace --lib scenarios::
//! ```

#![cfg(test)]

#[allow(dead_code, unused_imports, reason = "the rules use only a part")]
#[path = "../../src/api/mod.rs"]
mod api;
#[allow(dead_code, unused_imports, reason = "a part serves only the program")]
#[path = "../../src/rules/mod.rs"]
mod rules;

mod exhaustive;
mod modelled;
#[path = "../rules/mod.rs"]
mod scenarios;
mod simulation;
mod world;
