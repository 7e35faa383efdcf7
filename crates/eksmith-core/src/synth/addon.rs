//! EKS add-ons, each with the role of its pods.

use serde_json::{Value, json};

use super::expr::{Expr, json_text};
use super::iam::Needs;
use super::template::Template;
use crate::model::POD_IDENTITY_AGENT as AGENT;
use crate::model::{Addon, AddonVersion, Cluster, ResolveConflicts, Tree, Vpc};
use crate::stack::{Input, Kind, Part, Shared, Stack, output};

pub(super) const CNI: &str = "vpc-cni";
pub(super) const BEFORE_NODES: [&str; 3] = [CNI, "kube-proxy", AGENT];

/// Whether an add-on must be there before the first node. The others cannot turn healthy until there is one.
pub fn before_nodes(addon_name: &str) -> bool {
    BEFORE_NODES.contains(&addon_name)
}

pub(super) fn agent() -> Part {
    Part::new(Kind::Addon, AGENT)
}

pub(super) fn stack(cluster: &Cluster, spec: &Value, name: &str, addon: &Addon) -> Stack {
    let Addon { version, config, resolve_conflicts, identity, declines_role: _, implied: _, tags } = addon;
    let mut t = Template::new(cluster, spec, super::part(Kind::Addon, name));
    t.settings.record_named("addons", name);
    t.user_tags.extend(tags.clone());
    t.wait_for(Kind::Cluster);

    let association = identity.as_ref().map(|identity| {
        let mut needs = Needs::default();
        if name == CNI {
            needs.add_cni(cluster);
        }
        // No pod runs before the nodes do, and they wait for the agent themselves.
        if !before_nodes(name) {
            t.wait_for(agent());
        }
        let role = t.role_or_given("Role", &identity.role, needs);
        t.output(output::ROLE_ARN, role.clone());
        [json!({"ServiceAccount": identity.service_account, "RoleArn": role})]
    });
    let written = match version {
        AddonVersion::Exact(version) => version,
        AddonVersion::Default | AddonVersion::Latest => "",
    };
    let properties = json!({
        "ClusterName": cluster.target.name,
        "AddonName": name,
        "AddonVersion": t.optional_parameter("AddonVersion", "HasVersion", Input::AddonVersion, written),
        "ConfigurationValues": if name == CNI { Some(cni_configuration(&mut t, config)) } else { configuration(name, config) },
        "ResolveConflicts": match resolve_conflicts {
            // CreateAddon has been known to refuse it, and at best takes it for its default.
            ResolveConflicts::Preserve => t.only_in_updates("PRESERVE".into()),
            ResolveConflicts::Overwrite => "OVERWRITE".into(),
            ResolveConflicts::None => "NONE".into(),
        },
        "PodIdentityAssociations": association,
    });
    t.record_pin();
    t.tagged("Addon", "EKS::Addon", properties);
    if name == AGENT && cluster.target.attach.is_some() {
        t.share("Addon", Shared::Addon { name: name.into() });
    }
    t.finish()
}

/// Written even when empty, since EKS keeps the old configuration if an update has none. But a vendor's add-on,
/// named `vendor_product`, may take no configuration at all.
fn configuration(name: &str, config: &Tree) -> Option<Expr> {
    (!config.is_empty() || !name.contains('_')).then(|| json_text(&json!(config)).into())
}

/// One value in the VPC CNI's configuration that follows from another part of the spec.
pub(super) struct CniSetting {
    /// From the top of the configuration.
    pub path: &'static [&'static str],
    pub value: &'static str,
    /// What in the spec asks for it.
    pub cause: &'static str,
}

pub(super) fn cni_settings(cluster: &Cluster) -> Vec<CniSetting> {
    let windows = cluster.node_groups.values().any(|group| group.os.is_windows());
    let (prefixes, custom) = (cluster.network.prefix_delegation, cluster.network.custom_networking);
    let all: [(bool, &[&str], &str, &str); 5] = [
        (prefixes, &["env", "ENABLE_PREFIX_DELEGATION"], "true", "network.prefixDelegation"),
        (custom, &["env", "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG"], "true", "a pod network"),
        (custom, &["env", "ENI_CONFIG_LABEL_DEF"], "topology.kubernetes.io/zone", "a pod network"),
        (windows, &["enableWindowsIpam"], "true", "a Windows group"),
        (windows && prefixes, &["enableWindowsPrefixDelegation"], "true", "network.prefixDelegation"),
    ];
    let wanted = all.into_iter().filter(|(wanted, ..)| *wanted);
    wanted.map(|(_, path, value, cause)| CniSetting { path, value, cause }).collect()
}

fn cni_configuration(t: &mut Template, written: &Tree) -> Expr {
    t.settings.record_keys("network", &["prefixDelegation", "podCidr", "podSubnets"]);
    let mut config = json!(written);
    for setting in cni_settings(t.cluster) {
        let slot = setting.path.iter().fold(&mut config, |tree, key| {
            if !tree.is_object() {
                *tree = json!({});
            }
            &mut tree[*key]
        });
        *slot = setting.value.into();
    }
    let text = json_text(&config);
    let subnets = pod_subnets(t);
    if subnets.is_empty() {
        return text.into();
    }
    // Zone names are keys, where only text can hold a reference. With no security groups named, pods get their
    // node's.
    let region = &t.cluster.target.region;
    let mut pieces =
        vec![format!(r#"{{"eniConfig":{{"create":true,"region":"{region}","subnets":{{"#).into()];
    for (index, (zone, subnet)) in subnets.into_iter().enumerate() {
        let start = if index == 0 { "\"" } else { ",\"" };
        pieces.extend([start.into(), zone, r#"":{"id":""#.into(), subnet, r#""}"#.into()]);
    }
    // The rest is never empty, since custom networking has put its variables there.
    pieces.push(format!("}}}},{}", &text[1..]).into());
    Expr::concat(pieces)
}

/// Each pod subnet's zone name and id.
fn pod_subnets(t: &mut Template) -> Vec<(Expr, Expr)> {
    let zone = |t: &mut Template, index: usize, input| t.parameter(format!("PodZone{}", index + 1), input);
    match &t.cluster.network.vpc {
        Vpc::New(vpc) if vpc.pod_cidr.is_some() => (0..vpc.zones.count())
            .map(|index| {
                let subnet = t.output_of(Kind::Network, &format!("{}{}", output::POD_SUBNET, index + 1));
                (zone(t, index, Input::ZoneName(index)), subnet)
            })
            .collect(),
        Vpc::Existing(vpc) => (vpc.pod_subnets.iter().enumerate())
            .map(|(index, id)| (zone(t, index, Input::ZoneOfSubnet(id.clone())), id.into()))
            .collect(),
        Vpc::New(_) | Vpc::Attached => Vec::new(),
    }
}
