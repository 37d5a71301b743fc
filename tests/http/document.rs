//! The OpenAPI document and the server agree on which requests are good, and on what the answers are.

use std::fs;

use super::*;
use crate::cli::stage::tokens_with_text;

fn document() -> Value {
    serde_json::from_str(&dlock::http::openapi()).unwrap()
}

fn component(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn parameter(path: &str, method: &str, name: &str) -> Value {
    let operation = &document()["paths"][format!("/v1/namespaces/{{namespace}}/{path}")][method];
    let parameters = operation["parameters"].as_array().unwrap();
    parameters.iter().find(|parameter| parameter["name"] == name).unwrap()["schema"].clone()
}

/// Whether `schema` allows each value. Helm is the judge, since it has a validator of JSON Schema.
async fn allowed(ns: &Namespace, schema: Value, values: &[Value]) -> Vec<bool> {
    let rules = json!({"components": document()["components"], "properties": {"cases": {"items": schema}}});
    fs::create_dir_all(ns.path("judge")).unwrap();
    ns.file("judge/Chart.yaml", "{apiVersion: v2, name: judge, version: 1.0.0}");
    ns.file("judge/values.schema.json", &rules.to_string());
    let mut helm = ns.helm(&["template", "--set-json", &format!("cases={}", json!(values))]);
    let verdict = helm.arg(ns.path("judge")).finishes().await;
    assert!(verdict.status.success() || verdict.stderr.contains("at '/cases/"), "{}", verdict.stderr);
    let is_faulted = |index| ["'", "/"].iter().any(|end| verdict.stderr.contains(&format!("at '/cases/{index}{end}")));
    (0..values.len()).map(|index| !is_faulted(index)).collect()
}

/// The values must include good and bad ones.
async fn agree(ns: &Namespace, schema: Value, values: &[Value], send: impl AsyncFn(&Value) -> Answer) {
    let allowed = allowed(ns, schema, values).await;
    assert!(allowed.contains(&true) && allowed.contains(&false), "{allowed:?}");
    let mut disputes = Vec::new();
    for (value, is_allowed) in values.iter().zip(allowed) {
        let answer = send(value).await;
        assert!(answer.status < 500, "{value}: {answer:?}");
        // A well-formed `reenters` must also name a claim that is held, and an `item` one of a pool.
        let is_refused =
            matches!(answer.status, 400 | 422) && !answer.json.to_string().contains("did not get the lock");
        if is_refused == is_allowed {
            disputes.push(format!("{value}: {}", answer.json));
        }
    }
    assert!(disputes.is_empty(), "{disputes:#?}");
}

fn x(count: usize) -> String {
    "x".repeat(count)
}

fn durations() -> Value {
    let longest = format!("{}1s", "0".repeat(62));
    let too_long = format!("0{longest}");
    json!([
        "30s",
        "720h",
        "1h30m",
        "1.5h",
        ".5m",
        "1.s",
        "+1m",
        "1000ms",
        "2000000µs",
        "never",
        "Never",
        "0",
        "",
        "30",
        30,
        "1d",
        "-1s",
        "1 s",
        " 1s",
        "1s\n",
        "1S",
        "s",
        "1e3s",
        "1h0",
        "PT30S",
        longest,
        too_long,
        null
    ])
}

fn references() -> Value {
    let reference = |name: &str, uid: &str| json!({"name": name, "uid": uid});
    let names = ["a", "a.b-1", "", "A", "a..b", "-a", &x(253), &x(254)].map(|name| reference(name, "1"));
    let uids = ["Ab-1", "", "a b", &x(36), &x(37)].map(|uid| reference("a", uid));
    let others = [json!(null), json!({}), json!("a"), json!({"name": "a", "uid": "1", "kind": "Pod"})];
    names.into_iter().chain(uids).chain(others).collect()
}

#[tokio::test]
async fn on_the_body_of_a_claim() {
    let (gateway, _operator, alice) = scene(&[]).await;
    let samples = json!({
        "lock": ["a b/ü", " ", x(512), x(513), "", "a\n", "\t", "\0", "\u{7f}", "\u{85}", "\u{9f}", "\u{a0}", 1, null],
        "lockNamespace": ["other", "1", "", "Shop", "a.b", "a-", x(63), x(64), null],
        "holder": ["", "a\n\0", "🔒".repeat(253), x(254), 1, null],
        "note": ["", "a\n\0", "🔒".repeat(1024), x(1025), null],
        "mode": ["Exclusive", "Shared", "shared", "", null],
        "recovery": ["Automatic", "Manual", "manual", "None", "", null],
        "permits": [1, 1000, 2.0, 1.5, 0, -1, 1001, "1", null],
        "priority": [i32::MIN, i32::MAX, -3.0, 0.5, 1_u64 << 31, -(1_i64 << 31) - 1, 1e30, null],
        "ttl": durations(),
        "waitTimeout": durations(),
        "minHold": durations(),
        "reenters": references(),
        "pod": references(),
        "once": ["v7", " ", "a\n\0/ü", x(253), x(254), "", 7, null],
        "rememberFor": ["1h", null],
        "supersede": ["web", " ", "a\n\0/ü", x(253), x(254), "", 7, null],
        "sequence": [7, null],
        "overrideFreeze": ["why", " a\n", "\u{a0}", x(1024), x(1025), "", " \t\n", 7, null],
        "enclosing": [[], ["a"], [""], [x(253)], [x(254)], vec!["a"; 32], vec!["a"; 33], [7], "a", null],
        "preempt": [true, false, "true", null],
        "item": ["blue", "a b", "ü", x(128), x(129), "", " a", "a ", "a\tb", "a\u{a0}", 7, null],
    });
    let fields = samples.as_object().unwrap();
    assert!(
        fields.keys().eq(document()["components"]["schemas"]["ClaimRequest"]["properties"].as_object().unwrap().keys())
    );

    let pod = json!({"name": "a", "uid": "1"});
    let mut bodies =
        vec![json!({}), json!({"lock": "a", "revoke": "why"}), json!({"lock": "b", "mode": "Shared", "permits": 2})];
    for ttl in [json!("30s"), json!("never"), json!(null)] {
        bodies.push(json!({"lock": "c", "pod": pod, "ttl": ttl}));
    }
    bodies.push(json!({"lock": "e", "once": null, "rememberFor": "1h"}));
    let lengths = durations().as_array().unwrap().clone();
    bodies.extend(lengths.into_iter().map(|length| json!({"lock": "e", "once": "v7", "rememberFor": length})));
    for (once, mode, permits) in [(json!("v7"), "Shared", 1), (json!("v7"), "Exclusive", 2), (json!(null), "Shared", 2)]
    {
        bodies.push(json!({"lock": "d", "once": once, "mode": mode, "permits": permits}));
    }
    for (field, value) in
        [("once", json!("v7")), ("mode", json!("Shared")), ("permits", json!(2)), ("once", json!(null))]
    {
        bodies.push(json!({"lock": "f", "item": "blue", field: value}));
    }
    for group in [json!("web"), json!(null)] {
        bodies.push(json!({"lock": "g", "supersede": group, "preempt": true}));
    }
    for number in json!([0, 2.0, (1_u64 << 53) - 1, 1_u64 << 53, -1, 1.5, "7", null]).as_array().unwrap() {
        bodies.push(json!({"lock": "h", "supersede": "web", "sequence": number}));
    }
    bodies.push(json!({"lock": "h", "supersede": null, "sequence": 7}));
    bodies.push(json!({"lock": "e", "once": "v7", "mode": null, "permits": null}));
    for (field, values) in fields {
        for value in values.as_array().unwrap() {
            let mut body = json!({"lock": format!("lock-{}", bodies.len())});
            body[field] = value.clone();
            bodies.push(body);
        }
    }
    agree(&gateway.ns, component("ClaimRequest"), &bodies, async |body| alice.post(body.clone()).await).await;
}

#[tokio::test]
async fn on_the_bodies_of_a_renewal_and_an_abandon() {
    let (gateway, _operator, alice) = scene(&[]).await;
    let reasons =
        json!(["why", " a\n", "\u{feff}", "\u{1c}", "🔒".repeat(1024), x(1025), "", " \t\n", "\u{85}\u{2003}", null]);
    // None of the good ones is shorter than the hold's.
    let ttls = json!([
        "1m",
        "720h",
        "1h30m",
        "never",
        null,
        "Never",
        "0",
        "",
        90,
        "1d",
        "-1h",
        format!("{}1h", "0".repeat(63))
    ]);
    for (schema, route, field, values) in
        [("RenewRequest", "renew", "ttl", ttls), ("AbandonRequest", "abandon", "reason", reasons)]
    {
        let bodies: Vec<_> = values.as_array().unwrap().iter().map(|value| json!({field: value})).collect();
        let send = async |body: &Value| {
            let held = alice.post(json!({"lock": fastrand::u64(..).to_string(), "ttl": "1m"})).await.is(201);
            alice.call("POST", &format!("claims/{}/{route}", held["claim"].as_str().unwrap()), &body.to_string()).await
        };
        agree(&gateway.ns, component(schema), &bodies, send).await;
    }
}

#[tokio::test]
async fn on_the_header_and_the_path() {
    let (gateway, _operator, alice) = scene(&[]).await;
    let texts = |texts: &[&str]| texts.iter().map(|text| json!(text)).collect::<Vec<_>>();
    let encoded = |text: &Value| text.as_str().unwrap().bytes().map(|byte| format!("%{byte:02X}")).collect::<String>();

    let keys = texts(&["1", "a b", "~\"", &x(255), &x(256), "", " "]);
    let send = async |key: &Value| alice.with("idempotency-key", key.as_str().unwrap()).post(db()).await;
    agree(&gateway.ns, parameter("claims", "post", "Idempotency-Key"), &keys, send).await;

    let locks = texts(&["a/b ü", "..", &x(512), &x(513), "a\n", "\u{85}"]);
    let send = async |lock: &Value| alice.call("GET", &format!("locks/{}", encoded(lock)), "").await;
    agree(&gateway.ns, parameter("locks/{lock}", "get", "lock"), &locks, send).await;

    let namespaces = texts(&["1-a", &x(63), &x(64), "Shop", "a.b", "a-"]);
    let send = async |name: &Value| alice.call("GET", &format!("/v1/namespaces/{}/locks/db", encoded(name)), "").await;
    agree(&gateway.ns, parameter("locks/{lock}", "get", "namespace"), &namespaces, send).await;
}

/// JSON Schema can neither count bytes nor add up a duration.
#[tokio::test]
async fn a_limit_that_no_keyword_can_state_is_in_the_description() {
    let (_gateway, _operator, alice) = scene(&[]).await;
    let fields = &document()["components"]["schemas"]["ClaimRequest"]["properties"];
    for (field, value, limit) in [
        ("lock", &*"ü".repeat(257), "512"),
        ("once", &*"ü".repeat(127), "253"),
        ("ttl", "999ms", "1s"),
        ("ttl", "720h1s", "720h"),
        ("waitTimeout", "43201m", "720h"),
        ("minHold", "721h", "720h"),
        ("rememberFor", "999ms", "1s"),
        ("rememberFor", "721h", "720h"),
    ] {
        let mut body = db();
        body[field] = value.into();
        alice.post(body).await.is_problem(422, limit);
        assert!(fields[field]["description"].as_str().unwrap().contains(limit), "{field}");
    }
}

#[tokio::test]
async fn each_answer_fits_and_has_its_token_as_text_too() {
    let (gateway, _operator, alice) = scene(&[]).await;
    let ns = &gateway.ns;
    ns.locks().create("db", json!({})).await;
    let last = json!({"status": {"token": 1_u64 << 53}}).to_string();
    ns.kubectl(&["patch", "dlock/db", "--subresource=status", "--type=merge", "-p", &last]).succeeds().await;

    let held = alice.post(db()).await.is(201);
    let _waiter = gateway.enqueue(&alice, "bob").await;
    let lock = alice.call("GET", "locks/db", "").await.is(200);
    let token = ns.locks().get("db").await["status"]["token"].as_u64().unwrap();
    assert!(token > 1 << 53);
    for with_token in [&held, &lock, &lock["holders"][0]] {
        assert_eq!(with_token["token"], token, "{with_token}");
        assert_eq!(with_token["tokenText"], token.to_string());
    }
    let admin = gateway.admin().await;
    let (history, ranking) = (admin.call("GET", "locks/db/history", "").await, admin.call("GET", "history", "").await);
    let history = history.is(200);
    assert_eq!([&lock, &history, &ranking.is(200)].map(tokens_with_text), [2, 1, 1]);
    let mut bare = history.clone();
    bare["running"][0].as_object_mut().unwrap().remove("tokenText");
    assert_eq!(allowed(ns, component("History"), &[history, bare]).await, [true, false]);
    let (renewed, busy) = (alice.renew(&held).await.is(200), alice.post(db()).await.is(409));
    for (schema, answer) in [("Granted", held), ("LockReport", lock), ("Renewed", renewed), ("Problem", busy)] {
        assert_eq!(allowed(ns, component(schema), &[answer, json!({})]).await, [true, false], "{schema}");
    }
}
