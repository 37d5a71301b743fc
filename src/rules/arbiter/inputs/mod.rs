//! Takes facts and answers into an arbiter's knowledge.

pub mod due;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use super::{
    ahead::GrantsAhead,
    known::{Fate, Knowledge, KnownLock, KnownPod},
    send::{
        Sender,
        failures::{self, FIRST_PAUSE},
    },
};
use crate::{
    api::{Claim, Entry, Lock, PodId},
    rules::{Answer, Fact, Now, Target},
};

/// How long the watch gets to bring a claim that a live answer has shown.
const WATCH_PATIENCE: Duration = Duration::from_secs(2);
/// A deleted lock that is kept for what it remembers looks at its namespace this often.
const BETWEEN_NAMESPACE_READS: Duration = Duration::from_secs(10);

pub struct Inputs<'a> {
    pub known: &'a mut Knowledge,
    pub sender: &'a mut Sender,
    pub ahead: &'a mut GrantsAhead,
    pub now: Now,
}

impl Inputs<'_> {
    pub fn observe(&mut self, fact: Fact) {
        let (now, arrival) = (self.now, self.ahead.note_fact(self.known, &fact));
        match fact {
            Fact::Lock(lock) => {
                let version = lock.meta.version;
                self.change_lock(|known| known.put(Some(lock), version, now));
            }
            Fact::LockAbsent(version) => self.change_lock(|known| known.put(None, version, now)),
            Fact::Claim(claim) | Fact::ClaimListed(claim) => self.put_claim(claim),
            Fact::ClaimDeleted(claim) => self.drop_claim(&claim.meta.uid, Some(Fate::of(&claim)), Some(&claim)),
            Fact::ClaimUnlisted(uid) => self.drop_claim(&uid, None, None),
            Fact::Pod(pod) => self.change_pod(&pod.id(), |known| known.watch(pod, now)),
            Fact::PodUnlisted(pod) => {
                self.change_pod(&pod, KnownPod::unwatch);
                self.sender.schedule.forget_failures(&Target::PodClaim(pod.clone()));
                self.sender.schedule.forget_failures(&Target::Pod(pod));
            }
        }
        arrival.into_iter().for_each(|uid| self.ahead.note_arrival(self.known, uid));
    }

    pub fn answer(&mut self, target: &Target, answer: Answer) {
        self.sender.schedule.finish(target);
        let (answer, after_failure) = failures::count(self.known, &mut self.sender.schedule, target, answer);
        if let Some(pause) = self.take_answer(target, answer).max(after_failure) {
            self.sender.schedule.pause(target, self.now.mono + pause);
        }
        due::target(self.known, self.sender, target);
    }

    pub fn note_outage_over(&mut self) {
        self.sender.schedule.try_all_afresh(self.now.mono);
        let waiters: Vec<String> = self.known.claims.queue().map(|waiter| waiter.uid().to_owned()).collect();
        waiters.iter().for_each(|uid| self.known.claims.change(uid, |claim| claim.forgive_outage(self.now)));
        // A later deadline is no news: the alarm of the earlier one finds it.
        self.known.claims.take_changed();
    }

    /// Gives the pause that the answer asks for.
    fn take_answer(&mut self, target: &Target, answer: Answer) -> Option<Duration> {
        let (known, sender, now) = (&mut *self.known, &mut *self.sender, self.now);
        let failure = if let Answer::Failed(message) = &answer { Some(message.clone()) } else { None };
        match target {
            Target::Lock => {
                sender.lock.note_answer();
                let found = if let Answer::Lock(lock) = answer { Some(lock) } else { None };
                let is_fresh = self.change_lock(|known| known.take_answer(failure.map_or(Ok(found), Err), now));
                self.known.key.note_lock_answer(is_fresh);
            }
            Target::Claim(uid) => return self.answer_claim(uid, answer),
            Target::Key => {
                for (uid, coverage) in known.key.take_answer(answer, &known.settings, now) {
                    known.claims.change(&uid, |claim| claim.covered = Some(coverage));
                }
                known.lock.entries().iter().for_each(|entry| sender.claims.add(known, &entry.uid));
            }
            Target::LoneClaims(uid) if answer == Answer::Missing => self.ahead.note_empty_search(known, uid),
            Target::LoneClaims(_) => return Some(FIRST_PAUSE),
            Target::Pod(pod) => {
                let is_gone =
                    answer == Answer::Missing || matches!(&answer, Answer::Pod(it) if it.meta.uid != pod.pod.uid);
                self.change_pod(pod, |known| known.take_answer(pod, answer, now));
                return is_gone.then_some(FIRST_PAUSE);
            }
            Target::Job(key) => {
                if !known.lifelines.jobs.take_answer(key, answer, now) {
                    sender.schedule.forget_failures(target);
                }
            }
            Target::Offset => known.offset.take_answer(answer).iter().for_each(|uid| sender.claims.add(known, uid)),
            Target::DoneKeys => {
                let key = sender.done_keys.take_write_answer(&mut known.done_keys, answer)?;
                // The next in line needs a new read too, and gets it while the holder's claim is being ended.
                let next = known.claims.in_line().next().and_then(|waiter| waiter.claim().spec.once.as_ref());
                next.into_iter().chain([&key]).for_each(|key| sender.done_keys.want(key, &known.claims));
            }
            Target::DoneKey(key) => {
                let (waiters, recalled) = sender.done_keys.take_read_answer(key, answer)?;
                for uid in waiters {
                    known
                        .claims
                        .change(&uid, |it| it.recalled = it.claim().is_queued().then(|| recalled.clone().into()));
                }
            }
            Target::Sequence(uid) => {
                if let Some(compared) = sender.sequences.take_answer(uid, answer) {
                    known.claims.change(uid, |it| it.compared = it.claim().is_queued().then(|| compared.into()));
                }
                if known.claims.get(uid).is_none() {
                    sender.schedule.forget_failures(target);
                }
            }
            Target::Namespace(uid) => {
                known.namespaces.take_answer(uid, &answer);
                let is_own = known.stored_lock().is_some_and(|lock| lock.meta.uid == *uid);
                return (is_own && failure.is_none()).then_some(BETWEEN_NAMESPACE_READS);
            }
            // Only the watch adds claims. An answer could add one whose deletion was already seen.
            Target::HolderClaim(_) => {
                known.lifelines.holder_failure = failure;
                return Some(WATCH_PATIENCE);
            }
            Target::PodClaim(pod) => {
                self.change_pod(pod, |known| known.filing_failure = failure);
                return Some(WATCH_PATIENCE);
            }
        }
        None
    }

    fn answer_claim(&mut self, uid: &str, answer: Answer) -> Option<Duration> {
        let was_open = self.known.claims.get(uid).map(|it| !it.claim().is_final());
        match answer {
            Answer::Claim(claim) if claim.meta.uid == uid && was_open.is_none() => return Some(WATCH_PATIENCE),
            Answer::Claim(claim) if claim.meta.uid == uid => {
                self.put_claim(claim);
                if self.known.claims.get(uid).is_some_and(|it| it.needs_live_read) {
                    self.known.claims.change(uid, |claim| claim.needs_live_read = false);
                }
            }
            Answer::Failed(_) => {
                self.known.claims.change(uid, |claim| claim.forgive_outage(self.now));
                return None;
            }
            _ => self.drop_claim(uid, Some(self.known.claims.fate_once_missing(uid)), None),
        }
        self.ahead.note_answer(self.known, uid, was_open == Some(true));
        None
    }

    fn put_claim(&mut self, claim: Arc<Claim>) {
        let (known, sender, uid) = (&mut *self.known, &mut *self.sender, claim.meta.uid.clone());
        let old = known.claims.get(&uid);
        // A standby never polls, and would keep the place that the claim leaves.
        old.filter(|old| claim.status.arrival.is_some_and(|it| it != old.place().arrival))
            .inspect(|old| sender.claims.remove(old));
        let old = old.map(|old| Arc::clone(old.claim()));
        known.claims.put(claim, self.now);
        self.ahead.note_claim(known, &uid, old.as_deref());
        let Some(subject) = known.claims.get(&uid) else { return };
        let (claim, surplus) = (subject.claim(), known.refusals.note(subject));
        sender.sequences.note_claim(&uid, Some(subject));
        let milestones = |claim: &Claim| (claim.status.token.is_some(), claim.is_final());
        if old.as_deref().map(milestones) != Some(milestones(claim)) {
            known.lock.note_newer_claim(&uid);
        }
        if let Some(key) = claim.spec.once.as_ref().filter(|_| old.is_none()) {
            sender.done_keys.want(key, &known.claims);
        }
        // The cause of a failure may be long gone, so a new claim gets its own try.
        if old.is_none() && claim.is_queued() && known.lock.failure().is_some() {
            known.lock.note_claim_since_failure(&uid);
            sender.schedule.try_afresh(&Target::Lock, self.now.mono);
        }
        surplus.iter().for_each(|uid| known.claims.change(uid, |claim| claim.is_surplus = true));
    }

    /// `fate` is `None` if the claim is only missing from a list. `last` is the state in which it was deleted.
    fn drop_claim(&mut self, uid: &str, fate: Option<Fate>, last: Option<&Arc<Claim>>) {
        let (known, sender, target) = (&mut *self.known, &mut *self.sender, Target::Claim(uid.to_owned()));
        let dropped = known.claims.remove(uid);
        if let Some(dropped) = &dropped {
            sender.claims.remove(dropped);
            known.refusals.remove(dropped);
            dropped.claim().spec.once.iter().for_each(|key| sender.done_keys.drop_unless_wanted(key, &known.claims));
            self.ahead.note_claim(known, uid, Some(dropped.claim()));
        }
        known.lock.forget_claim(uid);
        sender.sequences.note_claim(uid, None);
        sender.schedule.forget_failures(&Target::Sequence(uid.to_owned()));
        failures::forget(known, &mut sender.schedule, &target);
        sender.schedule.set_alarm(&target, None);
        // A write under way may be about to name it.
        let may_be_named = known.lock.names(uid) || sender.schedule.is_in_flight(&Target::Lock);
        if let Some(fate) = fate.filter(|_| may_be_named) {
            known.claims.mark_gone(uid, fate, last.or(dropped.as_ref().map(|it| it.claim())));
        }
    }

    fn change_pod(&mut self, id: &PodId, change: impl FnOnce(&mut KnownPod)) {
        self.known.lifelines.pods.change(id, &self.known.id, change);
    }

    /// Every change of the lock goes through here.
    fn change_lock<T>(&mut self, change: impl FnOnce(&mut KnownLock) -> T) -> T {
        let (known, sender) = (&mut *self.known, &mut *self.sender);
        let (old, was_failing) = (known.lock.get().cloned(), known.lock.failure().is_some());
        let result = change(&mut known.lock);
        let new = known.lock.get().cloned();
        let (old, new) = (old.as_deref(), new.as_deref());
        let (changed, is_same_lock) =
            (changed_entries(old, new), old.map(|it| &it.meta.uid) == new.map(|it| &it.meta.uid));
        known.key.note_lock(old, new, self.now);
        known.lifelines.note_lock(old, new);
        self.ahead.note_lock(known, is_same_lock, &changed);
        stored_keys(new).difference(&stored_keys(old)).for_each(|(key, _)| sender.done_keys.want(key, &known.claims));
        // Granting it again would start a fight with the operator that knows better.
        for left in changed.iter().filter(|entry| is_same_lock && known.lock.entry(&entry.uid).is_none()) {
            known.claims.change(&left.uid, |claim| claim.needs_live_read = claim.claim().is_queued());
        }
        if !sender.schedule.is_in_flight(&Target::Lock) {
            known.claims.retain_gone(|uid| known.lock.names(uid));
        }
        due::after_lock(known, sender, old, &changed, was_failing != known.lock.failure().is_some());
        result
    }
}

/// Each with the UID of the claim that did it.
fn stored_keys(lock: Option<&Lock>) -> BTreeSet<(&str, &str)> {
    let stored = lock.into_iter().flat_map(|lock| &lock.status.done).filter(|done| done.stored);
    stored.map(|done| (done.key.as_str(), done.uid.as_str())).collect()
}

/// The entries that were added or removed, and both versions of those that changed.
fn changed_entries<'a>(old: Option<&'a Lock>, new: Option<&'a Lock>) -> Vec<&'a Entry> {
    let entries = |lock: Option<&'a Lock>| lock.into_iter().flat_map(|lock| &lock.status.holders);
    let mut left: BTreeMap<&str, &Entry> = entries(old).map(|entry| (entry.uid.as_str(), entry)).collect();
    let mut changed = Vec::new();
    for entry in entries(new) {
        match left.remove(entry.uid.as_str()) {
            Some(before) if before == entry => {}
            before => changed.extend(before.into_iter().chain([entry])),
        }
    }
    changed.extend(left.into_values());
    changed
}
