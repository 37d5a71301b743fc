//! Says whom a claim waits for: a live line on a terminal, a few plain ones in a log.

use std::{future::pending, io, time::Duration};

use console::Term;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tokio::time::{Instant, sleep};

use super::{
    args::without_kind,
    output,
    stderr::{self, Stderr},
    terminal::Terminal,
    width::Width,
};
use crate::{
    api::{
        Claim, reason,
        text::{brief, printable},
    },
    client::Progress,
};

const FRAME: Duration = Duration::from_millis(200);
const FRAMES_A_SECOND: u8 = 20;
/// The room of the spinner, before the first line.
const INDENT: &str = "  ";
/// `dlock status` has all of a longer note.
const NOTE_BYTES: usize = 200;
/// A log gets its second line after this long, and each later one after twice as long as the last.
const FIRST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(900);

pub struct WaitingLine {
    started: Instant,
    latest: Option<Progress>,
    live: Option<ProgressBar>,
    next_line_at: Instant,
}

impl WaitingLine {
    pub fn new(started: Instant) -> Self {
        Self { started, latest: None, live: None, next_line_at: started }
    }

    pub fn update(&mut self, progress: Progress) {
        if self.latest.is_none() {
            announce_creation(&progress.claim);
            self.live = live_line();
        }
        let same_reason =
            self.latest.as_ref().is_some_and(|old| old.claim.status.message() == progress.claim.status.message());
        let now = Instant::now();
        if self.live.is_none() && (now >= self.next_line_at || !same_reason) {
            output::say(describe(&progress));
            self.next_line_at = now + (now - self.started).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        }
        self.latest = Some(progress);
    }

    /// Prints a line that stays, above the live one.
    pub fn say(&self, message: String) {
        match &self.live {
            Some(live) => live.suspend(|| output::say(message)),
            None => output::say(message),
        }
    }

    /// Never returns.
    pub async fn keep_drawing(&self) {
        let (Some(live), Some(progress)) = (&self.live, &self.latest) else { return pending().await };
        loop {
            // A job that was sent to the background must not draw over the prompt.
            if is_foreground() && !stderr::is_behind() {
                let lines = Width::of(&Term::stderr()).wrap_message(INDENT, &printable(&describe(progress)));
                live.set_message(lines.trim_start().to_owned());
                live.tick();
            }
            sleep(FRAME).await;
        }
    }

    pub fn granted(mut self, claim: &Claim) {
        self.clear();
        match self.latest {
            Some(_) => {
                output::say(format!("acquired {} after {}", claim.spec.lock, output::span(self.started.elapsed())))
            }
            None => announce_creation(claim),
        }
    }

    fn clear(&mut self) {
        if let Some(live) = self.live.take() {
            live.finish_and_clear();
        }
    }
}

impl Drop for WaitingLine {
    fn drop(&mut self) {
        self.clear();
    }
}

fn is_foreground() -> bool {
    Terminal::open().is_some_and(|terminal| terminal.is_with_job())
}

fn live_line() -> Option<ProgressBar> {
    let style = ProgressStyle::with_template("{spinner} {msg}").expect("the template is valid");
    let target = ProgressDrawTarget::term(Term::read_write_pair(io::stdin(), Stderr::InOrder), FRAMES_A_SECOND);
    Some(ProgressBar::with_draw_target(None, target).with_style(style))
        .filter(|live| !live.is_hidden() && is_foreground())
}

fn announce_creation(claim: &Claim) {
    if !claim.status.created_lock {
        return;
    }
    let name = &claim.spec.lock;
    let doubt = match without_kind(name) {
        bare if bare != name => format!(". That is not the same lock as {bare}: write the name without its kind"),
        _ if name.contains(',') => {
            ". That is one lock: to take several, give each to `dlock run` as a separate argument".to_owned()
        }
        _ => String::new(),
    };
    // A lone claim is granted with no lock, and a short hold leaves none.
    let news = if claim.status.granted_ahead { "there was no lock" } else { "created the lock" };
    output::say(format!("{news} {name} in namespace {}{doubt}", claim.lock_namespace()));
}

fn describe(Progress { claim, lock, note, ahead }: &Progress) -> String {
    let place = ahead.map_or_else(String::new, |ahead| format!(" (number {} in the queue)", ahead + 1));
    let status = lock.as_ref().map(|lock| &lock.status);
    let in_the_way = status.iter().flat_map(|status| status.in_the_way_of(claim.spec.item.as_deref()));
    let live: Vec<_> = in_the_way.filter(|entry| entry.ended.is_none()).collect();
    let ready = status.and_then(|status| status.ready());
    let cause = match (live.split_first(), ready) {
        _ if claim.status.reason() != reason::QUEUED => claim.status.message().to_owned(),
        (_, Some(ready))
            if status.is_some_and(|it| it.needing_person().is_some())
                || (live.is_empty() && ready.reason != reason::FREE) =>
        {
            ready.message.clone()
        }
        (Some((oldest, others)), _) => {
            let others = if others.is_empty() { String::new() } else { format!(", and by {} more", others.len()) };
            let note = note.as_ref().map(|note| format!(" ({})", brief(note, NOTE_BYTES))).unwrap_or_default();
            let revoked = if oldest.revoked.is_some() { ", revoked" } else { "" };
            format!("held by {} for {}{note}{revoked}{others}", oldest.holder, output::since(oldest.acquired_at))
        }
        (None, _) => claim.status.message().to_owned(),
    };
    let item = claim.spec.item.as_ref().map(|item| format!("{item} of ")).unwrap_or_default();
    format!("waiting for {item}{}{place}: {cause}", claim.spec.lock)
}
