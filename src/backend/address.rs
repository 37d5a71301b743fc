//! A backend's URL. No message here repeats any part of it, since a mistyped URL can have a password anywhere.

use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo};
use url::{Host, Url};

const REDIS_PORT: u16 = 6379;
const SENTINEL_PORT: u16 = 26379;
const MEMCACHED_PORT: u16 = 11211;

/// Where a backend is.
pub(super) enum Address {
    Redis(RedisAddress),
    /// Each server as `host:port`, in the order written.
    Memcached(Vec<String>),
}

pub(super) struct RedisAddress {
    pub topology: Topology,
    /// Never empty. Each carries the login and database of the data nodes, also where it names a Sentinel.
    pub nodes: Vec<ConnectionInfo>,
}

pub(super) enum Topology {
    Single,
    Sentinel { primary: String },
    Cluster,
}

impl RedisAddress {
    pub fn uses_tls(&self) -> bool {
        matches!(self.nodes[0].addr(), ConnectionAddr::TcpTls { .. })
    }
}

/// Parses `scheme://[user:password@]host[:port][,host[:port]...][/path]`.
///
/// It is split by hand because a URL library takes only one host.
pub(super) fn parse(url: &str) -> Result<Address, &'static str> {
    let (scheme, rest) =
        url.split_once("://").ok_or("it has no scheme; write redis://host:6379 or memcache://host:11211")?;
    let (login, rest) = rest.rsplit_once('@').map_or((None, rest), |(login, rest)| (Some(login), rest));
    if rest.contains(['?', '#']) {
        return Err("it takes no options after ? or #; remove them");
    }
    let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
    let path = path.trim_end_matches('/');
    let scheme = scheme.to_ascii_lowercase();
    let (product, topology) =
        scheme.split_once('+').map_or((scheme.as_str(), None), |(product, topology)| (product, Some(topology)));
    let tls = matches!(product, "rediss" | "valkeys");
    let is_redis = tls || matches!(product, "redis" | "valkey");

    let (topology, port, database) = match topology {
        None if matches!(product, "memcache" | "memcached") => {
            return memcached(login, hosts, path);
        }
        None if is_redis && hosts.contains(',') => {
            return Err("several hosts need redis+sentinel:// or redis+cluster://");
        }
        None if is_redis => (Topology::Single, REDIS_PORT, path),
        Some("cluster") if is_redis && matches!(path, "" | "0") => (Topology::Cluster, REDIS_PORT, ""),
        Some("cluster") if is_redis => {
            return Err("a Redis Cluster has only database 0; remove what follows the hosts");
        }
        Some("sentinel") if is_redis => {
            let (primary, database) = path.split_once('/').unwrap_or((path, ""));
            if primary.is_empty() {
                return Err("it does not name the primary; write redis+sentinel://host:26379/mymaster");
            }
            (Topology::Sentinel { primary: primary.to_owned() }, SENTINEL_PORT, database)
        }
        _ => {
            return Err(
                "its scheme is unknown; use redis, redis+sentinel, redis+cluster (each with rediss for TLS) or memcache",
            );
        }
    };
    if !database.is_empty() && database.parse::<u32>().is_err() {
        return Err("its database is not a number; end it with /0 or with the port");
    }
    let nodes =
        servers(hosts, port)?.iter().map(|server| redis_node(tls, login, server, database)).collect::<Option<_>>();
    let nodes = nodes.ok_or("its host or login is not usable; name a real host, and write % in a password as %25")?;
    Ok(Address::Redis(RedisAddress { topology, nodes }))
}

fn redis_node(tls: bool, login: Option<&str>, server: &str, database: &str) -> Option<ConnectionInfo> {
    let scheme = if tls { "rediss" } else { "redis" };
    let mut url = Url::parse(&format!("{scheme}://{server}/{database}")).ok()?;
    if let Some(login) = login {
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        url.set_username(user).ok()?;
        url.set_password(Some(password)).ok()?;
    }
    url.into_connection_info().ok()
}

fn memcached(login: Option<&str>, hosts: &str, path: &str) -> Result<Address, &'static str> {
    if login.is_some() || !path.is_empty() {
        return Err("memcached takes no login or path; write memcache://host:11211");
    }
    if hosts.contains('[') {
        return Err("memcached is reached over IPv4 only; give an IPv4 address or a name that has one");
    }
    servers(hosts, MEMCACHED_PORT).map(Address::Memcached)
}

/// Turns a list of hosts into `host:port` each.
fn servers(hosts: &str, default_port: u16) -> Result<Vec<String>, &'static str> {
    let server = |text: &str| {
        let url = Url::parse(&format!("tcp://{}", text.trim())).ok()?;
        let host = url.host()?;
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        let port = url.port().unwrap_or(default_port);
        let unusable = port == 0
            || text.trim().contains(char::is_whitespace)
            || matches!(host, Host::Domain(name) if !is_name(name));
        (!unusable).then(|| format!("{host}:{port}"))
    };
    let servers = hosts.split(',').map(server).collect::<Option<_>>();
    servers.ok_or("a host or port is missing or malformed; write host:port, with commas between several")
}
