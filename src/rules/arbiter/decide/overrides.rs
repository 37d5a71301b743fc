//! Who may pass a freeze. An override is an annotation of the lock that names a claim's UID, so the API server checks
//! the role.

use crate::{
    api::{Claim, OVERRIDE_ANNOTATION_PREFIX},
    rules::arbiter::known::Knowledge,
};

/// Whether the claim asks to pass, and the lock does not say that it may. Until then it has no effect on others.
pub fn awaits_record(known: &Knowledge, claim: &Claim) -> bool {
    claim.spec.override_freeze.is_some()
        && known.stored_lock().is_none_or(|lock| !lock.overrides.contains_key(&claim.meta.uid))
}

/// What such a claim is told.
pub fn how_to_record(known: &Knowledge, claim: &Claim) -> String {
    let (namespace, name, uid) = (&known.id.namespace, &known.id.name, &claim.meta.uid);
    format!(
        "Passing a freeze needs the role dlock-admin in {namespace}, and the lock has no record of this override. \
         dlock's clients write that, and so does: kubectl annotate dlock -n {namespace} {name} {OVERRIDE_ANNOTATION_PREFIX}{uid}=REASON"
    )
}
