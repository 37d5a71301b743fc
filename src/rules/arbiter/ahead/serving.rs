//! The writes to a waiter that make a grant ahead, or rule one out.

use super::{lone, record::GrantsAhead};
use crate::{
    api::{ClaimPhase, Entry, LockClaimStatus, reason},
    rules::arbiter::decide::{
        admission::is_candidate,
        claim::{Case, Step, holding, waiting},
    },
};

pub fn next_step(ahead: &GrantsAhead, case: &Case<'_>) -> Step {
    let (known, claim) = (case.known, case.claim());
    if let Some(entry) = case.plan.unlisted_grant.as_ref().filter(|entry| entry.uid == claim.meta.uid) {
        return grant(case, entry, false);
    }
    if lone::is_lone(ahead, known, case.subject) && is_candidate(known, claim) {
        let entry = Entry::new(claim, claim.meta.version + known.token_offset(), 0, case.now.wall);
        let is_read = known.offset.is_read_for(&claim.meta.uid);
        let step = if is_read { grant(case, &entry, ahead.used_until.is_none()) } else { Step::Postpone };
        return case.once_lock_is_fresh(step);
    }
    match waiting::wait(case) {
        Step::Rest | Step::Postpone if case.plan.to_answer.contains(case.subject.uid()) => answer_anew(case),
        step => step,
    }
}

fn grant(case: &Case<'_>, entry: &Entry, is_new_name: bool) -> Step {
    match holding::hand_over(case, entry) {
        Step::Write(status) if status.phase == Some(ClaimPhase::Held) => {
            let created_lock = is_new_name || status.created_lock;
            case.write(LockClaimStatus { granted_ahead: true, created_lock, ..*status })
        }
        other => other,
    }
}

/// Gives the claim a new version, on which no grant ahead can land.
fn answer_anew(case: &Case<'_>) -> Step {
    let (claim, why) = (case.claim(), waiting::hindrance(case));
    let why = match why.reason {
        _ if claim.status.phase.is_some() => {
            let version = claim.meta.version;
            waiting::queued(
                case,
                format!("It was next in line at version {version}, and then the queue or the lock changed."),
            )
        }
        reason::QUEUED => waiting::on_joining(case, &why),
        _ => why,
    };
    case.mark(ClaimPhase::Waiting, why)
}
