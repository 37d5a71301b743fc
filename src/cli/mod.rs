//! The command line. Results go to stdout, and everything else to stderr.

mod exit;
mod global;
mod install;
#[cfg(any(feature = "http", feature = "operator"))]
mod logging;
mod output;

use std::{path::PathBuf, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};
use tokio::runtime::Builder;

use self::{
    exit::{Code, Failure},
    global::Global,
};
use crate::api::names;

/// Fair, fenced distributed locks for Kubernetes.
#[derive(Parser)]
#[command(name = "dlock", version, max_term_width = 100, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    /// Print the name of the DistributedLock object for a lock's text
    Name {
        /// The lock, as claims write it
        #[arg(value_parser = lock_name)]
        text: String,
    },
    /// Copy this binary into a directory, as dlock and kubectl-lock
    Install {
        /// The directory, which is made if missing
        dir: PathBuf,
    },
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let Cli { command, global } = Cli::parse();
    let outcome = match command {
        Command::Name { text } => output::print(names::lock_object_name(&text)),
        Command::Install { dir } => install::run(&dir),
        Command::Completions { shell } => completions(shell),
    };
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

/// Runs a server on every core.
fn serve(server: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    block_on(Builder::new_multi_thread(), server)
}

fn block_on(mut runtime: Builder, work: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    let runtime =
        runtime.enable_all().build().map_err(|error| Failure::because(Code::Failed, "cannot start", &error))?;
    let outcome = runtime.block_on(work);
    // Dropping it would wait for a DNS look-up that hangs.
    runtime.shutdown_background();
    outcome
}

fn completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "dlock", &mut script);
    output::print(String::from_utf8_lossy(&script).trim_end())
}

fn lock_name(text: &str) -> Result<String, names::BadLockName> {
    names::check_lock_name(text).map(|()| text.to_owned())
}
