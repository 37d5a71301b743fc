//! What one operator knows of one Pod, and whether that Pod has ended.

use std::{sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};

use super::delay::Delay;
use crate::{
    api::{Outcome, Pod, PodId, PodPhase},
    rules::{
        Answer, Now, Request,
        time::{Stopwatch, next_timer},
    },
};

/// How often a Pod that the watch does not show is read.
const READ_INTERVAL: Duration = Duration::from_secs(2);
/// However short its `wait-timeout`, the operator gets this long to answer a Pod.
const TIME_TO_ANSWER: Duration = Duration::from_secs(30);
/// A kubelet reports a Pod's end well within this time after its grace period.
const STOP_PATIENCE: SignedDuration = SignedDuration::from_secs(60);

/// A Pod's creation time and its version at first sight, which order Pods as they were created.
pub type Arrival = (Timestamp, u64);

/// The timers of a gated Pod that has a `wait-timeout`.
#[derive(Default)]
pub struct WaitTimers {
    /// It stops waiting if the lock is not to be had.
    pub timed_out: Option<Duration>,
    /// It must not start even on a free lock, as after a long absence of the operator.
    pub overdue: Option<Duration>,
}

/// How far a Pod has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Life<'a> {
    /// No container has started, for this reason.
    Pending(&'a str),
    /// A container runs, or may.
    Running,
    /// No container runs, or ever will.
    Finished,
}

fn life(pod: &Pod) -> Life<'_> {
    let report = &pod.report;
    // The garbage collector, not a kubelet, marks the Pods of a lost node Failed. They may still run.
    let node_lost = report.garbage_collected && report.scheduled;
    match report.phase {
        _ if !report.scheduled && pod.meta.deleting => Life::Finished,
        _ if node_lost || report.container_running => Life::Running,
        PodPhase::Terminal => Life::Finished,
        PodPhase::Pending if report.has_run => Life::Running,
        PodPhase::Pending => Life::Pending(report.waiting_reason.as_deref().unwrap_or("Pending")),
        PodPhase::Other => Life::Running,
    }
}

/// Whether a person, or the garbage collector, has forced its removal, which a finalizer such as a Job's delays.
fn is_forced_out(pod: &Pod) -> bool {
    // Any deletion of a Pod that its kubelet reports Failed has no grace period, so there that shows no force.
    pod.report.force_deleted && (pod.report.phase != PodPhase::Terminal || pod.report.garbage_collected)
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KnownPod {
    last: Option<Arc<Pod>>,
    pub is_watched: bool,
    /// When the next read is due, while it lacks the label or may be gone.
    next_read: Duration,
    /// Whether a live answer has shown it gone.
    gone: bool,
    pub arrival: Option<Arrival>,
    pub since_creation: Option<Stopwatch>,
    /// The last Event, so that each is recorded once.
    pub last_event: Option<String>,
    pub filing_failure: Option<String>,
    /// Whether the last request about it was a write.
    is_writing: bool,
    pub write_failure: Option<String>,
    /// The claim of an earlier lock that its Job's hold was known to follow when it was last read, and whether that
    /// read was answered.
    read_against: Option<(String, bool)>,
}

impl KnownPod {
    pub fn last(&self) -> Option<&Arc<Pod>> {
        self.last.as_ref()
    }

    /// Whether what is known of it is newer than the hold that followed this claim of an earlier lock.
    pub fn was_read_against(&self, earlier_claim: &str) -> bool {
        self.read_against.as_ref().is_some_and(|(claim, is_answered)| claim == earlier_claim && *is_answered)
    }

    pub fn note_read_against(&mut self, earlier_claim: &str) {
        self.read_against = Some((earlier_claim.to_owned(), false));
    }

    /// How it ended, once it surely has.
    pub fn outcome(&self) -> Option<Outcome> {
        let finished = self.last.as_ref().is_some_and(|pod| life(pod) == Life::Finished);
        let vanished = self.gone || self.last.as_deref().is_some_and(is_forced_out);
        if finished { Some(Outcome::Released) } else { vanished.then_some(Outcome::PodVanished) }
    }

    /// Whether it may still run, and its Job takes it for ended. One that was not seen yet may be.
    pub fn is_stopping(&self) -> bool {
        let is_told = |pod: &Arc<Pod>| pod.meta.deleting || pod.report.phase == PodPhase::Terminal;
        self.outcome().is_none() && self.last.as_ref().is_none_or(is_told)
    }

    /// What is known of a Pod that has lost its label may be older than the Pod that replaces it.
    pub fn may_be_stopping(&self) -> bool {
        self.is_stopping() || (self.outcome().is_none() && !self.is_watched)
    }

    /// When it should have been seen to end. That is only told to people, so the wall clock may judge it.
    pub fn late_to_stop_at(&self, now: Now) -> Option<Duration> {
        let report = &self.last.as_ref()?.report;
        let left = || Some(report.stop_due?.duration_since(now.wall).saturating_add(STOP_PATIENCE));
        let left = if report.garbage_collected { SignedDuration::ZERO } else { left()? };
        Some(now.mono + left.try_into().unwrap_or_default())
    }

    pub fn why_not_started(&self) -> Option<Delay<'_>> {
        let pod = self.last.as_ref()?;
        let Life::Pending(reason) = life(pod) else { return None };
        let next_lock = pod.asks().get(pod.progress.grants.len()).filter(|_| !pod.progress.grants.is_empty());
        Some(match (&self.write_failure, next_lock, &pod.report.other_gates) {
            (Some(error), _, _) if pod.gated => Delay::LiftFailed(error),
            (_, Some(next), _) if pod.gated => Delay::NextLock(&next.spec.lock),
            (_, _, Some(gates)) => Delay::OtherGates(gates),
            _ => Delay::Pending(reason),
        })
    }

    /// The timer of its next read.
    pub fn read_at(&self) -> Option<Duration> {
        (!self.is_watched && self.outcome().is_none()).then_some(self.next_read)
    }

    pub fn wait_timers(&self) -> WaitTimers {
        let request =
            self.last.as_ref().filter(|pod| pod.gated && self.outcome().is_none()).and_then(|it| it.valid_request());
        let limit = request.and_then(|request| request.wait_timeout.as_ref());
        let Some((limit, age)) = limit.zip(self.since_creation) else { return WaitTimers::default() };
        WaitTimers {
            timed_out: Some(age.after_by_wall_clock(limit.get())),
            overdue: Some(age.after_by_wall_clock(limit.get().max(TIME_TO_ANSWER))),
        }
    }

    pub fn next_timer(&self, now: Now) -> Option<Duration> {
        let WaitTimers { timed_out, overdue } = self.wait_timers();
        next_timer(now.mono, [self.read_at(), timed_out, overdue])
    }

    pub fn watch(&mut self, pod: Arc<Pod>, now: Now) {
        (self.is_watched, self.next_read) = (true, Duration::ZERO);
        self.put(pod, now);
    }

    pub fn unwatch(&mut self) {
        (self.is_watched, self.next_read) = (false, Duration::ZERO);
    }

    pub fn take_answer(&mut self, id: &PodId, answer: Answer, now: Now) {
        if std::mem::take(&mut self.is_writing) {
            self.write_failure = if let Answer::Failed(error) = &answer { Some(error.clone()) } else { None };
        }
        match answer {
            Answer::Pod(pod) if pod.meta.uid == id.pod.uid => {
                if !self.is_watched {
                    self.next_read = now.mono + READ_INTERVAL;
                }
                self.read_against.iter_mut().for_each(|(_, is_answered)| *is_answered = true);
                self.put(pod, now);
            }
            // The watch will still show its last state, which tells a clean end from a vanishing.
            Answer::Pod(_) | Answer::Missing => self.gone |= !self.is_watched,
            _ => {}
        }
    }

    pub fn note_request(&mut self, request: &Request) {
        self.is_writing = request.swapped_pod().is_some();
        if let Request::TellPod { message, .. } = request {
            self.last_event = Some(message.clone());
        }
    }

    fn put(&mut self, pod: Arc<Pod>, now: Now) {
        self.since_creation.get_or_insert(Stopwatch::resume(pod.meta.created, now));
        self.arrival.get_or_insert((pod.meta.created, pod.meta.version));
        if self.last.as_ref().is_none_or(|last| last.meta.version < pod.meta.version) {
            self.last = Some(pod);
        }
    }
}
