//! From the text that names a lock to object names. These mappings are stored formats: never change them.

use std::fmt::Write;

use sha2::{Digest, Sha256};

/// The longest lock name, in bytes.
pub const MAX_LOCK_NAME_BYTES: usize = 512;
/// The longest name of a pool's item, in bytes.
pub const MAX_ITEM_NAME_BYTES: usize = 128;
/// The pattern of a namespace's name, and of each part of an object's name between dots.
pub(crate) const DNS_WORD: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";

const SLUG_BYTES: usize = 38;
const HASH_BYTES: usize = 12;
const CHECKSUM_DIGITS: usize = 8;

/// Why a text cannot name a lock.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadLockName {
    /// No text at all.
    #[error("the lock name is empty: write any text, such as db-migration")]
    Empty,
    /// More than 512 bytes.
    #[error("the lock name has {0} bytes: shorten it to at most 512")]
    TooLong(usize),
    /// A tab, a line break or the like.
    #[error("the lock name contains the control character {0:?}: remove it")]
    Control(char),
}

/// Checks a lock name as the API server would.
pub fn check_lock_name(text: &str) -> Result<(), BadLockName> {
    match text.chars().find(|c| c.is_control()) {
        Some(control) => Err(BadLockName::Control(control)),
        None if text.is_empty() => Err(BadLockName::Empty),
        None if text.len() > MAX_LOCK_NAME_BYTES => Err(BadLockName::TooLong(text.len())),
        None => Ok(()),
    }
}

/// The name of the DistributedLock for a claim's `spec.lock`.
pub fn lock_object_name(text: &str) -> String {
    if is_object_name(text) { text.to_owned() } else { hashed_name(text, text) }
}

/// A valid object name of at most 63 bytes that reads like `label` and is unique to `identity`.
pub fn hashed_name(label: &str, identity: &str) -> String {
    let words: Vec<&str> = label.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut slug = words.join("-").to_ascii_lowercase();
    slug.truncate(SLUG_BYTES);
    let slug = slug.trim_end_matches('-');
    let mut name = format!("{}-", if slug.is_empty() { "lock" } else { slug });
    for byte in &Sha256::digest(identity)[..HASH_BYTES] {
        let _ = write!(name, "{byte:02x}");
    }
    name
}

/// A new claim name from `random`. It ends in a checksum by which [`is_claim_name_for`] knows it again, once the
/// claim is gone. `scope` says where the claim and its lock are.
pub fn claim_name(lock: &str, scope: &str, random: &str) -> String {
    let name = hashed_name(lock, random);
    with_checksum(&name[..name.len() - CHECKSUM_DIGITS], lock, scope)
}

/// Whether [`claim_name`] made `name` for this lock and scope.
pub fn is_claim_name_for(name: &str, lock: &str, scope: &str) -> bool {
    name.get(..name.len().saturating_sub(CHECKSUM_DIGITS)).is_some_and(|stem| with_checksum(stem, lock, scope) == name)
}

fn with_checksum(stem: &str, lock: &str, scope: &str) -> String {
    let checksum = format!("{:x}", Sha256::digest(format!("{stem}/{}/{scope}", lock_object_name(lock))));
    format!("{stem}{}", &checksum[..CHECKSUM_DIGITS])
}

/// Whether the name ends as those from [`hashed_name`] do, so that no claim in another namespace has it too.
pub fn is_hashed(name: &str) -> bool {
    name.rsplit_once('-')
        .is_some_and(|(_, end)| end.len() == 2 * HASH_BYTES && end.bytes().all(|it| it.is_ascii_hexdigit()))
}

/// Refuses text in which a shell, a template or Kubernetes has left a variable as it was written. It would be the same
/// for every piece of work, and all but one of them would be skipped.
pub fn check_expanded(text: &str) -> Result<(), String> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic() || "_.".contains(c))
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
    };
    let enclosed = [("$(", ")"), ("${", "}"), ("{{", "}}"), ("%", "%")].into_iter().find_map(|(open, close)| {
        let insides = text.match_indices(open).filter_map(|(at, _)| Some(text[at + open.len()..].split_once(close)?.0));
        // Percent signs also encode bytes, so they count only around the whole text.
        let mut insides = insides.filter(|inside| open != "%" || inside.len() + 2 == text.len());
        insides.find(|inside| is_name(inside.trim())).map(|inside| format!("{open}{inside}{close}"))
    });
    let bare = || {
        let name = text.rsplit_once('$')?.1;
        (is_name(name) && !name.contains(|c: char| c.is_ascii_lowercase())).then(|| format!("${name}"))
    };
    enclosed.or_else(bare).map_or(Ok(()), |variable| {
        Err(format!(
            "{} looks like a variable that was not expanded: check its name and its quotes",
            super::text::brief(&variable, 64)
        ))
    })
}

/// Whether the API server takes this as an object's name (an RFC 1123 subdomain).
pub fn is_object_name(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_word)
}

/// Whether the API server takes this as a namespace's name (an RFC 1123 label).
pub fn is_namespace_name(text: &str) -> bool {
    text.len() <= 63 && is_dns_word(text)
}

fn is_dns_word(word: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !word.is_empty() && !word.starts_with('-') && !word.ends_with('-') && word.bytes().all(allowed)
}

/// Whether a pool could have an item of this name, and if not, what to write.
pub fn check_item_name(name: &str) -> Result<(), String> {
    let advice =
        format!("write 1 to {MAX_ITEM_NAME_BYTES} bytes of text, with no control character and no space at either end");
    match name.len() {
        0 => Err(format!("the item's name is empty, as from an unset variable: {advice}")),
        1..=MAX_ITEM_NAME_BYTES if name.trim() == name && !name.contains(char::is_control) => Ok(()),
        _ => Err(format!("no item can be called \"{}\": {advice}", super::text::brief(name, 64))),
    }
}
