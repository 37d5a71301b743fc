//! Which locks need a person: those that neither time nor their holders will move.

use jiff::{SignedDuration, Timestamp};

use super::lookout::View;
use crate::{
    api::{Claim, Condition, reason},
    client::{Holding, Inspection, Presence},
};

/// What a Pod may report for a while on its way to a good start, as while a large image is pulled.
const ORDINARY_DELAYS: [&str; 2] = ["Pending", "ContainerCreating"];
const ORDINARY_START: SignedDuration = SignedDuration::from_mins(5);
/// A waiter with one of these waits for an edit of the lock.
const AWAITS_AN_EDIT: [&str; 3] = [reason::EXCEEDS_PERMITS, reason::LOCK_CLOSED, reason::ITEM_DISABLED];

/// In one word, why the lock needs a person.
pub fn why(view: &View) -> Option<&str> {
    let Inspection { lock, holders, queue, .. } = &view.inspection;
    let is_starting = |ready: &Condition| {
        let mut delays = lock.status.holders.iter().filter_map(|entry| entry.not_started.as_deref());
        ready.reason == reason::HOLDER_NOT_STARTED
            && Timestamp::now().duration_since(ready.last_transition_time) < ORDINARY_START
            && delays.all(|delay| ORDINARY_DELAYS.contains(&delay))
    };
    // A deletion that waits for a healthy holder ends with that hold.
    let is_draining =
        |ready: &Condition| ready.reason == reason::LOCK_DELETED && lock.freezes().all(|it| it.until.is_some());
    let is_faulty = lock.status.needing_person().is_some_and(|it| !is_starting(it) && !is_draining(it));
    let is_unattended = match view.operator {
        Presence::Running => false,
        Presence::Absent { .. } => !holders.is_empty() || !queue.is_empty() || lock.unseen_holder().is_some(),
        Presence::Unknown(_) => view.unanswered > 0,
    };
    if is_faulty || lock.fault.is_some() || is_unattended {
        return view.reason();
    }
    let is_frozen_for_good = lock.freezes().any(|freeze| freeze.until.is_none());
    let awaits_person = |why: &&str| AWAITS_AN_EDIT.contains(why) || (*why == reason::FROZEN && is_frozen_for_good);
    let has_no_end = |claim: &Claim| claim.status.ttl.as_ref().is_some_and(|ttl| ttl.get().is_none());
    let ignores_break = |Holding { entry, claim }: &Holding| {
        entry.revoked.is_some() && entry.ended.is_none() && !queue.is_empty() && claim.as_ref().is_some_and(has_no_end)
    };
    let mut reasons = queue.iter().map(|claim| claim.status.reason());
    reasons.find(awaits_person).or_else(|| holders.iter().any(ignores_break).then_some(reason::HOLDER_NOT_STOPPED))
}
