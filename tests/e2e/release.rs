//! Holds outlive whatever happens to the operator and to the Helm release.

use std::time::{Duration, Instant};

use dlock::api::{DistributedLock, LockClaim};
use kube::ResourceExt;
use serde_json::json;

use crate::{
    fixtures::{RELEASE, UNTIL_STOPPED, await_pod, await_waiters, gated, home, is_gated, namespace, pods, set_policy},
    operators::{await_a_grant, crash, leader, operators_are_ready},
    support::{Namespace, Process, Run, eventually, repository},
};

/// A running Pod and a renewing command that each hold a lock, and a Pod that waits.
struct Holds {
    ns: Namespace,
    command: Process,
    granted: Vec<(String, u64)>,
}

impl Holds {
    async fn take() -> Self {
        let _release = RELEASE.read().await;
        let ns = namespace().await;
        let command =
            ns.dlock(&["run", "command", "--ttl", "15s", "--", "sh", "-c", "echo running; sleep 3600"]).start();
        ns.apply(&gated("holder", "pod", UNTIL_STOPPED).to_string()).await;
        await_pod(&ns, "holder", "Running").await;
        ns.apply(&gated("next", "pod", "true").to_string()).await;
        await_waiters(&ns, "pod", 1).await;
        eventually("the command runs", async || command.stdout().contains("running")).await;
        let granted = Self::grants(&ns).await;
        assert_eq!(granted.len(), 2);
        Self { ns, command, granted }
    }

    async fn grants(ns: &Namespace) -> Vec<(String, u64)> {
        let claims = ns.api::<LockClaim>().list(&Default::default()).await.unwrap();
        let held =
            claims.into_iter().filter(|claim| claim.status.as_ref().is_some_and(|now| now.reason() == "Granted"));
        held.map(|claim| (claim.uid().unwrap(), claim.status.unwrap().token.unwrap())).collect()
    }

    async fn survived(mut self) {
        await_a_grant(&self.ns).await;
        assert_eq!(Self::grants(&self.ns).await, self.granted);
        assert!(self.command.is_running() && is_gated(&self.ns, "next").await);
        self.ns.kubectl(&["delete", "pod/holder"]).succeeds().await;
        await_pod(&self.ns, "next", "Succeeded").await;
        self.command.terminate().await;
    }
}

async fn helm_waits(verb: &str, flags: &[&str]) {
    let chart = repository("charts/dlock");
    home().helm(&[verb, "dlock", chart.to_str().unwrap(), "--wait"]).args(flags).succeeds().await;
}

#[tokio::test]
async fn holds_survive_a_stopped_and_a_crashed_leader() {
    let holds = Holds::take().await;
    let _release = RELEASE.write().await;

    let (first, start) = (leader().await, Instant::now());
    home().kubectl(&["delete", "pod", &first, "--wait=false"]).succeeds().await;
    eventually("another leads", async || ![first.as_str(), ""].contains(&leader().await.as_str())).await;
    await_a_grant(&holds.ns).await;
    println!("granting again {:.1?} after the leader's Pod was deleted", start.elapsed());
    home().kubectl(&["wait", "--timeout=80s", "--for=delete", "pod", &first]).succeeds().await;
    operators_are_ready().await;

    let (second, start) = (leader().await, Instant::now());
    crash(&holds.ns, &second).await;
    await_a_grant(&holds.ns).await;
    println!("granting again {:.1?} after starting the Pod that killed the leader", start.elapsed());
    holds.survived().await;
    operators_are_ready().await;
}

#[tokio::test]
async fn holds_survive_upgrade_uninstall_and_install() {
    let holds = Holds::take().await;
    let _release = RELEASE.write().await;
    let home = home();
    let original = home.file("values.yaml", &home.helm(&["get", "values", "dlock", "-o", "yaml"]).succeeds().await);
    let original = original.to_str().unwrap();

    // The new Pods are ready only if they can read these Secrets. No lock uses the backend.
    let secrets = "
        openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=dlock-http -keyout key.pem -out cert.pem
        kubectl create secret tls dlock-tls --cert cert.pem --key key.pem
        kubectl create secret generic cache --from-literal url=memcache://cache.invalid";
    home.shell(secrets).current_dir(home.path("")).succeeds().await;
    let more = json!({
        "commonLabels": {"upgraded": "yes"},
        "http": {"tls": {"secretName": "dlock-tls"}},
        "backends": [{"name": "cache", "urlSecret": {"name": "cache", "key": "url"}, "namespaces": ["*"]}],
    });
    helm_waits("upgrade", &["-f", original, "-f", home.file("more.json", &more.to_string()).to_str().unwrap()]).await;
    assert_eq!(home.get("crd/lockclaims.dlock.dev").await["metadata"]["labels"]["upgraded"], "yes");
    await_a_grant(&holds.ns).await;

    home.helm(&["uninstall", "dlock", "--wait", "--cascade=foreground"]).succeeds().await;
    no_operator_runs().await;
    assert_eq!(Holds::grants(&holds.ns).await, holds.granted);
    helm_waits("install", &["-f", original]).await;
    holds.survived().await;
}

async fn no_operator_runs() {
    let home = home();
    let none = async || pods(&home, "app.kubernetes.io/component=operator").await.is_empty();
    eventually("no operator runs", none).await;
}

#[tokio::test]
async fn without_an_operator_only_a_held_lock_blocks_deletion() {
    let at_work = RELEASE.read().await;
    let (idle, busy) = (namespace().await, namespace().await);
    set_policy(&idle, "kept", json!({"permits": 2})).await;
    for lock in ["kept", "made-by-a-claim"] {
        idle.dlock(&["run", lock, "--ttl", "1m", "--", "true"]).succeeds().await;
    }
    busy.dlock(&["acquire", "held", "--ttl", "1h"]).succeeds().await;
    busy.apply(&gated("waiter", "held", "true").to_string()).await;
    await_waiters(&busy, "held", 1).await;

    // Most of the idle minute, which would use up the patience of `eventually`.
    tokio::time::sleep(Duration::from_secs(50)).await;
    eventually("the idle minute is over", async || {
        let locks = idle.api::<DistributedLock>().list(&Default::default()).await.unwrap().items;
        locks.len() == 1 && locks[0].finalizers().is_empty()
    })
    .await;
    drop(at_work);

    let _release = RELEASE.write().await;
    home().kubectl(&["scale", "deployment/dlock-operator", "--replicas=0"]).succeeds().await;
    no_operator_runs().await;

    busy.kubectl(&["delete", "pod/waiter"]).succeeds().await;
    busy.kubectl(&["delete", "namespace", &busy.name, "--wait=false"]).succeeds().await;
    idle.kubectl(&["delete", "namespace", &idle.name]).succeeds().await;
    let blocked = async || busy.get("dlock/held").await["metadata"]["deletionTimestamp"].is_string();
    eventually("the held lock blocks its namespace", blocked).await;
    let way_out =
        include_str!("../../docs/operations.md").lines().find(|line| line.starts_with("kubectl patch dlock/LOCK"));
    busy.shell(&way_out.unwrap().replace("LOCK", "held")).succeeds().await;
    busy.kubectl(&["wait", "--timeout=80s", "--for=delete", "namespace", &busy.name]).succeeds().await;

    home().kubectl(&["scale", "deployment/dlock-operator", "--replicas=2"]).succeeds().await;
    operators_are_ready().await;
}
