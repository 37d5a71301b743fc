//! `dlock status`: who holds a lock, who waits, why, and what would free it.

mod detail;
mod facts;
mod lookout;
mod overview;
mod stuck;

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use console::Term;
use jiff::Timestamp;
use serde::Serialize;
use tokio::time::{Instant, sleep};

pub use self::facts::{pod_names, rest_end, state};
use self::lookout::View;
use super::{
    args::lock_name,
    exit::Failure,
    global::Global,
    no_such_lock,
    output::{self, Format},
    signals::Signals,
    width::Width,
};
use crate::{
    api::{PastHold, names::lock_object_name},
    client::{Client, Error, Inspection, report::LockReport, with_token_text},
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
    /// List only the locks that need a person
    #[arg(long, conflicts_with = "lock")]
    stuck: bool,
    /// Show it again whenever it changes
    #[arg(short, long)]
    watch: bool,
    /// The output format. json prints one line: an object if a lock is named, or else an array
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

pub async fn run(args: Args, global: &Global) -> Result<(), Failure> {
    let client = global.client_at_lock().await?;
    if !args.watch {
        let locks = look(&args, &client).await?;
        return output::print(render(&args, global, &client, &locks, &mut None).await);
    }
    let mut signals = Signals::fatal();
    tokio::select! {
        signal = signals.interrupt() => Err(Failure::signal(signal)),
        failed = watch(&args, global, &client) => failed,
    }
}

async fn look(args: &Args, client: &Client) -> Result<Vec<View>, Error> {
    let (locks, now) = tokio::try_join!(read(args, client), async { Ok(client.cluster_time().await) })?;
    let mut locks = lookout::look(client, locks, now).await;
    locks.retain(|lock| !args.stuck || stuck::why(lock).is_some());
    Ok(locks)
}

async fn watch(args: &Args, global: &Global, client: &Client) -> Result<(), Failure> {
    let redraws = args.output == Format::Text && io::stdout().is_terminal();
    let (mut shown, mut failing, mut missing) = (None, false, None);
    loop {
        let started = Instant::now();
        let mut wait = REFRESH;
        match look(args, client).await {
            Ok(locks) => {
                wait = pause(REFRESH, started);
                let (text, facts) =
                    (render(args, global, client, &locks, &mut missing).await, Some(json(args, &locks)));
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
    exists: bool,
    reason: Option<&'a str>,
    stuck: bool,
    #[serde(serialize_with = "with_token_text")]
    history: &'a [PastHold],
}

impl<'a> Report<'a> {
    fn of(view: &'a View) -> Self {
        let inspection = &view.inspection;
        Self {
            common: LockReport::of(inspection),
            exists: inspection.exists(),
            reason: stuck::why(view).or(view.reason()),
            stuck: stuck::why(view).is_some(),
            history: &inspection.lock.status.history,
        }
    }
}

fn json(args: &Args, locks: &[View]) -> String {
    let reports: Vec<_> = locks.iter().map(Report::of).collect();
    if args.is_about_one_lock() { output::json(&reports[0]) } else { output::json(&reports) }
}

/// `missing` keeps what was said of a lock that does not exist, since finding that out lists other locks.
async fn render(args: &Args, global: &Global, client: &Client, locks: &[View], missing: &mut Option<String>) -> String {
    let width = Width::of(&Term::stdout());
    let is_unknown = locks.iter().all(|View { inspection, .. }| {
        !inspection.exists() && inspection.queue.is_empty() && inspection.holders.is_empty()
    });
    missing.take_if(|_| !is_unknown);
    match (args.output, &args.lock) {
        (Format::Json, _) => json(args, locks),
        _ if let Some(said) = missing => said.clone(),
        (_, Some(text)) if is_unknown => {
            missing.insert(no_such_lock::explain(client, global, text, args.all_namespaces).await).clone()
        }
        (_, Some(_)) => locks.iter().map(|lock| detail::render(lock, global, width)).collect::<Vec<_>>().join("\n\n\n"),
        (_, None) if locks.is_empty() && args.stuck => {
            let place = if args.all_namespaces {
                "any namespace".to_owned()
            } else {
                format!("namespace {}", client.namespace())
            };
            format!("No lock in {place} needs a person.")
        }
        (_, None) if is_unknown && args.all_namespaces => "No locks in any namespace.".to_owned(),
        (_, None) if is_unknown => format!("No locks in namespace {}. -A looks in all namespaces.", client.namespace()),
        (_, None) => overview::render(locks, args.all_namespaces, width),
    }
}
