//! Redis errors in words fit for a lock's status.

use redis::{ErrorKind, RedisError};

use crate::backend::{Error, no_answer, refused};

/// The server's own text is left out: it can have addresses and times that change, and echo a command's arguments.
pub(super) fn explain(error: &RedisError) -> Error {
    let text = error.to_string();
    // Connecting to a Cluster wraps the real error in text.
    let says = |code: &str| error.code() == Some(code) || (error.code().is_none() && text.contains(code));
    // Before version 7, Redis wraps an error inside a script in ERR.
    let script_says = |code: &str| says(code) || text.contains(&format!("-{code} "));
    let cause = if error.kind() == ErrorKind::AuthenticationFailed
        || says("NOAUTH")
        || says("WRONGPASS")
        || says("AuthenticationFailed")
    {
        "Redis refused the login; check the backend's user and password"
    } else if script_says("READONLY") {
        "Redis is a read-only replica (READONLY); reconnecting until the backend's address leads to a primary"
    } else if says("NOPERM") || text.contains("ACL failure") || text.contains("The user executing the script") {
        "the Redis user lacks a right (NOPERM); allow it this key and +eval +type +get +set +del +pttl +pexpire +persist +renamenx, and for format redisson +hset +hlen +hkeys"
    } else if script_says("OOM") {
        "Redis is out of memory (OOM); free some or raise maxmemory"
    } else if script_says("NOREPLICAS") {
        "Redis has too few replicas to take writes (NOREPLICAS); bring them back"
    } else if says("MOVED") {
        "Redis is part of a Cluster (MOVED); start the backend's URL with redis+cluster://"
    } else if says("CLUSTERDOWN") {
        "the Redis Cluster is down (CLUSTERDOWN); check that every slot has a primary"
    } else if says("LOADING") {
        "Redis is loading its data (LOADING); wait until it has started"
    } else if let Some(code) = error.code() {
        return Error::Unavailable(format!(
            "Redis answered with the error {code}; check its log, the backend's URL, and that it allows EVAL"
        ));
    } else if error.kind() == ErrorKind::MasterNameNotFoundBySentinel {
        "no Sentinel knows a live primary of that name; wait for the failover, or check the name in the backend's URL"
    } else if text.contains("invalid peer certificate") {
        "Redis's TLS certificate is not trusted; check caFile, the certificate's dates, and that it names the host"
    } else if text.contains("fatal alert") {
        "Redis refused the TLS handshake; check certFile and keyFile"
    } else if text.contains("lookup address") {
        "the name of the Redis host does not resolve; check the backend's URL"
    } else if error.is_timeout() {
        return no_answer("Redis");
    } else if error.is_connection_refusal() {
        return refused("Redis");
    } else if error.kind() == ErrorKind::Parse {
        "the server does not speak the Redis protocol; check the backend's port and scheme"
    } else {
        "the connection to Redis failed; check that it runs, and that the URL starts with rediss if and only if it uses TLS"
    };
    Error::Unavailable(cause.to_owned())
}
