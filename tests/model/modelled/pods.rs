//! What becomes of Pods, and what their status then reports.

use std::time::Duration;

use jiff::Timestamp;

use super::Server;
use crate::api::{
    LockClaimSpec, Pod, PodGrant, PodPhase, PodReport, PodRequest, Progress, SLOT_ANNOTATION, Scope, TOKEN_ANNOTATION,
};

/// What is really the case with a Pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodLife {
    Pending(&'static str),
    Running,
    /// It is evicted, and its grace period ends at this time.
    Terminating(Timestamp),
    /// The kubelet restarts all its containers, and reports it Pending meanwhile.
    Restarting,
    /// The kubelet reports it Failed, as at an eviction, while a container is still stopping.
    Stopping,
    /// Its node is cut off, and the garbage collector reports it Failed. It still runs.
    NodeLost,
    Finished,
    /// It is deleted before it had a node, and a finalizer keeps it.
    NeverScheduled,
    /// It is deleted by force while it runs, and a finalizer keeps it. As with one that vanished, nothing is promised.
    ForceDeleted,
}

impl PodLife {
    fn report(self) -> PodReport {
        let scheduled = PodReport { scheduled: true, ..PodReport::default() };
        let pending = PodReport { phase: PodPhase::Pending, ..PodReport::default() };
        match self {
            Self::Pending(reason) => PodReport { waiting_reason: Some(reason.to_owned()), ..pending },
            Self::NeverScheduled => pending,
            Self::Running => PodReport { container_running: true, ..scheduled },
            Self::Terminating(due) => PodReport { container_running: true, stop_due: Some(due), ..scheduled },
            Self::Restarting => PodReport { phase: PodPhase::Pending, has_run: true, ..scheduled },
            Self::ForceDeleted => PodReport { container_running: true, force_deleted: true, ..scheduled },
            Self::Stopping => PodReport { phase: PodPhase::Terminal, container_running: true, ..scheduled },
            Self::NodeLost => PodReport { phase: PodPhase::Terminal, garbage_collected: true, ..scheduled },
            Self::Finished => PodReport { phase: PodPhase::Terminal, ..scheduled },
        }
    }
}

impl Server {
    /// Creates a gated Pod whose label and annotations ask for `spec` and for `more_locks`. The `job` of the spec is
    /// the name of its Job, and the `waitTimeout` its own.
    pub fn create_pod(&mut self, name: &str, spec: LockClaimSpec, more_locks: &[&str], now: Duration) {
        assert!(!self.pods.contains_key(name), "Pod {name} exists");
        let meta = self.new_pod_meta(name, now);
        let job = spec.job.as_ref().map(|job| self.job_reference(&job.name));
        self.makers.extend(job.clone().map(|job| (name.to_owned(), job)));
        let wait_timeout = spec.wait_timeout.clone();
        let specs = [LockClaimSpec { wait_timeout: None, ..spec }].into_iter();
        let specs = specs.chain(more_locks.iter().map(|lock| LockClaimSpec::new(*lock))).collect();
        let request = PodRequest::new(&meta, job.map_or(Scope::Pod, Scope::Job), specs);
        let request = Some(request.map(|request| PodRequest { wait_timeout, ..request }));
        let progress = Progress { pod: meta.uid.clone(), ..Progress::default() };
        let report = PodLife::Pending("SchedulingGated").report();
        self.store_pod(
            name,
            Some(Pod { meta, report, gated: true, request, index: None, progress, stale_item_annotations: Vec::new() }),
        );
    }

    /// Edits what the Pod asks for. The first spec is that of the label's lock.
    pub fn change_request(&mut self, name: &str, change: impl FnOnce(&mut Scope, &mut Vec<LockClaimSpec>)) {
        self.change_pod(name, |pod| {
            let Some(Ok(PodRequest { mut asks, mut scope, wait_timeout })) = pod.request.clone() else { return };
            asks.sort_by_key(|ask| !ask.is_labelled);
            let mut specs = asks.into_iter().map(|ask| ask.spec).collect();
            change(&mut scope, &mut specs);
            let request = PodRequest::new(&pod.meta, scope, specs).expect("no lock is named twice");
            pod.progress = pod.progress.clone().within(&request.asks);
            pod.request = Some(Ok(PodRequest { wait_timeout, ..request }));
        });
    }

    pub(super) fn lift_gate(&mut self, pod: &Pod, last: &PodGrant) {
        let annotations = pod.annotations_at_start(last);
        let (token, slot) = (annotations[TOKEN_ANNOTATION].parse(), annotations[SLOT_ANNOTATION].parse());
        self.annotations.insert(pod.meta.name.clone(), (token.expect("a token"), slot.expect("a slot")));
        self.change_pod(&pod.meta.name, |pod| pod.gated = false);
    }

    pub(super) fn fail_pod(&mut self, name: &str) {
        self.stopped_pods.insert(name.to_owned());
        self.change_pod(name, |pod| pod.report.phase = PodPhase::Terminal);
    }

    /// Does nothing where the Pod could not go that way.
    pub fn set_pod_life(&mut self, name: &str, life: PodLife) {
        let Some(pod) = self.pod(name).filter(|_| self.pod_may_run(name)) else { return };
        let pod_was_deleted = pod.meta.deleting;
        let is_possible = match life {
            PodLife::Pending(_) | PodLife::NeverScheduled => !pod.report.scheduled,
            PodLife::Running => !pod.report.scheduled && !pod.gated,
            PodLife::Restarting => pod.report.container_running && !pod.meta.deleting,
            PodLife::Terminating(_) => pod.report.container_running && pod.report.phase != PodPhase::Terminal,
            PodLife::Stopping | PodLife::NodeLost | PodLife::ForceDeleted => pod.report.container_running,
            PodLife::Finished => true,
        };
        if !is_possible {
            return;
        }
        let is_deleted = matches!(life, PodLife::NeverScheduled | PodLife::ForceDeleted);
        if is_deleted || life == PodLife::Finished {
            self.stopped_pods.insert(name.to_owned());
        }
        let is_deleted = is_deleted || pod_was_deleted || matches!(life, PodLife::Terminating(_));
        self.change_pod(name, |pod| (pod.report, pod.meta.deleting) = (life.report(), is_deleted));
    }

    /// Whether the Pod exists, and runs or could yet.
    pub fn pod_may_run(&self, name: &str) -> bool {
        self.pods.contains_key(name) && !self.stopped_pods.contains(name)
    }

    pub fn set_pod_index(&mut self, name: &str, index: u32) {
        self.change_pod(name, |pod| pod.index = Some(index));
    }

    pub fn unlabel_pod(&mut self, name: &str) {
        self.change_pod(name, |pod| (pod.request, pod.progress.grants) = (None, Vec::new()));
    }

    /// Removes the Pod as it is. One that had not stopped has vanished.
    pub fn delete_pod(&mut self, name: &str) {
        self.annotations.remove(name);
        self.stopped_pods.remove(name);
        self.makers.remove(name);
        self.store_pod(name, None);
    }
}
