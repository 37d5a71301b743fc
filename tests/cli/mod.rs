//! The command line, as real processes against a real API server and operator.

mod bad_input;
mod breaking;
mod claims;
mod contention;
mod deadlocks;
mod deploys;
mod done_keys;
mod freezes;
mod history;
mod jobs;
mod loss;
mod mistaken_names;
mod narrow;
mod no_operator;
mod once;
mod pools;
pub mod pty;
mod run;
mod sequence;
mod shared;
pub mod stage;
mod status;
#[cfg(target_os = "linux")]
mod stopping;
mod stuck;
mod terminal;
mod tokens;
mod true_answers;
mod unread_stderr;
