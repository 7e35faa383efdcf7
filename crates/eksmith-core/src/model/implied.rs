//! What follows from a cluster's settings taken together.

use std::collections::BTreeSet;

use super::{Autoscaler, Cluster, Drainer, FargateSelector, NodeGroup, Strategy, Via};
use crate::suggest::{choose, quoted};

/// The add-on that hands Pod Identity credentials to pods.
pub const POD_IDENTITY_AGENT: &str = "eks-pod-identity-agent";

/// The service account that Karpenter's role is for, as `namespace/name`.
pub const KARPENTER_ACCOUNT: &str = "kube-system/karpenter";

/// The VPC endpoints without which no node joins from a subnet that has no route to the internet. EKS User
/// Guide, "Deploy private clusters with limited internet access".
pub const NODE_ENDPOINTS: [&str; 4] = ["ec2", "ecr.api", "ecr.dkr", "s3"];

impl Cluster {
    /// The group that someone asks for by name, or a message that says which there are.
    pub fn group_named(&self, name: &str) -> Result<&NodeGroup, String> {
        self.node_groups.get(name).ok_or_else(|| {
            let names: Vec<_> = self.node_groups.keys().map(String::as_str).collect();
            let others = if names.is_empty() { "It has none.".into() } else { choose(name, &names) };
            format!("the spec has no node group {}. {others}", quoted(name))
        })
    }

    /// Whether pods run on EC2 nodes other than Auto Mode's, or nothing says yet where they will run.
    pub(crate) fn expects_ordinary_nodes(&self) -> bool {
        !self.node_groups.is_empty()
            || self.autoscaler == Autoscaler::Karpenter
            || (self.auto_mode.is_none() && self.fargate_profiles.is_empty())
    }

    /// Whether Fargate is the only place where pods run.
    pub(crate) fn has_only_fargate(&self) -> bool {
        !self.expects_ordinary_nodes() && self.auto_mode.is_none()
    }

    /// The selectors of all Fargate profiles.
    pub(crate) fn fargate_selectors(&self) -> impl Iterator<Item = &FargateSelector> {
        self.fargate_profiles.values().flat_map(|profile| &profile.selectors)
    }

    /// Whether `serviceAccounts` gives this `namespace/name` a role by Pod Identity.
    pub(crate) fn has_pod_identity(&self, account: &str) -> bool {
        self.service_accounts.get(account).is_some_and(|account| account.via == Via::PodIdentity)
    }

    /// Whether any role reaches its pods by Pod Identity.
    pub(crate) fn uses_pod_identity(&self) -> bool {
        self.service_accounts.values().any(|account| account.via == Via::PodIdentity)
            || self.addons.values().any(|addon| addon.identity.is_some())
            || self.autoscaler != Autoscaler::None
            || matches!(self.drainer, Drainer::Handler { .. })
    }

    /// The add-ons that the cluster has unless the spec sets them to `false`.
    pub(crate) fn needed_addons(&self) -> Vec<&'static str> {
        let (own, nodes) = (self.target.attach.is_none(), self.expects_ordinary_nodes());
        let needs = [
            ("vpc-cni", own && nodes),
            ("kube-proxy", own && nodes),
            ("coredns", own && (nodes || !self.fargate_profiles.is_empty())),
            (POD_IDENTITY_AGENT, nodes && self.uses_pod_identity()),
        ];
        needs.into_iter().filter_map(|(name, needed)| needed.then_some(name)).collect()
    }

    /// What `endpoints: required` stands for: the services that the nodes, and what eksmith runs on them,
    /// call. Beyond the nodes' own, each follows from the IAM actions of what runs.
    pub fn required_endpoints(&self) -> BTreeSet<&'static str> {
        let signals =
            self.node_groups.values().any(|group| group.update.strategy == Strategy::CloudFormation);
        // Past Lambda's longest run, the function carries on by invoking itself.
        let hands_over = matches!(self.drainer, Drainer::Lambda { .. })
            && (self.node_groups.values()).any(|group| {
                group.kind == super::GroupKind::SelfManaged && group.update.drain_timeout.as_secs() > 900
            });
        let needs: [(bool, &[&str]); 10] = [
            (true, &NODE_ENDPOINTS),
            (self.oidc, &["sts"]),
            (self.uses_pod_identity(), &["eks-auth"]),
            (signals, &["cloudformation"]),
            (self.auto_mode.is_some(), &["eks-auth"]),
            (matches!(self.autoscaler, Autoscaler::ClusterAutoscaler { .. }), &["autoscaling", "eks"]),
            (self.autoscaler == Autoscaler::Karpenter, &["eks", "sqs", "ssm"]),
            (matches!(self.drainer, Drainer::Handler { .. }), &["autoscaling", "sqs"]),
            (matches!(self.drainer, Drainer::Lambda { .. }), &["autoscaling", "eks"]),
            (hands_over, &["lambda"]),
        ];
        needs.into_iter().filter(|(needed, _)| *needed).flat_map(|(_, services)| services).copied().collect()
    }
}
