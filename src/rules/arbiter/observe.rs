//! Takes facts and answers in, and notes what they make due.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::{Arbiter, Requests, claims::Fate};
use crate::{
    api::{Claim, Entry, Lock, PodId},
    rules::{Answer, Fact, Now, Request, Target, time::Stopwatch},
};

/// The pause after a request that failed.
const RETRY: Duration = Duration::from_millis(500);
/// How long the watch gets to bring a claim that a live answer has shown.
const WATCH_PATIENCE: Duration = Duration::from_secs(2);

impl Arbiter {
    /// Takes what a watch shows.
    pub fn observe(&mut self, fact: Fact, now: Now) {
        match fact {
            Fact::Lock(lock) => {
                let version = lock.meta.version;
                self.update_lock(|record| record.put(Some(lock), version, now));
            }
            Fact::LockAbsent(version) => self.update_lock(|record| record.put(None, version, now)),
            Fact::Claim(claim) => self.update_claim(claim, now),
            Fact::ClaimDeleted(claim) => self.drop_claim(&claim.meta.uid, Some(Fate::of(&claim))),
            Fact::ClaimUnlisted(uid) => self.drop_claim(&uid, None),
            Fact::Pod(pod) => self.update_pod(&pod.id(), |tracked| tracked.watch(pod)),
            Fact::PodUnlisted(pod) => self.update_pod(&pod, super::TrackedPod::unwatch),
        }
    }

    /// Takes the answer to the request about `target`.
    pub fn answer(&mut self, target: &Target, answer: Answer, now: Now) {
        self.agenda.finish(target);
        let failure = match &answer {
            Answer::Failed(message) => Some(message.clone()),
            _ => None,
        };
        if failure.is_some() {
            self.agenda.cool(target, now.mono + RETRY);
        }
        match (target, answer) {
            (Target::Lock, answer) => {
                let found = if let Answer::Lock(lock) = answer { Some(lock) } else { None };
                let mut conclusive = false;
                self.update_lock(|record| conclusive = record.end_check(failure.map_or(Ok(found), Err), now));
                self.tenure.end_check(conclusive);
            }
            (Target::Key, answer) => self.answer_key(answer, now),
            (Target::Claim(uid), answer) => self.answer_claim(uid, answer, now),
            (Target::Pod(pod), answer) => {
                if answer == Answer::Missing || matches!(&answer, Answer::Pod(other) if other.meta.uid != pod.pod.uid) {
                    self.agenda.cool(target, now.mono + RETRY);
                }
                self.update_pod(pod, |tracked| tracked.answer(pod, answer, now));
            }
            // Only the watch adds claims. An answer could add one whose deletion was already seen.
            (Target::HolderClaim(_), _) => {
                self.agenda.cool(target, now.mono + WATCH_PATIENCE);
                self.filing_trouble = failure;
            }
            (Target::PodClaim(pod), _) => {
                self.agenda.cool(target, now.mono + WATCH_PATIENCE);
                self.update_pod(pod, |tracked| tracked.filing_trouble = failure);
            }
        }
        self.touch(target);
    }

    fn answer_claim(&mut self, uid: &str, answer: Answer, now: Now) {
        match answer {
            Answer::Claim(claim) if claim.meta.uid == uid && self.claims.get(uid).is_some() => {
                self.update_claim(claim, now);
                if self.claims.get(uid).is_some_and(|tracked| tracked.doubted) {
                    self.claims.change(uid, |tracked| tracked.doubted = false);
                }
            }
            Answer::Claim(claim) if claim.meta.uid == uid => {
                self.agenda.cool(&Target::Claim(uid.to_owned()), now.mono + WATCH_PATIENCE);
            }
            // While the API server is away no waiter can renew, so that time is not held against it.
            Answer::Failed(_) => self.claims.change(uid, |tracked| {
                if tracked.claim.is_queued() {
                    tracked.timer = Stopwatch::start(now);
                }
            }),
            _ => self.drop_claim(uid, Some(self.claims.fate(uid).unwrap_or(Fate::Deleted))),
        }
    }

    /// The claims that the lock names and the cache lacks, as UID, namespace and name.
    pub(super) fn unknown_claims(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        let needed = |entry: &&Entry| entry.ended.as_ref().is_none_or(|end| end.awaiting_recovery);
        let entries = self.record.entries().iter().filter(needed);
        let holder_claim = self.record.lock().filter(|lock| lock.status.ended.is_none()).and_then(|lock| {
            let claim = lock.status.holder_claim.as_ref()?;
            Some((claim.uid.as_deref()?, lock.meta.namespace.as_str(), claim.name.as_str()))
        });
        let named = entries.map(|it| (it.uid.as_str(), it.namespace.as_str(), it.claim.as_str())).chain(holder_claim);
        named.filter(|(uid, ..)| self.claims.is_unknown(uid))
    }

    pub(super) fn read_unknown_claims(&mut self, requests: &mut Requests) {
        let reads: Vec<_> = self
            .unknown_claims()
            .map(|(uid, namespace, name)| {
                let read = Request::ReadClaim { namespace: namespace.to_owned(), name: name.to_owned() };
                (Target::Claim(uid.to_owned()), read)
            })
            .collect();
        for (target, read) in reads {
            self.send(target, read, requests);
        }
    }

    fn update_claim(&mut self, claim: Arc<Claim>, now: Now) {
        let uid = claim.meta.uid.clone();
        let milestones = |claim: &Claim| (claim.status.token.is_some(), claim.is_final());
        let before = self.claims.get(&uid).map(|old| milestones(&old.claim));
        self.claims.put(claim, now);
        let Some(tracked) = self.claims.get(&uid) else { return };
        if before != Some(milestones(&tracked.claim)) {
            self.record.uncheck(&uid);
        }
        if let Some(pod) = tracked.pod() {
            self.touch_pod(&pod);
        }
        self.touch_claim(&uid);
    }

    fn drop_claim(&mut self, uid: &str, fate: Option<Fate>) {
        if let Some(tracked) = self.claims.remove(uid) {
            self.due_waiters.remove(&tracked.place);
            if let Some(pod) = tracked.pod() {
                self.touch_pod(&pod);
            }
        }
        self.due_holders.remove(uid);
        self.record.forget(uid);
        self.agenda.set_alarm(&Target::Claim(uid.to_owned()), None);
        // A write under way may be about to name it.
        let may_be_named = self.record.names(uid) || self.agenda.in_flight().any(|target| *target == Target::Lock);
        if let Some(fate) = fate.filter(|_| may_be_named) {
            self.claims.bury(uid, fate);
        }
    }

    fn update_pod(&mut self, id: &PodId, update: impl FnOnce(&mut super::TrackedPod)) {
        update(self.pods.entry(id.clone()).or_default());
        let uids: Vec<String> = self.claims.for_pod(id).map(|claim| claim.uid().to_owned()).collect();
        uids.iter().for_each(|uid| self.touch_claim(uid));
        self.touch_pod(id);
    }

    fn update_lock(&mut self, update: impl FnOnce(&mut super::Record)) {
        let (old, was_troubled) = (self.record.lock().cloned(), self.record.trouble.is_some());
        update(&mut self.record);
        let new = self.record.lock().cloned();
        let (old, new) = (old.as_deref(), new.as_deref());

        fn policy(lock: Option<&Lock>) -> Option<impl PartialEq> {
            lock.map(|lock| (&lock.meta.uid, lock.meta.generation, &lock.fault))
        }
        let mut due: Vec<String> = if policy(old) != policy(new) || was_troubled != self.record.trouble.is_some() {
            self.claim_uids().map(str::to_owned).collect()
        } else {
            self.claims.for_holder().map(|claim| claim.uid().to_owned()).collect()
        };
        let same_lock = old.map(|lock| &lock.meta.uid) == new.map(|lock| &lock.meta.uid);
        for entry in changed_entries(old, new) {
            due.push(entry.uid.clone());
            // Granting it again would start a fight with the operator that knows better.
            let left = same_lock && self.record.entry(&entry.uid).is_none();
            if left && self.claims.get(&entry.uid).is_some_and(|tracked| tracked.claim.is_queued()) {
                self.claims.change(&entry.uid, |tracked| tracked.doubted = true);
            }
            if let Some(pod) = PodId::of(&entry.namespace, entry.pod.as_ref()) {
                self.touch_pod(&pod);
            }
        }
        due.iter().for_each(|uid| self.touch_claim(uid));
        if self.agenda.in_flight().all(|target| *target != Target::Lock) {
            self.claims.forget_gone(|uid| self.record.names(uid));
        }
    }
}

/// The entries that were added, changed or removed.
fn changed_entries<'a>(old: Option<&'a Lock>, new: Option<&'a Lock>) -> Vec<&'a Entry> {
    let entries = |lock: Option<&'a Lock>| lock.into_iter().flat_map(|lock| &lock.status.holders);
    let mut left: BTreeMap<&str, &Entry> = entries(old).map(|entry| (entry.uid.as_str(), entry)).collect();
    let mut changed: Vec<&Entry> =
        entries(new).filter(|entry| left.remove(entry.uid.as_str()) != Some(entry)).collect();
    changed.extend(left.into_values());
    changed
}
