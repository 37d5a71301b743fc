//! Which gated Pods are let through, and what the others are told.

use serde_json::json;

use crate::support::objects::{Fields, User, assert_mentions, served, served_through_proxy};
use crate::support::pods::{GATE, Pods, annotation, gates};
use crate::support::{Run, eventually};

#[tokio::test]
async fn one_write_gives_token_and_slot_and_lifts_only_dlocks_gate() {
    let (ns, proxy, _operator) = served_through_proxy().await;
    ns.pod_behind("first", json!({"example.com/kept": "yes"}), &["example.com/before", GATE, "example.com/after"])
        .await;
    let pod = ns.admitted("first").await;
    assert_eq!(gates(&pod), ["example.com/before", "example.com/after"]);
    assert_eq!((annotation(&pod, "token"), annotation(&pod, "slot")), (ns.claim_of("first").await.token(), 0));
    assert_eq!(pod["metadata"]["annotations"]["example.com/kept"], "yes");
    assert!(!pod.has_finalizer());

    assert_mentions(&ns.waiting_pod("second", json!(null)).await, &["lock db", "Held by first"]);
    assert_mentions(&ns.kubectl(&["describe", "pod/second"]).succeeds().await, &["Held by first"]);
    ns.still_gated("second").await;
    assert_eq!(proxy.count(|request| request.is_write() && request.path.contains("/pods/")), 1);
    let lists: Vec<_> = proxy.requests().into_iter().filter(|request| request.matches("GET", "/pods?")).collect();
    assert!(!lists.is_empty() && lists.iter().all(|list| list.path.contains("labelSelector=dlock.dev")), "{lists:?}");
}

#[tokio::test]
async fn annotations_set_permits_priority_and_mode() {
    let (ns, _operator) = served().await;
    ns.locks().create("db", json!({"permits": 3})).await;
    ns.pod("two", json!({"dlock.dev/permits": "2"})).await;
    ns.pod("one", json!({})).await;
    assert_eq!([ns.admitted("two").await, ns.admitted("one").await].map(|pod| annotation(&pod, "slot")), [0, 1]);
    for reader in ["reader-1", "reader-2"] {
        ns.waiting_pod(reader, json!({"dlock.dev/mode": "Shared"})).await;
    }
    ns.waiting_pod("urgent", json!({"dlock.dev/priority": "+10"})).await;

    ns.pods().delete("one").await;
    assert_eq!(annotation(&ns.admitted("urgent").await, "slot"), 1);
    ns.pods().delete("two").await;
    ns.still_gated("reader-1").await;
    ns.pods().delete("urgent").await;
    ns.admitted("reader-1").await;
    ns.admitted("reader-2").await;
}

#[tokio::test]
async fn pods_that_came_while_the_operator_was_away_are_served_in_order() {
    let (ns, mut operator) = served().await;
    operator.kill();
    let names = ["e", "d", "c", "b", "a"];
    for name in names {
        ns.pod(name, json!({})).await;
    }
    operator.restart().await;
    for name in names {
        ns.admitted(name).await;
        ns.pods().delete(name).await;
    }
}

#[tokio::test]
async fn a_pod_and_a_claim_share_a_lock_of_any_name() {
    const PATH: &str = "/data/売上 2026.csv";
    let (ns, _operator) = served().await;
    ns.holds("a", json!({"lock": PATH, "holder": "alice"})).await;
    assert_mentions(&ns.waiting_pod("pod", json!({"dlock.dev/lock-name": PATH})).await, &[PATH, "alice"]);
    ns.release("a").await;
    ns.admitted("pod").await;
    ns.waits("b", json!({"lock": PATH})).await;
}

#[tokio::test]
async fn a_bad_annotation_keeps_the_gate_shut_until_it_is_mended() {
    let (ns, _operator) = served().await;
    let mistakes = [
        ("mode", "shared", "Exclusive or Shared"),
        ("permits", "0", "from 1 to 1000"),
        ("priority", "high", "whole number"),
        ("lock-namespace", "Team A", "name of a namespace"),
        ("lock-name", "a\nb", "control character"),
        ("permit", "2", "use mode, permits"),
    ];
    for (name, value, advice) in mistakes {
        let key = format!("dlock.dev/{name}");
        ns.pod(name, json!({&key: value})).await;
        assert_mentions(&ns.event(name, "InvalidLockRequest").await, &[&key, advice]);
    }
    assert!(ns.claims().list().await.is_empty());
    ns.still_gated("mode").await;
    ns.pods().patch("mode", json!({"metadata": {"annotations": {"dlock.dev/mode": "Shared"}}})).await;
    ns.admitted("mode").await;
}

#[tokio::test]
async fn a_waiting_pod_follows_an_edit_and_survives_the_loss_of_its_claim() {
    let (ns, _operator) = served().await;
    ns.holds("holder", json!({})).await;
    ns.waiting_pod("moved", json!({})).await;
    ns.waiting_pod("refiled", json!({})).await;
    ns.pods().patch("moved", json!({"metadata": {"labels": {GATE: "other"}}})).await;
    ns.admitted("moved").await;
    ns.release(ns.claim_of("refiled").await.name()).await;
    ns.release("holder").await;
    ns.admitted("refiled").await;
    eventually("each Pod has one claim", async || ns.claims().list().await.len() == 2).await;
}

#[tokio::test]
async fn a_claim_that_a_user_filed_for_a_pod_does_not_lift_its_gate() {
    let (ns, _operator) = served().await;
    ns.holds("holder", json!({})).await;
    ns.waiting_pod("pod", json!({})).await;
    let pod = ns.pods().get("pod").await;
    ns.claim("elsewhere", json!({"lock": "other", "pod": pod.reference()})).await;
    ns.granted("elsewhere").await;
    ns.still_gated("pod").await;

    ns.pods().delete("pod").await;
    ns.claims().until("elsewhere", "ends with the Pod", |claim| claim.phase() != "Held").await;
}

#[tokio::test]
async fn a_late_lift_does_not_open_a_later_pod_of_that_name() {
    let (ns, proxy, _operator) = served_through_proxy().await;
    let lift = proxy.hold_request("PATCH", "/pods/job");
    ns.pod("job", json!({})).await;
    lift.sprung().await;
    ns.waits("rival", json!({})).await;
    ns.pods().delete("job").await;
    ns.pod("job", json!({})).await;
    lift.release().await;
    ns.granted("rival").await;
    ns.still_gated("job").await;
}

#[tokio::test]
async fn a_gated_pod_is_deleted_without_an_operator_and_leaves_the_queue() {
    let (ns, mut operator) = served().await;
    ns.holds("holder", json!({})).await;
    ns.waiting_pod("gone", json!({})).await;
    ns.waiting_pod("next", json!({})).await;
    operator.kill();
    ns.kubectl(&["delete", "pod/gone"]).succeeds().await;
    ns.release("holder").await;

    operator.restart().await;
    ns.admitted("next").await;
    let history = ns.locks().get("db").await["status"]["history"].take();
    assert_eq!(history.as_array().unwrap().len(), 1, "{history}");
}

#[tokio::test]
async fn a_refused_lift_and_another_controllers_gate_are_named_as_the_cause() {
    let (ns, _operator) = served().await;
    let policy = format!(
        r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{name: {name}}}
spec:
  matchConstraints:
    namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {name}}}}}
    resourceRules: [{{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}}]
  validations: [{{expression: "!object.metadata.name.startsWith('frozen')", message: no edits during the audit}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{name: {name}}}
spec: {{policyName: {name}, validationActions: [Deny]}}"#,
        name = ns.name
    );
    ns.apply(&policy).await;
    ns.pod("frozen-probe", json!({"dlock.dev/lock-name": "probe"})).await;
    let edit = || json!({"metadata": {"labels": {"edit": fastrand::u32(..).to_string()}}});
    eventually("the policy is active", async || ns.pods().try_patch("frozen-probe", edit()).await.is_err()).await;

    ns.pod("frozen", json!({})).await;
    ns.pod_behind("queued", json!({"dlock.dev/lock-name": "other"}), &[GATE, "kueue.x-k8s.io/admission"]).await;
    for (pod, lock, cause) in [("frozen", "db", "no edits during the audit"), ("queued", "other", "kueue.x-k8s.io")] {
        let names_it = |lock: &serde_json::Value| lock.condition("Ready").text("/message").contains(cause);
        ns.locks().until(lock, "names the cause", names_it).await;
        assert_mentions(&ns.event(pod, "HolderNotStarted").await, &[cause]);
        assert_mentions(&ns.dlock(&["status", lock]).succeeds().await, &[cause]);
    }
    ns.kubectl(&["delete", "-f", "-"]).input(&policy).succeeds().await;
    ns.admitted("frozen").await;
}

#[tokio::test]
async fn a_holder_that_does_not_start_is_named_as_the_cause() {
    let (ns, _operator) = served().await;
    ns.pod("broken", json!({})).await;
    ns.schedule("broken").await;
    ns.set_state("broken", "Pending", json!({"waiting": {"reason": "ImagePullBackOff"}})).await;
    ns.locks()
        .until("db", "names the cause", |lock| {
            let ready = lock.condition("Ready");
            ready["reason"] == "HolderNotStarted" && ready.text("/message").contains("ImagePullBackOff")
        })
        .await;
    assert_mentions(&ns.event("broken", "HolderNotStarted").await, &["lock db"]);
    ns.set_state("broken", "Running", json!({"running": {}})).await;
    ns.locks().until("db", "is ready", |lock| lock.condition("Ready")["status"] == "True").await;
}
