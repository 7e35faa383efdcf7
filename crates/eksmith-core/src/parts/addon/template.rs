//! EKS add-ons, each with the role of its pods.

use serde_json::{Value, json};

use super::cni::{CNI, cni_configuration};
use crate::cfn::{Expr, Input, Kind, OnChange, Part, Shared, Stack, Template, json_text, output, properties};
use crate::model::{Addon, AddonVersion, Cluster, POD_IDENTITY_AGENT, ResolveConflicts, Tree};
use crate::parts::roles::iam::RolePurpose;

pub const BEFORE_NODES: [&str; 3] = [CNI, "kube-proxy", POD_IDENTITY_AGENT];

/// Whether an add-on must be there before the first node. The others cannot turn healthy until there is one,
/// so waiting for them any earlier times out (eksctl-io/eksctl#4607).
pub fn before_nodes(addon_name: &str) -> bool {
    BEFORE_NODES.contains(&addon_name)
}

pub fn stack(cluster: &Cluster, spec: &Value, name: &str, addon: &Addon) -> Stack {
    let Addon { version, config, resolve_conflicts, identity, declines_role: _, implied: _, tags } = addon;
    let mut t = Template::new(cluster, spec, Part::named(Kind::Addon, name));
    t.settings.record_named("addons", name);
    t.user_tags.extend(tags.clone());
    t.wait_for(Kind::Cluster);

    let association = identity.as_ref().map(|identity| {
        let mut needs = RolePurpose::default();
        if name == CNI {
            needs.add_cni(cluster);
        }
        // No pod runs before the nodes do, and they wait for the agent themselves.
        if !before_nodes(name) {
            t.wait_for(Part::new(Kind::Addon, POD_IDENTITY_AGENT));
        }
        let role = t.role_or_given("Role", &identity.role, needs);
        t.output(output::ROLE_ARN, role.clone());
        [json!({"ServiceAccount": identity.service_account, "RoleArn": role})]
    });
    let written = match version {
        AddonVersion::Exact(version) => version,
        AddonVersion::Default | AddonVersion::Latest => "",
    };
    let version = t.optional_parameter("AddonVersion", "HasVersion", Input::AddonVersion, written);
    let config =
        if name == CNI { Some(cni_configuration(&mut t, config)) } else { configuration(name, config) };
    let on_conflict = match resolve_conflicts {
        // CreateAddon has refused it (hashicorp/terraform-provider-aws#27481), and at best takes it for
        // `NONE`. EKS API Reference, "CreateAddon".
        ResolveConflicts::Preserve => t.only_in_updates("PRESERVE".into()),
        ResolveConflicts::Overwrite => "OVERWRITE".into(),
        ResolveConflicts::None => "NONE".into(),
    };
    // An upgrade goes from the control plane to the nodes, and then to add-ons. EKS User Guide, "Update
    // existing cluster to new Kubernetes version".
    let properties = properties! {
        "ClusterName": cluster.target.name => Replace,
        "AddonName": name => Replace,
        "AddonVersion": version => InPlaceAfterNodes,
        "ConfigurationValues": config => InPlace,
        "ResolveConflicts": on_conflict => InPlace,
        "PodIdentityAssociations": association => InPlace,
    };
    t.record_pin(OnChange::InPlaceAfterNodes);
    t.tagged("Addon", "EKS::Addon", properties);
    if name == POD_IDENTITY_AGENT && cluster.target.attach.is_some() {
        t.share("Addon", Shared::Addon { name: name.into() });
    }
    t.finish()
}

/// Written even when empty, on the assumption that EKS keeps the old configuration if an update has none. But
/// a vendor's add-on, named `vendor_product`, may take no configuration at all.
fn configuration(name: &str, config: &Tree) -> Option<Expr> {
    (!config.is_empty() || !name.contains('_')).then(|| json_text(&json!(config)).into())
}
