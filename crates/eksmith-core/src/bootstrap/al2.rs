//! Amazon Linux 2: a call of bootstrap.sh, by us or by EKS.

use super::amazon_linux::{self, BOOTSTRAP_SCRIPT, write_file};
use super::arguments::{self, KUBELET_FLAGS};
use super::expected::Expected::{self, Closed, OneOf, Text};
use super::expected::OURS;
use super::node_setup::{Join, NodeSetup};
use super::{kubelet, mime, quote};
use crate::finding::Finding;
use crate::model::IpFamily;

const CONFIG_DIR: &str = "/etc/eksmith/kubelet";

/// The options that make sense with containerd in a region. bootstrap.sh passes over one that it does not
/// know. See awslabs/amazon-eks-ami, branch al2, templates/al2/runtime/bootstrap.sh.
const OPTIONS: Expected = Closed(&[
    ("--apiserver-endpoint --b64-cluster-ca --ip-family --service-ipv4-cidr --service-ipv6-cidr", OURS),
    ("--kubelet-extra-args", KUBELET_FLAGS),
    ("--container-runtime", OneOf("containerd")),
    ("--local-disks", OneOf("mount raid0 raid10")),
    ("--mount-bpf-fs --use-max-pods", OneOf("true false")),
    (
        "--aws-api-retry-attempts --containerd-config-file --dns-cluster-ip --pause-container-account
         --pause-container-version",
        Text,
    ),
]);

pub(super) fn render(node: &NodeSetup) -> String {
    let (flags, config) = kubelet::overrides(node, CONFIG_DIR);
    // Either way they end up in a systemd unit, where `%` starts a specifier.
    let flags = flags.replace('%', "%%");
    let path = format!("{CONFIG_DIR}/50-eksmith.conf");
    let mut commands = config.map(|config| write_file(&path, "644", &config)).unwrap_or_default();
    match &node.join {
        Some(join) => commands += &bootstrap(node, join, &flags),
        None if flags.is_empty() => {}
        None => commands += &flags_after_those_of_eks(&flags),
    }
    let mut parts = amazon_linux::parts(node);
    parts.extend((!commands.is_empty()).then(|| amazon_linux::script(&commands)));
    mime::write(&parts)
}

fn bootstrap(node: &NodeSetup, join: &Join, flags: &str) -> String {
    let (family, range) = match join.ip_family {
        IpFamily::Ipv4 => ("ipv4", "--service-ipv4-cidr"),
        IpFamily::Ipv6 => ("ipv6", "--service-ipv6-cidr"),
    };
    let ours = [
        ("--apiserver-endpoint", join.endpoint.as_str()),
        ("--b64-cluster-ca", &join.certificate_authority),
        ("--ip-family", family),
        (range, &join.service_cidr),
        ("--dns-cluster-ip", &join.dns_address),
        ("--kubelet-extra-args", flags),
    ];
    let mut command = format!("{BOOTSTRAP_SCRIPT} {}", quote::bash(join.cluster));
    for (name, value) in arguments::after_ours(&ours, node) {
        command += &format!(" \\\n  {} {}", quote::bash(name), quote::bash(value));
    }
    command + "\n"
}

/// EKS passes flags of its own, `--max-pods` among them (eksctl-io/eksctl#5134), and the last one wins. So
/// ours go at the end of the unit that bootstrap.sh installs. AL2 gets no new images, so that file no longer
/// changes.
fn flags_after_those_of_eks(flags: &str) -> String {
    let drop_in = format!("[Service]\nEnvironment='EKSMITH_KUBELET_ARGS={flags}'\n");
    write_file("/etc/systemd/system/kubelet.service.d/90-eksmith.conf", "644", &drop_in)
        + "sed -i 's/$KUBELET_EXTRA_ARGS/& $EKSMITH_KUBELET_ARGS/' /etc/eks/containerd/kubelet-containerd.service\n"
}

pub(super) fn check(node: &NodeSetup) -> Vec<Finding> {
    let mut findings = amazon_linux::check(node);
    findings.extend(arguments::check(node, "bootstrap.sh", &OPTIONS));
    if !node.settings.is_empty() {
        let finding = node.not_on_this_os("bootstrap.settings", "has no tree of settings");
        findings.push(finding.help("Use the `kubelet` block, `bootstrap.args` or a script."));
    }
    findings
}
