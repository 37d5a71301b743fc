//! Whether an older deploy follows a newer one, and whether anything is granted on a frozen lock.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;

use super::{Promise, World, order::serial, programs::caller_of};
use crate::{
    api::{Claim, ClaimPhase, Condition, Entry, Lock, Mode, reason},
    modelled::clocks,
    rules::Fact,
};

/// A namespace, and the text of `supersede`.
type Group = (String, String);

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Deploys {
    groups: BTreeMap<Group, Newest>,
    /// The UIDs of the claims that have not been told of a grant yet.
    queued: BTreeSet<String>,
    /// For each name of a deploy that has yet to run, its group and the serial of its first claim.
    yet_to_run: BTreeMap<String, (Group, u64)>,
}

/// The highest serial among a group's claims that did each of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
struct Newest {
    arrived: u64,
    arrived_to_preempt: u64,
    was_granted: u64,
    /// By the first claim of its name.
    ran_alone: u64,
}

fn group_of(claim: &Claim) -> Option<Group> {
    Some((claim.meta.namespace.clone(), claim.spec.supersede.clone().filter(|_| claim.spec.reenters.is_none())?))
}

impl World {
    /// Whether `dlock freeze` would return now.
    pub fn is_surely_frozen(&self) -> bool {
        self.server.lock().is_some_and(|lock| {
            let says_so = Condition::find(&lock.status.conditions, Condition::FROZEN).is_some_and(Condition::holds);
            says_so && lock.spec.frozen.is_some() && lock.status.observed_generation == Some(lock.meta.generation)
        })
    }

    /// For an entry that a write has just added to `before`. `skew` is that of the writer's clock.
    pub(crate) fn judge_new_entry(&mut self, before: &Lock, entry: &Entry, skew: SignedDuration) {
        let condition = Condition::find(&before.status.conditions, Condition::FROZEN);
        let over = condition.filter(|it| it.reason == reason::FREEZE_OVER).map_or("", |it| &it.message);
        // The other operator's clock may have reached the end first.
        let lasts = |until| clocks(self.now).wall + skew < until && !over.contains(&format!("until {until}:"));
        if entry.reenters.is_none() && before.spec.frozen.as_ref().is_some_and(|it| it.until.is_none_or(lasts)) {
            self.judge.breach(Promise::Freeze, format!("{} is granted on a frozen lock", entry.uid));
        }
        let claim = self.server.claim(&entry.claim).filter(|claim| claim.meta.uid == entry.uid).cloned();
        if let Some((group, serial)) = claim.and_then(|claim| Some((group_of(&claim)?, serial(&claim)))) {
            let newest = self.judge.deploys.groups.entry(group).or_default();
            newest.was_granted = newest.was_granted.max(serial);
        }
    }

    pub(crate) fn judge_deploys(&mut self, fact: &Fact) {
        match fact {
            Fact::Claim(claim) if claim.is_queued() => self.note_arrival(claim),
            Fact::Claim(claim) => self.judge_answer(claim),
            Fact::ClaimDeleted(claim) => _ = self.judge.deploys.queued.remove(&claim.meta.uid),
            _ => {}
        }
    }

    /// Judges what really runs, which a client that files its claim again could put out of order.
    pub(crate) fn judge_runs(&mut self) {
        while let Some(name) = self.judge.deploys.yet_to_run.keys().find(|name| self.is_using(name)).cloned() {
            let (group, serial) = self.judge.deploys.yet_to_run.remove(&name).expect("it was just found");
            let grant = self.judge.grants.iter().rfind(|grant| grant.name == name).expect("it is in use");
            if grant.limit == 1 && grant.item.is_none() && grant.mode == Mode::Exclusive && !grant.forced {
                let newest = self.judge.deploys.groups.entry(group).or_default();
                if std::mem::replace(&mut newest.ran_alone, serial) > serial {
                    self.judge.breach(Promise::Newest, format!("{name} runs after a newer deploy"));
                }
            }
        }
    }

    fn note_arrival(&mut self, claim: &Claim) {
        let deploys = &mut self.judge.deploys;
        deploys.queued.insert(claim.meta.uid.clone());
        let Some(group) = group_of(claim) else { return };
        let first = deploys.yet_to_run.get(caller_of(&claim.meta.name)).cloned();
        deploys.yet_to_run.insert(claim.meta.name.clone(), first.unwrap_or((group.clone(), serial(claim))));
        let newest = deploys.groups.entry(group).or_default();
        newest.arrived = newest.arrived.max(serial(claim));
        newest.arrived_to_preempt = newest.arrived_to_preempt.max(serial(claim) * u64::from(claim.spec.preempt));
    }

    fn judge_answer(&mut self, claim: &Claim) {
        let uid = &claim.meta.uid;
        let is_granted = self.judge.deploys.queued.remove(uid) && claim.status.phase == Some(ClaimPhase::Held);
        let entry = self.server.lock().and_then(|lock| lock.status.entry(uid));
        let is_new_hold = self.judge.grants.iter().any(|grant| grant.uid == *uid && !grant.forced)
            && (claim.status.granted_ahead || entry.is_some_and(|it| it.reenters.is_none()));
        if is_granted && is_new_hold && self.is_surely_frozen() {
            self.judge.breach(Promise::Freeze, format!("{uid} is Held after the freeze was confirmed"));
        }
        let newest = group_of(claim).and_then(|group| self.judge.deploys.groups.get(&group).copied());
        let newest = newest.unwrap_or_default();
        if is_granted && newest.was_granted > serial(claim) {
            self.judge.breach(Promise::Newest, format!("{uid} is Held after a newer claim was granted"));
        }
        let had_cause = match claim.status.reason() {
            reason::SUPERSEDED => newest.arrived > serial(claim),
            reason::PREEMPTED => claim.spec.reenters.is_some() || newest.arrived_to_preempt > serial(claim),
            _ => true,
        };
        if !had_cause {
            self.judge.breach(Promise::Cause, format!("{uid} got {} without cause", claim.status.reason()));
        }
    }
}
