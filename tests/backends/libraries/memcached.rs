//! Each memcached client picks the same server as dlock for every key, so that they exclude each other.

use dlock::backend::Owner;
use futures::future::join_all;
use tempfile::TempDir;

use super::peer::Peer;
use crate::{
    backends::direct::{Direct, MINUTE},
    support::Server,
};

/// `start` gets the list of servers. `settings` are those that the guide gives for the client.
async fn works_beside(start: impl Fn(&str) -> Peer, settings: &str, key_prefix: &str) {
    let servers = join_all([(); 3].map(|()| Server::memcached())).await;
    // Some hashes cover a server's address, and treat a name and a number differently.
    let list = format!("localhost:{},{},{}", servers[0].port, servers[1].address(), servers[2].address());
    let mut library = start(&list);
    let fields = format!("url: 'memcache://{list}', keyPrefix: '{key_prefix}', {settings}");
    let backend = Direct::with(&TempDir::new().unwrap(), &fields);

    for name in (0..100).flat_map(|number| [format!("order:{number}"), format!("売上é🔒{number}")]) {
        let key = format!("{key_prefix}{name}");
        assert!(library.try_lock(&name).await, "{name}");
        assert!(matches!(backend.take(&key, "ours", 10 * MINUTE).await, Owner::Stranger(_)), "{name}");
        library.unlock(&name).await;

        assert_eq!(backend.take(&key, "ours", 10 * MINUTE).await, Owner::Us, "{name}");
        assert!(!library.try_lock(&name).await, "{name}");
        backend.release(&key, "ours").await;
        assert!(library.try_lock(&name).await, "{name}");
    }
    for server in &servers {
        assert!(server.stat("curr_items").await > 0);
    }
}

#[tokio::test]
async fn pymemcache() {
    works_beside(|servers| Peer::python(&["pymemcache", servers]), "hash: rendezvous", "").await;
}

#[tokio::test]
async fn pymemcache_with_a_key_prefix() {
    works_beside(|servers| Peer::python(&["pymemcache", servers, "shop:"]), "hash: rendezvous", "shop:").await;
}

#[tokio::test]
async fn spymemcached_with_ketama() {
    works_beside(|servers| Peer::java(&["spymemcached-ketama", servers]), "hash: ketama", "").await;
}

#[tokio::test]
async fn spymemcached_at_its_defaults() {
    works_beside(|servers| Peer::java(&["spymemcached", servers]), "hash: java", "").await;
}
