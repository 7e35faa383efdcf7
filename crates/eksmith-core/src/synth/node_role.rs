//! Node roles, their instance profiles, and how their nodes are let into the cluster.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::expr::Expr;
use super::iam::{self, Needs, Trust};
use super::template::Template;
use crate::model::{
    Autoscaler, Cluster, Drainer, GroupKind, IpFamily, NodeGroup, NodeRole, NodeRoleId, Os, RoleDefinition,
    Strategy,
};
use crate::names;
use crate::stack::{Input, Kind, Part, Shared, Stack, output};

/// An entry of the aws-auth ConfigMap, for a cluster that has no access entries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RoleMapping {
    /// The stack whose output the role's ARN is.
    pub part: Part,
    /// That output's key.
    pub output: &'static str,
    /// The ARN, if the role was made elsewhere.
    pub role: Option<String>,
    pub username: String,
    pub groups: Vec<String>,
}

impl RoleMapping {
    pub(crate) fn of_nodes(part: Part, output: &'static str, role: Option<String>, windows: bool) -> Self {
        let groups = ["system:bootstrappers", "system:nodes"].into_iter();
        let groups: BTreeSet<&str> = groups.chain(windows.then_some("eks:kube-proxy-windows")).collect();
        let username = "system:node:{{EC2PrivateDNSName}}".into();
        Self { part, output, role, username, groups: groups.into_iter().map(String::from).collect() }
    }
}

/// The stack of a role that the spec makes. A role with another name or path is another stack, so that the old
/// one can serve its nodes until they are gone.
pub fn node_role_part(cluster: &Cluster, id: &NodeRoleId) -> Part {
    let mut key = match id {
        NodeRoleId::Default => "default".into(),
        NodeRoleId::DefaultWindows => "windows".into(),
        NodeRoleId::Shared(name) => format!("shared/{name}"),
        NodeRoleId::OfGroup(name) => format!("group/{name}"),
    };
    if let Some(role) = cluster.node_roles.get(id).filter(|role| role.name.is_some() || role.path.is_some()) {
        key = format!("{key}/{}", names::digest(json!([role.name, role.path]).to_string(), 8));
    }
    super::part(Kind::NodeRole, &key)
}

/// The stack of a group's role or, if that was made elsewhere, of the instance profile made for it.
pub(super) fn role_part(cluster: &Cluster, group: &NodeGroup) -> Part {
    let given = |identity: &str| Part::new(Kind::NodeRole, format!("given/{}", names::digest(identity, 12)));
    match (&group.role, &group.instance_profile, &group.launch_template) {
        (NodeRole::Made(id), ..) => node_role_part(cluster, id),
        (NodeRole::Existing { arn }, ..) => given(&iam::identity(arn)),
        (NodeRole::OfInstanceProfile, Some(profile), _) => given(profile),
        (NodeRole::OfInstanceProfile, None, own) => given(own.as_ref().map_or("", |own| &own.id)),
    }
}

/// The stack of the access entry of a group's role.
pub(super) fn access_part(cluster: &Cluster, group: &NodeGroup) -> Part {
    Part::new(Kind::NodeAccess, role_part(cluster, group).key)
}

pub(super) fn role_arn(t: &mut Template, group: &NodeGroup) -> Expr {
    match &group.role {
        NodeRole::Made(id) => t.output_of(node_role_part(t.cluster, id), output::ROLE_ARN),
        NodeRole::Existing { arn } => arn.into(),
        NodeRole::OfInstanceProfile => t.parameter(
            output::ROLE_ARN,
            Input::Unknown("the ARN of the role in the nodes' instance profile"),
        ),
    }
}

/// Whether a group's instances take a profile that is made with its role. EKS makes a managed group's.
pub(super) fn needs_profile(group: &NodeGroup) -> bool {
    group.kind == GroupKind::SelfManaged
        && group.instance_profile.is_none()
        && group.launch_template.is_none()
}

/// The groups of each role in use, by [`role_part`].
fn users(cluster: &Cluster) -> BTreeMap<Part, Vec<(&String, &NodeGroup)>> {
    let mut users: BTreeMap<Part, Vec<_>> = BTreeMap::new();
    for (key, group) in &cluster.node_groups {
        users.entry(role_part(cluster, group)).or_default().push((key, group));
    }
    users
}

/// What every node needs of its role.
pub(super) fn needs(cluster: &Cluster) -> Needs {
    let mut needs = Needs {
        trust: Trust::service("ec2", &cluster.target),
        managed_policies: vec!["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly"],
        statements: Vec::new(),
    };
    needs.add_cni(cluster);
    needs
}

impl Needs {
    /// What the VPC CNI needs, of the node's role or of its own.
    pub(super) fn add_cni(&mut self, cluster: &Cluster) {
        match cluster.network.ip_family {
            IpFamily::Ipv4 => self.managed_policies.push("AmazonEKS_CNI_Policy"),
            IpFamily::Ipv6 => self.statements.extend(iam::ipv6_cni(&cluster.target)),
        }
    }
}

/// The stacks of roles and instance profiles, and then those of access entries.
pub(super) fn stacks(cluster: &Cluster, spec: &Value) -> Vec<Stack> {
    let users = users(cluster);
    let mut stacks = Vec::new();
    for (id, definition) in &cluster.node_roles {
        let part = node_role_part(cluster, id);
        let groups = users.get(&part).map_or(&[][..], Vec::as_slice);
        stacks.push(made_role(Template::new(cluster, spec, part), id, definition, groups));
    }
    for (part, groups) in &users {
        if let Some((_, group)) = groups.iter().find(|(_, group)| needs_profile(group))
            && let NodeRole::Existing { arn } = &group.role
        {
            let mut t = Template::new(cluster, spec, part.clone());
            instance_profile(&mut t, iam::name_in(arn).into());
            stacks.push(t.finish());
        }
    }
    if cluster.access.entries_supported {
        stacks.extend(users.values().map(|groups| access(cluster, spec, groups[0].1)));
    }
    stacks
}

fn made_role(
    mut t: Template,
    id: &NodeRoleId,
    definition: &RoleDefinition,
    groups: &[(&String, &NodeGroup)],
) -> Stack {
    match id {
        NodeRoleId::Shared(name) => t.settings.record_named("roles", name),
        NodeRoleId::OfGroup(name) => {
            t.settings.put(&format!("nodeGroups.{name}.role"), &t.settings.spec["nodeGroups"][name]["role"]);
        }
        NodeRoleId::Default | NodeRoleId::DefaultWindows => {}
    }
    let mut needs = needs(t.cluster);
    // Bottlerocket signals through the API, where the other systems use cfn-signal, which needs no permission.
    let signals =
        |group: &NodeGroup| group.os == Os::Bottlerocket && group.update.strategy == Strategy::CloudFormation;
    if groups.iter().any(|(_, group)| signals(group)) {
        let stacks = iam::arn(&t.cluster.target, "cloudformation", "stack/*");
        needs.statements.push(iam::allow(&["cloudformation:SignalResource"], stacks));
    }
    let arn = t.role("Role", definition, needs);
    t.output(output::ROLE_ARN, arn);
    if groups.iter().any(|(_, group)| needs_profile(group)) {
        instance_profile(&mut t, Expr::of("Role"));
    }
    t.finish()
}

pub(super) fn instance_profile(t: &mut Template, role_name: Expr) {
    let profile = t.resource("Profile", "IAM::InstanceProfile", json!({"Roles": [role_name]}));
    t.output(output::INSTANCE_PROFILE, profile);
}

/// Made before any group, since the entry that EKS would make for a managed one outlives its role.
fn access(cluster: &Cluster, spec: &Value, group: &NodeGroup) -> Stack {
    let mut t = Template::new(cluster, spec, access_part(cluster, group));
    let principal = role_arn(&mut t, group);
    node_entry(&mut t, &principal, group.os.is_windows());
    if let NodeRole::Existing { arn } = &group.role
        && cluster.target.attach.is_some()
    {
        t.share("Entry", Shared::AccessEntry { principal: arn.clone() });
    }
    t.finish()
}

pub(super) fn node_entry(t: &mut Template, role: &Expr, windows: bool) {
    t.wait_for(Kind::Cluster);
    let kind = if windows { "EC2_WINDOWS" } else { "EC2_LINUX" };
    let properties = json!({"ClusterName": t.cluster.target.name, "PrincipalArn": role, "Type": kind});
    t.tagged("Entry", "EKS::AccessEntry", properties);
}

/// What stands in for access entries where the aws-auth ConfigMap is the only way in; otherwise nothing.
pub fn role_mappings(cluster: &Cluster) -> Vec<RoleMapping> {
    if cluster.access.entries_supported {
        return Vec::new();
    }
    let mut mappings = Vec::new();
    for (part, groups) in users(cluster) {
        let (key, group) = groups[0];
        let (part, role) = match &group.role {
            NodeRole::Made(_) => (part, None),
            NodeRole::Existing { arn } => (super::part(Kind::Group, key), Some(arn.clone())),
            NodeRole::OfInstanceProfile => (super::part(Kind::Group, key), None),
        };
        mappings.push(RoleMapping::of_nodes(part, output::ROLE_ARN, role, group.os.is_windows()));
    }
    if cluster.autoscaler == Autoscaler::Karpenter {
        mappings.push(RoleMapping::of_nodes(super::karpenter::part(), output::NODE_ROLE_ARN, None, false));
    }
    if matches!(cluster.drainer, Drainer::Lambda { .. }) {
        let name = super::lambda::kubernetes_name(&cluster.target);
        let (part, groups) = (super::lambda::part(), vec![name.clone()]);
        mappings.push(RoleMapping { part, output: output::ROLE_ARN, role: None, username: name, groups });
    }
    mappings
}
