use std::fmt;

use super::writer::is_unprintable;

/// How the result departs from the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RemarkKind {
    /// The setting is not in the result.
    Lost,
    /// The setting is unsafe. The message says whether it is in the result.
    Unsafe,
    /// The result needs something that the source does not hold.
    Placeholder,
    /// The setting is in the result, and `validate` refuses it.
    Refused,
    /// Worth knowing; nothing is missing.
    Note,
}

/// One thing to know about an import.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remark {
    /// Any kind but a note makes the import incomplete.
    pub kind: RemarkKind,
    /// The line of the source, if it comes from one.
    pub line: Option<usize>,
    /// The setting: in the source if it was left out, and else in the result.
    pub key: String,
    /// What happened to the setting and what to do about it, on one line.
    pub message: String,
}

impl Remark {
    pub(super) fn new(kind: RemarkKind, line: Option<usize>, key: &str, message: &str) -> Self {
        // Both hold the user's text, and must stay on one line of a comment or a terminal.
        let one_line = |text: &str| text.replace(is_unprintable, " ");
        Self { kind, line, key: one_line(key), message: one_line(message) }
    }
}

impl fmt::Display for RemarkKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Lost => "not carried",
            Self::Unsafe => "unsafe",
            Self::Placeholder => "to fill in",
            Self::Refused => "refused",
            Self::Note => "note",
        })
    }
}

/// Without the line, which a terminal and a comment show differently.
impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colon = if self.key.is_empty() { "" } else { ": " };
        write!(f, "{}: {}{colon}{}", self.kind, self.key, self.message)
    }
}
