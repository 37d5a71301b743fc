//! `dlock run`: acquires, runs, renews, releases.

use std::{env, ffi::OsString, io, os::unix::process::ExitStatusExt, process::ExitStatus, time::Duration};

use futures::future::try_join_all;
use tokio::time::Instant;

use super::{
    child::{Child, End, Finished},
    exit::{Code, Failure},
    global::Global,
    holds::Holds,
    output, remedy,
    request::{self, Request},
    signals::{self, Signals},
};
use crate::{
    api::{
        Claim, ClaimPhase, ObjectRef, Recovery, Span, Ttl,
        names::{self, lock_object_name},
    },
    client::{Client, Error},
};

/// The names of the enclosing claims, outermost first, with a space between them.
const CLAIMS_VARIABLE: &str = "DLOCK_CLAIM";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The lock: any text. Several are taken in sorted order
    #[arg(required = true, value_name = "LOCK", value_parser = super::lock_name)]
    locks: Vec<String>,
    /// How long the lock outlives a dlock that died: 1s to 720h, or never [default: the lock's, 30s]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    ttl: Option<Ttl>,
    #[command(flatten)]
    request: Request,
    /// If the command fails, leave the lock taken until a person frees it
    #[arg(long)]
    keep_on_failure: bool,
    /// The longest time from SIGTERM to SIGKILL when the command must stop
    #[arg(long, value_name = "DURATION", default_value = "10s", allow_hyphen_values = true)]
    grace: Span,
    /// The command and its arguments, after --
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Must be called while the process has one thread.
pub fn main(args: &Args, global: &Global) -> Result<(), Failure> {
    // SAFETY: nothing has started a thread or a runtime yet.
    let child = unsafe { Child::prepare(&args.command, args.grace.get()) }.map_err(cannot_supervise)?;
    super::on_one_thread(async {
        let client = global.client().await?;
        let mut signals = Signals::fatal();
        let mut holds = Holds::new(args.grace.get());
        let ran = async {
            acquire_all(args, global, &client, &mut holds, &mut signals).await?;
            let env = environment(args, &holds);
            child
                .run(env, holds.limit(), holds.limits(), &mut signals, || holds.announce_loss())
                .await
                .map_err(cannot_supervise)
        };
        match ran.await {
            Ok(finished) => conclude(args, global, holds, finished).await,
            Err(failure) => {
                holds.release().await;
                Err(failure.if_busy(args.request.busy_exit_code))
            }
        }
    })
}

fn cannot_supervise(error: io::Error) -> Failure {
    Failure::because(Code::Failed, "cannot start the watchdog process", &error)
}

async fn acquire_all(
    args: &Args,
    global: &Global,
    client: &Client,
    holds: &mut Holds,
    signals: &mut Signals,
) -> Result<(), Failure> {
    // By object name, so that everyone takes them in one order, whichever alias they write.
    let mut locks: Vec<_> = args.locks.iter().collect();
    locks.sort_by_cached_key(|text| lock_object_name(text));
    locks.dedup_by_key(|text| lock_object_name(text));
    let enclosing = tokio::select! {
        claims = read_enclosing(client) => claims?,
        signal = signals.interrupt() => return Err(Failure::signal(signal)),
    };
    let lock_namespace = global.lock_namespace.as_deref().unwrap_or(client.namespace());
    let (started, mut waited) = (Instant::now(), Duration::ZERO);
    for lock in locks {
        let mut spec = args.request.spec(lock, args.ttl.clone(), global, waited);
        spec.recovery = args.keep_on_failure.then_some(Recovery::Manual);
        let same_lock =
            |claim: &&Claim| claim.lock_namespace() == lock_namespace && claim.lock_name() == lock_object_name(lock);
        spec.reenters = enclosing.iter().rfind(same_lock).map(reenter).transpose()?;
        let guard = request::wait_for(client.claim(spec), signals, async { holds.lost().await.into() }).await?;
        holds.add(guard);
        waited = started.elapsed();
    }
    Ok(())
}

fn enclosing_names() -> Vec<String> {
    env::var(CLAIMS_VARIABLE).unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

/// The enclosing claims that are in this namespace.
async fn read_enclosing(client: &Client) -> Result<Vec<Claim>, Error> {
    let reads = enclosing_names().into_iter().filter(|name| names::is_object_name(name)).map(async |name| match client
        .attach(&name)
        .await
    {
        Ok(attached) => Ok(Some(attached.stored().clone())),
        Err(Error::Lost { .. }) => Ok(None),
        Err(error) => Err(error),
    });
    Ok(try_join_all(reads).await?.into_iter().flatten().collect())
}

fn reenter(outer: &Claim) -> Result<ObjectRef, Failure> {
    if outer.status.phase != Some(ClaimPhase::Held) {
        let (name, lock, why) = (&outer.meta.name, &outer.spec.lock, outer.status.message());
        return Err(Failure::new(Code::Lost, format!("the enclosing claim {name} does not hold {lock}: {why}")));
    }
    Ok(ObjectRef { name: outer.meta.name.clone(), uid: outer.meta.uid.clone() })
}

fn environment(args: &Args, holds: &Holds) -> Vec<(String, String)> {
    let first = lock_object_name(&args.locks[0]);
    let first = holds.guards().iter().find(|guard| guard.stored().lock_name() == first).expect("every lock is held");
    let mut claims = enclosing_names();
    claims.extend(holds.guards().iter().map(|guard| guard.claim().to_owned()));
    vec![
        ("DLOCK_TOKEN".to_owned(), first.token().to_string()),
        ("DLOCK_SLOT".to_owned(), first.slot().to_string()),
        (CLAIMS_VARIABLE.to_owned(), claims.join(" ")),
    ]
}

async fn conclude(args: &Args, global: &Global, holds: Holds, finished: Finished) -> Result<(), Failure> {
    let Finished { end, by_key } = finished;
    let outcome = outcome(args, &end);
    match end {
        End::Unguarded => drop(holds.abandon()),
        End::InTime(1..) | End::CutShort if args.keep_on_failure => {
            if let End::CutShort = end {
                holds.announce_loss();
            }
            for claim in holds.abandon() {
                let free = remedy::free_claim(global, &claim);
                output::say(format!("the command failed, so {} stays taken. To free it: {free}", claim.spec.lock));
            }
        }
        End::CutShort => {
            holds.announce_loss();
            holds.release_lost().await;
        }
        End::InTime(_) | End::NotStarted(_) => holds.release().await,
    }
    if let (true, End::InTime(status)) = (by_key, end) {
        // The script that runs dlock would have got this signal too.
        signals::send(0, libc::WTERMSIG(status));
    }
    outcome
}

fn outcome(args: &Args, end: &End) -> Result<(), Failure> {
    match *end {
        End::InTime(0) => Ok(()),
        End::InTime(status) => {
            let signal = ExitStatus::from_raw(status).signal();
            Err(signal.map_or_else(|| Failure::code(libc::WEXITSTATUS(status) as u8), Failure::signal))
        }
        End::CutShort => Err(Failure::code(Code::Lost as u8)),
        End::NotStarted(errno) => {
            let (program, error) = (args.command[0].display(), io::Error::from_raw_os_error(errno));
            Err(match error.kind() {
                io::ErrorKind::NotFound => Failure::new(Code::NotFound, format!("{program}: command not found")),
                _ => Failure::new(Code::CannotExecute, format!("{program}: cannot execute: {error}")),
            })
        }
        End::Unguarded => {
            output::say("the watchdog process was killed, and the command with it. The lock is left to expire");
            Err(Failure::signal(libc::SIGKILL))
        }
    }
}
