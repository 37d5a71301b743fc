//! The command line, as real processes against a real API server and operator.

mod bad_input;
mod breaking;
mod claims;
mod contention;
mod loss;
mod pty;
mod run;
mod stage;
mod status;
mod terminal;
