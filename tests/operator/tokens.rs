//! The token offset: where it is kept, and what happens if it is lost, unreadable or out of reach.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::{
    Cluster, Namespace, Operator, Recorded, Run, eventually,
    objects::{Fields, Objects, User, assert_mentions, served, served_through_proxy},
};

const LEASE: &str = "dlock-installation";

fn leases(ns: &Namespace) -> Objects {
    ns.objects("coordination.k8s.io/v1", "Lease")
}

/// One of each way to a token: with no lock, on a new lock, and on a lock that has had one.
pub async fn tokens_of_each_kind(ns: &Namespace) -> Vec<u64> {
    let (round, mut tokens) = (fastrand::u64(..), Vec::new());
    for spec in [
        json!({"lock": format!("lone-{round}"), "ttl": "30s", "renewTime": "0"}),
        json!({"lock": format!("new-{round}")}),
        json!({"lock": "kept"}),
    ] {
        let name = format!("c-{}", fastrand::u64(..));
        ns.claim(&name, spec).await;
        tokens.push(ns.granted(&name).await.token());
        ns.release(&name).await;
    }
    tokens
}

#[track_caller]
pub fn assert_all_above(later: &[u64], earlier: &[u64]) {
    assert!(later.iter().min() > earlier.iter().max(), "{later:?} after {earlier:?}");
}

fn offset(lease: &Value) -> u64 {
    lease["metadata"]["annotations"]["dlock.dev/token-offset"].as_str().map_or(0, |text| text.parse().unwrap())
}

#[tokio::test]
async fn tokens_fit_a_double_and_rise_when_the_offset_is_deleted() {
    let (ns, mut operator) = served().await;
    let first = tokens_of_each_kind(&ns).await;
    assert!(first.iter().all(|token| *token < 1 << 53), "{first:?}");

    let before = offset(&leases(&ns).get(LEASE).await);
    leases(&ns).delete(LEASE).await;
    let second = tokens_of_each_kind(&ns).await;
    assert_all_above(&second[2..], &first[2..]);
    leases(&ns).until(LEASE, "is back", |lease| lease.is_object() && offset(lease) >= before).await;

    operator.kill();
    leases(&ns).delete(LEASE).await;
    ns.kubectl(&["patch", "dlock/kept", "--type=merge", "-p", r#"{"metadata":{"finalizers":null}}"#]).succeeds().await;
    ns.locks().delete("kept").await;
    operator.restart().await;
    assert_all_above(&tokens_of_each_kind(&ns).await, &second);
}

#[tokio::test]
async fn a_floor_lifts_every_token_and_lasts_without_its_flag() {
    let (ns, floor) = (Cluster::shared().namespace().await, 1_750_000_000_000_000_000);
    let mut operator = ns.operator_with(&[&format!("--token-floor={floor}")]).await;
    let first = tokens_of_each_kind(&ns).await;
    assert_all_above(&first, &[floor]);
    operator.kill();
    let _operator = ns.operator().await;
    assert_all_above(&tokens_of_each_kind(&ns).await, &first);
}

#[tokio::test]
async fn an_operator_whose_offset_is_out_of_date_gives_no_lower_token() {
    let (ns, _stale) = served().await;
    let first = tokens_of_each_kind(&ns).await;
    let raised = offset(&leases(&ns).get(LEASE).await) + 1_000_000_000_000;
    let annotations = json!({"dlock.dev/token-offset": raised.to_string()});
    leases(&ns).patch(LEASE, json!({"metadata": {"annotations": annotations}})).await;
    let second = tokens_of_each_kind(&ns).await;
    assert_all_above(&second[..2], &[raised]);
    assert_all_above(&second[2..], &first);
}

#[tokio::test]
async fn an_operator_that_cannot_reach_the_offset_says_so_and_is_not_ready() {
    let refusals: [fn(&Recorded) -> bool; 2] = [|it| it.path.contains(LEASE), |it| it.matches("PUT", LEASE)];
    for is_refused in refusals {
        let ns = Cluster::shared().namespace().await;
        let proxy = ns.proxy().await;
        proxy.intercept_if(is_refused, 403, &[], &format!("leases {LEASE:?} is forbidden"));
        let operator = Operator::spawn(&ns.through(&proxy), &["--watch-namespace", &ns.name]);
        ns.claim("early", json!({})).await;
        operator.wait_for_log(LEASE).await;
        assert!(operator.fetch("/healthz").await.is_some() && operator.fetch("/readyz").await.is_none());
        assert_eq!(ns.claims().get("early").await.phase(), "");
        proxy.heal();
        ns.granted("early").await;
    }
}

#[tokio::test]
async fn versions_that_are_not_one_sequence_are_reported_and_make_no_token() {
    let ns = Cluster::shared().namespace().await;
    let proxy = ns.proxy().await;
    proxy.intercept_if(|it| is_look_at_version(it, "lockclaims"), 200, &[], &empty_list(9 << 58));
    let _operator = ns.through(&proxy).operator().await;
    assert_mentions(&ns.event(&ns.name, "TwoSequences").await, &["not one sequence"]);
    let claim = ns.holds("plain", json!({"ttl": "30s", "renewTime": "0"})).await;
    assert!(claim["status"]["grantedAhead"].is_null(), "{claim}");
    assert_eq!(ns.locks().get("db").await.token(), claim.token());
}

#[tokio::test]
async fn one_list_with_an_old_version_raises_no_alarm() {
    let (ns, proxy, operator) = served_through_proxy().await;
    let first = tokens_of_each_kind(&ns).await;
    let was_old = AtomicBool::new(false);
    let is_old =
        move |it: &Recorded| is_look_at_version(it, "distributedlocks") && !was_old.swap(true, Ordering::SeqCst);
    proxy.intercept_if(is_old, 200, &[], &empty_list(2));
    proxy.forget_requests();
    eventually("it has doubted its offset", async || proxy.count(|it| it.matches("PUT", LEASE)) > 0).await;
    let looks = || proxy.count(|it| is_look_at_version(it, "distributedlocks"));
    let so_far = looks();
    eventually("it has looked often enough to be sure", async || looks() > so_far + 1).await;
    assert_all_above(&tokens_of_each_kind(&ns).await, &first);
    assert_eq!(operator.metric("dlock_etcd_rewinds_total").await, 0.0);
}

fn is_look_at_version(request: &Recorded, resource: &str) -> bool {
    request.is_list() && request.path.contains(resource) && request.path.contains("fieldSelector")
}

fn empty_list(version: u64) -> String {
    json!({"metadata": {"resourceVersion": version.to_string()}, "items": []}).to_string()
}

#[tokio::test]
async fn a_lock_whose_next_token_would_not_rise_is_stopped_loudly_and_alone() {
    let ns = Cluster::shared().namespace().await;
    let _operator = ns.operator().await;
    ns.holds("alice", json!({"ttl": "1h"})).await;
    ns.locks().edit("db", json!({"permits": 2})).await;
    let mut holders = ns.locks().get("db").await["status"]["holders"].take();
    holders[0]["token"] = json!(i64::MAX);
    ns.locks().edit_status("db", json!({"holders": holders})).await;

    ns.waits("bob", json!({})).await;
    assert_mentions(&ns.event("db", "SafetyCheckFailed").await, &["give bob the token", "edited"]);
    assert_eq!(ns.locks().get("db").await.condition("Ready")["status"], "False");
    ns.claims().until("bob", "is told why", |claim| claim.reason() == "LockUnavailable").await;
    let refused = ns.claim_is("try", json!({"waitTimeout": "0s"}), "Refused").await;
    assert_eq!(refused.reason(), "LockUnavailable");
    ns.holds("other", json!({"lock": "other"})).await;

    ns.release("alice").await;
    ns.granted("bob").await;
}
