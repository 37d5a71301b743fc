//! The real operator against a real API server, as a user with kubectl or raw claims meets it.

mod abandon;
mod aging;
mod bad_input;
mod cost;
mod exclusion;
mod expiry;
mod fairness;
mod features;
mod freeze;
mod holder;
mod inspection;
mod jobs;
mod leader;
mod limits;
mod namespaces;
mod once;
mod outages;
mod pod_endings;
mod pod_gates;
mod pools;
mod races;
mod several_locks;
mod telemetry;
mod ttl;
mod unreadable;
mod wait_timeout;
