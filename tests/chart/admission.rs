//! The admission policies for the label and the gate, and their warnings.

use serde_json::{Value, json};

use super::values::{find, objects};
use crate::support::{Finished, Namespace, Run, eventually, eventually_some};

const NO_GATE: &str = "has the label dlock.dev/lock but not its gate";
const NO_LABEL: &str = "has the gate dlock.dev/lock but not its label";
const STANDBYS: &str = "dlock run LOCK -- PROGRAM";
const SURGE: &str = "stalls its own rolling update";
pub const KINDS: [&str; 6] = ["Pod", "Job", "CronJob", "Deployment", "StatefulSet", "DaemonSet"];

/// A manifest whose Pod has the label for `lock`, the gate, both or neither.
pub fn workload(kind: &str, name: &str, lock: Option<&str>, gated: bool) -> String {
    let mut pod = json!({"spec": {"containers": [{"name": "main", "image": "none"}]}});
    if let Some(lock) = lock {
        pod["metadata"]["labels"]["dlock.dev/lock"] = lock.into();
    }
    if gated {
        pod["spec"]["schedulingGates"] = json!([{"name": "dlock.dev/lock"}]);
    }
    let mut object = match kind {
        "Pod" => pod,
        "Job" | "CronJob" => {
            pod["spec"]["restartPolicy"] = "Never".into();
            let job = json!({"spec": {"template": pod}});
            if kind == "Job" { job } else { json!({"spec": {"schedule": "@daily", "jobTemplate": job}}) }
        }
        _ => {
            pod["metadata"]["labels"]["app"] = name.into();
            json!({"spec": {"selector": {"matchLabels": {"app": name}}, "template": pod}})
        }
    };
    object["apiVersion"] = match kind {
        "Pod" => "v1",
        "Job" | "CronJob" => "batch/v1",
        _ => "apps/v1",
    }
    .into();
    object["kind"] = kind.into();
    object["metadata"]["name"] = name.into();
    object.to_string()
}

pub async fn try_out(ns: &Namespace, manifest: &str) -> Finished {
    ns.kubectl(&["create", "--dry-run=server", "--validate=false", "-f", "-"]).input(manifest).finishes().await
}

/// A default that the API server fills in shows as a difference in Argo CD.
pub async fn policies_are_stored_as_rendered(home: &Namespace) {
    let mut rendered = objects(&home.helm(&["get", "manifest", "dlock"]).succeeds().await);
    rendered.retain(|object| object["apiVersion"] == "admissionregistration.k8s.io/v1");
    let stored = home.get("validatingadmissionpolicies,validatingadmissionpolicybindings").await;
    let stored = stored["items"].as_array().unwrap();
    assert!(rendered.len() >= 6 && rendered.len() == stored.len(), "{} of {}", rendered.len(), stored.len());
    for object in &rendered {
        let (kind, name) = (object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
        assert_eq!(find(stored, kind, name)["spec"], object["spec"], "{kind} {name}");
    }
}

pub async fn rejects_a_label_or_gate_alone(ns: &Namespace) {
    let mistake = workload("Pod", "a", Some("a"), false);
    eventually("the policy is active", async || try_out(ns, &mistake).await.stderr.contains(NO_GATE)).await;

    let each_kind = |lock, gated| KINDS.map(|kind| workload(kind, "a", lock, gated)).join("\n");
    for (lock, gated, message) in [(Some("a"), false, NO_GATE), (None, true, NO_LABEL)] {
        let answer = try_out(ns, &each_kind(lock, gated)).await;
        assert_eq!(answer.stderr.matches(message).count(), KINDS.len(), "{answer:?}");
    }
    for (lock, gated) in [(Some("a"), true), (None, false)] {
        let answer = try_out(ns, &each_kind(lock, gated)).await;
        assert_eq!(answer.code, Some(0), "{answer:?}");
    }

    ns.apply(&workload("CronJob", "nightly", Some("a"), true)).await;
    assert!(ns.apply_fails(&workload("CronJob", "nightly", Some("a"), false)).await.contains(NO_GATE));
    assert!(ns.apply_fails(&workload("CronJob", "nightly", None, true)).await.contains(NO_LABEL));
    ns.apply(&workload("CronJob", "nightly", None, false)).await;
}

pub async fn allows_the_rest_of_a_pods_life(ns: &Namespace) {
    ns.apply(&workload("Pod", "first", Some("life"), true)).await;
    eventually("the gate is lifted", async || ns.get("pod/first").await["spec"]["schedulingGates"].is_null()).await;
    ns.apply(&workload("Pod", "second", Some("life"), true)).await;

    ns.kubectl(&["annotate", "pod/first", "pod/second", "seen=yes"]).succeeds().await;
    assert!(ns.kubectl(&["label", "pod/second", "dlock.dev/lock-"]).fails().await.contains(NO_LABEL));
    ns.kubectl(&["label", "pod/first", "dlock.dev/lock-"]).succeeds().await;
    assert!(ns.kubectl(&["label", "pod/first", "dlock.dev/lock=other"]).fails().await.contains(NO_GATE));
}

pub async fn a_restored_holder_must_queue_again(ns: &Namespace) {
    let token = async || {
        let lifted = async || Some(ns.get("pod/saved").await).filter(|pod| pod["spec"]["schedulingGates"].is_null());
        let pod = eventually_some("the gate is lifted", lifted).await;
        pod["metadata"]["annotations"]["dlock.dev/token"].as_str().unwrap().parse::<u64>().unwrap()
    };
    ns.apply(&workload("Pod", "saved", Some("backup"), true)).await;
    let first = token().await;
    let mut saved = ns.get("pod/saved").await;
    saved["spec"]["nodeName"] = "old-node".into();
    ns.file("pod.yaml", &saved.to_string());
    ns.kubectl(&["delete", "pod/saved"]).succeeds().await;
    assert!(try_out(ns, &saved.to_string()).await.stderr.contains(NO_GATE));

    let section = include_str!("../../docs/jobs.md").split_once("## Restoring a Pod").unwrap().1;
    let way_out = section.split("```").nth(1).unwrap().strip_prefix("sh").unwrap();
    ns.shell(way_out).current_dir(ns.path("")).succeeds().await;
    assert!(token().await > first);
    ns.kubectl(&["delete", "pod/saved"]).succeeds().await;
}

async fn advice_is_active(ns: &Namespace) {
    let rolling = workload("Deployment", "a", Some("a"), true);
    eventually("a gated Deployment gets a warning", async || try_out(ns, &rolling).await.stderr.contains(SURGE)).await;
}

pub async fn warns_of_a_rollout_that_cannot_finish(ns: &Namespace) {
    advice_is_active(ns).await;
    let rolling = |surge: Value, most: Value| json!({"rollingUpdate": {"maxSurge": surge, "maxUnavailable": most}});
    let (recreate, advised) = (json!({"type": "Recreate"}), rolling(json!(0), json!(1)));
    let (plain, shared) = (json!({}), json!({"dlock.dev/mode": "Shared"}));
    let mixed = json!({"dlock.dev/mode": "Shared", "dlock.dev/more-locks": "[b]"});
    for (kind, spec, annotations, warnings) in [
        ("Deployment", json!({}), &plain, &[SURGE][..]),
        ("Deployment", json!({"strategy": rolling(json!(1), json!(0))}), &plain, &[SURGE]),
        ("Deployment", json!({"strategy": recreate}), &plain, &[]),
        ("Deployment", json!({"strategy": advised}), &plain, &[]),
        ("Deployment", json!({"strategy": rolling(json!("0%"), json!("25%"))}), &plain, &[]),
        ("Deployment", json!({"strategy": rolling(json!(1), json!(1))}), &plain, &[]),
        ("Deployment", json!({"replicas": 3}), &plain, &[STANDBYS, SURGE]),
        ("Deployment", json!({"replicas": 4}), &plain, &[STANDBYS]),
        ("Deployment", json!({"replicas": 3, "strategy": recreate}), &plain, &[STANDBYS]),
        ("Deployment", json!({"replicas": 3}), &shared, &[]),
        ("Deployment", json!({"replicas": 3}), &mixed, &[STANDBYS, SURGE]),
        ("StatefulSet", json!({}), &plain, &[]),
        ("StatefulSet", json!({"replicas": 3}), &plain, &[STANDBYS]),
        ("StatefulSet", json!({"replicas": 3, "podManagementPolicy": "Parallel"}), &plain, &[STANDBYS]),
        ("StatefulSet", json!({"replicas": 3, "updateStrategy": {"type": "OnDelete"}}), &plain, &[STANDBYS]),
        ("DaemonSet", json!({}), &plain, &[STANDBYS]),
        ("DaemonSet", json!({"updateStrategy": rolling(json!("10%"), json!(0))}), &plain, &[STANDBYS, SURGE]),
        ("DaemonSet", json!({}), &shared, &[]),
        ("Job", json!({"parallelism": 3}), &plain, &[]),
    ] {
        let mut manifest: Value = serde_json::from_str(&workload(kind, "a", Some("a"), true)).unwrap();
        manifest["spec"].as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
        manifest["spec"]["template"]["metadata"]["annotations"] = annotations.clone();
        let Finished { code, stderr, .. } = try_out(ns, &manifest.to_string()).await;
        let named = stderr.matches(&format!("this gated {kind}")).count();
        let is_right =
            warnings.iter().all(|it| stderr.contains(it)) && [named, stderr.lines().count()] == [warnings.len(); 2];
        assert!(code == Some(0) && is_right, "{manifest}: {stderr}");
    }
    assert_eq!(try_out(ns, include_str!("../../examples/standby.yaml")).await.stderr, "");
}

pub async fn warns_of_likely_mistakes(ns: &Namespace) {
    advice_is_active(ns).await;
    let misplaced = workload("Job", "misplaced", None, false)
        .replace(r#""name":"misplaced""#, r#""name": "misplaced", "labels": {"dlock.dev/lock": "a"}"#);
    let answer = try_out(ns, &misplaced).await;
    assert!(answer.code == Some(0) && answer.stderr.contains("put it on the Pod template"), "{answer:?}");

    let (job, cron_job, cron_pod) = ("/spec/template", "/spec/jobTemplate", "/spec/jobTemplate/spec/template");
    let gated = Some("a");
    for (kind, lock, place, field, key, value, warning) in [
        ("Pod", None, "", "annotations", "lock", "db", "takes no lock, though it has dlock.dev/lock"),
        ("Job", None, job, "annotations", "lock-name", "db", "though it has dlock.dev/lock-name"),
        ("CronJob", None, cron_pod, "labels", "locks", "db", "though it has dlock.dev/locks"),
        ("CronJob", None, cron_job, "labels", "lock", "db", "label dlock.dev/lock takes no lock here"),
        ("Job", None, "", "annotations", "lock", "db", "does nothing here"),
        ("CronJob", gated, cron_job, "annotations", "mode", "Shared", "does nothing here"),
        ("Job", gated, job, "annotations", "lock-name", "db-a,db-b", "list the others in dlock.dev/more-locks"),
        ("Pod", gated, "", "annotations", "lock-name", "[a b]", "looks like a list"),
        ("Pod", gated, "", "annotations", "item", "blue", "write dlock.dev/want-item"),
        ("Pod", gated, "", "annotations", "item.url", "copied", ""),
        ("Pod", gated, "", "annotations", "lock-name", "order:42", ""),
        ("Job", gated, job, "annotations", "mode", "Shared", ""),
    ] {
        let mut manifest: Value = serde_json::from_str(&workload(kind, "a", lock, lock.is_some())).unwrap();
        manifest.pointer_mut(place).unwrap()["metadata"][field][format!("dlock.dev/{key}")] = value.into();
        let Finished { code, stderr, .. } = try_out(ns, &manifest.to_string()).await;
        let warnings = usize::from(!warning.is_empty());
        assert!(
            code == Some(0) && stderr.contains(warning) && stderr.lines().count() == warnings,
            "{manifest}: {stderr}"
        );
    }
    for kind in KINDS {
        assert_eq!(try_out(ns, &workload(kind, "plain", None, false)).await.stderr, "");
    }
}
