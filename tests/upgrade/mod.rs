//! An upgrade from the first release, under load, and the way back.

mod load;
mod stored;

use std::path::PathBuf;

use serde_json::json;

use self::{load::Load, stored::Stored};
use crate::support::{
    Cluster, Namespace, Operator, Run, Server, eventually,
    jobs::Job,
    objects::{Fields, User, assert_mentions},
    pods::Pods,
    repository, tool,
};

const NEW: &str = env!("CARGO_BIN_EXE_dlock");

/// One test, because what it installs is cluster-wide and each step needs the one before.
#[tokio::test]
async fn from_the_first_release_under_load_and_back() {
    let release = PathBuf::from(tool(repository("hack/released.sh")).succeeds().await);
    let (old, chart) = (release.join("dlock").display().to_string(), repository("charts/dlock"));
    let (cluster, redis) = tokio::join!(Cluster::without_crds(), Server::redis());
    let ns = cluster.namespace().await;

    for values in ["charts/dlock/values.yaml", "tests/chart/everything.yaml"] {
        ns.helm(&["template", "dlock"]).arg(&chart).arg("--values").arg(release.join(values)).succeeds().await;
    }
    let backend = json!({"name": "cache", "url": redis.url(), "namespaces": ["*"], "lockPrefixes": ["key:"]});
    let config = ns.file("backends.json", &json!({"backends": [backend]}).to_string());
    ns.helm(&["install", "dlock"]).arg(release.join("charts/dlock")).arg("--values").arg(&config).succeeds().await;
    ns.kubectl(&["wait", "--for=condition=Established", "--timeout=90s", "crd", "--all"]).succeeds().await;
    let account = ns.as_service_account("dlock-operator").await;
    // With no election both operators act at once, which is the hardest case.
    let flags = ["--leader-election=false", "--config", config.to_str().unwrap()];
    let mut old_operator = Operator::spawn_program(account.command(&old), &account, &flags);
    old_operator.ready().await;

    let stored = Stored::by(&old, &ns, &redis).await;
    let load = Load::start(&ns, &[&old, NEW]);
    load.goes_on().await;
    new_options_ask_for_an_upgrade(&ns).await;

    ns.helm(&["upgrade", "dlock", "--reset-then-reuse-values"]).arg(&chart).succeeds().await;
    assert!(!offers_grants_ahead(&ns).await, "an upgrade must leave the way back open");
    load.goes_on().await;
    let mut new_operator = Operator::start(&account, &flags).await;
    load.goes_on().await;
    stored.is_unchanged().await;
    old_operator.kill();
    load.goes_on().await;
    stored.is_unchanged().await;
    stored.carries_on(&old).await;
    new_options_work_and_the_old_client_reads_them(&ns, &old).await;

    ns.dlock(&["acquire", "key:rollback", "--ttl", "never", "--name", "rollback"]).succeeds().await;
    let value = redis.get("key:rollback").await.unwrap();
    assert!(value.contains(&format!("/{}/", ns.name)), "the operator has not identified its cluster: {value}");
    ns.running_pod("started-by-new").await;
    old_operator.restart().await;
    new_operator.kill();
    load.goes_on().await;
    ns.command(&old).args(["renew", "rollback"]).succeeds().await;
    ns.command(&old).args(["release", "rollback"]).succeeds().await;
    eventually("the old operator deletes the new one's key", async || redis.get("key:rollback").await.is_none()).await;
    ns.waits("after-new-pod", json!({})).await;
    ns.finish("started-by-new", "Succeeded").await;
    ns.granted("after-new-pod").await;

    allow_first_release(&ns, false).await;
    new_operator.restart().await;
    load.goes_on().await;
    old_operator.kill();
    the_old_operator_grants_nothing_beside_a_lone_hold(&ns, &mut old_operator, &mut new_operator).await;

    old_operator.kill();
    allow_first_release(&ns, true).await;
    new_operator.wait_for_log("no grant goes ahead").await;
    load.goes_on().await;
    old_operator.restart().await;
    new_operator.kill();
    load.goes_on().await;
    load.ends_with_no_fault().await;
}

async fn offers_grants_ahead(ns: &Namespace) -> bool {
    let mut list = ns.kubectl(&["get", "lockclaims", "--field-selector", "status.grantedAhead=true"]);
    list.finishes().await.status.success()
}

async fn allow_first_release(ns: &Namespace, allowed: bool) {
    let setting = format!("--set=crds.allowFirstRelease={allowed}");
    ns.helm(&["upgrade", "dlock", "--reset-then-reuse-values", &setting])
        .arg(repository("charts/dlock"))
        .succeeds()
        .await;
    eventually("the CRDs have changed", async || offers_grants_ahead(ns).await != allowed).await;
}

/// Both run afterwards.
async fn the_old_operator_grants_nothing_beside_a_lone_hold(ns: &Namespace, old: &mut Operator, new: &mut Operator) {
    let spec = json!({"lock": "lone", "ttl": "30s", "renewTime": "0"});
    assert_eq!(ns.holds("alone", spec).await["status"]["grantedAhead"], true);
    new.kill();
    ns.claim("rival", json!({"lock": "lone"})).await;
    old.restart().await;
    ns.claims().in_phase("rival", "Waiting").await;
    old.wait_for_log("the first release's operator is refused").await;
    assert_eq!(ns.claims().get("alone").await.phase(), "Held");

    new.restart().await;
    ns.release("alone").await;
    ns.granted("rival").await;
}

async fn new_options_ask_for_an_upgrade(ns: &Namespace) {
    ns.dlock(&["acquire", "early", "--ttl", "1h", "--name", "early"]).succeeds().await;
    for line in ["renew early --ttl 2h", "abandon early --reason test", "run schema --once v7 -- true"] {
        let refused = ns.dlock(&line.split(' ').collect::<Vec<_>>()).finishes().await;
        assert_eq!(refused.code, Some(69), "{}", refused.stderr);
        assert_mentions(&refused.stderr, &["older than this client", "helm upgrade"]);
    }
    ns.still(&[("early", "Held")]).await;
}

async fn new_options_work_and_the_old_client_reads_them(ns: &Namespace, old: &str) {
    ns.dlock(&["renew", "early", "--ttl", "2h"]).succeeds().await;
    assert_mentions(&ns.command(old).args(["status", "early"]).succeeds().await, &["2h"]);
    ns.dlock(&["abandon", "early", "--reason", "step 3 failed"]).succeeds().await;
    ns.claims().in_phase("early", "Expired").await;
    let lost = ns.command(old).args(["renew", "early"]).finishes().await;
    assert_eq!(lost.code, Some(76));
    assert_mentions(&lost.stderr, &["step 3 failed"]);
    ns.command(old).args(["run", "early", "--", "true"]).succeeds().await;

    ns.dlock(&["run", "schema", "--once", "v7", "--", "true"]).succeeds().await;
    ns.command(old).args(["run", "schema", "--", "true"]).succeeds().await;
    ns.dlock(&["run", "schema", "--once", "v7", "--", "false"]).succeeds().await;
    let job = Job::with(ns, "reindex", json!({"dlock.dev/lock-name": "index"})).await;
    job.run("attempt").await;
    assert_mentions(&ns.command(old).args(["status", "index"]).succeeds().await, &["job/reindex"]);
    job.fail("attempt").await;
    job.delete().await;
    ns.command(old).args(["run", "index", "--", "true"]).succeeds().await;
}
