//! `kubectl get`, `describe` and `explain` answer who holds a lock, who waits, and why.

use serde_json::{Value, json};

use crate::support::objects::{Fields, User, assert_mentions, served};
use crate::support::pods::Pods;
use crate::support::{Cluster, Namespace, Run};

async fn table(ns: &Namespace, args: &[&str]) -> Vec<Vec<String>> {
    let text = ns.kubectl(args).succeeds().await;
    text.lines().map(|line| line.split_whitespace().map(String::from).collect()).collect()
}

#[tokio::test]
async fn get_and_describe_show_the_holder_and_the_queue() {
    let (ns, _operator) = served().await;
    let token = ns.holds("a", json!({"holder": "alice", "ttl": "10m", "note": "schema 42"})).await.token().to_string();
    ns.waits("b", json!({"holder": "bob", "ttl": "1m"})).await;
    ns.claim_is("c", json!({"waitTimeout": "0s"}), "Refused").await;
    ns.locks().until("db", "counts its waiter", |lock| lock["status"]["waiting"] == 1).await;

    let locks = table(&ns, &["get", "dlock"]).await;
    assert_eq!(locks[0], ["NAME", "PHASE", "HOLDER", "WAITING", "TOKEN", "HELD-FOR", "TAKEN", "AGE"]);
    assert_eq!(locks[1][..5], ["db", "Held", "alice", "1", &token]);
    assert!(locks[1][5].starts_with(|c: char| c.is_ascii_digit()) && locks[1][6] == "1/1", "{locks:?}");

    let claims = table(&ns, &["get", "lc"]).await;
    assert_eq!(claims[0], ["NAME", "LOCK", "HOLDER", "PHASE", "REASON", "TOKEN", "TTL", "EXPIRES", "AGE"]);
    assert_eq!(claims[1][..7], ["a", "db", "alice", "Held", "Granted", &token, "10m"]);
    let left = claims[1][7].parse::<jiff::Timestamp>().unwrap().duration_since(jiff::Timestamp::now());
    assert!((5..=10).contains(&left.as_mins()), "{left:?}");
    assert_eq!(claims[2][..6], ["b", "db", "bob", "Waiting", "Queued", "1m"]);
    assert_eq!(claims[3][..5], ["c", "db", "c", "Refused", "Busy"]);

    let output = async |args: &[&str]| ns.kubectl(args).succeeds().await;
    assert_mentions(&output(&["get", "locks", "-o", "name"]).await, &["distributedlock.dlock.dev/db", "dlock.dev/a"]);
    assert_mentions(&output(&["get", "lc", "-o", "wide"]).await, &["schema 42", "Held by alice"]);
    let waiting = output(&["get", "lc", "-o", "name", "--field-selector", "spec.lock=db,status.phase=Waiting"]).await;
    assert_eq!(waiting, "lockclaim.dlock.dev/b");
    assert_mentions(&output(&["describe", "dlock/db"]).await, &["Held by alice (schema 42) since", "bob", &token]);
    assert_mentions(&output(&["describe", "lc/b"]).await, &["Held by alice", "kubectl describe dlock"]);
}

#[tokio::test]
async fn get_shows_how_many_permits_are_taken_and_which_must_stop() {
    let (ns, _operator) = served().await;
    let shows = async |taken: &str| {
        ns.locks().until("db", &format!("shows {taken}"), |lock| lock["status"]["taken"] == taken).await;
        assert_mentions(&ns.kubectl(&["get", "dlock"]).succeeds().await, &[taken]);
    };
    ns.locks().create("db", json!({"permits": 5})).await;
    shows("0/5").await;
    let outer = ns.holds("a", json!({"permits": 2})).await;
    ns.holds("inner", json!({"reenters": outer.reference()})).await;
    ns.holds("b", json!({"minHold": "1h"})).await;
    shows("3/5").await;
    ns.claims().edit("a", json!({"revoke": "maintenance"})).await;
    ns.release("b").await;
    shows("3/5 (2 revoked, 1 ended)").await;
    ns.locks().edit("db", json!({"permits": 4})).await;
    shows("3/4 (2 revoked, 1 ended)").await;

    ns.holds("reader", json!({"lock": "files", "mode": "Shared"})).await;
    ns.claims().edit("reader", json!({"revoke": "maintenance"})).await;
    let lock = ns.locks().until("files", "is revoked", |lock| lock["status"]["taken"] == "1 shared revoked").await;
    assert_mentions(lock.condition("Ready").text("/message"), &["must stop (Revoked)"]);
}

#[tokio::test]
async fn whoever_is_kept_out_reads_the_holders_note() {
    let (ns, _operator) = served().await;
    ns.holds("a", json!({"holder": "alice", "note": "schema 42", "recovery": "Manual"})).await;
    let refusal = async |name: &str| ns.claim_is(name, json!({"waitTimeout": "0s"}), "Refused").await;
    assert_mentions(refusal("busy").await.message(), &["alice (schema 42)"]);
    assert_mentions(ns.waits("waiter", json!({})).await.message(), &["alice (schema 42)"]);
    assert_mentions(&ns.waiting_pod("pod", json!({})).await, &["alice (schema 42)"]);
    ns.claims().edit("a", json!({"abandon": "step 3 failed"})).await;
    ns.locks().in_phase("db", "Blocked").await;
    assert_mentions(refusal("blocked").await.message(), &["alice (schema 42)", "uncleanly"]);
}

#[tokio::test]
async fn the_lock_remembers_its_last_five_holds() {
    let (ns, _operator) = served().await;
    for name in ["h1", "h2", "h3", "h4", "h5", "h6", "h7"] {
        ns.holds(name, json!({})).await;
        ns.release(name).await;
    }
    let lock = ns.locks().in_phase("db", "Free").await;
    let history = lock["status"]["history"].as_array().unwrap();
    assert_eq!(history.iter().map(|hold| hold.text("/holder")).collect::<Vec<_>>(), ["h7", "h6", "h5", "h4", "h3"]);
    assert!(history.iter().all(|hold| hold["outcome"] == "Released"));
}

#[tokio::test]
async fn events_mark_only_the_unusual() {
    let (ns, _operator) = served().await;
    ns.holds("usual", json!({})).await;
    ns.claim_is("busy", json!({"waitTimeout": "0s"}), "Refused").await;
    ns.waits("dead", json!({"holder": "alice", "ttl": "1s"})).await;
    ns.waits("stopped", json!({"holder": "bob"})).await;
    ns.release("usual").await;
    ns.granted("stopped").await;
    ns.claims().edit("stopped", json!({"revoke": "maintenance"})).await;

    assert_mentions(&ns.event("db", "Expired").await, &["alice", "1s"]);
    assert_mentions(&ns.event("db", "Revoked").await, &["bob", "maintenance"]);
    assert_eq!(ns.objects("v1", "Event").list().await.len(), 2);
    assert_mentions(&ns.kubectl(&["describe", "dlock/db"]).succeeds().await, &["Warning  Expired", "Warning  Revoked"]);
}

#[tokio::test]
async fn users_text_cannot_steer_a_terminal_through_a_status_or_a_log() {
    let (ns, operator) = served().await;
    ns.holds("a", json!({"holder": "\u{1b}[2Jalice\nforged"})).await;
    ns.claims().edit("a", json!({"revoke": "\u{1b}[31mnow"})).await;
    let event = ns.event("db", "Revoked").await;
    let (claim, lock) = (ns.claims().get("a").await, ns.locks().get("db").await);
    let ready = lock.condition("Ready").text("/message");
    for shown in [&event, claim.message(), claim.text("/status/holder"), lock.text("/status/holder"), ready] {
        assert!(!shown.is_empty() && !shown.contains(char::is_control), "{shown:?}");
    }
    assert!(!operator.logs().contains('\u{1b}') && !operator.logs().contains("\nforged"));
}

fn undocumented(path: &str, schema: &Value) -> Vec<String> {
    let fields = [&schema["properties"], &schema["items"]["properties"]];
    let fields = fields.into_iter().filter_map(Value::as_object).flatten().filter(|(name, _)| *name != "metadata");
    let gaps = fields.flat_map(|(name, field)| {
        let path = format!("{path}.{name}");
        undocumented(&path, field).into_iter().chain(field.text("/description").is_empty().then_some(path))
    });
    gaps.collect()
}

#[tokio::test]
async fn explain_is_the_reference() {
    let ns = Cluster::shared().namespace().await;
    for plural in ["distributedlocks", "lockclaims"] {
        let crd = ns.get(&format!("crd/{plural}.dlock.dev")).await;
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        assert!(schema["properties"]["spec"].is_object());
        assert_eq!(undocumented(plural, schema), [""; 0]);
    }
    assert_mentions(&ns.kubectl(&["explain", "lc.spec.ttl"]).succeeds().await, &["720h", "never", "Default"]);
    assert_mentions(&ns.kubectl(&["explain", "dlock.spec"]).succeeds().await, &["permits", "semaphore", "Manual"]);
}
