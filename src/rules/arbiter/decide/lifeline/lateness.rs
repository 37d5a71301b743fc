//! What the lock says of a Pod or Job that holds it, and does not start, stop or show its state.

use std::time::Duration;

use crate::{
    api::{Entry, reason},
    rules::{
        Now, Why,
        arbiter::known::{Delay, Knowledge, KnownPod, pods_of},
    },
};

/// A holder gets this long to start before the lock says that it has not.
const START_PATIENCE: Duration = Duration::from_secs(10);

/// When the lock says that its holder has not started, and that it has not stopped.
pub fn timers(known: &Knowledge, entry: &Entry, now: Now) -> [Option<Duration>; 2] {
    [late_to_start_at(known, entry, now), stopping(known, entry).filter_map(|pod| pod.late_to_stop_at(now)).min()]
}

/// For the entry's `notStarted`.
pub fn why_not_started(known: &Knowledge, entry: &Entry, now: Now) -> Option<String> {
    let pod = yet_to_start(known, entry).filter(|_| now.has_reached(late_to_start_at(known, entry, now)))?;
    pod.why_not_started().map(Delay::in_brief)
}

/// Why a Pod of this hold needs a person.
pub fn late_pod(known: &Knowledge, entry: &Entry, now: Now) -> Option<Why> {
    let late_start = || {
        let pod = entry.not_started.as_ref().and_then(|_| yet_to_start(known, entry))?;
        pod.why_not_started()?.explain(entry, &pod.last()?.meta.name)
    };
    let late = stopping(known, entry).find(|pod| now.has_reached(pod.late_to_stop_at(now)));
    let Some(pod) = late.and_then(|pod| pod.last()) else { return late_start() };
    let (namespace, pod) = (&entry.namespace, &pod.meta.name);
    let message = format!(
        "Held by {}, whose Pod {pod} should have stopped and is not seen to. If its node is lost, and you are sure that \
         the node is off: kubectl delete pod -n {namespace} {pod} --force --grace-period=0",
        entry.holder
    );
    Some(Why::new(reason::HOLDER_NOT_STOPPED, message))
}

/// Why the operator cannot tell when this hold is over.
pub fn cannot_read(known: &Knowledge, entry: &Entry) -> Option<Why> {
    let (error, job) = (known.lifelines.jobs.failure(entry)?, workload(entry)?);
    let message = format!("The operator cannot read {job}: {error}. Let it get jobs, as the chart does.");
    Some(Why::new(reason::JOB_UNAVAILABLE, message))
}

/// A sentence on a hold under which nothing runs.
pub fn idleness(entry: &Entry) -> Option<String> {
    let between_pods = entry.job.as_ref().filter(|job| job.begun && job.pods.is_empty() && job.closed.is_none());
    let not_started = entry.not_started.as_ref().map(|why| format!(" It has not started: {why}."));
    not_started.or_else(|| between_pods.map(|_| " That Job has no Pod now, and is not over.".to_owned()))
}

/// Such as `Job shop/migrate`.
pub fn workload(entry: &Entry) -> Option<String> {
    match (&entry.job, &entry.pod) {
        (Some(job), _) => Some(format!("Job {}/{}", entry.namespace, job.name)),
        (_, pod) => Some(format!("Pod {}/{}", entry.namespace, pod.as_ref()?.name)),
    }
}

fn late_to_start_at(known: &Knowledge, entry: &Entry, now: Now) -> Option<Duration> {
    let (pod, age) = (yet_to_start(known, entry)?, known.lock.age(entry, now));
    // A Job's later Pods are younger than its hold.
    let pod_age = pod.since_creation.filter(|_| entry.job.is_some()).unwrap_or(age);
    Some(age.after(START_PATIENCE).max(pod_age.after(START_PATIENCE)))
}

/// The oldest of the entry's Pods, if none of them has begun its work.
fn yet_to_start<'a>(known: &'a Knowledge, entry: &Entry) -> Option<&'a KnownPod> {
    let pods = pods_of(entry).map(|id| known.lifelines.pods.get(&id).filter(|pod| pod.why_not_started().is_some()));
    pods.collect::<Option<Vec<_>>>()?.into_iter().min_by_key(|pod| pod.arrival)
}

fn stopping<'a>(known: &'a Knowledge, entry: &Entry) -> impl Iterator<Item = &'a KnownPod> {
    pods_of(entry).filter_map(|id| known.lifelines.pods.get(&id)).filter(|pod| pod.is_stopping())
}
