//! Short words for the stories.

use std::time::Duration;

use crate::world::{Deed, User};
use crate::{
    api::{BackendRef, DistributedLockSpec, LockClaimSpec, Mode},
    modelled::{BACKEND, LOCK},
};

use super::checker::State;

const TTL: &str = "10s";
/// The key of [`once`].
pub const KEY: &str = "v7";

/// A claim of the client library.
pub fn claim() -> LockClaimSpec {
    LockClaimSpec { ttl: TTL.parse().ok(), renew_time: Some("0".to_owned()), ..LockClaimSpec::new(LOCK) }
}

pub fn shared() -> LockClaimSpec {
    LockClaimSpec { mode: Mode::Shared, ..claim() }
}

pub fn policy() -> DistributedLockSpec {
    DistributedLockSpec { ttl: TTL.parse().expect("a TTL"), ..DistributedLockSpec::default() }
}

pub fn with_backend() -> DistributedLockSpec {
    DistributedLockSpec { backend: Some(BackendRef::new(BACKEND)), ..policy() }
}

pub fn apply(policy: DistributedLockSpec) -> Deed {
    Deed::Apply(policy.into())
}

pub fn file(name: &str, spec: LockClaimSpec) -> Deed {
    Deed::File(name.into(), spec.into())
}

/// A program with the real client's rules.
pub fn start(name: &str, spec: LockClaimSpec) -> Deed {
    Deed::Start(name.into(), spec.into())
}

pub fn finish(name: &str) -> Deed {
    Deed::Finish(name.into())
}

pub fn with_ttl(ttl: &str) -> LockClaimSpec {
    LockClaimSpec { ttl: Some(ttl.parse().expect("a TTL")), ..claim() }
}

/// A claim made with kubectl, which waits without renewing.
pub fn patient() -> LockClaimSpec {
    LockClaimSpec { renew_time: None, ..claim() }
}

pub fn once(spec: LockClaimSpec) -> LockClaimSpec {
    LockClaimSpec { once: Some(KEY.to_owned()), ..spec }
}

pub fn renew_for(name: &str, ttl: &str) -> Deed {
    Deed::RenewFor(name.into(), ttl.parse().expect("a TTL"))
}

pub fn pod(name: &str) -> Deed {
    Deed::CreatePod(name.into(), LockClaimSpec::new(LOCK).into(), Vec::new())
}

pub fn renew(name: &str) -> Deed {
    Deed::Renew(name.into())
}

pub fn release(name: &str) -> Deed {
    Deed::Release(name.into())
}

pub fn set_holder(name: &str) -> Deed {
    Deed::SetHolder(Some(name.into()))
}

pub fn wait(seconds: u64) -> Deed {
    Deed::Wait(Duration::from_secs(seconds))
}

impl State {
    pub fn uses(&self, name: &str) -> bool {
        self.world.is_using(name)
    }

    pub fn has_user(&self, which: fn(User) -> bool) -> bool {
        self.world.users().any(|(_, user)| which(user))
    }

    /// Whether the claim's `Acquired` condition has this reason.
    pub fn says(&self, name: &str, reason: &str) -> bool {
        self.world.server.claim(name).is_some_and(|claim| claim.status.reason() == reason)
    }

    pub fn is_gone(&self, name: &str) -> bool {
        self.world.server.claim(name).is_none()
    }
}
