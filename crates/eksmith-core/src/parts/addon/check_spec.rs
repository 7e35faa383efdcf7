//! Add-ons as far as the spec alone tells, and whether the cluster's own pods have somewhere to run.

use serde_json::Value;

use super::cni::{CNI, cni_settings};
use crate::catalog;
use crate::finding::offline::{ADDON_REMOVED, INCOMPATIBLE, NO_HOME_FOR_PODS, ROLE_CONFLICT};
use crate::finding::reading::INVALID_VALUE;
use crate::finding::synth::CNI_CONFIG_CONFLICT;
use crate::finding::{Finding, KeyPath};
use crate::model::{
    Addon, AddonVersion, Autoscaler, Cluster, KARPENTER_ACCOUNT, NodeGroup, POD_IDENTITY_AGENT, Taint,
    TaintEffect, Version,
};
use crate::parts::checking::spec::SpecChecks;
use crate::parts::checking::text;
use crate::suggest::quoted;

/// Whether CoreDNS can run on the group's nodes from the start. It tolerates `CriticalAddonsOnly`: EKS User
/// Guide, "Enable or Disable Built-in NodePools".
fn takes_system_pods(group: &NodeGroup) -> bool {
    let tolerated =
        |taint: &Taint| taint.effect == TaintEffect::PreferNoSchedule || taint.key == "CriticalAddonsOnly";
    !group.os.is_windows() && group.size.desired > 0 && group.taints.iter().all(tolerated)
}

impl SpecChecks<'_> {
    pub fn addons(&mut self) {
        let cluster = self.cluster;
        for (name, addon) in &cluster.addons {
            self.addon(name, addon, KeyPath::of("addons").name(name));
        }
        if cluster.target.attach.is_none() {
            self.removed_addons();
            self.homes();
        }
    }

    fn addon(&mut self, name: &str, addon: &Addon, path: KeyPath) {
        self.name(name, &text::ADDON, path.clone(), "an add-on");
        if let AddonVersion::Exact(version) = &addon.version {
            let is_version =
                version.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
            if !is_version || !version.bytes().all(|byte| byte.is_ascii_graphic()) {
                let help =
                    "Write it as EKS does, such as `v1.50.0-eksbuild.1`, or `latest`, or leave it out.";
                self.advise(
                    INVALID_VALUE,
                    path.keys("version"),
                    format!("{} is not an add-on's version", quoted(version)),
                    help,
                );
            } else if let Some(own) = Version::of_release(version).filter(|_| name == "kube-proxy") {
                self.skew(own, path.keys("version"), "kube-proxy");
            }
        }
        let Some(identity) = &addon.identity else { return };
        self.name(&identity.service_account, &text::DOMAIN, path.keys("serviceAccount"), "a service account");
        let twin = format!("{}/{}", catalog::addon_namespace(name), identity.service_account);
        if self.cluster.has_pod_identity(&twin) {
            let message = format!("the add-on {} gives this service account a role already", quoted(name));
            let help = format!("Move these settings to {}.", quoted(&format!("addons.{name}.role")));
            self.advise(ROLE_CONFLICT, KeyPath::of("serviceAccounts").name(twin), message, help);
        }
        // EKS User Guide, "EKS Pod Identity restrictions".
        if self.cluster.has_only_fargate() {
            let help = "Add a node group, or set `role: false` and give its service account a role with `via: irsa`.";
            self.advise(
                INCOMPATIBLE,
                path,
                "the add-on gets its role by Pod Identity, which Fargate lacks",
                help,
            );
        }
    }

    fn removed_addons(&mut self) {
        let cluster = self.cluster;
        for name in cluster.needed_addons().into_iter().filter(|name| !cluster.addons.contains_key(*name)) {
            let message = match name {
                "vpc-cni" if !cluster.node_groups.is_empty() => {
                    "no node becomes ready until another CNI is installed, and `apply` waits for that"
                }
                POD_IDENTITY_AGENT => {
                    "roles in this spec reach their pods by Pod Identity, which needs this agent"
                }
                _ => continue,
            };
            self.report(ADDON_REMOVED, KeyPath::of("addons").name(name), message);
        }
    }

    /// Reports it if CoreDNS or Karpenter would have no node and no Fargate profile to run on.
    fn homes(&mut self) {
        let cluster = self.cluster;
        if cluster.auto_mode.is_some() {
            return;
        }
        let groups = || cluster.node_groups.values();
        // A pattern is given the benefit of the doubt.
        let on_fargate = cluster
            .fargate_selectors()
            .any(|selector| selector.namespace == "kube-system" || selector.namespace.contains(['*', '?']));
        let has_home = on_fargate || groups().any(takes_system_pods);
        let dns_is_placed =
            cluster.addons.get("coredns").is_none_or(|addon| addon.config.contains_key("tolerations"));
        let homeless = !has_home && !dns_is_placed;
        if cluster.autoscaler == Autoscaler::Karpenter && cluster.has_pod_identity(KARPENTER_ACCOUNT) {
            let (at, message) = (
                KeyPath::of("serviceAccounts").name(KARPENTER_ACCOUNT),
                "`autoscaler: karpenter` gives this service account a role already",
            );
            self.advise(ROLE_CONFLICT, at, message, "Leave it out.");
        }
        if cluster.autoscaler == Autoscaler::Karpenter
            && cluster.fargate_profiles.is_empty()
            && groups().all(|group| group.size.desired == 0)
        {
            self.report(
                NO_HOME_FOR_PODS,
                KeyPath::of("autoscaler"),
                "Karpenter needs a node of another kind to run on",
            );
        } else if homeless && groups().next().is_some() {
            let message =
                "every group is tainted, Windows or empty at first, so CoreDNS has no node to run on";
            self.report(NO_HOME_FOR_PODS, KeyPath::of("nodeGroups"), message);
        } else if homeless && cluster.fargate_selectors().next().is_some() {
            let message = "no Fargate profile selects `kube-system`, so CoreDNS has nowhere to run";
            self.advise(
                NO_HOME_FOR_PODS,
                KeyPath::of("fargateProfiles"),
                message,
                "Add the selector `{namespace: kube-system}`.",
            );
        }
    }
}

pub fn cni_conflicts(cluster: &Cluster, found: &mut Vec<Finding>) {
    let Some(cni) = cluster.addons.get(CNI) else { return };
    let config = Value::Object(cni.config.clone());
    let at = KeyPath::of("addons").name(CNI).keys("config");
    for setting in cni_settings(cluster) {
        let written = setting.path.iter().fold(&config, |tree, key| &tree[key]);
        let text = written.as_str().map_or_else(|| written.to_string(), String::from);
        if !written.is_null() && text != setting.value {
            let key = setting.path.join(".");
            let message = format!("{key} is `{text}`, but {} needs `{}`", setting.cause, setting.value);
            found.push(Finding::new(CNI_CONFIG_CONFLICT, at.keys(&key), message));
        }
    }
    if cluster.network.custom_networking && cni.config.contains_key("eniConfig") {
        let message = "eniConfig is already made from the network's pod subnets";
        found.push(Finding::new(CNI_CONFIG_CONFLICT, at.keys("eniConfig"), message));
    }
}
