//! The API server rejects bad input with what to write instead, and takes what people really type.

use serde_json::{Value, json};

use crate::support::objects::{Fields, Objects, User, assert_mentions, claim_yaml, lock_yaml, served};
use crate::support::{Cluster, Run};

pub async fn rejection(objects: &Objects, spec: Value) -> String {
    match objects.try_create(json!({"generateName": "bad-"}), spec.clone()).await {
        Err(kube::Error::Api(status)) if status.code == 422 => status.message,
        other => panic!("{spec} was not rejected as invalid: {other:?}"),
    }
}

#[tokio::test]
async fn a_bad_duration_is_told_what_to_write() {
    let ns = Cluster::shared().namespace().await;
    let (locks, claims) = (ns.locks(), ns.claims());
    let of_locks = ["ttl", "maxHold", "recoveryDelay"].map(|field| (&locks, json!({}), field));
    let of_claims = ["ttl", "waitTimeout", "minHold"].map(|field| (&claims, json!({"lock": "db"}), field));
    for (objects, mut spec, field) in of_locks.into_iter().chain(of_claims) {
        let bad = json!(["1d", "30", 30, "30 s", " 30s", "30S", "", "-5s", "721h", "1h30", "Never", "9999999999h"]);
        for value in bad.as_array().unwrap() {
            spec[field] = value.clone();
            let message = rejection(objects, spec.clone()).await;
            assert_mentions(&message, &[&format!("spec.{field}"), &format!("{value} is not"), "such as 30s", "720h"]);
        }
    }
    assert_mentions(&rejection(&claims, json!({"lock": "db", "ttl": "999ms"})).await, &["from 1s", "never"]);
    assert_mentions(&rejection(&locks, json!({"maxHold": "0s"})).await, &["from 1s"]);
    assert_mentions(&ns.apply_fails(&lock_yaml("{ttl: 1d}")).await, &["spec.ttl", "24h for a day"]);
    assert_mentions(&ns.apply_fails(&claim_yaml("a", "{lock: db, ttl: 30}")).await, &["spec.ttl", "a unit"]);
}

#[tokio::test]
async fn every_duration_that_the_api_server_takes_is_served_as_typed() {
    let (ns, _operator) = served().await;
    for (number, ttl) in [".5h", "1.h", "+5m", "1s1h", "90000000µs", "90000000μs", "720h", "1.5m"].iter().enumerate()
    {
        let name = format!("claim-{number}");
        let claim = ns.holds(&name, json!({"lock": name, "ttl": ttl, "minHold": "0", "waitTimeout": "+0"})).await;
        assert_eq!(claim["status"]["ttl"], *ttl);
    }
}

#[tokio::test]
async fn a_bad_range_mode_or_name_is_told_what_to_write() {
    let ns = Cluster::shared().namespace().await;
    for (spec, expected) in [
        (json!({"permits": -1}), ["spec.permits", "equal to 0"]),
        (json!({"permits": 1001}), ["spec.permits", "equal to 1000"]),
        (json!({"permits": "3"}), ["spec.permits", "integer"]),
        (json!({"recovery": "manual"}), ["spec.recovery", "\"Manual\""]),
        (json!({"allowedNamespaces": ["Team A"]}), ["spec.allowedNamespaces", "lower-case"]),
        (json!({"holder": "x".repeat(254)}), ["spec.holder", "253"]),
        (json!({"backend": {"key": "k"}}), ["spec.backend.name", "Required"]),
    ] {
        assert_mentions(&rejection(&ns.locks(), spec).await, &expected);
    }
    let pod = json!({"name": "p", "uid": "1"});
    for (spec, expected) in [
        (json!({}), ["spec.lock", "Required"]),
        (json!({"lock": ""}), ["spec.lock", "1 to 512 bytes"]),
        (json!({"lock": "x".repeat(513)}), ["spec.lock", "512"]),
        (json!({"lock": "売".repeat(171)}), ["spec.lock", "1 to 512 bytes"]),
        (json!({"lock": "x".repeat(5000)}), ["spec.lock", "512"]),
        (json!({"lock": "db\n"}), ["spec.lock", "line break"]),
        (json!({"lock": "d\u{9b}b"}), ["spec.lock", "control character"]),
        (json!({"lock": 42}), ["spec.lock", "string"]),
        (json!({"lock": "db", "mode": "shared"}), ["spec.mode", "\"Shared\""]),
        (json!({"lock": "db", "permits": 0}), ["spec.permits", "equal to 1"]),
        (json!({"lock": "db", "permits": 1001}), ["spec.permits", "equal to 1000"]),
        (json!({"lock": "db", "priority": 1_u64 << 31}), ["spec.priority", "2147483647"]),
        (json!({"lock": "db", "lockNamespace": "a/b"}), ["spec.lockNamespace", "name of a namespace"]),
        (json!({"lock": "db", "note": "x".repeat(1025)}), ["spec.note", "1024"]),
        (json!({"lock": "db", "reenters": {"name": "a"}}), ["spec.reenters.uid", "Required"]),
        (json!({"lock": "db", "pod": {"name": "../p", "uid": "1"}}), ["spec.pod.name", "metadata.name"]),
        (json!({"lock": "db", "pod": pod, "ttl": "1m"}), ["has no TTL", "remove ttl or pod"]),
    ] {
        assert_mentions(&rejection(&ns.claims(), spec).await, &expected);
    }
    assert_mentions(&ns.apply_fails(&claim_yaml("a", "{lock: db, timeout: 5m}")).await, &["unknown field", "timeout"]);
    let no_spec = claim_yaml("a", "").replace("spec: \n", "");
    assert_mentions(&ns.apply_fails(&no_spec).await, &["spec", "Required"]);
}

#[tokio::test]
async fn what_a_claim_asks_for_cannot_change() {
    let ns = Cluster::shared().namespace().await;
    let object = json!({"name": "other", "uid": "1"});
    let fixed = json!({
        "lock": "other", "lockNamespace": "other", "holder": "bob", "note": "n", "mode": "Shared", "permits": 2,
        "waitTimeout": "1m", "minHold": "1m", "priority": 1, "reenters": object,
        "recovery": "Manual", "pod": object,
    });
    ns.claims().create("bare", json!({"lock": "db"})).await;
    ns.claims().create("full", fixed.clone()).await;
    let rejection = async |name: &str, spec: Value| {
        ns.claims().try_patch(name, json!({"spec": spec})).await.expect_err("the change is rejected").to_string()
    };
    for (field, value) in fixed.as_object().unwrap() {
        let expected = format!("{field} cannot change");
        assert_mentions(&rejection("bare", json!({field: value})).await, &[&expected, "create another"]);
        if field != "lock" {
            assert_mentions(&rejection("full", json!({field: null})).await, &[&expected]);
        }
    }
    let changed = json!({
        "lockNamespace": "third", "holder": "eve", "note": "m", "waitTimeout": "2m", "minHold": "2m",
        "reenters": {"uid": "2"}, "recovery": "Automatic", "pod": {"name": "third"},
    });
    for (field, value) in changed.as_object().unwrap() {
        assert_mentions(&rejection("full", json!({field: value})).await, &[&format!("{field} cannot change")]);
    }
    ns.claims().edit("full", json!({"renewTime": "1", "revoke": "stop"})).await;
    assert_mentions(&rejection("full", json!({"revoke": null})).await, &["revoke cannot be unset"]);
}

#[tokio::test]
async fn a_rejected_edit_loses_no_hold() {
    let (ns, _operator) = served().await;
    let token = ns.holds("a", json!({})).await.token();
    ns.apply_fails(&lock_yaml("{ttl: 1d}")).await;
    assert_mentions(&ns.apply_fails(&lock_yaml("{backend: {name: redis}}")).await, &["cannot change while", "permits"]);
    ns.apply_fails(&claim_yaml("a", "{lock: other}")).await;
    ns.still(&[("a", "Held")]).await;
    assert_eq!(ns.locks().get("db").await.token(), token);
}

#[tokio::test]
async fn a_key_typed_with_no_value_means_its_default() {
    let (ns, _operator) = served().await;
    let empty = |keys: &str| keys.split(' ').map(|key| format!("\n  {key}:")).collect::<String>();
    let policy = empty("permits ttl maxHold recovery recoveryDelay allowedNamespaces backend holder");
    let options = empty("lockNamespace holder note mode permits ttl waitTimeout minHold priority reenters")
        + &empty("pod renewTime revoke");
    let defaults =
        json!({"permits": 1, "ttl": "30s", "recovery": "Automatic", "recoveryDelay": "0s", "allowedNamespaces": []});
    for verb in [&["apply"][..], &["create"], &["apply", "--server-side"]] {
        let send = async |manifest: String| ns.kubectl(verb).args(["-f", "-"]).input(&manifest).succeeds().await;
        for spec in ["", &policy] {
            send(lock_yaml(spec)).await;
            let mut stored = ns.locks().in_phase("db", "Free").await["spec"].take();
            stored.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            assert_eq!(stored, defaults, "{verb:?}");
            ns.locks().delete("db").await;
            ns.locks().gone("db").await;
        }
        // Server-side apply rejects an empty enum that has no default, and names it.
        let recovery = if verb.contains(&"--server-side") { String::new() } else { empty("recovery") };
        send(claim_yaml("a", &format!("\n  lock: other{options}{recovery}"))).await;
        let claim = ns.granted("a").await;
        assert_eq!((claim.text("/status/holder"), claim.text("/status/ttl")), ("a", "30s"), "{verb:?}");
        ns.renew("a").await;
        ns.release("a").await;
    }
}

#[tokio::test]
async fn what_the_api_server_cannot_reject_shows_in_the_status() {
    let (ns, _operator) = served().await;
    ns.locks().create("db", json!({"backend": {"name": "nowhere"}})).await;
    assert_mentions(ns.waits("a", json!({})).await.message(), &["nowhere"]);
    let lock = ns.locks().until("db", "is not ready", |lock| lock.condition("Ready")["status"] == "False").await;
    assert_mentions(lock.condition("Ready").text("/message"), &["nowhere", "spec.backend.name"]);

    let nobody = json!({"name": "nobody", "uid": "1"});
    let reentry = ns.claim_is("b", json!({"lock": "other", "reenters": nobody}), "Refused").await;
    assert_mentions(reentry.message(), &["nobody", "without reenters"]);
    ns.claim("c", json!({"lock": "other", "pod": nobody})).await;
    assert!(ns.claims().in_phase("c", "Released").await["status"]["token"].is_null());
    ns.holds("d", json!({"lock": "other"})).await;

    ns.locks().edit("db", json!({"backend": null})).await;
    ns.granted("a").await;
}
