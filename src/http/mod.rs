//! The HTTP API: a stateless gateway over the client, with no rights of its own.

#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports, reason = "only the command line starts it"))]

mod body;
mod caller;
mod claims;
mod constraints;
mod gateway;
mod limits;
mod locks;
mod openapi;
mod problem;
mod router;
mod server;
mod tls;
mod waiting_room;

pub(crate) use gateway::Gateway;
pub(crate) use limits::Limits;
pub use router::openapi;
pub(crate) use server::serve;
pub(crate) use tls::TlsFiles;
