//! The caller's own token decides, and nothing else.

use std::fs;

use futures::future::join_all;

use super::*;

const ROUTES: [(&str, &str); 4] =
    [("POST", "claims"), ("POST", "claims/a/renew"), ("DELETE", "claims/a"), ("GET", "locks/db")];

async fn all_routes_answer(caller: &Caller, status: u16, text: &str) {
    for (method, path) in ROUTES {
        let answer = caller.call(method, path, &db().to_string()).await;
        answer.is_problem(status, text);
        assert_eq!(answer.headers.contains_key("www-authenticate"), status == 401);
    }
}

#[tokio::test]
async fn no_or_a_bad_token_is_401_and_no_rights_403() {
    let ns = Cluster::shared().namespace().await;
    let gateway = Gateway::start(&ns, &[]).await;
    all_routes_answer(&gateway.anonymous(), 401, "Authorization: Bearer").await;
    for header in ["Bearer", "Bearer a b", "Basic YTpi"] {
        all_routes_answer(&gateway.anonymous().with("authorization", header), 401, "Authorization: Bearer").await;
    }
    all_routes_answer(&gateway.bearer("stale"), 401, "does not accept").await;

    let token = ns.token("nobody").await;
    let nobody = gateway.anonymous().with("authorization", &format!("bearer  {token}"));
    all_routes_answer(&nobody.with("impersonate-user", "admin"), 403, ":nobody").await;
    assert!(gateway.claims().await.is_empty() && !gateway.process.logs().contains(&token));
}

#[tokio::test]
async fn the_gateways_own_certificate_and_impersonation_serve_no_caller() {
    let ns = Cluster::shared().namespace().await;
    let token = ns.token("nobody").await;
    let own = ns.with_token("own");
    let mut settings: Value = serde_json::from_slice(&fs::read(own.kubeconfig()).unwrap()).unwrap();
    // The gateway could not start if it loaded these missing files.
    let (cert, key) = (ns.path("own.crt"), ns.path("own.key"));
    settings["users"][0]["user"] = json!({"client-certificate": cert, "client-key": key, "as": "admin"});
    fs::write(own.kubeconfig(), settings.to_string()).unwrap();
    let gateway = Gateway::start(&own, &[]).await;
    all_routes_answer(&gateway.bearer(&token), 403, "dlock.dev").await;
}

#[tokio::test]
async fn callers_at_the_same_time_each_get_their_own_answer() {
    let (gateway, _operator, alice) = scene(&[]).await;
    let nobody = gateway.bearer(&gateway.ns.token("nobody").await);
    let stale = gateway.bearer("stale");
    let held = alice.post(db()).await.is(201);
    let callers = [(&alice, 201), (&nobody, 403), (&stale, 401)];
    join_all(callers.iter().cycle().take(30).enumerate().map(async |(turn, (caller, status))| {
        caller.post(json!({"lock": format!("lock-{turn}"), "waitTimeout": "1m"})).await.is(*status);
    }))
    .await;
    nobody.release(&held).await.is_problem(403, "nobody");
    let elsewhere = Caller { namespace: "default".to_owned(), ..alice.clone() };
    elsewhere.post(db()).await.is_problem(403, "default");
    alice.release(&held).await.is(204);
}

#[tokio::test]
async fn more_waiters_than_one_connection_carries_share_a_few_and_delay_no_release() {
    let ns = Cluster::shared().namespace().await;
    let (relay, _operator) = (ns.relay(), ns.operator().await);
    let gateway = Gateway::start(&ns.behind(&relay), &["--max-waiting-per-caller", "200"]).await;
    // Setting the caller up must not count among the gateway's connections.
    let gateway = Gateway { ns: ns.clone(), ..gateway };
    let (caller, body) = (gateway.admin().await, json!({"lock": "db", "ttl": "1h", "waitTimeout": "1h"}));
    let held = caller.post(db()).await.is(201);

    let mut waiters = tokio::task::JoinSet::new();
    for count in (10..=120).step_by(10) {
        // With a key, each has a watch of its own.
        for number in count..count + 10 {
            let (caller, body) = (caller.with("idempotency-key", &number.to_string()), body.clone());
            waiters.spawn(async move { caller.post(body).await });
        }
        eventually("they wait", async || ns.claims().list().await.len() > count).await;
    }
    caller.release(&held).await.is(204);
    waiters.join_next().await.unwrap().unwrap().is(201);
    // A slow answer makes the gateway replace its connections, so their number is not exact.
    assert!(relay.connections() < 60, "{} connections", relay.connections());
}
