//! Other programs' words on their way into an error.

use std::{error::Error, iter::successors};

/// Errors are stored in objects, so this counts bytes as the API server's JSON does.
const BRIEF_BYTES: usize = 100;

/// The words of the innermost error.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

/// The start of the text, with an escape for each character that could steer a terminal.
pub fn brief(text: &str) -> String {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let escape = |c: char| if steers(c) { c.escape_default().collect() } else { vec![c] };
    let (mut shown, mut used) = (String::new(), 0);
    for c in text.chars().flat_map(escape) {
        used += match c {
            '<' | '>' | '&' => 6,
            '"' | '\\' => 2,
            _ => c.len_utf8(),
        };
        if used > BRIEF_BYTES {
            return shown + "…";
        }
        shown.push(c);
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_is_escaped_and_cut() {
        assert_eq!(brief("invalid_grant\u{1b}[2J\u{202e}"), r"invalid_grant\u{1b}[2J\u{202e}");
        assert_eq!(brief(&"a".repeat(100)), "a".repeat(100));
        assert_eq!(brief(&"<".repeat(17)), "<".repeat(16) + "…");
    }
}
