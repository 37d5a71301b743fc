//! Metrics and logs.

use serde_json::{Value, json};

use crate::support::objects::{Fields, User, assert_mentions, for_each_of, served};
use crate::support::{Cluster, Namespace, Run, eventually, tool};

/// Three grants, a release, a refusal, an expiry and a revocation. One claim holds and one waits.
async fn one_of_each(ns: &Namespace) {
    ns.holds("released", json!({})).await;
    ns.claim_is("busy", json!({"waitTimeout": "0s"}), "Refused").await;
    ns.waits("dead", json!({"ttl": "1s", "holder": "alice"})).await;
    ns.waits("revoked", json!({})).await;
    ns.waits("waiter", json!({})).await;
    ns.release("released").await;
    ns.granted("revoked").await;
    ns.claims().edit("revoked", json!({"revoke": "maintenance"})).await;
    ns.event("db", "Revoked").await;
}

#[tokio::test]
async fn metrics_count_what_happened_and_name_no_lock_that_a_claim_made() {
    let (ns, operator) = served().await;
    one_of_each(&ns).await;
    for (series, expected) in [
        ("dlock_grants_total", 3.0),
        ("dlock_wait_seconds_count", 3.0),
        ("dlock_hold_seconds_count", 2.0),
        (r#"dlock_expiries_total{reason="TTLExpired"}"#, 1.0),
        (r#"dlock_revocations_total{reason="Revoked"}"#, 1.0),
        (r#"dlock_refusals_total{reason="Busy"}"#, 1.0),
        ("dlock_locks", 1.0),
        ("dlock_holders", 1.0),
        ("dlock_waiters", 1.0),
        ("dlock_leader", 1.0),
    ] {
        eventually(&format!("{series} is {expected}"), async || operator.metric(series).await == expected).await;
    }
    for seconds in ["dlock_wait_seconds_sum", "dlock_hold_seconds_sum", "dlock_longest_wait_seconds"] {
        assert!(operator.metric(seconds).await >= 0.9, "{seconds} spans the dead holder's TTL");
    }
    let metrics = operator.fetch("/metrics").await.unwrap();
    assert!(!metrics.contains(&ns.name) && !metrics.contains("\"db\"") && !metrics.contains("alice"), "{metrics}");
    tool("promtool").args(["check", "metrics"]).input(&metrics).succeeds().await;
}

#[tokio::test]
async fn json_logs_give_the_reason_for_each_grant_and_expiry() {
    let ns = Cluster::shared().namespace().await;
    let mut operator = ns.operator_with(&["--log-format", "json"]).await;
    one_of_each(&ns).await;
    let output = operator.terminate().await;
    assert_eq!((output.code, output.stdout.as_str()), (Some(0), ""));
    let lines: Vec<Value> = output.stderr.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    let line = |message: &str, claim: &str| {
        lines.iter().find(|line| line["message"] == message && line["claim"] == claim).expect(&output.stderr)
    };

    assert_mentions(line("granted", "released").text("/reason"), &["free"]);
    assert_mentions(line("granted", "dead").text("/reason"), &["first in the queue"]);
    let expired = line("expired", "dead");
    assert_eq!((expired.text("/reason"), expired.text("/holder")), ("TTLExpired", "alice"));
    assert_eq!(expired["token"], ns.claims().get("dead").await.token());
    assert_mentions(&expired.to_string(), &[&ns.name, "\"db\""]);
    assert_mentions(line("revoked", "revoked").text("/detail"), &["maintenance"]);
}

#[tokio::test]
async fn applied_locks_have_series_of_their_own_up_to_the_limit() {
    let (ns, operator) = served().await;
    ns.locks().create("db", json!({"items": [{"name": "red \"one\""}]})).await;
    ns.claim("dead", json!({"ttl": "1s"})).await;
    ns.claims().in_phase("dead", "Expired").await;
    ns.claim("alice", json!({"holder": "a\"} 1\nb\\"})).await;
    ns.granted("alice").await;
    ns.locks().edit("db", json!({"frozen": {"reason": "incident"}})).await;
    ns.waits("bob", json!({})).await;
    let labels = format!(r#"lock_namespace="{}",lock="db""#, ns.name);
    let holder = format!(r#"dlock_lock_holder{{{labels},holder="a\"}} 1\\nb\\",item="red \"one\""}}"#);
    for (name, expected) in [
        ("grants_total", 2.0),
        ("expiries_total", 1.0),
        ("holders", 1.0),
        ("waiters", 1.0),
        ("frozen", 1.0),
        ("not_ready", 0.0),
    ] {
        let series = format!("dlock_lock_{name}{{{labels}}}");
        eventually(&format!("{series} is {expected}"), async || operator.metric(&series).await == expected).await;
    }
    let metrics = operator.fetch("/metrics").await.unwrap();
    assert_mentions(&metrics, &[&holder]);
    tool("promtool").args(["check", "metrics"]).input(&metrics).succeeds().await;

    ns.release("alice").await;
    for_each_of(202, async |number| _ = ns.locks().create(&format!("a{number}"), json!({})).await).await;
    eventually("three are left out", async || operator.metric("dlock_locks_left_out").await == 3.0).await;
    eventually("the holder's series ends", async || !operator.fetch("/metrics").await.unwrap().contains(&holder)).await;
    let metrics = operator.fetch("/metrics").await.unwrap();
    assert!(metrics.matches("dlock_lock_holders{").count() == 200 && metrics.contains(&labels));
}
