//! A namespace with an operator that has one backend.

use dlock::api::{
    ClaimPhase, DistributedLock, DistributedLockStatus, LockClaim, LockClaimStatus, names::lock_object_name,
};
use dlock::{Client, Guard};
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use crate::support::{Cluster, Namespace, Operator, eventually_some, within};

/// A lock that gets the backend by its prefix.
pub const LOCK: &str = "res:1";
/// The key of [`LOCK`].
pub const KEY: &str = "app:res:1";

pub struct Site {
    pub ns: Namespace,
    pub operator: Operator,
    pub client: Client,
}

impl Site {
    pub async fn new(url: &str) -> Self {
        Self::in_cluster(&Cluster::shared(), url).await
    }

    pub async fn in_cluster(cluster: &Cluster, url: &str) -> Self {
        Self::with_config(cluster.namespace().await, &json!({"backends": [entry("cache", url, "res:")]}).to_string())
            .await
    }

    pub async fn with_config(ns: Namespace, config: &str) -> Self {
        let config = ns.file("config.yaml", config);
        let operator = ns.operator_with(&["--config", config.to_str().unwrap()]).await;
        let client = Client::from_config(ns.config()).unwrap();
        Self { ns, operator, client }
    }

    /// Takes a lock with the Rust client, which renews it.
    pub async fn hold(&self, lock: &str) -> Guard {
        within("the lock is granted", self.client.lock(lock).into_future()).await.unwrap()
    }

    /// Files a claim that nobody renews. It is for [`LOCK`] and ten minutes, unless `spec` says otherwise.
    pub async fn claim(&self, name: &str, mut spec: Value) {
        let fields = spec.as_object_mut().unwrap();
        fields.entry("lock").or_insert(json!(LOCK));
        fields.entry("ttl").or_insert(json!("10m"));
        let claim = serde_json::from_value(json!({"metadata": {"name": name}, "spec": spec})).unwrap();
        self.ns.api::<LockClaim>().create(&Default::default(), &claim).await.unwrap();
    }

    /// Renews a claim, and gives the generation of that renewal.
    pub async fn renew(&self, name: &str) -> Option<i64> {
        let patch = Patch::Merge(json!({"spec": {"renewTime": jiff::Timestamp::now()}}));
        self.ns.api::<LockClaim>().patch(name, &PatchParams::default(), &patch).await.unwrap().metadata.generation
    }

    pub async fn release(&self, name: &str) {
        self.ns.api::<LockClaim>().delete(name, &Default::default()).await.unwrap();
    }

    pub async fn create_lock(&self, name: &str, spec: Value) {
        let lock = serde_json::from_value(json!({"metadata": {"name": lock_object_name(name)}, "spec": spec})).unwrap();
        self.ns.api::<DistributedLock>().create(&Default::default(), &lock).await.unwrap();
    }

    pub async fn claim_status(&self, name: &str) -> LockClaimStatus {
        self.ns.api::<LockClaim>().get(name).await.unwrap().status.unwrap_or_default()
    }

    /// Waits until a claim is in `phase`.
    pub async fn reaches(&self, name: &str, phase: ClaimPhase) -> LockClaimStatus {
        eventually_some(&format!("{name} is {phase:?}"), async || {
            Some(self.claim_status(name).await).filter(|status| status.phase == Some(phase))
        })
        .await
    }

    pub async fn lock_status(&self, lock: &str) -> DistributedLockStatus {
        let lock = self.ns.api::<DistributedLock>().get_opt(&lock_object_name(lock)).await.unwrap();
        lock.and_then(|lock| lock.status).unwrap_or_default()
    }

    /// Waits until a lock's `Ready` has this reason, and this text in its message.
    pub async fn says(&self, lock: &str, reason: &str, text: &str) -> DistributedLockStatus {
        eventually_some(&format!("{lock} says {reason}: {text}"), async || {
            let status = self.lock_status(lock).await;
            status.ready().is_some_and(|ready| ready.reason == reason && ready.message.contains(text)).then_some(status)
        })
        .await
    }
}

/// A backend that all namespaces may use, whose keys start with `app:`.
pub fn entry(name: &str, url: &str, lock_prefix: &str) -> Value {
    json!({"name": name, "url": url, "namespaces": ["*"], "keyPrefix": "app:", "lockPrefixes": [lock_prefix]})
}
