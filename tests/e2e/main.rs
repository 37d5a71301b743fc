//! The image and the chart on a cluster with real nodes. `hack/e2e.sh` installs them and runs this.

#[path = "../support/mod.rs"]
mod support;

mod examples;
mod fixtures;
mod host_names;
mod http;
mod pods;
mod release;
