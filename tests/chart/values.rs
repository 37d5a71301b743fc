//! What values make of the chart, and which are refused.

use std::{fs, process::Command};

use serde_json::Value;

use super::path;
use crate::support::{Cluster, Run, tool};

pub fn objects(manifest: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(manifest).unwrap()
}

fn template(values: &str) -> Command {
    let mut helm = tool("helm");
    helm.args(["template", "dlock", &path("charts/dlock"), "--values", "-"]).input(values);
    helm
}

async fn everything() -> Vec<Value> {
    objects(&template(include_str!("everything.yaml")).succeeds().await)
}

fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let wanted = |object: &&Value| object["kind"] == kind && object["metadata"]["name"] == name;
    objects.iter().find(wanted).unwrap_or_else(|| panic!("no {kind} {name}"))
}

/// The API server judges each object of a built-in kind, and its Pods by the restricted level.
pub async fn everything_is_valid_and_restricted(cluster: &Cluster) {
    let ns = cluster.existing_namespace("default");
    ns.kubectl(&["label", "namespace/default", "pod-security.kubernetes.io/warn=restricted"]).succeeds().await;
    let mut objects = everything().await;
    objects.retain(|object| {
        object["metadata"]["namespace"].is_string() && object["apiVersion"] != "monitoring.coreos.com/v1"
    });
    let manifest: String = objects.iter().map(Value::to_string).collect();
    let strict = ["create", "--dry-run=server", "--warnings-as-errors", "-f", "-"];
    ns.kubectl(&strict).input(&manifest).succeeds().await;

    let loose = manifest.replace(r#""runAsNonRoot":true"#, r#""runAsNonRoot":false"#);
    assert!(ns.kubectl(&strict).input(&loose).fails().await.contains("would violate PodSecurity"));
}

#[tokio::test]
async fn the_http_api_has_no_rights() {
    let objects = everything().await;
    let account = &find(&objects, "Deployment", "dlock-http")["spec"]["template"]["spec"]["serviceAccountName"];
    assert_eq!(account, "dlock-http");
    let subjects: Vec<_> = objects.iter().filter_map(|object| object["subjects"].as_array()).flatten().collect();
    assert!(!subjects.is_empty() && subjects.iter().all(|subject| subject["name"] != *account));
}

#[tokio::test]
async fn the_operator_starts_with_the_rendered_backends() {
    let objects = everything().await;
    let ns = Cluster::shared().namespace().await;
    let volume = &find(&objects, "Deployment", "dlock-operator")["spec"]["template"]["spec"]["volumes"][0];
    for source in volume["projected"]["sources"].as_array().unwrap() {
        if let Some(file) = source["secret"]["items"][0]["path"].as_str() {
            fs::create_dir_all(ns.path(file).parent().unwrap()).unwrap();
            // No lock uses these backends, so nothing connects to them.
            ns.file(file, "memcache://cache.invalid:11211");
        }
    }
    let config = find(&objects, "ConfigMap", "dlock-operator")["data"]["config.yaml"].as_str().unwrap();
    assert!(config.contains("passwordFile") && config.contains("urlFile"), "{config}");
    ns.operator_with(&["--config", ns.file("config.yaml", config).to_str().unwrap()]).await;
}

#[tokio::test]
async fn an_alert_can_be_left_out() {
    let rules = find(&everything().await, "PrometheusRule", "dlock-alerts").to_string();
    assert!(rules.contains("DlockNoLeader") && !rules.contains("DlockLongWait"), "{rules}");
}

#[tokio::test]
async fn the_chart_has_the_packages_version() {
    let objects = objects(&template("").succeeds().await);
    let pod = &find(&objects, "Deployment", "dlock-operator")["spec"]["template"]["spec"];
    let image = concat!("localhost/dlock:", env!("CARGO_PKG_VERSION"));
    assert_eq!(pod["containers"][0]["image"], image);
    assert!(include_str!("../../examples/migration.yaml").contains(image));
}

#[tokio::test]
async fn a_mistake_in_the_values_is_named() {
    for (values, named) in [
        ("replicas: 3", "replicas"),
        ("operator: {replica: 3}", "replica"),
        ("operator: {replicas: two}", "replicas"),
        ("log: {format: xml}", "format"),
        ("watchNamespace: Shop", "watchNamespace"),
        ("image: {digest: latest}", "digest"),
        ("prometheusRule: {without: [DlockLongWaits]}", "without"),
        ("backends: [{name: a, namespaces: [shop]}]", "url"),
        ("backends: [{name: a, url: 'redis://a'}]", "namespaces"),
        ("backends: [{name: a, urlSecret: {name: a}, namespaces: [shop]}]", "key"),
        ("backends: [{name: a, url: 'redis://:hunter2@a', namespaces: [shop]}]", "use passwordSecret"),
    ] {
        let error = template(values).fails().await;
        assert!(error.contains(named) && !error.contains("hunter2"), "{values}: {error}");
    }
}
