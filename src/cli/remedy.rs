//! The commands that would free a lock, ready to paste.

use super::global::Global;
use crate::{
    api::{Claim, Entry, reason, text::printable},
    client::Inspection,
};

/// One way out.
pub struct Remedy {
    /// What it does.
    pub effect: String,
    pub command: String,
}

/// The lock as an argument: its text, or its object's name where the text would not survive a terminal or a parser.
fn argument<'a>(text: &'a str, object: &'a str) -> &'a str {
    if text.starts_with('-') || printable(text) != text { object } else { text }
}

/// Frees a claim whose holder is known to have stopped.
pub fn free_claim(global: &Global, claim: &Claim) -> String {
    let object = claim.lock_name();
    let lock = argument(&claim.spec.lock, &object);
    let words = ["dlock", "break", lock, "--claim", &claim.meta.name, "--now", "--reason", "recovered"];
    global.command_line(&words, claim.lock_namespace())
}

/// What would free this lock, the gentlest first.
pub fn for_lock(global: &Global, inspection: &Inspection) -> Vec<Remedy> {
    let lock = &inspection.lock;
    let entries = &lock.status.holders;
    let mut remedies = Vec::new();
    let mut suggest = |effect: &str, words: &[&str]| {
        remedies.push(Remedy { effect: effect.to_owned(), command: global.command_line(words, &lock.meta.namespace) });
    };
    let largest = inspection.queue.iter().filter(|claim| claim.status.reason() == reason::EXCEEDS_PERMITS);
    let needed = largest.map(|claim| claim.spec.permits).max().or((lock.spec.permits == 0).then_some(1));
    if let Some(permits) = needed {
        let patch = format!(r#"{{"spec":{{"permits":{permits}}}}}"#);
        let effect =
            if lock.spec.permits == 0 { "Open the lock" } else { "Give it the permits that a waiter asks for" };
        suggest(effect, &["kubectl", "patch", "dlock", &lock.meta.name, "--type=merge", "-p", &patch]);
    }

    let name = argument(inspection.name(), &lock.meta.name);
    let mut breaking = |effect: &str, entry: Option<&Entry>, flag: Option<&str>, why: &str| {
        let pick = entry.filter(|_| entries.len() > 1).map(|entry| ["--claim", &entry.claim]);
        let words = ["dlock", "break", name].into_iter().chain(pick.into_iter().flatten()).chain(flag);
        suggest(effect, &words.chain(["--reason", why]).collect::<Vec<_>>());
    };
    let unrecovered = entries.iter().find(|entry| entry.ended.as_ref().is_some_and(|end| end.awaiting_recovery));
    let not_started = entries.iter().find(|entry| entry.not_started.is_some() && entry.ended.is_none());
    let live: Vec<_> = entries.iter().filter(|entry| entry.ended.is_none()).collect();
    if let Some(entry) = unrecovered {
        breaking(
            &format!("Once you have checked what {} left behind, free it", entry.holder),
            Some(entry),
            None,
            "recovered",
        );
    } else if let Some(entry) = not_started {
        breaking("Delete the Pod that has not started", Some(entry), Some("--delete-pod"), "not started");
    } else if !entries.is_empty() {
        if live.iter().any(|entry| entry.pod.is_some()) {
            breaking("Delete the holding Pods, and wait until they have ended", None, Some("--delete-pod"), "stuck");
        } else if live.iter().any(|entry| entry.revoked.is_none()) {
            breaking("Ask the holders to stop, and wait until that is safe", None, None, "stuck");
        }
        let effect =
            if live.is_empty() { "End the rest early" } else { "Free it at once, even if a holder still works" };
        breaking(effect, None, Some("--now"), "stuck");
    }
    remedies
}
