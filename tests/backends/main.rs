//! The Redis and memcached backends, against the real servers.

#[path = "../support/mod.rs"]
mod support;

mod config;
mod config_properties;
mod connections;
mod direct;
mod keys;
mod redis_security;
mod redis_topologies;
