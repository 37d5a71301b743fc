//! No lower `sequence` follows a higher one, however late it arrives.
//!
//! A group's highest number is kept in the namespace's `DoneKeys`, and is raised before each grant. The answer counts
//! only while the lock has the token that it had when the request was sent. So it has missed no earlier grant, and the
//! swap of the lock fails after any later one. A new waiter's number is also read at once, to refuse it early.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    groups::group_of, knowledge::Knowledge, known_claim::KnownClaim, known_claims::KnownClaims, schedule::Schedule,
};
use crate::{
    api::{Claim, GroupRecord, HOLDER_BYTES, Highest, Lock, MAX_GROUPS, reason, text},
    rules::{Answer, Now, Request, Target, settings::Why},
};

const READS_AT_ONCE: usize = 8;

/// A lock's UID and its last token.
type LastGrant = (String, Option<u64>);

/// The last answer about a waiter's number.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Compared {
    finding: Result<Highest, String>,
    raised_after: Option<LastGrant>,
}

/// What must be asked before a claim is granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    Read,
    Raise,
}

/// By the UIDs of waiters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Questions {
    to_read: BTreeSet<String>,
    under_way: BTreeMap<String, Option<LastGrant>>,
}

impl Questions {
    pub fn note_claim(&mut self, subject: &KnownClaim) {
        match subject.is_queued() && awaits_read(subject) && !self.under_way.contains_key(subject.uid()) {
            true => _ = self.to_read.insert(subject.uid().to_owned()),
            false => self.forget(subject.uid()),
        }
    }

    pub fn forget(&mut self, uid: &str) {
        self.to_read.remove(uid);
    }

    pub fn poll(
        &mut self,
        planned: Option<&(String, Question)>,
        (lock, claims): (Option<&Lock>, &KnownClaims),
        schedule: &mut Schedule,
        now: Now,
    ) {
        let reads: Vec<_> = (self.under_way.len()..READS_AT_ONCE).map_while(|_| self.to_read.pop_first()).collect();
        for (uid, question) in planned.cloned().into_iter().chain(reads.into_iter().map(|uid| (uid, Question::Read))) {
            let Some(record) = claims.get(&uid).and_then(|it| record(it.claim(), now)).map(Box::new) else { continue };
            let raised_after = lock.filter(|_| question == Question::Raise).map(last_grant);
            let request = if raised_after.is_some() { Request::RaiseSequence } else { Request::ReadSequence }(record);
            if schedule.send(Target::Sequence(uid.clone()), request) {
                self.under_way.insert(uid, raised_after);
            }
        }
        // An emptied set keeps its memory.
        if self.to_read.is_empty() && self.under_way.is_empty() {
            *self = Self::default();
        }
    }

    pub fn take_answer(&mut self, uid: &str, answer: Answer) -> Option<Compared> {
        let raised_after = self.under_way.remove(uid)?;
        let finding = match answer {
            Answer::Highest(highest) => Ok(highest),
            Answer::Failed(error) => Err(error),
            other => Err(format!("{other:?} is no answer about a number")),
        };
        Some(Compared { finding, raised_after })
    }
}

/// Whether the waiter has a number that nobody has looked up.
pub fn awaits_read(waiter: &KnownClaim) -> bool {
    is_numbered(waiter.claim()) && waiter.compared().is_none()
}

/// For a waiter whose turn has come.
pub fn question(lock: &Lock, waiter: &KnownClaim) -> Option<Question> {
    match waiter.compared() {
        _ if !is_numbered(waiter.claim()) => None,
        Some(Compared { finding: Ok(_), raised_after }) => {
            (*raised_after != Some(last_grant(lock))).then_some(Question::Raise)
        }
        Some(Compared { raised_after: Some(_), .. }) => Some(Question::Raise),
        _ => Some(Question::Read),
    }
}

/// Why the last question about its number got no answer.
pub fn failure(waiter: &KnownClaim) -> Option<Why> {
    let error = waiter.compared()?.finding.as_ref().err()?;
    let message = format!(
        "The operator cannot keep the group's highest number, so sequence waits: {error}. Check the CRD of donekeys, \
         the operator's rights, and quotas."
    );
    Some(Why::new(reason::LOCK_UNAVAILABLE, message))
}

/// Why a claim with a number must be refused.
pub fn objection(known: &Knowledge, claim: &Claim) -> Option<Why> {
    let own = claim.spec.sequence?;
    let higher = match known.claims.get(&claim.meta.uid)?.compared()?.finding.as_ref().ok()? {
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

fn is_numbered(claim: &Claim) -> bool {
    claim.spec.sequence.is_some() && claim.spec.supersede.is_some() && claim.spec.reenters.is_none()
}

fn last_grant(lock: &Lock) -> LastGrant {
    (lock.meta.uid.clone(), lock.status.token)
}

fn record(claim: &Claim, now: Now) -> Option<GroupRecord> {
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
