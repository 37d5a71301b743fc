//! Writing to stdout and stderr.

use std::{
    fmt::Display,
    io::{self, Write},
};

use super::exit::{Code, Failure};
use crate::api::text::printable;

/// One line on stderr, which cannot steer a terminal. A closed stderr stops nothing.
pub fn say(message: impl AsRef<str>) {
    // One write, so that the lines of several processes do not mix.
    let _ = io::stderr().write_all(format!("dlock: {}\n", printable(message.as_ref())).as_bytes());
}

/// A result on stdout.
pub fn print(result: impl Display) -> Result<(), Failure> {
    let written = io::stdout().write_all(format!("{result}\n").as_bytes());
    written.map_err(|error| Failure::because(Code::Failed, "cannot write to stdout", &error))
}
