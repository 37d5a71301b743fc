//! Takes facts and answers into an arbiter's knowledge, and notes what they make due.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use super::{
    admission::is_outsider,
    backoff::{self, FIRST_PAUSE, LONGEST_AFTER_REFUSAL, LONGEST_AFTER_SILENCE},
    due_claims::DueClaims,
    knowledge::Knowledge,
    known_claim::KnownClaim,
    known_claims::Fate,
    known_lock::KnownLock,
    known_namespaces::BETWEEN_READS,
    known_offset,
    lifeline::{
        gate::Gate,
        kind::{Lifeline, recorded_pods},
        known_pod::KnownPod,
    },
    schedule::Schedule,
};
use crate::{
    api::{Claim, Entry, Lock, PodId},
    rules::{Answer, Fact, Now, Target, settings::Why},
};

/// After this many failures in a row, the lock says that a claim cannot be written.
const FAILURES_REPORTED: u32 = 3;
/// How long the watch gets to bring a claim that a live answer has shown.
const WATCH_PATIENCE: Duration = Duration::from_secs(2);

/// The parts of an arbiter that news can change.
pub struct Inputs<'a> {
    pub known: &'a mut Knowledge,
    pub due: &'a mut DueClaims,
    pub schedule: &'a mut Schedule,
    pub now: Now,
}

impl Inputs<'_> {
    pub fn observe(&mut self, fact: Fact) {
        let now = self.now;
        match fact {
            Fact::Lock(lock) => {
                let version = lock.meta.version;
                self.change_lock(|known| known.put(Some(lock), version, now));
            }
            Fact::LockAbsent(version) => self.change_lock(|known| known.put(None, version, now)),
            Fact::Claim(claim) => {
                let (uid, claims) = (claim.meta.uid.clone(), &self.known.claims);
                let is_alone = claims.have_all_ended() && claims.is_unknown(&uid) && self.known.lock.get().is_none();
                self.see_claim(claim);
                if is_alone {
                    let offset = known_offset::offset(self.known);
                    self.known.claims.change(&uid, |claim| claim.set_arrived_alone(offset));
                }
            }
            Fact::ClaimListed(claim) => self.see_claim(claim),
            Fact::ClaimDeleted(claim) => {
                self.known.claims.note_watched_end(&claim.meta.uid);
                self.drop_claim(&claim.meta.uid, Some(Fate::of(&claim)), Some(&claim));
            }
            Fact::ClaimUnlisted(uid) => {
                self.known.claims.note_watched_end(&uid);
                self.drop_claim(&uid, None, None);
            }
            Fact::Pod(pod) => self.change_pod(&pod.id(), |known| known.watch(pod, now)),
            Fact::PodUnlisted(pod) => {
                self.change_pod(&pod, KnownPod::unwatch);
                self.schedule.forget_failures(&Target::PodClaim(pod.clone()));
                self.schedule.forget_failures(&Target::Pod(pod));
            }
        }
    }

    pub fn answer(&mut self, target: &Target, answer: Answer) {
        let now = self.now;
        self.schedule.finish(target);
        let (answer, pause) = self.back_off(target, answer);
        let failure = if let Answer::Failed(message) = &answer { Some(message.clone()) } else { None };
        if let Some(pause) = pause {
            self.schedule.pause(target, now.mono + pause);
        }
        match target {
            Target::Lock => {
                let found = if let Answer::Lock(lock) = answer { Some(lock) } else { None };
                let is_fresh = self.change_lock(|known| known.take_answer(failure.map_or(Ok(found), Err), now));
                self.known.key.note_lock_answer(is_fresh);
            }
            Target::Key => self.answer_key(answer),
            Target::Claim(uid) => {
                let is_open = |known: &Knowledge| known.claims.get(uid).is_some_and(|it| !it.claim().is_final());
                let was_open = is_open(self.known);
                self.answer_claim(uid, answer);
                if was_open && !is_open(self.known) {
                    self.known.claims.note_answered_end(uid);
                }
            }
            Target::LoneClaims(lock_uid) => match answer {
                Answer::Missing => self.known.lock.note_no_lone_claim(lock_uid),
                _ => self.schedule.pause(target, now.mono + pause.unwrap_or(FIRST_PAUSE)),
            },
            Target::Pod(pod) => {
                if answer == Answer::Missing || matches!(&answer, Answer::Pod(other) if other.meta.uid != pod.pod.uid) {
                    self.schedule.pause(target, now.mono + FIRST_PAUSE);
                }
                self.change_pod(pod, |known| known.take_answer(pod, answer, now));
            }
            Target::Job(key) => {
                if !self.known.lifelines.jobs.take_answer(key, answer, now) {
                    self.schedule.forget_failures(target);
                }
            }
            Target::Offset => {
                self.known.offset.take_answer(answer).iter().for_each(|uid| self.due.add(self.known, uid))
            }
            Target::DoneKeys => {
                if let Some(key) = self.known.keys.take_write_answer(answer) {
                    self.note_stored(&key);
                }
            }
            Target::DoneKey(key) => self.answer_done_key(key, answer),
            Target::Sequence(uid) => {
                if let Some(compared) = self.known.sequences.take_answer(uid, answer) {
                    self.known.claims.change(uid, |waiter| waiter.compare(compared));
                    self.mark_due_with_its_group(uid);
                }
                if self.known.claims.get(uid).is_none() {
                    self.schedule.forget_failures(target);
                }
            }
            Target::Namespace(uid) => {
                self.known.namespaces.take_answer(uid, &answer);
                if self.known.stored_lock().is_some_and(|lock| lock.meta.uid == *uid) && pause.is_none() {
                    self.schedule.pause(target, now.mono + BETWEEN_READS);
                }
            }
            // Only the watch adds claims. An answer could add one whose deletion was already seen.
            Target::HolderClaim(_) => {
                self.schedule.pause(target, now.mono + pause.unwrap_or_default().max(WATCH_PATIENCE));
                self.known.lifelines.holder.note_filing(failure);
            }
            Target::PodClaim(pod) => {
                self.schedule.pause(target, now.mono + pause.unwrap_or_default().max(WATCH_PATIENCE));
                self.change_pod(pod, |known| known.note_filing(failure));
            }
        }
        self.mark_due(target);
    }

    pub fn take_verdict(&mut self, uid: &str, why: Why) {
        self.known.claims.change(uid, |waiter| waiter.set_verdict(why));
        self.due.add(self.known, uid);
    }

    pub fn note_outage_over(&mut self) {
        let now = self.now;
        self.schedule.try_all_afresh(now.mono);
        let waiters: Vec<String> = self.known.claims.queue().map(|waiter| waiter.uid().to_owned()).collect();
        waiters.iter().for_each(|uid| self.known.claims.change(uid, |claim| claim.forgive_outage(now)));
    }

    /// Counts a failure, and gives the pause that it causes. From here on, a refusal is like any other failure.
    fn back_off(&mut self, target: &Target, answer: Answer) -> (Answer, Option<Duration>) {
        let (error, longest) = match answer {
            Answer::Refused(error) => (error, LONGEST_AFTER_REFUSAL),
            Answer::Failed(error) => (error, LONGEST_AFTER_SILENCE),
            answer => {
                self.forget_failures(target);
                return (answer, None);
            }
        };
        let failures = self.schedule.count_failure(target);
        self.set_failing(target, true);
        if let Target::Claim(uid) = target
            && failures >= FAILURES_REPORTED
            && self.known.claims.get(uid).is_some_and(|it| !is_outsider(self.known, it.claim()))
        {
            self.known.failing_claim.get_or_insert_with(|| Box::new((uid.clone(), error.clone())));
        }
        // A holder's time runs out unless its key is extended, which may need an answer about the lock first.
        let has_key_to_keep = self
            .known
            .stored_lock()
            .is_some_and(|lock| lock.status.backend_key.is_some() && !lock.status.holders.is_empty());
        let pause = match target {
            Target::Key | Target::Lock if has_key_to_keep && longest == LONGEST_AFTER_SILENCE => FIRST_PAUSE,
            _ => backoff::pause(&self.known.id, target, failures, longest),
        };
        (Answer::Failed(error), Some(pause))
    }

    fn set_failing(&mut self, target: &Target, failing: bool) {
        if let Target::Claim(uid) = target
            && self.known.claims.get(uid).is_some_and(|claim| claim.is_failing() != failing)
        {
            self.known.claims.change(uid, |claim| claim.set_failing(failing));
        }
    }

    pub fn forget_failures(&mut self, target: &Target) {
        self.set_failing(target, false);
        self.schedule.forget_failures(target);
        self.known.failing_claim.take_if(|failing| matches!(target, Target::Claim(uid) if *uid == failing.0));
    }

    /// Has the next poll look at the target. All but claims and Pods get a look at every poll.
    pub fn mark_due(&mut self, target: &Target) {
        match target {
            Target::Claim(uid) => self.due.add(self.known, uid),
            Target::Pod(pod) | Target::PodClaim(pod) => self.mark_lifeline_due(Lifeline::Pod(pod.clone())),
            _ => {}
        }
    }

    fn mark_lifeline_due(&mut self, lifeline: Lifeline) {
        let Knowledge { id, lock, claims, lifelines, .. } = &mut *self.known;
        match lifeline {
            Lifeline::Pod(pod) => {
                if let Some(job) = lifelines.pods.mark_due(&pod, Gate { id, lock, claims }, self.schedule) {
                    self.mark_claims_due(Lifeline::Job(job));
                }
            }
            Lifeline::Job(key) => lifelines.pods.mark_job_due(&key),
            Lifeline::Renewals | Lifeline::Holder => {}
        }
    }

    fn mark_claims_due(&mut self, lifeline: Lifeline) {
        self.known.claims.note_lifeline_change(lifeline.clone());
        self.known.claims.living_by(lifeline).for_each(|claim| self.due.add(self.known, claim.uid()));
    }

    fn answer_key(&mut self, answer: Answer) {
        for (uid, coverage) in self.known.key.take_answer(answer, &self.known.settings, self.now) {
            self.known.claims.change(&uid, |claim| claim.cover(coverage));
        }
        self.known.lock.entries().iter().for_each(|entry| self.due.add(self.known, &entry.uid));
    }

    /// The next in line needs a new read too, and gets it while the holder's claim is being ended.
    fn note_stored(&mut self, key: &str) {
        let Knowledge { claims, keys, .. } = &mut *self.known;
        keys.want(key, claims);
        let next = claims.in_line().next().and_then(|waiter| waiter.claim().spec.once.as_deref());
        next.into_iter().for_each(|key| keys.want(key, claims));
    }

    fn answer_done_key(&mut self, key: &str, answer: Answer) {
        let Some((waiters, recalled)) = self.known.keys.take_read_answer(key, answer) else { return };
        for uid in waiters {
            self.known.claims.change(&uid, |waiter| waiter.recall(recalled.clone()));
            self.mark_due_with_its_group(&uid);
        }
    }

    fn mark_due_with_its_group(&mut self, uid: &str) {
        let claims = &self.known.claims;
        claims
            .get(uid)
            .into_iter()
            .flat_map(|it| claims.groups().neighbours(it))
            .for_each(|it| self.due.add(self.known, it));
        self.due.add(self.known, uid);
    }

    fn answer_claim(&mut self, uid: &str, answer: Answer) {
        let now = self.now;
        match answer {
            Answer::Claim(claim) if claim.meta.uid == uid && self.known.claims.get(uid).is_some() => {
                self.put_claim(claim);
                if self.known.claims.get(uid).is_some_and(KnownClaim::awaits_live_answer) {
                    self.known.claims.change(uid, KnownClaim::note_live_answer);
                }
            }
            Answer::Claim(claim) if claim.meta.uid == uid => {
                self.schedule.pause(&Target::Claim(uid.to_owned()), now.mono + WATCH_PATIENCE);
            }
            Answer::Failed(_) => self.known.claims.change(uid, |claim| claim.forgive_outage(now)),
            _ => self.drop_claim(uid, Some(self.known.claims.fate_once_missing(uid)), None),
        }
    }

    fn see_claim(&mut self, claim: Arc<Claim>) {
        if claim.is_final() {
            self.known.claims.note_watched_end(&claim.meta.uid);
        }
        self.put_claim(claim);
    }

    /// Notes that the lock and the claim agree on a grant, if they do.
    fn match_entry(&mut self, uid: &str) {
        let Knowledge { lock, claims, .. } = &mut *self.known;
        let Some(holder) = claims.get(uid).filter(|it| it.claim().status.token.is_some() && !it.was_listed()) else {
            return;
        };
        let status = &holder.claim().status;
        match lock.entry(uid).map(|entry| entry.token) == status.token {
            true if status.granted_ahead => claims.change(uid, KnownClaim::set_listed),
            true => lock.note_served(),
            false => {}
        }
    }

    fn put_claim(&mut self, claim: Arc<Claim>) {
        let uid = claim.meta.uid.clone();
        let milestones = |claim: &Claim| (claim.status.token.is_some(), claim.is_final());
        let before = self.known.claims.get(&uid).map(|old| milestones(old.claim()));
        self.known.claims.put(claim, self.now);
        self.match_entry(&uid);
        let Some(subject) = self.known.claims.get(&uid) else { return };
        let (claim, surplus) = (subject.claim(), self.known.refusals.note(subject));
        let lifelines = Lifeline::bearing_on(claim);
        self.known.sequences.note_claim(subject);
        if before != Some(milestones(claim)) {
            self.known.lock.note_newer_claim(&uid);
        }
        if let Some(key) = claim.spec.once.as_ref().filter(|_| before.is_none()) {
            self.known.keys.want(key, &self.known.claims);
        }
        // The cause of a failure may be long gone, so a new claim gets its own try.
        if before.is_none() && claim.is_queued() && self.known.lock.failure().is_some() {
            self.known.lock.note_claim_since_failure(&uid);
            self.schedule.try_afresh(&Target::Lock, self.now.mono);
        }
        if let Some(surplus) = surplus {
            self.known.claims.change(&surplus, KnownClaim::set_surplus);
            self.due.add(self.known, &surplus);
        }
        lifelines.for_each(|lifeline| self.mark_lifeline_due(lifeline));
        self.mark_due_with_its_group(&uid);
    }

    /// `fate` is `None` if the claim is only missing from a list. `last` is the state in which it was deleted.
    fn drop_claim(&mut self, uid: &str, fate: Option<Fate>, last: Option<&Arc<Claim>>) {
        let dropped = self.known.claims.remove(uid);
        if let Some(dropped) = &dropped {
            self.due.remove(dropped);
            self.known.refusals.remove(dropped);
            dropped
                .claim()
                .spec
                .once
                .iter()
                .for_each(|key| self.known.keys.drop_unless_wanted(key, &self.known.claims));
            Lifeline::bearing_on(dropped.claim()).for_each(|lifeline| self.mark_lifeline_due(lifeline));
        }
        self.known.lock.forget_claim(uid);
        self.known.sequences.forget(uid);
        self.schedule.forget_failures(&Target::Sequence(uid.to_owned()));
        let target = Target::Claim(uid.to_owned());
        self.forget_failures(&target);
        self.schedule.set_alarm(&target, None);
        // A write under way may be about to name it.
        let may_be_named = self.known.lock.names(uid) || self.schedule.is_in_flight(&Target::Lock);
        if let Some(fate) = fate.filter(|_| may_be_named) {
            self.known.claims.mark_gone(uid, fate, last.or(dropped.as_ref().map(|it| it.claim())));
        }
    }

    fn change_pod(&mut self, id: &PodId, change: impl FnOnce(&mut KnownPod)) {
        let jobs = self.known.lifelines.pods.change(id, &self.known.id, change);
        jobs.into_iter().flatten().for_each(|job| self.mark_claims_due(Lifeline::Job(job)));
        self.mark_claims_due(Lifeline::Pod(id.clone()));
        self.mark_lifeline_due(Lifeline::Pod(id.clone()));
    }

    fn change_lock<T>(&mut self, change: impl FnOnce(&mut KnownLock) -> T) -> T {
        let (old, was_failing) = (self.known.lock.get().cloned(), self.known.lock.failure().is_some());
        let result = change(&mut self.known.lock);
        let new = self.known.lock.get().cloned();
        let (old, new) = (old.as_deref(), new.as_deref());
        self.known.key.note_lock(old, new, self.now);
        self.known.lifelines.holder.note_lock(old, new);

        fn policy(lock: Option<&Lock>) -> Option<impl PartialEq> {
            lock.map(|Lock { meta, fault, status, overrides, .. }| {
                (&meta.uid, meta.generation, fault, status.frozen().is_some(), &status.freezes_over, overrides)
            })
        }
        if policy(old) != policy(new) || was_failing != self.known.lock.failure().is_some() {
            self.known.claims.note_policy_change();
            self.known.claims.all().for_each(|claim| self.due.add(self.known, claim.uid()));
        } else {
            self.mark_claims_due(Lifeline::Holder);
        }
        if old.map(|lock| &lock.broken) != new.map(|lock| &lock.broken) {
            new.iter().flat_map(|lock| &lock.broken).for_each(|uid| self.due.add(self.known, uid));
        }
        stored_keys(new)
            .difference(&stored_keys(old))
            .for_each(|(key, _)| self.known.keys.want(key, &self.known.claims));
        let is_same_lock = old.map(|lock| &lock.meta.uid) == new.map(|lock| &lock.meta.uid);
        for entry in changed_entries(old, new) {
            // Granting it again would start a fight with the operator that knows better.
            if is_same_lock && self.known.lock.entry(&entry.uid).is_none() {
                self.known.claims.change(&entry.uid, |claim| claim.set_needs_live_read(true));
            }
            self.match_entry(&entry.uid);
            self.due.add(self.known, &entry.uid);
            if let Some(lifeline) = Lifeline::outliving_claim(entry) {
                self.mark_claims_due(lifeline.clone());
                self.mark_lifeline_due(lifeline);
            }
            recorded_pods(entry).for_each(|pod| self.mark_lifeline_due(Lifeline::Pod(pod)));
        }
        if !self.schedule.is_in_flight(&Target::Lock) {
            self.known.claims.retain_gone(|uid| self.known.lock.names(uid));
        }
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
