//! Who may be using the lock at this moment, by their own lights, and whether they all fit.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{Promise, World, judge::Grant};
use crate::api::{Mode, Origin, Pod, reason};

/// Someone for whom a permit must stay taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum User {
    /// A client within its window, which began at the first of these times.
    Client(Duration, Option<Duration>),
    /// Someone who saw `Acquired` and trusts the TTL from the grant.
    Script(Option<Duration>),
    /// A Pod whose gate is lifted.
    Pod,
    /// A Job that has begun, between two of its Pods.
    Job,
    /// A hold within its `minHold`.
    MinHold(Duration),
    /// An expired hold within `recoveryDelay`, or awaiting manual recovery.
    Recovery,
}

impl World {
    /// By the name of the claim.
    pub fn users(&self) -> impl Iterator<Item = (&str, User)> {
        self.grants_in_use().map(|(grant, user)| (grant.name.as_str(), user))
    }

    /// Whether the holder of this claim may act.
    pub fn is_using(&self, name: &str) -> bool {
        let mut grants = self.judge.grants.iter().filter(|grant| grant.name == name);
        grants.any(|grant| self.actor(grant).is_some())
    }

    fn grants_in_use(&self) -> impl Iterator<Item = (&Grant, User)> {
        let grants = self.judge.grants.iter().filter(|grant| !grant.forced);
        grants.filter_map(|grant| Some((grant, self.actor(grant).or_else(|| self.rest(grant))?)))
    }

    fn actor(&self, grant: &Grant) -> Option<User> {
        if grant.origin == Origin::Pod {
            let runs = self.server.pods().any(|pod| self.runs_under(pod, grant));
            return runs.then_some(User::Pod).or(grant.job.as_ref().filter(|it| it.covers_gaps()).map(|_| User::Job));
        }
        if grant.relied_on {
            let end = grant.ttl.as_ref()?.get().map(|ttl| grant.at + ttl);
            if end.is_none_or(|end| self.now < end) {
                return Some(User::Script(end));
            }
        }
        if let Some(hold) = self.programs.hold_at_work(&grant.uid) {
            let is_in_time = hold.deadline().is_none_or(|deadline| self.now < deadline);
            return is_in_time.then_some(User::Client(hold.renewed_at, hold.deadline()));
        }
        let window = &self.clients.get(&grant.name)?.window;
        window.may_act(self.now).then_some(User::Client(window.start()?, window.deadline()))
    }

    fn rest(&self, grant: &Grant) -> Option<User> {
        let end = grant.at + grant.min_hold;
        if grant.ttl.is_some() && self.now < end {
            return Some(User::MinHold(end));
        }
        let expired = grant.expired?;
        let is_pending =
            grant.outlives_claim || self.server.claim(&grant.name).is_some_and(|it| it.meta.uid == grant.uid);
        (is_pending && grant.recovery.is_none_or(|rest| self.now < expired + rest)).then_some(User::Recovery)
    }

    /// Time alone only takes users away, so it is enough to call this after each change.
    pub(crate) fn judge_users(&mut self) {
        let breach = self.excess().map(|detail| (Promise::Exclusion, detail));
        if let Some((promise, detail)) = breach.or_else(|| Some((Promise::Key, self.uncovered()?))) {
            self.judge.breach(promise, detail);
        }
        self.judge_runs();
        if !self.judge.grants.iter().all(|grant| self.matters(grant)) {
            self.judge.grants = self.judge.grants.iter().filter(|grant| self.matters(grant)).cloned().collect();
        }
    }

    fn excess(&self) -> Option<String> {
        let holds: BTreeMap<&str, &Grant> = self.grants_in_use().map(|(grant, _)| (&*grant.hold, grant)).collect();
        let exclusive = || holds.values().filter(|grant| grant.mode == Mode::Exclusive);
        // Shrinking evicts nobody, so the limit is that of the grant that came last.
        let last = holds.values().max_by_key(|grant| grant.token);
        let items: BTreeSet<_> = holds.values().filter_map(|grant| grant.item.as_ref()).collect();
        // In a pool there is room for as many as have items of their own.
        let limit = last.map_or(0, |grant| if grant.item.is_some() { items.len() as u32 } else { grant.limit });
        let mixed = (1..holds.len()).contains(&exclusive().count());
        let same_slot = holds.values().any(|a| holds.values().any(|b| a.hold != b.hold && a.slot == b.slot));
        if mixed || same_slot || exclusive().map(|grant| grant.permits).sum::<u32>() > limit {
            return Some(format!("{:?} use a lock of {limit} permits at once", self.users().collect::<Vec<_>>()));
        }
        let is_lost =
            |grant: &Grant| !self.has_entry(grant) && self.judge.ahead.unlisted().all(|uid| *uid != grant.uid);
        if let Some((grant, user)) = self.grants_in_use().find(|(grant, _)| is_lost(grant)) {
            return Some(format!("{} is a {user:?}, and has no entry on the lock", grant.uid));
        }
        let pod =
            self.server.pods().filter(|pod| !pod.gated && self.server.pod_may_run(&pod.meta.name)).find(|pod| {
                !self
                    .judge
                    .grants
                    .iter()
                    .any(|grant| self.may_run_for(pod, grant) && (grant.forced || self.runs_under(pod, grant)))
            })?;
        Some(format!("the gate of {} was lifted with no such grant", pod.meta.uid))
    }

    /// Someone whose time the key does not cover, so that a stranger could take it meanwhile.
    fn uncovered(&self) -> Option<String> {
        self.server.lock()?.spec.backend.as_ref()?;
        let key = self.server.key(self.now).filter(|key| !self.is_anothers_value(&key.value));
        let (grant, user) = self.grants_in_use().find(|(grant, user)| {
            let (renewed, end) = match *user {
                User::Client(start, end) => (Some(start), end),
                User::Script(end) => (None, end),
                User::MinHold(end) => (None, Some(end)),
                User::Pod | User::Job => (None, None),
                User::Recovery => return false,
            };
            let promised = !grant.has_no_key && (!grant.saw_eviction || renewed > self.judge.last_eviction);
            promised && key.is_none_or(|key| key.expires.is_some_and(|expiry| end.is_none_or(|end| expiry < end)))
        })?;
        Some(format!("{} is a {user:?}, and the key is {:?}", grant.uid, self.server.key(self.now)))
    }

    /// Whether the grant was for this Pod or its Job, and the Pod has not ended.
    pub(crate) fn may_run_for(&self, pod: &Pod, grant: &Grant) -> bool {
        let is_its_own = match &grant.job {
            Some(promise) => self.server.job_of(&pod.meta.name) == Some(&promise.job),
            None => grant.pod.as_ref().is_some_and(|own| own.uid == pod.meta.uid),
        };
        is_its_own && self.server.pod_may_run(&pod.meta.name)
    }

    fn has_entry(&self, grant: &Grant) -> bool {
        self.server.lock().is_some_and(|lock| {
            // A restored lock has such an entry in its annotation first.
            let noted = lock.unrecovered.iter().flat_map(|it| it.holds.iter().map(|hold| (&it.lock, hold)));
            let mut restored = noted.filter(|(on, hold)| **on != lock.meta.uid || hold.is_claim_lost());
            lock.status.entry(&grant.uid).is_some() || restored.any(|(_, hold)| hold.uid == grant.uid)
        })
    }

    fn matters(&self, grant: &Grant) -> bool {
        let claim = self.server.claim(&grant.name).filter(|claim| claim.meta.uid == grant.uid);
        self.has_entry(grant)
            || self.clients.contains_key(&grant.name)
            || self.programs.get(&grant.name).is_some()
            || claim.is_some_and(|claim| !claim.is_over() || claim.status.reason() == reason::LOCK_LOST)
            || self.server.pods().any(|pod| self.may_run_for(pod, grant))
            || self.actor(grant).or_else(|| self.rest(grant)).is_some()
    }
}
