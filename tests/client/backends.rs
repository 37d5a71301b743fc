//! On a lock with a backend, only a renewal that the operator confirmed counts.

use super::*;
use crate::support::{Server, throughout};

#[tokio::test]
async fn a_hold_ends_when_its_renewals_are_no_longer_confirmed() {
    let (ns, redis) = (Cluster::shared().namespace().await, Server::redis().await);
    let backend = json!({"name": "cache", "url": redis.url(), "namespaces": ["*"], "lockPrefixes": ["order:"]});
    let config = ns.file("config.yaml", &json!({"backends": [backend]}).to_string());
    let operator = ns.operator_with(&["--config", config.to_str().unwrap()]).await;
    let scene = Scene::with(ns, operator).await;

    let guard = held(scene.proxied.lock("order:42").ttl(SHORT_TTL)).await;
    throughout("the guard is valid", SHORT_TTL * 4 / 3, async || guard.is_valid()).await;

    scene.operator.pause();
    scene.proxy.forget_requests();
    eventually("the key expires or the hold ends", async || {
        let key_is_gone = redis.get("order:42").await.is_none();
        assert!(!(key_is_gone && guard.is_valid()), "the hold outlived its key");
        !guard.is_valid()
    })
    .await;
    assert!(scene.proxy.count(|request| request.method == "PATCH") > 0, "renewals were still answered");
    assert_lost(&guard.lost().await, Error::DEADLINE_PASSED);
}
