//! Stored objects that the operator cannot decode, as an older or newer CRD could let in.

use serde_json::json;

use crate::support::objects::{Fields, User, assert_mentions};
use crate::support::{Cluster, Namespace, Run, eventually};

#[tokio::test]
async fn an_undecodable_object_is_explained_and_stops_no_other_lock() {
    let ns = Cluster::private().await.namespace().await;
    take_any_object(&ns).await;
    let mut operator = ns.operator().await;
    a_bad_spec_is_refused(&ns).await;
    a_field_of_a_newer_release_is_never_ignored(&ns).await;
    a_holder_that_goes_bad_keeps_its_permit(&ns).await;
    a_bad_lock_grants_nothing_until_it_is_mended(&ns).await;

    // Now they come in a list, not from a watch.
    operator.restart().await;
    ns.settled().await;
}

async fn take_any_object(ns: &Namespace) {
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let loosen = json!([
        {"op": "replace", "path": "/spec/versions/0/schema/openAPIV3Schema", "value": anything},
        {"op": "add", "path": "/spec/versions/0/selectableFields", "value": []},
    ]);
    for (crd, objects) in [("distributedlocks.dlock.dev", ns.locks()), ("lockclaims.dlock.dev", ns.claims())] {
        ns.kubectl(&["patch", "crd", crd, "--type=json", "-p", &loosen.to_string()]).succeeds().await;
        let is_taken = async || objects.try_create(json!({"name": "text"}), json!("text")).await.is_ok();
        eventually("any object is taken", is_taken).await;
    }
}

async fn a_bad_spec_is_refused(ns: &Namespace) {
    ns.claims().create("empty", json!(null)).await;
    ns.claim("soon", json!({"ttl": "soon"})).await;
    ns.claim("number", json!({"lock": 42})).await;
    ns.claim("path", json!({"lockNamespace": "../x"})).await;
    for name in ["text", "empty", "soon", "number"] {
        let claim = ns.claims().in_phase(name, "Refused").await;
        assert_eq!(claim.reason(), "Invalid");
        assert_mentions(claim.message(), &["cannot be read", "Delete this claim"]);
    }
    assert_mentions(ns.claims().get("soon").await.message(), &["\"soon\" is not a duration"]);
    ns.claims().in_phase("path", "Refused").await;
    assert!(ns.locks().get("db").await.is_null());
}

async fn a_field_of_a_newer_release_is_never_ignored(ns: &Namespace) {
    let refused = ns.claim_is("newer", json!({"lock": "newer", "colour": "red"}), "Refused").await;
    assert_eq!(refused.reason(), "Invalid");
    assert_mentions(refused.message(), &["spec.colour", "Upgrade the operator"]);

    ns.holds("before", json!({"lock": "newer"})).await;
    ns.locks().edit("newer", json!({"permits": 2, "colour": "red"})).await;
    ns.locks().until("newer", "is not ready", |lock| lock.condition("Ready")["status"] == "False").await;
    let waiter = ns.waits("after", json!({"lock": "newer"})).await;
    assert_mentions(waiter.message(), &["spec.colour", "Upgrade the operator"]);
    ns.still(&[("before", "Held"), ("after", "Waiting")]).await;
    ns.locks().edit("newer", json!({"colour": null})).await;
    ns.granted("after").await;
}

async fn a_holder_that_goes_bad_keeps_its_permit(ns: &Namespace) {
    ns.holds("bad-spec", json!({})).await;
    ns.waits("bad-status", json!({})).await;
    ns.waits("next", json!({})).await;
    ns.claims().edit("bad-spec", json!({"mode": "Both"})).await;
    ns.still(&[("bad-spec", "Held"), ("bad-status", "Waiting")]).await;
    ns.release("bad-spec").await;
    ns.granted("bad-status").await;

    ns.claims().edit_status("bad-status", json!({"phase": "Dancing"})).await;
    assert_mentions(&ns.event("bad-status", "Unreadable").await, &["Dancing"]);
    let lock = ns.locks().until("db", "says so", |lock| lock.condition("Ready")["reason"] == "HolderUnreadable").await;
    assert_eq!(lock.condition("Ready")["status"], "True");
    assert_mentions(lock.condition("Ready").text("/message"), &["cannot be read", "kubectl delete", "bad-status"]);
    ns.still(&[("next", "Waiting")]).await;
    ns.release("bad-status").await;
    ns.granted("next").await;
}

async fn a_bad_lock_grants_nothing_until_it_is_mended(ns: &Namespace) {
    let told_why = async |claim: &str, cause: &str| {
        let claim = ns.claims().until(claim, "is told why", |claim| claim.reason() == "LockUnavailable").await;
        assert_mentions(claim.message(), &["cannot be read", cause, "kubectl edit"]);
    };
    ns.waits("waiter", json!({})).await;
    ns.locks().edit("db", json!({"permits": "many"})).await;
    told_why("waiter", "many").await;
    ns.claim_is("try", json!({"waitTimeout": "0s"}), "Refused").await;
    ns.still(&[("next", "Held")]).await;
    ns.locks().edit("db", json!({"frozen": {"reason": "one"}, "freezes": [{"reason": "two"}]})).await;
    for verb in ["freeze", "unfreeze"] {
        assert_mentions(&ns.dlock(&[verb, "db", "--reason", "two"]).fails().await, &["nothing was changed", "many"]);
    }
    assert_eq!(ns.locks().get("db").await["spec"]["frozen"]["reason"], "one");
    ns.dlock(&["unfreeze", "db", "--all"]).succeeds().await;
    assert!(ns.locks().get("db").await["spec"]["freezes"].is_null());
    // A CRD that takes anything also keeps the null.
    ns.locks().edit("db", json!({"permits": 1, "freezes": null})).await;
    ns.claims().until("waiter", "is queued again", |claim| claim.reason() == "Queued").await;

    ns.locks().edit_status("db", json!({"token": "lots"})).await;
    told_why("waiter", "lots").await;
    ns.still(&[("next", "Held")]).await;
    ns.release("next").await;
    ns.still(&[("waiter", "Waiting")]).await;
    ns.locks().edit_status("db", json!({"token": null})).await;
    ns.granted("waiter").await;

    // An idle lock has no finalizer, and cannot be given one while it is unreadable.
    ns.locks().create("idle", json!({})).await;
    ns.locks().in_phase("idle", "Free").await;
    ns.locks().edit_status("idle", json!({"holders": "somebody"})).await;
    assert_mentions(&ns.event("idle", "Unreadable").await, &["somebody", "--subresource=status"]);
    ns.claim("on-idle", json!({"lock": "idle"})).await;
    told_why("on-idle", "somebody").await;
}
