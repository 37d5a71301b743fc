//! Tables in the style of kubectl's.

use comfy_table::{Table, presets::NOTHING};

use crate::api::text::printable;

/// The rows under their headings, without the columns that are empty throughout. No cell can steer a terminal.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let used: Vec<_> = (0..N).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(used.iter().map(|&column| headings[column]));
    table.add_rows(rows.iter().map(|row| used.iter().map(|&column| printable(&row[column]))));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

/// A cell that is empty unless it is `wanted`.
pub fn cell_if(wanted: bool, value: impl ToString) -> String {
    if wanted { value.to_string() } else { String::new() }
}
