//! The lock libraries whose keys dlock can share. `announce.lua` has their signals.

use serde::Deserialize;

const PYTHON_REDIS_LOCK_PREFIX: &str = "lock:";

/// The config file's `format`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// A string, and no signal.
    #[default]
    Plain,
    Redisson,
    Spring,
    PythonRedisLock,
}

impl Format {
    /// What the scripts call it.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Redisson => "redisson",
            Self::Spring => "spring",
            Self::PythonRedisLock => "python-redis-lock",
        }
    }

    /// Refuses a key that the library would never lock, since holding it would exclude nobody.
    pub(super) fn check_key(self, key: &str) -> Result<(), &'static str> {
        match self {
            Self::Spring if !key.contains(':') => Err(
                "Spring's keys are <registryKey>:<name>; name the lock so, or set the backend's keyPrefix to \"<registryKey>:\"",
            ),
            Self::PythonRedisLock if !key.starts_with(PYTHON_REDIS_LOCK_PREFIX) => {
                Err("python-redis-lock's keys start with \"lock:\"; start the backend's keyPrefix with that")
            }
            _ => Ok(()),
        }
    }

    /// Refuses a start with which every key would be refused.
    pub fn check_start_of_keys(self, start: &str) -> Result<(), &'static str> {
        match self {
            Self::PythonRedisLock if !PYTHON_REDIS_LOCK_PREFIX.starts_with(start) => self.check_key(start),
            _ => Ok(()),
        }
    }

    /// What to do if Redis refuses the signal of a release.
    pub(super) fn remedy_for_refused_signal(self) -> &'static str {
        match self {
            Self::Plain => "check Redis's log",
            Self::Redisson => {
                "allow the Redis user +publish +spublish &redisson_*; on a Cluster, braces in a key must make a hash tag"
            }
            Self::Spring => "allow the Redis user +publish &<registryKey>-channel*",
            Self::PythonRedisLock => {
                "allow the Redis user +lpush ~lock-signal:*; on a Cluster, the key must have a {hash tag}"
            }
        }
    }
}
