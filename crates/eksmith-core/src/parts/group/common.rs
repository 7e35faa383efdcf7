//! What both types of group, and their launch templates, are made from.

use serde_json::Value;

use crate::cfn::{ClusterAttribute, Expr, Kind, Template, names, output};
use crate::model::{NodeGroup, NodeSecurityGroup};
use crate::parts::roles::node_role;

/// What both types of group are made from.
pub struct Common {
    pub name: Expr,
    pub role: Expr,
    pub subnets: Value,
    pub desired_size: Expr,
    pub template_id: Expr,
    pub template_version: Expr,
}

/// The name of a self-managed group's instance profile, unless only the user's launch template has it.
pub fn instance_profile(t: &mut Template, group: &NodeGroup) -> Option<Expr> {
    let given = group.instance_profile.as_deref().map(|name_or_arn| names::last_in(name_or_arn).into());
    let made = || t.output_of(node_role::role_part(t.cluster, group), output::INSTANCE_PROFILE);
    given.or(node_role::needs_profile(group).then(made))
}

/// The one security group with the cluster's tag. Load balancer controllers fail on a node that has two.
/// terraform-aws-modules/terraform-aws-eks, docs/faq.md.
pub fn cluster_security_group(t: &mut Template) -> Expr {
    t.settings.record("network.nodeSecurityGroup");
    match t.cluster.network.node_security_group {
        NodeSecurityGroup::Cluster => t.cluster_attribute(ClusterAttribute::SecurityGroupId),
        NodeSecurityGroup::Separate => t.output_of(Kind::Cluster, output::NODE_SECURITY_GROUP_ID),
    }
}
