//! One line for each lock.

use super::{
    facts::{phase, reason},
    table::{cell_if, table},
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
            reason(inspection).unwrap_or_default().to_owned(),
            brief(note.unwrap_or_default(), NOTE_BYTES),
        ]
    });
    let mut text = table(["NAMESPACE", "LOCK", "PHASE", "HOLDER", "HELD-FOR", "WAITING", "WHY", "NOTE"], rows);
    if locks.iter().any(|inspection| reason(inspection).is_some()) {
        text.push_str("\n\n`dlock status LOCK` explains why, and gives the command that would free the lock.");
    }
    text
}
