//! Real Redis, Valkey and memcached servers on loopback, and a stranger's way to use them.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    process::Command,
};

use redis::{AsyncConnectionConfig, FromRedisValue, RedisResult};
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{Process, Run, eventually, free_port, tool};

/// One server that keeps nothing across a restart. It is killed on drop.
pub struct Server {
    pub port: u16,
    /// For `pause`, `resume` and `kill`.
    pub process: Process,
    command: Command,
    is_memcached: bool,
    password: Option<String>,
    _folder: TempDir,
}

impl Server {
    pub async fn redis() -> Self {
        Self::redis_with("").await
    }

    /// A Redis with more lines in its config file.
    pub async fn redis_with(config: &str) -> Self {
        Self::redis_like("redis-server", config, &[]).await
    }

    pub async fn valkey() -> Self {
        Self::redis_like("valkey-server", "", &[]).await
    }

    /// A Redis that has caught up with `primary`.
    pub async fn replica_of(primary: &Server, config: &str) -> Self {
        let replica = Self::redis_with(&format!("replicaof 127.0.0.1 {}\n{config}", primary.port)).await;
        replica.wait_for(&["INFO", "replication"], "master_link_status:up").await;
        replica
    }

    /// A Sentinel that knows `primary` as `main`, and may fail it over alone.
    pub async fn sentinel(primary_port: u16, config: &str) -> Self {
        let watch = format!("sentinel monitor main 127.0.0.1 {primary_port} 1\nsentinel failover-timeout main 5000");
        Self::redis_like("redis-server", &format!("{watch}\n{config}"), &["--sentinel"]).await
    }

    /// A Redis Cluster of three primaries, each with a third of the slots.
    pub async fn redis_cluster(config: &str) -> Vec<Self> {
        let mut nodes: Vec<Self> = Vec::new();
        for (first, last) in [("0", "5460"), ("5461", "10922"), ("10923", "16383")] {
            let bus = free_port().to_string();
            let node = Self::redis_with(&format!("cluster-enabled yes\ncluster-port {bus}\n{config}")).await;
            node.run::<()>(&["CLUSTER", "ADDSLOTSRANGE", first, last]).await;
            for earlier in &nodes {
                earlier.run::<()>(&["CLUSTER", "MEET", "127.0.0.1", &node.port.to_string(), &bus]).await;
            }
            nodes.push(node);
        }
        for node in &nodes {
            node.wait_for(&["CLUSTER", "INFO"], "cluster_state:ok").await;
        }
        nodes
    }

    pub async fn memcached() -> Self {
        Self::memcached_with(&[]).await
    }

    pub async fn memcached_with(flags: &[&str]) -> Self {
        let port = free_port();
        let mut command = tool("memcached");
        // It refuses to run as root, and ignores `-u` otherwise.
        command.args(["-l", "127.0.0.1", "-p", &port.to_string(), "-u", "nobody", "-t", "1"]).args(flags);
        Self::start(port, command, true, None, TempDir::new().unwrap()).await
    }

    async fn redis_like(program: &str, config: &str, flags: &[&str]) -> Self {
        let (port, folder) = (free_port(), TempDir::new().unwrap());
        let file = folder.path().join("server.conf");
        let common = format!("bind 127.0.0.1\nport {port}\nsave \"\"\nrepl-diskless-sync-delay 0");
        fs::write(&file, format!("{common}\n{config}\n")).unwrap();
        let mut command = tool(program);
        command.arg(file).args(flags).current_dir(&folder);
        let password = config.lines().find_map(|line| line.strip_prefix("requirepass "));
        Self::start(port, command, false, password.map(str::to_owned), folder).await
    }

    async fn start(
        port: u16,
        mut command: Command,
        is_memcached: bool,
        password: Option<String>,
        _folder: TempDir,
    ) -> Self {
        let mut server = Self { port, process: command.start(), command, is_memcached, password, _folder };
        server.listening().await;
        server
    }

    async fn listening(&mut self) {
        eventually("the server listens", async || {
            assert!(self.process.is_running(), "the server exited");
            TcpStream::connect(self.address()).await.is_ok()
        })
        .await;
    }

    /// Kills it if it still runs, and starts it again, empty, on the same port.
    pub async fn restart(&mut self) {
        self.process.kill();
        self.process = self.command.start();
        self.listening().await;
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port).into()
    }

    /// Its `url` for the operator's config file.
    pub fn url(&self) -> String {
        let scheme = if self.is_memcached { "memcache" } else { "redis" };
        format!("{scheme}://{}", self.address())
    }

    /// Locks `key` as a hand-written lock does, with `SET NX EX` or `add`. True if that won.
    pub async fn add(&self, key: &str, value: &str, seconds: u32) -> bool {
        if self.is_memcached {
            let request = format!("add {key} 0 {seconds} {}\r\n{value}", value.len());
            return self.ask(&request).await == "STORED";
        }
        self.run(&["SET", key, value, "NX", "EX", &seconds.to_string()]).await
    }

    /// Overwrites `key`, whoever has it, for ten minutes.
    pub async fn set(&self, key: &str, value: &str) {
        if self.is_memcached {
            let request = format!("set {key} 0 600 {}\r\n{value}", value.len());
            return assert_eq!(self.ask(&request).await, "STORED");
        }
        self.run(&["SET", key, value, "EX", "600"]).await
    }

    pub async fn get(&self, key: &str) -> Option<String> {
        if self.is_memcached {
            let answer = self.ask(&format!("mg {key} v")).await;
            return answer.strip_prefix("VA ").map(|found| found.split_once("\r\n").unwrap().1.to_owned());
        }
        self.run(&["GET", key]).await
    }

    /// The seconds until `key` expires: -1 for never, -2 if it is absent.
    pub async fn ttl(&self, key: &str) -> i64 {
        if self.is_memcached {
            let answer = self.ask(&format!("mg {key} t")).await;
            return answer.strip_prefix("HD t").map_or(-2, |left| left.parse().unwrap());
        }
        self.run(&["TTL", key]).await
    }

    pub async fn delete(&self, key: &str) {
        if self.is_memcached {
            self.ask(&format!("delete {key}")).await;
        } else {
            self.run(&["DEL", key]).await
        }
    }

    pub async fn flush(&self) {
        if self.is_memcached {
            return assert_eq!(self.ask("flush_all").await, "OK");
        }
        self.run(&["FLUSHALL"]).await
    }

    /// A number from memcached's `stats` or Redis's `INFO`.
    pub async fn stat(&self, name: &str) -> u64 {
        let (report, label) = match self.is_memcached {
            true => (self.ask("stats").await, format!("STAT {name} ")),
            false => (self.run(&["INFO"]).await, format!("{name}:")),
        };
        report.lines().find_map(|line| line.strip_prefix(&label)).unwrap().parse().unwrap()
    }

    /// How often a Redis command has run without an error, in scripts too.
    pub async fn successful_calls(&self, command: &str) -> u64 {
        let (report, label): (String, _) = (self.run(&["INFO", "commandstats"]).await, format!("cmdstat_{command}:"));
        let Some(line) = report.lines().find_map(|line| line.strip_prefix(&label)) else { return 0 };
        let count = |name| line.split(',').find_map(|it| it.strip_prefix(name)).unwrap().parse::<u64>().unwrap();
        count("calls=") - count("failed_calls=")
    }

    /// Sends memcached a request on a new connection, and gives its answer without the last line end.
    pub async fn ask(&self, request: &str) -> String {
        let mut stream = TcpStream::connect(self.address()).await.unwrap();
        stream.write_all(format!("{request}\r\nquit\r\n").as_bytes()).await.unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.unwrap();
        answer.strip_suffix("\r\n").unwrap().to_owned()
    }

    /// Runs a Redis command on a new connection.
    pub async fn run<T: FromRedisValue>(&self, command: &[&str]) -> T {
        self.try_run(command).await.unwrap_or_else(|error| panic!("{command:?}: {error}"))
    }

    pub async fn try_run<T: FromRedisValue>(&self, command: &[&str]) -> RedisResult<T> {
        let login = self.password.as_ref().map(|password| format!(":{password}@")).unwrap_or_default();
        let client = redis::Client::open(format!("redis://{login}{}", self.address()))?;
        let patient = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let mut connection = client.get_multiplexed_async_connection_with_config(&patient).await?;
        redis::cmd(command[0]).arg(&command[1..]).query_async(&mut connection).await
    }

    /// Waits until the answer to a Redis command contains `text`.
    pub async fn wait_for(&self, command: &[&str], text: &str) {
        eventually(&format!("{command:?} says {text}"), async || {
            let answer = self.try_run::<redis::Value>(command).await;
            format!("{answer:?}").contains(text)
        })
        .await;
    }
}
