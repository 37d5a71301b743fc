//! What Pods and Jobs do.

use super::{
    run::{Run, Task},
    users::pick,
};
use crate::{
    api::{JobState, LockClaimSpec, ObjectRef},
    modelled::{EARLIER_LOCK, LATER_LOCK, OtherLock, PodLife, clocks},
    world::Deed,
};

/// What each Pod of a workload asks for.
#[derive(Clone)]
pub struct Template {
    spec: LockClaimSpec,
    more_locks: Vec<&'static str>,
}

impl Run<'_> {
    pub fn start_workload(&mut self, name: String, request: LockClaimSpec) {
        let job = self.chance(self.mix.jobs).then(|| ObjectRef::new(&name, ""));
        let wait_timeout = pick(&mut self.rng, ["", "", "", "", "0s", "7s"]).parse().ok();
        let more_locks =
            [EARLIER_LOCK, LATER_LOCK].into_iter().filter(|_| self.chance(self.mix.several_locks)).collect();
        let template = Template { spec: LockClaimSpec { job, wait_timeout, ..request }, more_locks };
        self.start_pod(name.clone(), &template);
        if template.spec.job.is_some() {
            self.plan(0..3_000, Task::Job(name, Box::new(template)));
        }
    }

    fn start_pod(&mut self, name: String, template: &Template) {
        self.perform(Deed::CreatePod(name.clone(), template.spec.clone().into(), template.more_locks.clone()));
        self.plan(0..2_000, Task::Pod(name));
    }

    pub fn tend_job(&mut self, name: String, template: Box<Template>) {
        let state = match self.rng.u8(..100) {
            0..20 => pick(&mut self.rng, [JobState::Finished, JobState::Finished, JobState::Deleted]),
            20..30 => JobState::Suspended,
            _ => JobState::Active,
        };
        // Its controller may lag, and make one more Pod.
        if self.chance(if state == JobState::Active { 50 } else { 10 }) {
            let pod = self.new_name();
            self.start_pod(pod, &template);
        }
        self.perform(Deed::SetJobState(name.clone(), state));
        if matches!(state, JobState::Active | JobState::Suspended) {
            let most = pick(&mut self.rng, [30, 4_000, 4_000]);
            self.plan(0..most, Task::Job(name, template));
        }
    }

    pub fn tend_pod(&mut self, name: String) {
        self.tally.reasons.extend(self.world.claim_of_pod(&name).map(|claim| claim.status.reason().to_owned()));
        let Some(pod) = self.world.server.pod(&name).cloned() else { return };
        let life = |life| Some(Deed::SetPodLife(name.clone(), life));
        let other_lock = |act| Some(Deed::OtherLock(name.clone(), act));
        let deed = match (self.rng.u8(..100), pod.report.scheduled) {
            _ if !self.world.server.pod_may_run(&name) => Some(Deed::DeletePod(name.clone())),
            (60.., false) if self.world.server.awaits_other_lock(&name) => other_lock(OtherLock::Grants(1)),
            (50..55, false) => other_lock(OtherLock::Refuses),
            (55..58, false) => other_lock(OtherLock::Queues(2)),
            (40..43, _) => Some(Deed::RevokeClaimOfPod(name.clone())),
            (43..45, _) if self.world.server.job_of(&name).is_some() => Some(Deed::OrphanPod(name.clone())),
            (0..2, _) | (9..20, true) => Some(Deed::DeletePod(name.clone())),
            (2..3, _) => Some(Deed::UnlabelPod(name.clone())),
            (3..7, _) => Some(Deed::DeleteClaimOfPod(name.clone())),
            (7..8, _) | (50.., true) => life(PodLife::Finished),
            (8..9, false) => life(PodLife::NeverScheduled),
            (20..28, true) => life(PodLife::Stopping),
            (36..40, true) => life(PodLife::Terminating(clocks(self.world.now).wall)),
            (28..36, true) => life(PodLife::NodeLost),
            (_, false) if !pod.gated => life(PodLife::Running),
            _ => None,
        };
        deed.into_iter().for_each(|deed| self.perform(deed));
        let most = pick(&mut self.rng, [30, 3_000, 3_000]);
        self.plan(0..most, Task::Pod(name));
    }
}
