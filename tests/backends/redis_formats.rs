//! What `format` does to a key on its rarer paths. `libraries` has the usual ones.

use std::fs;

use dlock::{
    api::{
        ClaimPhase::{Held, Refused},
        reason,
    },
    backend::{Error, Owner, Release},
};
use futures::StreamExt;
use serde_json::json;
use tempfile::TempDir;

use super::{
    direct::{Direct, MINUTE, stranger},
    redis_security::add_user,
    site::{KEY, LOCK, Site, entry},
};
use crate::support::{Cluster, Server, eventually, objects::assert_mentions, repository, within};

const FORMATS: [&str; 4] = ["plain", "redisson", "spring", "python-redis-lock"];

/// A key that every format can have, and a value of dlock's form.
const ANY_KEY: &str = "lock:k";
const OURS: &str = "dlock:ours";

fn with_format(url: &str, format: &str) -> Direct {
    Direct::with(&TempDir::new().unwrap(), &format!("url: '{url}', format: {format}"))
}

fn as_dlock_user(server: &Server) -> String {
    format!("redis://dlock:s3cret@{}", server.address())
}

fn config(url: &str, format: &str) -> String {
    let mut backend = entry("cache", url, "res:");
    backend["format"] = json!(format);
    json!({"backends": [backend]}).to_string()
}

async fn site_with(url: &str, format: &str) -> Site {
    Site::with_config(Cluster::shared().namespace().await, &config(url, format)).await
}

/// The rights that the manual's table gives for a format.
fn rights_of(format: &str) -> String {
    let manual = fs::read_to_string(repository("docs/backends.md")).unwrap();
    let row = manual.lines().find(|line| line.starts_with(&format!("| `{format}` | `+"))).unwrap();
    row.split('`').nth(3).unwrap().replace("<registryKey>", "lock")
}

#[tokio::test]
async fn every_format_knows_a_key_that_another_format_wrote() {
    for server in [Server::redis().await, Server::valkey().await] {
        let backends = FORMATS.map(|format| with_format(&server.url(), format));
        for (before, after) in backends.iter().flat_map(|before| backends.iter().map(move |after| (before, after))) {
            assert_eq!(before.take(ANY_KEY, OURS, 10 * MINUTE).await, Owner::Us);
            assert!((500..=600).contains(&server.ttl(ANY_KEY).await));

            assert_eq!(after.take(ANY_KEY, "dlock:other", MINUTE).await, stranger(OURS));
            assert_eq!(after.extend(ANY_KEY, "dlock:other", None).await, stranger(OURS));
            after.release(ANY_KEY, "dlock:other").await;
            assert!((500..=600).contains(&server.ttl(ANY_KEY).await));

            assert_eq!(after.take(ANY_KEY, OURS, 20 * MINUTE).await, Owner::Us);
            assert!(server.ttl(ANY_KEY).await > 1000);
            assert_eq!(after.extend(ANY_KEY, OURS, None).await, Owner::Us);
            assert_eq!(server.ttl(ANY_KEY).await, -1);
            assert_eq!(after.release(ANY_KEY, OURS).await, Release::Done);
            assert_eq!(after.extend(ANY_KEY, OURS, None).await, Owner::Nobody);
        }
    }
}

#[tokio::test]
async fn format_redisson_changes_no_strangers_key_of_any_type() {
    let server = Server::redis().await;
    let backend = with_format(&server.url(), "redisson");
    let cases: [(&[&str], &str); 7] = [
        (&["HSET", "k", "thread-1", "2"], "thread-1"),
        (&["HSET", "k", "mode", "read", "thread-1", "1"], "thread-1"),
        (&["HSET", "k", "mode", "read"], "(a Redis hash)"),
        (&["HSET", "k", OURS, "1", "thread-1", "1"], "(a Redis hash)"),
        (&["HSET", "k", OURS, "1", "mode", "write", "thread-1", "1"], "(a Redis hash)"),
        (&["SET", "k", "theirs"], "theirs"),
        (&["RPUSH", "k", OURS], "(a Redis list)"),
    ];
    for (write, shown) in cases {
        server.run::<()>(write).await;
        server.run::<()>(&["EXPIRE", "k", "600"]).await;
        let before: Vec<u8> = server.run(&["DUMP", "k"]).await;
        assert_eq!(backend.take("k", OURS, 60 * MINUTE).await, stranger(shown));
        assert_eq!(backend.extend("k", OURS, None).await, stranger(shown));
        backend.release("k", OURS).await;
        assert_eq!(server.run::<Vec<u8>>(&["DUMP", "k"]).await, before);
        assert!((1..=600).contains(&server.ttl("k").await));
        server.delete("k").await;
    }
    assert_eq!(server.successful_calls("publish").await, 0);
}

#[tokio::test]
async fn format_plain_needs_no_right_to_a_strangers_hash() {
    let server = Server::redis().await;
    add_user(&server, "~k").await;
    server.run::<()>(&["HSET", "k", "thread-1", "1"]).await;
    assert_eq!(Direct::at(&as_dlock_user(&server)).take("k", OURS, MINUTE).await, stranger("(a Redis hash)"));
}

#[tokio::test]
async fn a_hash_that_cannot_be_given_an_expiry_is_not_left() {
    let server = Server::redis().await;
    add_user(&server, &format!("~probe {} -pexpire", rights_of("redisson"))).await;
    with_format(&as_dlock_user(&server), "redisson").fails_with("NOPERM").await;
    assert_eq!(server.ttl("probe").await, -2);
}

#[tokio::test]
async fn each_signal_needs_the_rights_in_the_manual_and_a_release_does_not() {
    for format in &FORMATS[1..] {
        let server = Server::redis().await;
        let backend = with_format(&as_dlock_user(&server), format);
        let (key, rights) = ("lock:order:42", rights_of(format));
        let for_the_signal = |right: &&str| !right.starts_with("+h");
        for missing in rights.split(' ').filter(for_the_signal).chain([""]) {
            server.run::<()>(&["ACL", "DELUSER", "dlock"]).await;
            let granted: Vec<_> = rights.split(' ').filter(|right| *right != missing).collect();
            add_user(&server, &format!("~lock:* {}", granted.join(" "))).await;
            assert_eq!(backend.take(key, OURS, 10 * MINUTE).await, Owner::Us);
            match backend.release(key, OURS).await {
                Release::Done => assert_eq!(missing, "", "{format}"),
                Release::Unannounced(remedy) => {
                    assert!(
                        !missing.is_empty() && remedy.replace("<registryKey>", "lock").contains(missing),
                        "{remedy}"
                    )
                }
            }
            assert_eq!(server.ttl(key).await, -2);
        }
    }
}

#[tokio::test]
async fn a_refused_signal_is_logged_and_counted_and_the_lock_goes_on() {
    let server = Server::redis().await;
    add_user(&server, "~app:*").await;
    let site = site_with(&as_dlock_user(&server), "spring").await;
    site.hold(LOCK).await.release().await.unwrap();
    site.operator.wait_for_log("refused to announce a release").await;
    assert!(site.operator.metric("dlock_backend_errors_total").await >= 1.0);
    site.hold(LOCK).await.release().await.unwrap();
}

#[tokio::test]
async fn a_key_that_vanished_is_announced_also_without_sharded_channels() {
    let server = Server::redis_with("rename-command SPUBLISH \"\"").await;
    let mut waiter = redis::Client::open(server.url()).unwrap().get_async_pubsub().await.unwrap();
    waiter.psubscribe("redisson_lock__channel:*").await.unwrap();
    for (key, channel) in [("k", "redisson_lock__channel:{k}"), ("{shop}k", "redisson_lock__channel:{shop}k")] {
        assert_eq!(with_format(&server.url(), "redisson").release(key, OURS).await, Release::Done);
        let message = within("the release is announced", waiter.on_message().next()).await.unwrap();
        assert_eq!((message.get_channel_name(), message.get_payload_bytes()), (channel, &b"0"[..]));
    }
}

#[tokio::test]
async fn a_release_is_announced_on_the_channels_of_older_and_newer_spring_registries() {
    let server = Server::redis().await;
    for channel in ["shop:orders-channel", "shop:orders-channel:shop:orders:42"] {
        let mut waiter = redis::Client::open(server.url()).unwrap().get_async_pubsub().await.unwrap();
        waiter.subscribe(channel).await.unwrap();
        assert_eq!(with_format(&server.url(), "spring").release("shop:orders:42", OURS).await, Release::Done);
        let message = within("the release is announced", waiter.on_message().next()).await.unwrap();
        assert_eq!(message.get_payload_bytes(), b"shop:orders:42");
    }
}

#[tokio::test]
async fn on_a_cluster_a_signal_in_another_slot_does_not_keep_the_key() {
    let nodes = Server::redis_cluster("").await;
    let backend = with_format(&format!("redis+cluster://{}", nodes[0].address()), "python-redis-lock");
    let slot = async |key: &str| nodes[0].run::<usize>(&["CLUSTER", "KEYSLOT", key]).await;
    let mut refused = 0;
    for name in ["{a}", "{b}", "{c}", "a", "b", "c", "d"] {
        let key = format!("lock:{name}");
        assert_eq!(backend.take(&key, OURS, 10 * MINUTE).await, Owner::Us);
        if let Release::Unannounced(remedy) = backend.release(&key, OURS).await {
            assert!(remedy.contains("hash tag"));
            assert_ne!(slot(&key).await, slot(&format!("lock-signal:{name}")).await);
            refused += 1;
        }
        assert_eq!(backend.extend(&key, OURS, None).await, Owner::Nobody);
    }
    assert!(refused > 0);
}

#[tokio::test]
async fn a_key_that_the_library_would_never_lock_is_not_taken_but_is_released() {
    let server = Server::redis().await;
    for (format, cause) in [("spring", "<registryKey>:"), ("python-redis-lock", "start with \"lock:\"")] {
        let backend = with_format(&server.url(), format);
        let answer = backend.0.take("k", OURS, MINUTE).await;
        assert!(matches!(&answer, Err(Error::InvalidKey(text)) if text.contains(cause)), "{answer:?}");

        server.set("k", OURS).await;
        assert_eq!(backend.extend("k", OURS, None).await, Owner::Us);
        assert_eq!(backend.release("k", OURS).await, Release::Done);
        assert_eq!(server.run::<u32>(&["DBSIZE"]).await, 0);
    }

    let without_colons = config(&server.url(), "spring").replace("app:", "app-").replace("res:", "res-");
    let site = Site::with_config(Cluster::shared().namespace().await, &without_colons).await;
    site.claim("alice", json!({"lock": "res-1"})).await;
    site.reaches("alice", Refused).await;
    let claim = site.ns.get("lc/alice").await["status"].to_string();
    assert_mentions(&claim, &[reason::BACKEND_KEY_INVALID, "keyPrefix"]);
}

#[tokio::test]
async fn a_hold_outlives_a_change_of_format_and_a_leftover_hash_is_cleared() {
    let server = Server::redis().await;
    let mut site = site_with(&server.url(), "redisson").await;
    site.claim("alice", json!({"ttl": "never"})).await;
    site.reaches("alice", Held).await;
    let value = site.lock_status(LOCK).await.backend_key.unwrap().value;

    site.ns.file("config.yaml", &config(&server.url(), "plain"));
    site.operator.restart().await;
    let renewal = site.renew("alice").await;
    eventually("the renewal counts", async || site.claim_status("alice").await.confirmed_generation == renewal).await;
    assert_eq!(site.claim_status("alice").await.phase, Some(Held));
    assert_eq!(server.run::<String>(&["TYPE", KEY]).await, "hash");
    site.release("alice").await;
    eventually("the key is forgotten", async || site.lock_status(LOCK).await.backend_key.is_none()).await;
    assert_eq!(server.ttl(KEY).await, -2);

    server.run::<()>(&["HSET", KEY, &value, "1", "mode", "write"]).await;
    site.claim("bob", json!({})).await;
    site.reaches("bob", Held).await;
    assert!(server.get(KEY).await.unwrap().starts_with("dlock:bob:"));
}
