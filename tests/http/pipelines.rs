//! Newest wins, freezes, pools, the history and the list of locks.

use super::*;

#[tokio::test]
async fn a_superseded_request_and_a_preempted_hold_are_told_so() {
    let (gateway, _operator, alice) = scene(&[]).await;
    gateway.ns.locks().create("db", json!({"items": [{"name": "blue", "data": {"url": "b"}}]})).await;
    let deploy = |holder: &str, preempt: bool| {
        let body = json!({"lock": "db", "holder": holder, "ttl": "1h", "waitTimeout": "1h", "supersede": "web", "preempt": preempt});
        let alice = alice.clone();
        tokio::spawn(async move { alice.post(body).await })
    };
    let running = deploy("first", false).await.unwrap().is(201);
    assert_eq!((&running["item"], &running["data"]), (&json!("blue"), &json!({"url": "b"})));
    let waiting = deploy("second", false);
    eventually("it waits", async || alice.queue().await.first().is_some_and(|it| it["supersede"] == "web")).await;
    let newest = deploy("third", true);

    assert_eq!(waiting.await.unwrap().is_problem(409, "Superseded by third")["reason"], "Superseded");
    eventually("it must stop", async || alice.renew(&running).await.json["reason"] == "Preempted").await;
    alice.release(&running).await.is_problem(410, "Preempted by third");
    newest.await.unwrap().is(201);
    alice.post(json!({"lock": "db", "item": "red"})).await.is_problem(422, "Ask for one of blue");
}

#[tokio::test]
async fn a_freeze_needs_the_right_and_goes_into_the_history() {
    let (gateway, _operator, alice) = scene(&[]).await;
    let (admin, path) = (gateway.admin().await, "locks/order%3A42/freeze");
    let freeze = admin.call("PUT", path, r#"{"reason": "incident", "for": "2h"}"#).await.is(200);
    assert_eq!(freeze["by"], format!("system:serviceaccount:{}:admin", gateway.ns.name));
    let refused = alice.post(json!({"lock": "order:42"})).await;
    assert_eq!(refused.is_problem(409, &format!("until {}: incident", freeze.text("/until")))["reason"], "Frozen");
    let listed = &admin.call("GET", "locks", "").await.is(200)["locks"][0];
    assert_eq!((&listed["lock"], &listed["frozen"]), (&json!("order:42"), &freeze));
    alice.call("DELETE", path, "").await.is_problem(403, "dlock-admin");
    for (body, advice) in
        [("{}", "reason"), (r#"{"reason": "a", "for": 60}"#, "its unit"), (r#"{"reason": "a", "for": "0s"}"#, "1s")]
    {
        admin.call("PUT", path, body).await.is_problem(422, advice);
    }
    for _ in 0..2 {
        admin.call("DELETE", path, "").await.is(204);
    }

    alice.post(json!({"lock": "order:42", "ttl": "1h"})).await.is(201);
    let history = admin.call("GET", "locks/order%3A42/history?since=1h", "").await.is(200);
    assert!(history["freezes"][0]["by"] == freeze["by"] && history["running"][0]["outcome"] == "Held", "{history}");
    assert_eq!(admin.call("GET", "history", "").await.is(200)[0]["lock"], "order:42");
    admin.call("GET", "history?since=7d", "").await.is_problem(422, "since");
}

#[tokio::test]
async fn the_locks_come_in_pages() {
    let (gateway, _operator, _) = scene(&[]).await;
    let admin = gateway.admin().await;
    for name in ["a", "b", "c", "d", "e"] {
        gateway.ns.locks().create(name, json!({})).await;
    }
    let (mut pages, mut query) = (Vec::new(), Some("limit=2".to_owned()));
    while let Some(next) = query {
        let page = admin.call("GET", &format!("locks?{next}"), "").await.is(200);
        pages.push(page["locks"].as_array().unwrap().iter().map(|lock| lock.text("/lock")).collect::<String>());
        query = page["continue"].as_str().map(|token| format!("limit=2&continue={token}"));
    }
    assert_eq!(pages, ["ab", "cd", "e"]);
    for (query, advice) in [
        ("limit=0", "1 to 500"),
        ("limit=501", "1 to 500"),
        ("page=2", "limit"),
        ("continue=a%26watch%3D1", "continue"),
    ] {
        admin.call("GET", &format!("locks?{query}"), "").await.is_problem(422, advice);
    }
}

#[tokio::test]
async fn numbers_several_freezes_and_an_override() {
    let (gateway, _operator, alice) = scene(&[]).await;
    let (admin, path) = (gateway.admin().await, "locks/db/freeze");
    for reason in ["incident", "the weekend", "audit"] {
        admin.call("PUT", path, &json!({"reason": reason}).to_string()).await.is(200);
    }
    admin.call("DELETE", path, "").await.is_problem(422, "has 3 freezes");
    admin.call("DELETE", &format!("{path}?reason=the%20weekend"), "").await.is(204);
    assert_eq!(admin.call("GET", "locks/db", "").await.is(200)["freezes"][1]["reason"], "audit");

    let hotfix = json!({"lock": "db", "overrideFreeze": "a fix", "supersede": "web", "sequence": 8});
    alice.post(hotfix.clone()).await.is_problem(403, "dlock-admin");
    let granted = admin.post(hotfix).await.is(201);
    admin.call("DELETE", &format!("{path}?all=true"), "").await.is(204);
    let inside = json!({"lock": "db", "waitTimeout": "1h", "enclosing": [granted["claim"]]});
    assert_eq!(admin.post(inside).await.is_problem(409, "re-enter")["reason"], "Deadlock");
    alice.release(&granted).await.is(204);

    let old = json!({"lock": "db", "supersede": "web", "sequence": 7});
    assert_eq!(alice.post(old).await.is_problem(409, "8 against 7")["reason"], "Superseded");
    alice.post(json!({"lock": "db", "sequence": 7})).await.is_problem(422, "supersede");
    let last = async || admin.call("GET", "locks/db/history", "").await.is(200)["holds"][0].clone();
    eventually("the hold is recorded", async || last().await.is_object()).await;
    let (hold, account) = (last().await, |name| format!("system:serviceaccount:{}:{name}", gateway.ns.name));
    assert_eq!([hold.text("/outcome"), hold.text("/by")], ["Broken", &account("alice")]);
    assert_eq!(hold["freezeOverride"], json!({"by": account("admin"), "reason": "a fix"}));
}
