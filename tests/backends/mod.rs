//! The Redis and memcached backends, against the real servers.

mod clusters;
mod config;
mod config_properties;
mod connections;
mod direct;
mod failures;
mod keys;
mod leftovers;
mod libraries;
mod locks;
mod migrating;
mod recovery;
mod redis_formats;
mod redis_security;
mod redis_topologies;
mod site;
