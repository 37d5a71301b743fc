//! What one operator knows of the Jobs that hold one lock.
//!
//! A Job is read only while its hold has no Pod. So nothing is watched, and other Jobs cost nothing.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    api::{Entry, JobHold, JobState},
    rules::{Answer, JobKey, Now},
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

    /// Gives those that it forgets.
    pub fn retain(&mut self, keep: impl Fn(&JobKey) -> bool) -> Vec<JobKey> {
        self.0.extract_if(.., |key, _| !keep(key)).map(|(key, _)| key).collect()
    }

    /// When the Job of a hold with no Pod is to be read. A new gap begins with nothing known.
    pub fn read_at(&mut self, key: &JobKey, entry: &Entry, job: &JobHold, now: Now) -> Duration {
        let gap = Gap::of(entry, job);
        if self.0.get(key).is_none_or(|known| known.gap != gap) {
            let known = KnownJob { gap, state: None, failure: None, pause: FIRST_PAUSE, read_at: now.mono };
            self.0.insert(key.clone(), known);
        }
        self.0[key].read_at
    }
}
