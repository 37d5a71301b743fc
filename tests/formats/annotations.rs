//! What people write on a Pod, and the claims that it stands for.

use dlock::api::{Mode, Pod, PodRequest};
use proptest::prelude::*;
use serde_json::{Value, from_value, json};

fn pod(annotations: Value) -> Pod {
    let metadata = json!({
        "name": "worker", "namespace": "shop", "uid": "1234", "resourceVersion": "7",
        "creationTimestamp": "2026-01-01T00:00:00Z", "labels": {"dlock.dev/lock": "db"}, "annotations": annotations,
    });
    from_value(json!({"metadata": metadata, "spec": {}})).unwrap()
}

fn request(annotations: Value) -> Result<PodRequest, String> {
    pod(annotations).request.unwrap()
}

fn more_locks(yaml: &str) -> Result<PodRequest, String> {
    request(json!({"dlock.dev/more-locks": yaml}))
}

#[test]
fn the_name_of_a_pods_claim_never_changes() {
    let all = json!({
        "dlock.dev/mode": "Shared", "dlock.dev/permits": "2", "dlock.dev/priority": "-3",
        "dlock.dev/lock-namespace": "platform", "dlock.dev/lock-name": "order:42",
    });
    for (annotations, name) in
        [(json!({}), "worker-8e20c77b18fbbb6489c85409"), (all, "worker-d7d35207153b671ad33eb31d")]
    {
        assert_eq!(request(annotations).unwrap().asks[0].claim, name);
    }
}

#[test]
fn a_list_as_people_type_it_is_the_same_request() {
    let clean = more_locks("[cache, {lock: queue, mode: Shared, permits: 2}]").unwrap();
    let locks: Vec<_> = clean.asks.iter().map(|ask| (ask.name.as_str(), ask.spec.mode, ask.spec.permits)).collect();
    assert_eq!(locks, [("cache", Mode::Exclusive, 1), ("db", Mode::Exclusive, 1), ("queue", Mode::Shared, 2)]);
    for typed in [
        "- cache\n- lock: queue\n  mode: Shared\n  permits: 2\n",
        "- cache\r\n- lock: queue\r\n  mode: Shared\r\n  permits: 2\r\n",
        "\u{feff}---\n# why\n  - {lock: queue, permits: '2', mode: Shared}  \n\n  - 'cache' # too\n",
        r#"[{"lock": "queue", "mode": "Shared", "permits": 2}, {"lock": "cache", "mode": null}]"#,
        " [db, cache, cache, {lock: queue, mode: Shared, permits: 2},] ",
    ] {
        assert_eq!(more_locks(typed).as_ref(), Ok(&clean), "{typed:?}");
    }
    for empty in ["", " \n", "[]", "# none yet", "null"] {
        assert_eq!(more_locks(empty), request(json!({})), "{empty:?}");
    }
}

#[test]
fn each_mistake_is_named_with_what_to_write() {
    let eleven = format!("{:?}", (0..11).map(|number| format!("lock-{number}")).collect::<Vec<_>>());
    for (name, value, advice) in [
        ("scope", "job", "write Pod or Job"),
        ("wait-timeout", "15", "such as 15m"),
        ("wait-timeout", "-1s", "from 0s to 720h"),
        ("note", &"x".repeat(1025), "at most 1024"),
        ("more-locks", "cache", "is not a list"),
        ("more-locks", "cache, queue", "is not a list"),
        ("more-locks", "[cache", "the YAML is broken"),
        ("more-locks", "[1.10]", "in quotes"),
        ("more-locks", "[order: 42]", "is not a field"),
        ("more-locks", "[{name: cache}]", "use lock, mode"),
        ("more-locks", "[{mode: Shared}]", "names no lock"),
        ("more-locks", "[{lock: cache, mode: shared}]", "Exclusive or Shared"),
        ("more-locks", "[{lock: cache, permits: 0}]", "from 1 to 1000"),
        ("more-locks", "['']", "empty"),
        ("more-locks", &eleven, "at most 10"),
    ] {
        let key = format!("dlock.dev/{name}");
        let error = request(json!({&key: value})).expect_err(value);
        assert!(error.contains(&key) && error.contains(advice), "{error}");
    }
    assert!(more_locks("[{lock: db, mode: Shared}]").unwrap_err().contains("named twice"));
}

#[test]
fn progress_counts_only_with_real_uids_since_shared_locks_store_them() {
    let claim = more_locks("[queue]").unwrap().asks.remove(0).claim;
    let grants_with = |uid: &str| {
        let progress =
            json!({"pod": "1234", "round": 0, "grants": [{"claim": claim, "uid": uid, "token": 5, "slot": 0}]});
        pod(json!({"dlock.dev/more-locks": "[queue]", "dlock.dev/progress": progress.to_string()}))
            .progress
            .grants
            .len()
    };
    assert_eq!(["0b7e6c1e-52d4-4f0a-9c55-3e1f6a7d8b90", &"a".repeat(37), "<<<"].map(grants_with), [1, 0, 0]);
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn the_order_of_naming_changes_no_claim(locks in Just(vec!["a", "Z", "order:42", "z"]).prop_shuffle()) {
        prop_assert_eq!(more_locks(&json!(locks).to_string()), more_locks("[a, Z, 'order:42', z]"));
    }

    #[test]
    fn any_list_is_a_request_with_the_labels_lock_or_an_error(yaml in "[-\\[\\]{},:&*!|>'\" \n\ta1é]{0,24}") {
        if let Ok(request) = more_locks(&yaml) {
            prop_assert_eq!(request.asks.iter().filter(|ask| ask.is_labelled).count(), 1);
        }
    }
}
