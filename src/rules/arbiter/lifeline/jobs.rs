//! What one operator knows of the Jobs that hold one lock.
//!
//! A Job is read only while its hold has no Pod. So nothing is watched, and other Jobs cost nothing.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    api::{Entry, JobHold, JobState},
    rules::{Answer, JobKey, Now, Request, Target, arbiter::schedule::Schedule, time::next_timer},
};

/// A Job's controller marks it finished about a second after its last Pod, so the first reads come soon.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// A time in which a hold has no Pod. A Job may be resumed, so what was read in one gap says nothing of the next.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Gap {
    job: String,
    token: u64,
    pods_recorded: u64,
}

impl Gap {
    fn of(entry: &Entry, job: &JobHold) -> Self {
        Self { job: job.uid.clone(), token: entry.token, pods_recorded: job.recorded }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct KnownJob {
    /// The gap in which the last read was sent.
    gap: Gap,
    state: Option<JobState>,
    failure: Option<String>,
    pause: Duration,
    read_at: Duration,
}

/// A Job is kept while it has an open hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Jobs(BTreeMap<JobKey, KnownJob>);

impl Jobs {
    /// What a read has shown since the entry's last Pod was recorded.
    pub fn state(&self, entry: &Entry) -> Option<JobState> {
        self.in_present_gap(entry)?.state
    }

    /// Why the last such read failed, if it did.
    pub fn failure(&self, entry: &Entry) -> Option<&str> {
        self.in_present_gap(entry)?.failure.as_deref()
    }

    fn in_present_gap(&self, entry: &Entry) -> Option<&KnownJob> {
        let gap = Gap::of(entry, entry.job.as_ref()?);
        self.0.get(&JobKey::of_entry(entry)?).filter(|known| known.gap == gap)
    }

    /// Says whether the Job is still of interest.
    pub fn take_answer(&mut self, key: &JobKey, answer: Answer, now: Now) -> bool {
        let Some(known) = self.0.get_mut(key) else { return false };
        (known.state, known.failure) = match answer {
            Answer::Job(job) if job.uid == known.gap.job => (Some(job.state), None),
            Answer::Failed(error) => (known.state, Some(error)),
            _ => (Some(JobState::Deleted), None),
        };
        known.read_at = now.mono + known.pause;
        known.pause = (known.pause * 2).min(LONGEST_PAUSE);
        true
    }

    /// Forgets the Jobs whose stored hold is closed, and reads those whose planned hold is open and has no Pod.
    pub fn poll(&mut self, stored: &[Entry], planned: &[Entry], schedule: &mut Schedule, now: Now) {
        let open: BTreeMap<JobKey, &Entry> = open_holds(stored).map(|(key, entry, _)| (key, entry)).collect();
        for (key, _) in self.0.extract_if(.., |key, _| !open.contains_key(key)) {
            let target = Target::Job(key);
            schedule.set_alarm(&target, None);
            schedule.forget_failures(&target);
        }
        for (key, entry, job) in open_holds(planned) {
            let target = Target::Job(key.clone());
            let is_stored = open.get(&key).is_some_and(|stored| stored.uid == entry.uid);
            if !is_stored || !job.pods.is_empty() || !schedule.is_free(&target) {
                continue;
            }
            let gap = Gap::of(entry, job);
            if self.0.get(&key).is_none_or(|known| known.gap != gap) {
                self.0.insert(
                    key.clone(),
                    KnownJob { gap, state: None, failure: None, pause: FIRST_PAUSE, read_at: now.mono },
                );
            }
            let timer = next_timer(now.mono, [Some(self.0[&key].read_at)]);
            schedule.set_alarm(&target, timer);
            if timer.is_none() {
                schedule.send(target, Request::ReadJob { namespace: key.namespace, name: job.name.clone() });
            }
        }
    }
}

fn open_holds(entries: &[Entry]) -> impl Iterator<Item = (JobKey, &Entry, &JobHold)> {
    entries.iter().filter(|entry| entry.ended.is_none()).filter_map(|entry| {
        Some((JobKey::of_entry(entry)?, entry, entry.job.as_deref().filter(|job| job.closed.is_none())?))
    })
}
