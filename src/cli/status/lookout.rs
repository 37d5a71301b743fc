//! Tells a chore that an operator is about to do from one that is left undone.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use futures::future::join_all;
use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    chores::{self, Chore},
    facts::obstacle,
};
use crate::{
    api::reason,
    client::{Client, Inspection},
};

/// An operator does a chore well within this time.
const PATIENCE: Duration = Duration::from_secs(2);
/// The cluster tells its times in whole seconds.
const ROUNDING: Duration = Duration::from_secs(1);
/// Each search for an operator opens two watches.
const NAMESPACES_SEARCHED: usize = 16;

/// A lock, and what no operator has done to it.
pub struct View {
    pub inspection: Inspection,
    pub undone: Vec<Chore>,
    /// Whether an operator was seen at other work in its namespace.
    pub is_operator_busy: bool,
}

impl View {
    /// In one word, what stands in the way of a grant other than a holder.
    pub fn reason(&self) -> Option<&str> {
        match obstacle(&self.inspection.lock) {
            _ if self.is_operator_busy => Some("OperatorBusy"),
            _ if !self.undone.is_empty() => Some("NoOperator"),
            _ if self.inspection.lock.fault.is_some() => Some(reason::INVALID),
            ready => ready.map(|ready| ready.reason.as_str()),
        }
    }
}

/// Looks for an operator wherever something is left undone.
pub async fn tell_busy_from_absent(client: &Client, views: &mut [View]) {
    let namespace = |view: &View| view.inspection.lock.meta.namespace.clone();
    let late: BTreeSet<String> = views.iter().filter(|view| !view.undone.is_empty()).map(namespace).collect();
    let search = async |name: String| client.in_namespace(&name).sees_operator_at_work(PATIENCE).await.then_some(name);
    let busy = join_all(late.into_iter().take(NAMESPACES_SEARCHED).map(search)).await;
    for view in views.iter_mut().filter(|view| !view.undone.is_empty()) {
        view.is_operator_busy = busy.contains(&Some(namespace(view)));
    }
}

#[derive(Default)]
pub struct Lookout {
    /// When each chore was first seen, by its UID.
    first_seen: HashMap<String, Instant>,
    first_look: Option<Instant>,
    has_doubts: bool,
}

impl Lookout {
    pub async fn look(&mut self, client: &Client, locks: Vec<Inspection>) -> Vec<View> {
        let mut now = Timestamp::now();
        // The caller's clock may be ahead, and must not blame the operator for that.
        if locks.iter().flat_map(|lock| chores::of(lock, now)).any(|chore| chore.due.is_some()) {
            now = client.cluster_time().await.unwrap_or(now);
        }
        let (looked, earlier) = (Instant::now(), std::mem::take(&mut self.first_seen));
        let first_look = *self.first_look.get_or_insert(looked);
        self.has_doubts = false;
        let mut is_undone = |chore: &Chore| {
            let seen = earlier.get(&chore.uid).copied().unwrap_or(looked);
            self.first_seen.insert(chore.uid.clone(), seen);
            let is_late = looked - seen >= PATIENCE || chore.due.is_some_and(|due| due + PATIENCE + ROUNDING <= now);
            self.has_doubts |= !is_late && seen == first_look;
            is_late
        };
        let view = |inspection| {
            let undone = chores::of(&inspection, now).into_iter().filter(&mut is_undone).collect();
            View { inspection, undone, is_operator_busy: false }
        };
        locks.into_iter().map(view).collect()
    }

    /// Whether a chore of the first look is neither done nor late yet. Later ones do not count, so this ends.
    pub fn needs_another_look(&self) -> bool {
        self.has_doubts
    }
}
