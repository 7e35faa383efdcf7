//! Bottlerocket: one tree of settings, as TOML.

use std::mem::discriminant;

use serde_json::{Value, json};

use super::expected::Expected::{self, Any, Integer, Map, Open, Reserved, Text};
use super::expected::{LABELS, OURS, TAINTS};
use super::node_setup::{NodeSetup, Signal};
use super::{kubelet, quote};
use crate::cfn::resource;
use crate::finding::bootstrap::{BAD_NODE_SETTING, BOOTSTRAP_CONFLICT, BOOTSTRAPPED_BY_EKS};
use crate::finding::{Finding, KeyPath};
use crate::model::Tree;

/// Kubelet fields, and the keys under `settings.kubernetes` that take the same values. From
/// bottlerocket-os/bottlerocket-settings-sdk, settings-extensions/kubernetes/src/lib.rs.
const KUBELET_SETTINGS: [(&str, &str); 37] = [
    ("allowedUnsafeSysctls", "allowed-unsafe-sysctls"),
    ("clusterDNS", "cluster-dns-ip"),
    ("clusterDomain", "cluster-domain"),
    ("containerLogMaxFiles", "container-log-max-files"),
    ("containerLogMaxSize", "container-log-max-size"),
    ("containerLogMaxWorkers", "container-log-max-workers"),
    ("containerLogMonitorInterval", "container-log-monitor-interval"),
    ("cpuCFSQuota", "cpu-cfs-quota-enforced"),
    ("cpuManagerPolicy", "cpu-manager-policy"),
    ("cpuManagerReconcilePeriod", "cpu-manager-reconcile-period"),
    ("eventBurst", "event-burst"),
    ("eventRecordQPS", "event-qps"),
    ("evictionHard", "eviction-hard"),
    ("evictionMaxPodGracePeriod", "eviction-max-pod-grace-period"),
    ("evictionSoft", "eviction-soft"),
    ("evictionSoftGracePeriod", "eviction-soft-grace-period"),
    ("imageGCHighThresholdPercent", "image-gc-high-threshold-percent"),
    ("imageGCLowThresholdPercent", "image-gc-low-threshold-percent"),
    ("imageMaximumGCAge", "image-maximum-gc-age"),
    ("imageMinimumGCAge", "image-minimum-gc-age"),
    ("kubeAPIBurst", "kube-api-burst"),
    ("kubeAPIQPS", "kube-api-qps"),
    ("kubeReserved", "kube-reserved"),
    ("maxParallelImagePulls", "max-parallel-image-pulls"),
    ("maxPods", "max-pods"),
    ("memoryManagerPolicy", "memory-manager-policy"),
    ("podPidsLimit", "pod-pids-limit"),
    ("registryBurst", "registry-burst"),
    ("registryPullQPS", "registry-qps"),
    ("reservedSystemCPUs", "reserved-cpus"),
    ("seccompDefault", "seccomp-default"),
    ("shutdownGracePeriod", "shutdown-grace-period"),
    ("shutdownGracePeriodCriticalPods", "shutdown-grace-period-for-critical-pods"),
    ("singleProcessOOMKill", "single-process-oom-kill"),
    ("systemReserved", "system-reserved"),
    ("topologyManagerPolicy", "topology-manager-policy"),
    ("topologyManagerScope", "topology-manager-scope"),
];

/// Those of them that Bottlerocket also takes as one string.
const TEXT_TOO: [&str; 3] =
    ["cluster-dns-ip", "image-gc-high-threshold-percent", "image-gc-low-threshold-percent"];

/// The rest of the tree. It is assumed that a setting which Bottlerocket does not know stops its boot.
const SETTINGS: Expected = Open(&[
    ("settings", Reserved("`bootstrap.settings` is the tree below `settings`: remove this level.")),
    ("cloudformation", Reserved("Use `update.strategy: cloudFormation`.")),
    ("kernel", Open(&[("lockdown", Text), ("modules", Map(&Any)), ("sysctl", Map(&Text))])),
    (
        "kubernetes",
        Open(&[
            ("api-server cluster-certificate cluster-name provider-id", OURS),
            ("node-labels", LABELS),
            ("node-taints", TAINTS),
            ("log-level", Integer),
            (
                "authentication-mode bootstrap-token cloud-provider cpu-manager-policy-options
                 credential-providers device-ownership-from-security-context hostname-override
                 hostname-override-source ids-per-pod kubelet-extra-config memory-manager-reserved-memory
                 memory-swap-behavior node-ip pod-infra-container-image server-certificate server-key
                 server-tls-bootstrap standalone-mode static-pods static-pods-enabled
                 topology-manager-policy-options",
                Any,
            ),
        ]),
    ),
    ("motd", Text),
    (
        "autoscaling aws boot bootstrap-commands bootstrap-containers container-registry container-runtime
         container-runtime-plugins dns host-containers kubelet-device-plugins metrics network ntp
         nvidia-container-runtime oci-defaults oci-hooks pki updates",
        Map(&Any),
    ),
]);

pub(super) fn render(node: &NodeSetup) -> String {
    let mut settings = node.settings.clone();
    let mut kubernetes = own_kubernetes(node).cloned().unwrap_or_default();
    for (field, key) in KUBELET_SETTINGS {
        kubernetes.extend(node.kubelet_config.get(field).map(|value| (key.into(), value.clone())));
    }
    kubernetes.extend(node.max_pods.map(|limit| ("max-pods".into(), limit.into())));
    if let Some(join) = &node.join {
        let mut taints = Tree::new();
        for taint in join.taints {
            if let Value::Array(effects) = taints.entry(&taint.key).or_insert(json!([])) {
                effects.push(format!("{}:{}", taint.value, taint.effect.kubernetes()).into());
            }
        }
        kubernetes.insert("cluster-name".into(), json!(join.cluster));
        kubernetes.insert("api-server".into(), json!(join.endpoint));
        kubernetes.insert("cluster-certificate".into(), json!(join.certificate_authority));
        kubernetes.entry("cluster-dns-ip").or_insert(json!(join.dns_address));
        kubernetes.extend((!join.labels.is_empty()).then(|| ("node-labels".into(), json!(join.labels))));
        kubernetes.extend((!taints.is_empty()).then(|| ("node-taints".into(), taints.into())));
    }
    settings.extend((!kubernetes.is_empty()).then(|| ("kubernetes".into(), kubernetes.into())));
    if node.has_ssh_key {
        // Only the admin container answers SSH, and it is off by default. The user's own choice stands.
        let admin = ["host-containers", "admin"]
            .into_iter()
            .try_fold(&mut settings, |table, key| table.entry(key).or_insert(json!({})).as_object_mut());
        if let Some(admin) = admin {
            admin.entry("enabled").or_insert(true.into());
        }
    }
    // Bottlerocket's settings reference, `settings.cloudformation`.
    if let Some(Signal { stack, region: _ }) = &node.signal {
        let signal =
            json!({"should-signal": true, "stack-name": stack, "logical-resource-id": resource::GROUP});
        settings.insert("cloudformation".into(), signal);
    }
    if settings.is_empty() { String::new() } else { table("settings", &settings).trim_start().into() }
}

fn own_kubernetes<'a>(node: &NodeSetup<'a>) -> Option<&'a Tree> {
    node.settings.get("kubernetes")?.as_object()
}

fn is_bare(key: &str) -> bool {
    !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

/// The table called `name` and those below it. The `toml` crate picks string styles that allow no escapes.
fn table(name: &str, tree: &Tree) -> String {
    let (mut values, mut tables) = (String::new(), String::new());
    for (key, value) in tree {
        let key = if is_bare(key) { key.clone() } else { quote::string(key) };
        match value {
            Value::Object(tree) => tables += &table(&format!("{name}.{key}"), tree),
            _ => values += &format!("{key} = {}\n", quote::inline(value, " = ")),
        }
    }
    if values.is_empty() && !tables.is_empty() { tables } else { format!("\n[{name}]\n{values}{tables}") }
}

pub(super) fn check(node: &NodeSetup) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (keys, _) in node.scripts() {
        findings.push(node.not_on_this_os(keys, "runs no scripts").help(format!(
            "Use `bootstrap-commands` or `bootstrap-containers` in `bootstrap.settings`. If the script comes \
             from `defaults`, set `{keys}` to null in this group."
        )));
    }
    for (written, keys, lacks) in [
        (node.cloud_init.is_some(), "bootstrap.cloudInit", "has no cloud-init"),
        (!node.bootstrap_args.is_empty(), "bootstrap.args", "has no bootstrap script"),
        (!node.kubelet_args.is_empty(), "kubelet.args", "passes no flags to the kubelet"),
    ] {
        let help = "Use `kubelet.config` or `bootstrap.settings`, or set it to null in this group.";
        findings.extend(written.then(|| node.not_on_this_os(keys, lacks).help(help)));
    }

    let (config_path, settings_path) = (node.at("kubelet.config"), node.at("bootstrap.settings"));
    for (field, value) in node.kubelet_config {
        let path = config_path.name(field);
        let faults = kubelet::CONFIG.check_entry(field, value, &path, "the kubelet");
        match KUBELET_SETTINGS.iter().find(|(known, _)| known == field) {
            _ if faults.iter().any(Finding::is_error) => findings.extend(faults),
            Some((_, key)) if own_kubernetes(node).is_some_and(|own| own.contains_key(*key)) => {
                let message = format!("`bootstrap.settings.kubernetes.{key}` sets `{field}` already");
                findings.push(Finding::new(BOOTSTRAP_CONFLICT, path, message));
            }
            Some(_) => check_toml(node, value, &path, &mut findings),
            None => {
                let finding =
                    node.not_on_this_os("kubelet.config", &format!("has no setting like `{field}`"));
                let help = "Remove it, or look for one that serves under `bootstrap.settings.kubernetes`.";
                findings.push(Finding { path, ..finding }.help(help));
            }
        }
    }

    let mut rest = node.settings.clone();
    if let Some(Value::Object(kubernetes)) = rest.get_mut("kubernetes") {
        for (field, key) in KUBELET_SETTINGS {
            let Some((spelt, value)) =
                kubernetes.remove_entry(key).or_else(|| kubernetes.remove_entry(field))
            else {
                continue;
            };
            let path = settings_path.keys("kubernetes").name(&spelt);
            if spelt != key {
                let finding = Finding::new(BAD_NODE_SETTING, path, format!("Bottlerocket has no `{spelt}`"));
                findings.push(finding.help(format!("Write `{key}`, or move it to `kubelet.config`.")));
            } else if !(value.is_string() && TEXT_TOO.contains(&key)) {
                findings.extend(kubelet::CONFIG.check_entry(field, &value, &path, "the kubelet"));
            }
        }
    }
    findings.extend(SETTINGS.check_tree(&rest, &settings_path, "Bottlerocket"));
    check_toml(node, &node.settings.clone().into(), &settings_path, &mut findings);
    findings
}

/// Finds what TOML cannot say, and what EKS cannot read when it merges its own settings in. EKS User Guide,
/// "Customize managed nodes with launch templates".
fn check_toml(node: &NodeSetup, value: &Value, path: &KeyPath, findings: &mut Vec<Finding>) {
    let kind = |value: &Value| (discriminant(value), value.is_f64());
    let key = path.0.last().map_or("", String::as_str);
    let unreadable = match value {
        _ if key.contains('"') => Some("a double quote in a key"),
        Value::String(text) if text.contains('"') => Some("a double quote in a value"),
        Value::Array(items) if items.iter().any(|item| kind(item) != kind(&items[0])) => {
            Some("a list of mixed types")
        }
        Value::Object(_) if !is_bare(key) => Some("a map under a key that needs quotes"),
        _ => None,
    };
    if let Some(what) = unreadable.filter(|_| node.join.is_none()) {
        let message = format!("EKS cannot merge TOML that holds {what} into a managed group's");
        findings.push(Finding::new(BOOTSTRAPPED_BY_EKS, path.clone(), message));
    }
    match value {
        Value::Array(items) => {
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| check_toml(node, item, &path.name(index), findings));
        }
        Value::Object(tree) => {
            tree.iter().for_each(|(key, value)| check_toml(node, value, &path.name(key), findings));
        }
        _ if value.is_null() || (value.is_u64() && !value.is_i64()) => {
            findings.push(Finding::new(BAD_NODE_SETTING, path.clone(), format!("TOML cannot hold {value}")));
        }
        _ => {}
    }
}
