//! The process between dlock and the command. It ends the command on time whatever becomes of dlock.
//!
//! It is the command's parent, so the command never runs unguarded and its id cannot be reused unseen. It has a
//! process group of its own, blocks every fatal signal that it can, and never waits for the network or for stderr.

use std::{
    ffi::OsString,
    io,
    os::{fd::AsRawFd, unix::net::UnixStream},
    time::Duration,
};

use libc::{SIGCHLD, SIGCONT, SIGINT, SIGKILL, SIGTERM, c_int, pid_t};

use super::{
    family::{Family, Reach},
    group::Group,
    limit::Limit,
    link::{End, Link, Order, Report},
    platform, role,
    stopping::{POLL, Stopping, Urgency},
    wave::FINISH,
};
use crate::{
    cli::{
        signals::{Mask, Signals},
        terminal::Terminal,
    },
    client::clock,
};

/// What a command leaves running gets this long to finish, as a `tee` of its output will.
const LINGER: Duration = Duration::from_secs(1);
/// Nothing signals a change of group. On a terminal it is looked for this often.
const FOLLOW: Duration = Duration::from_millis(100);
const IDLE: Duration = Duration::from_secs(3600);
/// What has outlived SIGKILL by this long is reported.
pub const SURVIVAL: Duration = Duration::from_secs(5);

/// What the watchdog inherits from dlock.
pub struct Brief<'a> {
    pub argv: &'a [OsString],
    pub grace: Duration,
    pub signal_group: bool,
    pub mask: Mask,
    pub terminal: Option<Terminal>,
}

/// The whole life of the watchdog process.
pub fn run(socket: UnixStream, brief: Brief<'_>) -> io::Result<()> {
    rustix::process::setpgid(None, None)?;
    platform::adopt_orphans();
    platform::set_name(role::WATCHDOG);
    let socket_fd = socket.as_raw_fd();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut link = Link::new(socket)?;
        let mut signals = Signals::default();
        signals.listen(&[SIGCHLD, FINISH]);
        // A runner that cancels a job may signal this process first, and wait for it. Then no command must start.
        Mask::unblock(SIGTERM);
        let Some(Order::Start { env, limit, foreground }) = link.receive().await else { return Ok(()) };
        Mask::block(|signal| signal == SIGTERM);
        // SAFETY: the watchdog has one thread, and blocks its signals.
        let group = unsafe { Group::new(&socket_fd) }?;
        Mask::unblock(SIGCHLD);
        Mask::unblock(FINISH);
        let (terminal, first_group) = (brief.terminal.clone().filter(|_| foreground), group.id);
        // Even a command that cannot be executed takes the terminal to this group.
        link.offer(&Report::Group(first_group));
        let started =
            (clock::now() < limit.term_at).then(|| Family::start(brief.argv, env, brief.mask, group, terminal));
        let end = match started {
            None => End::TooLate,
            Some(Err(error)) => End::NotStarted(error.raw_os_error().unwrap_or(libc::EINVAL)),
            Some(Ok(family)) => {
                let mut watch = Watch::new(family, first_group, limit, &brief);
                let end = watch.until_gone(&mut link, &mut signals).await;
                if let Some(signal) = watch.family.interruption {
                    link.send(&Report::Interrupted { signal }).await;
                }
                if let Some(terminal) = brief.terminal.filter(|tty| watch.orphaned && tty.is_with(watch.group)) {
                    terminal.take_from(Some(watch.group));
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
    /// It got SIGTERM at this time.
    Asked(Duration),
    Survived,
}

struct Watch {
    family: Family,
    /// The command's group, as last reported.
    group: pid_t,
    has_terminal: bool,
    grace: Duration,
    /// dlock's latest word.
    granted: Limit,
    /// The watchdog's own, which no renewal lifts.
    decided: Limit,
    stage: Stage,
    stopping: Stopping,
    /// When the command had ended, and so had the clean-up after a SIGTERM that was passed on.
    ended_at: Option<Duration>,
    killed_at: Option<Duration>,
    cut_short: bool,
    /// Whether dlock is gone.
    orphaned: bool,
}

impl Watch {
    fn new(family: Family, group: pid_t, granted: Limit, brief: &Brief<'_>) -> Self {
        Self {
            family,
            group,
            has_terminal: brief.terminal.is_some(),
            grace: brief.grace,
            granted,
            decided: Limit::NEVER,
            stage: Stage::Running,
            stopping: Stopping::new(brief.signal_group),
            ended_at: None,
            killed_at: None,
            cut_short: false,
            orphaned: false,
        }
    }

    async fn until_gone(&mut self, link: &mut Link, signals: &mut Signals) -> End {
        let alarm = platform::Alarm::new();
        loop {
            let now = clock::now();
            // Judged before reaping: an end that is first seen after the limit may have come after it.
            self.cut_short |= self.ended_at.is_none() && now >= self.limit().term_at;
            let was_running = self.family.status.is_none();
            if let Some(group) = self.family.present_group().filter(|group| *group != self.group) {
                self.group = group;
                link.offer(&Report::Group(group));
            }
            if let Some(signal) = self.family.reap().filter(|_| self.stage == Stage::Running) {
                link.offer(&Report::Stopped { signal });
            }
            if let Some(status) = self.family.status {
                if self.family.is_gone(self.reach()) {
                    return if self.cut_short { End::CutShort } else { End::InTime(status) };
                }
                if was_running {
                    self.stopping.hurry();
                }
            }
            if self.stage == Stage::Running && self.has_lingered(now) {
                self.stop_at(now);
            }
            self.enforce(now, link);
            if self.family.status.is_some() && !self.stopping.is_cleaning_up {
                self.ended_at.get_or_insert(now);
            }
            let busy = self.family.status.is_some() || self.stage > Stage::Running;
            let next = if self.stage == Stage::Running { self.limit().term_at } else { self.limit().kill_at };
            if let Some(alarm) = alarm.as_ref().filter(|_| next > now) {
                alarm.set(next);
            }
            let idle = if self.has_terminal { FOLLOW } else { IDLE };
            let pause = now + if busy { POLL } else { idle };
            let times = [Some(next), self.stopping.next_look].into_iter().flatten();
            tokio::select! {
                biased;
                order = link.receive(), if !self.orphaned => self.obey(order),
                signal = signals.next() => match signal {
                    FINISH => self.stopping.ask_the_rest(&self.family, self.reach()),
                    _ => self.stopping.hurry(),
                },
                () = clock::sleep_until(times.filter(|time| *time > now).fold(pause, Duration::min)) => {}
            }
        }
    }

    /// Whether what the command has left running has had its time.
    fn has_lingered(&self, now: Duration) -> bool {
        let has_had = |time| self.ended_at.is_some_and(|end| now >= end + time);
        // What is acting on a SIGINT would take SIGTERM as a second request.
        let acts = || self.family.members(self.reach()).into_iter().flatten().any(|it| it.handles(SIGINT));
        has_had(LINGER) && (self.family.interruption != Some(SIGINT) || has_had(self.grace) || !acts())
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
            self.stage = Stage::Asked(now);
            self.stop_at(now);
            if now < kill_at {
                self.stopping.ask(SIGTERM, &self.family, self.reach(), now);
                self.family.signal_groups(SIGCONT);
            }
            link.offer(if self.cut_short { &Report::CuttingShort } else { &Report::Stragglers });
        }
        if now < kill_at {
            self.stopping.follow_up(&self.family, self.reach(), now, self.urgency(now));
        } else {
            self.family.signal_groups(SIGKILL);
            self.family.signal_strays(SIGKILL, self.reach());
            self.decided = self.decided.and(Limit { term_at, kill_at });
            if self.stage < Stage::Survived && now >= *self.killed_at.get_or_insert(now) + SURVIVAL {
                self.stage = Stage::Survived;
                link.offer(&Report::Survivors);
            }
        }
    }

    fn urgency(&self, now: Duration) -> Option<Urgency> {
        let Stage::Asked(asked_at) = self.stage else { return None };
        Some(if now >= asked_at + self.limit().kill_at.saturating_sub(asked_at) / 2 {
            Urgency::Everyone
        } else if self.has_lingered(now) {
            Urgency::Leftovers
        } else {
            Urgency::InTurn
        })
    }

    fn obey(&mut self, order: Option<Order>) {
        match order {
            Some(Order::Limit(limit)) => self.granted = limit,
            Some(Order::Stop(signal)) => self.stopping.pass_on(signal, &self.family, self.reach(), clock::now()),
            Some(Order::Signal(signal)) => self.pass_on(signal),
            Some(Order::Start { .. }) => {}
            None => {
                self.orphaned = true;
                self.stop_at(clock::now());
            }
        }
    }

    fn pass_on(&self, signal: c_int) {
        match signal {
            SIGCONT if clock::now() >= self.limit().kill_at => {}
            // These mean something to one program, and would kill its children.
            libc::SIGUSR1 | libc::SIGUSR2 | libc::SIGALRM => self.family.signal_command(signal),
            _ => self.family.signal_groups(signal),
        }
    }
}
