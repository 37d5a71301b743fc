//! What each call does to a key.

use std::time::{Duration, Instant};

use dlock::backend::{Error, Owner};
use futures::future::join_all;
use tempfile::TempDir;

use super::direct::{Direct, MINUTE, on, stranger};
use crate::support::{Server, eventually};

const HOUR: Duration = Duration::from_secs(3600);

on!([redis, valkey, memcached]:
    a_taken_key_excludes_strangers_until_released,
    a_strangers_key_is_never_changed,
    extending_never_creates_or_shortens,
    a_lease_too_long_for_the_server_is_finite_until_extended,
    a_key_outlasts_its_lease_and_then_goes,
    one_of_many_takers_wins,
    two_operators_extend_one_key_together,
    keys_and_values_stay_text,
    a_strangers_value_is_cut_short,
);

async fn a_taken_key_excludes_strangers_until_released(server: Server) {
    let backend = Direct::at(&server.url());
    assert_eq!(backend.take("k", "ours", 10 * MINUTE).await, Owner::Us);
    assert!((500..=602).contains(&server.ttl("k").await));
    assert!(!server.add("k", "theirs", 60).await);
    backend.release("k", "ours").await;
    assert!(server.add("k", "theirs", 60).await);
}

async fn a_strangers_key_is_never_changed(server: Server) {
    let backend = Direct::at(&server.url());
    for theirs in ["theirs", "ours2", "our", ""] {
        server.set("k", theirs).await;
        assert_eq!(backend.take("k", "ours", HOUR).await, stranger(theirs));
        assert_eq!(backend.extend("k", "ours", Some(HOUR)).await, stranger(theirs));
        assert_eq!(backend.extend("k", "ours", None).await, stranger(theirs));
        backend.release("k", "ours").await;
        assert_eq!(server.get("k").await.as_deref(), Some(theirs));
        assert!((1..=600).contains(&server.ttl("k").await));
    }
}

async fn extending_never_creates_or_shortens(server: Server) {
    let backend = Direct::at(&server.url());
    assert_eq!(backend.extend("k", "ours", Some(HOUR)).await, Owner::Nobody);
    backend.release("k", "ours").await;
    assert_eq!(server.get("k").await, None);

    backend.take("k", "ours", 5 * MINUTE).await;
    assert_eq!(backend.take("k", "ours", HOUR).await, Owner::Us);
    assert!(server.ttl("k").await > 3400);
    assert_eq!(backend.extend("k", "ours", Some(2 * HOUR)).await, Owner::Us);
    assert_eq!(backend.extend("k", "ours", Some(MINUTE)).await, Owner::Us);
    assert_eq!(backend.take("k", "ours", MINUTE).await, Owner::Us);
    assert!(server.ttl("k").await > 7000);

    assert_eq!(backend.extend("k", "ours", None).await, Owner::Us);
    assert_eq!(backend.extend("k", "ours", Some(MINUTE)).await, Owner::Us);
    assert_eq!(backend.take("k", "ours", MINUTE).await, Owner::Us);
    assert_eq!(server.ttl("k").await, -1);
}

async fn a_lease_too_long_for_the_server_is_finite_until_extended(server: Server) {
    let backend = Direct::at(&server.url());
    assert_eq!(backend.take("k", "ours", Duration::MAX).await, Owner::Us);
    assert!(server.ttl("k").await > 719 * 3600);
    assert_eq!(backend.extend("k", "ours", Some(Duration::MAX)).await, Owner::Us);
    assert_eq!(server.ttl("k").await, -1);
}

async fn a_key_outlasts_its_lease_and_then_goes(server: Server) {
    let (backend, lease) = (Direct::at(&server.url()), Duration::from_millis(1100));
    let start = Instant::now();
    backend.take("k", "ours", lease).await;
    eventually("the key expires", async || server.get("k").await.is_none()).await;
    assert!(start.elapsed() >= lease);
}

async fn one_of_many_takers_wins(server: Server) {
    let backends = [Direct::at(&server.url()), Direct::at(&server.url())];
    let values: Vec<_> = (0..50).map(|number| number.to_string()).collect();
    let takes = values.iter().zip(backends.iter().cycle()).map(|(value, backend)| backend.take("k", value, HOUR));
    let owners = join_all(takes).await;
    let winner = server.get("k").await.unwrap();
    for (value, owner) in values.iter().zip(owners) {
        assert_eq!(owner, if *value == winner { Owner::Us } else { stranger(&winner) });
    }
}

async fn two_operators_extend_one_key_together(server: Server) {
    let backends = [Direct::at(&server.url()), Direct::at(&server.url())];
    backends[0].take("k", "ours", HOUR).await;
    let extends =
        (1..=40).zip(backends.iter().cycle()).map(|(hours, backend)| backend.extend("k", "ours", Some(hours * HOUR)));
    assert!(join_all(extends).await.iter().all(|owner| *owner == Owner::Us));
    assert!(server.ttl("k").await > 39 * 3600);
}

async fn keys_and_values_stay_text(server: Server) {
    let backend = Direct::at(&server.url());
    let (key, value) = ("/data/売上'\"{x}*.csv", "dlock:a b\r\nflush_all\r\n:1");
    assert_eq!(backend.take(key, value, HOUR).await, Owner::Us);
    assert_eq!(server.get(key).await.as_deref(), Some(value));
}

async fn a_strangers_value_is_cut_short(server: Server) {
    server.set("k", &"売".repeat(100_000)).await;
    let owner = Direct::at(&server.url()).take("k", "ours", HOUR).await;
    assert_eq!(owner, stranger(&("売".repeat(341) + "\u{fffd}")));
}

#[tokio::test]
async fn a_redis_key_of_another_type_is_a_strangers() {
    let server = Server::redis().await;
    let backend = Direct::at(&server.url());
    server.run::<()>(&["HSET", "k", "thread-1", "1"]).await;
    // Not even a value that reads like the description is ours.
    for value in ["ours", "(a Redis hash)"] {
        assert_eq!(backend.take("k", value, HOUR).await, stranger("(a Redis hash)"));
        backend.release("k", value).await;
    }
    assert_eq!(server.ttl("k").await, -1);
}

#[tokio::test]
async fn looking_at_a_strangers_redis_key_does_not_abort_their_transaction() {
    let server = Server::redis().await;
    let backend = Direct::at(&server.url());
    server.set("k", "theirs").await;
    let mut theirs = redis::Client::open(server.url()).unwrap().get_connection().unwrap();
    redis::cmd("WATCH").arg("k").exec(&mut theirs).unwrap();
    assert_eq!(backend.take("k", "ours", HOUR).await, stranger("theirs"));
    let deleted: Option<(u8,)> = redis::pipe().atomic().del("k").query(&mut theirs).unwrap();
    assert_eq!(deleted, Some((1,)));
}

#[tokio::test]
async fn memcached_refuses_a_key_that_it_cannot_store() {
    let server = Server::memcached().await;
    let backend = Direct::at(&server.url());
    for key in ["", "a b", "a\tb", "a\r\nflush_all", &"k".repeat(251), &"売".repeat(84)] {
        let answer = backend.0.take(key, "ours", HOUR).await;
        assert!(matches!(answer, Err(Error::InvalidKey(_))), "{key:?}: {answer:?}");
    }
    assert_eq!(server.stat("total_items").await, 0);
    assert_eq!(backend.take(&"k".repeat(250), "ours", HOUR).await, Owner::Us);
}

#[tokio::test]
async fn memcached_keeps_a_key_whose_lease_is_about_thirty_days() {
    let server = Server::memcached().await;
    let backend = Direct::at(&server.url());
    for (seconds, expires) in [(2_591_998, true), (2_591_999, false), (2_592_001, false)] {
        let (key, lease) = (seconds.to_string(), Duration::from_secs(seconds));
        assert_eq!(backend.take(&key, "ours", lease).await, Owner::Us);
        assert_eq!(backend.extend(&key, "ours", Some(lease)).await, Owner::Us);
        let left = server.ttl(&key).await;
        assert!(if expires { left > 2_591_000 } else { left == -1 }, "{seconds}: {left}");
    }
}

#[tokio::test]
async fn memcached_without_cas_ids_is_not_used() {
    let server = Server::memcached_with(&["--disable-cas"]).await;
    Direct::at(&server.url()).fails_with("--disable-cas").await;
}

#[tokio::test]
async fn a_memcached_key_picks_its_server_by_the_documented_hash() {
    let servers = join_all([(); 3].map(|()| Server::memcached())).await;
    let hosts: Vec<_> = servers.iter().map(|server| server.address().to_string()).collect();
    // The numbers come from zlib's crc32 and from Java's String.hashCode().
    let cases: [(&str, &[(&str, u32)]); 2] = [
        (
            "crc32",
            &[
                ("job:1", 1237434025),
                ("job:2", 3502829331),
                ("job:3", 2815418245),
                ("resource_lock:42", 499915814),
                ("nightly-report", 2217464496),
                ("売上🔒", 4204670595),
            ],
        ),
        (
            "java",
            &[
                ("job:1", 101296052),
                ("job:2", 101296053),
                ("job:3", 101296054),
                ("resource_lock:42", 841286652),
                ("nightly-report", 3804594268),
                ("売上🔒", 699312589),
            ],
        ),
    ];
    for (hash, keys) in cases {
        let backend =
            Direct::with(&TempDir::new().unwrap(), &format!("url: 'memcache://{}', hash: {hash}", hosts.join(",")));
        for (key, number) in keys {
            backend.take(key, hash, HOUR).await;
            assert_eq!(servers[*number as usize % 3].get(key).await.as_deref(), Some(hash), "{key}");
            backend.release(key, hash).await;
        }
    }
}

#[tokio::test]
async fn ketama_takes_no_key_while_a_host_has_no_address() {
    let server = Server::memcached().await;
    // A name with an empty label fails without a question to any DNS server.
    let fields = format!("url: 'memcache://{},no..name', hash: ketama", server.address());
    Direct::with(&TempDir::new().unwrap(), &fields).fails_with("host 2 of the list has none").await;
}
