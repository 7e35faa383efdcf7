//! Tags, labels and taints.

use std::collections::BTreeSet;

use super::{Checks, text};
use crate::finding::KeyPath;
use crate::finding::offline::*;
use crate::model::{GroupKind, NodeGroup, Pairs};
use crate::spec::suggest::quoted;

/// What a set of tags goes on, which decides whose rules hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tagged {
    Everything,
    Group,
    AutoScalingGroup,
}

/// The labels in Kubernetes' own domains that a kubelet may set, beside those in [`KUBELET_DOMAINS`].
const KUBELET_LABELS: [&str; 10] = [
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "kubernetes.io/arch",
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "beta.kubernetes.io/os",
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "failure-domain.beta.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
];
const KUBELET_DOMAINS: [&str; 2] = ["kubelet.kubernetes.io", "node.kubernetes.io"];
const KUBERNETES_DOMAINS: [&str; 2] = ["kubernetes.io", "k8s.io"];
const NOT_ON_MANAGED: [&str; 3] = ["kubernetes.io/", "k8s.io/", "eks.amazonaws.com/"];

/// The EKS API's limit on a label's or taint's key, domain included.
const LONGEST_MANAGED_KEY: usize = 63;

fn is_within(key: &str, domains: &[&str]) -> bool {
    let Some((domain, _)) = key.split_once('/') else { return false };
    domains
        .iter()
        .any(|parent| domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')))
}

fn is_label_key(key: &str) -> bool {
    match key.split_once('/') {
        Some((domain, name)) => {
            text::DOMAIN.fits(domain)
                && domain.split('.').all(|part| text::DOMAIN.fits(part))
                && text::LABEL.fits(name)
        }
        None => text::LABEL.fits(key),
    }
}

/// Why AWS or eksmith refuses a tag.
fn tag_fault(key: &str, value: &str, on: Tagged) -> Option<String> {
    // Auto Scaling takes any printable text. IAM, EKS and CloudFormation do not.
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

impl Checks<'_> {
    pub(super) fn tags(&mut self, tags: &Pairs, path: &KeyPath, on: Tagged) {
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

    /// Whether Kubernetes takes the pair. `what` is `label` or `taint`.
    pub(super) fn key_and_value(&mut self, key: &str, value: &str, path: KeyPath, what: &str) -> bool {
        let (part, text) = match (is_label_key(key), value.is_empty() || text::LABEL.fits(value)) {
            (true, true) => return true,
            (false, _) => ("key", key),
            (true, false) => ("value", value),
        };
        self.report(INVALID_LABEL, path, format!("{} cannot be a {what}'s {part}", quoted(text)));
        false
    }

    pub(super) fn labels_and_taints(&mut self, group: &NodeGroup, path: &KeyPath) {
        let managed = group.kind == GroupKind::Managed;
        for (key, value) in &group.labels {
            let path = path.keys("labels").name(key);
            if !self.key_and_value(key, value, path.clone(), "label") {
                continue;
            }
            if is_within(key, &KUBERNETES_DOMAINS)
                && !is_within(key, &KUBELET_DOMAINS)
                && !KUBELET_LABELS.contains(&key.as_str())
            {
                self.report(
                    RESERVED_LABEL,
                    path,
                    format!("`{key}` is reserved: a kubelet that is given it refuses to start"),
                );
            } else if managed && NOT_ON_MANAGED.iter().any(|start| key.starts_with(start)) {
                self.report(
                    RESERVED_LABEL,
                    path,
                    format!("`{key}` is reserved: EKS refuses it on a managed group"),
                );
            } else if managed && value.is_empty() {
                self.advise(
                    INVALID_LABEL,
                    path,
                    "a managed group takes no label with an empty value",
                    "Give it a value, such as `\"true\"`.",
                );
            } else if managed {
                self.managed_key(key, path);
            }
        }
        let mut seen = BTreeSet::new();
        for taint in &group.taints {
            let path = path.keys("taints").name(&taint.key);
            if !self.key_and_value(&taint.key, &taint.value, path.clone(), "taint") {
                continue;
            }
            if !seen.insert((&taint.key, taint.effect)) {
                let message =
                    format!("the taint `{}` has two values for {}", taint.key, taint.effect.kubernetes());
                self.advise(
                    INVALID_LABEL,
                    path,
                    message,
                    "A node has one taint for each key and effect. Keep one.",
                );
            } else if managed {
                self.managed_key(&taint.key, path);
            }
        }
        if managed {
            self.at_most(group.taints.len(), 50, path.keys("taints"), "taints on a managed group");
        }
    }

    fn managed_key(&mut self, key: &str, path: KeyPath) {
        if key.len() > LONGEST_MANAGED_KEY {
            let message = format!(
                "a managed group takes keys of {LONGEST_MANAGED_KEY} characters with their domain, not {}",
                key.len()
            );
            self.advise(INVALID_LABEL, path, message, "Shorten it, or set `type: selfManaged`.");
        }
    }
}
