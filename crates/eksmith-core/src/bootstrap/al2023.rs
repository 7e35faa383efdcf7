//! Amazon Linux 2023: a NodeConfig for nodeadm, beside the user's scripts.

use serde_json::{Value, json};

use super::cloud_init::NODE_CONFIG;
use super::expected::Expected::{self, Any, Closed, Flag, List, Map, OneOf, Reserved, Text};
use super::expected::OURS;
use super::mime::{self, MimePart};
use super::node_setup::NodeSetup;
use super::{amazon_linux, kubelet, quote};
use crate::finding::Finding;
use crate::finding::bootstrap::BAD_NODE_SETTING;
use crate::model::Tree;

/// NodeConfig's `spec`. nodeadm drops a field that it does not know without a word. See
/// awslabs/amazon-eks-ami, nodeadm/doc/api.md and nodeadm/internal/api/bridge/decode.go.
const SPEC: Expected = Closed(&[
    ("cluster", OURS),
    ("containerd", Closed(&[("baseRuntimeSpec", Map(&Any)), ("config", Text)])),
    ("featureGates", Expected::Open(&[("FastImagePull InstanceIdNodeName", Flag)])),
    (
        "instance",
        Closed(&[
            ("environment", Map(&Map(&Text))),
            (
                "localStorage",
                Closed(&[
                    ("disabledMounts", List(&OneOf("Containerd PodLogs SOCI"))),
                    ("mountPath", Text),
                    ("strategy", OneOf("RAID0 RAID10 Mount")),
                ]),
            ),
            ("network", Closed(&[("domains nameservers", List(&Text))])),
        ]),
    ),
    (
        "kubelet",
        Closed(&[
            ("config", Reserved("Move it to the group's `kubelet.config`.")),
            ("flags", Reserved("Move it to the group's `kubelet.args`.")),
            ("maxPodsExpression", Text),
        ]),
    ),
]);

pub(super) fn render(node: &NodeSetup) -> String {
    let spec = spec(node);
    let mut parts = Vec::new();
    if !spec.is_empty() {
        let body = quote::yaml(&Tree::from_iter([("spec".into(), spec.into())]));
        parts.push(MimePart::new(
            NODE_CONFIG,
            format!("apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n{body}"),
        ));
    }
    parts.extend(amazon_linux::parts(node));
    mime::write(&parts)
}

fn spec(node: &NodeSetup) -> Tree {
    let mut spec = node.settings.clone();
    let mut config = node.kubelet_config.clone();
    config.extend(node.max_pods.map(|limit| ("maxPods".into(), limit.into())));
    if let Some(join) = &node.join {
        // nodeadm needs all four. See awslabs/amazon-eks-ami, nodeadm/internal/api/validation.go.
        let cluster = json!({
            "name": join.cluster,
            "apiServerEndpoint": join.endpoint,
            "certificateAuthority": join.certificate_authority,
            "cidr": join.service_cidr,
        });
        spec.insert("cluster".into(), cluster);
        config.entry("clusterDNS").or_insert(json!([join.dns_address]));
    }
    let flags = kubelet::flags(node);
    let mut kubelet = spec.get("kubelet").and_then(Value::as_object).cloned().unwrap_or_default();
    kubelet.extend((!config.is_empty()).then(|| ("config".into(), config.into())));
    kubelet.extend((!flags.is_empty()).then(|| ("flags".into(), flags.into())));
    spec.extend((!kubelet.is_empty()).then(|| ("kubelet".into(), kubelet.into())));
    spec
}

pub(super) fn check(node: &NodeSetup) -> Vec<Finding> {
    let mut findings = amazon_linux::check(node);
    findings.extend(SPEC.check_tree(node.settings, &node.at("bootstrap.settings"), "NodeConfig"));
    if !node.bootstrap_args.is_empty() {
        let finding = node.not_on_this_os("bootstrap.args", "has no bootstrap.sh");
        findings.push(finding.help("Use the `kubelet` block, or NodeConfig fields in `bootstrap.settings`."));
    }
    let setting = |section: &str, key: &str| node.settings.get(section)?.get(key);
    if node.join.is_none() && setting("kubelet", "maxPodsExpression").is_some() {
        // It is assumed that EKS writes a `maxPods` of its own, which beats any expression
        // (awslabs/amazon-eks-ami, nodeadm/doc/examples.md).
        let finding = node.bootstrapped_by_eks("bootstrap.settings.kubelet.maxPodsExpression");
        findings.push(finding.help("Use `kubelet.maxPods`, or make the group `type: selfManaged`."));
    }
    let containerd = setting("containerd", "config").and_then(Value::as_str);
    if let Some(Err(error)) = containerd.map(str::parse::<toml::Table>) {
        let message = format!("containerd's `config` is not TOML: {}", error.message());
        findings.push(Finding::new(
            BAD_NODE_SETTING,
            node.at("bootstrap.settings.containerd.config"),
            message,
        ));
    }
    findings
}
