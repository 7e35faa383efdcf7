//! What a cluster that is someone else's settles for the spec that attaches to it.

use serde_json::Value;

use crate::facts::{Facts, LiveCluster};
use crate::finding::account::{ATTACHED_MISMATCH, NOT_FOUND};
use crate::finding::{Finding, KeyPath};
use crate::model::{Cluster, IpFamily};
use crate::parts::addon::cni::CNI;
use crate::parts::checking::account::not_found;

pub fn complete(cluster: &mut Cluster, facts: &Facts) -> Vec<Finding> {
    if cluster.target.attach.is_none() {
        return Vec::new();
    }
    let Some(live) = &facts.live.cluster else {
        let message = not_found(cluster, facts, "cluster", &cluster.target.name);
        let help = "Check the name and the region, or remove `attach` to create the cluster.";
        return vec![Finding::new(NOT_FOUND, KeyPath::of("name"), message).help(help)];
    };
    let cni = facts.survey.installed_addons.need(CNI).and_then(Option::as_ref);
    take_over(cluster, live, cni.map_or("", |cni| &cni.configuration))
}

/// `cni` is the vpc-cni add-on's configuration.
fn take_over(cluster: &mut Cluster, live: &LiveCluster, cni: &str) -> Vec<Finding> {
    let mut findings = Vec::new();
    let name = &cluster.target.name;
    if !["ACTIVE", "UPDATING"].contains(&live.status.as_str()) {
        let message = format!("cluster `{name}` is {}", live.status);
        let finding = Finding::new(ATTACHED_MISMATCH, KeyPath::of("attach"), message);
        findings.push(finding.help("Try again once it is ACTIVE."));
    }
    if let Some(written) = cluster.version.filter(|written| *written != live.version) {
        let message = format!("cluster `{name}` is at {}, not {written}", live.version);
        let finding = Finding::new(ATTACHED_MISMATCH, KeyPath::of("version"), message);
        findings.push(finding.help("Leave `version` out: only the cluster's owner can upgrade it."));
    }
    cluster.version = Some(live.version);
    cluster.access.entries_supported = live.access_entries;
    let endpoint = &live.endpoint_access;
    cluster.network.attached_endpoint_restricted =
        !endpoint.public || !endpoint.public_cidrs.contains("0.0.0.0/0");
    if live.service_cidr.is_some_and(|range| range.addr().is_ipv6()) {
        cluster.network.ip_family = IpFamily::Ipv6;
    }
    // EKS takes JSON or YAML, and the first is a case of the second.
    let cni: Value = serde_saphyr::from_str(cni).unwrap_or_default();
    let is_on = |variable: &str| cni["env"][variable] == "true" || cni["env"][variable] == true;
    cluster.network.prefix_delegation |= is_on("ENABLE_PREFIX_DELEGATION");
    cluster.network.custom_networking |= is_on("AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG");
    findings
}
