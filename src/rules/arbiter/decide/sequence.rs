//! No lower `sequence` follows a higher one, however late it arrives.
//!
//! A group's highest number is kept in the namespace's `DoneKeys`, and is raised before each grant. The answer counts
//! only while the lock has the token that it had when the request was sent. So it has missed no earlier grant, and the
//! swap of the lock fails after any later one. A new waiter's number is also read at once, to refuse it early.

use super::plan::Question;
use crate::{
    api::{Claim, GroupRecord, HOLDER_BYTES, Highest, Lock, MAX_GROUPS, reason, text},
    rules::{
        Now, Why,
        arbiter::known::{Compared, Knowledge, KnownClaim, LastGrant, group_of},
    },
};

/// For a waiter whose turn has come.
pub fn question(lock: &Lock, waiter: &KnownClaim) -> Option<Question> {
    match waiter.compared.as_deref() {
        _ if !waiter.is_numbered() => None,
        Some(Compared { finding: Ok(_), raised_after }) => {
            (*raised_after != Some(last_grant(lock))).then_some(Question::Raise)
        }
        Some(Compared { raised_after: Some(_), .. }) => Some(Question::Raise),
        _ => Some(Question::Read),
    }
}

/// Why the last question about its number got no answer.
pub fn failure(waiter: &KnownClaim) -> Option<Why> {
    let error = waiter.compared.as_deref()?.finding.as_ref().err()?;
    let message = format!(
        "The operator cannot keep the group's highest number, so sequence waits: {error}. Check the CRD of donekeys, \
         the operator's rights, and quotas."
    );
    Some(Why::new(reason::LOCK_UNAVAILABLE, message))
}

/// Why a claim with a number must be refused.
pub fn objection(known: &Knowledge, claim: &Claim) -> Option<Why> {
    let own = claim.spec.sequence?;
    let higher = match known.claims.get(&claim.meta.uid)?.compared.as_deref()?.finding.as_ref().ok()? {
        Highest::Own => return None,
        Highest::Other(higher) => higher,
        Highest::NoRoom => {
            let message = format!(
                "Namespace {} has more than {MAX_GROUPS} groups with a sequence, which is the limit. Make room with \
                 dlock forget LOCK --group GROUP.",
                known.id.namespace
            );
            return Some(Why::new(reason::INVALID, message));
        }
    };
    let GroupRecord { lock, namespace, group, sequence, holder, at } = &**higher;
    let has_number = |claim: &&KnownClaim| {
        claim.claim().spec.sequence == Some(*sequence)
            && group_of(claim.claim()) == Some((namespace.clone(), group.clone()))
    };
    let mut holders =
        known.lock.entries().iter().filter(|it| it.ended.is_none()).filter_map(|it| known.claims.get(&it.uid));
    let state = match holders.find(has_number) {
        Some(_) => "holds the lock".to_owned(),
        None => format!("had the lock at {at:.0}, and has finished"),
    };
    let (holder, group, home) = (text::printable(holder), text::printable(group), &known.id.namespace);
    let elsewhere = if namespace == home { String::new() } else { format!(" --lock-namespace {home}") };
    let message = format!(
        "Superseded by {holder}, which has the number {sequence} against {own} in the group \"{group}\". It {state}. \
         If the counter was reset: dlock forget {lock} --group {} -n {namespace}{elsewhere}",
        shlex::try_quote(&group).unwrap_or_default()
    );
    Some(Why::new(reason::SUPERSEDED, message))
}

pub fn last_grant(lock: &Lock) -> LastGrant {
    (lock.meta.uid.clone(), lock.status.token)
}

pub fn record(claim: &Claim, now: Now) -> Option<GroupRecord> {
    let ((namespace, group), holder) = (group_of(claim)?, text::brief(claim.holder(), HOLDER_BYTES));
    Some(GroupRecord {
        lock: claim.lock_name(),
        namespace,
        group,
        sequence: claim.spec.sequence?,
        holder,
        at: now.wall,
    })
}
