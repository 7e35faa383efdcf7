//! The Kubernetes version: whether EKS offers it, and whether the cluster is ready to move to it.

use std::collections::BTreeSet;

use crate::cfn::{Kind, names};
use crate::finding::KeyPath;
use crate::finding::account::{
    GROUP_LAGS, INSIGHT, INSIGHT_WARNING, NODES_TOO_OLD, SUBNET_FULL, SUPPORT_ENDED, VERSION_NOT_OFFERED,
    VERSION_SURCHARGE,
};
use crate::model::{Support, Version};
use crate::parts::checking::account::{AccountChecks, list};
use crate::parts::checking::setting::Setting;
use crate::steps::Effect;

/// How many minor versions a kubelet may trail the API server. EKS User Guide, "Update existing cluster to
/// new Kubernetes version".
const SKEW: u16 = 3;
/// What EKS may take from the control plane's subnets for its new interfaces. EKS User Guide, "Update
/// existing cluster to new Kubernetes version".
const UPGRADE_ADDRESSES: u32 = 5;

impl<'a> AccountChecks<'a> {
    pub fn version(&mut self) -> Option<()> {
        let (plane, wanted) = (self.cluster.control_plane.as_ref()?, self.cluster.version?);
        let moves = self.creates(Kind::Cluster) || self.upgrades().is_some();
        if !moves && !self.sets(&Kind::Cluster.into(), &[Setting::Support]) {
            return None;
        }
        let at = KeyPath::of("version");
        let offered = self.ask(&self.facts.survey.versions, (), &at)?;
        let standard = list(offered.iter().filter(|(_, extended)| !**extended).map(|(version, _)| version));
        match offered.get(&wanted) {
            None if moves => {
                let message = format!("EKS does not offer {wanted} in {}", self.cluster.target.region);
                self.advise(
                    VERSION_NOT_OFFERED,
                    &at,
                    message,
                    format!("It offers {}.", list(offered.keys())),
                );
            }
            // EKS User Guide, "Prevent increased cluster costs by disabling EKS extended support".
            Some(true) if plane.support == Support::Standard => {
                let message = format!("standard support for {wanted} has ended; it goes on for {standard}");
                self.report(SUPPORT_ENDED, &KeyPath::of("controlPlane.support"), message);
            }
            Some(true) if moves => {
                let message = format!("{wanted} is in extended support, for which EKS charges extra");
                self.advise(VERSION_SURCHARGE, &at, message, format!("In standard support: {standard}."));
            }
            _ => {}
        }
        None
    }

    /// The versions from and to which the plan takes a live control plane.
    pub fn upgrades(&self) -> Option<(Version, Version)> {
        let (from, to) = (self.live_cluster()?.version, self.cluster.version?);
        let changed = self.effect(&Kind::Cluster.into()).is_some_and(|effect| effect < Effect::Create);
        (changed && from < to).then_some((from, to))
    }

    pub fn upgrade(&mut self) {
        let Some((from, to)) = self.upgrades() else { return };
        let at = KeyPath::of("version");
        self.insights(to, &at);
        self.upgrade_addresses(&at);
        self.kubelet_skew(to, &at);
        self.lagging_groups(from, to, &at);
    }

    fn insights(&mut self, to: Version, at: &KeyPath) {
        let insights = self.ask(&self.facts.survey.insights, (), at).into_iter().flatten();
        for insight in insights.filter(|insight| insight.version.is_none_or(|version| version <= to)) {
            let code = match insight.status.as_str() {
                "ERROR" if !self.force => INSIGHT,
                "ERROR" | "WARNING" => INSIGHT_WARNING,
                _ => continue,
            };
            self.report(code, at, format!("EKS insight `{}`: {}", insight.name, insight.reason));
        }
    }

    fn upgrade_addresses(&mut self, at: &KeyPath) -> Option<()> {
        let ids = &self.live_cluster()?.subnet_ids;
        let free: u32 = self
            .subnets(ids.iter().map(String::as_str), at)?
            .iter()
            .map(|(_, subnet)| subnet.free_addresses)
            .sum();
        if free < UPGRADE_ADDRESSES {
            let subnets = list(ids);
            let message = format!(
                "an upgrade needs {UPGRADE_ADDRESSES} free addresses in {subnets}, which have {free}"
            );
            self.report(SUBNET_FULL, at, message);
        }
        None
    }

    fn kubelet_skew(&mut self, to: Version, at: &KeyPath) -> Option<()> {
        let nodes = self.ask(&self.facts.survey.nodes, (), at)?;
        let renewed = self.plan.changes.iter().filter(|change| change.effect != Effect::InPlace);
        let leaving: BTreeSet<&str> = renewed.flat_map(|change| self.instances_of(&change.part)).collect();
        let staying =
            nodes.iter().filter(|node| !node.instance_id.as_deref().is_some_and(|id| leaving.contains(id)));
        let too_old: Vec<_> = staying
            .filter_map(|node| Some((&node.name, node.version?)))
            .filter(|(_, version)| version.minor + SKEW < to.minor)
            .map(|(name, version)| format!("{name} ({version})"))
            .collect();
        if !too_old.is_empty() {
            let message =
                format!("these nodes would be more than {SKEW} versions behind {to}: {}", list(too_old));
            self.report(NODES_TOO_OLD, at, message);
        }
        None
    }

    /// EKS API Reference, "UpdateClusterVersion", demands that managed groups match the control plane before
    /// each step of an upgrade. AWS's staff say that they may trail by three versions
    /// (aws/containers-roadmap#2250), so less than that only warns.
    fn lagging_groups(&mut self, from: Version, to: Version, at: &KeyPath) {
        for name in self.foreign_groups(at) {
            let Some(Some(version)) = self.ask(&self.facts.survey.group_versions, name, at) else { continue };
            let group = format!("managed node group `{name}`, which is not this spec's, is at {version}");
            if version.minor + SKEW < to.minor {
                self.report(NODES_TOO_OLD, at, format!("{group}, more than {SKEW} versions behind {to}"));
            } else if version.minor + 1 < to.minor {
                self.report(GROUP_LAGS, at, format!("{group} while the cluster goes from {from} to {to}"));
            }
        }
    }

    pub fn foreign_groups(&mut self, at: &KeyPath) -> Vec<&'a String> {
        let target = &self.cluster.target;
        let ours: BTreeSet<&str> = self.facts.live.groups.values().map(|group| group.name.as_str()).collect();
        // A stack that failed or is under way has no outputs to name its group.
        let stems = self.cluster.node_groups.iter().map(|(key, group)| names::group_stem(target, key, group));
        let stems: BTreeSet<String> = stems.collect();
        let is_ours = |name: &str| {
            ours.contains(name) || name.rsplit_once('-').is_some_and(|(stem, _)| stems.contains(stem))
        };
        let all = self.ask(&self.facts.survey.managed_groups, (), at).into_iter().flatten();
        all.filter(|name| !is_ours(name)).collect()
    }
}
