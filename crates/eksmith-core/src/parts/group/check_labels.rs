//! Labels and taints.

use std::collections::BTreeSet;

use crate::finding::KeyPath;
use crate::finding::offline::{INVALID_LABEL, RESERVED_LABEL};
use crate::model::{GroupKind, NodeGroup};
use crate::parts::checking::spec::SpecChecks;
use crate::parts::checking::text;
use crate::suggest::quoted;

/// The labels in Kubernetes' own domains that a kubelet may set, beside those in [`KUBELET_DOMAINS`]. From
/// kubernetes/kubelet, pkg/apis/well_known_labels.go.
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
/// What the key of a managed group's label may not start with (aws/containers-roadmap#1451).
const NOT_ON_MANAGED: [&str; 3] = ["kubernetes.io/", "k8s.io/", "eks.amazonaws.com/"];

/// The EKS API's limit on a label's or taint's key, domain included. EKS API Reference, "Taint" and
/// "CreateNodegroup", whose labels also need a value.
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

impl SpecChecks<'_> {
    /// Whether Kubernetes takes the pair. `what` is `label` or `taint`.
    pub fn key_and_value(&mut self, key: &str, value: &str, path: KeyPath, what: &str) -> bool {
        let (part, text) = match (is_label_key(key), value.is_empty() || text::LABEL.fits(value)) {
            (true, true) => return true,
            (false, _) => ("key", key),
            (true, false) => ("value", value),
        };
        self.report(INVALID_LABEL, path, format!("{} cannot be a {what}'s {part}", quoted(text)));
        false
    }

    pub fn labels_and_taints(&mut self, group: &NodeGroup, path: &KeyPath) {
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
            // EKS User Guide, "Prevent Pods from being scheduled on specific nodes".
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
