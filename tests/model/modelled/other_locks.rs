//! What the arbiters of a Pod's other locks write on it. They are not modelled, and may do so at any time.

use super::{LOCK, Server};
use crate::api::{PodGrant, Progress};

/// A lock that a Pod takes before the modelled one.
pub const EARLIER_LOCK: &str = "cache";
/// A lock that a Pod takes after it.
pub const LATER_LOCK: &str = "queue";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OtherLock {
    /// The lock at which the Pod stands is granted, to the claim with this serial number.
    Grants(u8),
    /// The Pod's Job queues there with that claim.
    Queues(u8),
    /// One of them has the Pod give all its locks back.
    Refuses,
}

impl Server {
    /// Whether the Pod is gated, and stands at a lock that is not the modelled one.
    pub fn awaits_other_lock(&self, name: &str) -> bool {
        let pod = self.pod(name).filter(|pod| pod.gated && self.pod_may_run(name));
        pod.and_then(|pod| pod.asks().get(pod.progress.grants.len())).is_some_and(|ask| ask.name != LOCK)
    }

    /// Does nothing where no arbiter would do that.
    pub fn act_as_other_lock(&mut self, name: &str, act: OtherLock) {
        let Some(pod) = self.pod(name).filter(|pod| pod.gated && pod.asks().len() > 1).cloned() else { return };
        let mut progress = Progress { queues_with: None, ..pod.progress.clone() };
        match act {
            OtherLock::Refuses => (progress.round, progress.grants) = (progress.round + 1, Vec::new()),
            _ if !self.awaits_other_lock(name) => return,
            OtherLock::Queues(serial) => progress.queues_with = Some(format!("other-{serial}")),
            OtherLock::Grants(serial) => {
                let claim = pod.asks()[progress.grants.len()].claim.clone();
                let grant = PodGrant {
                    claim,
                    uid: format!("other-{serial}"),
                    token: 0,
                    slot: 0,
                    item: None,
                    data: Default::default(),
                };
                if progress.grants.len() + 1 == pod.asks().len() {
                    return self.lift_gate(&pod, &grant);
                }
                progress.grants.push(grant);
            }
        }
        self.change_pod(name, |pod| pod.progress = progress);
    }
}
