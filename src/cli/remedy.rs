//! The commands that would free a lock, ready to paste.

use super::{global::Global, output, width::Width};
use crate::{
    api::{Claim, Entry, Lock, ObjectRef, reason, text::printable},
    client::{Holding, Inspection},
};

/// The most Pods that get a command of their own.
const PODS_ADVISED: usize = 3;
const RECOVERED: [&str; 3] = ["--now", "--reason", "recovered"];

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
    let (object, token) = (claim.lock_name(), claim.status.token.unwrap_or_default());
    let name = claim_argument(claim.lock_namespace(), &claim.meta.namespace, &claim.meta.name);
    break_line(global, (argument(&claim.spec.lock, &object), claim.lock_namespace()), (Some(name), token), &RECOVERED)
}

/// The same for an entry, whose claim may be lost.
pub fn free_entry(global: &Global, lock: &Lock, entry: &Entry) -> String {
    break_shown(global, lock, Some(entry), &RECOVERED)
}

/// A claim as `status` shows it and `break` takes it.
pub fn claim_argument(lock_namespace: &str, namespace: &str, name: &str) -> String {
    if namespace == lock_namespace { name.to_owned() } else { format!("{namespace}/{name}") }
}

/// Breaks this hold or all that the lock has now, and none that begins before the command is pasted.
fn break_shown(global: &Global, lock: &Lock, entry: Option<&Entry>, flags: &[&str]) -> String {
    let entries = &lock.status.holders;
    let token = entry.map_or_else(|| entries.iter().map(|it| it.token).max().unwrap_or_default(), |it| it.token);
    let name =
        entry.filter(|_| entries.len() > 1).map(|it| claim_argument(&lock.meta.namespace, &it.namespace, &it.claim));
    break_line(global, (argument(lock.name(), &lock.meta.name), &lock.meta.namespace), (name, token), flags)
}

fn break_line(
    global: &Global,
    (lock, namespace): (&str, &str),
    (claim, token): (Option<String>, u64),
    flags: &[&str],
) -> String {
    let (claim, token) = (claim.iter().flat_map(|name| ["--claim", name]).collect::<Vec<_>>(), token.to_string());
    global.command_line(&[&["dlock", "break", lock], &claim[..], &["--up-to-token", &token], flags].concat(), namespace)
}

/// Releases the hold of `spec.holder`, unless another has taken it since.
pub fn clear_holder(global: &Global, lock: &Lock) -> String {
    let holder = output::json(&lock.spec.holder);
    let patch =
        format!(r#"[{{"op":"test","path":"/spec/holder","value":{holder}}},{{"op":"remove","path":"/spec/holder"}}]"#);
    global.command_line(
        &["kubectl", "patch", "dlock", &lock.meta.name, "--type", "json", "-p", &patch],
        &lock.meta.namespace,
    )
}

/// Ends the hold of a Pod that no kubelet will ever report as ended.
pub fn force_delete(global: &Global, namespace: &str, pod: &str) -> String {
    global.command_line(&["kubectl", "delete", "pod", pod, "--force", "--grace-period=0", "--wait=false"], namespace)
}

/// Has Kubernetes stop a Job's Pods, after which its hold ends.
pub fn suspend(global: &Global, namespace: &str, job: &str) -> String {
    let words = ["kubectl", "patch", "job", job, "--type", "merge", "-p", r#"{"spec":{"suspend":true}}"#];
    global.command_line(&words, namespace)
}

/// The Pods that must end before the hold can, by name.
pub fn pods(entry: &Entry) -> Vec<ObjectRef> {
    let of_job = entry.job.iter().flat_map(|job| &job.pods).map(|(uid, pod)| ObjectRef::new(&pod.name, uid));
    let mut pods: Vec<_> = of_job.chain(entry.pod.clone()).collect();
    pods.sort();
    pods
}

/// Whether the hold of a Pod or a Job has outlived its claim, where a revocation would be written.
pub fn cannot_be_revoked(lock: &Lock, Holding { entry, claim }: &Holding) -> bool {
    // A claim in another namespace may only be hidden from the caller.
    let is_gone = claim.is_none() && entry.namespace == lock.meta.namespace;
    is_gone && entry.revoked.is_none() && !lock.revoked.contains(&entry.uid) && !entry.lives_by_ttl()
}

/// What would free this lock, the gentlest first.
pub fn for_lock(global: &Global, inspection: &Inspection) -> Vec<Remedy> {
    let lock = &inspection.lock;
    let mut remedies = Vec::new();
    let mut suggest = |effect: &str, words: &[&str]| {
        remedies.push(Remedy { effect: effect.to_owned(), command: global.command_line(words, &lock.meta.namespace) });
    };
    for freeze in lock.freezes() {
        let effect = match lock.freezes().count() {
            1 if lock.meta.deleting => "End the freeze, and let the deletion go on",
            1 => "End the freeze",
            _ => "End one of the freezes",
        };
        // A reason that a terminal cannot show cannot be pasted either.
        let reason = ["--reason", &freeze.reason].into_iter().filter(|_| printable(&freeze.reason) == freeze.reason);
        suggest(
            effect,
            &["dlock", "unfreeze", argument(lock.name(), &lock.meta.name)]
                .into_iter()
                .chain(reason)
                .collect::<Vec<_>>(),
        );
    }
    let largest = inspection.queue.iter().filter(|claim| claim.status.reason() == reason::EXCEEDS_PERMITS);
    let needed = largest.map(|claim| claim.spec.permits).max().or((lock.spec.permits == 0).then_some(1));
    if let Some(permits) = needed {
        let patch = format!(r#"{{"spec":{{"permits":{permits}}}}}"#);
        let effect =
            if lock.spec.permits == 0 { "Open the lock" } else { "Give the lock as many permits as a waiter asks for" };
        suggest(effect, &["kubectl", "patch", "dlock", &lock.meta.name, "--type", "merge", "-p", &patch]);
    }

    remedies.extend(for_holders(global, inspection));
    remedies
}

fn for_holders(global: &Global, Inspection { lock, holders, queue, .. }: &Inspection) -> Vec<Remedy> {
    let entries = &lock.status.holders;
    // The holders of a pool's other items are in nobody's way.
    let wanted = queue.first().and_then(|claim| claim.spec.item.as_deref());
    let of_pool = lock.status.in_the_way_of(wanted).next().filter(|entry| entry.item.is_some());
    let breaking = |effect: &str, entry: Option<&Entry>, flag: Option<&str>, why: &str| {
        let flags: Vec<_> = flag.into_iter().chain(["--reason", why]).collect();
        Remedy { effect: effect.to_owned(), command: break_shown(global, lock, entry.or(of_pool), &flags) }
    };
    let live = || entries.iter().filter(|entry| entry.ended.is_none());
    if let Some(entry) = entries.iter().find(|entry| entry.ended.as_ref().is_some_and(|end| end.awaiting_recovery)) {
        let effect = format!("Once you have checked what {} left behind, free it", entry.holder);
        return vec![breaking(&effect, Some(entry), entry.has_lost_claim().then_some("--now"), "recovered")];
    }
    let suspending = |entry: &Entry| {
        let job = &entry.job.as_ref()?.name;
        let effect = format!("Suspend the Job {job}, which stops its Pods and then ends its hold");
        Some(Remedy { effect, command: suspend(global, &entry.namespace, job) })
    };
    if let Some(entry) = live().find(|entry| entry.not_started.is_some()) {
        // A Job would replace its Pod with one that cannot start either.
        let deleting =
            || breaking("Delete the Pod that has not started", Some(entry), Some("--delete-pod"), "not started");
        return vec![suspending(entry).unwrap_or_else(deleting)];
    }
    let by_spec = live().find(|entry| lock.is_spec_holder(entry)).map(|entry| Remedy {
        effect: format!(
            "{} holds it through spec.holder, so no process would hear of a break. To release it",
            entry.holder
        ),
        command: clear_holder(global, lock),
    });
    let within_reach = || {
        let holders = holders.iter().filter(|it| it.entry.job.is_none() || !cannot_be_revoked(lock, it));
        holders.map(|holding| &holding.entry).filter(|entry| entry.ended.is_none())
    };
    let to_be_asked = || within_reach().filter(|entry| entry.revoked.is_none() && !lock.is_spec_holder(entry));
    let has_pods = within_reach().any(|entry| !pods(entry).is_empty());
    let whom = of_pool.and_then(|entry| Some(format!("the holder of {}", entry.item.as_ref()?)));
    let ask = format!("Ask {} to stop, and wait until that is safe", whom.as_deref().unwrap_or("the holders"));
    let asking = match to_be_asked().find_map(|entry| Some((entry, &entry.job.as_ref()?.name))) {
        Some((entry, job)) => {
            let effect = format!("Take it from the Job {job} once its present Pods have ended, so that new Pods queue");
            Some(breaking(&effect, Some(entry), None, "stuck"))
        }
        None => (!has_pods && to_be_asked().next().is_some()).then(|| breaking(&ask, None, None, "stuck")),
    };
    let deleting = has_pods.then(|| {
        breaking("Delete the holding Pods, and wait until they have ended", None, Some("--delete-pod"), "stuck")
    });
    let lost_nodes = live().find(|entry| entry.revoked.is_some() && !pods(entry).is_empty());
    let lost_nodes = lost_nodes.map(|entry| for_lost_nodes(global, entry)).unwrap_or_default();
    let effect = if live().next().is_some() {
        "Free it at once, even if a holder still works"
    } else {
        "End the wait for minHold or recovery now"
    };
    let at_once = entries.first().map(|_| breaking(effect, None, Some("--now"), "stuck"));
    let safe = [by_spec, asking, live().find_map(suspending), deleting];
    safe.into_iter().flatten().chain(lost_nodes).chain(at_once).collect()
}

/// One command for each Pod, since force is safe only for those whose node is off.
fn for_lost_nodes(global: &Global, entry: &Entry) -> Vec<Remedy> {
    let remedy = |pod: &ObjectRef| Remedy {
        effect: format!("If the node of {} is lost, and you are sure that it is off", pod.name),
        command: force_delete(global, &entry.namespace, &pod.name),
    };
    pods(entry).iter().take(PODS_ADVISED).map(remedy).collect()
}
