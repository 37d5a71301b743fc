//! The Helm chart on a control plane. What needs a node is in `tests/e2e`.

mod admission;
mod annotations;
mod empty_values;
mod monitoring;
mod names;
mod rights;
mod uninstall;
mod values;

use serde_json::json;

use crate::support::{Cluster, Namespace, Run, repository};

const HELMS: [&str; 2] = ["helm", "helm3"];

fn path(relative: &str) -> String {
    repository(relative).display().to_string()
}

/// Installs from the archive, outside the checkout, as a user of a release would.
async fn install_packaged(ns: &Namespace, flags: &[&str]) -> String {
    let scratch = ns.path("");
    ns.helm(&["package", &path("charts/dlock")]).current_dir(&scratch).succeeds().await;
    let archive = concat!("./dlock-", env!("CARGO_PKG_VERSION"), ".tgz");
    ns.helm(&["install", "dlock", archive]).args(flags).current_dir(&scratch).succeeds().await
}

/// One test, because what it installs is cluster-wide and a cluster is costly.
#[tokio::test]
async fn the_default_install_works_and_guards() {
    let cluster = Cluster::without_crds().await;
    let home = cluster.namespace().await;
    let earlier = cluster.namespace().await;
    annotations::make_mistakes(&earlier).await;
    let notes = install_packaged(&home, &[]).await;
    home.kubectl(&["wait", "--for=condition=Established", "--timeout=90s", "crd", "--all"]).succeeds().await;

    let operator = rights::operator_of_release(&home, &[]).await;
    let ns = cluster.namespace().await;
    admission::rejects_a_label_or_gate_alone(&ns).await;
    annotations::rejects_what_would_keep_the_gate_shut(&ns).await;
    tokio::join!(
        annotations::only_a_job_has_scope_job(&ns),
        annotations::warns_of_a_time_out_that_repeats(&ns),
        annotations::an_update_may_leave_a_mistake(&earlier),
        admission::allows_the_rest_of_a_pods_life(&ns),
        admission::a_restored_holder_must_queue_again(&ns),
        admission::policies_are_stored_as_rendered(&home),
        admission::warns_of_likely_mistakes(&ns),
        admission::warns_of_a_rollout_that_cannot_finish(&ns),
        rights::user_roles_allow_only_their_part(&ns),
        rights::operator_has_no_more_than_it_needs(&home),
        rights::operator_can_do_its_work(&ns, &operator),
        the_notes_work_as_typed(&home, &notes),
        values::everything_is_valid_and_restricted(&cluster),
    );
    monitoring::queries_name_real_metrics(&ns, &operator).await;
    uninstall::says_what_it_waits_for_and_finishes(&home, &ns).await;
}

async fn the_notes_work_as_typed(ns: &Namespace, notes: &str) {
    let is_prose = |line: &&str| line.starts_with("Or ") || line.is_empty();
    let commands = notes.lines().skip_while(|line| !line.starts_with("kubectl"));
    let commands: Vec<_> =
        commands.take_while(|line| !line.starts_with("The ")).filter(|line| !is_prose(line)).collect();
    let output = ns.shell(&commands.join("\n")).succeeds().await;
    assert!(output.contains("alice") && output.ends_with("I hold it"), "{output}");
}

#[tokio::test]
async fn one_namespace_needs_no_cluster_wide_object() {
    let cluster = Cluster::shared();
    let (home, ns) = (cluster.namespace().await, cluster.namespace().await);
    let values =
        format!("watchNamespace={},crds.install=false,userRoles.create=false,admissionPolicies.enabled=false", ns.name);
    let backends = json!([{"name": "cache", "url": "redis://cache", "namespaces": ["*"]}]);
    install_packaged(&home, &["--set", &values, "--set-json", &format!("backends={backends}")]).await;
    let manifest = home.helm(&["get", "manifest", "dlock"]).succeeds().await;
    for object in values::objects(&manifest) {
        assert!(object["metadata"]["namespace"].is_string(), "cluster-wide: {object}");
    }

    let operator = rights::operator_of_release(&home, &["--watch-namespace", &ns.name]).await;
    rights::operator_can_do_its_work(&ns, &operator).await;
    let account = home.as_service_account("dlock-operator").await;
    account.kubectl(&["get", "namespace", &ns.name]).succeeds().await;
    account.kubectl(&["get", "namespace", "kube-system"]).fails().await;
}
