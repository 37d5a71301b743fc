//! What the first release has stored when the upgrade comes: each kind of hold, with a queue behind it.

use serde_json::{Value, json};

use crate::support::{
    Namespace, Run, Server, eventually,
    objects::{Fields, User},
};

/// Its name is mapped, and it has a backend key.
const KEYED: &str = "key:売上";
/// Each waiter, and the lock that it waits for.
const WAITERS: [(&str, &str); 5] = [
    ("z-first", KEYED),
    ("a-second", KEYED),
    ("after-crash", "manual"),
    ("after-holder", "short-way"),
    ("after-pod", "gated"),
];

pub struct Stored<'a> {
    ns: &'a Namespace,
    redis: &'a Server,
    claims: Vec<Value>,
    key_value: String,
}

impl<'a> Stored<'a> {
    pub async fn by(old: &str, ns: &'a Namespace, redis: &'a Server) -> Self {
        ns.command(old).args(["acquire", KEYED, "--ttl", "never", "--name", "keyed"]).succeeds().await;
        ns.claim("crashed", json!({"lock": "manual", "ttl": "1s", "recovery": "Manual"})).await;
        ns.claims().in_phase("crashed", "Expired").await;
        ns.locks().create("short-way", json!({"holder": "alice", "ttl": "1h"})).await;
        ns.locks().in_phase("short-way", "Held").await;
        ns.kubectl(&["create", "sa", "default"]).succeeds().await;
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "worker", "labels": {"dlock.dev/lock": "gated"}},
            "spec": {"schedulingGates": [{"name": "dlock.dev/lock"}], "containers": [{"name": "main", "image": "none"}]},
        });
        ns.apply(&pod.to_string()).await;
        eventually("the gate is lifted", async || ns.get("pod/worker").await["spec"]["schedulingGates"].is_null())
            .await;
        for (waiter, lock) in WAITERS {
            ns.waits(waiter, json!({"lock": lock})).await;
        }
        let claims = ns.claims().list().await;
        assert_eq!(claims.len(), 4 + WAITERS.len());
        Self { ns, redis, claims, key_value: redis.get(KEYED).await.unwrap() }
    }

    pub async fn is_unchanged(&self) {
        self.ns.settled().await;
        for claim in &self.claims {
            assert_eq!(self.ns.claims().get(claim.name()).await, *claim);
        }
        assert_eq!(self.redis.get(KEYED).await.as_ref(), Some(&self.key_value));
        assert_eq!(self.redis.ttl(KEYED).await, -1);
    }

    /// Each hold ends in its own way, and the next in line is served.
    pub async fn carries_on(&self, old: &str) {
        let ns = self.ns;
        ns.command(old).args(["renew", "keyed"]).succeeds().await;
        ns.command(old).args(["release", "keyed"]).succeeds().await;
        ns.release("crashed").await;
        ns.locks().edit("short-way", json!({"holder": null})).await;
        ns.kubectl(&["delete", "pod/worker"]).succeeds().await;
        let last_token = self.claims.iter().filter_map(|claim| claim["status"]["token"].as_u64()).max().unwrap();
        for (waiter, _) in WAITERS {
            assert!(ns.granted(waiter).await.token() > last_token);
            ns.release(waiter).await;
        }
        eventually("the key is deleted", async || self.redis.get(KEYED).await.is_none()).await;
    }
}
