//! The reply that `src/client/requests.rs` gives to each call of a contender, when the call gets through.

use std::time::Duration;

use super::Server;
use crate::{
    api::{LockClaimSpec, UNACKNOWLEDGED},
    rules::contender::{Call, Error, Failure, FailureKind, Reply},
};

/// A failure of this kind, from a server that has answered before.
pub fn failed(kind: FailureKind) -> Reply {
    let error = match kind {
        FailureKind::Denied => Error::Forbidden { message: "denied".to_owned() },
        _ => Error::unavailable(format!("{kind:?}")),
    };
    Reply::Failed(Failure { kind, ..error.into() })
}

impl Server {
    pub fn perform(&mut self, name: &str, call: &Call, now: Duration) -> Reply {
        let stored = self.claim(name).cloned();
        let has_uid = |uid: &String| stored.as_ref().is_some_and(|claim| claim.meta.uid == *uid);
        let claim = match call {
            Call::Create(spec) if stored.is_none() => {
                let spec =
                    LockClaimSpec { renew_time: Some(format!("0{UNACKNOWLEDGED}")), ..LockClaimSpec::clone(spec) };
                Some(self.create_claim(name, spec, now))
            }
            Call::Read => stored,
            // The model has no absent operator, so a heartbeat tells its clients nothing.
            Call::Heartbeat => return failed(FailureKind::Denied),
            // A request for a longer TTL can land after one for a still longer.
            Call::Renew { uid, ttl: Some(ttl) } if has_uid(uid) && self.would_shrink(name, ttl) => {
                return failed(FailureKind::Rejected);
            }
            Call::Renew { uid, ttl } if has_uid(uid) => self.renew_claim(name, ttl.as_ref()),
            Call::KeepPlace(old) if self.claim_is(&old.meta) => self.change_claim(name, |claim| {
                claim.spec.renew_time = Some(format!("{}{UNACKNOWLEDGED}", claim.meta.generation));
            }),
            Call::KeepPlace(old) if has_uid(&old.meta.uid) => return failed(FailureKind::Conflict),
            Call::Done { uid } if has_uid(uid) => match self.report_done(name) {
                Some(claim) if !claim.spec.done => return failed(FailureKind::Rejected),
                reported => reported,
            },
            Call::Abandon { uid, .. } if has_uid(uid) && stored.as_ref().is_some_and(|claim| claim.spec.done) => {
                return failed(FailureKind::Rejected);
            }
            Call::Abandon { uid, reason } if has_uid(uid) => self.abandon_claim(name, reason),
            Call::Delete(old) if self.claim_is(&old.meta) => {
                self.delete_claim(name);
                return Reply::Deleted;
            }
            Call::Create(_) | Call::Delete(_) if stored.is_some() => return failed(FailureKind::Conflict),
            _ => None,
        };
        claim.map_or(Reply::Missing, Reply::Claim)
    }
}
