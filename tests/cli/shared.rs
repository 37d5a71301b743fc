//! A lock that other namespaces use, and its owner. One test has them all, since it needs a cluster of its own.

use serde_json::json;

use super::stage::{Stage, UNTIL_GATE, advice, dlock, ends, sh};
use crate::support::{
    Cluster, Namespace, Process, Run,
    objects::{Fields, User},
};

#[tokio::test]
async fn an_owner_always_gets_its_lock_back() {
    let cluster = Cluster::private().await;
    let stage = Stage::cluster_wide(&cluster).await;
    let (owner, tenant) = (stage.with_role("admin").await, cluster.namespace_named("tenant").await);
    for lock in ["asked", "forced", "recovered", "shut", "a"] {
        stage.policy(lock, "allowedNamespaces: [tenant], recovery: Manual").await;
    }
    tokio::join!(
        by_a_break(&stage, &owner, &tenant, "asked", "Ask the holders", "Revoked"),
        by_a_break(&stage, &owner, &tenant, "forced", "Free it at once", "Broken"),
        by_a_recovery(&owner, &tenant),
        by_taking_the_tenant_off_the_list(&stage, &tenant),
        a_deadlock_spans_namespaces(&stage, &tenant),
        a_hint_spares_a_tenant_of_the_same_name(&stage, &tenant),
    );
    super::stuck::a_few_among_200_namespaces(&cluster, &stage).await;
}

async fn tenant_runs(tenant: &Namespace, lock: &str) -> Process {
    let run = dlock(tenant, &format!("run {lock} --lock-namespace home -- {UNTIL_GATE}"));
    run.wait_for_log("started").await;
    run
}

async fn by_a_break(stage: &Stage, owner: &Namespace, tenant: &Namespace, lock: &str, effect: &str, outcome: &str) {
    let run = tenant_runs(tenant, lock).await;
    let status = ends(dlock(owner, &format!("status {lock}")), 0, "").await.stdout;
    sh(owner, advice(&status, effect)).succeeds().await;
    ends(run, 76, "stopping the command").await;
    let hold = stage.last_hold(lock).await;
    assert_eq!((hold.text("/outcome"), hold.text("/by")), (outcome, "system:serviceaccount:home:admin"));
    stage.ok(&format!("run {lock} --no-wait -- true")).await;
}

async fn by_a_recovery(owner: &Namespace, tenant: &Namespace) {
    tenant.holds("dead", json!({"lock": "recovered", "lockNamespace": "home", "ttl": "1s"})).await;
    owner.locks().in_phase("recovered", "Blocked").await;
    ends(dlock(owner, "break recovered --claim tenant/dead --reason checked"), 0, "").await;
    ends(dlock(owner, "run recovered --no-wait -- true"), 0, "").await;
}

async fn by_taking_the_tenant_off_the_list(stage: &Stage, tenant: &Namespace) {
    let run = tenant_runs(tenant, "shut").await;
    stage.locks().edit("shut", json!({"allowedNamespaces": []})).await;
    ends(run, 76, "was taken off the lock's allowedNamespaces").await;
    stage.ok("run shut --wait 20s -- true").await;
}

async fn a_deadlock_spans_namespaces(stage: &Stage, tenant: &Namespace) {
    let wait = "echo started; until [ -e go ]; do sleep 0.1; done";
    let older = dlock(tenant, &format!("run own -- sh -c '{wait}; dlock run a --lock-namespace home -- true'"));
    let younger = stage.running(&format!("a -- sh -c '{wait}; dlock run own -n tenant -- true'")).await;
    older.wait_for_log("started").await;
    tenant.file("go", "");
    older.wait_for_log("waiting for a").await;
    stage.file("go", "");
    ends(younger, 75, "waits for home/a").await;
    ends(older, 0, "").await;
}

async fn a_hint_spares_a_tenant_of_the_same_name(stage: &Stage, tenant: &Namespace) {
    stage.policy("two", "allowedNamespaces: [tenant], permits: 2").await;
    tenant.holds("ci", json!({"lock": "two", "lockNamespace": "home"})).await;
    let token = stage.holds("ci", json!({"lock": "two"})).await.token();
    stage.release("ci").await;
    stage.locks().until("two", "has one holder", |lock| lock["status"]["holders"][1].is_null()).await;
    stage.ok(&format!("break two --claim ci --up-to-token {token} --now --reason pasted")).await;
    tenant.still(&[("ci", "Held")]).await;
}
