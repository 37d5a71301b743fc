//! How long to leave an object alone after a request about it has failed.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    time::Duration,
};

use crate::rules::{LockId, Target};

pub const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// A refusal lasts until someone changes a quota, a policy or a right.
pub const LONGEST_AFTER_REFUSAL: Duration = Duration::from_secs(60);
/// Silence may end at any moment, and nothing announces that.
pub const LONGEST_AFTER_SILENCE: Duration = Duration::from_secs(5);

/// Doubles with each failure in a row. From the second on, up to a quarter is taken off, so that objects which failed
/// together do not return together.
pub fn pause(lock: &LockId, target: &Target, failures: u32, longest: Duration) -> Duration {
    if failures <= 1 {
        return FIRST_PAUSE;
    }
    let full = (FIRST_PAUSE * (1 << (failures - 1).min(16))).min(longest);
    let jitter = BuildHasherDefault::<DefaultHasher>::default().hash_one((lock, target, failures)) as u8;
    full - full * jitter.into() / 1024
}
