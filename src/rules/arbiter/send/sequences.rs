//! The requests that read or raise the highest `sequence` of a group.

use std::collections::{BTreeMap, BTreeSet};

use super::schedule::Schedule;
use crate::rules::{
    Answer, Now, Request, Target,
    arbiter::{
        decide::{Plan, Question, sequence},
        known::{Compared, Knowledge, KnownClaim, LastGrant},
    },
};

const READS_AT_ONCE: usize = 8;

/// By the UIDs of waiters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SequenceRequests {
    to_read: BTreeSet<String>,
    /// With [`Compared::raised_after`].
    under_way: BTreeMap<String, Option<LastGrant>>,
}

impl SequenceRequests {
    pub fn note_claim(&mut self, uid: &str, subject: Option<&KnownClaim>) {
        match subject.is_some_and(|it| it.is_queued() && it.awaits_comparison()) && !self.under_way.contains_key(uid) {
            true => self.to_read.insert(uid.to_owned()),
            false => self.to_read.remove(uid),
        };
    }

    pub fn poll(&mut self, known: &Knowledge, plan: &Plan, schedule: &mut Schedule, now: Now) {
        let reads: Vec<_> = (self.under_way.len()..READS_AT_ONCE).map_while(|_| self.to_read.pop_first()).collect();
        let reads = reads.into_iter().map(|uid| (uid, Question::Read));
        for (uid, question) in plan.to_compare.clone().into_iter().chain(reads) {
            let Some(record) = known.claims.get(&uid).and_then(|it| sequence::record(it.claim(), now)) else {
                continue;
            };
            let raised_after = known.stored_lock().filter(|_| question == Question::Raise).map(sequence::last_grant);
            let request = if raised_after.is_some() { Request::RaiseSequence } else { Request::ReadSequence };
            if schedule.send(Target::Sequence(uid.clone()), request(Box::new(record))) {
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
