//! Windows: one block of PowerShell, which calls Start-EKSBootstrap.ps1 unless EKS does.

use super::arguments::{self, KUBELET_FLAGS};
use super::expected::Expected::{self, Closed, OneOf, Text};
use super::expected::OURS;
use super::node_setup::{Join, NodeSetup, Signal};
use super::{kubelet, quote};
use crate::cfn::resource;
use crate::finding::Finding;
use crate::finding::bootstrap::{BAD_NODE_SETTING, SECOND_BOOTSTRAP};

const BOOTSTRAP_SCRIPT: &str = "Start-EKSBootstrap.ps1";
const FOLDER: &str = r"C:\ProgramData\eksmith";
const LIST_OPTION: &str = "-ExcludedSnatCIDRs";

/// The script's parameters. EKS User Guide, "Create nodes with optimized Windows AMIs".
const OPTIONS: Expected = Closed(&[
    ("-APIServerEndpoint -Base64ClusterCA -EKSClusterName -ServiceCIDR", OURS),
    ("-KubeletExtraArgs", KUBELET_FLAGS),
    ("-ContainerRuntime", OneOf("containerd")),
    ("-DNSClusterIP -KubeProxyExtraArgs", Text),
    (LIST_OPTION, Text),
]);

pub(super) fn render(node: &NodeSetup) -> String {
    let mut commands = node.before.as_deref().map(|script| run("before", script)).unwrap_or_default();
    if let Some(join) = &node.join {
        commands += &bootstrap(node, join);
        if node.awaits_kubelet() {
            commands += &after_kubelet(node);
        }
    }
    if commands.is_empty() { commands } else { format!("<powershell>\n{commands}</powershell>\n") }
}

fn bootstrap(node: &NodeSetup, join: &Join) -> String {
    let (flags, config) = kubelet::overrides(node, &format!(r"{FOLDER}\kubelet"));
    let mut commands = config.map(|text| write_file(r"kubelet\50-eksmith.conf", &text)).unwrap_or_default();
    let ours = [
        ("-EKSClusterName", join.cluster),
        ("-APIServerEndpoint", &join.endpoint),
        ("-Base64ClusterCA", &join.certificate_authority),
        ("-ServiceCIDR", &join.service_cidr),
        ("-DNSClusterIP", &join.dns_address),
        ("-KubeletExtraArgs", &flags),
    ];
    commands += &format!(r#"& "$env:ProgramFiles\Amazon\EKS\{BOOTSTRAP_SCRIPT}""#);
    for (name, value) in arguments::after_ours(&ours, node) {
        let items = if name == LIST_OPTION { value.split(',').map(str::trim).collect() } else { vec![value] };
        commands += &format!(" `\n  {name} {}", items.into_iter().map(string).collect::<Vec<_>>().join(","));
    }
    commands + " `\n  3>&1 4>&1 5>&1 6>&1\n"
}

fn after_kubelet(node: &NodeSetup) -> String {
    let probe = format!("Invoke-RestMethod {} | Out-Null", kubelet::HEALTH);
    let mut commands = format!("while ($true) {{ try {{ {probe}; break }} catch {{ Start-Sleep 2 }} }}\n");
    commands += "$status = 0\n";
    if let Some(script) = &node.after {
        commands += &run("after", script);
    }
    // It is assumed that EKS's Windows images have cfn-signal at this path.
    if let Some(Signal { stack, region }) = &node.signal {
        commands += r#"& "$env:ProgramFiles\Amazon\cfn-bootstrap\cfn-signal.exe" --exit-code $status"#;
        commands += &format!(" --stack {stack} --resource {} --region {}\n", resource::GROUP, string(region));
    }
    commands
}

/// Runs a script from a file of its own, so that its `exit` or its error does not end ours.
fn run(name: &str, script: &str) -> String {
    write_file(&format!("{name}.ps1"), script)
        + &format!(
            "try {{ & '{FOLDER}\\{name}.ps1'; $status = [int](-not $?) }} catch {{ $_; $status = 1 }}\n"
        )
}

/// A command that writes `text`, which ends in a line break, below [`FOLDER`].
fn write_file(name: &str, text: &str) -> String {
    let value = if is_plain(text) && !text.lines().any(|line| line.starts_with("'@")) {
        format!("@'\n{text}\n'@")
    } else if text.is_ascii() {
        decoded(text)
    } else {
        // Without the mark, Windows PowerShell reads a file in the system's code page.
        decoded(&format!("\u{feff}{text}"))
    };
    format!("$null = New-Item -Force -ItemType File -Path '{FOLDER}\\{name}' -Value {value}\n")
}

fn string(text: &str) -> String {
    if is_plain(text) { format!("'{}'", text.replace('\'', "''")) } else { decoded(text) }
}

fn decoded(text: &str) -> String {
    format!("([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String('{}')))", quote::base64(text))
}

/// It is assumed that the launch agent looks for its tags, such as `</powershell>` and `<persist>`, anywhere
/// in user data.
fn is_plain(text: &str) -> bool {
    let opens_tag = |rest: &str| rest.starts_with(|c: char| c == '/' || c.is_ascii_alphabetic());
    quote::is_plain(text) && !text.split('<').skip(1).any(opens_tag)
}

pub(super) fn check(node: &NodeSetup) -> Vec<Finding> {
    let mut findings = arguments::check(node, BOOTSTRAP_SCRIPT, &OPTIONS);
    if node.join.is_some() {
        findings.extend(kubelet::check(node));
    } else {
        let written = [
            (node.max_pods.is_some() && node.kubelet_config.is_empty(), "kubelet.maxPods"),
            (!node.kubelet_config.is_empty(), "kubelet.config"),
            (!node.kubelet_args.is_empty(), "kubelet.args"),
            (node.after.is_some(), "bootstrap.after"),
        ];
        findings.extend(written.iter().filter(|(is, _)| *is).map(|(_, keys)| node.bootstrapped_by_eks(keys)));
    }
    findings.extend(
        node.cloud_init.as_ref().map(|_| node.not_on_this_os("bootstrap.cloudInit", "has no cloud-init")),
    );
    if !node.settings.is_empty() {
        findings.push(node.not_on_this_os("bootstrap.settings", "has no tree of settings"));
    }

    for (keys, script) in node.scripts() {
        let script = script.trim_start().to_lowercase();
        let first_line = script.lines().next().unwrap_or_default();
        if first_line.starts_with("#!") && !first_line.contains("pwsh") {
            findings.push(node.not_on_this_os(keys, &format!("runs PowerShell, not `{first_line}`")));
        } else if first_line.starts_with("<powershell>") {
            let message = format!("`{keys}` is wrapped in <powershell> tags, which eksmith adds itself");
            findings.push(Finding::new(BAD_NODE_SETTING, node.at(keys), message).help("Remove the tags."));
        }
        let mut code = script.lines().filter(|line| !line.trim_start().starts_with('#'));
        if code.any(|line| line.contains("-eksclustername")) {
            let message = format!("`{keys}` calls {BOOTSTRAP_SCRIPT}, which is called anyway");
            findings.push(Finding::new(SECOND_BOOTSTRAP, node.at(keys), message));
        }
    }
    findings
}
