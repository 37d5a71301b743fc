//! What all rows share: the control plane, and ways to ask and to time.

use std::{fs, time::Duration};

use dlock::Client;
use dlock_login::{Protocols, Settings};
use futures::{Stream, StreamExt};
use kube::api::{PostParams, WatchEvent, WatchParams};
use rustix::time::{ClockId, clock_gettime};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    report::median,
    support::{Cluster, Namespace, Operator},
};

pub const LOCKS: &str = "distributedlocks";
pub const CLAIMS: &str = "lockclaims";
/// Between two samples of a latency, so that what one set off has ended before the next.
pub const BREATH: Duration = Duration::from_millis(20);

/// Seconds on the clock that the peers' processes read too.
pub fn now() -> f64 {
    Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap().as_secs_f64()
}

pub async fn timed<T>(work: impl IntoFuture<Output = T>) -> (f64, T) {
    let began = now();
    let output = work.await;
    (now() - began, output)
}

pub struct Stage {
    cluster: Cluster,
    quick: bool,
    /// The status of a lock in steady use: one holder and a full history.
    pub status: Value,
}

impl Stage {
    pub async fn new(quick: bool) -> Self {
        let mut stage = Self { cluster: Cluster::private().await, quick, status: Value::Null };
        let (room, _operator) = stage.served_room().await;
        let client = room.client();
        room.create_lock("warm-up").await;
        for _ in 0..stage.size(200) {
            cycle(&client, "warm-up").await;
        }
        let guard = client.lock("warm-up").await.unwrap();
        sleep(BREATH).await;
        stage.status = room.get(LOCKS, "warm-up").await["status"].take();
        guard.release().await.unwrap();
        stage
    }

    pub fn size(&self, full: usize) -> usize {
        if self.quick { (full / 200).max(2) } else { full }
    }

    /// How long a rate is measured, in seconds.
    pub fn window(&self) -> f64 {
        if self.quick { 2.0 } else { 15.0 }
    }

    pub fn windows(&self, count: u32) -> Duration {
        Duration::from_secs_f64(self.window()) * count
    }

    pub async fn samples(&self, count: usize, mut sample: impl AsyncFnMut() -> f64) -> Vec<f64> {
        let mut samples = Vec::new();
        for _ in 0..self.size(count) {
            sleep(BREATH).await;
            samples.push(sample().await);
        }
        samples
    }

    pub async fn median(&self, count: usize, sample: impl AsyncFnMut() -> f64) -> f64 {
        median(&self.samples(count, sample).await)
    }

    /// A new namespace with no operator.
    pub async fn room(&self) -> Room {
        Room::of(self.cluster.namespace().await)
    }

    pub async fn served_room(&self) -> (Room, Operator) {
        let room = self.room().await;
        let operator = room.namespace.operator().await;
        (room, operator)
    }

    /// The address of the control plane's own etcd.
    pub fn etcd(&self) -> String {
        let port = fs::read_to_string(self.cluster.kubeconfig().with_file_name("etcd.port")).unwrap();
        format!("127.0.0.1:{}", port.trim())
    }
}

/// Acquires and releases, and gives the time that acquiring took.
pub async fn cycle(client: &Client, lock: &str) -> f64 {
    let (seconds, guard) = timed(client.lock(lock)).await;
    guard.unwrap().release().await.unwrap();
    seconds
}

pub async fn operator_writes(operator: &Operator) -> f64 {
    operator.metric("dlock_api_writes_total").await
}

/// The requests that the API server has answered so far, by its own metrics.
pub struct Answered(String);

impl Answered {
    /// How many have all these labels.
    pub fn count(&self, labels: &[(&str, &str)]) -> f64 {
        let is_wanted = |line: &&str| labels.iter().all(|(name, value)| line.contains(&format!("{name}={value:?}")));
        let series = self.0.lines().filter(|line| line.starts_with("apiserver_request_total{")).filter(is_wanted);
        series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }
}

/// A namespace, and plain requests to it over the same kind of connection as dlock's client has.
pub struct Room {
    pub namespace: Namespace,
    pub kube: kube::Client,
}

impl Room {
    pub fn of(namespace: Namespace) -> Self {
        let login = Settings::of(namespace.config()).unwrap().log_in_blocking().unwrap();
        Self { kube: dlock::rest::Rest::connect(login, Protocols::Both).unwrap().kube().clone(), namespace }
    }

    /// A client with connections and a watch of its own, as another process would have.
    pub fn client(&self) -> Client {
        Client::from_config(self.namespace.config()).unwrap()
    }

    pub fn at(&self, plural: &str) -> kube::core::Request {
        kube::core::Request::new(format!("/apis/dlock.dev/v1alpha1/namespaces/{}/{plural}", self.namespace.name))
    }

    pub async fn send(&self, request: Result<http::Request<Vec<u8>>, kube::core::request::Error>) -> Value {
        self.kube.request(request.unwrap()).await.unwrap()
    }

    pub async fn answered(&self) -> Answered {
        Answered(self.kube.request_text(http::Request::get("/metrics").body(Vec::new()).unwrap()).await.unwrap())
    }

    pub async fn get(&self, plural: &str, name: &str) -> Value {
        self.send(self.at(plural).get(name, &Default::default())).await
    }

    pub async fn create(&self, plural: &str, kind: &str, name: &str, spec: Value) -> Value {
        let object =
            json!({"apiVersion": "dlock.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        self.send(self.at(plural).create(&PostParams::default(), object.to_string().into())).await
    }

    pub async fn create_lock(&self, name: &str) -> Value {
        self.create(LOCKS, "DistributedLock", name, json!({})).await
    }

    pub async fn create_claim(&self, name: &str, spec: Value) {
        self.create(CLAIMS, "LockClaim", name, spec).await;
    }

    pub async fn delete_claim(&self, name: &str) {
        self.send(self.at(CLAIMS).delete(name, &Default::default())).await;
    }

    /// One compare-and-swap that writes `status` with a new token, sent as the operator sends it.
    pub async fn swap(&self, lock: &mut Value, status: &Value) {
        let (name, version) = (lock["metadata"]["name"].as_str().unwrap(), &lock["metadata"]["resourceVersion"]);
        let metadata = json!({"name": name, "resourceVersion": version});
        let mut next =
            json!({"apiVersion": lock["apiVersion"], "kind": lock["kind"], "metadata": metadata, "status": status});
        next["status"]["token"] = version.as_str().unwrap().parse::<u64>().unwrap().into();
        let request =
            self.at(LOCKS).replace_subresource("status", name, &PostParams::default(), next.to_string().into());
        *lock = self.send(request).await;
    }

    /// The objects that match a field selector, and then each change but a deletion.
    pub async fn watch(&self, plural: &str, fields: &str) -> impl Stream<Item = Value> + Unpin + use<> {
        let request = self.at(plural).watch(&WatchParams::default().fields(fields).disable_bookmarks(), "0").unwrap();
        let events = self.kube.request_events(request).await.unwrap();
        Box::pin(events.filter_map(async |event| match event.unwrap() {
            WatchEvent::Added(object) | WatchEvent::Modified(object) => Some(object),
            WatchEvent::Error(status) => panic!("the watch failed: {status}"),
            _ => None,
        }))
    }
}
