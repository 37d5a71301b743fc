//! Locks shared between namespaces, and operators that serve only one.

use serde_json::{Value, json};

use crate::support::objects::{Fields, User, assert_mentions, served_through_proxy};
use crate::support::pods::Pods;
use crate::support::{Cluster, Namespace, Operator};

#[tokio::test]
async fn a_cluster_wide_operator_shares_locks_that_allow_it() {
    let cluster = Cluster::private().await;
    let (home, guest) = (cluster.namespace_named("home").await, cluster.namespace_named("guest").await);
    let _operator = Operator::start(&home, &[]).await;
    a_refusal_tells_an_outsider_nothing(&home, &guest).await;
    an_allowed_namespace_shares_the_queue(&home, &guest).await;
    a_pod_can_ask_across_namespaces(&home, &guest).await;
    super::memory::a_holder_whose_namespace_is_deleted_is_dead_before_the_next_grant(&home).await;
}

async fn a_refusal_tells_an_outsider_nothing(home: &Namespace, guest: &Namespace) {
    home.locks().create("secret", json!({"ttl": "77m", "maxHold": "88m", "allowedNamespaces": ["other"]})).await;
    home.holds("by-policy", json!({"lock": "secret", "holder": "alice"})).await;
    home.holds("by-default", json!({"lock": "closed"})).await;
    home.holds("by-deletion", json!({"lock": "deleting"})).await;
    home.locks().delete("deleting").await;

    let mut answers: Vec<Value> = Vec::new();
    for lock in ["missing", "secret", "closed", "deleting"] {
        let spec = json!({"lock": lock, "lockNamespace": "home", "holder": "eve", "ttl": null, "recovery": "Manual"});
        let mut claim = guest.claim_is(lock, spec, "Refused").await;
        assert_eq!(claim.reason(), "Forbidden");
        assert_mentions(claim.message(), &["allowedNamespaces"]);
        claim["status"]["arrival"].take();
        claim["status"]["conditions"][0]["lastTransitionTime"].take();
        answers.push(claim["status"].take());
    }
    assert!(answers.iter().all(|answer| *answer == answers[0]), "{answers:#?}");
    assert!(home.locks().get("missing").await.is_null());
    assert!(guest.locks().list().await.is_empty() && guest.objects("v1", "Event").list().await.is_empty());
    guest.claim_is("nowhere", json!({"lockNamespace": "nowhere"}), "Refused").await;
}

async fn an_allowed_namespace_shares_the_queue(home: &Namespace, guest: &Namespace) {
    let across = || json!({"lockNamespace": "home"});
    home.locks().create("db", json!({"allowedNamespaces": ["guest"]})).await;
    let first = home.holds("same-name", across()).await;
    guest.waits("same-name", across()).await;
    guest.waits("second", across()).await;
    guest.holds("own", json!({})).await;
    let stolen = json!({"lockNamespace": "home", "reenters": first.reference()});
    assert_eq!(guest.claim_is("reentry", stolen, "Refused").await.reason(), "CannotReenter");

    home.release("same-name").await;
    assert!(guest.granted("same-name").await.token() > first.token());
    assert_eq!(home.locks().get("db").await["status"]["holders"][0]["namespace"], "guest");

    home.waits("last", json!({})).await;
    home.locks().edit("db", json!({"allowedNamespaces": null})).await;
    assert_eq!(guest.claims().in_phase("second", "Refused").await.reason(), "Forbidden");
    guest.claims().in_phase("same-name", "Revoked").await;
    home.still(&[("last", "Waiting")]).await;
    guest.release("same-name").await;
    home.granted("last").await;
}

async fn a_pod_can_ask_across_namespaces(home: &Namespace, guest: &Namespace) {
    guest.pod("pod", json!({"dlock.dev/lock-namespace": "home"})).await;
    let refusal = guest.event("pod", "LockRefused").await;
    assert!(refusal.contains("allowedNamespaces") && !refusal.contains("last"), "{refusal}");

    home.locks().edit("db", json!({"allowedNamespaces": ["*"]})).await;
    home.release("last").await;
    guest.run("pod").await;
    home.waits("after", json!({})).await;
    guest.finish("pod", "Succeeded").await;
    home.granted("after").await;
}

#[tokio::test]
async fn an_operator_for_one_namespace_touches_no_other_and_no_shared_lock() {
    let (ns, proxy, _operator) = served_through_proxy().await;
    let other = Cluster::shared().namespace().await;
    other.locks().create("db", json!({"allowedNamespaces": ["*"]})).await;
    let across = ns.claim_is("across", json!({"lockNamespace": other.name}), "Refused").await;
    assert_mentions(across.message(), &["cluster-wide"]);

    ns.locks().create("db", json!({"allowedNamespaces": [other.name]})).await;
    ns.settled().await;
    ns.claim("on-shared", json!({})).await;
    ns.still(&[("on-shared", "")]).await;
    assert!(ns.locks().get("db").await["status"].is_null());
    assert_eq!(proxy.count(|request| !request.path.contains(&format!("/namespaces/{}/", ns.name))), 0);

    ns.locks().edit("db", json!({"allowedNamespaces": null})).await;
    ns.granted("on-shared").await;
}
