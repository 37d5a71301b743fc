//! Fair, fenced distributed locks for Kubernetes.

// The hidden modules are public for the `dlock` binary and the tests. They may change in any release.
#[doc(hidden)]
pub mod api;
#[cfg(feature = "operator")]
#[doc(hidden)]
pub mod backend;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod connection;
#[doc(hidden)]
pub mod rules;
