//! All that people read. The libraries only hand over data.

pub mod findings;
pub mod manifest;
pub mod plan;
pub mod progress;
pub mod status;

use anstyle::{AnsiColor, Style};

/// Marks what went wrong.
pub const ERROR: Style = AnsiColor::BrightRed.on_default().bold();
/// Marks what went well.
pub const GOOD: Style = AnsiColor::BrightGreen.on_default().bold();

/// Text from outside as one line that cannot steer a terminal: control characters are spelt out.
pub fn harmless(text: &str) -> String {
    let spell = |c: char| if steers(c) { c.escape_default().to_string() } else { c.into() };
    text.chars().map(spell).collect()
}

/// Control characters, and those that reorder or hide the text around them.
fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{200b}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// A count and its noun, such as `1 error` or `2 errors`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
