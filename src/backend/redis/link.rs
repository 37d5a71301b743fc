//! One connection to whichever Redis takes writes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::io::tcp::TcpSettings;
use redis::sentinel::{SentinelClient, SentinelClientBuilder, SentinelServerType};
use redis::{AsyncConnectionConfig, Client, Cmd, FromRedisValue, RedisResult, TlsMode};
use tokio::time::{sleep, timeout};

use super::explain::explain;
use crate::backend::address::Topology;
use crate::backend::source::{RedisTarget, Source, Target};
use crate::backend::{BACKEND_CALL, Error, no_answer};

/// Short enough that a call can pass over a silent node of a Cluster.
const CLUSTER_NODE_TIMEOUT: Duration = Duration::from_millis(800);

/// How often the Sentinels are asked whether the primary has changed.
const SENTINEL_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Link {
    connection: Connection,
    outdated: AtomicBool,
}

enum Connection {
    Node(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Link {
    pub async fn open(source: Arc<Source>) -> Result<Arc<Self>, Error> {
        let target = match source.read() {
            Ok(Target::Redis(target)) => target,
            Ok(Target::Memcached(_)) => {
                return Err(Error::Unavailable("urlFile now names memcached; restart the operator".to_owned()));
            }
            Err(problem) => return Err(Error::Unavailable(problem.cause)),
        };
        let connected = timeout(BACKEND_CALL, Self::connect(target)).await;
        connected.map_err(|_| no_answer("Redis"))?.map_err(|error| explain(&error))
    }

    /// Whether the Sentinels have named another primary since this connected.
    pub fn is_outdated(&self) -> bool {
        self.outdated.load(Ordering::Relaxed)
    }

    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        match &self.connection {
            Connection::Node(connection) => command.query_async(&mut connection.clone()).await,
            Connection::Cluster(connection) => command.query_async(&mut connection.clone()).await,
        }
    }

    fn new(connection: Connection) -> Arc<Self> {
        Arc::new(Self { connection, outdated: AtomicBool::new(false) })
    }

    async fn connect(target: RedisTarget) -> RedisResult<Arc<Self>> {
        match &target.address.topology {
            Topology::Single => {
                let node = target.address.nodes[0].clone().set_tcp_settings(tcp());
                let client = match target.certificates {
                    Some(certificates) => Client::build_with_tls(node, certificates)?,
                    None => Client::open(node)?,
                };
                Self::connect_node(&client).await
            }
            Topology::Sentinel { primary } => {
                let mut sentinels = sentinels(&target, primary)?;
                let client = sentinels.async_get_client().await?;
                let link = Self::connect_node(&client).await?;
                tokio::spawn(follow_primary(sentinels, client, Arc::downgrade(&link)));
                Ok(link)
            }
            Topology::Cluster => {
                let mut builder = ClusterClient::builder(target.address.nodes)
                    .tcp_settings(tcp())
                    .connection_timeout(CLUSTER_NODE_TIMEOUT)
                    .response_timeout(BACKEND_CALL)
                    .retries(3)
                    .min_retry_wait(10)
                    .max_retry_wait(100);
                if let Some(certificates) = target.certificates {
                    builder = builder.certs(certificates);
                }
                Ok(Self::new(Connection::Cluster(builder.build()?.get_async_connection().await?)))
            }
        }
    }

    async fn connect_node(client: &Client) -> RedisResult<Arc<Self>> {
        // The callers' deadlines replace the library's shorter ones.
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let connection = client.get_multiplexed_async_connection_with_config(&config).await?;
        Ok(Self::new(Connection::Node(connection)))
    }
}

fn tcp() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

fn sentinels(target: &RedisTarget, primary: &str) -> RedisResult<SentinelClient> {
    let nodes = &target.address.nodes;
    let login = nodes[0].redis_settings();
    let mut builder =
        SentinelClientBuilder::new(nodes.iter().map(|node| node.addr().clone()), primary, SentinelServerType::Master)?
            .set_client_to_redis_db(login.db())
            .set_client_to_redis_tcp_settings(tcp());
    if let Some(user) = login.username() {
        builder = builder.set_client_to_redis_username(user);
    }
    if let Some(password) = login.password() {
        builder = builder.set_client_to_redis_password(password);
    }
    if let Some(password) = &target.sentinel_password {
        builder = builder.set_client_to_sentinel_password(password);
    }
    if target.address.uses_tls() {
        builder = builder.set_client_to_redis_tls_mode(TlsMode::Secure);
    }
    if let Some(certificates) = &target.certificates {
        builder = builder
            .set_client_to_redis_certificates(certificates.clone())
            .set_client_to_sentinel_certificates(certificates.clone());
    }
    builder.build()
}

/// Marks `link` outdated once the Sentinels name another primary. The old one takes writes until they
/// reach it to demote it, which behind a partition is never.
async fn follow_primary(mut sentinels: SentinelClient, primary: Client, link: Weak<Link>) {
    loop {
        sleep(SENTINEL_INTERVAL).await;
        let Some(link) = link.upgrade() else { return };
        if let Ok(Ok(named)) = timeout(BACKEND_CALL, sentinels.async_get_client()).await
            && named.get_connection_info().addr() != primary.get_connection_info().addr()
        {
            return link.outdated.store(true, Ordering::Relaxed);
        }
    }
}
