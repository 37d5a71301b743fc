//! Bad requests get a problem that names the field.

use super::*;

#[tokio::test]
async fn bad_bodies_and_paths_are_explained() {
    let (gateway, _operator, alice) = scene(&[]).await;
    for body in ["", "lock=db", r#"{"lock": "db""#, r#"{"lock": "db"} x"#] {
        alice.call("POST", "claims", body).await.is_problem(400, "not JSON");
    }
    for (body, text) in [
        (json!("db"), r#"such as {"lock": "db"}"#),
        (json!({}), "missing field `lock`"),
        (json!({"lock": ""}), "lock name is empty"),
        (json!({"lock": "a\nb"}), "lock name contains"),
        (json!({"lock": "x".repeat(513)}), "lock name has 513"),
        (json!({"lock": "db", "wait": "1s"}), "unknown field `wait`"),
        (json!({"lock": "db", "ttl": 30}), r#"ttl: write a duration"#),
        (json!({"lock": "db", "ttl": "1d"}), "ttl: \"1d\" is not a duration"),
        (json!({"lock": "db", "ttl": "10ms"}), "ttl: \"10ms\" is too short"),
        (json!({"lock": "db", "waitTimeout": "-1s"}), "waitTimeout: "),
        (json!({"lock": "db", "mode": "shared"}), "mode: unknown variant `shared`, expected `Exclusive` or `Shared`"),
        (json!({"lock": "db", "permits": 0}), "permits is 0"),
        (json!({"lock": "db", "permits": -1}), "permits: "),
        (json!({"lock": "db", "holder": "x".repeat(254)}), "holder has 254"),
        (json!({"lock": "db", "reenters": {"name": "a"}}), "reenters: missing field `uid`"),
        (json!({"lock": "db", "reenters": {"name": "A!", "uid": "1"}}), "reenters.name"),
    ] {
        alice.post(body).await.is_problem(422, text);
    }
    alice.post(json!({"lock": "db", "note": "x".repeat(33_000)})).await.is_problem(413, "32768 bytes");
    alice.with("idempotency-key", &"k".repeat(256)).post(db()).await.is_problem(400, "Idempotency-Key");

    alice.call("GET", "locks/%FF", "").await.is_problem(400, "percent-encode");
    alice.call("GET", "/v1/namespaces/a%2F..%2Fb/locks/db", "").await.is_problem(422, "bad namespace");
    alice.call("DELETE", "claims/..%2F..%2Fpods", "").await.is_problem(410, "no claim");
    alice.call("GET", "locks/a/b", "").await.is_problem(404, "/openapi.json");
    alice.call("PUT", "claims", "").await.is_problem(405, "/openapi.json");
    assert!(gateway.claims().await.is_empty());

    alice.call("POST", "claims", "\u{feff}{\r\n\"lock\": \"db\", \"ttl\": null}\r\n").await.is(201);
    let escaped = |unit: &str, count| unit.repeat(count);
    let (lock, holder, note) = (escaped(r"\u0061", 512), escaped(r"\ud83d\udd12", 253), escaped(r"\ud83d\udd12", 1024));
    let longest = format!(r#"{{"lock": "{lock}", "holder": "{holder}", "note": "{note}"}}"#);
    alice.call("POST", "claims", &longest).await.is(201);
}
