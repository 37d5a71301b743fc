//! The time-outs that depend on each other. A change that breaks one of their relations does not compile.

#![allow(dead_code, reason = "some serve only the operator or the command line")]

use std::time::Duration;

use crate::api::LONGEST_UNCLAIMED_HOLD;

/// How long a caller is kept waiting by a cluster or an operator that does not answer.
pub const PATIENCE: Duration = Duration::from_secs(8);
/// The time-out of one request of a client.
pub const ATTEMPT: Duration = Duration::from_secs(5);
/// How long a grant waits for its acknowledgement.
pub const TIME_TO_ACKNOWLEDGE: Duration = Duration::from_secs(20);
/// How long a claim with `overrideFreeze` waits for the lock's record of it.
pub const TIME_TO_RECORD: Duration = Duration::from_secs(30);
/// How long a refused claim stays that the lock has too many of.
pub const KEEP_SURPLUS: Duration = Duration::from_secs(10);

// A client gets a second try, and sees or does its part before the operator goes on without it.
const _: () = assert!(fits(&[ATTEMPT], PATIENCE) && fits(&[PATIENCE], KEEP_SURPLUS));
const _: () = assert!(fits(&[PATIENCE, ATTEMPT], TIME_TO_ACKNOWLEDGE) && fits(&[PATIENCE, ATTEMPT], TIME_TO_RECORD));
const _: () = assert!(fits(&[TIME_TO_ACKNOWLEDGE], LONGEST_UNCLAIMED_HOLD));

/// Between the leader's reads of the token offset, each of which ends with a heartbeat.
pub const HEARTBEAT: Duration = Duration::from_secs(2);
/// No restore of etcd is quicker.
pub const OFFSET_TRUST: Duration = Duration::from_secs(10);
/// Short, since a needless takeover costs little.
pub const LEADER_LEASE: Duration = Duration::from_secs(6);
pub const LEADER_RENEWAL: Duration = Duration::from_secs(2);
pub const STANDBY_POLL: Duration = Duration::from_millis(500);
/// The length of the watch of claims, and of any watch after a stall.
pub const SHORT_WATCH: Duration = Duration::from_secs(3);
/// A watch that outlasts its length by this has stalled.
pub const WATCH_GRACE: Duration = Duration::from_millis(1500);

// The offset and the lead each outlast one round that is left out.
const _: () = assert!(fits(&[HEARTBEAT; 2], OFFSET_TRUST) && fits(&[LEADER_RENEWAL; 2], LEADER_LEASE));
// A new claim's client sees a heartbeat in time, even if the leader has just died or its watch has just stalled.
const _: () = assert!(fits(&[HEARTBEAT; 2], PATIENCE) && fits(&[LEADER_LEASE, STANDBY_POLL, STANDBY_POLL], PATIENCE));
const _: () = assert!(fits(&[SHORT_WATCH, WATCH_GRACE], PATIENCE));

/// How long counts and messages wait for a write that has to be made anyway.
pub const STATUS_LAG: Duration = Duration::from_millis(750);
/// A lock is made once a hold that needed none is this old. The history only counts a shorter one.
pub const WITHOUT_LOCK: Duration = Duration::from_secs(1);
/// A running operator lists every holder within this time.
pub const CATCHING_UP: Duration = Duration::from_secs(2);

const _: () = assert!(fits(&[WITHOUT_LOCK, STATUS_LAG], CATCHING_UP));

/// A backend key outlives every promise by this much.
pub const KEY_MARGIN: Duration = Duration::from_secs(5);
/// How often a key that is ours is extended, and the lock of a value from this cluster is read.
pub const BETWEEN_KEY_CHECKS: Duration = Duration::from_secs(2);
/// The longest that a call to a backend may take, connecting included.
pub const BACKEND_CALL: Duration = Duration::from_secs(2);
/// How often someone else's key is tried.
pub const BETWEEN_KEY_TRIES: Duration = Duration::from_millis(100);
/// How long a busy lock leaves its key free for other clusters.
pub const KEY_YIELD: Duration = Duration::from_millis(250);

// One slow call does not use up the margin, and another cluster tries a key while it is free.
const _: () =
    assert!(fits(&[BETWEEN_KEY_CHECKS, BACKEND_CALL], KEY_MARGIN) && fits(&[BETWEEN_KEY_TRIES; 2], KEY_YIELD));

/// Whether the parts together are shorter than the whole.
const fn fits(parts: &[Duration], whole: Duration) -> bool {
    match parts {
        [first, rest @ ..] => fits(rest, whole.saturating_sub(*first)),
        [] => !whole.is_zero(),
    }
}
