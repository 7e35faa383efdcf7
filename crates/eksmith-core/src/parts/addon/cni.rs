//! The VPC CNI's configuration, as far as it follows from the rest of the spec.

use serde_json::json;

use crate::cfn::{Expr, Input, Kind, Template, json_text, output};
use crate::model::{Cluster, Tree, Vpc};

pub const CNI: &str = "vpc-cni";

/// One value in the VPC CNI's configuration that follows from another part of the spec.
pub struct CniSetting {
    /// From the top of the configuration.
    pub path: &'static [&'static str],
    pub value: &'static str,
    /// What in the spec asks for it.
    pub cause: &'static str,
}

/// The values that the spec calls for. The keys are those of aws/amazon-vpc-cni-k8s,
/// charts/aws-vpc-cni/values.yaml. The variables for a pod network are from EKS User Guide, "Deploy pods in
/// alternate subnets with custom networking".
pub fn cni_settings(cluster: &Cluster) -> Vec<CniSetting> {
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

pub fn cni_configuration(t: &mut Template, written: &Tree) -> Expr {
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
    // The zones' names are keys of the JSON, and a template can put a reference in a key only by joining
    // text. It is assumed that with no security groups named, pods get their node's.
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
