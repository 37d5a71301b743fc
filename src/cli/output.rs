//! Writing to stdout and stderr.

use std::{
    fmt::Display,
    io::{self, Write},
    time::Duration,
};

use jiff::Timestamp;
use serde::Serialize;

use super::{
    exit::{Code, Failure},
    stderr::Stderr,
};
use crate::api::text::{printable, steers_terminal};

/// One line on stderr, which cannot steer a terminal. A stderr that is closed, or not read, stops nothing.
pub fn say(message: impl AsRef<str>) {
    // One write, so that the lines of several processes do not mix.
    let line = format!("dlock: {}\n", printable(message.as_ref()));
    let _ = Stderr::InOrder.write_all(line.as_bytes());
}

/// A result on stdout.
pub fn print(result: impl Display) -> Result<(), Failure> {
    let written = io::stdout().write_all(format!("{result}\n").as_bytes());
    written.map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::signal(libc::SIGPIPE),
        _ => Failure::because(Code::Failed, "cannot write to stdout", &error),
    })
}

/// The forms of a result.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// One line of JSON that cannot steer a terminal either.
pub fn json(value: &impl Serialize) -> String {
    let line = serde_json::to_string(value).expect("a result is plain data");
    let mut safe = String::with_capacity(line.len());
    for c in line.chars() {
        match steers_terminal(c) {
            true => safe.push_str(&format!("\\u{:04x}", u32::from(c))),
            false => safe.push(c),
        }
    }
    safe
}

/// A duration in its two largest units, such as `3m12s`.
pub fn span(length: Duration) -> String {
    match length.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h{}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d{}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

/// The time from `start` to `end`, for people only: it may compare two machines' clocks.
pub fn between(start: Timestamp, end: Timestamp) -> String {
    span(end.duration_since(start).try_into().unwrap_or_default())
}

/// The time since `start`.
pub fn since(start: Timestamp) -> String {
    between(start, Timestamp::now())
}

/// `1 permit` or `2 permits`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
