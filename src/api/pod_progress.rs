//! What the operator writes on a Pod: which of its locks it has so far, and at the start all of their tokens.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Ask, ItemData, LockClaimSpec};

/// The annotation that holds a Pod's [`Progress`].
pub const PROGRESS_ANNOTATION: &str = "dlock.dev/progress";
/// The annotation that gets the fencing token of the label's lock when the gate is lifted.
pub const TOKEN_ANNOTATION: &str = "dlock.dev/token";
/// The annotation that gets the slot of the label's lock when the gate is lifted.
pub const SLOT_ANNOTATION: &str = "dlock.dev/slot";
/// The annotation that gets each lock's token and slot when the gate is lifted.
pub const GRANTS_ANNOTATION: &str = "dlock.dev/grants";
/// The annotation that gets the name of a pool's item. Each key of its data gets one more, after a dot.
pub(super) const ITEM_ANNOTATION: &str = "dlock.dev/item";

/// How far a gated Pod has come. It is all that the arbiters of its locks share, and changes only by swaps of the Pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// The Pod's UID. A copy of the Pod, as from a backup, has none of this one's locks.
    pub pod: String,
    /// How often it has given its locks back. It can never start under a hold from an earlier round.
    pub round: u32,
    /// The locks that it has in this round, in order.
    pub grants: Vec<PodGrant>,
    /// The UID of the claim with which its Job queues for the next lock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queues_with: Option<String>,
}

/// One lock that a Pod has.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PodGrant {
    /// The claim's name, which stands for what was asked.
    pub claim: String,
    /// The claim's UID.
    pub uid: String,
    /// The fencing token.
    pub token: u64,
    /// The slot.
    pub slot: u32,
    /// The item, if the lock is a pool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<String>,
    /// That item's data.
    #[serde(default, skip_serializing_if = "ItemData::is_empty")]
    pub data: ItemData,
}

impl Progress {
    /// What this Pod's annotation says, less the grants that it no longer asks for.
    pub(super) fn read(annotation: Option<&String>, pod: &str, asks: &[Ask]) -> Self {
        let stored = annotation.and_then(|json| serde_json::from_str::<Self>(json).ok());
        // Anyone who may edit the Pod can write this, and the UIDs are copied into locks that others share.
        let stored = stored.filter(|it| it.pod == pod && it.grants.iter().all(|grant| is_uid(&grant.uid)));
        stored.unwrap_or_else(|| Self { pod: pod.to_owned(), ..Self::default() }).within(asks)
    }

    /// Less the grants that do not answer these asks. The last lock is never noted: it lifts the gate.
    pub fn within(mut self, asks: &[Ask]) -> Self {
        let answered = self.grants.iter().zip(asks).take_while(|(grant, ask)| grant.claim == ask.claim).count();
        self.grants.truncate(answered.min(asks.len().saturating_sub(1)));
        self
    }
}

/// Whether this annotation is for an item's name or its data.
pub(super) fn is_of_item(annotation: &str) -> bool {
    annotation.strip_prefix(ITEM_ANNOTATION).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn is_uid(text: &str) -> bool {
    text.len() <= 36 && text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// What a Pod or a command in `namespace` is told of all its locks, as JSON.
pub fn grants_text<'a>(namespace: &str, grants: impl Iterator<Item = (&'a LockClaimSpec, &'a PodGrant)>) -> String {
    let shown = grants.map(|(spec, grant)| {
        let foreign = spec.lock_namespace.as_ref().filter(|other| *other != namespace);
        // The token is text, since many readers of JSON would round a 64-bit number.
        let mut shown = json!({"token": grant.token.to_string(), "slot": grant.slot});
        if let Some(item) = &grant.item {
            (shown["item"], shown["data"]) = (json!(item), json!(grant.data));
        }
        (foreign.map_or_else(|| spec.lock.clone(), |other| format!("{other}/{}", spec.lock)), shown)
    });
    json!(shown.collect::<BTreeMap<_, _>>()).to_string()
}
