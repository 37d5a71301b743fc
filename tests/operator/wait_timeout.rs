//! Pods that stop waiting.

use serde_json::{Value, json};

use crate::support::{
    Run,
    objects::{Fields, User, assert_mentions, served, served_through_proxy},
    pods::{GATE, Pods, gates},
};

fn within(limit: &str) -> Value {
    json!({"dlock.dev/wait-timeout": limit})
}

#[tokio::test]
async fn a_pod_fails_behind_its_gate_with_a_condition_that_names_the_holder() {
    let (ns, _operator) = served().await;
    ns.pod("first", json!({"dlock.dev/wait-timeout": "0s", "dlock.dev/note": "nightly backup"})).await;
    ns.admitted("first").await;
    for (name, limit, reason) in [("try", "0s", "Busy"), ("patient", "2s", "TimedOut")] {
        ns.pod(name, within(limit)).await;
        let pod = ns.pods().in_phase(name, "Failed").await;
        let refused = pod.condition("dlock.dev/Refused");
        assert_eq!((refused.text("/status"), refused.text("/reason"), gates(&pod)), ("True", reason, vec![GATE]));
        assert_mentions(refused.text("/message"), &["Lock db", "first", "nightly backup"]);
        let shown = format!("Lock{reason}");
        assert_mentions(&ns.event(name, &shown).await, &["first"]);
        assert_mentions(&ns.kubectl(&["get", "pod", name]).succeeds().await, &[&shown]);
    }
    ns.pods().delete("first").await;
    ns.locks().in_phase("db", "Free").await;
    ns.still_gated("patient").await;
}

#[tokio::test]
async fn a_late_time_out_does_not_fail_a_pod_that_was_let_through() {
    let (ns, proxy, mut slow) = served_through_proxy().await;
    ns.holds("holder", json!({})).await;
    let time_out = proxy.hold_request("PATCH", "/pods/pod/status");
    ns.pod("pod", within("0s")).await;
    time_out.sprung().await;
    slow.kill();
    ns.pods().patch("pod", json!({"metadata": {"annotations": within("1h")}})).await;
    ns.release("holder").await;
    let _operator = ns.operator().await;
    ns.run("pod").await;

    time_out.release().await;
    ns.waits("next", json!({})).await;
    assert_eq!(ns.pods().get("pod").await.phase(), "Running");
}
