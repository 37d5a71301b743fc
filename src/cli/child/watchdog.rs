//! The process between dlock and the command. It ends the command on time whatever becomes of dlock.
//!
//! It is the command's parent, so the command never runs unguarded and its id cannot be reused unseen. It has a
//! process group of its own, blocks every signal that it can, and never waits for the network or for stderr.

use std::{ffi::OsString, io, os::unix::net::UnixStream, time::Duration};

use libc::{SIGCHLD, SIGCONT, SIGKILL, SIGTERM, c_int};

use super::{
    End, Limit,
    family::{Family, Reach},
    link::{Link, Order, Report},
    platform,
    terminal::Terminal,
};
use crate::{
    cli::signals::{Mask, Signals},
    client::clock,
};

/// What a command leaves running gets this long to finish, as a `tee` of its output will.
const LINGER: Duration = Duration::from_secs(1);
/// Only a child's death is signalled, so the last of a family are looked for this often.
const POLL: Duration = Duration::from_millis(20);
const IDLE: Duration = Duration::from_secs(3600);
/// What has outlived SIGKILL by this long is reported.
const SURVIVAL: Duration = Duration::from_secs(5);

/// What the watchdog inherits from dlock.
pub struct Brief<'a> {
    pub argv: &'a [OsString],
    pub grace: Duration,
    pub mask: Mask,
    pub terminal: Option<Terminal>,
}

/// The whole life of the watchdog process.
pub fn run(socket: UnixStream, brief: Brief<'_>) -> io::Result<()> {
    rustix::process::setpgid(None, None)?;
    platform::become_watchdog();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut link = Link::new(socket)?;
        let mut deaths = Signals::default();
        deaths.listen(&[SIGCHLD]);
        Mask::unblock(SIGCHLD);
        let Some(Order::Start { env, limit, foreground }) = link.receive().await else { return Ok(()) };
        let terminal = brief.terminal.clone().filter(|_| foreground);
        let started = (clock::now() < limit.term_at).then(|| Family::start(brief.argv, env, brief.mask, terminal));
        let end = match started {
            None => End::CutShort,
            Some(Err(error)) => End::NotStarted(error.raw_os_error().unwrap_or(libc::EINVAL)),
            Some(Ok(family)) => {
                link.offer(&Report::Started { group: family.leader });
                let mut watch = Watch::new(family, limit, brief.grace);
                let end = watch.until_gone(&mut link, &mut deaths).await;
                if let Some(terminal) = brief.terminal.filter(|tty| watch.abandoned && tty.is_with(watch.family.leader))
                {
                    terminal.take_from(Some(watch.family.leader));
                }
                end
            }
        };
        link.send(&Report::Ended(end)).await;
        Ok(())
    })
}

/// How far the ending of a family has come.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Running,
    GroupAsked,
    AllAsked,
    Survived,
}

struct Watch {
    family: Family,
    grace: Duration,
    /// dlock's latest word.
    granted: Limit,
    /// The watchdog's own, which no renewal lifts.
    decided: Limit,
    stage: Stage,
    killed_at: Option<Duration>,
    cut_short: bool,
    /// Whether dlock is gone.
    abandoned: bool,
}

impl Watch {
    fn new(family: Family, granted: Limit, grace: Duration) -> Self {
        Self {
            family,
            grace,
            granted,
            decided: Limit::NEVER,
            stage: Stage::Running,
            killed_at: None,
            cut_short: false,
            abandoned: false,
        }
    }

    async fn until_gone(&mut self, link: &mut Link, deaths: &mut Signals) -> End {
        loop {
            let now = clock::now();
            // Judged before reaping: an end that is first seen after the limit may have come after it.
            self.cut_short |= self.family.status.is_none() && now >= self.limit().term_at;
            if let Some(signal) = self.family.reap().filter(|_| self.stage == Stage::Running) {
                link.offer(&Report::Stopped { signal });
            }
            if let Some(status) = self.family.status {
                if self.family.is_gone(self.reach()) {
                    return if self.cut_short { End::CutShort } else { End::InTime(status) };
                }
                self.stop_at(now + LINGER);
            }
            self.enforce(now, link);
            let busy = self.family.status.is_some() || self.stage > Stage::Running;
            let next = if self.stage == Stage::Running { self.limit().term_at } else { self.limit().kill_at };
            let pause = now + if busy { POLL } else { IDLE };
            tokio::select! {
                biased;
                order = link.receive(), if !self.abandoned => self.obey(order),
                _ = deaths.next() => {}
                () = clock::sleep_until(if next > now { next.min(pause) } else { pause }) => {}
            }
        }
    }

    fn limit(&self) -> Limit {
        self.granted.and(self.decided)
    }

    fn reach(&self) -> Reach {
        if self.cut_short || self.stage == Stage::Survived { Reach::Everything } else { Reach::Session }
    }

    fn stop_at(&mut self, time: Duration) {
        self.decided = self.decided.and(Limit::starting(time, self.grace));
    }

    fn enforce(&mut self, now: Duration, link: &mut Link) {
        let Limit { term_at, kill_at } = self.limit();
        if now >= term_at && self.stage == Stage::Running {
            self.stage = Stage::GroupAsked;
            self.stop_at(now);
            self.family.signal_group(SIGTERM);
            if now < kill_at {
                self.family.signal_group(SIGCONT);
            }
            link.offer(if self.cut_short { &Report::CuttingShort } else { &Report::Stragglers });
        }
        // The group goes first, since it may pass the signal on itself, as a nested dlock does.
        if self.stage == Stage::GroupAsked && self.family.group_is_gone() {
            self.stage = Stage::AllAsked;
            self.family.signal_strays(SIGTERM, self.reach());
        }
        if now >= kill_at {
            self.family.signal_group(SIGKILL);
            self.family.signal_strays(SIGKILL, self.reach());
            self.decided = self.decided.and(Limit { term_at, kill_at });
            if self.stage < Stage::Survived && now >= *self.killed_at.get_or_insert(now) + SURVIVAL {
                self.stage = Stage::Survived;
                link.offer(&Report::Survivors);
            }
        }
    }

    fn obey(&mut self, order: Option<Order>) {
        match order {
            Some(Order::Limit(limit)) => self.granted = limit,
            Some(Order::Signal(signal)) => self.pass_on(signal),
            Some(Order::Start { .. }) => {}
            None => {
                self.abandoned = true;
                self.stop_at(clock::now());
            }
        }
    }

    fn pass_on(&self, signal: c_int) {
        match signal {
            SIGCONT if clock::now() >= self.limit().kill_at => {}
            // These mean something to one program, and would kill its children.
            libc::SIGUSR1 | libc::SIGUSR2 | libc::SIGALRM => self.family.signal_leader(signal),
            _ => self.family.signal_group(signal),
        }
    }
}
