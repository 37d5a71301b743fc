//! Jobs. No controller acts on them: whoever drives the model makes and ends their Pods.

use super::Server;
use crate::api::{Job, JobState, ObjectRef, Scope};

impl Server {
    /// The Job of this name, which is created unless there ever was one.
    pub(super) fn job_reference(&mut self, name: &str) -> ObjectRef {
        let new = || Job { uid: format!("{name}-0"), state: JobState::Active };
        ObjectRef::new(name, &self.jobs.entry(name.to_owned()).or_insert_with(new).uid)
    }

    /// Does nothing where the Job could not go that way.
    pub fn set_job_state(&mut self, name: &str, state: JobState) {
        let can_change = |job: &&mut Job| matches!(job.state, JobState::Active | JobState::Suspended);
        self.jobs.get_mut(name).filter(can_change).into_iter().for_each(|job| job.state = state);
    }

    /// Another Job takes the name, as when a Helm hook runs again.
    pub fn replace_job(&mut self, name: &str) {
        if let Some(job) = self.jobs.get_mut(name) {
            *job = Job { uid: format!("{}0", job.uid), state: JobState::Active };
        }
    }

    pub fn is_job_active(&self, job: &ObjectRef) -> bool {
        self.jobs.get(&job.name).is_some_and(|it| it.uid == job.uid && it.state == JobState::Active)
    }

    pub fn active_jobs(&self) -> impl Iterator<Item = &str> {
        self.jobs.iter().filter(|(_, job)| job.state == JobState::Active).map(|(name, _)| name.as_str())
    }

    /// The Job that made this Pod, even after it has orphaned it.
    pub fn job_of(&self, pod: &str) -> Option<&ObjectRef> {
        self.makers.get(pod)
    }

    /// The garbage collector takes the owner reference off a Pod of a deleted Job.
    pub fn orphan_pod(&mut self, name: &str) {
        self.change_request(name, |scope, _| *scope = Scope::MissingJob);
    }
}
