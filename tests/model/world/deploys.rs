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
    /// For each name of a deploy that has yet to run, its group and the rank of its first claim.
    yet_to_run: BTreeMap<String, (Group, Rank)>,
}

/// The newest among a group's claims that did each of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
struct Newest {
    arrived: Mark,
    arrived_to_preempt: Mark,
    was_granted: Mark,
    /// By the first claim of its name.
    ran_alone: Mark,
}

/// A claim's serial, and its `sequence`.
type Rank = (u64, Option<u64>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
struct Mark {
    serial: u64,
    unnumbered_serial: u64,
    number: Option<u64>,
}

impl Mark {
    fn note(&mut self, (serial, number): Rank) {
        (self.serial, self.number) = (self.serial.max(serial), self.number.max(number));
        self.unnumbered_serial = self.unnumbered_serial.max(serial * u64::from(number.is_none()));
    }

    fn is_newer_than(self, (serial, number): Rank) -> bool {
        number.map_or(self.serial > serial, |_| self.unnumbered_serial > serial || self.number > number)
    }
}

fn rank(claim: &Claim) -> Rank {
    (serial(claim), claim.spec.sequence)
}

fn group_of(claim: &Claim) -> Option<Group> {
    Some((claim.meta.namespace.clone(), claim.spec.supersede.clone().filter(|_| claim.spec.reenters.is_none())?))
}

impl World {
    /// Whether `dlock freeze` would return now.
    pub fn is_surely_frozen(&self) -> bool {
        self.server.lock().is_some_and(|lock| {
            let says_so = Condition::find(&lock.status.conditions, Condition::FROZEN).is_some_and(Condition::holds);
            says_so
                && lock.spec.all_freezes().next().is_some()
                && lock.status.observed_generation == Some(lock.meta.generation)
        })
    }

    /// For an entry that a write has just added to `before`. `skew` is that of the writer's clock.
    pub(crate) fn judge_new_entry(&mut self, before: &Lock, entry: &Entry, skew: SignedDuration) {
        // The other operator's clock may have reached the end first.
        let lasts = |until| clocks(self.now).wall + skew < until && !before.status.freezes_over.contains(&until);
        let is_frozen = before.spec.frozen.iter().chain(&before.spec.freezes).any(|it| it.until.is_none_or(lasts));
        if entry.reenters.is_none() && is_frozen != entry.freeze_override.is_some() {
            self.judge.breach(Promise::Freeze, format!("{} is granted, and frozen is {is_frozen}", entry.uid));
        }
        if entry.reenters.is_none() && is_frozen && !before.overrides.contains_key(&entry.uid) {
            self.judge.breach(Promise::Freeze, format!("{} passes a freeze with no override", entry.uid));
        }
        let claim = self.server.claim(&entry.claim).filter(|claim| claim.meta.uid == entry.uid).cloned();
        if let Some((group, rank)) = claim.and_then(|claim| Some((group_of(&claim)?, rank(&claim)))) {
            self.judge.deploys.groups.entry(group).or_default().was_granted.note(rank);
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
            let (group, rank) = self.judge.deploys.yet_to_run.remove(&name).expect("it was just found");
            let grant = self.judge.grants.iter().rfind(|grant| grant.name == name).expect("it is in use");
            if grant.limit == 1 && grant.item.is_none() && grant.mode == Mode::Exclusive && !grant.forced {
                let newest = self.judge.deploys.groups.entry(group).or_default();
                newest.ran_alone.note(rank);
                if newest.ran_alone.is_newer_than(rank) {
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
        deploys.yet_to_run.insert(claim.meta.name.clone(), first.unwrap_or((group.clone(), rank(claim))));
        let newest = deploys.groups.entry(group).or_default();
        newest.arrived.note(rank(claim));
        if claim.spec.preempt {
            newest.arrived_to_preempt.note(rank(claim));
        }
    }

    fn judge_answer(&mut self, claim: &Claim) {
        let uid = &claim.meta.uid;
        let is_granted = self.judge.deploys.queued.remove(uid) && claim.status.phase == Some(ClaimPhase::Held);
        let entry = self.server.lock().and_then(|lock| lock.status.entry(uid));
        let is_new_hold = self.judge.grants.iter().any(|grant| grant.uid == *uid && !grant.forced)
            && (claim.status.granted_ahead
                || entry.is_some_and(|it| it.reenters.is_none() && it.freeze_override.is_none()));
        if is_granted && is_new_hold && self.is_surely_frozen() {
            self.judge.breach(Promise::Freeze, format!("{uid} is Held after the freeze was confirmed"));
        }
        let newest = group_of(claim).and_then(|group| self.judge.deploys.groups.get(&group).copied());
        let newest = newest.unwrap_or_default();
        if is_granted && newest.was_granted.is_newer_than(rank(claim)) {
            self.judge.breach(Promise::Newest, format!("{uid} is Held after a newer claim was granted"));
        }
        let had_cause = match claim.status.reason() {
            reason::SUPERSEDED => newest.arrived.is_newer_than(rank(claim)),
            reason::PREEMPTED => claim.spec.reenters.is_some() || newest.arrived_to_preempt.is_newer_than(rank(claim)),
            _ => true,
        };
        if !had_cause {
            self.judge.breach(Promise::Cause, format!("{uid} got {} without cause", claim.status.reason()));
        }
    }
}
