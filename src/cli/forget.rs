//! `dlock forget`: has a lock drop a key of `--once`.

use super::{
    args::{key, lock_name},
    exit::Failure,
    global::Global,
    output,
};
use crate::api::{DoneKey, text::printable};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The lock
    #[arg(value_parser = lock_name)]
    lock: String,
    /// The key, as it was given to --once
    #[arg(value_parser = key)]
    key: String,
}

pub async fn run(args: Args, global: &Global) -> Result<(), Failure> {
    let DoneKey { key, holder, at, .. } = global.client_at_lock().await?.forget(&args.lock, &args.key).await?;
    output::print(printable(&format!("{} has forgotten {key:?}, whose work {holder} did at {at:.0}", args.lock)))
}
