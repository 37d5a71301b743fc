//! The named things that a pool hands out.

use std::collections::BTreeMap;

use kube::KubeSchema;
use serde::{Deserialize, Serialize};

use super::validation;

/// An item's data, by key.
pub type ItemData = BTreeMap<String, String>;

/// One thing in a pool, such as a test environment.
#[derive(KubeSchema, Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Item {
    /// Its name: up to 128 bytes of text. The name identifies the item, which has at most one holder.
    #[schemars(length(max = 128))]
    #[x_kube(validation = validation::item_name())]
    pub name: String,
    /// What its holder is given, such as a `url`: up to 16 keys and 2,048 bytes. Whoever may read the lock or a claim sees it, so it is no place for secrets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("maxProperties" = 16, "additionalProperties" = {"type": "string", "maxLength": 2048}))]
    #[x_kube(
        validation = validation::data_keys(),
        validation = validation::data_keys_differ_as_variables(),
        validation = validation::data_values()
    )]
    pub data: Option<ItemData>,
    /// Set this to a reason to stop granting the item. Its present holder keeps it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub disabled: Option<String>,
}

impl Item {
    /// An item with no data.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), data: None, disabled: None }
    }

    /// A template that has no reason to give writes an empty one.
    pub(crate) fn why_disabled(&self) -> Option<&str> {
        self.disabled.as_deref().filter(|why| !why.is_empty())
    }
}
