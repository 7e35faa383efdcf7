//! What the checks that need only the spec work with. An error is only for what cannot work.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::finding::offline::{OUT_OF_RANGE, OVER_QUOTA};
use crate::finding::{Code, Finding, KeyPath};
use crate::model::Cluster;

/// Each part's folder adds its checks to this.
pub struct SpecChecks<'a> {
    pub cluster: &'a Cluster,
    pub findings: Vec<Finding>,
    /// The known instance type that each unknown one resembles. The search is slow, and groups share types.
    pub likely_types: BTreeMap<String, Option<&'static str>>,
}

impl<'a> SpecChecks<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, findings: Vec::new(), likely_types: BTreeMap::new() }
    }

    pub fn report(&mut self, code: &'static Code, path: KeyPath, message: impl Into<String>) {
        self.findings.push(Finding::new(code, path, message));
    }

    pub fn advise(
        &mut self,
        code: &'static Code,
        path: KeyPath,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.findings.push(Finding::new(code, path, message).help(help));
    }

    /// Refuses a number outside `range`.
    pub fn within(&mut self, value: u32, range: RangeInclusive<u32>, path: KeyPath, what: &str) {
        if !range.contains(&value) {
            let (word, limit) =
                if value < *range.start() { ("least", range.start()) } else { ("most", range.end()) };
            self.report(OUT_OF_RANGE, path, format!("{what} is at {word} {limit}, not {value}"));
        }
    }

    /// Refuses more than `limit` things.
    pub fn at_most(&mut self, count: usize, limit: usize, path: KeyPath, things: &str) {
        if count > limit {
            self.advise(
                OUT_OF_RANGE,
                path,
                format!("AWS takes at most {limit} {things}, not {count}"),
                "Use fewer.",
            );
        }
    }

    /// Warns of more than `quota` things, which an account may have been granted.
    pub fn quota(&mut self, count: usize, quota: usize, path: KeyPath, things: &str) {
        if count > quota {
            self.report(
                OVER_QUOTA,
                path,
                format!("{count} {things} are more than the default quota of {quota}"),
            );
        }
    }
}
