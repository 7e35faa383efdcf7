//! Node roles, their instance profiles, and how their nodes are let into the cluster.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::iam;
use super::iam::{RolePurpose, Trust};
use crate::cfn::{Expr, Input, Kind, Part, Shared, Stack, Template, names, output, properties};
use crate::finding::KeyPath;
use crate::model::{Cluster, GroupKind, NodeGroup, NodeRole, NodeRoleId, Os, RoleDefinition, Strategy};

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
    Part::named(Kind::NodeRole, &key)
}

/// The stack of a group's role or, if that was made elsewhere, of the instance profile made for it.
pub fn role_part(cluster: &Cluster, group: &NodeGroup) -> Part {
    let given = |identity: &str| Part::new(Kind::NodeRole, format!("given/{}", names::digest(identity, 12)));
    match (&group.role, &group.instance_profile, &group.launch_template) {
        (NodeRole::Made(id), ..) => node_role_part(cluster, id),
        (NodeRole::Existing { arn }, ..) => given(&names::identity(arn)),
        (NodeRole::OfInstanceProfile, Some(profile), _) => given(profile),
        (NodeRole::OfInstanceProfile, None, own) => given(own.as_ref().map_or("", |own| &own.id)),
    }
}

/// The stack of the access entry of a group's role.
pub fn access_part(cluster: &Cluster, group: &NodeGroup) -> Part {
    Part::new(Kind::NodeAccess, role_part(cluster, group).key)
}

pub fn role_arn(t: &mut Template, group: &NodeGroup) -> Expr {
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
pub fn needs_profile(group: &NodeGroup) -> bool {
    group.kind == GroupKind::SelfManaged
        && group.instance_profile.is_none()
        && group.launch_template.is_none()
}

/// The groups of each role in use, by [`role_part`].
pub fn users(cluster: &Cluster) -> BTreeMap<Part, Vec<(&String, &NodeGroup)>> {
    let mut users: BTreeMap<Part, Vec<_>> = BTreeMap::new();
    for (key, group) in &cluster.node_groups {
        users.entry(role_part(cluster, group)).or_default().push((key, group));
    }
    users
}

/// What every node needs of its role. EKS User Guide, "Amazon EKS node IAM role".
pub fn needs(cluster: &Cluster) -> RolePurpose {
    let mut needs = RolePurpose {
        trust: Trust::service("ec2", &cluster.target),
        managed_policies: vec!["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly"],
        ..RolePurpose::default()
    };
    needs.add_cni(cluster);
    needs
}

/// The stacks of roles and instance profiles, and then those of access entries.
pub fn stacks(cluster: &Cluster, spec: &Value) -> Vec<Stack> {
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
            instance_profile(&mut t, names::last_in(arn).into());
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
    // Bottlerocket signals through the API, where the other systems use cfn-signal, which needs no
    // permission. CloudFormation User Guide, "CloudFormation helper scripts reference". That Bottlerocket
    // needs this one is assumed.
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

pub fn instance_profile(t: &mut Template, role_name: Expr) {
    let profile =
        t.resource("Profile", "IAM::InstanceProfile", properties! { "Roles": [role_name] => InPlace });
    t.output(output::INSTANCE_PROFILE, profile);
}

/// Made before any group, since the entry that EKS would make for a managed one outlives it, and keeps a new
/// role of the same name from joining (aws/containers-roadmap#2631).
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

pub fn node_entry(t: &mut Template, role: &Expr, windows: bool) {
    t.wait_for(Kind::Cluster);
    let kind = if windows { "EC2_WINDOWS" } else { "EC2_LINUX" };
    let properties = properties! {
        "ClusterName": t.cluster.target.name => Replace,
        "PrincipalArn": role => ReplaceByName,
        "Type": kind => Replace,
    };
    t.tagged("Entry", "EKS::AccessEntry", properties);
}

/// Where the role with this key of [`node_role_part`] is written.
pub fn source(key: &str) -> KeyPath {
    let mut pieces = key.split('/');
    match (pieces.next(), pieces.next()) {
        (Some("shared"), Some(name)) => KeyPath::of("roles").name(name),
        (Some("group"), Some(name)) => KeyPath::group(name).keys("role"),
        _ => KeyPath::of("nodeGroups"),
    }
}
