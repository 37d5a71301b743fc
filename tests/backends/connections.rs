//! Connections are reused, time out and come back by themselves.

use dlock::backend::Owner;

use super::direct::{Direct, MINUTE, on, stranger};
use crate::support::{Relay, Server, within};

on!([redis, memcached]:
    calls_share_a_connection,
    a_dead_server_is_named_and_used_once_it_is_back,
    a_silent_server_times_out_and_its_late_answer_misleads_nobody,
    a_restart_never_makes_a_strangers_key_ours,
);

async fn calls_share_a_connection(server: Server) {
    let backend = Direct::at(&server.url());
    for _ in 0..100 {
        backend.take("k", "ours", MINUTE).await;
    }
    let name = if server.url().starts_with("redis") { "total_connections_received" } else { "total_connections" };
    assert!(server.stat(name).await < 10);
}

async fn a_dead_server_is_named_and_used_once_it_is_back(mut server: Server) {
    let backend = Direct::at(&server.url());
    for _ in 0..2 {
        server.process.kill();
        backend.fails_with("refused the connection").await;
        server.restart().await;
        backend.works_on(&server).await;
    }
}

async fn a_silent_server_times_out_and_its_late_answer_misleads_nobody(server: Server) {
    let relay = Relay::to(server.address());
    let backend = Direct::at(&server.url().replace(&server.address().to_string(), &relay.address.to_string()));
    backend.works_on(&server).await;
    server.set("k", "theirs").await;

    relay.blackhole();
    let on_the_old_connection = within("the call ends", backend.0.take("late", "ours", MINUTE)).await;
    let on_a_new_one = within("the call ends", backend.0.take("late", "ours", MINUTE)).await;
    assert_eq!(on_the_old_connection, on_a_new_one);
    assert!(on_a_new_one.unwrap_err().to_string().contains("did not answer"));

    relay.heal();
    assert_eq!(backend.take("k", "ours", MINUTE).await, stranger("theirs"));
}

async fn a_restart_never_makes_a_strangers_key_ours(mut server: Server) {
    let backend = Direct::at(&server.url());
    assert_eq!(backend.take("k", "ours", MINUTE).await, Owner::Us);
    server.restart().await;
    // On memcached this key gets the CAS id that ours had.
    assert!(server.add("k", "theirs", 600).await);
    assert_eq!(backend.extend("k", "ours", None).await, stranger("theirs"));
    backend.release("k", "ours").await;
    assert_eq!(server.get("k").await.as_deref(), Some("theirs"));
}

#[tokio::test]
async fn the_keys_of_a_dead_memcached_do_not_move_to_another() {
    let (live, mut dead) = (Server::memcached().await, Server::memcached().await);
    dead.process.kill();
    // The CRC-32 of "probe" is even, and that of "k" is not.
    let backend = Direct::with(
        &tempfile::TempDir::new().unwrap(),
        &format!("url: 'memcache://{},{}', hash: crc32", dead.address(), live.address()),
    );
    backend.fails_with("refused the connection").await;
    assert_eq!(backend.take("k", "ours", MINUTE).await, Owner::Us);
    assert_eq!(live.stat("total_items").await, 1);
}

#[tokio::test]
async fn the_wrong_kind_of_server_is_named() {
    let (redis, memcached) = (Server::redis().await, Server::memcached().await);
    Direct::at(&format!("memcache://{}", redis.address())).fails_with("memcached 1.6").await;
    Direct::at(&format!("redis://{}", memcached.address())).fails_with("Redis protocol").await;
}

#[tokio::test]
async fn a_full_redis_takes_no_new_key_but_extends_and_releases() {
    let server = Server::redis().await;
    let backend = Direct::at(&server.url());
    backend.take("k", "ours", 10 * MINUTE).await;
    server.run::<()>(&["CONFIG", "SET", "maxmemory", "1"]).await;
    backend.fails_with("out of memory").await;
    assert_eq!(backend.extend("k", "ours", None).await, Owner::Us);
    backend.release("k", "ours").await;
    assert_eq!(server.get("k").await, None);
}
