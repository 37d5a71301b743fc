//! All about one lock.

use jiff::Timestamp;

use super::{
    facts::{obstacle, phase, pod_names, state, taken},
    lookout::View,
};
use crate::{
    api::{Claim, DoneKey, Fault, Item, Lock, Mode, Recovery, reason, text::printable},
    cli::{
        global::Global,
        output::{between, count, since},
        remedy,
        table::{cell_if, table},
        width::Width,
    },
    client::{Holding, Inspection, Presence},
};

/// A longer queue is cut. `-o json` has all of it.
const WAITERS_SHOWN: usize = 50;
const DONE_KEYS_SHOWN: usize = 3;

pub fn render(view @ View { inspection, operator, .. }: &View, global: &Global, width: Width) -> String {
    let remedies = remedy::render(&remedy::for_lock(global, inspection), width);
    let is_stale = matches!(operator, Presence::Absent { .. });
    let caveat = cell_if(is_stale && !remedies.is_empty(), "These work only while an operator runs.\n");
    let sections = [
        summary(view, width),
        items(&inspection.lock, width),
        holders(inspection, is_stale, width),
        queue(inspection, width),
        history(&inspection.lock, width),
        done(&inspection.lock, width),
        caveat + &remedies,
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn summary(view @ View { inspection, .. }: &View, width: Width) -> String {
    let Inspection { lock, queue, .. } = inspection;
    let alias = cell_if(inspection.name() != lock.meta.name, format!(" (object {})", lock.meta.name));
    let waiting = cell_if(!queue.is_empty(), format!(", {} waiting", queue.len()));
    let mut lines = vec![
        ("Lock", format!("{} in namespace {}{alias}", inspection.name(), lock.meta.namespace)),
        ("Phase", format!("{}{waiting}", phase(inspection))),
        ("Taken", taken(lock)),
        ("Policy", policy(lock)),
        ("Problem", operator_problem(view)),
    ];
    if let Some(ready) = obstacle(lock) {
        lines.push((if lock.status.needing_person().is_some() { "Problem" } else { "Why" }, ready.message.clone()));
    }
    // No operator may have seen them yet, and the condition names only the first few.
    let told = obstacle(lock).map_or("", |ready| &ready.message);
    for freeze in lock.spec.all_freezes() {
        match lock.freezes().any(|standing| standing == freeze) {
            true if told.contains(&freeze.describe()) => {}
            true => lines.push(("Why", format!("Frozen {}.", freeze.describe()))),
            false => lines.push(("Earlier", format!("Frozen {}. That time has passed.", freeze.describe()))),
        }
    }
    if lock.meta.deleting && lock.freezes().next().is_some() {
        lines.push(("Deleted", "It stays until the freeze ends, and then goes with its policy.".to_owned()));
    }
    if let Some(stranger) = &lock.status.external_holder {
        let way_out = "The key is freed only when its owner releases it or it expires.";
        lines.push(("External", format!("{stranger} has the backend key. {way_out}")));
    }
    if let Some(Fault::Spec(cause) | Fault::Status(cause)) = &lock.fault {
        lines.push(("Problem", format!("The stored lock cannot be read: {cause}")));
    }
    let lines = lines.into_iter().filter(|(_, text)| !text.is_empty());
    lines
        .map(|(label, text)| width.wrap_message(&format!("{:<10}", format!("{label}:")), &printable(&text)))
        .collect::<Vec<_>>()
        .join("\n")
}

fn operator_problem(view @ View { inspection, operator, unanswered }: &View) -> String {
    let (reason, why) = (view.reason().unwrap_or_default(), operator.explain(&inspection.lock.meta.namespace));
    match operator {
        Presence::Absent { .. } => {
            format!("Nothing is granted or ended, and all this may be out of date ({reason}), since {why}")
        }
        _ => cell_if(
            *unanswered > 0,
            format!("{} without an answer ({reason}), since {why}", count(*unanswered, "claim")),
        ),
    }
}

/// What differs from a plain mutex.
fn policy(Lock { spec, .. }: &Lock) -> String {
    let parts = [
        spec.items.as_ref().map(|items| format!("a pool of {}", count(items.len(), "item"))),
        (spec.permits != 1).then(|| count(spec.permits as usize, "permit")),
        spec.max_hold.as_ref().map(|limit| format!("maxHold {limit}")),
        (spec.recovery == Recovery::Manual).then(|| "Manual recovery".to_owned()),
        (!spec.recovery_delay.get().is_zero()).then(|| format!("recoveryDelay {}", spec.recovery_delay)),
        spec.backend.as_ref().map(|backend| format!("backend {}", backend.name)),
        (!spec.allowed_namespaces.is_empty()).then(|| format!("open to {}", spec.allowed_namespaces.join(" "))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn items(lock: &Lock, width: Width) -> String {
    let row = |item: &Item| {
        let entry = lock.status.in_the_way_of(Some(&item.name)).next();
        let state = match (item.why_disabled(), entry) {
            (Some(why), _) => format!("disabled: {why}"),
            (None, Some(entry)) if entry.item.is_none() => "kept by a hold with no item".to_owned(),
            (None, Some(entry)) if entry.ended.is_some() => state(entry),
            (None, Some(_)) => "held".to_owned(),
            (None, None) => "free".to_owned(),
        };
        let data: Vec<_> = item.data.iter().flatten().map(|(key, value)| format!("{key}={value}")).collect();
        [item.name.clone(), entry.map(|entry| entry.holder.clone()).unwrap_or_default(), state, data.join(" ")]
    };
    let items = lock.spec.items.as_deref().unwrap_or_default();
    cell_if(!items.is_empty(), table(["ITEM", "HOLDER", "STATE", "DATA"], items.iter().map(row), width))
}

fn holders(Inspection { lock, holders, .. }: &Inspection, is_stale: bool, width: Width) -> String {
    let rows = holders.iter().map(|Holding { entry, claim }| {
        let claim = claim.as_ref();
        let abandoned = claim.and_then(|claim| claim.spec.abandon.as_ref()).map(|why| format!(" (abandoned: {why})"));
        let revoked = claim.and_then(|claim| claim.spec.revoke.as_ref()).map(|why| format!(" ({why})"));
        let revoked = revoked.or_else(|| Some(format!(" (by {})", entry.revocation.as_ref()?.by.as_ref()?)));
        let state = match claim {
            _ if is_stale && entry.ended.is_none() => "unknown".to_owned(),
            Some(claim) if claim.awaits_acknowledgement() => "not acknowledged yet".to_owned(),
            _ => state(entry),
        };
        [
            claim.map_or(entry.holder.as_str(), Claim::holder).to_owned(),
            between(entry.acquired_at, entry.ended.as_ref().map_or_else(Timestamp::now, |end| end.at)),
            format!("{state}{}", abandoned.or(revoked).unwrap_or_default()),
            entry.item.clone().unwrap_or_else(|| share(entry.mode, entry.permits)),
            cell_if(lock.spec.permits > 1, entry.slot),
            pod_names(entry),
            claim.filter(|claim| entry.ended.is_none() && claim.spec.pod.is_none()).map(ttl).unwrap_or_default(),
            entry.token.to_string(),
            remedy::claim_argument(&lock.meta.namespace, &entry.namespace, &entry.claim),
            claim.and_then(|claim| claim.spec.once.clone()).unwrap_or_default(),
            claim.map(group).unwrap_or_default(),
            claim.and_then(|claim| claim.spec.note.clone()).unwrap_or_default(),
        ]
    });
    let headings =
        ["HOLDER", "HELD-FOR", "STATE", "TAKES", "SLOT", "POD", "TTL", "TOKEN", "CLAIM", "ONCE", "GROUP", "NOTE"];
    cell_if(!holders.is_empty(), table(headings, rows, width))
}

fn ttl(claim: &Claim) -> String {
    let left = claim.status.deadline.map(|deadline| format!(" ({} left)", between(Timestamp::now(), deadline.at)));
    claim.status.ttl.as_ref().map(|ttl| format!("{ttl}{}", left.unwrap_or_default())).unwrap_or_default()
}

fn share(mode: Mode, permits: u32) -> String {
    match mode {
        Mode::Shared => "Shared".to_owned(),
        Mode::Exclusive => cell_if(permits > 1, count(permits as usize, "permit")),
    }
}

fn group(Claim { spec, .. }: &Claim) -> String {
    spec.supersede.iter().cloned().chain(spec.sequence.map(|number| format!(" #{number}"))).collect()
}

fn queue(Inspection { lock, queue, .. }: &Inspection, width: Width) -> String {
    let rows = queue.iter().take(WAITERS_SHOWN).enumerate().map(|(ahead, claim)| {
        let why = match claim.status.reason() {
            "" => "not seen by an operator",
            reason::QUEUED => "",
            reason::LOCK_UNAVAILABLE => claim.status.message(),
            other => other,
        };
        // A Job's claim names only the first Pod that asked, which may be gone.
        let pod = claim.spec.pod.as_ref().filter(|_| claim.spec.job.is_none());
        [
            (ahead + 1).to_string(),
            claim.holder().to_owned(),
            since(claim.meta.created),
            claim.spec.item.clone().unwrap_or_else(|| share(claim.spec.mode, claim.spec.permits)),
            cell_if(claim.spec.priority != 0, claim.spec.priority),
            why.to_owned(),
            pod.map(|pod| pod.name.clone()).unwrap_or_default(),
            remedy::claim_argument(&lock.meta.namespace, &claim.meta.namespace, &claim.meta.name),
            claim.spec.once.clone().unwrap_or_default(),
            group(claim),
            claim.spec.note.clone().unwrap_or_default(),
        ]
    });
    let headings = ["#", "WAITER", "WAITED", "WANTS", "PRIORITY", "WHY", "POD", "CLAIM", "ONCE", "GROUP", "NOTE"];
    let cut = queue.len().saturating_sub(WAITERS_SHOWN);
    let hidden =
        if lock.spec.allowed_namespaces.is_empty() { 0 } else { lock.status.waiting.saturating_sub(queue.len()) };
    let parts = [
        cell_if(!queue.is_empty(), table(headings, rows, width)),
        cell_if(cut > 0, format!("... and {cut} more, which -o json lists")),
        cell_if(hidden > 0, format!("{} in namespaces that you cannot read", count(hidden, "waiter"))),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

fn history(lock: &Lock, width: Width) -> String {
    let rows = lock.status.history.iter().map(|hold| {
        let (length, ended) = (between(hold.acquired_at, hold.ended_at), format!("{} ago", since(hold.ended_at)));
        [hold.holder.clone(), length, ended, format!("{:?}", hold.outcome), hold.token.to_string()]
    });
    cell_if(!lock.status.history.is_empty(), table(["RECENT HOLDER", "HELD-FOR", "ENDED", "HOW", "TOKEN"], rows, width))
}

fn done(lock: &Lock, width: Width) -> String {
    let (done, now): (Vec<_>, _) = (lock.done_keys().collect(), Timestamp::now());
    let lapse = |until: Timestamp| match until > now {
        true => format!("in {}", between(now, until)),
        false => format!("{} ago", since(until)),
    };
    let row = |it: &&DoneKey| {
        [it.key.clone(), it.holder.clone(), format!("{} ago", since(it.at)), it.until.map(lapse).unwrap_or_default()]
    };
    let newest = table(["DONE KEY", "BY", "WHEN", "LAPSES"], done.iter().take(DONE_KEYS_SHOWN).map(row), width);
    let cut = done.len().saturating_sub(DONE_KEYS_SHOWN);
    let more = format!("\n... and {cut} more, which -o json lists. Older keys are remembered too.");
    cell_if(!done.is_empty(), newest) + &cell_if(cut > 0, more)
}
