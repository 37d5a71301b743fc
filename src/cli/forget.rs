//! `dlock forget`: drops keys of `--once`, or a group's highest `--sequence`.

use std::time::Duration;

use super::{
    args::{age, group, key, lock_name},
    exit::Failure,
    global::Global,
    output::{self, count},
};
use crate::api::{DoneKey, text::printable};

#[derive(Debug, clap::Args)]
#[command(override_usage = "dlock forget [OPTIONS] <LOCK> <KEY|--all|--older-than <DURATION>|--group <GROUP>>")]
#[command(group = clap::ArgGroup::new("keys").required(true))]
pub struct Args {
    /// The lock, which need not exist any more
    #[arg(value_parser = lock_name)]
    lock: String,
    /// The key, as it was given to --once
    #[arg(value_parser = key, group = "keys")]
    key: Option<String>,
    /// Drop every key of the lock
    #[arg(long, group = "keys")]
    all: bool,
    /// Drop the keys whose work succeeded more than this long ago, such as 12h or 90d
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true, value_parser = age, group = "keys")]
    older_than: Option<Duration>,
    /// Drop the highest --sequence of this group of --supersede, as after its counter was reset
    #[arg(long, value_name = "GROUP", allow_hyphen_values = true, value_parser = group, group = "keys")]
    group: Option<String>,
}

pub async fn run(Args { lock, key, older_than, group, .. }: Args, global: &Global) -> Result<(), Failure> {
    let client = global.client_at_lock().await?;
    let forgotten = match (key, older_than) {
        _ if let Some(group) = group => {
            let namespace = global.settings()?.config.default_namespace;
            format!("the number {} of the group {group:?}", client.forget_group_of(&namespace, &lock, &group).await?)
        }
        (Some(key), _) => {
            let DoneKey { holder, at, .. } = client.forget(&lock, &key).await?;
            format!("{key:?}, whose work {holder} did at {at:.0}")
        }
        (None, Some(age)) => count(client.forget_older_than(&lock, age).await?, "key"),
        (None, None) => count(client.forget_all(&lock).await?, "key"),
    };
    output::print(printable(&format!("{lock} has forgotten {forgotten}")))
}
