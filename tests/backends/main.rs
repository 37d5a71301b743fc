//! The Redis and memcached backends, against the real servers.

#[path = "../support/mod.rs"]
mod support;

mod clusters;
mod config;
mod config_properties;
mod connections;
mod direct;
mod examples;
mod failures;
mod keys;
mod locks;
mod redis_security;
mod redis_topologies;
mod site;
