//! Each example on dlock's client, beside the code that it replaces.

use std::fs;

use dlock::api::LockClaim;
use futures::future::join_all;

use super::{Service, example, python, replica};
use crate::{
    backends::site::Site,
    conformance::built,
    support::{Cluster, Process, Run, Server, eventually},
};

/// A site with the examples' own config file, whose `address` leads to `server`.
async fn site_with(address: &str, server: &Server) -> Site {
    let ns = Cluster::shared().namespace().await;
    let config = fs::read_to_string(example("backends.yaml")).unwrap();
    let config = config.replace(address, &server.address().to_string()).replace("[shop]", &format!("[{}]", ns.name));
    Site::with_config(ns, &config).await
}

#[tokio::test]
async fn instances_that_race_for_a_new_file_lose_no_update() {
    let ns = Cluster::shared().namespace().await;
    let _operator = ns.operator().await;
    let file = ns.path("売上 2026.csv");
    join_all([(); 4].map(async |()| python(&ns, "update_file.py", &file).succeeds().await)).await;
    assert_eq!(fs::read_to_string(file).unwrap(), "4\n");
}

#[tokio::test]
async fn the_java_service_works_beside_its_redis_version() {
    let redis = Server::redis().await;
    let site = site_with("redis.shop:6379", &redis).await;
    let ns = &site.ns;
    let old = Service::start("RedisLockService.java", &["127.0.0.1", &redis.port.to_string()], ns.kubeconfig());
    let new = Service::start("LockService.java", &[], ns.kubeconfig());

    // Each version excludes the other.
    let ticket = old.expect(200, "/lock/42").await;
    assert!(new.expect(409, "/lock/42").await.contains(&ticket));
    old.expect(200, &format!("/unlock/42/{ticket}")).await;
    let outer = new.expect(200, "/lock/42").await;
    old.expect(409, "/lock/42").await;

    // A holder re-enters, and a stale unlock frees nothing.
    let inner = new.expect(200, &format!("/lock/42/{outer}")).await;
    new.expect(200, &format!("/unlock/42/{outer}")).await;
    new.expect(410, &format!("/unlock/42/{outer}")).await;
    old.expect(409, "/lock/42").await;

    // Waiters are served in order.
    let queued = async |count| {
        eventually("the caller is in the queue", async || {
            let claims = ns.api::<LockClaim>().list(&Default::default()).await.unwrap();
            claims
                .iter()
                .filter(|claim| {
                    claim.status.as_ref().is_some_and(|status| status.phase == Some(dlock::api::ClaimPhase::Waiting))
                })
                .count()
                == count
        })
        .await;
    };
    let served = std::cell::RefCell::new(Vec::new());
    let callers = join_all([0, 1, 2].map(async |place| {
        queued(place).await;
        let ticket = new.expect(200, "/lock/42?wait=90s").await;
        served.borrow_mut().push(place);
        new.expect(200, &format!("/unlock/42/{ticket}")).await;
    }));
    tokio::join!(callers, async {
        queued(3).await;
        new.expect(200, &format!("/unlock/42/{inner}")).await;
    });
    assert_eq!(served.take(), [0, 1, 2]);
    eventually("the old version gets the lock", async || old.post("/lock/42").await.0 == 200).await;
}

#[tokio::test]
async fn replicas_run_a_job_once_beside_one_that_uses_memcached() {
    let mut memcached = Server::memcached().await;
    let site = site_with("memcached.shop:11211", &memcached).await;
    let address = memcached.address().to_string();
    let old_replica = |name: &str, job: &str| {
        let mut command = replica(&site.ns, example("run-once-memcached.sh"), name, job);
        command.env("MEMCACHED", &address);
        command
    };
    let new_replica = |name: &str, job: &str| replica(&site.ns, built("run-once"), name, job);
    let runs = |job: &str| fs::read_to_string(site.ns.path(job)).unwrap_or_default();
    let loses_to = async |winner: &str, mut loser: std::process::Command| {
        let ended = loser.finishes().await;
        assert!(ended.code == Some(0) && ended.stderr.contains(winner), "{ended:?}");
    };

    let busy = site.ns.file("busy", "");
    let mut old = old_replica("old-1", "backup").start();
    eventually("the old replica runs the job", async || !runs("backup").is_empty()).await;
    loses_to("old-1", new_replica("new-1", "backup")).await;
    fs::remove_file(busy).unwrap();
    old.wait().await;
    assert_eq!(runs("backup"), "old-1\n");

    let busy = site.ns.file("busy", "");
    let mut new = ["new-1", "new-2", "new-3", "new-4"].map(|name| new_replica(name, "report").start());
    eventually("one runs the job and three have left", async || {
        !runs("report").is_empty() && new.iter_mut().filter_map(|it| it.is_running().then_some(())).count() == 1
    })
    .await;
    let winner = runs("report").trim().to_owned();
    loses_to(&winner, old_replica("old-1", "report")).await;
    memcached.restart().await;
    loses_to(&winner, new_replica("after-restart", "report")).await;

    fs::remove_file(busy).unwrap();
    let ended = join_all(new.iter_mut().map(Process::wait)).await;
    assert!(ended.iter().all(|it| it.code == Some(0)), "{ended:?}");
    assert!(ended.iter().filter(|it| it.stderr.contains(&winner)).count() >= 3, "{ended:?}");
    assert_eq!(runs("report").trim(), winner);

    new_replica("prompt", "quick").succeeds().await;
    loses_to("prompt", new_replica("late", "quick")).await;
    assert_eq!(runs("quick"), "prompt\n");
}
