//! What becomes of Pods, and what their status then reports.

use std::{sync::Arc, time::Duration};

use super::Server;
use crate::api::{LockClaimSpec, Pod, PodPhase, PodReport};

/// What is really the case with a Pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodLife {
    Pending(&'static str),
    Running,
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
            Self::ForceDeleted => PodReport { container_running: true, force_deleted: true, ..scheduled },
            Self::Stopping => PodReport { phase: PodPhase::Terminal, container_running: true, ..scheduled },
            Self::NodeLost => PodReport { phase: PodPhase::Terminal, garbage_collected: true, ..scheduled },
            Self::Finished => PodReport { phase: PodPhase::Terminal, ..scheduled },
        }
    }
}

impl Server {
    /// Creates a gated Pod whose label and annotations ask for `request`, which gets its `holder` and `pod` here.
    pub fn create_pod(&mut self, name: &str, request: LockClaimSpec, now: Duration) -> Arc<Pod> {
        assert!(!self.pods.contains_key(name), "Pod {name} exists");
        let meta = self.new_pod_meta(name, now);
        let request = Some(Ok(LockClaimSpec { holder: Some(name.to_owned()), pod: Some(meta.reference()), ..request }));
        let pod = Pod { meta, report: PodLife::Pending("SchedulingGated").report(), gated: true, request };
        self.store_pod(name, Some(pod)).expect("it was just stored")
    }

    /// Does nothing where the Pod could not go that way.
    pub fn set_pod_life(&mut self, name: &str, life: PodLife) {
        let Some(pod) = self.pod(name).filter(|_| self.pod_may_run(name)) else { return };
        let is_possible = match life {
            PodLife::Pending(_) | PodLife::NeverScheduled => !pod.report.scheduled,
            PodLife::Running => !pod.report.scheduled && !pod.gated,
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
        self.change_pod(name, |pod| (pod.report, pod.meta.deleting) = (life.report(), is_deleted));
    }

    /// Whether the Pod exists, and runs or could yet.
    pub fn pod_may_run(&self, name: &str) -> bool {
        self.pods.contains_key(name) && !self.stopped_pods.contains(name)
    }

    pub fn unlabel_pod(&mut self, name: &str) {
        self.change_pod(name, |pod| pod.request = None);
    }

    /// Removes the Pod as it is. One that had not stopped has vanished.
    pub fn delete_pod(&mut self, name: &str) {
        self.annotations.remove(name);
        self.stopped_pods.remove(name);
        self.store_pod(name, None);
    }
}
