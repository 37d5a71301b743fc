//! Each hand-written lock really fails in the way that the guide says.

use std::{fs, net::SocketAddr};

use tokio::{
    io::{AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
    sync::watch,
};

use super::{Service, example, python, replica};
use crate::support::{Cluster, Run, Server, eventually, tool, within};

/// Stands before a server, and keeps back each connection that begins with one command: its sender seems to stall.
struct Stall {
    address: SocketAddr,
    has_caught: watch::Receiver<bool>,
    is_over: watch::Sender<bool>,
}

impl Stall {
    async fn before(command: &'static str, server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let ((catch, has_caught), (is_over, mut end)) = (watch::channel(false), watch::channel(false));
        let address = listener.local_addr().unwrap();
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let mut start = [0; 16];
                if client.peek(&mut start).await.is_ok() && start.starts_with(command.as_bytes()) {
                    catch.send_replace(true);
                    let _ = end.wait_for(|is_over| *is_over).await;
                }
                let mut server = TcpStream::connect(server).await.unwrap();
                tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
            }
        });
        Self { address, has_caught, is_over }
    }

    async fn catches(&mut self) {
        within("the command comes", self.has_caught.wait_for(|has_caught| *has_caught)).await.unwrap();
    }

    fn end(&self) {
        self.is_over.send_replace(true);
    }
}

#[tokio::test]
async fn get_then_set_loses_an_update_when_one_instance_stalls() {
    let (ns, memcached) = (Cluster::shared().namespace().await, Server::memcached().await);
    let (file, mut stall) = (ns.path("count"), Stall::before("set ", memcached.address()).await);
    let instance = |cache: SocketAddr| python(&ns, "update_file_memcached.py", &file).arg(cache.to_string()).start();
    // A pipe in the file's place makes the second instance's read of it last as long as the test wants.
    tool("mkfifo").arg(&file).succeeds().await;
    let mut first = instance(stall.address);
    stall.catches().await;
    let mut second = instance(memcached.address());
    let mut slow_read =
        within("the second reads", tokio::fs::OpenOptions::new().write(true).open(&file)).await.unwrap();
    fs::remove_file(&file).unwrap();
    fs::write(&file, "0\n").unwrap();

    stall.end();
    assert!(first.wait().await.status.success());
    slow_read.write_all(b"0\n").await.unwrap();
    slow_read.flush().await.unwrap();
    drop(slow_read);
    assert!(second.wait().await.status.success());
    assert_eq!(fs::read_to_string(file).unwrap(), "1\n", "two updates count as one");
}

#[tokio::test]
async fn get_then_delete_frees_the_next_callers_lock() {
    let (ns, redis) = (Cluster::shared().namespace().await, Server::redis().await);
    let mut stall = Stall::before("DEL ", redis.address()).await;
    let service =
        Service::start("RedisLockService.java", &["127.0.0.1", &stall.address.port().to_string()], ns.kubeconfig());
    let unlock = format!("/unlock/42/{}", service.expect(200, "/lock/42").await);
    tokio::join!(service.expect(200, &unlock), async {
        stall.catches().await;
        // The key expires, and another instance of the service takes it.
        redis.delete("resource_lock:42").await;
        assert!(redis.add("resource_lock:42", "the second holder", 600).await);
        stall.end();
    });
    service.expect(200, "/lock/42").await;
}

#[tokio::test]
async fn add_runs_a_job_again_after_a_restart_of_memcached_and_for_a_late_replica() {
    let (ns, mut memcached) = (Cluster::shared().namespace().await, Server::memcached().await);
    let address = memcached.address().to_string();
    let start =
        |name| replica(&ns, example("run-once-memcached.sh"), name, "report").env("MEMCACHED", &address).start();
    let runs = || fs::read_to_string(ns.path("report")).unwrap_or_default();
    let busy = ns.file("busy", "");
    let mut first = start("first");
    eventually("the first runs the job", async || runs() == "first\n").await;
    memcached.restart().await;
    let mut second = start("second");
    eventually("the second runs it too", async || runs() == "first\nsecond\n").await;
    assert!(first.is_running() && second.is_running());

    fs::remove_file(busy).unwrap();
    tokio::join!(first.wait(), second.wait());
    start("late").wait().await;
    assert_eq!(runs(), "first\nsecond\nlate\n");
}
