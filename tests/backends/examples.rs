//! The worked examples of docs/migrating.md.

use std::{fs, process::Command};

use dlock::api::LockClaim;
use futures::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::site::Site;
use crate::support::{Cluster, Process, Run, Server, eventually, free_port, repository, tool, within};

fn example(name: &str) -> std::path::PathBuf {
    repository("examples/migrating").join(name)
}

/// A site with the examples' own config file, whose `address` leads to `server`.
async fn site_with(address: &str, server: &Server) -> Site {
    let ns = Cluster::shared().namespace().await;
    let config = fs::read_to_string(example("backends.yaml")).unwrap();
    let config = config.replace(address, &server.address().to_string()).replace("[shop]", &format!("[{}]", ns.name));
    Site::with_config(ns, &config).await
}

#[test]
fn the_guide_quotes_the_examples_as_they_are() {
    let squeeze = |text: &str| text.split_whitespace().collect::<String>();
    let sources: String = fs::read_dir(example(""))
        .unwrap()
        .map(|file| squeeze(&fs::read_to_string(file.unwrap().path()).unwrap()))
        .collect();
    let guide = fs::read_to_string(repository("docs/migrating.md")).unwrap();
    let quotes: Vec<_> =
        guide.split("```").filter_map(|block| block.strip_prefix("sh\n").or(block.strip_prefix("java\n"))).collect();
    assert!(quotes.len() >= 3);
    for quote in quotes {
        assert!(sources.contains(&squeeze(quote)), "{quote}");
    }
}

#[tokio::test]
async fn instances_that_race_for_a_new_file_lose_no_update() {
    let ns = Cluster::shared().namespace().await;
    let _operator = ns.operator().await;
    let file = ns.path("売上 2026.csv");
    join_all([(); 8].map(async |()| ns.command(example("update-file.sh")).arg(&file).succeeds().await)).await;
    assert_eq!(fs::read_to_string(file).unwrap(), "8\n");
}

struct Service {
    port: u16,
    process: Process,
}

impl Service {
    fn start(source: &str, args: &[&str]) -> Self {
        let port = free_port();
        let mut java = tool("java");
        java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"])
            .arg(example(source))
            .arg(port.to_string())
            .args(args);
        Self { port, process: java.start() }
    }

    /// The status and body of the answer.
    async fn post(&self, path: &str) -> (u16, String) {
        self.process.wait_for_log("listening").await;
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).await.unwrap();
        stream.write_all(format!("POST {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
        let mut answer = String::new();
        within("the service answers", stream.read_to_string(&mut answer)).await.unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    async fn expect(&self, status: u16, path: &str) -> String {
        let (answered, body) = self.post(path).await;
        assert_eq!(answered, status, "{path}: {body}");
        body
    }
}

#[tokio::test]
async fn the_java_service_works_beside_its_redis_version() {
    let redis = Server::redis().await;
    let site = site_with("redis.shop:6379", &redis).await;
    let ns = &site.ns;
    ns.kubectl(&["create", "role", "user", "--verb=*", "--resource=lockclaims,distributedlocks"]).succeeds().await;
    let account = format!("--serviceaccount={}:service", ns.name);
    ns.kubectl(&["create", "rolebinding", "user", "--role=user", &account]).succeeds().await;
    let token = ns.file("token", &ns.token("service").await);
    let gateway = format!("127.0.0.1:{}", free_port());
    let _gateway = ns.dlock(&["serve", "--listen", &gateway]).start();
    let old = Service::start("RedisLockService.java", &["127.0.0.1", &redis.port.to_string()]);
    let new = Service::start(
        "LockService.java",
        &[&format!("http://{gateway}/v1/namespaces/{}", ns.name), token.to_str().unwrap()],
    );
    eventually("the gateway listens", async || TcpStream::connect(&gateway).await.is_ok()).await;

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
    // The job logs its replica, and lasts while the file `busy` exists.
    let replica = |script: &str, name: &str, job: &str| -> Command {
        let mut command = site.ns.command(example(script));
        command.args([job, "sh", "-c", "echo $REPLICA >> $0; while [ -e busy ]; do sleep 0.1; done", job]);
        command.env("REPLICA", name).env("MEMCACHED", &address).current_dir(site.ns.path(""));
        command
    };
    let runs = |job: &str| fs::read_to_string(site.ns.path(job)).unwrap_or_default();
    let loses_to = async |winner: &str, mut loser: Command| {
        let ended = loser.finishes().await;
        assert!(ended.code == Some(0) && ended.stderr.contains(winner), "{ended:?}");
    };

    let busy = site.ns.file("busy", "");
    let mut old = replica("run-once-memcached.sh", "old-1", "backup").start();
    eventually("the old replica runs the job", async || !runs("backup").is_empty()).await;
    loses_to("old-1", replica("run-once.sh", "new-1", "backup")).await;
    fs::remove_file(busy).unwrap();
    old.wait().await;
    assert_eq!(runs("backup"), "old-1\n");

    let busy = site.ns.file("busy", "");
    let mut new = ["new-1", "new-2", "new-3", "new-4"].map(|name| replica("run-once.sh", name, "report").start());
    eventually("one runs the job and three have left", async || {
        !runs("report").is_empty() && new.iter_mut().filter_map(|it| it.is_running().then_some(())).count() == 1
    })
    .await;
    let winner = runs("report").trim().to_owned();
    loses_to(&winner, replica("run-once-memcached.sh", "old-1", "report")).await;
    memcached.restart().await;
    loses_to(&winner, replica("run-once.sh", "after-restart", "report")).await;

    fs::remove_file(busy).unwrap();
    let ended = join_all(new.iter_mut().map(Process::wait)).await;
    assert!(ended.iter().all(|it| it.code == Some(0)), "{ended:?}");
    assert!(ended.iter().filter(|it| it.stderr.contains(&winner)).count() >= 3, "{ended:?}");
    assert_eq!(runs("report").trim(), winner);

    replica("run-once.sh", "prompt", "quick").succeeds().await;
    loses_to("prompt", replica("run-once.sh", "late", "quick")).await;
    assert_eq!(runs("quick"), "prompt\n");
}
