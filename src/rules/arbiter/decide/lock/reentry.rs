//! When a claim joins a hold that exists, and shares its permits and its token.

use crate::{
    api::{Claim, ClaimPhase, Entry, Lock, Mode, ObjectRef, reason},
    rules::{
        Why,
        arbiter::{
            decide::{admission::is_candidate, lifeline, terms},
            known::{Knowledge, KnownClaim, Lifeline},
        },
    },
};

pub fn reenter(
    known: &Knowledge,
    claim: &Claim,
    parent: &ObjectRef,
    lock: &Lock,
    entries: &[Entry],
) -> Result<Entry, Why> {
    let refuse = |why: &str| Why::new(reason::CANNOT_REENTER, format!("It re-enters claim {}, {why}", parent.name));
    let held = known.claims.get(&parent.uid).map(KnownClaim::claim).filter(|held| {
        (&held.meta.namespace, &held.meta.name) == (&claim.meta.namespace, &parent.name)
            && held.status.phase == Some(ClaimPhase::Held)
            && !held.is_over()
            && held.spec.abandon.is_none()
    });
    let entry = entries.iter().find(|it| it.uid == parent.uid && it.ended.is_none() && it.revoked.is_none());
    match held.zip(entry).filter(|(held, entry)| terms::is_its_hold(entry, held)) {
        None => Err(refuse("which does not hold this lock. Claim the lock without reenters.")),
        Some((held, _)) if held.spec.mode == Mode::Shared && claim.spec.mode != Mode::Shared => {
            Err(refuse("which is Shared, and this claim is not. Release that one first."))
        }
        Some((_, entry)) if claim.spec.item.is_some() && claim.spec.item != entry.item => {
            Err(refuse("which does not have the item that this claim asks for. Leave the item out."))
        }
        Some((_, entry)) => Ok(reentry(claim, lock, entry)),
    }
}

/// A claim that was deleted while its lifeline keeps the hold may be filed again. The new one re-enters that hold,
/// behind which it would otherwise queue.
pub fn replacements(known: &Knowledge, lock: &Lock, entries: &[Entry]) -> Vec<Entry> {
    let mut grants: Vec<Entry> = Vec::new();
    for entry in entries.iter().filter(|entry| entry.ended.is_none()) {
        let Some(lifeline) = Lifeline::outliving_claim(entry) else { continue };
        for claim in known.claims.living_by(lifeline).map(KnownClaim::claim) {
            let is_replacement = claim.is_queued()
                && lifeline::replaces(claim, entry)
                && is_candidate(known, claim)
                && entries.iter().chain(&grants).all(|other| other.uid != claim.meta.uid);
            if is_replacement {
                grants.push(reentry(claim, lock, entry));
            }
        }
    }
    grants
}

fn reentry(claim: &Claim, lock: &Lock, parent: &Entry) -> Entry {
    let entry = Entry {
        mode: parent.mode,
        permits: parent.permits,
        item: parent.item.clone(),
        reenters: Some(parent.hold().to_owned()),
        revoked: parent.revoked.clone(),
        // It may outlive the claim that began the hold, and then tells the history.
        waited_ms: parent.waited_ms,
        note: parent.note.clone(),
        freeze_override: parent.freeze_override.clone(),
        ..terms::new_entry(claim, lock, parent.token, parent.slot, parent.acquired_at)
    };
    lifeline::bind_within(parent, claim, entry)
}
