//! Exit codes, and the failure that carries one.

use std::error::Error;

use libc::c_int;

use crate::{api::text::root_cause, client};

pub const HELP: &str = "\
Exit codes: the command's own (128+N for signal N; 126 and 127 as in a shell), 75 busy or timed out, \
76 lock lost, 69 cluster or operator unavailable, 77 forbidden, 79 superseded, 80 already done (acquire --once), \
2 usage, 1 anything else.";

/// dlock's own exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Failed = 1,
    Usage = 2,
    Unavailable = 69,
    Busy = 75,
    Lost = 76,
    Forbidden = 77,
    Superseded = 79,
    AlreadyDone = 80,
    CannotExecute = 126,
    NotFound = 127,
}

/// An end other than plain success.
#[derive(Debug)]
pub struct Failure {
    pub code: u8,
    pub message: Option<String>,
    pub signal: Option<c_int>,
}

impl Failure {
    /// `message` names the cause and the next step.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code: code as u8, message: Some(message.into()), signal: None }
    }

    /// An exit code that needs no comment.
    pub fn code(code: u8) -> Self {
        Self { code, message: None, signal: None }
    }

    /// The end of a process by a signal.
    pub fn signal(signal: c_int) -> Self {
        Self { signal: Some(signal), ..Self::code(128 + signal as u8) }
    }

    /// `what` went wrong, followed by the root cause of `error`.
    pub fn because(code: Code, what: impl AsRef<str>, error: &(dyn Error + 'static)) -> Self {
        // Only the first line: a YAML error goes on to quote its file, which may hold a key.
        Self::new(code, format!("{}: {}", what.as_ref(), root_cause(error).lines().next().unwrap_or_default()))
    }
}

impl From<client::Error> for Failure {
    fn from(error: client::Error) -> Self {
        let code = match error {
            client::Error::Busy { .. } => Code::Busy,
            client::Error::AlreadyDone { .. } => Code::AlreadyDone,
            client::Error::Superseded { .. } => Code::Superseded,
            client::Error::Lost { .. } => Code::Lost,
            client::Error::Unauthenticated { .. } | client::Error::Forbidden { .. } => Code::Forbidden,
            client::Error::Unavailable { .. } => Code::Unavailable,
            client::Error::Invalid { .. } => Code::Usage,
        };
        Self::new(code, error.to_string())
    }
}
