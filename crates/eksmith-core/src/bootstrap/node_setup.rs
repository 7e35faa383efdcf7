//! What one group's nodes are told at boot, gathered from the spec for whichever OS renders it.

use super::user_data::{Blank, Blanks};
use crate::facts;
use crate::finding::bootstrap::{BOOTSTRAPPED_BY_EKS, NOT_ON_THIS_OS};
use crate::finding::{Finding, KeyPath};
use crate::model::{
    Bootstrap, Cluster, IpFamily, Kubelet, NodeGroup, Os, Pairs, Strategy, Taint, Tree, Version,
};

/// All that user data is made from.
pub(super) struct NodeSetup<'a> {
    key: &'a str,
    pub os: Os,
    /// Set if the group is held back.
    pub version: Option<Version>,
    /// Absent where EKS adds its own bootstrap.
    pub join: Option<Join<'a>>,
    pub max_pods: Option<u32>,
    pub kubelet_config: &'a Tree,
    pub kubelet_args: &'a [String],
    pub before: Option<String>,
    pub after: Option<String>,
    pub cloud_init: Option<String>,
    pub bootstrap_args: &'a [String],
    pub settings: &'a Tree,
    pub has_ssh_key: bool,
    /// Set if CloudFormation waits for a signal from each node.
    pub signal: Option<Signal<'a>>,
    pub blanks: Blanks,
}

/// What a node needs to join by itself.
///
/// Labels and taints are here because EKS changes them in place on a group that it bootstraps, while any
/// change to user data replaces the nodes.
pub(super) struct Join<'a> {
    pub cluster: &'a str,
    pub endpoint: String,
    pub certificate_authority: String,
    pub ip_family: IpFamily,
    pub service_cidr: String,
    pub dns_address: String,
    pub labels: &'a Pairs,
    pub taints: &'a [Taint],
}

pub(super) struct Signal<'a> {
    pub stack: String,
    pub region: &'a str,
}

impl<'a> NodeSetup<'a> {
    pub fn new(cluster: &'a Cluster, key: &'a str, group: &'a NodeGroup) -> Self {
        let NodeGroup {
            os,
            version,
            labels,
            taints,
            kubelet: Kubelet { max_pods: _, config, args: kubelet_args },
            bootstrap: Bootstrap { before, after, cloud_init, args: bootstrap_args, settings },
            update,
            ssh,
            // These decide who bootstraps, and how many pods fit.
            kind: _,
            ami: _,
            launch_template: _,
            instance_types: _,
            // These reach the launch template or the group, and nothing inside the instance.
            variant: _,
            fips: _,
            name_prefix: _,
            size: _,
            autoscale: _,
            spot: _,
            subnets: _,
            zones: _,
            volume: _,
            extra_volumes: _,
            role: _,
            instance_profile: _,
            pods_use_node_role: _,
            security_groups: _,
            cluster_security_group: _,
            detailed_monitoring: _,
            placement_group: _,
            target_groups: _,
            node_repair: _,
            tags: _,
            asg_tags: _,
        } = group;

        let blanks = Blanks::absent_from((&cluster.target, group));
        let (service_cidr, dns_address) = match cluster.network.service_cidr {
            Some(range) => (range.to_string(), facts::dns_address(range.into()).to_string()),
            None => (blanks.word(Blank::ServiceCidr), blanks.word(Blank::DnsAddress)),
        };
        let join = (!group.eks_bootstraps()).then(|| Join {
            cluster: &cluster.target.name,
            endpoint: blanks.word(Blank::Endpoint),
            certificate_authority: blanks.word(Blank::CertificateAuthority),
            ip_family: cluster.network.ip_family,
            service_cidr,
            dns_address,
            labels,
            taints,
        });
        let signal = (update.strategy == Strategy::CloudFormation)
            .then(|| Signal { stack: blanks.word(Blank::StackName), region: &cluster.target.region.0 });
        let text = |text: &Option<String>| text.as_deref().filter(|text| !text.trim().is_empty()).map(mended);
        Self {
            key,
            os: *os,
            version: *version,
            join,
            max_pods: super::max_pods(cluster, group),
            kubelet_config: config,
            kubelet_args,
            before: text(before),
            after: text(after),
            cloud_init: text(cloud_init),
            bootstrap_args,
            settings,
            has_ssh_key: ssh.as_ref().is_some_and(|ssh| ssh.key.is_some()),
            signal,
            blanks,
        }
    }

    /// The path of one of the group's settings.
    pub fn at(&self, keys: &str) -> KeyPath {
        KeyPath::group(self.key).keys(keys)
    }

    /// Each script, with its setting's keys.
    pub fn scripts(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let scripts = [("bootstrap.before", &self.before), ("bootstrap.after", &self.after)];
        scripts.into_iter().filter_map(|(keys, script)| Some((keys, script.as_deref()?)))
    }

    /// Whether anything is to run once the kubelet is up.
    pub fn awaits_kubelet(&self) -> bool {
        self.after.is_some() || self.signal.is_some()
    }

    /// Refuses a setting because the OS `lacks` something, such as "has no cloud-init".
    pub fn not_on_this_os(&self, keys: &str, lacks: &str) -> Finding {
        let os = format!("{:?}", self.os).to_lowercase();
        Finding::new(NOT_ON_THIS_OS, self.at(keys), format!("`{keys}` cannot take effect: {os} {lacks}"))
    }

    /// Refuses a setting that needs a bootstrap of our own.
    pub fn bootstrapped_by_eks(&self, keys: &str) -> Finding {
        let message = format!("`{keys}` cannot take effect: EKS bootstraps this managed group itself");
        Finding::new(BOOTSTRAPPED_BY_EKS, self.at(keys), message)
    }
}

/// Text as it would be on any checkout: no byte order mark, LF line ends, and a last one.
pub(super) fn mended(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    if text.ends_with('\n') { text } else { text + "\n" }
}
