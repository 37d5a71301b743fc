//! `spec.once` and `spec.done` on raw claims.

use serde_json::json;

use crate::support::{
    Cluster,
    objects::{Fields, User, assert_mentions, served},
};

#[tokio::test]
async fn a_key_is_1_to_253_bytes_on_an_exclusive_claim() {
    let ns = Cluster::shared().namespace().await;
    for (spec, expected) in [
        (json!({"lock": "db", "once": ""}), "1 to 253 bytes"),
        (json!({"lock": "db", "once": "é".repeat(127)}), "1 to 253 bytes"),
        (json!({"lock": "db", "once": "x".repeat(254)}), "253"),
        (json!({"lock": "db", "once": "v7", "mode": "Shared"}), "once needs a mutex"),
        (json!({"lock": "db", "done": true}), "this claim has none"),
    ] {
        let created = ns.claims().try_create(json!({"generateName": "bad-"}), spec).await;
        assert_mentions(&created.expect_err("it is rejected").to_string(), &[expected]);
    }
    ns.claim("longest", json!({"once": format!("{}x", "é".repeat(126))})).await;
}

#[tokio::test]
async fn done_is_set_once_and_never_beside_pod_or_abandon() {
    let ns = Cluster::shared().namespace().await;
    let rejects = async |name: &str, spec, expected: &str| {
        let patched = ns.claims().try_patch(name, json!({"spec": spec})).await;
        assert_mentions(&patched.expect_err("the change is rejected").to_string(), &[expected]);
    };
    ns.claim("a", json!({"once": "v7", "done": false})).await;
    rejects("a", json!({"once": "v8"}), "once cannot change").await;
    rejects("a", json!({"once": null}), "once cannot change").await;
    ns.claims().edit("a", json!({"done": true})).await;
    ns.claims().edit("a", json!({"done": true, "renewTime": "1"})).await;
    rejects("a", json!({"done": false}), "done cannot be unset").await;
    rejects("a", json!({"done": null}), "done cannot be unset").await;
    rejects("a", json!({"abandon": "stop"}), "cannot go with pod or abandon").await;

    ns.claim("abandoned", json!({"once": "v7", "abandon": "stop"})).await;
    ns.claim("of-pod", json!({"once": "v7", "pod": {"name": "p", "uid": "1"}})).await;
    for name in ["abandoned", "of-pod"] {
        rejects(name, json!({"done": true}), "cannot go with pod or abandon").await;
    }
    ns.claim("plain", json!({"done": false})).await;
    rejects("plain", json!({"once": "v7"}), "once cannot change").await;
    rejects("plain", json!({"done": true}), "this claim has none").await;
}

#[tokio::test]
async fn a_restart_between_done_and_the_next_grant_loses_no_key() {
    let (ns, mut operator) = served().await;
    ns.holds("a", json!({"once": "v7", "holder": "alice", "done": false})).await;
    ns.waits("b", json!({"once": "v7"})).await;
    ns.waits("c", json!({"once": "v8"})).await;
    operator.kill();
    ns.claims().edit("a", json!({"done": true})).await;
    operator.restart().await;

    assert_eq!(ns.claims().in_phase("a", "Released").await.reason(), "Done");
    let skipped = ns.claims().in_phase("b", "Refused").await;
    assert!(skipped.reason() == "AlreadyDone" && skipped["status"]["token"].is_null(), "{skipped}");
    assert_mentions(skipped.message(), &["alice"]);
    ns.granted("c").await;

    operator.restart().await;
    assert_eq!(ns.claim_is("d", json!({"once": "v7"}), "Refused").await.reason(), "AlreadyDone");
}
