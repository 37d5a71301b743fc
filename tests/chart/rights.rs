//! What the chart's roles allow, and what they do not.

use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use kube::Api;
use serde_json::{Value, json};

use super::{admission::workload, path};
use crate::support::{
    Namespace, Operator, Run, eventually,
    objects::{Fields, SHORT_TIMERS, User},
};

/// An operator with only the rights of the release in `home`.
pub async fn operator_of_release(home: &Namespace, flags: &[&str]) -> Operator {
    let account = home.as_service_account("dlock-operator").await;
    let operator = Operator::start(&account, &[&["--leader-election=true"], &SHORT_TIMERS[..], flags].concat()).await;
    let renewed = async || {
        let lease = &home.get("leases").await["items"][0]["spec"];
        lease["renewTime"] != lease["acquireTime"]
    };
    eventually("the operator has taken its Lease and renewed it", renewed).await;
    operator
}

/// Leads the operator through each kind of request that it makes in its first minute.
pub async fn operator_can_do_its_work(ns: &Namespace, operator: &Operator) {
    ns.kubectl(&["apply", "-f", &path("examples/lock.yaml")]).succeeds().await;
    ns.kubectl(&["wait", "--timeout=80s", "--for=condition=Acquired", "dlock/db-migration"]).succeeds().await;
    ns.apply(&workload("Pod", "worker", Some("db-migration"), true)).await;
    eventually("the Pod gets an Event", async || ns.get("events").await.to_string().contains("WaitingForLock")).await;
    ns.kubectl(&["patch", "dlock/db-migration", "--type=merge", "-p", r#"{"spec": {"holder": null}}"#])
        .succeeds()
        .await;
    eventually("the gate is lifted", async || ns.get("pod/worker").await["spec"]["schedulingGates"].is_null()).await;
    ns.kubectl(&["delete", "pod/worker", "dlock/db-migration"]).succeeds().await;
    ns.dlock(&["run", "made-by-a-claim", "--ttl", "1m", "--", "true"]).succeeds().await;
    ns.locks().delete("made-by-a-claim").await;
    eventually("it keeps a history", async || ns.get("lockhistories").await.to_string().contains("made-by-a-claim"))
        .await;
    ns.dlock(&["run", "schema", "--once", "v7", "--", "true"]).succeeds().await;
    ns.locks().until("schema", "has stored its key", |lock| lock["status"]["done"][0]["stored"] == true).await;
    a_job_holds_and_a_pod_gives_up(ns).await;
    assert!(!operator.logs().contains("is forbidden"), "{}", operator.logs());
}

/// The first takes a read of the Job, and the second a write of the Pod's status.
async fn a_job_holds_and_a_pod_gives_up(ns: &Namespace) {
    let pod = |name, annotations| {
        let mut pod: Value = serde_json::from_str(&workload("Pod", name, Some("whole-job"), true)).unwrap();
        pod["metadata"]["annotations"] = annotations;
        pod
    };
    ns.apply(&workload("Job", "whole", Some("whole-job"), true)).await;
    let uid = ns.get("job/whole").await.uid().to_owned();
    let mut of_job = pod("of-job", json!({"dlock.dev/scope": "Job"}));
    of_job["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "whole", "uid": uid, "controller": true}]);
    ns.apply(&of_job.to_string()).await;
    let pods = ns.objects("v1", "Pod");
    pods.until("of-job", "is let through", |pod| pod["spec"]["schedulingGates"].is_null()).await;

    // The operator notes on this Pod that it has the first of its locks, and the policies must let it.
    let hasty = json!({"dlock.dev/more-locks": "[taken-first]", "dlock.dev/wait-timeout": "0s"});
    ns.apply(&pod("hasty", hasty).to_string()).await;
    pods.in_phase("hasty", "Failed").await;
    ns.kubectl(&["delete", "job/whole", "pod/of-job", "pod/hasty"]).succeeds().await;
    ns.locks().in_phase("whole-job", "Free").await;
}

/// `request` is a verb, then `resource[.group][/subresource]`.
async fn may(user: &Namespace, namespace: &str, request: &str) -> bool {
    let (verb, resource) = request.split_once(' ').unwrap();
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
    let review = json!({"spec": {"resourceAttributes": {
        "namespace": namespace, "verb": verb, "group": group, "resource": resource, "subresource": subresource,
    }}});
    let review: SelfSubjectAccessReview = serde_json::from_value(review).unwrap();
    Api::all(user.client()).create(&Default::default(), &review).await.unwrap().status.unwrap().allowed
}

pub async fn operator_has_no_more_than_it_needs(home: &Namespace) {
    let operator = home.as_service_account("dlock-operator").await;
    assert!(may(&operator, "default", "delete distributedlocks.dlock.dev").await);
    for request in [
        "delete pods",
        "create pods",
        "get secrets",
        "list namespaces",
        "list donekeys.dlock.dev",
        "delete donekeys.dlock.dev",
        "update leases.coordination.k8s.io",
        "list jobs.batch",
        "watch jobs.batch",
        "patch jobs.batch",
        "delete jobs.batch",
    ] {
        assert!(!may(&operator, &home.name, request).await, "the operator may {request}");
    }
    assert!(!may(&operator, "default", "create leases.coordination.k8s.io").await);
}

pub async fn user_roles_allow_only_their_part(ns: &Namespace) {
    let anyone = ns.as_service_account("anyone").await;
    let lease = |name| {
        anyone.kubectl(&["get", "--raw", &format!("/apis/coordination.k8s.io/v1/namespaces/kube-public/leases/{name}")])
    };
    assert!(lease("dlock-installation").succeeds().await.contains(r#""dlock.dev/serves":"*""#));
    assert!(lease("another").fails().await.contains("Forbidden"));
    // Each role may do the first so many of these.
    let requests = [
        "watch distributedlocks.dlock.dev",
        "list lockclaims.dlock.dev",
        "list lockhistories.dlock.dev",
        "get donekeys.dlock.dev",
        "create lockclaims.dlock.dev",
        "patch lockclaims.dlock.dev",
        "delete lockclaims.dlock.dev",
        "create distributedlocks.dlock.dev",
        "patch distributedlocks.dlock.dev",
        "delete distributedlocks.dlock.dev",
        "update donekeys.dlock.dev",
        "update lockhistories.dlock.dev",
        "update lockclaims.dlock.dev/status",
        "patch distributedlocks.dlock.dev/status",
    ];
    for (role, joins, allowed) in [("dlock-viewer", "view", 4), ("dlock-user", "edit", 7), ("dlock-admin", "admin", 11)]
    {
        let user = ns.as_service_account(role).await;
        let account = format!("--serviceaccount={}:{role}", ns.name);
        ns.kubectl(&["create", "rolebinding", role, "--clusterrole", role, &account]).succeeds().await;
        eventually("the binding counts", async || may(&user, &ns.name, requests[0]).await).await;
        for (index, request) in requests.iter().enumerate() {
            assert_eq!(may(&user, &ns.name, request).await, index < allowed, "{role}: {request}");
        }
        let labels = &ns.get(&format!("clusterrole/{role}")).await["metadata"]["labels"];
        assert_eq!(labels[format!("rbac.authorization.k8s.io/aggregate-to-{joins}")], "true");
    }
}
