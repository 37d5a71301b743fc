//! A pool: which claims it takes, which items are free, and who gets which.
//!
//! An entry names its item, so an item has one holder by name, whatever becomes of the list.

use std::collections::BTreeSet;

use super::{plan::Plan, seam::View};
use crate::{
    api::{Claim, Entry, Item, Lock, MAX_ITEMS, Mode, reason, text},
    rules::{Why, arbiter::known::KnownClaims},
};

/// How many items a refusal suggests.
const ITEMS_SHOWN: usize = 10;

/// Why a claim must be refused by a pool, or for taking a lock for one. A re-entry gets its hold's item in any case.
pub fn objection(claim: &Claim, lock: &Lock) -> Option<Why> {
    let spec = Some(&claim.spec).filter(|spec| spec.reenters.is_none())?;
    let Some(items) = &lock.spec.items else {
        let message = "It asks for an item, but this lock is not a pool. Check the lock's name, or leave the item out.";
        return spec.item.as_ref().map(|_| Why::new(reason::UNKNOWN_ITEM, message));
    };
    if spec.mode != Mode::Exclusive || spec.permits != 1 || spec.once.is_some() {
        let message = "This lock is a pool, so a claim is Exclusive and takes one item. Remove mode, permits and once.";
        return Some(Why::new(reason::INVALID, message));
    }
    let wanted = text::printable(spec.item.as_ref().filter(|name| lock.spec.item(name).is_none())?);
    let names: Vec<_> = items.iter().take(ITEMS_SHOWN).map(|item| text::printable(&item.name)).collect();
    let advice = match items.len() {
        0 => "It has no items at all: add the item to the lock's spec.items".to_owned(),
        1..=ITEMS_SHOWN => format!("Ask for one of {}", names.join(", ")),
        all => format!("Ask for one of {}, or of the {} others in spec.items", names.join(", "), all - ITEMS_SHOWN),
    };
    Some(Why::new(reason::UNKNOWN_ITEM, format!("The pool has no item \"{wanted}\". {advice}.")))
}

/// Why the claim could not be granted even if nobody held anything.
pub fn never_fits(claim: &Claim, lock: &Lock) -> Option<Why> {
    let Some(wanted) = &claim.spec.item else { return lacks_items(lock) };
    let (name, why) = (text::printable(wanted), text::printable(lock.spec.item(wanted)?.why_disabled()?));
    Some(Why::new(
        reason::ITEM_DISABLED,
        format!("The item {name} is disabled: {why}. Wait for it, or ask for another."),
    ))
}

/// Why a pool can hand out nothing at all.
pub fn lacks_items(lock: &Lock) -> Option<Why> {
    let items = lock.spec.items.as_ref().filter(|_| lock.spec.enabled_items().next().is_none())?;
    let message = match items.first().and_then(|item| Some((&item.name, item.why_disabled()?))) {
        None => "The pool has no items. Add one to the lock's spec.items.".to_owned(),
        Some((name, why)) => text::printable(&format!("Each item of the pool is disabled, such as {name}: {why}.")),
    };
    Some(Why::new(reason::ITEM_DISABLED, message))
}

/// The items that can be handed out now, in the order of the list.
pub struct FreeItems<'a>(Vec<&'a Item>);

impl<'a> FreeItems<'a> {
    /// `None` if the lock is no pool.
    pub fn of(lock: &'a Lock, entries: &[Entry]) -> Option<Self> {
        lock.spec.items.as_ref()?;
        // A hold from before the lock was a pool, or whose item an older operator has dropped, may be using any.
        let taken: Option<BTreeSet<&str>> = entries.iter().map(|entry| entry.item.as_deref()).collect();
        let Some(mut taken) = taken.filter(|_| lock.spec.permits > 0) else { return Some(Self(Vec::new())) };
        let room = MAX_ITEMS.saturating_sub(taken.len());
        Some(Self(lock.spec.enabled_items().filter(|item| taken.insert(&item.name)).take(room).collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().map(|item| item.name.as_str())
    }

    /// Takes the item that is wanted, if it is free. A claim for any spares those that others wait for by name.
    pub fn take(&mut self, wanted: Option<&str>, claims: &KnownClaims) -> Option<&'a str> {
        let place = match wanted {
            Some(wanted) => self.names().position(|name| name == wanted)?,
            None => self.names().position(|name| claims.wanting_item(name).next().is_none()).unwrap_or(0),
        };
        (place < self.0.len()).then(|| self.0.remove(place).name.as_str())
    }
}

/// Keeps the data of each item from its grant to the end of its hold, since the list may lose it meanwhile.
pub fn record_data(View { lock, .. }: View<'_>, Plan { status, .. }: &mut Plan) {
    let held: BTreeSet<&str> = status.holders.iter().filter_map(|entry| entry.item.as_deref()).collect();
    status.item_data.retain(|name, _| held.contains(name.as_str()));
    let is_new = |entry: &&Entry| entry.reenters.is_none() && lock.status.entry(&entry.uid).is_none();
    for name in status.holders.iter().filter(|it| it.item.is_some()).filter(is_new).filter_map(|it| it.item.as_ref()) {
        match lock.spec.item(name).and_then(|item| item.data.clone()) {
            Some(data) => status.item_data.insert(name.clone(), data),
            None => status.item_data.remove(name),
        };
    }
}
