//! `dlock history`: who held a lock, who broke or froze it, and which lock costs the most waiting.

mod time_line;

use std::time::Duration;

use console::Term;
use jiff::Timestamp;

use self::time_line::Lane;
use super::{
    args::{lock_name, span},
    exit::Failure,
    global::Global,
    output::{self, Format, between, count},
    table::{cell_if, table},
    width::Width,
};
use crate::{
    api::{HISTORY_REACH, HoldRecord, Span, Tally, text::printable},
    client::report::History,
};

/// A longer ranking is cut. `-o json` has all of it.
const LOCKS_SHOWN: usize = 30;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The lock [default: rank the namespace's locks by the time waited for them]
    #[arg(value_parser = lock_name)]
    lock: Option<String>,
    /// How far back to look, such as 90m or 1d. The history is kept for 7d
    #[arg(long, value_name = "DURATION", default_value = "7d", allow_hyphen_values = true, value_parser = span)]
    since: Span,
    /// The output format. json prints one line: an object if a lock is named, or else an array
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

pub async fn run(args: Args, global: &Global) -> Result<(), Failure> {
    let (client, width) = (global.client_at_lock().await?, Width::of(&Term::stdout()));
    let reach = args.since.get().min(HISTORY_REACH);
    let scope = format!("namespace {} in the last {}", client.namespace(), round(reach));
    output::print(match (&args.lock, args.output) {
        (Some(lock), Format::Json) => output::json(&client.history(lock, reach).await?),
        (Some(lock), Format::Text) => one_lock(&client.history(lock, reach).await?, &scope, width),
        (None, Format::Json) => output::json(&client.histories(reach).await?),
        (None, Format::Text) => ranking(&client.histories(reach).await?, &scope, width),
    })
}

fn one_lock(history: &History, scope: &str, width: Width) -> String {
    let History { lock, totals, unlisted, running, freezes, .. } = history;
    let heading = match totals.holds {
        0 if running.is_empty() && freezes.is_empty() => {
            format!("Nobody held {lock} in {scope}. `dlock history` lists the locks that were held.")
        }
        _ => format!("{lock} in {scope}: {}. Times are UTC.", describe(*totals)),
    };
    let counted =
        format!("Holds shorter than a second, or older than the last 50, are only counted: {}.", describe(*unlisted));
    join([
        width.wrap("", &printable(&heading)),
        time_line::draw(&Lane::by_holder(history), width),
        holds(history, width),
        cell_if(unlisted.holds > 0, width.wrap("", &counted)),
        frozen(history, width),
        gap(history.dropped_until, width),
    ])
}

fn ranking(all: &[History], scope: &str, width: Width) -> String {
    if all.is_empty() {
        return width.wrap("", &format!("Nobody held a lock in {scope}."));
    }
    let shown = &all[..all.len().min(LOCKS_SHOWN)];
    let rows = shown.iter().map(|History { lock, totals, holds, .. }| {
        let unusual = holds.iter().filter(|hold| hold.is_unusual()).count();
        let (waited, held) = (length(totals.waited_ms), length(totals.held_ms));
        [lock.clone(), waited, held, totals.holds.to_string(), cell_if(unusual > 0, unusual)]
    });
    let cut = all.len() - shown.len();
    join([
        width.wrap("", &format!("The locks of {scope}, by the time that their holders waited.")),
        table(["LOCK", "WAITED", "HELD", "HOLDS", "UNUSUAL-ENDS"], rows, width)
            + &cell_if(cut > 0, format!("\n... and {cut} more, which -o json lists")),
        time_line::draw(&shown.iter().map(Lane::of_lock).collect::<Vec<_>>(), width),
        gap(all.iter().filter_map(|history| history.dropped_until).max(), width),
    ])
}

fn holds(History { running, holds, .. }: &History, width: Width) -> String {
    let rows = running.iter().rev().chain(holds).map(|hold| {
        [
            minute(hold.acquired_at),
            hold.holder.clone(),
            hold.item.clone().unwrap_or_default(),
            length(hold.waited_ms),
            between(hold.acquired_at, hold.ended_at),
            hold.outcome.clone(),
            why(hold),
            hold.note.clone().unwrap_or_default(),
        ]
    });
    let headings = ["BEGAN", "HOLDER", "ITEM", "WAITED", "HELD", "END", "WHY", "NOTE"];
    cell_if(!(running.is_empty() && holds.is_empty()), table(headings, rows, width))
}

fn why(HoldRecord { by, reason, freeze_override, .. }: &HoldRecord) -> String {
    let signed =
        |by: &Option<String>, reason: &String| by.as_ref().map_or(reason.clone(), |by| format!("by {by}: {reason}"));
    let passed = freeze_override.as_ref().map(|it| format!("freeze overridden ({})", signed(&it.by, &it.reason)));
    reason.as_ref().map(|reason| signed(by, reason)).into_iter().chain(passed).collect::<Vec<_>>().join("; ")
}

fn frozen(History { freezes, .. }: &History, width: Width) -> String {
    let rows = freezes.iter().map(|freeze| {
        let planned = || freeze.until.map_or("still".to_owned(), |until| format!("still, until {}", minute(until)));
        let length = freeze.ended_at.map_or_else(planned, |end| between(freeze.frozen_at, end));
        [minute(freeze.frozen_at), length, freeze.by.clone().unwrap_or_default(), freeze.reason.clone()]
    });
    cell_if(!freezes.is_empty(), table(["FROZEN", "FOR", "BY", "WHY"], rows, width))
}

fn gap(dropped_until: Option<Timestamp>, width: Width) -> String {
    let warning =
        |until| format!("The namespace's history was full, so some holds up to {} may be missing.", minute(until));
    dropped_until.map(|until| width.wrap("", &warning(until))).unwrap_or_default()
}

fn describe(Tally { holds, waited_ms, held_ms }: Tally) -> String {
    format!("{}, waited {}, held {}", count(holds as usize, "hold"), length(waited_ms), length(held_ms))
}

fn length(milliseconds: u64) -> String {
    output::span(Duration::from_millis(milliseconds))
}

/// Such as `7d` for `7d0h`.
fn round(length: Duration) -> String {
    let exact = output::span(length);
    let whole = ["d0h", "h0m", "m0s"].into_iter().any(|end| exact.ends_with(end));
    exact[..exact.len() - if whole { "0h".len() } else { 0 }].to_owned()
}

fn minute(time: Timestamp) -> String {
    time.strftime("%b %d %H:%M").to_string()
}

fn join<const N: usize>(sections: [String; N]) -> String {
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n")
}
