//! The commands that would free a lock, ready to paste.

use super::{global::Global, width::Width};
use crate::{
    api::{Claim, Entry, Lock, reason, text::printable},
    client::Inspection,
};

/// One way out.
pub struct Remedy {
    /// What it does.
    pub effect: String,
    pub command: String,
}

/// Each effect, with its command on a line of its own.
pub fn render(remedies: &[Remedy], width: Width) -> String {
    let render = |Remedy { effect, command }: &Remedy| {
        format!("{}\n  {}", width.wrap("", &format!("{}:", printable(effect))), printable(command))
    };
    remedies.iter().map(render).collect::<Vec<_>>().join("\n")
}

/// The lock as an argument: its text, or its object's name where the text would not survive a terminal or a parser.
pub fn argument<'a>(text: &'a str, object: &'a str) -> &'a str {
    if text.starts_with('-') || printable(text) != text { object } else { text }
}

/// Frees a claim whose holder is known to have stopped.
pub fn free_claim(global: &Global, claim: &Claim) -> String {
    let object = claim.lock_name();
    let lock = argument(&claim.spec.lock, &object);
    let words = ["dlock", "break", lock, "--claim", &claim.meta.name, "--now", "--reason", "recovered"];
    global.command_line(&words, claim.lock_namespace())
}

/// Releases the hold of `spec.holder`.
pub fn clear_holder(global: &Global, lock: &Lock) -> String {
    let words = ["kubectl", "patch", "dlock", &lock.meta.name, "--type", "merge", "-p", r#"{"spec":{"holder":null}}"#];
    global.command_line(&words, &lock.meta.namespace)
}

/// Ends the hold of a Pod that no kubelet will ever report as ended.
pub fn force_delete(global: &Global, namespace: &str, pod: &str) -> String {
    global.command_line(&["kubectl", "delete", "pod", pod, "--force", "--grace-period=0", "--wait=false"], namespace)
}

/// What would free this lock, the gentlest first.
pub fn for_lock(global: &Global, inspection: &Inspection) -> Vec<Remedy> {
    let lock = &inspection.lock;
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
        suggest(effect, &["kubectl", "patch", "dlock", &lock.meta.name, "--type", "merge", "-p", &patch]);
    }

    remedies.extend(for_holders(global, lock));
    remedies
}

fn for_holders(global: &Global, lock: &Lock) -> Vec<Remedy> {
    let entries = &lock.status.holders;
    let breaking = |effect: &str, entry: Option<&Entry>, flag: Option<&str>, why: &str| {
        let pick = entry.filter(|_| entries.len() > 1).map(|entry| ["--claim", &entry.claim]);
        let words = ["dlock", "break", argument(lock.name(), &lock.meta.name)].into_iter();
        let words: Vec<_> = words.chain(pick.into_iter().flatten()).chain(flag).chain(["--reason", why]).collect();
        Remedy { effect: effect.to_owned(), command: global.command_line(&words, &lock.meta.namespace) }
    };
    let live = || entries.iter().filter(|entry| entry.ended.is_none());
    if let Some(entry) = entries.iter().find(|entry| entry.ended.as_ref().is_some_and(|end| end.awaiting_recovery)) {
        let effect = format!("Once you have checked what {} left behind, free it", entry.holder);
        return vec![breaking(&effect, Some(entry), None, "recovered")];
    }
    if let Some(entry) = live().find(|entry| entry.not_started.is_some()) {
        return vec![breaking("Delete the Pod that has not started", Some(entry), Some("--delete-pod"), "not started")];
    }
    let by_spec = live().find(|entry| lock.is_spec_holder(entry)).map(|entry| Remedy {
        effect: format!(
            "{} holds it through spec.holder, so no process would hear of a break. To release it",
            entry.holder
        ),
        command: clear_holder(global, lock),
    });
    let gently = if live().any(|entry| entry.pod.is_some()) {
        Some(breaking("Delete the holding Pods, and wait until they have ended", None, Some("--delete-pod"), "stuck"))
    } else {
        let can_be_asked = live().any(|entry| entry.revoked.is_none() && !lock.is_spec_holder(entry));
        can_be_asked.then(|| breaking("Ask the holders to stop, and wait until that is safe", None, None, "stuck"))
    };
    let lost_node = live().filter(|entry| entry.revoked.is_some()).find_map(|entry| {
        let pod = &entry.pod.as_ref()?.name;
        let effect = format!("If the node of {pod} is lost, and you are sure that it is off");
        Some(Remedy { effect, command: force_delete(global, &entry.namespace, pod) })
    });
    let effect =
        if live().next().is_some() { "Free it at once, even if a holder still works" } else { "End the rest early" };
    let at_once = entries.first().map(|_| breaking(effect, None, Some("--now"), "stuck"));
    [by_spec, gently, lost_node, at_once].into_iter().flatten().collect()
}
