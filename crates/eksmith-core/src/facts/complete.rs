//! What the model leaves open until AWS has been asked, filled in from the answers.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{AddonVersions, Caller, Identity, Live, LiveCluster};
use crate::finding::{Finding, KeyPath, account};
use crate::model::{
    Addon, AddonIdentity, Cluster, Creator, IpFamily, NodeGroup, POD_IDENTITY_AGENT, Role, RoleDefinition,
    Subnets, Version, Vpc,
};
use crate::preflight::AddonConfiguration;
use crate::stack::{Kind, output, resource};

/// Add-ons that call AWS with the node's role or not at all.
const WITHOUT_IDENTITY: [&str; 4] = ["vpc-cni", "kube-proxy", "coredns", POD_IDENTITY_AGENT];

impl Cluster {
    /// The `account` guard.
    pub fn refuse_account(&self, caller: &Caller) -> Option<Finding> {
        let wanted = self.account.as_ref().filter(|wanted| **wanted != caller.account)?;
        let message =
            format!("the spec is for account {wanted}, but the credentials are {}", caller.principal);
        Some(Finding::new(account::WRONG_ACCOUNT, KeyPath::of("account"), message))
    }

    /// Settles who the creator is: the one on record, so that who applies later never changes the plan.
    ///
    /// A caller whose path IAM would not tell takes it from the spec or the record, if its role is there.
    pub fn learn_creator(&mut self, live: &mut Live, mut caller_is_certain: bool) -> Option<Finding> {
        let stack = live.stack(&Kind::Cluster.into());
        let recorded = stack.and_then(|stack| stack.output(output::CREATOR)).filter(|arn| !arn.is_empty());
        let recorded = recorded.map(str::to_owned);
        let entries = self.access.entries.values().map(|entry| &entry.principal);
        let mut named = self.access.admins.iter().chain(entries).chain(&recorded);
        if !caller_is_certain
            && let Some(arn) = named.find(|arn| Identity::of(arn) == Identity::of(&live.caller.principal))
        {
            (live.caller.principal, caller_is_certain) = (arn.clone(), true);
        }
        if self.access.creator != Creator::Unknown {
            return None;
        }
        let is_guess = recorded.is_none() && !caller_is_certain;
        let creator = recorded.unwrap_or_else(|| live.caller.principal.clone());
        let message = format!("IAM would not give the caller's path, so its ARN is taken to be {creator}");
        self.access.creator = Creator::Known(creator);
        is_guess.then(|| Finding::new(account::CALLER_UNCERTAIN, KeyPath::of("access.creator"), message))
    }

    /// Takes over what an attached cluster settles. `cni` is its vpc-cni add-on's configuration.
    pub fn learn_attached(&mut self, live: &LiveCluster, cni: &str) -> Vec<Finding> {
        let mut findings = Vec::new();
        let name = &self.target.name;
        if !["ACTIVE", "UPDATING"].contains(&live.status.as_str()) {
            let message = format!("cluster `{name}` is {}", live.status);
            let finding = Finding::new(account::ATTACHED_MISMATCH, KeyPath::of("attach"), message);
            findings.push(finding.help("Try again once it is ACTIVE."));
        }
        if let Some(written) = self.version.filter(|written| *written != live.version) {
            let message = format!("cluster `{name}` is at {}, not {written}", live.version);
            let finding = Finding::new(account::ATTACHED_MISMATCH, KeyPath::of("version"), message);
            findings.push(finding.help("Leave `version` out: only the cluster's owner can upgrade it."));
        }
        self.version = Some(live.version);
        self.access.entries_supported = live.access_entries;
        let endpoint = &live.endpoint_access;
        self.network.attached_endpoint_restricted =
            !endpoint.public || !endpoint.public_cidrs.contains("0.0.0.0/0");
        if live.service_cidr.is_some_and(|range| range.addr().is_ipv6()) {
            self.network.ip_family = IpFamily::Ipv6;
        }
        // EKS takes JSON or YAML, and the first is a case of the second.
        let cni: Value = serde_saphyr::from_str(cni).unwrap_or_default();
        let is_on = |variable: &str| cni["env"][variable] == "true" || cni["env"][variable] == true;
        self.network.prefix_delegation |= is_on("ENABLE_PREFIX_DELEGATION");
        self.network.custom_networking |= is_on("AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG");
        findings
    }

    /// The add-ons whose need for a role only EKS can tell.
    pub fn addons_of_unknown_identity(&self) -> impl Iterator<Item = (&String, &Addon)> {
        self.addons.iter().filter(|(name, addon)| {
            addon.identity.is_none() && !addon.declines_role && !WITHOUT_IDENTITY.contains(&name.as_str())
        })
    }

    /// Gives an add-on the role that EKS recommends, and the cluster the agent that hands it out.
    pub fn learn_addon_identity(&mut self, name: &str, configuration: &AddonConfiguration) {
        let (Some(addon), Some((service_account, policies))) =
            (self.addons.get_mut(name), configuration.identities.first())
        else {
            return;
        };
        let managed_policies = policies.iter().cloned().collect();
        let role = Role::Defined(RoleDefinition { managed_policies, ..RoleDefinition::default() });
        addon.identity = Some(AddonIdentity { service_account: service_account.clone(), role });
        if self.needed_addons().contains(&POD_IDENTITY_AGENT) {
            self.addons.entry(POD_IDENTITY_AGENT.into()).or_insert_with(Addon::implied);
        }
    }

    /// Every existing subnet that the spec names, with where.
    pub fn named_subnets(&self) -> Vec<(KeyPath, &String)> {
        let mut lists = Vec::new();
        if let Vpc::Existing(vpc) = &self.network.vpc {
            lists.push((KeyPath::of("network.privateSubnets"), &vpc.private_subnets));
            lists.push((KeyPath::of("network.publicSubnets"), &vpc.public_subnets));
            lists.push((KeyPath::of("network.podSubnets"), &vpc.pod_subnets));
        }
        lists.extend(
            self.control_plane.iter().map(|plane| (KeyPath::of("controlPlane.subnets"), &plane.subnets)),
        );
        for (name, profile) in &self.fargate_profiles {
            lists.push((KeyPath::of("fargateProfiles").name(name).keys("subnets"), &profile.subnets));
        }
        for (key, group) in &self.node_groups {
            if let Subnets::Ids(ids) = &group.subnets {
                lists.push((KeyPath::group(key).keys("subnets"), ids));
            }
        }
        lists.into_iter().flat_map(|(at, ids)| ids.iter().map(move |id| (at.name(id), id))).collect()
    }

    /// The versions that the control plane has on its way from the live one to the spec's.
    pub fn versions_on_the_way(&self, live: &Live) -> BTreeSet<Version> {
        let ends = || self.version.into_iter().chain(live.cluster_of(&self.target).map(|live| live.version));
        ends().min().zip(ends().max()).into_iter().flat_map(|(first, last)| first.through(last)).collect()
    }
}

impl NodeGroup {
    /// The root device that a group's stored template gives its own image, if that is still the image.
    pub fn stored_root_device(&self, template: &Value) -> Option<String> {
        let data = &template["Resources"][resource::LAUNCH_TEMPLATE]["Properties"]["LaunchTemplateData"];
        let device = data["BlockDeviceMappings"][0]["DeviceName"].as_str()?;
        (data["ImageId"] == self.ami.as_ref()?.id).then(|| device.to_owned())
    }
}

impl AddonVersions {
    /// From versions in any order, each with whether it is the default.
    pub fn of(releases: impl IntoIterator<Item = (String, bool)>) -> Self {
        let mut releases: Vec<_> = releases.into_iter().collect();
        let numbers = |version: &str| -> Vec<u64> {
            version.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
        };
        releases.sort_by_cached_key(|(version, _)| std::cmp::Reverse(numbers(version)));
        let default = releases.iter().find(|(_, is_default)| *is_default).map(|(version, _)| version.clone());
        Self { default, compatible: releases.into_iter().map(|(version, _)| version).collect() }
    }
}
