//! The yardstick for times: one read and one write of a free Lease, sampled in turns with what it measures.

use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use serde_json::json;
use tokio::time::sleep;

use crate::{
    report::{self, median, time},
    stage::{BREATH, Room, Stage, timed},
};

/// The medians of some work and of the Lease beside it.
pub struct Comparison {
    pub work: f64,
    pub lease: f64,
}

impl Comparison {
    pub async fn of(stage: &Stage, count: usize, mut sample: impl AsyncFnMut() -> f64) -> Self {
        let (lease, mut yardsticks) = (FreeLease::new(&stage.room().await).await, Vec::new());
        let in_turn = async || {
            yardsticks.push(lease.take().await);
            sleep(BREATH).await;
            sample().await
        };
        let work = stage.median(count, in_turn).await;
        Self { work, lease: median(&yardsticks) }
    }

    /// With the most Leases that it may take, if it has a target.
    pub fn report(&self, work: &str, most: Option<f64>) {
        let base = format!("a Lease ({})", time(self.lease));
        match most {
            Some(most) => report::ratio(work, self.work, (&base, self.lease), most),
            None => report::note(work, format!("{}, {:.2} × {base}", time(self.work), self.work / self.lease)),
        }
    }
}

pub struct FreeLease(Api<Lease>);

impl FreeLease {
    pub async fn new(room: &Room) -> Self {
        let leases = Api::default_namespaced(room.kube.clone());
        let lease = serde_json::from_value(json!({"metadata": {"name": "plain"}})).unwrap();
        leases.create(&Default::default(), &lease).await.unwrap();
        Self(leases)
    }

    /// The seconds that it took.
    pub async fn take(&self) -> f64 {
        let take = async {
            let mut lease = self.0.get("plain").await.unwrap();
            lease.spec.get_or_insert_default().holder_identity = lease.metadata.resource_version.clone();
            self.0.replace("plain", &Default::default(), &lease).await.unwrap();
        };
        timed(take).await.0
    }
}
