//! One line for each lock.

use super::{
    detail::{obstacle, phase},
    table::{cell_if, table},
    unseen,
};
use crate::{api::text::brief, cli::output::since, client::Inspection};

const NOTE_BYTES: usize = 60;

pub fn render(locks: &[Inspection], with_namespace: bool) -> String {
    let rows = locks.iter().map(|inspection| {
        let status = &inspection.lock.status;
        let oldest = inspection.holders.iter().find(|holding| holding.entry.ended.is_none());
        let note = oldest.and_then(|holding| holding.claim.as_ref()?.spec.note.as_deref());
        [
            cell_if(with_namespace, &inspection.lock.meta.namespace),
            inspection.name().to_owned(),
            phase(inspection).to_owned(),
            status.holder.clone().or_else(|| status.external_holder.clone()).unwrap_or_default(),
            oldest.map(|holding| since(holding.entry.acquired_at)).unwrap_or_default(),
            inspection.queue.len().to_string(),
            problem(inspection).to_owned(),
            brief(note.unwrap_or_default(), NOTE_BYTES),
        ]
    });
    let mut text = table(["NAMESPACE", "LOCK", "PHASE", "HOLDER", "HELD-FOR", "WAITING", "WHY", "NOTE"], rows);
    if locks.iter().any(|inspection| !problem(inspection).is_empty()) {
        text.push_str("\n\n`dlock status LOCK` explains why, and gives the command that would free the lock.");
    }
    text
}

fn problem(inspection: &Inspection) -> &str {
    match obstacle(&inspection.lock) {
        _ if unseen(inspection) > 0 => "NoOperator",
        _ if inspection.lock.fault.is_some() => "Invalid",
        ready => ready.map_or("", |ready| &ready.reason),
    }
}
