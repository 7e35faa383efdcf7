//! The aws-auth ConfigMap, on an attached cluster that has no access entries.

use std::collections::BTreeSet;

use crate::cfn::{Kind, Part, Revision, SETTINGS, names, output};
use crate::model::{Autoscaler, Cluster, Drainer, NodeRole};
use crate::parts::roles::node_role;

/// An entry of the aws-auth ConfigMap, for a cluster that has no access entries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RoleMapping {
    /// The stack whose output the role's ARN is.
    pub part: Part,
    /// That output's key.
    pub output: &'static str,
    /// The ARN, if the role was made elsewhere.
    pub role: Option<String>,
    /// The name that Kubernetes sees, in which the authenticator fills in values such as the node's name.
    pub username: String,
    /// The Kubernetes groups that the role joins, such as `system:nodes`.
    pub groups: Vec<String>,
}

impl RoleMapping {
    /// The entry for the role of a group that has this stack.
    pub(crate) fn of_group(part: Part, stack: &Revision) -> Self {
        let windows = stack.record(SETTINGS).get("os").is_some_and(|os| os.starts_with("windows"));
        Self::of_nodes(part, output::ROLE_ARN, None, windows)
    }

    /// The entry that lets nodes join. EKS User Guide, "Grant IAM users access to Kubernetes with a
    /// ConfigMap", and for Windows "Deploy Windows nodes on EKS clusters".
    fn of_nodes(part: Part, output: &'static str, role: Option<String>, windows: bool) -> Self {
        let groups = ["system:bootstrappers", "system:nodes"].into_iter();
        let groups: BTreeSet<&str> = groups.chain(windows.then_some("eks:kube-proxy-windows")).collect();
        let username = "system:node:{{EC2PrivateDNSName}}".into();
        Self { part, output, role, username, groups: groups.into_iter().map(String::from).collect() }
    }
}

/// What stands in for access entries where the aws-auth ConfigMap is the only way in; otherwise nothing.
pub fn role_mappings(cluster: &Cluster) -> Vec<RoleMapping> {
    if cluster.access.entries_supported {
        return Vec::new();
    }
    let mut mappings = Vec::new();
    for (part, groups) in node_role::users(cluster) {
        let (key, group) = groups[0];
        let (part, role) = match &group.role {
            NodeRole::Made(_) => (part, None),
            NodeRole::Existing { arn } => (Part::named(Kind::Group, key), Some(arn.clone())),
            NodeRole::OfInstanceProfile => (Part::named(Kind::Group, key), None),
        };
        mappings.push(RoleMapping::of_nodes(part, output::ROLE_ARN, role, group.os.is_windows()));
    }
    if cluster.autoscaler == Autoscaler::Karpenter {
        mappings.push(RoleMapping::of_nodes(Part::karpenter(), output::NODE_ROLE_ARN, None, false));
    }
    if matches!(cluster.drainer, Drainer::Lambda { .. }) {
        let name = names::drainer_group(&cluster.target);
        let (part, groups) = (Part::lambda(), vec![name.clone()]);
        mappings.push(RoleMapping { part, output: output::ROLE_ARN, role: None, username: name, groups });
    }
    mappings
}
