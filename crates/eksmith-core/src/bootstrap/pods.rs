//! How many pods a node may run.

use serde_json::Value;

use crate::finding::bootstrap::{BAD_NODE_SETTING, BOOTSTRAP_CONFLICT, MORE_PODS_THAN_ADDRESSES};
use crate::finding::{Finding, KeyPath};
use crate::model::{Cluster, Hardware, IpFamily, NodeGroup};

/// How the VPC CNI hands out addresses.
#[derive(Clone, Copy, Default, PartialEq)]
struct Cni {
    prefixes: bool,
    own_subnets: bool,
    ipv6: bool,
}

impl Cni {
    fn of(cluster: &Cluster) -> Self {
        let env = cluster.addons.get("vpc-cni").and_then(|addon| addon.config.get("env"));
        let switched_on = |name| env.is_some_and(|env| env[name] == "true" || env[name] == true);
        let network = &cluster.network;
        Self {
            prefixes: network.prefix_delegation || switched_on("ENABLE_PREFIX_DELEGATION"),
            own_subnets: network.custom_networking || switched_on("AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG"),
            ipv6: network.ip_family == IpFamily::Ipv6,
        }
    }

    /// How many pods get an address, counting aws-node and kube-proxy, which use the host's. The formula is
    /// that of awslabs/amazon-eks-ami, nodeadm/internal/kubelet/eni_max_pods.go, with the two modes of the
    /// CNI added.
    fn capacity(self, hardware: Hardware) -> u32 {
        if self.ipv6 {
            return u32::MAX;
        }
        // The first interface is in the node's subnet, and each interface keeps one address for itself.
        let interfaces = hardware.interfaces.saturating_sub(self.own_subnets.into());
        let per_slot = if self.prefixes && hardware.nitro { 16 } else { 1 };
        interfaces * hardware.addresses_per_interface.saturating_sub(1) * per_slot + 2
    }
}

/// The limit on pods that the user data sets. Absent: the image, or EKS, works it out.
///
/// An image knows nothing of the CNI's mode, so in any but the default one the limit is computed here.
pub fn max_pods(cluster: &Cluster, group: &NodeGroup) -> Option<u32> {
    if let Some((_, limit)) = written(group).next() {
        return limit;
    }
    let cni = Cni::of(cluster);
    if cni == Cni::default() || group.os.is_windows() || group.launch_template.is_some() {
        return None;
    }
    // EKS User Guide, "Choose an optimal Amazon EC2 node instance type".
    let ceiling = |hardware: Hardware| if hardware.vcpus > 30 { 250 } else { 110 };
    let known = group.instance_types.iter().filter_map(|kind| kind.hardware);
    known.map(|hardware| cni.capacity(hardware).min(ceiling(hardware))).min()
}

/// The limit that an image works out for itself.
pub(crate) fn default_max_pods(hardware: Hardware) -> u32 {
    Cni::default().capacity(hardware)
}

/// Each setting by which the user limits pods, with its value if that is a number.
fn written(group: &NodeGroup) -> impl Iterator<Item = (&'static str, Option<u32>)> {
    let setting = |section: &str, key: &str| group.bootstrap.settings.get(section)?.get(key);
    let number = |value: &Value| value.as_u64().and_then(|number| number.try_into().ok());
    [
        ("kubelet.maxPods", group.kubelet.max_pods.map(Some)),
        ("kubelet.config.maxPods", group.kubelet.config.get("maxPods").map(number)),
        ("bootstrap.settings.kubernetes.max-pods", setting("kubernetes", "max-pods").map(number)),
        ("bootstrap.settings.kubelet.maxPodsExpression", setting("kubelet", "maxPodsExpression").map(number)),
    ]
    .into_iter()
    .filter_map(|(keys, limit)| Some((keys, limit?)))
}

pub(super) fn check(cluster: &Cluster, key: &str, group: &NodeGroup) -> Vec<Finding> {
    let at = |keys| KeyPath::group(key).keys(keys);
    let mut settings = written(group);
    let Some((first, limit)) = settings.next() else { return Vec::new() };
    let repeated = |(keys, _)| {
        Finding::new(BOOTSTRAP_CONFLICT, at(keys), format!("`{first}` sets the limit on pods already"))
    };
    let mut findings: Vec<Finding> = settings.map(repeated).collect();
    if limit == Some(0) && group.kubelet.max_pods.is_none() {
        let message = "the kubelet takes a limit of 0 pods for its default of 110";
        findings
            .push(Finding::new(BAD_NODE_SETTING, at(first), message).help("Give 1 or more, or remove it."));
    }

    // Without our VPC CNI, and on Windows, addresses are handed out by other rules.
    if cluster.addons.contains_key("vpc-cni") && !group.os.is_windows() {
        let cni = Cni::of(cluster);
        let known = group.instance_types.iter().filter_map(|kind| Some((kind.hardware?, &kind.name)));
        let smallest = known.map(|(hardware, name)| (cni.capacity(hardware), name)).min();
        if let Some((limit, (capacity, name))) = limit.zip(smallest)
            && limit > capacity
        {
            let message = format!("{name} has addresses for {capacity} pods, not {limit}");
            findings.push(Finding::new(MORE_PODS_THAN_ADDRESSES, at(first), message));
        }
    }
    findings
}
