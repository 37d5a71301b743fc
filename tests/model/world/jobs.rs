//! When a Job relies on its hold although none of its Pods runs, and how many may run under it.

use super::{Promise, World, judge::Grant};
use crate::{
    api::{ObjectRef, Pod, PodPhase},
    rules::Fact,
};

/// What a grant has promised to a Job.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct JobPromise {
    pub job: ObjectRef,
    /// The UIDs of the Pods that have started under it.
    started: Vec<String>,
    /// Whether one has since the Job was last anything but active.
    is_under_way: bool,
    /// Whether the hold was revoked, or one of the Job's Pods had to give its locks back or queue for another.
    is_waived: bool,
}

impl JobPromise {
    pub fn new(job: ObjectRef) -> Self {
        Self { job, started: Vec::new(), is_under_way: false, is_waived: false }
    }

    pub fn covers_gaps(&self) -> bool {
        self.is_under_way && !self.is_waived
    }
}

impl World {
    /// Whether the Pod was let in with this grant, and runs or could yet.
    pub(crate) fn runs_under(&self, pod: &Pod, grant: &Grant) -> bool {
        let annotations = self.server.annotations(&pod.meta.name);
        self.may_run_for(pod, grant) && grant.ttl.is_some() && annotations == Some((grant.token, grant.slot))
    }

    pub(crate) fn note_jobs_that_are_over(&mut self) {
        for promise in self.judge.grants.iter_mut().filter_map(|grant| grant.job.as_mut()) {
            promise.is_under_way &= self.server.is_job_active(&promise.job);
        }
    }

    /// A Job replaces a Pod that is stopping. The two must not run side by side under one token.
    pub(crate) fn judge_parallelism(&mut self, fact: &Fact) {
        let Fact::Pod(pod) = fact else { return };
        let Some(job) = self.server.job_of(&pod.meta.name) else { return };
        let own = || self.server.pods().filter(|it| self.server.job_of(&it.meta.name) == Some(job));
        let is_active = |it: &&std::sync::Arc<Pod>| !it.meta.deleting && it.report.phase != PodPhase::Terminal;
        let most = self.judge.parallelism.entry(job.uid.clone()).or_default();
        *most = own().filter(is_active).count().max(*most);
        let (most, grants) = (*most, self.judge.grants.iter().filter(|grant| grant.job.is_some() && !grant.forced));
        if grants.map(|grant| own().filter(|it| self.runs_under(it, grant)).count()).any(|running| running > most) {
            let detail = format!("more than {most} Pods of {} run", job.uid);
            self.judge.breach(Promise::Exclusion, detail);
        }
    }

    pub(crate) fn follow_jobs(&mut self, fact: &Fact) {
        for index in 0..self.judge.grants.len() {
            let grant = &self.judge.grants[index];
            let Some(mut promise) = grant.job.clone() else { continue };
            match fact {
                Fact::Pod(pod) if self.runs_under(pod, grant) && !promise.started.contains(&pod.meta.uid) => {
                    promise.started.push(pod.meta.uid.clone());
                    promise.is_under_way = self.server.is_job_active(&promise.job);
                }
                Fact::Lock(lock) => {
                    promise.is_waived |= lock.status.entry(&grant.uid).is_some_and(|entry| entry.revoked.is_some());
                }
                _ => {}
            }
            let mut own_pods = self.server.pods().filter(|it| self.server.job_of(&it.meta.name) == Some(&promise.job));
            promise.is_waived |= own_pods.any(|pod| pod.progress.round > 0 || pod.progress.queues_with.is_some());
            if grant.job.as_ref() != Some(&promise) {
                self.judge.grants[index].job = Some(promise);
            }
        }
    }
}
