//! Each Redis library excludes dlock, is excluded by it, and wakes when it releases.

use std::time::{Duration, Instant};

use dlock::api::{ClaimPhase, reason};
use futures::future::join_all;
use serde_json::{Value, json};

use super::peer::Peer;
use crate::{
    backends::site::Site,
    support::{Cluster, PATIENCE, Server, eventually, within},
};

/// What the library and dlock both call the lock. Its colon could be taken for the end of a prefix.
const NAME: &str = "order:42";

/// As long as the libraries' leases. No test lasts so long, so only a signal or a poll can wake a waiter.
const TTL: Duration = Duration::from_secs(600);

/// How Redis shows that a waiter has made its last try before it sleeps.
#[derive(Clone, Copy)]
enum Asleep {
    /// It tries, subscribes or pauses, and tries again. dlock does not use the command meanwhile.
    AfterTwoCallsOf(&'static str),
    WhenBlocked,
}

impl Asleep {
    async fn shows_on(self, node: &Server) -> bool {
        match self {
            Self::AfterTwoCallsOf(command) => node.successful_calls(command).await >= 2,
            Self::WhenBlocked => node.stat("blocked_clients").await > 0,
        }
    }
}

/// `backend` has the settings that the guide gives for the library.
async fn works_beside(mut library: Peer, asleep: Asleep, nodes: &[Server], mut backend: Value) {
    let scheme = if nodes.len() > 1 { "redis+cluster" } else { "redis" };
    backend["url"] = json!(format!("{scheme}://{}", nodes[0].address()));
    (backend["name"], backend["namespaces"], backend["lockPrefixes"]) = (json!("old"), json!(["*"]), json!(["order:"]));
    let config = json!({"backends": [backend]}).to_string();
    let site = Site::with_config(Cluster::shared().namespace().await, &config).await;

    assert!(library.try_lock(NAME).await);
    site.claim("waiter", json!({"lock": NAME})).await;
    site.says(NAME, reason::EXTERNAL_HOLDER, "outside this cluster").await;
    site.reaches("waiter", ClaimPhase::Waiting).await;
    library.unlock(NAME).await;
    site.reaches("waiter", ClaimPhase::Held).await;
    assert!(!library.try_lock(NAME).await);
    site.release("waiter").await;

    // A busy machine can make any one hand-off slow, so it gets more chances.
    let start = Instant::now();
    while time_to_wake(&site, &mut library, asleep, nodes).await >= Duration::from_secs(1) {
        assert!(start.elapsed() < PATIENCE, "the waiter never woke within a second");
    }
    assert!(!site.operator.logs().contains("refused to announce"));
}

/// From the start of dlock's release until the library's sleeping waiter has the lock.
async fn time_to_wake(site: &Site, library: &mut Peer, asleep: Asleep, nodes: &[Server]) -> Duration {
    let guard = within("dlock has the lock", site.client.lock(NAME).ttl(TTL).into_future()).await.unwrap();
    assert!(!library.try_lock(NAME).await);
    for node in nodes {
        node.run::<()>(&["CONFIG", "RESETSTAT"]).await;
    }
    let wait = async {
        library.lock(NAME).await;
        Instant::now()
    };
    let release = async {
        eventually("the waiter sleeps", async || {
            join_all(nodes.iter().map(|node| asleep.shows_on(node))).await.contains(&true)
        })
        .await;
        let released_at = Instant::now();
        guard.release().await.unwrap();
        released_at
    };
    let (woke_at, released_at) = tokio::join!(wait, release);
    let time = woke_at.checked_duration_since(released_at).expect("both held the lock");
    println!("the waiter woke after {time:?}");
    library.unlock(NAME).await;
    time
}

async fn beside_redisson(kind: &str, nodes: &[Server]) {
    let topology = if nodes.len() > 1 { "cluster" } else { "single" };
    let library = Peer::java(&[kind, &nodes[0].address().to_string(), topology]);
    works_beside(library, Asleep::AfterTwoCallsOf("evalsha"), nodes, json!({"format": "redisson"})).await;
}

#[tokio::test]
async fn redisson() {
    beside_redisson("redisson", &[Server::redis().await]).await;
}

#[tokio::test]
async fn redisson_on_a_cluster() {
    beside_redisson("redisson", &Server::redis_cluster("").await).await;
}

#[tokio::test]
async fn redissons_read_lock() {
    beside_redisson("redisson-read", &[Server::redis().await]).await;
}

#[tokio::test]
async fn redissons_write_lock() {
    beside_redisson("redisson-write", &[Server::valkey().await]).await;
}

async fn beside_spring(mode: &str, registry_key: &str) {
    let server = Server::redis().await;
    let library = Peer::java(&[mode, &server.address().to_string(), registry_key]);
    let backend = json!({"format": "spring", "keyPrefix": format!("{registry_key}:")});
    works_beside(library, Asleep::AfterTwoCallsOf("evalsha"), &[server], backend).await;
}

#[tokio::test]
async fn springs_spin_lock() {
    beside_spring("spring-spin", "shop").await;
}

#[tokio::test]
async fn springs_pub_sub_lock() {
    beside_spring("spring-pub-sub", "shop:locks").await;
}

#[tokio::test]
async fn redis_py() {
    let server = Server::redis().await;
    let library = Peer::python(&["redis-py", &server.address().to_string()]);
    works_beside(library, Asleep::AfterTwoCallsOf("set"), &[server], json!({})).await;
}

#[tokio::test]
async fn python_redis_lock() {
    let server = Server::redis().await;
    let library = Peer::python(&["python-redis-lock", &server.address().to_string()]);
    let backend = json!({"format": "python-redis-lock", "keyPrefix": "lock:"});
    works_beside(library, Asleep::WhenBlocked, &[server], backend).await;
}
