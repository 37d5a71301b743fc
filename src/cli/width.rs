//! Fitting text to a terminal.

use console::Term;
use textwrap::{Options, WordSplitter};

/// How the commands in dlock's messages begin, after a colon.
const COMMANDS: [&str; 2] = [": kubectl ", ": dlock "];

/// The columns that there are. A pipe or a file has no limit.
#[derive(Clone, Copy, Debug)]
pub struct Width(pub usize);

impl Width {
    pub fn of(stream: &Term) -> Self {
        Self(stream.size_checked().map_or(usize::MAX, |(_, columns)| columns.into()))
    }

    pub fn is_of_terminal(self) -> bool {
        self.0 != usize::MAX
    }

    pub fn fits(self, line: &str) -> bool {
        console::measure_text_width(line) <= self.0
    }

    /// As [`Self::wrap`], for a message of dlock's. A command at its end is left whole, so that it can be pasted.
    pub fn wrap_message(self, label: &str, text: &str) -> String {
        match command_start(text).filter(|_| !self.fits(&format!("{label}{text}"))) {
            Some(start) => format!("{}\n  {}", self.wrap(label, text[..start].trim_end()), &text[start..]),
            None => self.wrap(label, text),
        }
    }

    /// The text after its label, broken between words and indented by the label's width.
    pub fn wrap(self, label: &str, text: &str) -> String {
        let line = format!("{label}{text}");
        if self.fits(&line) {
            return line;
        }
        let indent = " ".repeat(console::measure_text_width(label));
        let options = Options::new(self.0).initial_indent(label).subsequent_indent(&indent);
        textwrap::fill(text, options.break_words(false).word_splitter(WordSplitter::NoHyphenation))
    }
}

fn command_start(text: &str) -> Option<usize> {
    COMMANDS.iter().filter_map(|start| text.rfind(start)).max().map(|colon| colon + ": ".len())
}
