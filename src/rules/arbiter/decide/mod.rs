//! What is decided from the knowledge. Every function on this floor reads it, and changes nothing.
//!
//! [`lock`] plans the lock's next status, and [`claim`] the next step of each claim. The other files are the rules
//! that both of them ask.

pub mod access;
pub mod admission;
pub mod claim;
pub mod freeze;
pub mod key;
pub mod lifeline;
pub mod lock;
mod newest;
pub mod once;
mod overrides;
mod plan;
mod pool;
pub mod recovery;
mod seam;
pub mod sequence;
pub mod standoff;
pub mod terms;
pub mod tokens;
mod usage;

pub use self::{
    plan::{Plan, Question},
    seam::{Ahead, RivalFinder, View},
};
