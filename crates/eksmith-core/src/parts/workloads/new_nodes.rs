//! What a group's next nodes will be like, as far as its spec tells.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::bootstrap;
use crate::facts::workloads::Resources;
use crate::model::{
    Architecture, Bootstrap, Cluster, GroupKind, Hardware, InstanceType, NodeGroup, Os, Variant,
};
use crate::placement::{Label, NewNode};

const HOSTNAME: &str = "kubernetes.io/hostname";
/// The last is the EBS driver's, which its volumes select.
const ZONE: [&str; 3] = [
    "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/zone",
    "topology.ebs.csi.aws.com/zone",
];

/// What the live cluster shows of things that the spec does not.
#[derive(Default)]
pub(super) struct Observed<'a> {
    /// Keys of labels that live nodes have beyond their group's: a controller, a script or a person adds them.
    pub added_labels: BTreeSet<&'a str>,
    /// Keys of a group's taints that its live nodes have lost, so that a controller must remove them.
    pub removed_taints: BTreeSet<&'a str>,
}

/// A node of Karpenter or of EKS Auto Mode, which is made to suit the pods that wait for it.
pub(super) fn made_to_order() -> NewNode {
    let mut node = of_any_kind();
    node.labels.insert("karpenter.sh/nodepool".into(), Label::Present);
    node
}

/// A node of which nothing is known but that it is new.
pub(super) fn of_any_kind() -> NewNode {
    NewNode {
        labels: [(HOSTNAME.into(), Label::Unique)].into(),
        may_have_any_label: true,
        ..NewNode::default()
    }
}

/// One node for each instance type and zone of the generation called `name`. No `zones` means any.
pub(super) fn of_group(
    cluster: &Cluster,
    group: &NodeGroup,
    name: &str,
    zones: &BTreeSet<&str>,
    observed: &Observed,
) -> Vec<NewNode> {
    fn or_unknown<T>(known: impl Iterator<Item = T>) -> Vec<Option<T>> {
        let known = Vec::from_iter(known.map(Some));
        if known.is_empty() { vec![None] } else { known }
    }
    let own_setup = OwnSetup::of(group);
    let mut nodes = Vec::new();
    for kind in or_unknown(group.all_types()) {
        for zone in or_unknown(zones.iter().copied()) {
            let added = observed.added_labels.iter().map(|key| (key.to_string(), Label::Unknown));
            let written = group.labels.iter().map(|(key, value)| (key.clone(), Label::Is(value.clone())));
            let lasting = group.taints.iter().filter(|taint| !observed.removed_taints.contains(&*taint.key));
            nodes.push(NewNode {
                labels: added
                    .chain(built_in_labels(cluster, group, name, kind, zone))
                    .chain(written)
                    .collect(),
                may_have_any_label: own_setup.may_set(&["label"]),
                taints: lasting.cloned().collect(),
                allocatable: kind
                    .map(|kind| allocatable(cluster, group, kind, &own_setup))
                    .unwrap_or_default(),
            });
        }
    }
    nodes
}

/// The user's own scripts and settings, which can change a node in ways that cannot be worked out.
struct OwnSetup {
    /// In lower case. Absent where the user's own launch template hides it.
    text: Option<String>,
}

impl OwnSetup {
    fn of(group: &NodeGroup) -> Self {
        let Bootstrap { before, after, cloud_init, args, settings } = &group.bootstrap;
        let all =
            json!([before, after, cloud_init, args, settings, group.kubelet.config, group.kubelet.args]);
        Self { text: group.launch_template.is_none().then(|| all.to_string().to_lowercase()) }
    }

    fn may_set(&self, words: &[&str]) -> bool {
        self.text.as_ref().is_none_or(|text| words.iter().any(|word| text.contains(word)))
    }
}

/// Those of kubernetes.io/docs/concepts/scheduling-eviction/assign-pod-node, "Built-in node labels", and those
/// that EKS gives a managed group's nodes (EKS user guide, managed-node-groups).
fn built_in_labels(
    cluster: &Cluster,
    group: &NodeGroup,
    name: &str,
    kind: Option<&InstanceType>,
    zone: Option<&str>,
) -> BTreeMap<String, Label<String>> {
    let known = |value: Option<&str>| value.map_or(Label::Present, |value| Label::Is(value.to_owned()));
    let of_managed =
        |value| if group.kind == GroupKind::Managed { known(Some(value)) } else { Label::Absent };
    let architecture = kind.and_then(|kind| kind.hardware).map(|hardware| match hardware.architecture {
        Architecture::X86_64 => "amd64",
        Architecture::Arm64 => "arm64",
    });
    let os = if group.os.is_windows() { "windows" } else { "linux" };
    let labels: [(&[&str], _); 8] = [
        (&[HOSTNAME], Label::Unique),
        (&ZONE, known(zone)),
        (&["topology.kubernetes.io/region"], known(Some(&cluster.target.region.0))),
        (&["kubernetes.io/os", "beta.kubernetes.io/os"], known(Some(os))),
        (&["kubernetes.io/arch", "beta.kubernetes.io/arch"], known(architecture)),
        (
            &["node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type"],
            known(kind.map(|kind| kind.name.as_str())),
        ),
        (&["eks.amazonaws.com/nodegroup"], of_managed(name)),
        (
            &["eks.amazonaws.com/capacityType"],
            of_managed(if group.spot.is_some() { "SPOT" } else { "ON_DEMAND" }),
        ),
    ];
    labels
        .into_iter()
        .flat_map(|(keys, label)| keys.iter().map(move |key| (key.to_string(), label.clone())))
        .collect()
}

/// Upper bounds: the type's nominal CPU and memory, less only what is surely reserved.
fn allocatable(cluster: &Cluster, group: &NodeGroup, kind: &InstanceType, own_setup: &OwnSetup) -> Resources {
    let Some(hardware) = kind.hardware else { return Resources::new() };
    let by_addresses = bootstrap::default_max_pods(hardware);
    let limit = bootstrap::max_pods(cluster, group);
    let may_change_limit = own_setup.may_set(&["maxpods", "max-pods"]);
    let is_eks_linux = matches!(group.os, Os::Al2023 | Os::Al2) && !group.has_own_image();
    let (cpu, memory_mib) = match is_eks_linux && !own_setup.may_set(&["reserved", "eviction"]) {
        true => reserved(hardware, if may_change_limit { 0 } else { by_addresses.min(limit.unwrap_or(110)) }),
        false => (0, 0),
    };
    let mut most = Resources::from([
        ("cpu".to_owned(), (u64::from(hardware.vcpus) * 1000).saturating_sub(cpu)),
        ("memory".to_owned(), u64::from(hardware.memory_mib).saturating_sub(memory_mib) << 20),
    ]);
    // Left alone, the limit follows the addresses. Only our own VPC CNI tells how those are handed out.
    let follows_addresses = cluster.addons.contains_key("vpc-cni")
        && !(may_change_limit || group.has_own_image() || group.os.is_windows());
    most.extend(
        limit.or(follows_addresses.then_some(by_addresses)).map(|pods| ("pods".to_owned(), pods.into())),
    );
    if hardware.accelerator != Some(Variant::Nvidia) {
        most.insert("nvidia.com/gpu".to_owned(), 0);
    }
    if !["inf", "trn"].iter().any(|family| kind.name.starts_with(family)) && hardware.accelerator.is_none() {
        most.extend(
            ["neuron", "neuroncore", "neurondevice"].map(|name| (format!("aws.amazon.com/{name}"), 0)),
        );
    }
    most
}

/// The thousandths of a core and the MiB that Amazon Linux keeps from pods
/// (awslabs/amazon-eks-ami, nodeadm/internal/kubelet/config.go).
fn reserved(hardware: Hardware, pods: u32) -> (u64, u64) {
    const FOR_EVICTION_MIB: u64 = 100;
    let cpu = match u64::from(hardware.vcpus) {
        ..=1 => 60,
        cores @ 2..=4 => 70 + 5 * (cores - 2),
        cores => 80 + 5 * (cores - 4) / 2,
    };
    (cpu, 255 + 11 * u64::from(pods) + FOR_EVICTION_MIB)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nodes(group: &str) -> Vec<NewNode> {
        let spec = format!("name: shop\nregion: eu-west-1\nversion: 1.34\nnodeGroups: {{web: {{{group}}}}}");
        let cluster = crate::spec::parse(&spec).unwrap();
        let observed = Observed { added_labels: ["team", HOSTNAME].into(), removed_taints: ["boots"].into() };
        of_group(&cluster, &cluster.node_groups["web"], "web-2", &["a", "b"].into(), &observed)
    }

    fn offers(group: &str) -> [Option<u64>; 4] {
        let allocatable = &nodes(group)[0].allocatable;
        let of = |name| allocatable.get(name).copied();
        [of("cpu"), of("memory").map(|bytes| bytes >> 20), of("pods"), of("nvidia.com/gpu")]
    }

    #[test]
    fn only_what_is_surely_reserved_is_taken_off() {
        let large = |rest: &str| offers(&format!("instanceTypes: [m5.large], {rest}"));
        assert_eq!(large(""), [Some(1930), Some(7518), Some(29), Some(0)]);
        assert_eq!(large("kubelet: {maxPods: 12}"), [Some(1930), Some(7705), Some(12), Some(0)]);
        assert_eq!(large("kubelet: {config: {kubeReserved: {cpu: 10m}}}")[..2], [Some(2000), Some(8192)]);
        assert_eq!(large("os: bottlerocket")[..3], [Some(2000), Some(8192), Some(29)]);
        assert_eq!(large("bootstrap: {before: ./raise-max-pods}")[2], None);
        assert_eq!(offers("instanceTypes: [g5.4xlarge]"), [Some(15890), Some(63971), Some(234), None]);
    }

    #[test]
    fn labels_come_from_the_spec_the_machine_and_what_live_nodes_show() {
        let all = nodes("instanceTypes: [m7g.large, m6g.large], labels: {tier: web}");
        assert_eq!(all.len(), 4);
        let is = |value: &str| Some(Label::Is(value.to_owned()));
        for (key, label) in [
            ("tier", is("web")),
            ("kubernetes.io/arch", is("arm64")),
            ("topology.ebs.csi.aws.com/zone", is("a")),
            ("eks.amazonaws.com/nodegroup", is("web-2")),
            (HOSTNAME, Some(Label::Unique)),
            ("team", Some(Label::Unknown)),
            ("other", None),
        ] {
            assert_eq!(all[0].labels.get(key), label.as_ref(), "{key}");
        }
        assert!(!all[0].may_have_any_label);
        assert!(
            nodes("instanceTypes: [m5.large], bootstrap: {after: kubectl label node x}")[0]
                .may_have_any_label
        );
    }

    #[test]
    fn a_taint_that_live_nodes_lose_keeps_no_pod_off() {
        let all = nodes("instanceTypes: [m5.large], taints: ['boots:NoSchedule', 'gpu:NoSchedule']");
        assert_eq!(Vec::from_iter(all[0].taints.iter().map(ToString::to_string)), ["gpu:NoSchedule"]);
    }
}
