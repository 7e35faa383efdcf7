//! Fargate profiles, as far as the spec alone tells.

use crate::finding::offline::INCOMPATIBLE;
use crate::finding::synth::NO_FARGATE_IN_PARTITION;
use crate::finding::{Finding, KeyPath};
use crate::model::{Cluster, Partition, Subnets, Vpc};
use crate::parts::checking::spec::SpecChecks;
use crate::parts::checking::text;
use crate::suggest::quoted;

impl SpecChecks<'_> {
    /// The counts of profiles and selectors are from AWS General Reference, the EKS quotas; that of labels is
    /// assumed. Wildcards are in EKS User Guide, "Define which Pods use AWS Fargate when launched".
    pub fn fargate(&mut self) {
        let profiles = &self.cluster.fargate_profiles;
        self.quota(profiles.len(), 10, KeyPath::of("fargateProfiles"), "Fargate profiles");
        for (name, profile) in profiles {
            let path = KeyPath::of("fargateProfiles").name(name);
            self.name(name, &text::CLUSTER, path.clone(), "a Fargate profile");
            let subnets = if profile.subnets.is_empty() {
                Subnets::Private
            } else {
                Subnets::Ids(profile.subnets.clone())
            };
            self.subnets(&subnets, path.keys("subnets"));
            if let Vpc::Existing(vpc) = &self.cluster.network.vpc
                && let Some(public) = profile.subnets.iter().find(|id| vpc.public_subnets.contains(id))
            {
                let message = format!("{} is public, and Fargate takes only private subnets", quoted(public));
                self.advise(
                    INCOMPATIBLE,
                    path.keys("subnets").name(public),
                    message,
                    "Use the network's private subnets.",
                );
            }
            self.quota(profile.selectors.len(), 5, path.keys("selectors"), "selectors in a profile");
            for (index, selector) in profile.selectors.iter().enumerate() {
                let path = path.keys("selectors").name(index);
                self.namespace_pattern(&selector.namespace, path.keys("namespace"));
                self.quota(selector.labels.len(), 5, path.keys("labels"), "labels in a selector");
                for (key, value) in &selector.labels {
                    let plain = |pattern: &str| pattern.replace(['*', '?'], "x");
                    self.key_and_value(&plain(key), &plain(value), path.keys("labels").name(key), "label");
                }
            }
        }
    }
}

/// AWS GovCloud (US) User Guide, "Amazon Elastic Kubernetes Service in AWS GovCloud (US)".
pub fn in_partition(cluster: &Cluster, found: &mut Vec<Finding>) {
    if !cluster.fargate_profiles.is_empty() && cluster.target.region.partition() == Partition::GovCloud {
        let message = format!("EKS has no Fargate profiles in {}", cluster.target.region);
        found.push(Finding::new(NO_FARGATE_IN_PARTITION, KeyPath::of("fargateProfiles"), message));
    }
}
