//! Replicas, Sentinel and Cluster.

use dlock::backend::Owner;

use super::direct::{Direct, MINUTE, stranger};
use crate::support::{Relay, Server, eventually};

#[tokio::test]
async fn a_replica_gives_no_answer_not_even_one_that_needs_no_write() {
    let primary = Server::redis().await;
    let replica = Server::replica_of(&primary, "").await;
    primary.set("ours", "ours").await;
    primary.set("theirs", "theirs").await;
    eventually("the replica has the keys", async || replica.get("theirs").await.is_some()).await;

    let backend = Direct::at(&replica.url()).0;
    for key in ["ours", "theirs", "absent"] {
        eventually("each call says READONLY", async || {
            let errors = [
                backend.take(key, "ours", MINUTE).await.unwrap_err(),
                backend.extend(key, "ours", Some(MINUTE)).await.unwrap_err(),
                backend.release(key, "ours").await.unwrap_err(),
            ];
            errors.iter().all(|error| error.to_string().contains("READONLY"))
        })
        .await;
    }
}

#[tokio::test]
async fn a_dead_sentinel_is_passed_over_and_a_wrong_name_is_explained() {
    let primary = Server::redis().await;
    let (mut dead, live) = (Server::sentinel(primary.port, "").await, Server::sentinel(primary.port, "").await);
    dead.process.kill();
    let sentinels = format!("redis+sentinel://{},{}", dead.address(), live.address());
    Direct::at(&format!("{sentinels}/main")).works_on(&primary).await;
    Direct::at(&format!("{sentinels}/mian")).fails_with("check the name").await;
}

#[tokio::test]
async fn a_silent_sentinel_is_passed_over() {
    let primary = Server::redis().await;
    let (silent, live) = (Server::sentinel(primary.port, "").await, Server::sentinel(primary.port, "").await);
    silent.process.pause();
    Direct::at(&format!("redis+sentinel://{},{}/main", silent.address(), live.address())).works_on(&primary).await;
}

#[tokio::test]
async fn a_primary_that_the_sentinels_replaced_is_left_though_it_still_takes_writes() {
    let (old, new) = (Server::redis().await, Server::redis().await);
    let sentinel = Server::sentinel(old.port, "").await;
    let backend = Direct::at(&format!("redis+sentinel://{}/main", sentinel.address()));
    assert_eq!(backend.take("k", "ours", 10 * MINUTE).await, Owner::Us);

    new.set("k", "theirs").await;
    sentinel.run::<()>(&["SENTINEL", "REMOVE", "main"]).await;
    sentinel.run::<()>(&["SENTINEL", "MONITOR", "main", "127.0.0.1", &new.port.to_string(), "1"]).await;
    eventually("the new primary answers", async || {
        backend.extend("k", "ours", Some(MINUTE)).await == stranger("theirs")
    })
    .await;
}

#[tokio::test]
async fn a_cluster_spreads_keys_follows_a_moved_slot_and_outlives_a_node() {
    let mut nodes = Server::redis_cluster("cluster-require-full-coverage no").await;
    let seed = Relay::to(nodes[0].address());
    let backend = Direct::at(&format!("redis+cluster://{},{}", seed.address, nodes[1].address()));
    // These keys are in slots 3300, 7365 and 15495.
    for (key, node) in ["b", "c", "a"].into_iter().zip(&nodes) {
        assert!(node.add(key, "theirs", 600).await);
        assert_eq!(backend.take(key, "ours", MINUTE).await, stranger("theirs"));
        node.delete(key).await;
        assert_eq!(backend.take(key, "ours", 10 * MINUTE).await, Owner::Us);
        assert!(!node.add(key, "theirs", 600).await);
    }
    let as_one_server = Direct::at(&nodes[0].url()).0;
    eventually("a plain URL is explained", async || {
        as_one_server.take("a", "ours", MINUTE).await.unwrap_err().to_string().contains("redis+cluster://")
    })
    .await;

    let (from, to): (String, String) =
        (nodes[0].run(&["CLUSTER", "MYID"]).await, nodes[1].run(&["CLUSTER", "MYID"]).await);
    nodes[1].run::<()>(&["CLUSTER", "SETSLOT", "3300", "IMPORTING", &from]).await;
    nodes[0].run::<()>(&["CLUSTER", "SETSLOT", "3300", "MIGRATING", &to]).await;
    nodes[0].run::<()>(&["MIGRATE", "127.0.0.1", &nodes[1].port.to_string(), "b", "0", "60000"]).await;
    assert_eq!(backend.extend("b", "ours", None).await, Owner::Us);
    for node in [1, 0, 2] {
        nodes[node].run::<()>(&["CLUSTER", "SETSLOT", "3300", "NODE", &to]).await;
    }
    assert_eq!(backend.extend("b", "ours", None).await, Owner::Us);

    seed.blackhole();
    nodes[2].process.pause();
    assert!(backend.0.extend("a", "ours", None).await.is_err());
    assert_eq!(backend.extend("b", "ours", None).await, Owner::Us);

    seed.refuse();
    nodes[2].process.kill();
    assert!(backend.0.extend("a", "ours", None).await.is_err());
    backend.release("b", "ours").await;
    assert_eq!(nodes[1].get("b").await, None);
}
