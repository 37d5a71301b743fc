//! Keeps its own record of each grant, and checks every change on the server against it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::SignedDuration;

use super::{World, ahead::Ahead, deeds::STRANGERS, deploys::Deploys, jobs::JobPromise, once::Successes};
use crate::{
    api::{
        Claim, ClaimPhase, Condition, Entry, Lock, Mode, ObjectRef, Origin, Recovery, Span, Ttl, WAITER_TTL, reason,
    },
    modelled::at,
    rules::{Fact, Request},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Promise {
    /// Those who may act never exceed the lock, and each has an entry and its own slot and item.
    Exclusion,
    /// With a backend, the key outlives their time, and a key that someone else uses is never deleted.
    Key,
    /// Tokens rise, and each holder has that of its grant.
    Fencing,
    /// No grant passes a waiter that could ever fit.
    Order,
    /// Work with a key does not run again once it has succeeded, and is not skipped before.
    Once,
    /// No older claim of a group is granted after a newer one, and no lower number after a higher.
    Newest,
    /// Nothing new but an override is granted while any freeze stands, and once that is confirmed no earlier grant arrives.
    Freeze,
    /// No claim is ended without cause.
    Cause,
    /// No program deletes a claim whose work was cut short by time, or that ended uncleanly.
    Unfinished,
    /// A program that ended before it took up a grant keeps the lock for 30 s at most, and needs no person.
    Stranded,
    /// Once the faults stop, every live waiter is served.
    Progress,
    /// Then the requests stop too, and nothing is left.
    Quiet,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Breach {
    pub promise: Promise,
    pub detail: String,
}

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Judge {
    pub first_breach: Option<Breach>,
    pub(crate) grants: Vec<Grant>,
    pub(crate) last_eviction: Option<Duration>,
    /// Whether a lock was removed by force, which can leave a key that no object names.
    pub(crate) lock_was_forced: bool,
    pub(crate) successes: Successes,
    pub(crate) deploys: Deploys,
    /// By a Job's UID, the most Pods that it has had active at once. Its parallelism is at least that.
    pub(crate) parallelism: BTreeMap<String, usize>,
    /// The claim names of the programs that ended before they took up a grant.
    pub(crate) given_up: BTreeSet<String>,
    pub(crate) last_token: u64,
    pub(crate) ahead: Ahead,
}

/// The terms come from the claim's spec, not from what the operator wrote.
#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) struct Grant {
    pub name: String,
    pub uid: String,
    pub origin: Origin,
    /// The Pod that holds alone.
    pub pod: Option<ObjectRef>,
    pub job: Option<JobPromise>,
    /// Equal for a claim and its re-entries.
    pub hold: String,
    pub mode: Mode,
    pub permits: u32,
    /// The lock's permits at the grant.
    pub limit: u32,
    pub token: u64,
    pub slot: u32,
    pub item: Option<String>,
    pub at: Duration,
    pub min_hold: Duration,
    /// How long the permit rests after an expiry. `None` is until the claim is deleted.
    pub recovery: Option<Duration>,
    /// Set once the claim was Held, and someone could act on that.
    pub ttl: Option<Ttl>,
    /// Whether someone who does not renew was told that it holds, and has not let go.
    pub relied_on: bool,
    pub expired: Option<Duration>,
    /// Whether its claim went with its namespace or in a restore, which recovers nothing.
    pub outlives_claim: bool,
    /// Whether force was used on it, which voids the promises.
    pub forced: bool,
    pub saw_eviction: bool,
    /// Whether it was granted ahead, with no backend. If a lock brings one, the key counts from its first confirmation.
    pub has_no_key: bool,
}

impl Judge {
    pub fn breach(&mut self, promise: Promise, detail: String) {
        self.first_breach.get_or_insert(Breach { promise, detail });
    }

    pub(crate) fn let_go(&mut self, which: impl Fn(&Grant) -> bool) {
        self.grants.iter_mut().filter(|grant| which(grant)).for_each(|grant| grant.relied_on = false);
    }

    pub(crate) fn excuse(&mut self, which: impl Fn(&Grant) -> bool) {
        self.grants.iter_mut().filter(|grant| which(grant)).for_each(|grant| grant.forced = true);
    }

    pub(crate) fn note_eviction(&mut self, now: Duration) {
        self.last_eviction = Some(now);
        self.grants.iter_mut().for_each(|grant| grant.saw_eviction = true);
    }

    /// Whether this hold must end soon, with no help from a person.
    pub(crate) fn must_free_itself(&self, entry: &Entry) -> bool {
        self.given_up.contains(&entry.claim)
    }

    fn grant(&mut self, uid: &str) -> Option<&mut Grant> {
        self.grants.iter_mut().find(|grant| grant.uid == uid)
    }
}

impl World {
    /// Records the entries that a write has added to the lock. `skew` is that of the writer's clock.
    pub(crate) fn judge_grants(&mut self, before: Option<&Lock>, skew: SignedDuration) {
        let Some((before, lock)) = before.zip(self.server.lock().cloned()) else { return };
        let last_token = self.judge.last_token;
        self.note_successor(before, &lock);
        // Or the operator's own check would hide a wrong rule from this judge.
        if let Some(ready) = lock.status.ready().filter(|_| lock.status.is_halted()) {
            self.judge.breach(Promise::Exclusion, ready.message.clone());
        }
        for entry in lock.status.holders.iter().filter(|entry| before.status.entry(&entry.uid).is_none()) {
            if self.judge.ahead.is_caught_up_by(entry) {
                self.judge_catching_up(entry);
                continue;
            }
            if self.judge.is_restored(entry) {
                continue;
            }
            if entry.reenters.is_none() && entry.token <= last_token {
                self.judge
                    .breach(Promise::Fencing, format!("{} got token {} after {last_token}", entry.uid, entry.token));
            }
            self.judge_new_entry(before, entry, skew);
            self.judge.last_token = self.judge.last_token.max(entry.token);
            // A stale cache may grant a claim that has ended. Nobody can act on that.
            if let Some(claim) = self.server.claim(&entry.claim).filter(|it| it.meta.uid == entry.uid && it.is_queued())
            {
                let grant = self.new_grant(claim, entry, &lock, skew);
                if entry.reenters.is_none() && !may_have(claim, entry.item.as_deref(), &lock) {
                    self.judge.breach(Promise::Exclusion, format!("{} is granted {:?}", entry.uid, entry.item));
                }
                self.judge.grants.retain(|old| old.uid != grant.uid || old.forced);
                self.judge.grants.push(grant);
            }
        }
    }

    pub(crate) fn new_grant(&self, claim: &Claim, entry: &Entry, lock: &Lock, skew: SignedDuration) -> Grant {
        let spec = &claim.spec;
        let most = lock.spec.max_hold.as_ref().map_or(Duration::MAX, Span::get);
        let manual = lock.spec.recovery == Recovery::Manual || spec.recovery == Some(Recovery::Manual);
        let pod = spec.pod.clone().filter(|_| spec.job.is_none());
        let own = Grant {
            name: claim.meta.name.clone(),
            uid: claim.meta.uid.clone(),
            origin: claim.origin,
            hold: pod.as_ref().map_or(&claim.meta.uid, |pod| &pod.uid).clone(),
            pod,
            job: spec.job.clone().map(JobPromise::new),
            mode: spec.mode,
            permits: spec.permits,
            limit: lock.spec.permits,
            token: entry.token,
            slot: entry.slot,
            item: entry.item.clone(),
            at: (entry.acquired_at - skew).duration_since(at(0).wall).unsigned_abs().min(self.now),
            min_hold: spec.min_hold.as_ref().map_or(Duration::ZERO, Span::get).min(most),
            recovery: (!manual).then(|| lock.spec.recovery_delay.get()),
            ttl: None,
            relied_on: false,
            expired: None,
            outlives_claim: false,
            forced: self.judge.grants.iter().any(|old| old.uid == claim.meta.uid && old.forced),
            saw_eviction: false,
            has_no_key: false,
        };
        let parent = self.judge.grants.iter().rfind(|old| match &spec.reenters {
            Some(parent) => old.uid == parent.uid,
            None => old.hold == own.hold && old.token == own.token,
        });
        let Some(Grant { hold, mode, permits, limit, token, slot, item, at, .. }) = parent.cloned() else { return own };
        Grant { hold, mode, permits, limit, token, slot, item, at, ..own }
    }

    /// Whether a stranger, another cluster or another lock of this one is using this value of the key.
    pub(crate) fn is_anothers_value(&self, value: &str) -> bool {
        STRANGERS.contains(&value) || self.server.neighbours_value() == Some(value)
    }

    pub(crate) fn judge_release_of_key(&mut self, request: &Request) {
        if let Request::ReleaseKey(key) = request
            && self.is_anothers_value(&key.value)
        {
            self.judge.breach(Promise::Key, format!("{} is deleted, and is not this lock's", key.value));
        }
    }

    pub(crate) fn judge_change(&mut self, fact: &Fact) {
        self.judge_ahead(fact);
        self.judge_once(fact);
        self.judge_deploys(fact);
        self.follow_jobs(fact);
        self.judge_parallelism(fact);
        match fact {
            Fact::Claim(claim) => self.judge_claim(claim),
            Fact::Lock(lock) => self.note_short_way(lock),
            _ => {}
        }
        if self.server.lock().is_some_and(|lock| lock.meta.deleting) {
            self.clients.values_mut().for_each(|client| client.met_deletion = true);
        }
    }

    /// `kubectl wait --for=condition=Acquired` on the lock returns.
    fn note_short_way(&mut self, lock: &Lock) {
        let status = &lock.status;
        let acquired = Condition::find(&status.conditions, Condition::ACQUIRED).is_some_and(Condition::holds);
        if acquired && status.observed_generation == Some(lock.meta.generation) {
            let record = status.holder_claim.as_ref().filter(|it| Some(&it.holder) == lock.spec.holder.as_ref());
            match record.and_then(|record| self.judge.grant(record.uid.as_ref()?)) {
                Some(grant) => grant.relied_on = true,
                None => self.judge.breach(Promise::Exclusion, format!("{:?} was not granted", lock.spec.holder)),
            }
        }
    }

    fn judge_claim(&mut self, claim: &Claim) {
        let (uid, status, now) = (&claim.meta.uid, &claim.status, self.now);
        let forced = self.judge.grants.iter().any(|grant| grant.uid == *uid && grant.forced);
        if status.phase == Some(ClaimPhase::Held) && !forced {
            match self.judge.grant(uid) {
                Some(grant)
                    if (status.token, status.slot, &status.item)
                        == (Some(grant.token), Some(grant.slot), &grant.item) =>
                {
                    if !claim.awaits_acknowledgement() {
                        grant.ttl.clone_from(&status.ttl);
                    }
                    let is_script = claim.origin == Origin::User && claim.spec.renew_time.is_none();
                    grant.relied_on |= is_script && claim.spec.abandon.is_none() && !claim.spec.done;
                }
                _ => self
                    .judge
                    .breach(Promise::Fencing, format!("{uid} is Held with a token or an item that it was not granted")),
            }
        }
        if (status.phase == Some(ClaimPhase::Expired) || claim.spec.abandon.is_some())
            && let Some(grant) = self.judge.grant(uid).filter(|grant| grant.ttl.is_some())
        {
            grant.expired.get_or_insert(now);
        }

        let client = self.clients.get(&claim.meta.name).filter(|client| client.uid == *uid);
        let had_cause = match status.reason() {
            reason::LOCK_LOST => forced,
            reason::NOT_ACKNOWLEDGED => self.judge.grants.iter().all(|grant| grant.uid != *uid || grant.ttl.is_none()),
            reason::ABANDONED => claim.spec.abandon.is_some(),
            reason::LOCK_DELETED => client.is_none_or(|client| client.met_deletion),
            reason::WAITER_EXPIRED => client.is_none_or(|client| {
                let ttl = status.ttl.as_ref().and_then(Ttl::get).map_or(WAITER_TTL, |ttl| ttl.min(WAITER_TTL));
                client.renewed + ttl <= now
            }),
            _ => true,
        };
        if !had_cause {
            self.judge.breach(Promise::Cause, format!("{uid} got {} without cause", status.reason()));
        }
    }
}

/// Whether the lock may give this claim that item, or with `None` a plain permit.
pub(crate) fn may_have(claim: &Claim, item: Option<&str>, lock: &Lock) -> bool {
    let spec = &claim.spec;
    let Some(items) = &lock.spec.items else { return item.is_none() && spec.item.is_none() };
    let is_offered = items.iter().any(|it| Some(&*it.name) == item && it.disabled.is_none());
    let takes_one = spec.mode == Mode::Exclusive && spec.permits == 1 && spec.once.is_none();
    is_offered && takes_one && spec.item.as_deref().is_none_or(|wanted| Some(wanted) == item)
}
