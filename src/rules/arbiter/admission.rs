//! Which claims may queue at all, and on what terms.

use std::time::Duration;

use super::{Arbiter, claims::Tracked};
use crate::{
    api::{Claim, Fault, Lock, Mode, Recovery, Ttl, WAITER_TTL, reason, text},
    rules::settings::{Why, lists},
};

impl Arbiter {
    /// Why this queued claim must be refused, by the lock as it is known.
    pub(super) fn objection(&self, claim: &Claim) -> Option<Why> {
        let lock = self.record.lock();
        if self.is_outsider(claim) {
            return Some(Why::new(reason::FORBIDDEN, self.forbidden(claim)));
        }
        if let Some(Fault::Spec(error)) = &claim.fault {
            let message = format!("The spec cannot be read: {error}. Delete this claim and create a correct one.");
            return Some(Why::new(reason::INVALID, message));
        }
        if let Some(why) = &claim.spec.revoke {
            return Some(Why::new(reason::REVOKED, format!("Revoked before the grant: {}", text::brief(why, 1024))));
        }
        let lock = lock?;
        if lock.meta.deleting {
            let message = "The lock is being deleted. Claim it again once it is gone.";
            return Some(Why::new(reason::LOCK_DELETED, message));
        }
        let max_hold = lock.spec.max_hold.as_ref().filter(|_| claim.spec.recovery == Some(Recovery::Manual))?;
        let message = format!("recovery: Manual could outlast the lock's maxHold of {max_hold}. Claim it without.");
        Some(Why::new(reason::INVALID, message))
    }

    /// Whether the claim's namespace may learn nothing of the lock.
    pub(super) fn is_outsider(&self, claim: &Claim) -> bool {
        let namespace = &claim.meta.namespace;
        *namespace != self.id.namespace
            && !self.record.lock().is_some_and(|lock| lists(&lock.spec.allowed_namespaces, namespace))
    }

    // The same words for a missing and a forbidding lock, so that they tell an outsider nothing.
    fn forbidden(&self, claim: &Claim) -> String {
        let (own, other) = (&claim.meta.namespace, &self.id.namespace);
        if self.settings.sees(other) {
            format!(
                "Namespace {other} has no such lock that allows {own}. Ask its owner to list {own} in the lock's spec.allowedNamespaces."
            )
        } else {
            format!("This operator serves namespace {own} alone. Claims across namespaces need a cluster-wide install.")
        }
    }

    /// The TTL in force: that of the claim's status, or else the one to write there.
    pub(super) fn ttl(&self, claim: &Claim) -> Ttl {
        if let Some(ttl) = &claim.status.ttl {
            return ttl.clone();
        }
        if claim.spec.pod.is_some() {
            return Ttl::NEVER;
        }
        let policy = self.record.lock().map(|lock| &lock.spec);
        let ttl = claim.spec.ttl.clone().or_else(|| Some(policy?.ttl.clone())).unwrap_or_default();
        ttl.at_most(policy.and_then(|policy| policy.max_hold.as_ref()))
    }

    /// When a waiter that renews is taken for dead. One with no phase may not renew yet.
    pub(super) fn waiter_deadline(&self, waiter: &Tracked) -> Option<Duration> {
        waiter.claim.spec.renew_time.as_ref().and(waiter.claim.status.phase)?;
        Some(waiter.timer.after(self.waiter_ttl(&waiter.claim)))
    }

    pub(super) fn waiter_ttl(&self, claim: &Claim) -> Duration {
        self.ttl(claim).get().map_or(WAITER_TTL, |ttl| ttl.min(WAITER_TTL))
    }
}

/// Why the claim could not be granted even on a free lock. Such a waiter blocks nobody.
pub(super) fn never_fits(claim: &Claim, lock: &Lock) -> Option<Why> {
    let (asked, permits) = (claim.spec.permits, lock.spec.permits);
    if permits == 0 {
        Some(Why::new(reason::LOCK_CLOSED, "The lock is closed: it has permits: 0. Raise spec.permits to open it."))
    } else if claim.spec.mode == Mode::Exclusive && asked > permits {
        let message = format!(
            "It asks for {asked} permits and the lock has {permits}. Ask for fewer, or raise the lock's spec.permits."
        );
        Some(Why::new(reason::EXCEEDS_PERMITS, message))
    } else {
        None
    }
}

/// Whether an unclean end of this claim keeps its permit until a person deletes it.
pub(super) fn recovers_manually(claim: &Claim, lock: &Lock) -> bool {
    lock.spec.recovery == Recovery::Manual || claim.spec.recovery == Some(Recovery::Manual) || claim.fault.is_some()
}
