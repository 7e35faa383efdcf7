//! Faults and warnings as data: a stable code, the setting concerned, the cause and the way out.

use std::fmt;

use serde::Serialize;

/// Whether a finding stops a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    /// It cannot work.
    Error,
    /// It may work, or works at a cost.
    Warning,
    /// A check could not be made.
    Skipped,
}

/// One kind of finding, as the reference page lists it.
#[derive(Debug, PartialEq, Eq)]
pub struct Code {
    /// The name that scripts may rely on.
    pub id: &'static str,
    /// Whether a finding of this kind stops a run.
    pub severity: Severity,
    /// What is wrong, in general words. A finding's message has the particulars.
    pub cause: &'static str,
    /// The way out that a finding shows unless it has a better one.
    pub remedy: &'static str,
}

/// Declares codes as constants, and lists them in `ALL` so that none misses the reference page.
macro_rules! codes {
    ($($name:ident = $severity:ident $id:literal, $cause:literal, $remedy:literal;)*) => {
        $(
            #[doc = $cause]
            pub const $name: &$crate::finding::Code = &$crate::finding::Code {
                id: $id,
                severity: $crate::finding::Severity::$severity,
                cause: $cause,
                remedy: $remedy,
            };
        )*
        /// Every code of this module.
        pub const ALL: &[&$crate::finding::Code] = &[$($name),*];
    };
}

pub mod account;
pub mod bootstrap;
pub mod change;
pub mod offline;
pub mod reading;
pub mod synth;
pub mod workloads;

/// Every code, under the heading of when it is found.
pub const SECTIONS: &[(&str, &[&Code])] = &[
    ("Reading a spec", reading::ALL),
    ("Checking a spec", offline::ALL),
    ("Node user data", bootstrap::ALL),
    ("Making templates", synth::ALL),
    ("Checking the account", account::ALL),
    ("Changing a live cluster", change::ALL),
    ("Moving running pods", workloads::ALL),
];

/// The way from the top of the spec to one setting. An item of a list is named by its index or by its text.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct KeyPath(pub Vec<String>);

impl KeyPath {
    /// A path of fixed keys, such as `network.cidr`.
    pub fn of(dotted: &str) -> Self {
        Self::default().keys(dotted)
    }

    /// The path of a node group.
    pub fn group(name: &str) -> Self {
        Self::of("nodeGroups").name(name)
    }

    /// Goes down by fixed keys, separated by dots.
    pub fn keys(&self, dotted: &str) -> Self {
        Self(self.0.iter().cloned().chain(dotted.split('.').map(String::from)).collect())
    }

    /// Goes down by one name or index of the user's, which may hold dots.
    pub fn name(&self, name: impl ToString) -> Self {
        Self(self.0.iter().cloned().chain([name.to_string()]).collect())
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

/// A stretch of one input file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    /// Which of the loaded files, in the order given.
    pub file: usize,
    /// Byte offsets into its text.
    pub start: usize,
    /// The offset of the first byte after the stretch.
    pub end: usize,
}

/// Something wrong, or worth knowing, about a spec.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// Which kind of finding it is, and so how severe.
    pub code: &'static Code,
    /// The setting concerned. Where it was not written, its nearest written ancestor is shown.
    pub path: KeyPath,
    /// The exact place, for faults that have no path, such as broken syntax.
    pub span: Option<Span>,
    /// The cause, with the values concerned.
    pub message: String,
    /// The way out.
    pub help: String,
}

impl Finding {
    /// A finding whose way out is the code's general remedy.
    pub fn new(code: &'static Code, path: KeyPath, message: impl Into<String>) -> Self {
        Self { code, path, span: None, message: message.into(), help: code.remedy.into() }
    }

    /// Gives a way out that fits this case better than the general remedy.
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: help.into(), ..self }
    }

    /// Whether it stops a run, as a warning or a skipped check does not.
    pub fn is_error(&self) -> bool {
        self.code.severity == Severity::Error
    }
}
