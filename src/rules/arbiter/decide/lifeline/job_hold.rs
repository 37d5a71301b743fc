//! A Job's hold: which Pods it records, and when it closes.
//!
//! Recording a Pod and closing the hold are both swaps of the lock, so no Pod starts under a hold that has ended.

use crate::{
    api::{
        Claim, ClaimPhase, Entry, JobHold, JobPod, JobState, Lock, MAX_JOB_PODS, ObjectRef, Outcome, Pod, PodId, text,
    },
    rules::{
        JobKey, Now,
        arbiter::{
            decide::terms,
            known::{Ending, Knowledge, KnownPod, Pods, Stage, Turn, turn},
        },
    },
};

/// The longest name that a Job's controller gives a Pod. A longer one takes the room of several.
pub const NAME_BYTES: usize = 63;

/// How many more Pods the lock has room for.
pub fn room(entries: &[Entry]) -> usize {
    let pods = entries.iter().filter_map(|entry| entry.job.as_ref()).flat_map(|job| job.pods.values());
    MAX_JOB_PODS.saturating_sub(pods.map(|pod| places(&pod.name)).sum())
}

/// A hold with no Pod always has room for one. The Pods that fill the lock may wait for another that its Job holds.
pub fn has_room(job: &JobHold, room: usize, pod_name: &str) -> bool {
    places(pod_name) <= room.max(job.pods.is_empty().into())
}

fn places(pod_name: &str) -> usize {
    pod_name.len().div_ceil(NAME_BYTES)
}

/// How the hold ended, once it is closed and has no Pod.
pub fn ending(job: &JobHold) -> Option<Ending> {
    let closed = job.closed.as_ref().filter(|_| job.pods.is_empty())?;
    let ending = Ending::with_reason(closed).unwrap_or(Ending::GivenBack);
    Some(if job.vanished.is_some() { Ending::PodVanished } else { ending })
}

/// Whether any Pod still waits for the claim. An empty cache proves nothing, so the first Pod must be seen to have left.
pub fn is_wanted(known: &Knowledge, key: &JobKey, claim: &Claim) -> Option<bool> {
    let (pods, id) = (&known.lifelines.pods, &known.id);
    let waits = |pod: &Pod| is_first(pod, Some(claim)) || Turn::of(pod, id).is_some_and(|it| it.stage != Stage::Later);
    if pods.gated_of_job(key).any(|(_, pod)| waits(pod)) {
        return Some(true);
    }
    let first = pods.get(&PodId::of(&key.namespace, claim.spec.pod.as_ref())?)?;
    (first.outcome().is_some() || first.last().is_some()).then_some(false)
}

/// The Pod for which the claim was filed has come as far as this lock, whatever version of it is at hand.
fn is_first(pod: &Pod, claim: Option<&Claim>) -> bool {
    claim.and_then(|claim| claim.spec.pod.as_ref()).is_some_and(|first| first.uid == pod.meta.uid)
}

/// Goes through the live holds of one plan, which share the lock's room for Pods.
pub struct JobHolds(usize);

impl JobHolds {
    pub fn of(lock: &Lock) -> Self {
        Self(room(&lock.status.holders))
    }

    /// Brings the entry up to date, if it is a Job's. Says whether its hold may end in this plan.
    pub fn update(&mut self, known: &Knowledge, entry: &mut Entry, is_revoked: bool, now: Now) -> bool {
        // A Job with no Pod and no claim would otherwise lose its hold with no sign of the revocation.
        let is_cut_short = is_revoked && entry.job.as_ref().is_some_and(|job| job.closed.is_none());
        update(known, entry, is_revoked, &mut self.0, now);
        !is_cut_short
    }
}

fn update(known: &Knowledge, entry: &mut Entry, is_revoked: bool, room: &mut usize, now: Now) {
    let Some(key) = JobKey::of_entry(entry) else { return };
    let state = known.lifelines.jobs.state(entry);
    let claim = known.claims.get(&entry.uid).map(|it| it.claim().as_ref());
    let is_held = claim.is_some_and(|it| it.status.phase == Some(ClaimPhase::Held) && terms::is_its_hold(entry, it));
    let Some(job) = entry.job.as_deref_mut() else { return };
    let has_given_back = follow_pods(known, &key.namespace, job);
    if job.closed.is_some() {
        return;
    }

    let is_unwanted = || {
        let has_no_demand = |claim| is_wanted(known, &key, claim) == Some(false);
        job.recorded > 0 || known.claims.fate(&entry.uid).is_some() || claim.is_some_and(has_no_demand)
    };
    let closed = match state {
        _ if has_given_back || is_revoked || has_lost_earlier_lock(known, &key, job) => Some(Ending::GivenBack),
        _ if !job.pods.is_empty() => None,
        Some(JobState::Finished) => Some(Ending::JobFinished),
        Some(JobState::Suspended) => Some(Ending::JobSuspended),
        Some(JobState::Deleted) => Some(Ending::JobDeleted),
        // That request would wait for this hold, which lasts until the Job is over.
        _ if job.begun && known.lifelines.pods.job_has_other_request(&key) => Some(Ending::GivenBack),
        _ => (!job.begun && is_unwanted()).then_some(Ending::GivenBack),
    };
    job.closed = closed.map(|ending| ending.reason().to_owned());

    // Until the claim is Held, its backend key may not be confirmed, and its deletion would free the permit at once.
    let was_held = job.recorded > 0 || is_held;
    if closed.is_none() && was_held && (!job.pods.is_empty() || state == Some(JobState::Active)) {
        record_pods(known, &key, claim, job, room, now);
    }
}

/// Notes what the recorded Pods show, and drops those that can never run under the hold again. Says whether one of
/// them gave its locks back.
fn follow_pods(known: &Knowledge, namespace: &str, job: &mut JobHold) -> bool {
    let mut has_given_back = false;
    job.pods.retain(|uid, JobPod { name, round }| {
        let id = PodId { namespace: namespace.to_owned(), pod: ObjectRef::new(&*name, uid) };
        let Some(known_pod) = known.lifelines.pods.get(&id) else { return true };
        if let Some(pod) = known_pod.last() {
            if turn::has_given_back(pod, Some(*round)) {
                has_given_back = true;
                return false;
            }
            job.begun |= !pod.gated;
            if let Some(earlier) = Turn::of(pod, &known.id).and_then(|turn| pod.progress.grants.get(..turn.index)) {
                job.after = earlier.iter().map(|grant| grant.uid.clone()).collect();
            }
        }
        if known_pod.outcome() == Some(Outcome::PodVanished) {
            job.vanished.get_or_insert_with(|| text::brief(name, NAME_BYTES));
            job.begun = true;
        }
        known_pod.outcome().is_none()
    });
    has_given_back
}

/// Keeping this lock while the Job queues again for an earlier one would break the order that rules out deadlocks.
fn has_lost_earlier_lock(known: &Knowledge, key: &JobKey, job: &JobHold) -> bool {
    // A late watch may show how the Pod queued before this hold began, so only a live read counts.
    let queues_again = |(known_pod, pod): (&KnownPod, &Pod)| {
        replaced_claim(job, pod).is_some_and(|earlier| known_pod.was_read_against(earlier))
    };
    !job.after.is_empty() && known.lifelines.pods.gated_of_job(key).any(queues_again)
}

/// The claim of an earlier lock that the hold followed, if this Pod seems to queue there with another.
pub fn replaced_claim<'a>(job: &'a JobHold, pod: &Pod) -> Option<&'a str> {
    let held_with = job.after.get(pod.progress.grants.len())?;
    (pod.progress.queues_with.as_ref()? != held_with).then_some(held_with)
}

/// The recorded Pods that the Job may have replaced, though they may still run: each name, and the Pod if it was seen.
pub fn stopping<'a>(pods: &'a Pods, namespace: &str, job: &'a JobHold) -> Vec<(&'a str, Option<&'a Pod>)> {
    let stopping = job.pods.iter().filter_map(|(uid, JobPod { name, .. })| {
        let pod = pods.get(&PodId { namespace: namespace.to_owned(), pod: ObjectRef::new(name, uid) });
        pod.is_none_or(KnownPod::may_be_stopping).then(|| (name.as_str(), pod.and_then(|it| Some(&**it.last()?))))
    });
    stopping.collect()
}

/// A Job replaces a Pod that is still stopping. So one gated Pod waits for each of those, and no more Pods run than the
/// Job has active, which is at most its parallelism. In an indexed Job the one of the same index waits.
fn record_pods(known: &Knowledge, key: &JobKey, claim: Option<&Claim>, job: &mut JobHold, room: &mut usize, now: Now) {
    let (pods, is_first_grant) = (&known.lifelines.pods, job.recorded == 0);
    let unrecorded = || pods.gated_of_job(key).filter(|(_, pod)| !job.pods.contains_key(&pod.meta.uid));
    if unrecorded().next().is_none() {
        return;
    }
    let stopping = stopping(pods, &key.namespace, job);
    let is_retry =
        |pod: &Pod| pod.index.is_some() && stopping.iter().any(|(_, old)| old.is_none_or(|it| it.index == pod.index));
    let most = if stopping.is_empty() { usize::MAX } else { unrecorded().count().saturating_sub(stopping.len()) };
    let due = unrecorded().filter(|(known_pod, pod)| {
        // If the first Pod has really gone back to an earlier lock, its record makes it give this one back.
        let has_come = Turn::of(pod, &known.id).is_some_and(|turn| turn.stage == Stage::Now);
        (has_come || (is_first_grant && is_first(pod, claim)))
            && !(is_first_grant && now.has_reached(known_pod.wait_timers().overdue))
            && !is_retry(pod)
    });
    for pod in due.map(|(_, pod)| pod).take(most.min(*room + 1)).collect::<Vec<_>>() {
        if !has_room(job, *room, &pod.meta.name) {
            break;
        }
        job.pods.insert(pod.meta.uid.clone(), JobPod { name: pod.meta.name.clone(), round: pod.progress.round });
        (job.recorded, *room) = (job.recorded + 1, room.saturating_sub(places(&pod.meta.name)));
    }
}
