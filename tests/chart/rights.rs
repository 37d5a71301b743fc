//! What the chart's roles allow, and what they do not.

use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use kube::Api;
use serde_json::json;

use super::{admission::workload, path};
use crate::support::{Namespace, Operator, Run, eventually};

/// An operator with only the rights of the release in `home`.
pub async fn operator_of_release(home: &Namespace, flags: &[&str]) -> Operator {
    let account = home.as_service_account("dlock-operator").await;
    let operator = Operator::start(&account, &[&["--leader-election=true"], flags].concat()).await;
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
    ns.dlock(&["run", "made-by-a-claim", "--", "true"]).succeeds().await;
    assert!(!operator.logs().contains("is forbidden"), "{}", operator.logs());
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
    for request in ["delete pods", "create pods", "get secrets", "get namespaces", "update leases.coordination.k8s.io"]
    {
        assert!(!may(&operator, &home.name, request).await, "the operator may {request}");
    }
    assert!(!may(&operator, "default", "create leases.coordination.k8s.io").await);
}

pub async fn user_roles_allow_only_their_part(ns: &Namespace) {
    // Each role may do the first so many of these.
    let requests = [
        "watch distributedlocks.dlock.dev",
        "list lockclaims.dlock.dev",
        "create lockclaims.dlock.dev",
        "patch lockclaims.dlock.dev",
        "delete lockclaims.dlock.dev",
        "create distributedlocks.dlock.dev",
        "patch distributedlocks.dlock.dev",
        "delete distributedlocks.dlock.dev",
        "update lockclaims.dlock.dev/status",
        "patch distributedlocks.dlock.dev/status",
    ];
    for (role, joins, allowed) in [("dlock-viewer", "view", 2), ("dlock-user", "edit", 5), ("dlock-admin", "admin", 8)]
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
