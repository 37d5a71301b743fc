//! Which request goes to the API server next: by urgency, then namespaces in turn, then their locks in turn.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Bound::{Excluded, Unbounded},
    time::Duration,
};

use crate::rules::{LockId, Request, Target, Urgency};

/// Requests under way at once. Each takes a connection.
const SLOTS: usize = 64;
/// Each retry that fails again holds back its namespace's other retries this long.
const RETRY_SPACING: Duration = Duration::from_millis(50);
/// Between two clean-ups, over all namespaces.
const CLEAN_UP_SPACING: Duration = Duration::from_millis(20);
/// Clean-up that has waited this long goes at twice that rate, and so on, so that it keeps up with any load.
const CLEAN_UP_PATIENCE: Duration = Duration::from_secs(60);
const CLEAN_UP_SLOTS: usize = 16;

pub struct Job {
    pub lock: LockId,
    pub target: Target,
    pub request: Request,
    /// Whose share it is taken from.
    pub namespace: String,
}

/// A job's right to be under way. Give it back with [`Queue::finish`].
pub struct Slot {
    namespace: String,
    urgency: Urgency,
}

/// A job's place in its lane: its round, in which each lock has one job, and its number.
type Ticket = (u64, u64);

#[derive(Default)]
pub struct Queue {
    /// The namespaces that have a job waiting or under way, or must pause.
    shares: BTreeMap<String, Share>,
    /// The namespace that was served last, by urgency.
    last_served: [String; 4],
    places: HashMap<LockId, Vec<Place>>,
    jobs_seen: u64,
    in_flight: usize,
    clean_up: CleanUp,
}

#[derive(Default)]
struct Share {
    /// By urgency.
    lanes: [Lane; 4],
    in_flight: usize,
    paused_until: Duration,
    next_retry_at: Duration,
}

#[derive(Default)]
struct Lane {
    /// Each with the time from which it has waited.
    jobs: BTreeMap<Ticket, Box<(Job, Duration)>>,
    round: u64,
}

#[derive(Default)]
struct CleanUp {
    in_flight: usize,
    last_at: Option<Duration>,
    /// How long the last one had waited.
    lateness: Duration,
}

/// Where one of a lock's jobs waits.
struct Place {
    target: Target,
    namespace: String,
    urgency: Urgency,
    ticket: Ticket,
}

impl CleanUp {
    fn next_at(&self) -> Duration {
        let haste = 1.0 + self.lateness.div_duration_f64(CLEAN_UP_PATIENCE);
        self.last_at.map_or(Duration::ZERO, |last| last + CLEAN_UP_SPACING.div_f64(haste))
    }
}

impl Queue {
    pub fn push(&mut self, job: Job, urgency: Urgency, now: Duration) {
        let lane = &mut self.shares.entry(job.namespace.clone()).or_default().lanes[urgency as usize];
        let places = self.places.entry(job.lock.clone()).or_default();
        let in_lane = places.iter().filter(|place| place.urgency == urgency && place.namespace == job.namespace);
        let round = in_lane.map(|place| place.ticket.0).fold(lane.round, u64::max) + 1;
        self.jobs_seen += 1;
        let ticket = (if finishes_clean_up(&job) { 0 } else { round }, self.jobs_seen);
        places.push(Place { target: job.target.clone(), namespace: job.namespace.clone(), urgency, ticket });
        lane.jobs.insert(ticket, Box::new((job, now)));
    }

    /// Moves those of a lock's waiting jobs whose urgency has changed.
    pub fn rank(&mut self, lock: &LockId, urgency_of: impl Fn(&Target) -> Urgency, now: Duration) {
        let Some(places) = self.places.get_mut(lock) else { return };
        let moved: Vec<Place> = places.extract_if(.., |place| place.urgency != urgency_of(&place.target)).collect();
        for Place { target, namespace, urgency, ticket } in moved {
            let lane = &mut self.share(&namespace).lanes[urgency as usize];
            let (job, _) = *lane.jobs.remove(&ticket).expect("each place has its job");
            self.push(job, urgency_of(&target), now);
        }
    }

    /// The next job that may begin now.
    pub fn pop(&mut self, now: Duration) -> Option<(Job, Slot)> {
        let (urgency, namespace) = Urgency::ALL.into_iter().find_map(|urgency| {
            let last = self.last_served[urgency as usize].as_str();
            let mut in_turn = self.shares.range::<str, _>((Excluded(last), Unbounded)).chain(&self.shares);
            let (name, _) = in_turn.find(|(_, share)| self.ready_at(share, urgency).is_some_and(|at| at <= now))?;
            Some((urgency, name.clone()))
        })?;
        let share = self.share(&namespace);
        share.in_flight += 1;
        let lane = &mut share.lanes[urgency as usize];
        let (ticket, waiting) = lane.jobs.pop_first().expect("a lane that is ready has a job");
        lane.round = lane.round.max(ticket.0);
        let (job, since) = *waiting;

        self.in_flight += 1;
        self.last_served[urgency as usize].clone_from(&namespace);
        let places = self.places.get_mut(&job.lock).expect("each job has its place");
        places.retain(|place| place.ticket != ticket);
        if places.is_empty() {
            self.places.remove(&job.lock);
        }
        if urgency == Urgency::CleanUp {
            let lateness = if finishes_clean_up(&job) { self.clean_up.lateness } else { now - since };
            self.clean_up = CleanUp { in_flight: self.clean_up.in_flight + 1, last_at: Some(now), lateness };
        }
        Some((job, Slot { namespace, urgency }))
    }

    /// `failure` is how long the API server asks to be left alone, which may be no time, if the request failed.
    pub fn finish(&mut self, slot: Slot, failure: Option<Duration>, now: Duration) {
        self.in_flight -= 1;
        self.clean_up.in_flight -= usize::from(slot.urgency == Urgency::CleanUp);
        let share = self.share(&slot.namespace);
        share.in_flight -= 1;
        if let Some(retry_after) = failure {
            share.paused_until = share.paused_until.max(now + retry_after);
            if slot.urgency == Urgency::Retry {
                share.next_retry_at = share.next_retry_at.max(now) + RETRY_SPACING;
            }
        }
        let is_idle = share.in_flight == 0 && share.lanes.iter().all(|lane| lane.jobs.is_empty());
        if is_idle && share.paused_until.max(share.next_retry_at) <= now {
            self.shares.remove(&slot.namespace);
        }
    }

    /// When a job could begin if none finishes before.
    pub fn next_wake(&self) -> Option<Duration> {
        self.shares.values().flat_map(|share| Urgency::ALL.map(|urgency| self.ready_at(share, urgency))).flatten().min()
    }

    pub fn waiting(&self, urgency: Urgency) -> usize {
        self.shares.values().map(|share| share.lanes[urgency as usize].jobs.len()).sum()
    }

    /// From when this lane's first job may begin. `None` if there is none, or no slot for it.
    ///
    /// A namespace takes a slot only while it has fewer than are free, or twice as many for a hold. So one alone gets
    /// half of them, and a few whose requests hang leave some for the next.
    fn ready_at(&self, share: &Share, urgency: Urgency) -> Option<Duration> {
        let free = SLOTS - self.in_flight;
        let (most, paced_until) = match urgency {
            _ if share.lanes[urgency as usize].jobs.is_empty() => return None,
            Urgency::Hold => (free * 2, Duration::ZERO),
            Urgency::Answer => (free, Duration::ZERO),
            Urgency::Retry => (free / 4, share.next_retry_at),
            Urgency::CleanUp if self.clean_up.in_flight >= CLEAN_UP_SLOTS => return None,
            Urgency::CleanUp => (free, self.clean_up.next_at()),
        };
        (share.in_flight < most).then_some(paced_until.max(share.paused_until))
    }

    fn share(&mut self, namespace: &str) -> &mut Share {
        self.shares.get_mut(namespace).expect("a namespace with a job has a share")
    }
}

/// It follows the removal of the lock's finalizer, which has had its wait.
fn finishes_clean_up(job: &Job) -> bool {
    matches!(job.request, Request::DeleteLock(_))
}

#[cfg(test)]
mod tests;
