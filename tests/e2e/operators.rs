//! Finding the release's operators, killing one, and seeing them at work.

use k8s_openapi::api::coordination::v1::Lease;

use crate::{
    fixtures::{home, pod},
    support::{Namespace, Run, eventually},
};

/// The name of the leader's Pod.
pub async fn leader() -> String {
    let lease = home().api::<Lease>().get("dlock-operator").await.unwrap();
    let identity = lease.spec.unwrap().holder_identity.unwrap_or_default();
    identity.split('_').next().unwrap().to_owned()
}

pub async fn operators_are_ready() {
    let ready = ["wait", "--timeout=80s", "--for=jsonpath={.status.readyReplicas}=2", "deployment/dlock-operator"];
    home().kubectl(&ready).succeeds().await;
}

/// Deleting a Pod, even by force, sends SIGTERM first. So a Pod beside it, of the same user, sends SIGKILL.
pub async fn crash(ns: &Namespace, victim: &str) {
    let before = home().get(&format!("pod/{victim}")).await;
    let (spec, container) = (&before["spec"], &before["status"]["containerStatuses"][0]["containerID"]);
    let script = format!("kill -KILL $(grep -ls HOSTNAME={victim} /proc/[0-9]*/environ | cut -d / -f 3 | head -1)");
    let mut killer = pod("killer", &script);
    killer["spec"]["hostPID"] = true.into();
    killer["spec"]["nodeName"] = spec["nodeName"].clone();
    killer["spec"]["securityContext"] = spec["securityContext"].clone();
    ns.apply(&killer.to_string()).await;
    eventually("the leader is killed", async || {
        let status = &home().get(&format!("pod/{victim}")).await["status"]["containerStatuses"][0];
        // Another test may have killed an earlier container of this Pod.
        let ends = [&status["state"]["terminated"], &status["lastState"]["terminated"]];
        ends.iter().any(|end| end["containerID"] == *container && end["exitCode"] == 137)
    })
    .await;
}

/// Takes and releases a lock of its own, which shows that an operator is at work.
pub async fn await_a_grant(ns: &Namespace) {
    let grants = async || ns.dlock(&["run", "probe", "--", "true"]).finishes().await.status.success();
    eventually("grants resume", grants).await;
}
