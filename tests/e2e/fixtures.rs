//! Namespaces, Pods and turn-taking for this suite.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ContainerStateTerminated, Pod};
use kube::api::ListParams;
use serde_json::{Value, json};
use tokio::sync::RwLock;

use crate::support::{Cluster, Namespace, Run, eventually, eventually_some, repository};

/// Read by a test that needs the release at work; written by one that disturbs it.
pub static RELEASE: RwLock<()> = RwLock::const_new(());

/// Runs until it is told to stop, then stops at once.
pub const UNTIL_STOPPED: &str = "trap 'exit 0' TERM; sleep 3600 & wait";

/// The release's namespace.
pub fn home() -> Namespace {
    Cluster::shared().existing_namespace(&std::env::var("E2E_NAMESPACE").expect("run this with `make e2e`"))
}

/// A new namespace that can run Pods, labelled so that `hack/e2e.sh` removes it.
pub async fn namespace() -> Namespace {
    let ns = Cluster::shared().namespace().await;
    ns.kubectl(&["label", "namespace", &ns.name, "dlock.dev/e2e=true"]).succeeds().await;
    eventually("the default account exists", async || !ns.get("sa/default").await.is_null()).await;
    ns
}

/// A file of `examples/`, with the image under test.
pub fn example(name: &str) -> String {
    let text = std::fs::read_to_string(repository("examples").join(name)).unwrap();
    text.replace(concat!("localhost/dlock:", env!("CARGO_PKG_VERSION")), &std::env::var("IMAGE").unwrap())
}

/// A Pod that runs a shell script once. It has the label `app: NAME`.
pub fn pod(name: &str, script: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": name}},
        "spec": {
            "restartPolicy": "Never",
            "containers": [{"name": "main", "image": "busybox:1.37", "command": ["sh", "-ec", script]}],
        },
    })
}

/// The same, behind a lock.
pub fn gated(name: &str, lock: &str, script: &str) -> Value {
    let mut pod = pod(name, script);
    pod["metadata"]["labels"]["dlock.dev/lock"] = lock.into();
    pod["spec"]["schedulingGates"] = json!([{"name": "dlock.dev/lock"}]);
    pod
}

/// A Job of that Pod, with its name.
pub fn job(pod: Value) -> Value {
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": pod["metadata"]["name"]},
        "spec": {"template": {"metadata": {"labels": pod["metadata"]["labels"]}, "spec": pod["spec"]}},
    })
}

/// Starts a run of a CronJob now, as the Job `name`.
pub async fn start_run(ns: &Namespace, cron_job: &str, name: &str) {
    ns.kubectl(&["create", "job", name, "--from", &format!("cronjob/{cron_job}")]).succeeds().await;
}

/// Applies a file of `examples/` whose CronJobs then run only by [`start_run`], whatever the time of day.
pub async fn apply_unscheduled(ns: &Namespace, name: &str) {
    ns.apply(&example(name).replace("\n  schedule:", "\n  suspend: true\n  schedule:")).await;
}

pub async fn set_policy(ns: &Namespace, lock: &str, spec: Value) {
    let kind = "DistributedLock";
    let lock = json!({"apiVersion": dlock::api::API_VERSION, "kind": kind, "metadata": {"name": lock}, "spec": spec});
    ns.apply(&lock.to_string()).await;
}

pub async fn pods(ns: &Namespace, selector: &str) -> Vec<Pod> {
    ns.api().list(&ListParams::default().labels(selector)).await.unwrap().items
}

/// Waits until at least `count` of the selected Pods are in `phase`, and gives them.
pub async fn await_pods(ns: &Namespace, selector: &str, phase: &str, count: usize) -> Vec<Pod> {
    eventually_some(&format!("{count} of {selector} are {phase} in {}", ns.name), async || {
        let mut pods = pods(ns, selector).await;
        pods.retain(|pod| pod.status.as_ref().unwrap().phase.as_deref() == Some(phase));
        (pods.len() >= count).then_some(pods)
    })
    .await
}

/// Waits until the Pod made by [`pod`] or [`job`] is in `phase`.
pub async fn await_pod(ns: &Namespace, name: &str, phase: &str) -> Pod {
    await_pods(ns, &format!("app={name}"), phase, 1).await.remove(0)
}

pub async fn is_gated(ns: &Namespace, name: &str) -> bool {
    ns.api::<Pod>().get(name).await.unwrap().spec.unwrap().scheduling_gates.is_some()
}

pub async fn await_waiters(ns: &Namespace, lock: &str, count: usize) {
    let locks = ns.api::<dlock::api::DistributedLock>();
    let waiting = async || Some(locks.get_opt(lock).await.unwrap()?.status?.waiting);
    eventually(&format!("{count} wait for {lock} in {}", ns.name), async || waiting().await == Some(count)).await;
}

pub async fn await_status(ns: &Namespace, lock: &str, text: &str) {
    let shows = async || ns.dlock(&["status", lock]).finishes().await.stdout.contains(text);
    eventually(&format!("`dlock status {lock} -n {}` shows {text:?}", ns.name), shows).await;
}

/// The token that the operator gave a Pod.
pub fn token(pod: &Pod) -> u64 {
    pod.metadata.annotations.as_ref().unwrap()["dlock.dev/token"].parse().unwrap()
}

/// When a container ran, in whole seconds, as its runtime recorded it.
pub type Interval = (Timestamp, Timestamp);

pub fn ran(pod: &Pod) -> Interval {
    let status = &pod.status.as_ref().unwrap().container_statuses.as_ref().unwrap()[0];
    let ContainerStateTerminated { started_at, finished_at, .. } = status.state.clone().unwrap().terminated.unwrap();
    (started_at.unwrap().0, finished_at.unwrap().0)
}

pub fn most_at_once(intervals: &[Interval]) -> usize {
    let running_at = |time| intervals.iter().filter(|(start, end)| (*start..*end).contains(&time)).count();
    intervals.iter().map(|(start, _)| running_at(*start)).max().unwrap()
}
