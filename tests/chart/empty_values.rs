//! A key of the values that is left empty, as in `backends:`.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{
    HELMS, path,
    values::{objects, template_by},
};
use crate::support::{Cluster, Run};

const DEFAULTS: &str = include_str!("../../charts/dlock/values.yaml");
const EVERYTHING: &str = include_str!("everything.yaml");

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// The path of each key, at any depth.
fn keys(values: &Value) -> Vec<Vec<String>> {
    let mut found = Vec::new();
    for (key, value) in values.as_object().into_iter().flatten() {
        found.push(vec![key.clone()]);
        found.extend(keys(value).into_iter().map(|rest| [vec![key.clone()], rest].concat()));
    }
    found
}

/// Where the chart passes defaults on as they are, Helm's own meaning of null holds.
fn null_takes_away(key: &[String]) -> bool {
    key.iter().any(|part| ["resources", "podSecurityContext", "securityContext"].contains(&part.as_str()))
        || key.starts_with(&["grafanaDashboard".to_owned(), "labels".to_owned()])
}

async fn each_key_left_empty_has_its_default(helm: &str) {
    let render = async |values: &Value| template_by(helm, "dlock", &values.to_string()).succeeds().await;
    let mut rendered = HashMap::new();
    for key in keys(&yaml(DEFAULTS)) {
        let (mut empty, mut absent) = (yaml(EVERYTHING), yaml(EVERYTHING));
        *key.iter().fold(&mut empty, |values, part| &mut values[part]) = Value::Null;
        let (last, parents) = key.split_last().unwrap();
        if let Some(parent) = absent.pointer_mut(&parents.iter().map(|part| format!("/{part}")).collect::<String>()) {
            parent.as_object_mut().unwrap().remove(last);
        }
        if !rendered.contains_key(&absent) {
            rendered.insert(absent.clone(), render(&absent).await);
        }
        // Parsing takes several times as long as rendering.
        let (text, default) = (render(&empty).await, &rendered[&absent]);
        let is_default = text == *default || objects(&text) == objects(default);
        assert_eq!(is_default, !null_takes_away(&key), "{}", key.join("."));
    }
}

#[tokio::test]
async fn has_its_default_with_helm_4() {
    each_key_left_empty_has_its_default("helm").await;
}

#[tokio::test]
async fn has_its_default_with_helm_3() {
    each_key_left_empty_has_its_default("helm3").await;
}

#[tokio::test]
async fn is_left_out_of_a_backend_or_of_labels() {
    let schema: Value = serde_json::from_str(include_str!("../../charts/dlock/values.schema.json")).unwrap();
    let plain = json!({"name": "a", "url": "redis://a", "namespaces": ["*"]});
    let mut backend = plain.clone();
    for field in schema["properties"]["backends"]["items"]["properties"].as_object().unwrap().keys() {
        backend[field] = plain[field].clone();
    }
    let empty = json!({"backends": [backend], "commonLabels": {"a": null}, "operator": {"nodeSelector": {"a": null}}});
    for helm in HELMS {
        let render = async |values: &Value| template_by(helm, "dlock", &values.to_string()).succeeds().await;
        assert_eq!(render(&empty).await, render(&json!({"backends": [plain]})).await, "{helm}");
    }
}

#[tokio::test]
async fn has_its_default_under_a_parent_chart() {
    let ns = Cluster::shared().existing_namespace("default");
    let parent = "mkdir -p parent/charts && echo '{apiVersion: v2, name: parent, version: 1.0.0}' >parent/Chart.yaml";
    let copy = format!("{parent} && cp -R '{}' parent/charts", path("charts/dlock"));
    ns.shell(&copy).current_dir(ns.path("")).succeeds().await;
    let top_keys = keys(&yaml(DEFAULTS)).into_iter().filter(|key| key.len() == 1 && !null_takes_away(key));
    let empty: Value = top_keys.map(|key| (key[0].clone(), Value::Null)).collect();
    for helm in HELMS {
        let render = async |values: &Value| {
            ns.file("parent/values.yaml", &json!({"dlock": values}).to_string());
            ns.command(helm).args(["template", "--kube-version=1.32.0"]).arg(ns.path("parent")).succeeds().await
        };
        assert_eq!(render(&empty).await, render(&json!({})).await, "{helm}");
    }
}
