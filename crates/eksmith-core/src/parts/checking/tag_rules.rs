//! What AWS takes as tags, and how many.

use std::collections::BTreeSet;

use super::spec::SpecChecks;
use crate::finding::offline::{INVALID_TAG, RISKY};
use crate::finding::synth::TOO_MANY_TAGS;
use crate::finding::{Finding, KeyPath};
use crate::model::{Cluster, Pairs};
use crate::suggest::quoted;

/// On one resource or stack. EC2 User Guide, "Tag your Amazon EC2 resources"; Auto Scaling User Guide, "Tag
/// Auto Scaling groups and instances"; CloudFormation API Reference, "CreateStack".
pub const MOST_TAGS: usize = 50;

/// What a set of tags goes on, which decides whose rules hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Tagged {
    Everything,
    Group,
    AutoScalingGroup,
}

/// Why AWS or eksmith refuses a tag.
fn tag_fault(key: &str, value: &str, on: Tagged) -> Option<String> {
    // Auto Scaling takes any printable text. Any other tag may end up on an IAM role, which takes only these
    // marks. The lengths below are the same for both. Auto Scaling API Reference, "Tag"; IAM API Reference,
    // "Tag".
    let allowed = |c: char| {
        !c.is_control()
            && (on == Tagged::AutoScalingGroup
                || c.is_alphanumeric()
                || c.is_whitespace()
                || "_.:/=+-@".contains(c))
    };
    let starts =
        |text: &str, start: &str| text.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start));
    if !(1..=128).contains(&key.chars().count()) {
        Some(format!("a tag's key has 1 to 128 characters, not {}", key.chars().count()))
    } else if value.chars().count() > 256 {
        Some(format!("a tag's value has at most 256 characters, not {}", value.chars().count()))
    } else if let Some(start) =
        ["aws:", "eksmith:", "eksmith.io/"].into_iter().find(|start| starts(key, start))
    {
        Some(format!("tags that start with `{start}` are reserved"))
    } else {
        key.chars().chain(value.chars()).find(|c| !allowed(*c)).map(|c| format!("a tag cannot hold `{c}`"))
    }
}

impl SpecChecks<'_> {
    /// Checks one set of tags. IAM refuses two keys that differ only in case (IAM User Guide, "Tagging IAM
    /// resources"), and an add-on refuses an empty value (the schema of AWS::EKS::Addon).
    pub fn tags(&mut self, tags: &Pairs, path: &KeyPath, on: Tagged) {
        let mut keys = BTreeSet::new();
        for (key, value) in tags {
            let path = path.name(key);
            if let Some(message) = tag_fault(key, value, on) {
                self.report(INVALID_TAG, path, message);
            } else if on == Tagged::Everything && !keys.insert(key.to_lowercase()) {
                self.advise(
                    INVALID_TAG,
                    path,
                    format!("{} differs from another tag only in case, which IAM refuses", quoted(key)),
                    "Keep one.",
                );
            } else if on == Tagged::Everything && value.is_empty() && !self.cluster.addons.is_empty() {
                self.advise(
                    INVALID_TAG,
                    path,
                    "EKS add-ons take no tag with an empty value",
                    "Give it a value, or move it to the groups' `tags`.",
                );
            } else if on == Tagged::Everything
                && key.strip_prefix("kubernetes.io/cluster/") == Some(&self.cluster.target.name)
            {
                // terraform-aws-modules/terraform-aws-eks, docs/faq.md.
                let message = "this tag would be on several security groups of a node, and load balancer controllers expect one";
                self.advise(RISKY, path, message, "Remove it: eksmith puts it where it belongs.");
            } else if key == "k8s.io/cluster-autoscaler/enabled" && value != "true" {
                self.advise(
                    RISKY,
                    path,
                    "the Cluster Autoscaler looks only at this tag's key, so any value enables it",
                    "Remove it, and set `autoscale: false`.",
                );
            }
        }
    }
}

pub fn cluster_tags(cluster: &Cluster, found: &mut Vec<Finding>) -> bool {
    // A private subnet has the most of ours: owner, part, name, cluster, load balancer role and discovery.
    const ROOM: usize = MOST_TAGS - 6;
    let fit = cluster.tags.len() <= ROOM;
    if !fit {
        let message =
            format!("there are {} tags, and room for {ROOM} beside eksmith's own", cluster.tags.len());
        found.push(Finding::new(TOO_MANY_TAGS, KeyPath::of("tags"), message));
    }
    fit
}

pub fn own_tags(cluster: &Cluster, found: &mut Vec<Finding>) {
    // Beside the owner and the part.
    const ROOM: usize = MOST_TAGS - 2;
    for (path, own) in cluster.own_tags() {
        let count = cluster.tags.keys().filter(|key| !own.contains_key(*key)).count() + own.len();
        if count > ROOM {
            let message = format!("with the top-level ones there are {count} tags, and room for {ROOM}");
            found.push(Finding::new(TOO_MANY_TAGS, path, message));
        }
    }
}
