//! Dropping keys of `once`: from their parts, and from the lock's status by asking the operator. A group's
//! highest `sequence` is dropped from its part alone.

use std::{sync::OnceLock, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{
    Client, Error, clock,
    done_keys::PARALLEL_WRITES,
    recall::{is_remembered, is_same_run},
    requests::Requests,
};
use crate::{
    api::{
        DoneKey, DoneKeysPart, FORGET_ANNOTATION, Lock, MAX_ONCE_BYTES, Recall, done_keys_part_name, group_part_name,
        names,
    },
    rest::{Resource, same_version},
    rules::contender::{Backoff, Failure, PATIENCE},
};

const LONGEST_READ_PAUSE: Duration = Duration::from_millis(500);
/// How many keys an error suggests.
const KEYS_SHOWN: usize = 5;

impl Client {
    /// Removes a key of [`once`](crate::Acquire::once) from a lock in this client's namespace, so that the key's work
    /// runs again, and gives the record that was dropped. The lock need not exist any more.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if there is no such key. [`Error::Forbidden`] without the role `dlock-admin`.
    /// [`Error::Unavailable`] if the key is only in the lock's status so far, and no operator acts within 10 s; the
    /// request stays stored, and takes effect later.
    pub async fn forget(&self, lock: impl AsRef<str>, key: impl AsRef<str>) -> Result<DoneKey, Error> {
        let key = key.as_ref();
        check_key(key).map_err(Error::invalid)?;
        let forgetting = Forgetting::begin(self, lock.as_ref()).await?;
        let (object, now) = (&forgetting.object, forgetting.now);
        let part_name = done_keys_part_name(object, key);
        let recall = |part: &DoneKeysPart| match part.recall(object, key, now) {
            Recall::Done(done) => Some(*done),
            Recall::NotDone | Recall::NoRoom => None,
        };
        // In this order, since a key reaches the lock before its part.
        let in_part = self.done_keys_part(&part_name).await?.and_then(|part| recall(&part.spec));
        let shown = forgetting.drop_shown(|done| done.key == key).await?;
        if let Some(old) = &in_part {
            // The work may have run again by now, and that record stays.
            let edit = |part: &mut DoneKeysPart| {
                let is_there = recall(part).is_some_and(|done| is_same_run(&done, old));
                usize::from(is_there && part.forget(object, key, now).is_some())
            };
            self.edit_done_keys(&part_name, &edit).await?;
        }
        forgetting.await_operator(&shown).await?;
        match shown.into_iter().next().or(in_part) {
            Some(record) => Ok(record),
            None => Err(forgetting.no_such_key(key).await),
        }
    }

    /// Drops the highest [`sequence`](crate::Acquire::sequence) of a group of this client's namespace, as after its counter
    /// was reset, and gives that number.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if no number of the group has had the lock. [`Error::Forbidden`] without the role `dlock-admin`.
    pub async fn forget_group(&self, lock: impl AsRef<str>, group: impl AsRef<str>) -> Result<u64, Error> {
        self.forget_group_of(self.namespace(), lock.as_ref(), group.as_ref()).await
    }

    /// The same for a group of claims from any namespace.
    pub(crate) async fn forget_group_of(&self, namespace: &str, lock: &str, group: &str) -> Result<u64, Error> {
        names::check_lock_name(lock).map_err(Error::invalid)?;
        let (object, dropped) = (names::lock_object_name(lock), OnceLock::new());
        let edit = |part: &mut DoneKeysPart| {
            part.forget_group(&object, namespace, group).map(|record| dropped.set(record.sequence)).iter().count()
        };
        self.edit_done_keys(&group_part_name(&object, namespace, group), &edit).await?;
        dropped.get().copied().ok_or_else(|| {
            Error::invalid(format!(
                "the lock {lock} has no number for the group {group:?} of namespace {namespace}: check the three names"
            ))
        })
    }

    /// Removes every key of a lock in this client's namespace, and says how many those were. A key whose work
    /// succeeds meanwhile may go too.
    ///
    /// # Errors
    ///
    /// As for [`forget`](Self::forget), but having no keys is no error. After an error some keys may be gone, and
    /// another call removes the rest.
    pub async fn forget_all(&self, lock: impl AsRef<str>) -> Result<usize, Error> {
        Forgetting::begin(self, lock.as_ref()).await?.drop_many(None).await
    }

    /// As [`forget_all`](Self::forget_all), for the keys whose work succeeded more than `age` ago on the cluster's
    /// clock.
    pub async fn forget_older_than(&self, lock: impl AsRef<str>, age: Duration) -> Result<usize, Error> {
        let forgetting = Forgetting::begin(self, lock.as_ref()).await?;
        forgetting.drop_many(Some(forgetting.now.saturating_sub(age).unwrap_or(Timestamp::MIN))).await
    }
}

impl Lock {
    /// The keys in its status, but for those that a person has asked to forget.
    pub(crate) fn done_keys(&self) -> impl Iterator<Item = &DoneKey> {
        self.status.done.iter().filter(|done| !self.forgotten.contains(&done.uid))
    }
}

struct Forgetting<'a> {
    client: &'a Client,
    text: &'a str,
    object: String,
    /// On the cluster's clock, since a write also drops every key of the part that has lapsed by then.
    now: Timestamp,
}

impl<'a> Forgetting<'a> {
    async fn begin(client: &'a Client, text: &'a str) -> Result<Self, Error> {
        names::check_lock_name(text).map_err(Error::invalid)?;
        // The question about the time neither names the cause of a failure nor waits out a short outage.
        client.stored_lock(text).await?;
        let now = client.cluster_time().await.ok_or_else(|| Error::no_answer(&client.requests.server))?;
        Ok(Self { client, text, object: names::lock_object_name(text), now })
    }

    async fn drop_many(&self, before: Option<Timestamp>) -> Result<usize, Error> {
        let is_chosen = |done: &DoneKey| before.is_none_or(|before| done.at.as_second() < before.as_second());
        let mut shown = self.drop_shown(is_chosen).await?;
        let mut count = shown.len();
        let edit = |part: &mut DoneKeysPart| part.forget_all(&self.object, before, self.now);
        self.client.edit_all_done_keys(&edit, &mut count).await.map_err(|error| match error {
            Error::Unavailable { message } if count > 0 => {
                Error::unavailable(format!("stopped after at least {count} of the keys: {message}"))
            }
            other => other,
        })?;
        // The lock must not go on showing a key that was recorded meanwhile, and may have left its part.
        let late = self.drop_shown(|done| is_chosen(done) && !shown.iter().any(|old| old.uid == done.uid)).await?;
        count += late.len();
        shown.extend(late);
        self.await_operator(&shown).await?;
        Ok(count)
    }

    /// Drops the chosen keys of the lock's status, and gives them.
    async fn drop_shown(&self, is_chosen: impl Fn(&DoneKey) -> bool) -> Result<Vec<DoneKey>, Error> {
        let lock = self.client.stored_lock(self.text).await?.unwrap_or_default();
        // A key that was asked for before is still due only while it awaits an operator.
        let is_due =
            |done: &DoneKey| is_remembered(done, self.now) && !(done.stored && lock.forgotten.contains(&done.uid));
        let chosen: Vec<_> = lock.status.done.iter().filter(|done| is_due(done) && is_chosen(done)).cloned().collect();
        if chosen.is_empty() {
            return Ok(chosen);
        }
        let (object, records) = (&self.object, &chosen);
        self.client.requests.repeat(|requests| async move { ask_to_forget(&requests, object, records).await }).await?;
        let retractions = stream::iter(chosen.clone()).map(|done| async move {
            let edit = |part: &mut DoneKeysPart| {
                part.retract(object, &done, self.now);
                1
            };
            self.client.edit_done_keys(&done_keys_part_name(object, &done.key), &edit).await.map(drop)
        });
        retractions.buffer_unordered(PARALLEL_WRITES).try_collect::<()>().await?;
        Ok(chosen)
    }

    /// A key that no operator has copied to its part is gone only once the lock's status lacks it.
    async fn await_operator(&self, dropped: &[DoneKey]) -> Result<(), Error> {
        let (client, mut backoff, began) = (self.client, Backoff::new(0), clock::now());
        let mut left: Vec<_> = dropped.iter().filter(|done| !done.stored).collect();
        while !left.is_empty() {
            tokio::time::sleep(backoff.next(LONGEST_READ_PAUSE)).await;
            let is_late = clock::now() >= began + PATIENCE + client.requests.rest.slack();
            let lock = client.stored_lock(self.text).await?.unwrap_or_default();
            left.retain(|done| has_record(&lock, &done.uid));
            if let Some(DoneKey { key, .. }) = left.first().filter(|_| is_late) {
                let why = client.operator().await.explain(client.namespace());
                return Err(Error::unavailable(format!(
                    "{key:?} is not dropped yet. The request is stored, and takes effect later. So far {why}"
                )));
            }
        }
        Ok(())
    }

    async fn no_such_key(&self, key: &str) -> Error {
        let lock = self.client.stored_lock(self.text).await.ok().flatten().unwrap_or_default();
        let newest = lock.done_keys().filter(|done| is_remembered(done, self.now)).take(KEYS_SHOWN);
        let newest: Vec<_> = newest.map(|done| format!("{:?}", done.key)).collect();
        let advice = match newest.is_empty() {
            true => "check the key, the lock's name and the namespace".to_owned(),
            false => format!("its newest are {}", newest.join(", ")),
        };
        let (text, namespace) = (self.text, self.client.namespace());
        Error::invalid(format!("the lock {text} in namespace {namespace} has no key {key:?}: {advice}"))
    }
}

/// One attempt. It swaps, since another request may be writing the same annotation.
async fn ask_to_forget(requests: &Requests, object: &str, records: &[DoneKey]) -> Result<(), Failure> {
    let lock = requests.lock(object).await?.unwrap_or_default();
    let new: Vec<_> = lock.done_keys().filter(|done| records.iter().any(|record| record.uid == done.uid)).collect();
    if new.is_empty() {
        return Ok(());
    }
    // A claim that still has its entry would record its key again.
    let earlier = lock.forgotten.iter().filter(|uid| has_record(&lock, uid) || lock.status.entry(uid).is_some());
    let uids: Vec<_> = earlier.chain(new.iter().map(|done| &done.uid)).map(String::as_str).collect();
    let mut metadata = same_version(&lock.meta);
    metadata["annotations"] = json!({FORGET_ANNOTATION: uids.join(",")});
    let (object, swap) = (Resource::Locks.stored(&lock.meta), json!({"metadata": metadata}));
    let swapped = requests.rest.patch_by_uid::<IgnoredAny>(object, &lock.meta.uid, swap).await;
    swapped.map(drop).map_err(|cause| requests.failure_to_change(Resource::Locks, &cause))
}

fn has_record(lock: &Lock, uid: &str) -> bool {
    lock.status.done.iter().any(|done| done.uid == uid)
}

/// What is wrong with a key of `once`, if anything.
pub(crate) fn check_key(key: &str) -> Result<(), String> {
    let advice = format!("write 1 to {MAX_ONCE_BYTES} bytes of text, such as a version or a date");
    match key.len() {
        0 => Err(format!("the key is empty, as from an unset variable: {advice}")),
        1..=MAX_ONCE_BYTES => Ok(()),
        length => Err(format!("the key has {length} bytes: {advice}")),
    }
}
