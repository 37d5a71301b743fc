//! What the admission policies make of a Pod's annotations.

use serde_json::{Value, json};

use super::admission::{KINDS, try_out, workload};
use crate::support::{Finished, Namespace, Run, eventually};

const NO_JOB: &str = "no Job controls the Pod";

/// Where the Pod or its template is in an object of this kind.
fn pod_path(kind: &str) -> &'static str {
    match kind {
        "Pod" => "",
        "CronJob" => "/spec/jobTemplate/spec/template",
        _ => "/spec/template",
    }
}

/// A workload that takes the lock `notes`, and whose Pod has the annotation `dlock.dev/KEY`.
fn annotated(kind: &str, name: &str, key: &str, value: &str) -> Value {
    let mut object: Value = serde_json::from_str(&workload(kind, name, Some("notes"), true)).unwrap();
    object.pointer_mut(pod_path(kind)).unwrap()["metadata"]["annotations"][format!("dlock.dev/{key}")] = value.into();
    if kind == "Deployment" {
        object["spec"]["strategy"]["type"] = "Recreate".into();
    }
    object
}

fn lines(objects: impl IntoIterator<Item = Value>) -> String {
    objects.into_iter().map(|object| format!("{object}\n")).collect()
}

/// `count` copies of `item`, with its `N` counted up.
fn items(count: usize, item: &str, separator: &str) -> String {
    (0..count).map(|number| item.replace('N', &number.to_string())).collect::<Vec<_>>().join(separator)
}

/// Lists of `count` locks, in each way that people and tools write them.
fn lists_of(count: usize) -> Vec<String> {
    let flow = |item, end| format!("[{}{end}]", items(count, item, ", "));
    vec![
        flow("db-N", ""),
        flow("db-N", ", "),
        flow(r#""a,\",N""#, ""),
        flow("'it''s,N'", ""),
        flow(r#"{lock: "a},N", mode: Shared}"#, ""),
        items(count, "- db-N", "\n"),
        items(count, "- lock: db-N\n  mode: Shared # reads, and only that", "\n"),
    ]
}

pub async fn rejects_what_would_keep_the_gate_shut(ns: &Namespace) {
    let each_kind = lines(KINDS.map(|kind| annotated(kind, "a", "timeout", "5s")));
    let unknown = "dlock.dev/timeout is not an annotation that dlock knows";
    let rejects = async || try_out(ns, &each_kind).await.stderr.matches(unknown).count() == KINDS.len();
    eventually("the policy rejects each kind", rejects).await;

    let texts = |values: &[&str]| values.iter().map(ToString::to_string).collect::<Vec<_>>();
    let timeouts = ["", "30", "1d", "-5s", "1h 30m", "720h1s", "9999999h", "99999999999s"];
    for (key, right, wrong, advice) in [
        ("scope", texts(&["Pod", " Job\n"]), texts(&["job", "CronJob", ""]), "write Pod or Job"),
        ("mode", texts(&["Exclusive", "Shared "]), texts(&["shared"]), "write Exclusive or Shared"),
        ("permits", texts(&["1", "+02", "1000"]), texts(&["0", "1001", "1.5", "two"]), "from 1 to 1000"),
        ("priority", texts(&["-2147483648", "+007"]), texts(&["2147483648", "high", "1e30"]), "a whole number"),
        ("lock-namespace", texts(&["a", &"a".repeat(63)]), texts(&["Shop", "a.b", &"a".repeat(64)]), "a namespace"),
        ("wait-timeout", texts(&["0", "0s", " 1h30m ", "1.5s", "720h"]), texts(&timeouts), "such as 90s"),
        ("want-item", texts(&["blue", " iPhone 15\n"]), texts(&["", "a\tb", &"ü".repeat(65)]), "cannot name an item"),
        ("note", texts(&["", &"売".repeat(1024)]), texts(&[&"x".repeat(1025)]), "at most 1024 characters"),
        (
            "more-locks",
            texts(&["", "null", "[]", "[a,\n b]\n", "# first\n- a", "[a] # and no more", "---\n- a"]),
            texts(&["db", "db-a,db-b", "{lock: db}", "[db", "-db"]),
            "is not a YAML list",
        ),
        ("more-locks", lists_of(10), lists_of(11), "more than ten"),
    ] {
        let jobs = |values: &[String]| lines(values.iter().map(|value| annotated("Job", "a", key, value)));
        let answer = try_out(ns, &jobs(&right)).await;
        assert_eq!(answer.code, Some(0), "{key}: {answer:?}");
        let Finished { stdout, stderr, .. } = try_out(ns, &jobs(&wrong)).await;
        assert!(stdout.is_empty() && stderr.matches(advice).count() == wrong.len(), "{key}: {stdout}{stderr}");
    }

    // A Pod from a backup has what the operator wrote.
    let restored = lines(["token", "slot", "grants", "progress"].map(|key| annotated("Pod", "a", key, "0")));
    assert_eq!(try_out(ns, &restored).await.stderr, "");
    let mut takes_no_lock: Value = serde_json::from_str(&workload("Pod", "a", None, false)).unwrap();
    takes_no_lock["metadata"]["annotations"] = json!({"dlock.dev/scope": "job"});
    assert_eq!(try_out(ns, &takes_no_lock.to_string()).await.code, Some(0));
}

pub async fn only_a_job_has_scope_job(ns: &Namespace) {
    for kind in KINDS {
        let answer = try_out(ns, &annotated(kind, "a", "scope", "Job").to_string()).await;
        assert_eq!(answer.stderr.contains(NO_JOB), !kind.ends_with("Job"), "{kind}: {answer:?}");
    }
    let owned_by = |api_version: &str, kind: &str, controller: bool| {
        let mut pod = annotated("Pod", "orphan", "scope", "Job");
        let owner = json!({"apiVersion": api_version, "kind": kind, "name": "a", "uid": "1", "controller": controller});
        pod["metadata"]["ownerReferences"] = json!([owner]);
        // An empty name keeps it at the gate, where the policy looks at it.
        pod["metadata"]["annotations"]["dlock.dev/lock-name"] = "".into();
        pod.to_string()
    };
    for pod in [
        owned_by("batch/v1", "Job", false),
        owned_by("apps/v1", "ReplicaSet", true),
        owned_by("batch.volcano.sh/v1alpha1", "Job", true),
    ] {
        assert!(try_out(ns, &pod).await.stderr.contains(NO_JOB), "{pod}");
    }

    ns.apply(&owned_by("batch/v1", "Job", true)).await;
    ns.kubectl(&["patch", "pod/orphan", "--type=merge", "-p", r#"{"metadata": {"ownerReferences": null}}"#])
        .succeeds()
        .await;
    ns.kubectl(&["delete", "pod/orphan"]).succeeds().await;
}

pub async fn warns_of_a_time_out_that_repeats(ns: &Namespace) {
    let warning = async |object: &Value| {
        let answer = try_out(ns, &object.to_string()).await;
        assert_eq!(answer.code, Some(0), "{answer:?}");
        answer.stderr
    };
    let timed = |kind| annotated(kind, "a", "wait-timeout", "0s");
    eventually("the policy is active", async || !warning(&timed("Job")).await.is_empty()).await;

    let on_condition = |kind: &str| json!({"action": "FailJob", "onPodConditions": [{"type": kind, "status": "True"}]});
    let on_exit = json!({"action": "FailJob", "onExitCodes": {"operator": "In", "values": [1]}});
    for (kind, path) in [("Job", "/spec"), ("CronJob", "/spec/jobTemplate/spec")] {
        for (fields, skips) in [
            (json!({}), false),
            (json!({"backoffLimit": 1}), false),
            (json!({"podFailurePolicy": {"rules": [on_exit, on_condition("DisruptionTarget")]}}), false),
            (json!({"podFailurePolicy": {"rules": [on_exit, on_condition("dlock.dev/Refused")]}}), true),
            (json!({"backoffLimit": 0}), true),
            (json!({"completionMode": "Indexed", "completions": 2, "backoffLimitPerIndex": 0}), true),
        ] {
            let mut object = timed(kind);
            object.pointer_mut(path).unwrap().as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
            let said = warning(&object).await;
            assert!(if skips { said.is_empty() } else { said.contains("to skip the turn") }, "{object}: {said}");
        }
    }
    for kind in ["Deployment", "StatefulSet", "DaemonSet"] {
        let said = warning(&timed(kind)).await;
        // A gated DaemonSet is also warned of its rollout.
        let warnings = 1 + usize::from(kind == "DaemonSet");
        assert!(said.contains(&format!("a {kind} replaces failed Pods")) && said.lines().count() == warnings, "{said}");
    }
    assert_eq!(warning(&timed("Pod")).await, "");
}

/// Call this before the policies are there.
pub async fn make_mistakes(ns: &Namespace) {
    ns.apply(&annotated("Pod", "unknown", "timeout", "5s").to_string()).await;
    ns.apply(&annotated("CronJob", "wrong", "mode", "shared").to_string()).await;
}

pub async fn an_update_may_leave_a_mistake(ns: &Namespace) {
    ns.kubectl(&["annotate", "pod/unknown", "dlock.dev/note=left"]).succeeds().await;
    assert!(ns.kubectl(&["annotate", "pod/unknown", "dlock.dev/scope=Job"]).fails().await.contains(NO_JOB));
    ns.kubectl(&["annotate", "pod/unknown", "dlock.dev/timeout-"]).succeeds().await;
    eventually("the gate is lifted", async || ns.get("pod/unknown").await["spec"]["schedulingGates"].is_null()).await;
    ns.kubectl(&["annotate", "pod/unknown", "dlock.dev/scope=too-late-to-matter"]).succeeds().await;
    ns.kubectl(&["delete", "pod/unknown"]).succeeds().await;

    let mut cron_job = annotated("CronJob", "wrong", "mode", "shared");
    cron_job["spec"]["schedule"] = "@hourly".into();
    ns.apply(&cron_job.to_string()).await;
    let still_wrong = annotated("CronJob", "wrong", "mode", "SHARED");
    assert!(ns.apply_fails(&still_wrong.to_string()).await.contains("write Exclusive or Shared"));
}
