//! The tests that `make test` runs against the built program and real servers. They are one program, so that
//! `support` and the libraries are compiled and linked once. Pick a part by its name:
//!
//! ```sh
//! hack/with-cluster.sh cargo test --workspace cli::
//! ```

mod backends;
mod chart;
mod cli;
mod client;
mod conformance;
mod formats;
mod generated;
mod harness;
mod http;
mod layout;
mod logins;
mod manual;
mod operator;
mod soak;
mod strain;
mod support;
mod upgrade;
