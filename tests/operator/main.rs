//! The real operator against a real API server, as a user with kubectl or raw claims meets it.

#[path = "../support/mod.rs"]
mod support;

mod objects;

mod aging;
mod bad_input;
mod cost;
mod exclusion;
mod expiry;
mod fairness;
mod features;
mod holder;
mod inspection;
mod races;
