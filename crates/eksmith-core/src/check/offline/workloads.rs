//! Add-ons, service accounts, Fargate, and whether what eksmith installs has somewhere to run.

use super::{Checks, text};
use crate::catalog;
use crate::finding::KeyPath;
use crate::finding::offline::*;
use crate::finding::reading::{INVALID_VALUE, UNUSED};
use crate::model::{
    Addon, AddonVersion, Autoscaler, Cluster, Drainer, FargateSelector, KARPENTER_ACCOUNT, NodeGroup,
    POD_IDENTITY_AGENT, ServiceAccount, Subnets, Taint, TaintEffect, Version, Via, Vpc,
};
use crate::spec::suggest::quoted;

fn has_pod_identity(cluster: &Cluster, account: &str) -> bool {
    cluster.service_accounts.get(account).is_some_and(|account| account.via == Via::PodIdentity)
}

fn fargate_selectors(cluster: &Cluster) -> impl Iterator<Item = &FargateSelector> {
    cluster.fargate_profiles.values().flat_map(|profile| &profile.selectors)
}

fn is_fargate_alone(cluster: &Cluster) -> bool {
    !cluster.expects_ordinary_nodes() && cluster.auto_mode.is_none()
}

/// Whether CoreDNS can run on the group's nodes from the start.
fn takes_system_pods(group: &NodeGroup) -> bool {
    let tolerated =
        |taint: &Taint| taint.effect == TaintEffect::PreferNoSchedule || taint.key == "CriticalAddonsOnly";
    !group.os.is_windows() && group.size.desired > 0 && group.taints.iter().all(tolerated)
}

impl Checks<'_> {
    pub(super) fn workloads(&mut self) {
        let cluster = self.cluster;
        for (name, addon) in &cluster.addons {
            self.addon(name, addon, KeyPath::of("addons").name(name));
        }
        for (key, account) in &cluster.service_accounts {
            let path = KeyPath::of("serviceAccounts").name(key);
            for (key, value) in &account.labels {
                self.key_and_value(key, value, path.keys("labels").name(key), "label");
            }
            // An annotation's key has a label's form, and its value is free.
            for key in account.annotations.keys() {
                self.key_and_value(key, "", path.keys("annotations").name(key), "Kubernetes annotation");
            }
            self.service_account(account, path);
        }
        self.at_most(
            cluster.service_accounts.len(),
            5000,
            KeyPath::of("serviceAccounts"),
            "service accounts with a role",
        );
        self.fargate();
        self.controllers();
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
        if has_pod_identity(self.cluster, &twin) {
            let message = format!("the add-on {} gives this service account a role already", quoted(name));
            let help = format!("Move these settings to {}.", quoted(&format!("addons.{name}.role")));
            self.advise(ROLE_CONFLICT, KeyPath::of("serviceAccounts").name(twin), message, help);
        }
        if is_fargate_alone(self.cluster) {
            let help = "Add a node group, or set `role: false` and give its service account a role with `via: irsa`.";
            self.advise(
                INCOMPATIBLE,
                path,
                "the add-on gets its role by Pod Identity, which Fargate lacks",
                help,
            );
        }
    }

    fn service_account(&mut self, account: &ServiceAccount, path: KeyPath) {
        self.name(&account.namespace, &text::NAMESPACE, path.clone(), "a namespace");
        self.name(&account.name, &text::DOMAIN, path.clone(), "a service account");
        let takes_all = |selector: &FargateSelector| {
            selector.labels.is_empty() && selector.namespace == account.namespace
        };
        if account.via == Via::PodIdentity
            && (is_fargate_alone(self.cluster) || fargate_selectors(self.cluster).any(takes_all))
        {
            self.advise(
                INCOMPATIBLE,
                path.keys("via"),
                "these pods run on Fargate, which lacks Pod Identity",
                "Set `via: irsa`.",
            );
        }
    }

    fn fargate(&mut self) {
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

    fn controllers(&mut self) {
        let cluster = self.cluster;
        if let Drainer::Handler { image } = &cluster.drainer {
            self.image(image.as_deref(), KeyPath::of("drainer.image"));
        }
        let Autoscaler::ClusterAutoscaler { image, args } = &cluster.autoscaler else { return };
        let path = KeyPath::of("autoscaler");
        self.image(image.as_deref(), path.keys("image"));
        for arg in args.iter().filter(|arg| !arg.starts_with('-') || arg.contains(" --")) {
            let help = "Write each flag as an item of the list, with its value after `=`.";
            self.advise(
                INVALID_VALUE,
                path.keys("args").name(arg),
                format!("{} is not one flag", quoted(arg)),
                help,
            );
        }
        if !cluster.node_groups.values().any(|group| group.autoscale) {
            self.advise(
                UNUSED,
                path,
                "the Cluster Autoscaler has no group to size",
                "It sizes this spec's groups that do not set `autoscale: false`.",
            );
        }
    }

    fn image(&mut self, image: Option<&str>, path: KeyPath) {
        let is_reference = |image: &str| {
            !image.is_empty()
                && !image.contains("://")
                && image.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@".contains(c))
        };
        if let Some(image) = image.filter(|image| !is_reference(image)) {
            let help = text::way_out(image, "Write `registry/repository:tag`.".into());
            self.advise(INVALID_NAME, path, format!("{} is not the name of an image", quoted(image)), help);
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

    fn homes(&mut self) {
        let cluster = self.cluster;
        if cluster.auto_mode.is_some() {
            return;
        }
        let groups = || cluster.node_groups.values();
        // A pattern is given the benefit of the doubt.
        let on_fargate = fargate_selectors(cluster)
            .any(|selector| selector.namespace == "kube-system" || selector.namespace.contains(['*', '?']));
        let has_home = on_fargate || groups().any(takes_system_pods);
        let dns_is_placed =
            cluster.addons.get("coredns").is_none_or(|addon| addon.config.contains_key("tolerations"));
        let homeless = !has_home && !dns_is_placed;
        if cluster.autoscaler == Autoscaler::Karpenter && has_pod_identity(cluster, KARPENTER_ACCOUNT) {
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
        } else if homeless && fargate_selectors(cluster).next().is_some() {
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
