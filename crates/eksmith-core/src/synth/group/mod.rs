//! A node group's stack, which is the same whether the cluster is ours or attached.

mod launch_template;
mod managed;
mod self_managed;

use serde_json::{Value, json};

pub(super) use self_managed::{LONGEST_HOOK_SECONDS, LONGEST_SIGNAL_WAIT, hook_seconds};

use super::expr::Expr;
use super::template::Template;
use super::{addon, iam, node_role, record_subnet_tier, tags};
use crate::model::{Cluster, Drainer, GroupKind, NodeGroup, NodeRole, NodeRoleId, NodeSecurityGroup};
use crate::names;
use crate::stack::{ClusterAttribute, Input, Kind, Part, Stack, output, resource};

/// What both types of group are made from.
struct Common {
    name: Expr,
    role: Expr,
    subnets: Value,
    desired_size: Expr,
    template_id: Expr,
    template_version: Expr,
}

pub(super) fn stack(cluster: &Cluster, spec: &Value, key: &str, group: &NodeGroup) -> Stack {
    let mut t = Template::new(cluster, spec, super::part(Kind::Group, key));
    t.user_tags = tags::written(cluster, group);
    record_settings(&mut t, key, group);
    t.after.extend([Kind::Cluster.into(), Kind::Egress.into(), node_role::access_part(cluster, group)]);
    t.after.extend(addon::BEFORE_NODES.map(|name| Part::new(Kind::Addon, name)));

    let generation = t.parameter_or("Generation", Input::Generation, Some(1));
    let name = Expr::Join("-", vec![names::group_stem(&cluster.target, key, group).into(), generation]);
    let (template_id, template_version) = match &group.launch_template {
        Some(own) => (Expr::from(&own.id), own.version.to_string().into()),
        None => (
            launch_template::add(&mut t, key, group, &name),
            Expr::GetAtt(resource::LAUNCH_TEMPLATE.into(), "LatestVersionNumber"),
        ),
    };
    let common = Common {
        name,
        role: node_role::role_arn(&mut t, group),
        subnets: t.subnets(&group.subnets, &group.zones),
        desired_size: t.parameter_or("DesiredSize", Input::DesiredSize, Some(group.size.desired)),
        template_id,
        template_version,
    };
    let kind = match group.kind {
        GroupKind::Managed => {
            managed::add(&mut t, key, group, &common);
            "managed"
        }
        GroupKind::SelfManaged => {
            self_managed::add(&mut t, key, group, &common);
            "selfManaged"
        }
    };
    if !group.has_own_image() {
        t.record_pin();
    }
    t.records.insert("asgTags".into(), json!(tags::asg_tags(cluster, key, group)));
    t.records.insert("update".into(), json!(group.update));
    if let Some(profile) = instance_profile(&mut t, group) {
        t.output(output::INSTANCE_PROFILE, profile);
    }
    t.output(output::GROUP_TYPE, kind);
    t.output(output::GROUP_NAME, common.name);
    t.output(output::ROLE_ARN, common.role);
    t.output(output::LAUNCH_TEMPLATE_ID, common.template_id);
    t.finish()
}

/// The name of a self-managed group's instance profile, unless only the user's launch template has it.
fn instance_profile(t: &mut Template, group: &NodeGroup) -> Option<Expr> {
    let given = group.instance_profile.as_deref().map(|name_or_arn| iam::name_in(name_or_arn).into());
    let made = || t.output_of(node_role::role_part(t.cluster, group), output::INSTANCE_PROFILE);
    given.or(node_role::needs_profile(group).then(made))
}

/// The one security group with the cluster's tag. Load balancer controllers fail on a node that has two.
pub(super) fn cluster_security_group(t: &mut Template) -> Expr {
    t.settings.record("network.nodeSecurityGroup");
    match t.cluster.network.node_security_group {
        NodeSecurityGroup::Cluster => t.cluster_attribute(ClusterAttribute::SecurityGroupId),
        NodeSecurityGroup::Separate => t.output_of(Kind::Cluster, output::NODE_SECURITY_GROUP_ID),
    }
}

fn record_settings(t: &mut Template, key: &str, group: &NodeGroup) {
    let spec = t.settings.spec;
    let written = &spec["nodeGroups"][key];
    for (name, value) in written.as_object().into_iter().flatten() {
        if !(name == "role" && value.is_object()) {
            t.settings.put(name, value);
        }
    }
    // Of a role's definition, only what makes it another role reaches the group.
    let definition = match &group.role {
        NodeRole::Made(NodeRoleId::Shared(name)) => &spec["roles"][name],
        _ => &written["role"],
    };
    t.settings.put("role", &json!({"name": definition["name"], "path": definition["path"]}));
    if matches!(group.role, NodeRole::Made(NodeRoleId::OfGroup(_))) {
        t.settings.put("role", &json!("its own"));
    }
    record_subnet_tier(t, &group.subnets);
    if group.launch_template.is_none() {
        t.settings.record_keys(
            "network",
            &["ipFamily", "serviceCidr", "prefixDelegation", "podCidr", "podSubnets"],
        );
    }
    if group.kind == GroupKind::SelfManaged && t.cluster.drainer == Drainer::None {
        t.settings.put("drainer", &json!("none"));
    }
}
