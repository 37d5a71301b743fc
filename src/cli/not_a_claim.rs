//! What to say when a command that takes a claim's name was given a lock's.

use super::{args::without_kind, global::Global, output::count, remedy};
use crate::client::Inspection;

/// The lock of that name, if there is one and it can be read.
pub async fn lock_named(text: &str, global: &Global) -> Option<Inspection> {
    global.client_at_lock().await.ok()?.inspect_stored(without_kind(text.trim())).await.ok()?
}

/// Names the claim that holds the lock. `verb` and `flags` make the command that was meant.
pub fn explain(inspection: &Inspection, global: &Global, verb: &str, flags: &[&str]) -> String {
    let (lock, name) = (&inspection.lock, inspection.name());
    let status =
        global.command_line(&["dlock", "status", remedy::argument(name, &lock.meta.name)], &lock.meta.namespace);
    let live: Vec<_> = lock.status.holders.iter().filter(|entry| entry.ended.is_none()).collect();
    let advice = match live[..] {
        [] if lock.status.holders.is_empty() => "Nobody holds it".to_owned(),
        [] => format!("Its last hold has ended, but the permit is not free yet. See: {status}"),
        [entry] => {
            let held = format!("{} holds it with the claim {}", entry.holder, entry.claim);
            match &entry.pod {
                _ if let Some(job) = &entry.job => format!("{held} until the Job {} ends. See: {status}", job.name),
                Some(pod) => format!("{held} until the Pod {} ends. See: {status}", pod.name),
                None if lock.is_spec_holder(entry) => {
                    format!("{held}, through spec.holder. To release that: {}", remedy::clear_holder(global, lock))
                }
                None => {
                    let words = [&["dlock", verb, &entry.claim], flags].concat();
                    format!("{held}. If that hold is yours: {}", global.command_line(&words, &entry.namespace))
                }
            }
        }
        [first, ..] => {
            format!(
                "{} hold it, of which the oldest is {}. To find yours: {status}",
                count(live.len(), "claim"),
                first.claim
            )
        }
    };
    format!("{name} is a lock, and `dlock {verb}` takes a claim. {advice}")
}
