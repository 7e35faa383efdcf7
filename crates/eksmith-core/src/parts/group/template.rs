//! A node group's stack, which is the same whether the cluster is ours or attached.

use serde_json::{Value, json};

use super::common::{Common, instance_profile};
use super::{launch_template, managed, self_managed, tagging};
use crate::cfn::{Expr, Input, Kind, OnChange, Part, Stack, Template, names, output, resource};
use crate::model::{Cluster, Drainer, GroupKind, NodeGroup, NodeRole, NodeRoleId};
use crate::parts::addon::template::BEFORE_NODES;
use crate::parts::roles::node_role;

pub fn stack(cluster: &Cluster, spec: &Value, key: &str, group: &NodeGroup) -> Stack {
    let mut t = Template::new(cluster, spec, Part::named(Kind::Group, key));
    t.user_tags = tagging::written(cluster, group);
    record_settings(&mut t, key, group);
    t.after.extend([Kind::Cluster.into(), Kind::Egress.into(), node_role::access_part(cluster, group)]);
    t.after.extend(BEFORE_NODES.map(|name| Part::new(Kind::Addon, name)));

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
        t.record_pin(OnChange::UpgradeNodes);
    }
    t.records.insert("asgTags".into(), json!(tagging::asg_tags(cluster, key, group)));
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

fn record_settings(t: &mut Template, key: &str, group: &NodeGroup) {
    let spec = t.settings.spec;
    let written = &spec["nodeGroups"][key];
    for (name, value) in written.as_object().into_iter().flatten() {
        if name != "renamedFrom" && !(name == "role" && value.is_object()) {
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
    t.record_subnet_tier(&group.subnets);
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
