//! Whether an operator attends to the locks that are shown.

use std::collections::{BTreeSet, HashMap};

use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};

use super::facts::obstacle;
use crate::{
    api::{ALL_NAMESPACES, Claim, reason},
    client::{Client, Error, Inspection, Presence},
};

/// An operator answers a claim well within this time, which allows for the cluster's whole seconds.
const ANSWER: SignedDuration = SignedDuration::from_secs(3);
const PARALLEL_READS: usize = 16;

/// A lock, and the operator of its namespace.
pub struct View {
    pub inspection: Inspection,
    pub operator: Presence,
    /// How many of its claims should have had an answer by now.
    pub unanswered: usize,
}

impl View {
    /// In one word, what stands in the way of a grant other than a holder.
    pub fn reason(&self) -> Option<&str> {
        match (&self.operator, self.unanswered) {
            (Presence::Absent { .. }, _) => Some("NoOperator"),
            (Presence::Running, 1..) => Some("OperatorBusy"),
            (Presence::Unknown(_), 1..) => Some("OperatorUnknown"),
            _ if self.inspection.lock.fault.is_some() => Some(reason::INVALID),
            _ => obstacle(&self.inspection.lock).map(|ready| ready.reason.as_str()),
        }
    }
}

/// `now` is on the cluster's clock, since the caller's may be wrong.
pub async fn look(client: &Client, locks: Vec<Inspection>, now: Option<Timestamp>) -> Vec<View> {
    let mut namespaces: BTreeSet<_> = locks.iter().map(|it| it.lock.meta.namespace.clone()).collect();
    if namespaces.len() > 1 && client.operator_of(ALL_NAMESPACES, now).await == Presence::Running {
        namespaces.clear();
    }
    let reads = stream::iter(namespaces).map(async |name| (name.clone(), client.operator_of(&name, now).await));
    let operators: HashMap<_, _> = reads.buffer_unordered(PARALLEL_READS).collect().await;
    let is_late = |claim: &&Claim| claim.status.phase.is_none() && Some(claim.meta.created + ANSWER) <= now;
    let view = |inspection: Inspection| {
        let unanswered = inspection.queue.iter().filter(is_late).count();
        let is_attended = unanswered == 0 && inspection.lock.status.observed_generation.is_some();
        let operator = match operators.get(&inspection.lock.meta.namespace) {
            // Whoever wrote the status has no heartbeat, so the lack of one shows nothing.
            Some(Presence::Absent { has_run: false }) if is_attended => {
                Presence::Unknown(Error::unavailable("none exists"))
            }
            operator => operator.cloned().unwrap_or(Presence::Running),
        };
        View { inspection, operator, unanswered }
    };
    locks.into_iter().map(view).collect()
}
