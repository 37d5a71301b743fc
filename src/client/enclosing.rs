//! The claims in `DLOCK_CLAIM`, which stay held while this process waits, and which it may re-enter.

use std::env;

use futures::future::try_join_all;

use super::{Client, Error};
use crate::api::{Claim, ClaimPhase, LockClaimSpec, MAX_ENCLOSING, ObjectRef, names, text::printable};

/// The names of the enclosing claims, outermost first, with a space between them.
pub const CLAIMS_VARIABLE: &str = "DLOCK_CLAIM";

pub fn names() -> Vec<String> {
    env::var(CLAIMS_VARIABLE).unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

/// As many of them as a claim may name.
pub fn innermost() -> Vec<String> {
    keep_innermost(names().into_iter().filter(|name| names::is_object_name(name)).collect())
}

pub(super) fn keep_innermost(mut names: Vec<String>) -> Vec<String> {
    names.split_off(names.len().saturating_sub(MAX_ENCLOSING))
}

/// The enclosing claims, as this cluster and namespace know them.
pub struct Enclosing<'a> {
    client: &'a Client,
    found: Vec<Claim>,
    /// Each has ended, or is of another cluster or namespace.
    missing: Vec<String>,
}

impl<'a> Enclosing<'a> {
    pub async fn read(client: &'a Client) -> Result<Self, Error> {
        let read = async |name: String| match client.attach(&name).await {
            Ok(attached) => Ok(Ok(attached.stored().clone())),
            Err(Error::Lost { .. }) => Ok(Err(name)),
            Err(error) => Err(error),
        };
        let mut enclosing = Self { client, found: Vec::new(), missing: Vec::new() };
        for claim in try_join_all(names().into_iter().filter(|name| names::is_object_name(name)).map(read)).await? {
            match claim {
                Ok(claim) => enclosing.found.push(claim),
                Err(name) => enclosing.missing.push(name),
            }
        }
        Ok(enclosing)
    }

    /// The claim that `spec` must re-enter, if any. It fails if that hold is over: the caller believes that it has
    /// had the lock all along, and a new hold would hide that it has not.
    pub async fn claim_to_reenter(&self, spec: &LockClaimSpec) -> Result<Option<ObjectRef>, Error> {
        let lock_namespace = spec.lock_namespace.as_deref().unwrap_or(self.client.namespace());
        let object = names::lock_object_name(&spec.lock);
        let lost = |name: &str, why: &str| {
            let message = printable(&format!("the enclosing claim {name} does not hold {}: {why}", spec.lock));
            Error::Lost { reason: Error::GONE.to_owned(), message }
        };
        match self.found.iter().rfind(|claim| claim.lock_namespace() == lock_namespace && claim.lock_name() == object) {
            Some(claim) if claim.status.phase != Some(ClaimPhase::Held) => {
                Err(lost(&claim.meta.name, claim.status.message()))
            }
            Some(claim) if let Some(loss) = Error::loss_of(claim) => Err(lost(&claim.meta.name, &loss.to_string())),
            Some(claim) => Ok(Some(claim.meta.reference())),
            None => match self.ended_claim(spec, lock_namespace).await? {
                Some(name) => Err(lost(name, "it was released or broken. For a new hold, unset DLOCK_CLAIM")),
                None => Ok(None),
            },
        }
    }

    /// A missing claim that was for this lock. Its name tells, if dlock made that up; or else the lock's own record.
    async fn ended_claim(&self, spec: &LockClaimSpec, lock_namespace: &str) -> Result<Option<&String>, Error> {
        let by_name = self.missing.iter().find(|name| self.client.made_claim_name(name, spec));
        if by_name.is_some() || self.missing.is_empty() {
            return Ok(by_name);
        }
        let status = match self.client.in_namespace(lock_namespace).stored_lock(&spec.lock).await {
            Ok(Some(lock)) => lock.status,
            // A guest from another namespace need not have the right to read the lock.
            Ok(None) | Err(Error::Forbidden { .. }) => return Ok(None),
            Err(error) => return Err(error),
        };
        let entries = status.holders.iter().filter(|entry| entry.namespace == self.client.namespace());
        let recorded =
            || entries.clone().map(|entry| &entry.claim).chain(status.history.iter().map(|hold| &hold.claim));
        Ok(self.missing.iter().find(|name| recorded().any(|claim| claim == *name)))
    }
}
