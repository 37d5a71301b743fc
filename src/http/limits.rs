//! How much the gateway takes on.

use std::time::Duration;

/// Room for the longest lock name, holder and note, with every character escaped.
pub(super) const MAX_BODY_BYTES: usize = 32 * 1024;
pub(super) const MAX_KEY_BYTES: usize = 255;
pub(super) const BODY_TIMEOUT: Duration = Duration::from_secs(10);
/// For a request's head, and so also for an idle connection.
pub(super) const HEAD_TIMEOUT: Duration = Duration::from_secs(75);

/// How many acquisitions may be under way. Renewals and releases are never turned away.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub waiting: usize,
    pub waiting_per_caller: usize,
}
