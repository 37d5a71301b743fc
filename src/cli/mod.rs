//! The command line. Results go to stdout, and everything else to stderr.

mod args;
mod breaking;
mod child;
mod claims;
mod environment;
mod exit;
mod forget;
mod freeze;
mod global;
mod history;
mod holds;
mod install;
#[cfg(any(feature = "http", feature = "operator"))]
mod listen;
#[cfg(any(feature = "http", feature = "operator"))]
mod logging;
mod no_such_lock;
mod not_a_claim;
#[cfg(feature = "operator")]
mod operator;
mod output;
mod remedy;
mod request;
mod run;
mod runtime;
#[cfg(feature = "http")]
mod serve;
mod signals;
mod status;
mod stderr;
mod table;
mod terminal;
mod usage;
mod waiting;
mod width;

use std::{
    path::PathBuf,
    process::{self, ExitCode},
};

use clap::{CommandFactory, Parser, Subcommand};

use self::{exit::Failure, global::Global, runtime::on_one_thread, terminal::Terminal};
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
    /// Run a command under one or more locks
    #[command(after_help = exit::HELP)]
    Run(run::Args),
    /// Take a lock and print its claim's name, for renew and release
    Acquire(claims::AcquireArgs),
    /// Restart a claim's TTL, or make the TTL longer
    Renew(claims::RenewArgs),
    /// Release a claim's lock, or take the claim out of the queue
    Release(claims::ReleaseArgs),
    /// End a claim with its work unfinished, so that the lock's recovery applies
    Abandon(claims::AbandonArgs),
    /// Show who holds a lock, who waits, why, and what would free it
    Status(status::Args),
    /// Show who held a lock, who broke or froze it, or which locks cost the most waiting
    History(history::Args),
    /// Stop new grants on a lock, and tell its waiters why
    Freeze(freeze::FreezeArgs),
    /// End a freeze, or all of them
    Unfreeze(freeze::UnfreezeArgs),
    /// Take a lock from its holders, and wait until it is safely free
    Break(breaking::Args),
    /// Drop keys of --once, so that their work runs again, or a group's highest --sequence
    Forget(forget::Args),
    /// Print the name of the DistributedLock object that a lock name maps to
    Name {
        /// The lock's name, as given to run or acquire
        #[arg(value_parser = args::lock_name)]
        text: String,
    },
    /// Copy this binary into a directory, as dlock and kubectl-lock
    Install {
        /// The directory, which is made if missing
        dir: PathBuf,
    },
    /// Run the operator, which grants locks and expires stale holders
    #[cfg(feature = "operator")]
    Operator(operator::Args),
    /// Serve the HTTP API, with each caller's own Kubernetes rights
    #[cfg(feature = "http")]
    Serve(serve::Args),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs the command that the process's arguments name. Call it first in `main`: `run` forks.
pub fn main() -> ExitCode {
    let Cli { command, global } =
        Cli::try_parse().unwrap_or_else(|error| usage::with_tip(error, Cli::command()).exit());
    let outcome = match command {
        Command::Run(args) => run::main(&args, &global),
        Command::Acquire(args) => on_one_thread(claims::acquire(args, &global)),
        Command::Renew(args) => on_one_thread(claims::renew(args, &global)),
        Command::Release(args) => on_one_thread(claims::release(args, &global)),
        Command::Abandon(args) => on_one_thread(claims::abandon(args, &global)),
        Command::Status(args) => on_one_thread(status::run(args, &global)),
        Command::History(args) => on_one_thread(history::run(args, &global)),
        Command::Freeze(args) => on_one_thread(freeze::freeze(args, &global)),
        Command::Unfreeze(args) => on_one_thread(freeze::unfreeze(args, &global)),
        Command::Break(args) => on_one_thread(breaking::run(args, &global)),
        Command::Forget(args) => on_one_thread(forget::run(args, &global)),
        Command::Name { text } => output::print(names::lock_object_name(&text)),
        Command::Install { dir } => install::run(&dir),
        #[cfg(feature = "operator")]
        Command::Operator(args) => on_one_thread(operator::run(args, &global)),
        #[cfg(feature = "http")]
        Command::Serve(args) => {
            runtime::block_on(tokio::runtime::Builder::new_multi_thread(), serve::run(args, &global))
        }
        Command::Completions { shell } => completions(shell),
    };
    if let Some(message) = outcome.as_ref().err().and_then(|failure| failure.message.as_ref()) {
        output::say(message);
    }
    stderr::finish();
    outcome.map_or_else(exit_code, |()| ExitCode::SUCCESS)
}

fn exit_code(failure: Failure) -> ExitCode {
    // A shell leaves its loop or script at Ctrl-C only if its child died of it. It shows 130 either way.
    if failure.signal == Some(libc::SIGINT) && Terminal::open().is_some() {
        signals::send_unhandled(process::id().cast_signed(), libc::SIGINT);
    }
    ExitCode::from(failure.code)
}

fn completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "dlock", &mut script);
    output::print(String::from_utf8_lossy(&script).trim_end())
}
