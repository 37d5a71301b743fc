//! Parsers of the arguments that several commands take.

use crate::api::{MAX_NOTE_CHARS, names};

pub fn lock_name(text: &str) -> Result<String, names::BadLockName> {
    names::check_lock_name(text).map(|()| text.to_owned())
}

/// A claim's name, also as `kubectl -o name` prints it.
pub fn claim_name(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let name = ["lockclaim.dlock.dev/", "lockclaim/", "lc/"].iter().find_map(|kind| text.strip_prefix(kind));
    Some(name.unwrap_or(text).to_owned())
        .filter(|name| names::is_object_name(name))
        .ok_or("a claim's name has 1 to 253 lower-case letters, digits, inner hyphens and dots")
}

pub fn namespace(text: &str) -> Result<String, &'static str> {
    names::is_namespace_name(text)
        .then(|| text.to_owned())
        .ok_or("a namespace has 1 to 63 lower-case letters, digits and inner hyphens")
}

pub fn reason(text: &str) -> Result<String, String> {
    if text.trim().is_empty() {
        return Err("write a few words for whoever finds the lock".to_owned());
    }
    at_most::<MAX_NOTE_CHARS>(text)
}

/// Text of at most `CHARS` characters.
pub fn at_most<const CHARS: usize>(text: &str) -> Result<String, String> {
    match text.chars().count() {
        length if length > CHARS => Err(format!("it has {length} characters: shorten it to at most {CHARS}")),
        _ => Ok(text.to_owned()),
    }
}
