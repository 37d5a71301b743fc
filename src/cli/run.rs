//! `dlock run`: acquires, runs, renews, releases.

use std::{collections::HashSet, ffi::OsString, io, os::unix::process::ExitStatusExt, process::ExitStatus};

use super::{
    args::{lock_name, span, ttl},
    child::{Child, End, Finished},
    environment,
    exit::{Code, Failure},
    global::Global,
    holds::Holds,
    output, remedy,
    request::{self, Request},
    runtime::on_one_thread,
    signals::{self, Signals},
};
use crate::{
    api::{Recovery, Span, Ttl, names::lock_object_name},
    client::{Acquire, Client, Guard, InOrder},
};

const WATCHDOG_KILLED: &str = "the watchdog process was killed, and the command with it";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The lock: any text. Several locks are taken in sorted order; --once and --item apply to the first one you name
    #[arg(required = true, value_name = "LOCK", value_parser = lock_name)]
    locks: Vec<String>,
    /// How long the lock stays taken if dlock dies: 1s to 720h, or never [default: the lock's, 30s]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true, value_parser = ttl)]
    ttl: Option<Ttl>,
    #[command(flatten)]
    request: Request,
    /// If the command fails, leave the lock taken until a person frees it
    #[arg(long)]
    keep_on_failure: bool,
    /// The longest time from SIGTERM to SIGKILL when the command must stop
    #[arg(long, value_name = "DURATION", default_value = "10s", allow_hyphen_values = true, value_parser = span)]
    grace: Span,
    /// Signal the command's whole process group at once, rather than each process after its parent
    #[arg(long)]
    signal_group: bool,
    /// The command and its arguments, after --
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Must be called while the process has one thread.
pub fn main(args: &Args, global: &Global) -> Result<(), Failure> {
    // SAFETY: nothing has started a thread or a runtime yet.
    let child =
        unsafe { Child::prepare(&args.command, args.grace.get(), args.signal_group) }.map_err(cannot_supervise)?;
    on_one_thread(async {
        let client = global.client().await?;
        let mut signals = Signals::fatal();
        let mut locks = InOrder::new(requests(args, global, &client))?;
        let taken = request::wait_for_all(&mut locks, &mut signals).await;
        let holds = Holds::new(locks.into_guards(), args.grace.get());
        let ran = async {
            taken?;
            let env = environment::variables(&args.locks, holds.guards());
            child
                .run(env, holds.limit(), holds.limits(), &mut signals, || holds.announce_stop())
                .await
                .map_err(cannot_supervise)
        };
        match ran.await {
            Ok(finished) => conclude(args, global, holds, finished, &mut signals).await,
            Err(failure) => {
                holds.release(&mut signals).await;
                if failure.code == Code::AlreadyDone as u8 {
                    failure.message.into_iter().for_each(output::say);
                    return Ok(());
                }
                Err(args.request.recode(failure))
            }
        }
    })
}

fn cannot_supervise(error: io::Error) -> Failure {
    Failure::because(Code::Failed, "cannot start the watchdog process", &error)
}

fn requests(args: &Args, global: &Global, client: &Client) -> Vec<Acquire> {
    let mut named = HashSet::new();
    let locks = args.locks.iter().filter(|text| named.insert(lock_object_name(text)));
    let requests = locks.enumerate().map(|(place, lock)| {
        let mut spec = args.request.spec(lock, args.ttl.clone(), global);
        spec.recovery = args.keep_on_failure.then_some(Recovery::Manual);
        // Other work may use the other locks, with the same keys.
        if place > 0 {
            (spec.once, spec.remember_for, spec.item) = (None, None, None);
        }
        client.claim(spec).reenter_enclosing()
    });
    requests.collect()
}

async fn conclude(
    args: &Args,
    global: &Global,
    holds: Holds,
    Finished { end, by_key, asked_to_stop }: Finished,
    signals: &mut Signals,
) -> Result<(), Failure> {
    // Many programs exit 0 when they are asked to stop, which says nothing of their work.
    let has_key = holds.guards().iter().any(Guard::has_key);
    let doubt = asked_to_stop.filter(|_| has_key && matches!(end, End::InTime(0)));
    let outcome = doubt.map_or_else(|| outcome(args, &end), |signal| Err(interrupted(signal)));
    let keeps = args.keep_on_failure && (matches!(end, End::InTime(1..) | End::CutShort) || doubt.is_some());
    let abandon_reason = match end {
        End::CutShort => holds.reason_to_abandon(),
        End::Unguarded { all_dead: true } => Some(WATCHDOG_KILLED.to_owned()),
        _ => None,
    };
    for claim in holds.guards().iter().map(|guard| guard.stored()).filter(|_| keeps) {
        let free = remedy::free_claim(global, claim);
        output::say(format!("the command failed, so {} stays taken. To free it: {free}", claim.spec.lock));
    }
    match (&end, abandon_reason) {
        (_, Some(reason)) => holds.abandon(reason, signals).await,
        (End::Unguarded { .. }, None) => holds.detach(),
        _ if keeps => holds.detach(),
        (End::CutShort | End::TooLate, None) => holds.release_lost(signals).await,
        _ if outcome.is_ok() => holds.release_as_done(signals).await,
        _ => holds.release(signals).await,
    }
    if let (true, End::InTime(status)) = (by_key, end) {
        // The script that runs dlock would have got this signal too.
        signals::send(0, libc::WTERMSIG(status));
    }
    outcome
}

fn interrupted(signal: libc::c_int) -> Failure {
    let message =
        format!("the command exited 0 after signal {signal}, so its key is not recorded, and it will run again");
    Failure { message: Some(message), ..Failure::signal(signal) }
}

fn outcome(args: &Args, end: &End) -> Result<(), Failure> {
    match *end {
        End::InTime(0) => Ok(()),
        End::InTime(status) => {
            let signal = ExitStatus::from_raw(status).signal();
            Err(signal.map_or_else(|| Failure::code(libc::WEXITSTATUS(status) as u8), Failure::signal))
        }
        End::CutShort => Err(Failure::code(Code::Lost as u8)),
        End::TooLate => Err(Failure::new(Code::Lost, "the lock was lost or not renewed in time, so nothing was run")),
        End::NotStarted(errno) => {
            let (program, error) = (args.command[0].display(), io::Error::from_raw_os_error(errno));
            Err(match error.kind() {
                io::ErrorKind::NotFound => Failure::new(Code::NotFound, format!("{program}: command not found")),
                _ => Failure::new(Code::CannotExecute, format!("{program}: cannot execute: {error}")),
            })
        }
        End::Unguarded { all_dead } => {
            let fate = if all_dead { "The hold is abandoned" } else { "The lock is left to expire" };
            output::say(format!("{WATCHDOG_KILLED}. {fate}"));
            Err(Failure::signal(libc::SIGKILL))
        }
    }
}
