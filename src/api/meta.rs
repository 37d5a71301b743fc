//! The metadata of a stored object.

use jiff::Timestamp;
use serde::Deserialize;

use super::ObjectRef;

/// The metadata that dlock decides by.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Meta {
    /// `metadata.namespace`.
    pub namespace: String,
    /// `metadata.name`.
    pub name: String,
    /// `metadata.uid`.
    pub uid: String,
    /// `metadata.resourceVersion`.
    #[serde(rename = "resourceVersion", deserialize_with = "number_in_text")]
    pub version: u64,
    /// `metadata.generation`.
    #[serde(default)]
    pub generation: i64,
    /// `metadata.creationTimestamp`.
    #[serde(rename = "creationTimestamp")]
    pub created: Timestamp,
    /// Whether it has a `metadata.deletionTimestamp`.
    #[serde(default, rename = "deletionTimestamp", deserialize_with = "is_set")]
    pub deleting: bool,
}

impl Meta {
    /// This very object, and no later one of its name.
    pub fn reference(&self) -> ObjectRef {
        ObjectRef::new(&self.name, &self.uid)
    }
}

fn number_in_text<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}

fn is_set<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(Option::<serde::de::IgnoredAny>::deserialize(deserializer)?.is_some())
}
