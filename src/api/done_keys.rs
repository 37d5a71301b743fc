//! `DoneKeys`: one of a fixed number of parts of a namespace's record of done work. Its names, hashes and layout are a
//! stored format.

use std::borrow::Cow;

use jiff::Timestamp;
use k8s_openapi::ByteString;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{GroupRecord, Meta, text};

/// How many objects a namespace's done keys are spread over.
pub const DONE_KEY_PARTS: u16 = 4_096;
/// The done keys that a namespace surely has room for.
pub const MAX_DONE_KEYS: usize = 1_000_000;
/// A part with this many refuses new keys. At [`MAX_DONE_KEYS`] a part has 244, give or take 16.
const KEYS_IN_A_PART: usize = 350;
/// The first part has this many at about three quarters of [`MAX_DONE_KEYS`].
const NEARLY_FULL: usize = 235;
/// How much of a part may go to saying who did its newest keys. The very newest is always kept.
const NEWEST_BYTES: usize = 700;
/// A key that is forgotten or has lapsed keeps its record for this long, so that a late copy cannot bring it back.
const DEAD_SECONDS: u32 = 3_600;

/// A key of `once` whose work has succeeded.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct DoneKey {
    /// The key.
    pub key: String,
    /// Who did the work, cut if very long.
    pub holder: String,
    /// When it was recorded.
    pub at: Timestamp,
    /// The UID of the claim that did it.
    pub uid: String,
    /// When it lapses, by the claim's `rememberFor`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// In a lock's status: true once the operator has copied it to a DoneKeys object, where it outlives the lock.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stored: bool,
}

impl DoneKey {
    /// The holder of a key whose part no longer says who did it.
    pub const UNKNOWN_HOLDER: &str = "an earlier run";

    /// One that never lapses.
    pub fn new(key: impl Into<String>, holder: impl Into<String>, at: Timestamp, uid: impl Into<String>) -> Self {
        Self { key: key.into(), holder: holder.into(), at, uid: uid.into(), until: None, stored: false }
    }

    /// Why its work is skipped. Clients read the holder and the time from these words.
    pub(crate) fn describe(&self) -> String {
        let (key, at) = (text::printable(&self.key), self.at.strftime("%Y-%m-%dT%H:%M:%SZ"));
        format!("\"{key}\" was done by {} at {at}.", text::printable(&self.holder))
    }
}

/// The name of the `DoneKeys` that has this key. `lock` is the lock's object name, here and below.
pub fn done_keys_part_name(lock: &str, key: &str) -> String {
    let digest = key_digest(lock, key);
    format!("part-{:04}", u16::from_be_bytes([digest[30], digest[31]]) % DONE_KEY_PARTS)
}

/// One part of a namespace's done keys. A hash of the lock's name and the key decides which part has a key.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "dlock.dev",
    version = "v1alpha1",
    kind = "DoneKeys",
    plural = "donekeys",
    root = "DoneKeysObject",
    namespaced,
    doc = "One of up to 4,096 parts of a namespace's keys of `once` whose work has succeeded, and of its groups' highest `sequence`. Keep them in backups: if one is deleted, its work runs again. `dlock forget` drops keys and groups."
)]
pub struct DoneKeysPart {
    /// 27 bytes for each key: hashes of the lock's name and the key, when the work was done, and when the key lapses.
    #[serde(default)]
    keys: Records,
    /// The newest of them in full, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    newest: Vec<Detail>,
    /// The highest `sequence` of each group of `supersede` that belongs in this part.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) groups: Vec<GroupRecord>,
}

/// A `DoneKeys` as it is read back.
#[derive(Deserialize)]
pub struct StoredDoneKeys {
    /// Its metadata.
    pub metadata: Meta,
    /// Its content.
    pub spec: DoneKeysPart,
}

/// What a part says of one key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Recall {
    /// Its work has succeeded.
    Done(Box<DoneKey>),
    /// Its work may run.
    NotDone,
    /// Its work has not succeeded, and there is no room to remember that it has.
    NoRoom,
}

impl DoneKeysPart {
    /// What it says of this key at this time.
    pub fn recall(&self, lock: &str, key: &str, now: Timestamp) -> Recall {
        match self.record(&Id::of(lock, key)).filter(|record| record.is_live(now)) {
            Some(record) => Recall::Done(Box::new(self.in_full(record, key))),
            None if self.len(now) >= KEYS_IN_A_PART => Recall::NoRoom,
            None => Recall::NotDone,
        }
    }

    /// How many keys it remembers at this time.
    pub fn len(&self, now: Timestamp) -> usize {
        self.keys.0.iter().filter(|record| record.is_live(now)).count()
    }

    /// Whether its namespace is nearing the limit.
    pub fn is_nearly_full(&self, now: Timestamp) -> bool {
        self.len(now) >= NEARLY_FULL
    }

    /// Adds the key, even past the limit, since its work has run. Adding one twice changes nothing.
    pub fn remember(&mut self, lock: &str, done: &DoneKey, now: Timestamp) {
        let new = Record::of(lock, done);
        let stands = |old: &Record| old.claim == new.claim || (old.is_live(now) && old.until >= new.until);
        if !self.record(&new.id).is_some_and(stands) {
            self.put(new, now);
            self.newest.insert(0, Detail { lock: lock.to_owned(), done: DoneKey { stored: false, ..done.clone() } });
            let mut bytes = 0;
            let fitting = self.newest.iter().take_while(|detail| {
                bytes += text::stored_bytes(&serde_json::to_string(detail).expect("it is plain data"));
                bytes <= NEWEST_BYTES
            });
            self.newest.truncate(fitting.count().max(1));
        }
    }

    /// Drops what this very claim recorded, whether or not that has arrived yet. A later run of the work stays.
    pub fn retract(&mut self, lock: &str, done: &DoneKey, now: Timestamp) {
        let dead = Record { at: seconds(now), until: FORGOTTEN, ..Record::of(lock, done) };
        let stands = |old: &Record| if old.claim == dead.claim { old.until == FORGOTTEN } else { old.is_live(now) };
        if !self.record(&dead.id).is_some_and(stands) {
            self.put(dead, now);
        }
    }

    /// Drops the key, and gives what it said.
    pub fn forget(&mut self, lock: &str, key: &str, now: Timestamp) -> Option<DoneKey> {
        let Recall::Done(done) = self.recall(lock, key, now) else { return None };
        let id = Id::of(lock, key);
        self.forget_where(|record| record.id == id, now);
        Some(*done)
    }

    /// Drops the lock's keys that were done before this time, or with `None` all, and says how many those were.
    pub fn forget_all(&mut self, lock: &str, before: Option<Timestamp>, now: Timestamp) -> usize {
        let (lock, before) = (prefix(&Sha256::digest(lock)), before.map_or(u32::MAX, seconds));
        self.forget_where(|record| record.id.lock == lock && record.at < before, now)
    }

    fn forget_where(&mut self, which: impl Fn(&Record) -> bool, now: Timestamp) -> usize {
        let chosen = self.keys.0.iter_mut().filter(|record| record.is_live(now) && which(record));
        let count = chosen.map(|record| record.until = FORGOTTEN).count();
        if count > 0 {
            self.tidy(now);
        }
        count
    }

    fn record(&self, id: &Id) -> Option<&Record> {
        self.keys.0.iter().find(|record| record.id == *id)
    }

    fn put(&mut self, record: Record, now: Timestamp) {
        self.keys.0.retain(|old| old.id != record.id);
        self.keys.0.push(record);
        self.tidy(now);
    }

    /// The records are in order of their writing, so the oldest dead ones make room.
    fn tidy(&mut self, now: Timestamp) {
        let mut surplus = self.keys.0.len().saturating_sub(KEYS_IN_A_PART + 1);
        self.keys.0.retain(|record| {
            let goes = !record.is_live(now) && (surplus > 0 || record.at.saturating_add(DEAD_SECONDS) < seconds(now));
            surplus = surplus.saturating_sub(goes.into());
            !goes
        });
        let records = &self.keys.0;
        self.newest.retain(|detail| {
            let record = Record::of(&detail.lock, &detail.done);
            record.is_live(now) && records.contains(&record)
        });
    }

    fn in_full(&self, record: &Record, key: &str) -> DoneKey {
        let time = |seconds: u32| Timestamp::from_second(seconds.into()).expect("it is before the year 2107");
        let bare = || DoneKey {
            until: (record.until != NEVER).then(|| time(record.until)),
            ..DoneKey::new(key, DoneKey::UNKNOWN_HOLDER, time(record.at), "")
        };
        let detail = self.newest.iter().find(|detail| detail.is_of(record));
        DoneKey { stored: true, ..detail.map_or_else(bare, |detail| detail.done.clone()) }
    }
}

/// A key, with who did its work.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
struct Detail {
    /// The name of the DistributedLock.
    lock: String,
    #[serde(flatten)]
    done: DoneKey,
}

impl Detail {
    fn is_of(&self, record: &Record) -> bool {
        Record::of(&self.lock, &self.done) == *record
    }
}

/// With its part's 12 bits, two keys of one lock are told apart by 92.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Id {
    lock: [u8; 6],
    key: [u8; 10],
}

impl Id {
    fn of(lock: &str, key: &str) -> Self {
        Self { lock: prefix(&Sha256::digest(lock)), key: prefix(&key_digest(lock, key)) }
    }
}

/// Values of [`Record::until`].
const FORGOTTEN: u32 = 0;
const NEVER: u32 = u32::MAX;
const RECORD_BYTES: usize = 27;

/// Stored in this order. Times are seconds since 1970, with the highest byte first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Record {
    id: Id,
    at: u32,
    until: u32,
    /// Of the UID. It tells one run of the work from the next.
    claim: [u8; 3],
}

impl Record {
    fn of(lock: &str, done: &DoneKey) -> Self {
        let (id, claim) = (Id::of(lock, &done.key), prefix(&Sha256::digest(&done.uid)));
        Self { id, at: seconds(done.at), until: done.until.map_or(NEVER, seconds), claim }
    }

    fn is_live(&self, now: Timestamp) -> bool {
        self.until == NEVER || seconds(now) < self.until
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "ByteString", into = "ByteString")]
struct Records(Vec<Record>);

impl TryFrom<ByteString> for Records {
    type Error = String;

    fn try_from(ByteString(bytes): ByteString) -> Result<Self, String> {
        let (records, []) = bytes.as_chunks::<RECORD_BYTES>() else {
            return Err(format!("spec.keys is not whole records of {RECORD_BYTES} bytes: restore it from a backup"));
        };
        let record = |bytes: &[u8; RECORD_BYTES]| Record {
            id: Id { lock: prefix(bytes), key: prefix(&bytes[6..]) },
            at: u32::from_be_bytes(prefix(&bytes[16..])),
            until: u32::from_be_bytes(prefix(&bytes[20..])),
            claim: prefix(&bytes[24..]),
        };
        Ok(Self(records.iter().map(record).collect()))
    }
}

impl From<Records> for ByteString {
    fn from(Records(records): Records) -> Self {
        let bytes = |Record { id, at, until, claim }: Record| {
            [&id.lock[..], &id.key, &at.to_be_bytes(), &until.to_be_bytes(), &claim].concat()
        };
        Self(records.into_iter().flat_map(bytes).collect())
    }
}

impl JsonSchema for Records {
    fn schema_name() -> Cow<'static, str> {
        "Records".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string"})
    }
}

fn key_digest(lock: &str, key: &str) -> [u8; 32] {
    Sha256::digest(format!("{lock}/{key}")).into()
}

fn prefix<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.first_chunk().expect("there are enough bytes")
}

fn seconds(time: Timestamp) -> u32 {
    time.as_second().clamp(0, (NEVER - 1).into()) as u32
}
