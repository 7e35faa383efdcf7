//! Which findings only follow from a value that could not be read, and so would mislead.

use std::collections::BTreeSet;

use crate::finding::{Finding, KeyPath};

/// The settings whose values are not in the model, and the maps around them.
#[derive(Default)]
pub(super) struct Unread {
    settings: BTreeSet<Vec<String>>,
}

impl Unread {
    pub fn extend(&mut self, paths: Vec<KeyPath>) {
        self.settings.extend(paths.into_iter().map(|path| path.0));
    }

    /// Whether the finding might vanish once the unread values are mended.
    pub fn explains(&self, finding: &Finding) -> bool {
        (1..=finding.path.0.len()).any(|length| self.settings.contains(&finding.path.0[..length]))
    }
}
