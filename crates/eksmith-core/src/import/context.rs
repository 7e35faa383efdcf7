//! What the mappings need beside the file: the user's options, and a place for remarks that have no line.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::document::Doc;
use super::foreign::At;
use super::{Options, Remark, RemarkKind, placeholder};
use crate::catalog::{LAST_AL2, NEWEST};
use crate::model::Version;
use crate::spec::ReadFile;

/// One behind the newest, which add-ons and controllers have had time to support.
const DEFAULT_VERSION: Version = Version { minor: NEWEST.minor - 1 };

pub struct Context<'a> {
    pub options: &'a Options,
    pub read_file: ReadFile<'a>,
    /// The names in `options.values` that were asked for.
    used: RefCell<BTreeSet<String>>,
    notes: RefCell<Vec<Remark>>,
}

impl<'a> Context<'a> {
    pub fn new(options: &'a Options, read_file: ReadFile<'a>) -> Self {
        Self { options, read_file, used: RefCell::default(), notes: RefCell::default() }
    }

    pub fn value(&self, name: &str) -> Option<&'a str> {
        self.used.borrow_mut().insert(name.into());
        self.options.values.get(name).map(String::as_str)
    }

    pub fn fill(&self, text: &str) -> String {
        placeholder::fill(text, &self.options.values, &mut self.used.borrow_mut())
    }

    pub fn region(&self, written: At) -> Doc {
        match (&self.options.region, written.string()) {
            (Some(region), _) => region.as_str().into(),
            (None, written) => written.unwrap_or("<region>".into()),
        }
    }

    /// The version as written, or else one that has images for all the groups of `spec`.
    pub fn version(&self, written: At, spec: &Doc) -> Doc {
        let groups = spec.get("nodeGroups").map_or(&[][..], Doc::entries);
        let has_al2 = groups.iter().any(|(_, group)| group.get("os").and_then(Doc::as_text) == Some("al2"));
        let version = match written.text() {
            Some(version) if !["latest", "default", "auto"].contains(&version) => {
                return written.gives(version);
            }
            _ if has_al2 => LAST_AL2,
            Some("latest") => NEWEST,
            _ => DEFAULT_VERSION,
        };
        self.note("version", &format!("the source leaves it open, and a spec pins it: {version}"));
        written.gives(version.to_string())
    }

    pub fn note(&self, key: &str, message: &str) {
        self.notes.borrow_mut().push(Remark::new(RemarkKind::Note, None, key, message));
    }

    pub fn note_al2023(&self, tool: &str) {
        self.note(
            "os",
            &format!("{tool} boots Amazon Linux 2, which ends with {LAST_AL2}; the result uses al2023"),
        );
    }

    /// The notes, and a remark on each value that nothing asked for, which is most likely misspelt.
    pub fn into_remarks(self) -> Vec<Remark> {
        let used = self.used.into_inner();
        let unused = self.options.values.keys().filter(|name| !used.contains(*name));
        let unused = unused.map(|name| {
            Remark::new(RemarkKind::Lost, None, &format!("--set {name}"), "nothing refers to it")
        });
        self.notes.into_inner().into_iter().chain(unused).collect()
    }
}
