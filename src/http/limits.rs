//! How much the gateway takes on.

use std::time::Duration;

/// Room for the longest lock name, holder and note, with every character escaped.
pub(super) const MAX_BODY_BYTES: usize = 32 * 1024;
pub(super) const MAX_KEY_BYTES: usize = 255;
pub(super) const BODY_TIMEOUT: Duration = Duration::from_secs(10);
/// For a request's head, and so also for an idle connection.
pub(super) const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
/// Locks in one answer.
pub(super) const DEFAULT_PAGE: u32 = 100;
pub(super) const LONGEST_PAGE: u32 = 500;
/// Locks that are read at once. The longest queue takes tens of megabytes while it is read.
pub(super) const READS: usize = 8;
pub(super) const READS_PER_CALLER: usize = 2;
pub(super) const READ_TURN_TIMEOUT: Duration = Duration::from_secs(10);
/// How long an answer waits for the last of its request's work to end.
pub(super) const WINDING_UP: Duration = Duration::from_millis(100);

/// How many requests may be under way, with those whose work outlives their caller. Renewals and releases are never
/// turned away.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub waiting: usize,
    pub waiting_per_caller: usize,
}
