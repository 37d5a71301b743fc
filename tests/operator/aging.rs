//! What happens after an idle minute. The cases run side by side, so that they share the wait.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::objects::{Fields, User, for_each_of, lock_yaml, served, served_through_proxy};
use crate::support::{Cluster, Run, eventually};

const IDLE: Duration = Duration::from_secs(60);

#[tokio::test]
async fn after_an_idle_minute() {
    tokio::join!(
        per_order_locks_do_not_pile_up(),
        locks_that_matter_stay_and_idle_ones_block_no_deletion(),
        a_late_clean_up_spares_a_lock_that_is_held_again(),
        a_rotated_token_is_picked_up(),
    );
}

async fn per_order_locks_do_not_pile_up() {
    let (ns, _operator) = served().await;
    let order = |number: usize| json!({"lock": format!("order:{number}")});
    let first = ns.holds("first", order(0)).await.token();
    ns.release("first").await;
    for_each_of(500, async |number| {
        let name = format!("claim-{number}");
        ns.holds(&name, order(number)).await;
        ns.release(&name).await;
    })
    .await;

    tokio::time::sleep(IDLE).await;
    eventually("no lock is left", async || ns.locks().list().await.is_empty()).await;
    assert!(ns.claims().list().await.is_empty());
    assert!(ns.holds("again", order(0)).await.token() > first);
}

async fn locks_that_matter_stay_and_idle_ones_block_no_deletion() {
    let (ns, proxy, mut operator) = served_through_proxy().await;
    ns.locks().create("policy", json!({})).await;
    ns.locks().create("ended", json!({"holder": "alice", "ttl": "1s"})).await;
    ns.locks().until("ended", "has expired", |lock| lock.reason() == "TTLExpired").await;
    ns.holds("held", json!({"lock": "held"})).await;
    ns.holds("resting", json!({"lock": "resting", "minHold": "1h"})).await;
    for name in ["policy", "edited", "db", "disposable"] {
        ns.holds(name, json!({"lock": name})).await;
    }
    ns.locks().edit("edited", json!({"permits": 2})).await;
    // A policy that equals the defaults is a policy all the same.
    ns.kubectl(&["apply", "--server-side", "-f", "-"]).input(&lock_yaml("{permits: 1}")).succeeds().await;
    let released = Instant::now();
    for name in ["resting", "policy", "edited", "db", "disposable"] {
        ns.release(name).await;
    }

    tokio::time::sleep(IDLE / 2).await;
    ns.locks().gone("disposable").await;
    assert!(released.elapsed() >= IDLE);
    let idle = ["policy", "edited", "db", "ended"];
    for name in idle {
        ns.locks().until(name, "stays, without its finalizer", |lock| lock.is_object() && !lock.has_finalizer()).await;
    }
    assert_eq!(proxy.count(|it| it.is_write() && it.path.contains("/held")), 2, "a hold with no TTL costs its grant");
    assert_eq!(proxy.count(|it| it.matches("DELETE", "/distributedlocks/")), 1);

    operator.kill();
    ns.kubectl(&["delete", "dlock"]).args(idle).succeeds().await;
    for name in ["held", "resting"] {
        ns.locks().delete(name).await;
        assert_eq!(ns.locks().get(name).await.holders(), [name]);
    }
}

async fn a_late_clean_up_spares_a_lock_that_is_held_again() {
    let (ns, proxy, mut stale) = served_through_proxy().await;
    let names = ["unprotected", "deleted"];
    let clean_ups = [
        proxy.hold_request("PATCH", "/distributedlocks/unprotected"),
        proxy.hold_request("DELETE", "/distributedlocks/deleted"),
    ];
    for name in names {
        ns.holds(name, json!({"lock": name})).await;
    }
    tokio::join!(ns.release(names[0]), ns.release(names[1]));
    tokio::time::sleep(IDLE / 2).await;
    tokio::join!(clean_ups[0].sprung(), clean_ups[1].sprung());
    stale.kill();

    let mut other = ns.operator().await;
    for name in names {
        ns.holds(name, json!({"lock": name})).await;
    }
    other.kill();
    for (name, clean_up) in names.into_iter().zip(clean_ups) {
        clean_up.release().await;
        let lock = ns.locks().get(name).await;
        assert!(lock.has_finalizer() && !lock.is_deleting(), "{}", lock["metadata"]);
        assert_eq!(lock.holders(), [name]);
    }
}

async fn a_rotated_token_is_picked_up() {
    let ns = Cluster::shared().namespace().await;
    for account in ["old", "new"] {
        let subject = format!("--serviceaccount={}:{account}", ns.name);
        ns.kubectl(&["create", "rolebinding", account, "--clusterrole=cluster-admin", &subject]).succeeds().await;
    }
    let (old, new) = (ns.token("old").await, ns.token("new").await);
    let mut kubeconfig: Value = serde_json::from_slice(&std::fs::read(ns.kubeconfig()).unwrap()).unwrap();
    kubeconfig["users"][0]["user"] = json!({"tokenFile": ns.file("token", &old)});
    let kubeconfig = ns.file("rotating", &kubeconfig.to_string());
    let operator = ns.operator_with(&["--kubeconfig", kubeconfig.to_str().unwrap()]).await;
    ns.holds("before", json!({})).await;

    ns.file("token", &new);
    ns.kubectl(&["delete", "rolebinding", "old"]).succeeds().await;
    tokio::time::sleep(IDLE / 2).await;
    ns.release("before").await;
    ns.claim("after", json!({})).await;
    ns.granted("after").await;
    assert!(!operator.logs().contains(&old) && !operator.logs().contains(&new));
}
