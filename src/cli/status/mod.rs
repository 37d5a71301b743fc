//! `dlock status`: who holds a lock, who waits, why, and what would free it.

mod detail;
mod facts;
mod overview;
mod table;

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use jiff::Timestamp;
use serde::Serialize;
use tokio::time::{Instant, sleep};

use self::facts::reason;
pub use self::facts::state;
use super::{
    args::lock_name,
    exit::Failure,
    global::Global,
    output::{self, Format},
    signals::Signals,
};
use crate::{
    api::{PastHold, names::lock_object_name},
    client::{Client, Error, Inspection, report::LockReport},
};

const REFRESH: Duration = Duration::from_secs(1);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The lock [default: one line for each lock]
    #[arg(value_parser = lock_name)]
    lock: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Show it again whenever it changes
    #[arg(short, long)]
    watch: bool,
    /// json is one line: an object for one lock, or else an array
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

pub async fn run(args: Args, global: &Global) -> Result<(), Failure> {
    let client = global.client_at_lock().await?;
    if !args.watch {
        return output::print(render(&args, global, &client, &read(&args, &client).await?));
    }
    let mut signals = Signals::fatal();
    tokio::select! {
        signal = signals.interrupt() => Err(Failure::signal(signal)),
        failed = watch(&args, global, &client) => failed,
    }
}

async fn watch(args: &Args, global: &Global, client: &Client) -> Result<(), Failure> {
    let redraws = args.output == Format::Text && io::stdout().is_terminal();
    let (mut shown, mut failing) = (None, false);
    loop {
        let started = Instant::now();
        let mut wait = REFRESH;
        match read(args, client).await {
            Ok(locks) => {
                wait = pause(REFRESH, started);
                let (text, facts) = (render(args, global, client, &locks), Some(json(args, &locks)));
                match args.output {
                    _ if redraws => output::print(format!("{CLEAR_SCREEN}{text}"))?,
                    _ if facts == shown => {}
                    Format::Text => output::print(format!("--- {:.0}\n{text}", Timestamp::now()))?,
                    Format::Json => output::print(text)?,
                }
                (shown, failing) = (facts, false);
            }
            Err(error @ Error::Unavailable { .. }) if shown.is_some() => {
                if !std::mem::replace(&mut failing, true) {
                    output::say(format!("still trying: {error}"));
                }
            }
            Err(error) => return Err(error.into()),
        }
        sleep(wait).await;
    }
}

/// The pause after a read that began at `started`: longer for a slow one, which spares a struggling server.
pub fn pause(least: Duration, started: Instant) -> Duration {
    least.max(started.elapsed() * 3)
}

impl Args {
    fn is_about_one_lock(&self) -> bool {
        self.lock.is_some() && !self.all_namespaces
    }
}

/// The locks that were asked for.
async fn read(args: &Args, client: &Client) -> Result<Vec<Inspection>, Error> {
    let Some(text) = &args.lock else { return client.inspect_all(args.all_namespaces).await };
    if !args.all_namespaces
        && let Some(inspection) = client.inspect_stored(text).await?
    {
        return Ok(vec![inspection]);
    }
    // Claims may wait for a lock that no operator has made.
    let (mut locks, name) = (client.inspect_all(args.all_namespaces).await?, lock_object_name(text));
    locks.retain(|inspection| inspection.lock.meta.name == name);
    if locks.is_empty() && !args.all_namespaces {
        locks.push(Inspection::unmade(client.namespace(), text, Vec::new()));
    }
    Ok(locks)
}

/// What the HTTP API tells of a lock, and the rest of what the text shows.
#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    common: LockReport,
    reason: Option<&'a str>,
    history: &'a [PastHold],
}

impl<'a> Report<'a> {
    fn of(inspection: &'a Inspection) -> Self {
        Self {
            common: LockReport::of(inspection),
            reason: reason(inspection),
            history: &inspection.lock.status.history,
        }
    }
}

fn json(args: &Args, locks: &[Inspection]) -> String {
    let reports: Vec<_> = locks.iter().map(Report::of).collect();
    if args.is_about_one_lock() { output::json(&reports[0]) } else { output::json(&reports) }
}

fn render(args: &Args, global: &Global, client: &Client, locks: &[Inspection]) -> String {
    match args.output {
        Format::Json => json(args, locks),
        Format::Text if locks.is_empty() && args.all_namespaces => "No locks in any namespace.".to_owned(),
        Format::Text if locks.is_empty() => format!("No locks in namespace {}. -A looks in all.", client.namespace()),
        Format::Text if args.lock.is_none() => overview::render(locks, args.all_namespaces),
        Format::Text => locks.iter().map(|lock| detail::render(lock, global)).collect::<Vec<_>>().join("\n\n\n"),
    }
}
