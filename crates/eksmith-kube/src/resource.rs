//! What all Kubernetes objects share. Each module reads only the fields that it needs, which keeps
//! the lists of a large cluster small in memory.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Deserialize)]
pub(crate) struct Object<Spec: Default = IgnoredAny, Status: Default = IgnoredAny> {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub name: String,
    /// Empty for what belongs to the whole cluster.
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub owner_references: Vec<Owner>,
    pub deletion_timestamp: Option<IgnoredAny>,
}

impl Metadata {
    pub fn qualified_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

#[derive(Deserialize)]
pub(crate) struct Owner {
    pub kind: String,
    pub name: String,
    pub controller: Option<bool>,
}

#[derive(Deserialize)]
pub(crate) struct Condition {
    r#type: String,
    status: String,
    pub reason: Option<String>,
    pub message: Option<String>,
}

impl Condition {
    pub fn holds(&self, kind: &str) -> bool {
        self.r#type == kind && self.status == "True"
    }
}

pub(crate) fn is_ready(conditions: &[Condition]) -> bool {
    conditions.iter().any(|condition| condition.holds("Ready"))
}

/// Makes text safe as one segment of a path or one value of a query.
pub(crate) fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Adds a parameter to a path that may already have some.
pub(crate) fn with_query(path: &str, name: &str, value: &str) -> String {
    format!("{path}{}{name}={}", if path.contains('?') { '&' } else { '?' }, escape(value))
}
