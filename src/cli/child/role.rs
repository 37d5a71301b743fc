//! What well-known programs do with a signal to stop. The kernel does not tell who has passed one on.

use libc::{SIGINT, SIGTERM, c_int};

use super::platform::{self, Descendant};

pub const WATCHDOG: &std::ffi::CStr = c"lock-watchdog";
const SHELLS: [&str; 13] =
    ["sh", "ash", "bash", "dash", "hush", "ksh", "mksh", "oksh", "yash", "zsh", "csh", "tcsh", "fish"];

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Passes nothing on, and may wait for its children, so they need the signal too.
    Shell,
    /// Passes it on to its children.
    Relay,
    /// Passes it on to its process group.
    GroupRelay,
    /// Ends with its input. If it ended first, SIGPIPE would kill the program that is cleaning up.
    Log,
    /// Is trusted to stop its children in its own way.
    Other,
}

impl Role {
    pub fn of(process: &Descendant, signal: c_int) -> Self {
        // A script has its own name, so only the file that runs shows it to be a shell.
        let program = platform::program(process.pid).unwrap_or_default();
        // npm adds its arguments to its name.
        match process.name.split(' ').next().unwrap_or_default() {
            name if is_shell(&program) || SHELLS.contains(&name) => Self::Shell,
            "tee" => Self::Log,
            _ if program.starts_with("busybox") => Self::Shell,
            "timeout" if process.group == process.pid => Self::GroupRelay,
            "timeout" => Self::Relay,
            "make" | "gmake" if signal == SIGTERM => Self::Relay,
            "make" | "gmake" => Self::Shell,
            "npm" if matches!(signal, SIGINT | SIGTERM) => Self::Relay,
            _ => Self::Other,
        }
    }
}

/// Also with a version or a remark, as in `ksh93` and `bash (deleted)`.
fn is_shell(program: &str) -> bool {
    let is_suffix = |rest: &str| {
        matches!(rest, "-static" | " (deleted)") || rest.chars().all(|c| c.is_ascii_digit() || matches!(c, '-' | '.'))
    };
    SHELLS.iter().any(|shell| program.strip_prefix(shell).is_some_and(is_suffix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_is_known_by_its_whole_name() {
        assert!(["dash", "ksh93", "zsh-5.9", "bash-static", "bash (deleted)"].into_iter().all(is_shell));
        assert!(!["", "ssh", "sha256sum", "dash-server", "shred"].into_iter().any(is_shell));
    }
}
