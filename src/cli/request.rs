//! What `run` and `acquire` share: their flags, and the wait for one lock.

use std::pin::pin;

use futures::StreamExt;
use tokio::time::Instant;

use super::{
    args::{at_most, group, item, key, memory, reason, sequence, span},
    exit::{Code, Failure},
    global::Global,
    output,
    signals::Signals,
    waiting::WaitingLine,
};
use crate::{
    api::{self, LockClaimSpec, Mode, Span, Ttl},
    client::{Guard, InOrder, Pending, enclosing},
};

pub const REPORT_IS_STORED: &str = "warning: no operator has recorded the key yet. The report is stored, and will be \
    recorded before the lock passes on: check the dlock operator's Pods";

#[derive(Debug, clap::Args)]
pub struct Request {
    /// Give up after this long, such as 5m [default: no limit]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true, value_parser = span)]
    wait: Option<Span>,
    /// Give up at once if the lock is taken
    #[arg(long, conflicts_with = "wait")]
    no_wait: bool,
    /// Hold it together with other --shared holders, and never beside an exclusive one
    #[arg(long)]
    shared: bool,
    /// How many of a semaphore's permits to take
    #[arg(long, value_name = "N", default_value_t = 1, conflicts_with = "shared")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=api::MAX_HOLDERS as i64))]
    permits: u32,
    /// Higher priorities are served first
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    priority: i32,
    /// Keep the lock taken this long after the grant, even if released sooner
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true, value_parser = span)]
    min_hold: Option<Span>,
    /// Skip the work if it has succeeded under this key, such as a version or a date
    #[arg(long, value_name = "KEY", value_parser = key, conflicts_with_all = ["shared", "permits"])]
    once: Option<String>,
    /// With --once: let the key lapse this long after the work succeeded, 1s to 720h [default: never]
    #[arg(long, value_name = "DURATION", requires = "once", allow_hyphen_values = true, value_parser = memory)]
    remember: Option<Span>,
    /// Newest wins: remove this group's earlier waiters from the queue. A later one removes this claim likewise
    #[arg(long, value_name = "GROUP", value_parser = group)]
    supersede: Option<String>,
    /// With --supersede: this run's place in its group, such as the pipeline's number. It never follows a higher one
    #[arg(long, value_name = "N", requires = "supersede", allow_negative_numbers = true, value_parser = sequence)]
    sequence: Option<u64>,
    /// With --supersede: also stop the group's holder
    #[arg(long, requires = "supersede")]
    preempt: bool,
    /// Pass every freeze, for this reason, which the history shows with your name. It needs dlock-admin
    #[arg(long, value_name = "REASON", value_parser = reason)]
    override_freeze: Option<String>,
    /// The item of a pool to wait for [default: any]
    #[arg(long, value_name = "NAME", value_parser = item, conflicts_with_all = ["shared", "permits", "once"])]
    item: Option<String>,
    /// The holder's name, which others see [default: user@host, or the Pod's name]
    #[arg(long, value_name = "TEXT", value_parser = at_most::<{ api::MAX_HOLDER_CHARS }>)]
    holder: Option<String>,
    /// Why you take the lock. Others see this text
    #[arg(long, value_name = "TEXT", value_parser = at_most::<{ api::MAX_NOTE_CHARS }>)]
    note: Option<String>,
    /// The exit code if the lock is busy or the wait times out
    #[arg(long, value_name = "CODE", default_value_t = 75)]
    busy_exit_code: u8,
    /// The exit code if a newer claim of the group takes its place
    #[arg(long, value_name = "CODE", default_value_t = 79)]
    superseded_exit_code: u8,
}

impl Request {
    pub fn spec(&self, lock: &str, ttl: Option<Ttl>, global: &Global) -> LockClaimSpec {
        LockClaimSpec {
            lock_namespace: global.lock_namespace.clone(),
            holder: self.holder.clone(),
            note: self.note.clone(),
            mode: if self.shared { Mode::Shared } else { Mode::Exclusive },
            permits: self.permits,
            ttl,
            wait_timeout: if self.no_wait { Some(Span::default()) } else { self.wait.clone() },
            min_hold: self.min_hold.clone(),
            priority: self.priority,
            once: self.once.clone(),
            remember_for: self.remember.clone(),
            supersede: self.supersede.clone(),
            preempt: self.preempt,
            sequence: self.sequence,
            override_freeze: self.override_freeze.clone(),
            enclosing: enclosing::innermost(),
            item: self.item.clone(),
            ..LockClaimSpec::new(lock)
        }
    }

    /// A failure to get the lock, with the exit code that the caller chose for it.
    pub fn recode(&self, failure: Failure) -> Failure {
        // What supersedes a hotfix may wait out the freeze, so its caller must notice.
        let superseded =
            if self.override_freeze.is_some() { Code::Superseded as u8 } else { self.superseded_exit_code };
        let chosen = [(Code::Busy, self.busy_exit_code), (Code::Superseded, superseded)];
        let code =
            chosen.into_iter().find(|(own, _)| failure.code == *own as u8).map_or(failure.code, |(_, code)| code);
        Failure { code, ..failure }
    }
}

/// Says so if the hold has a shorter TTL than was asked for.
pub fn say_if_capped(guard: &Guard, asked: Option<&Ttl>) {
    if let Some((_, got)) = asked.zip(guard.stored().status.ttl.as_ref()).filter(|(asked, got)| asked.outlasts(got)) {
        output::say(format!("the lock's maxHold caps the TTL at {got}"));
    }
}

/// Takes each lock in turn, saying whom it waits for. A failure or a signal leaves the queue.
pub async fn wait_for_all(locks: &mut InOrder, signals: &mut Signals) -> Result<(), Failure> {
    loop {
        let asked = tokio::select! {
            asked = locks.ask_next() => asked?,
            signal = signals.interrupt() => return Err(Failure::signal(signal)),
        };
        let Some(mut pending) = asked else { return Ok(()) };
        if let Err(failure) = wait_for(locks, &mut pending, signals).await {
            if let Err(error) = pending.leave().await {
                output::say(format!("could not leave the queue, so the claim is left to expire: {error}"));
            }
            return Err(failure);
        }
    }
}

async fn wait_for(locks: &mut InOrder, pending: &mut Pending, signals: &mut Signals) -> Result<(), Failure> {
    let (mut progress, mut delays) = (pin!(pending.progress().fuse()), pin!(pending.delays().fuse()));
    let (mut granted, mut line) = (pin!(locks.granted(pending)), WaitingLine::new(Instant::now()));
    loop {
        tokio::select! {
            biased;
            signal = signals.interrupt() => return Err(Failure::signal(signal)),
            granted = &mut granted => {
                let guard = granted?;
                line.granted(guard.stored());
                say_if_capped(guard, guard.stored().spec.ttl.as_ref());
                return Ok(());
            }
            Some(progress) = progress.next() => line.update(progress),
            Some(cause) = delays.next() => line.say(format!("still trying: {cause}")),
            () = line.keep_drawing() => {}
        }
    }
}
