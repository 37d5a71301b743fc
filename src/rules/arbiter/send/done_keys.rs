//! The requests that store, retract and read done keys.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::schedule::Schedule;
use crate::{
    api::{DoneKey, Lock},
    rules::{
        Answer, Request, Target,
        arbiter::{
            decide::Plan,
            known::{Knowledge, KnownClaims, KnownDoneKeys, Recalled, Recorded},
        },
    },
};

const READS_AT_ONCE: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DoneKeyRequests {
    /// The write under way, and whether it retracts.
    writing: Option<(Box<DoneKey>, bool)>,
    to_read: BTreeSet<String>,
    /// The waiters that each read under way is for.
    reading: BTreeMap<String, (Vec<String>, Option<Recorded>)>,
}

impl DoneKeyRequests {
    /// Has the key read for those who wait with it now, if any do.
    pub fn want(&mut self, key: &str, claims: &KnownClaims) {
        self.to_read.insert(key.to_owned());
        self.drop_unless_wanted(key, claims);
    }

    /// A standby never polls, and must not gather keys.
    pub fn drop_unless_wanted(&mut self, key: &str, claims: &KnownClaims) {
        if claims.wanting_key(key).next().is_none() {
            self.to_read.remove(key);
        }
    }

    pub fn poll(&mut self, known: &mut Knowledge, plan: &Plan, schedule: &mut Schedule) {
        let (lock, claims, keys) = (known.lock.get().map(Arc::as_ref), &known.claims, &mut known.done_keys);
        for key in &plan.to_recall {
            if !self.reading.contains_key(key) {
                self.want(key, claims);
            }
        }
        self.write(lock, keys, schedule);
        let is_complete = |lock: &&Lock| lock.status.done.iter().all(|done| keys.is_stored(done));
        let complete_to = lock.filter(is_complete).map(|lock| (lock.meta.uid.clone(), lock.status.done_count));
        while self.reading.len() < READS_AT_ONCE
            && let Some(key) = self.to_read.iter().find(|key| schedule.is_free(&Target::DoneKey((*key).clone())))
        {
            let (key, target) = (key.clone(), Target::DoneKey(key.clone()));
            self.to_read.remove(&key);
            let waiters: Vec<String> = claims.wanting_key(&key).map(str::to_owned).collect();
            if waiters.is_empty() {
                schedule.forget_failures(&target);
            } else {
                self.reading.insert(key.clone(), (waiters, complete_to.clone()));
                schedule.send(target, Request::ReadDoneKey(key));
            }
        }
        // An emptied set keeps its memory.
        if self.to_read.is_empty() && self.reading.is_empty() {
            (self.to_read, self.reading) = Default::default();
        }
    }

    fn write(&mut self, lock: Option<&Lock>, keys: &mut KnownDoneKeys, schedule: &mut Schedule) {
        let (records, forgotten) = lock.map_or((&[][..], &[][..]), |it| (&it.status.done[..], &it.forgotten[..]));
        keys.stored.retain(|uid| records.iter().any(|done| done.uid == *uid && !done.stored));
        keys.retracted.retain(|uid| records.iter().any(|done| done.uid == *uid));
        let is_forgotten = |done: &DoneKey| forgotten.contains(&done.uid);
        let is_due = |done: &&DoneKey| !keys.is_retracted(done) && (is_forgotten(done) || !keys.is_stored(done));
        let Some(done) = records.iter().rfind(is_due) else {
            keys.write_failure = None;
            return;
        };
        let (done, retracts) = (Box::new(done.clone()), is_forgotten(done));
        let request = if retracts { Request::RetractDoneKey } else { Request::StoreDoneKey }(done.clone());
        if schedule.send(Target::DoneKeys, request) {
            self.writing = Some((done, retracts));
        }
    }

    /// Gives the key, if it was written.
    pub fn take_write_answer(&mut self, keys: &mut KnownDoneKeys, answer: Answer) -> Option<String> {
        let (done, retracts) = self.writing.take()?;
        if let Answer::Failed(error) = answer {
            keys.write_failure = Some(error);
            return None;
        }
        keys.write_failure = None;
        if retracts { &mut keys.retracted } else { &mut keys.stored }.insert(done.uid);
        Some(done.key)
    }

    /// Gives the UIDs of the waiters that it is for, and what they learn.
    pub fn take_read_answer(&mut self, key: &str, answer: Answer) -> Option<(Vec<String>, Recalled)> {
        let (waiters, complete_to) = self.reading.remove(key)?;
        let finding = match answer {
            Answer::Recall(recall) => Ok(recall),
            Answer::Failed(error) => Err(error),
            other => Err(format!("{other:?} is no answer about a key")),
        };
        Some((waiters, Recalled { finding, complete_to }))
    }
}
