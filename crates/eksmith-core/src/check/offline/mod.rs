//! The checks that need only the model. An error is only for what cannot work.

mod access;
mod arn;
mod cluster;
mod group;
mod hardware;
mod labels;
mod network;
mod policy;
mod reach;
mod roles;
mod text;
mod volume;
mod workloads;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::bootstrap;
use crate::finding::offline::{OUT_OF_RANGE, OVER_QUOTA};
use crate::finding::{Code, Finding, KeyPath};
use crate::model::Cluster;

/// Every fault that the model shows. Those that depend on what only AWS knows appear once it is filled in.
pub fn offline(cluster: &Cluster) -> Vec<Finding> {
    let mut checks = Checks { cluster, findings: Vec::new(), likely_types: BTreeMap::new() };
    checks.target();
    checks.control_plane();
    checks.tags(&cluster.tags, &KeyPath::of("tags"), labels::Tagged::Everything);
    for (path, tags) in cluster.own_tags() {
        checks.tags(tags, &path, labels::Tagged::Everything);
    }
    checks.network();
    checks.reach();
    checks.access();
    checks.roles();
    checks.workloads();
    checks.group_count();
    for (key, group) in &cluster.node_groups {
        let path = KeyPath::group(key);
        checks.group(key, group, &path);
        checks.hardware(group, &path);
        checks.volumes(group, &path);
        checks.labels_and_taints(group, &path);
        checks.findings.extend(bootstrap::check(cluster, key, group));
    }
    checks.findings
}

/// Each file of this module adds the checks of one subject.
struct Checks<'a> {
    cluster: &'a Cluster,
    findings: Vec<Finding>,
    /// The known instance type that each unknown one resembles. The search is slow, and groups share types.
    likely_types: BTreeMap<String, Option<&'static str>>,
}

impl Checks<'_> {
    fn report(&mut self, code: &'static Code, path: KeyPath, message: impl Into<String>) {
        self.findings.push(Finding::new(code, path, message));
    }

    fn advise(
        &mut self,
        code: &'static Code,
        path: KeyPath,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.findings.push(Finding::new(code, path, message).help(help));
    }

    /// Refuses a number outside `range`.
    fn within(&mut self, value: u32, range: RangeInclusive<u32>, path: KeyPath, what: &str) {
        if !range.contains(&value) {
            let (word, limit) =
                if value < *range.start() { ("least", range.start()) } else { ("most", range.end()) };
            self.report(OUT_OF_RANGE, path, format!("{what} is at {word} {limit}, not {value}"));
        }
    }

    /// Refuses more than `limit` things.
    fn at_most(&mut self, count: usize, limit: usize, path: KeyPath, things: &str) {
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
    fn quota(&mut self, count: usize, quota: usize, path: KeyPath, things: &str) {
        if count > quota {
            self.report(
                OVER_QUOTA,
                path,
                format!("{count} {things} are more than the default quota of {quota}"),
            );
        }
    }
}
