//! What values make of the chart, and which are refused.

use std::{fs, process::Command};

use serde_json::{Value, json};

use super::{HELMS, path};
use crate::support::{Cluster, Run, tool};

pub fn objects(manifest: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(manifest).unwrap()
}

pub fn template_by(helm: &str, release: &str, values: &str) -> Command {
    let mut helm = tool(helm);
    // Helm 3 would take the cluster to be older than the chart allows.
    helm.args(["template", release, &path("charts/dlock"), "--kube-version=1.32.0", "--values", "-"]).input(values);
    helm
}

fn template(values: &str) -> Command {
    template_by("helm", "dlock", values)
}

async fn everything() -> Vec<Value> {
    objects(&template(include_str!("everything.yaml")).succeeds().await)
}

pub fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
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
async fn each_format_and_hash_reaches_the_operators_config() {
    let formats = ["plain", "redisson", "spring", "python-redis-lock"].map(|it| ("redis://a", "format", it));
    let hashes = ["crc32", "java", "rendezvous", "ketama"].map(|it| ("memcache://a,b", "hash", it));
    let backends: Vec<_> = (formats.into_iter().chain(hashes))
        .map(|(url, field, value)| json!({"name": value, "url": url, "namespaces": ["*"], field: value}))
        .collect();
    let values = json!({"backends": backends});
    let objects = objects(&template(&values.to_string()).succeeds().await);
    let config = find(&objects, "ConfigMap", "dlock-operator")["data"]["config.yaml"].as_str().unwrap();
    assert_eq!(serde_saphyr::from_str::<Value>(config).unwrap(), values);
}

#[tokio::test]
async fn the_http_api_has_both_ip_families_inside_the_cluster_and_outside_it_if_asked() {
    for (service, policy) in [
        ("{}", json!("PreferDualStack")),
        ("{ipFamilyPolicy: SingleStack}", json!("SingleStack")),
        ("{type: LoadBalancer}", json!(null)),
        ("{type: NodePort, ipFamilyPolicy: RequireDualStack}", json!("RequireDualStack")),
    ] {
        let objects = objects(&template(&format!("http: {{enabled: true, service: {service}}}")).succeeds().await);
        assert_eq!(find(&objects, "Service", "dlock-http")["spec"]["ipFamilyPolicy"], policy, "{service}");
    }
}

#[tokio::test]
async fn helm_3_renders_the_same() {
    let by_helm_3 = template_by("helm3", "dlock", include_str!("everything.yaml")).succeeds().await;
    assert_eq!(objects(&by_helm_3), everything().await);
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
    assert!(include_str!("../../examples/standby.yaml").contains(image));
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
        ("backends: [{name: a, namespaces: [shop], url: }]", "url"),
        ("backends: [{name: a, url: 'redis://a'}]", "namespaces"),
        ("backends: [{name: a, url: 'redis://a', namespaces: }]", "namespaces"),
        ("backends: [{name: a, url: 'redis://a', namespaces: [shop], format: redlock}]", "redisson"),
        ("backends: [{name: a, url: 'memcache://a', namespaces: [shop], hash: md5}]", "ketama"),
        ("backends: [{name: a, urlSecret: {name: a}, namespaces: [shop]}]", "key"),
        ("backends: [{name: a, url: 'redis://:hunter2@a', namespaces: [shop]}]", "use passwordSecret"),
    ] {
        for helm in HELMS {
            let error = template_by(helm, "dlock", values).fails().await;
            assert!(error.contains(named) && !error.contains("hunter2"), "{helm}, {values}: {error}");
        }
    }
}
