//! The image and the chart on a cluster with real nodes. `hack/e2e.sh` installs them and runs this.

#[path = "../support/mod.rs"]
mod support;

mod examples;
mod fixtures;
mod http;
mod in_a_pod;
mod jobs;
mod operators;
mod pods;
mod release;
