//! One line for each lock.

use super::{
    facts::{phase, taken},
    lookout::View,
    stuck,
};
use crate::{
    api::text::brief,
    cli::{
        output::since,
        table::{cell_if, table},
        width::Width,
    },
};

const NOTE_BYTES: usize = 60;

fn why(view: &View) -> Option<&str> {
    stuck::why(view).or(view.reason())
}

pub fn render(locks: &[View], with_namespace: bool, width: Width) -> String {
    let rows = locks.iter().map(|view| {
        let inspection = &view.inspection;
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
            taken(&inspection.lock),
            why(view).unwrap_or_default().to_owned(),
            brief(note.unwrap_or_default(), NOTE_BYTES),
        ]
    });
    let mut text =
        table(["NAMESPACE", "LOCK", "PHASE", "HOLDER", "HELD-FOR", "WAITING", "TAKEN", "WHY", "NOTE"], rows, width);
    if locks.iter().any(|view| why(view).is_some()) {
        let more = width.wrap("", "`dlock status LOCK` explains why, and gives the command that would free it.");
        text = format!("{text}\n\n{more}");
    }
    text
}
