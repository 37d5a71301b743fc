//! The tests of the built program against real servers. They are one program, so that `support` and the libraries
//! are compiled and linked once. `hack/test.sh` names the modules of `make test-long`. Pick a part by its name:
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
#[cfg(target_os = "linux")]
mod terraform;
mod upgrade;
