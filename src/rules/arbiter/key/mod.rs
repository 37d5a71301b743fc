//! A lock's backend key.
//!
//! A value is recorded on the lock, then taken, and only then is anything granted. It is retired on the lock, then
//! deleted, and only then forgotten. No value is used twice. [`lock_plan`](super::lock_plan) keeps that record.

pub mod lease;
pub mod state;
mod turns;
