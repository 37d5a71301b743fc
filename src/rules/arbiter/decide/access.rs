//! Which namespaces may claim a lock.

use crate::{
    api::{Claim, Lock, reason},
    rules::{Why, arbiter::known::Knowledge, lists},
};

/// Whether the namespace is neither the lock's own nor one that it allows. Such an outsider may learn nothing of it.
pub fn is_foreign(known: &Knowledge, namespace: &str) -> bool {
    let is_allowed = |lock: &Lock| lists(&lock.spec.allowed_namespaces, namespace);
    namespace != known.id.namespace && !known.stored_lock().is_some_and(is_allowed)
}

/// The same words for a missing and a forbidding lock, so that they tell an outsider nothing.
pub fn objection(known: &Knowledge, claim: &Claim) -> Option<Why> {
    let (own, other) = (Some(&claim.meta.namespace).filter(|own| is_foreign(known, own))?, &known.id.namespace);
    let message = if known.settings.sees(other) {
        format!(
            "Namespace {other} has no such lock that allows {own}. Ask its owner to list {own} in the lock's spec.allowedNamespaces."
        )
    } else {
        format!("This operator serves namespace {own} alone. Claims across namespaces need a cluster-wide install.")
    };
    Some(Why::new(reason::FORBIDDEN, message))
}
