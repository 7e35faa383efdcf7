//! What AL2023 and AL2 share: cloud-init, bash and systemd.

use super::cloud_init::{self, NODE_CONFIG, SCRIPT};
use super::mime::{self, MimePart};
use super::node_setup::{NodeSetup, Signal};
use super::{kubelet, quote};
use crate::cfn::resource;
use crate::finding::Finding;
use crate::finding::bootstrap::{BAD_CLOUD_INIT, SECOND_BOOTSTRAP};
use crate::model::Os;

pub(super) const BOOTSTRAP_SCRIPT: &str = "/etc/eks/bootstrap.sh";
const END_OF_FILE: &str = "EKSMITH_END";

/// The user's documents and scripts, in the order in which they run. All of it precedes the kubelet.
pub(super) fn parts(node: &NodeSetup) -> Vec<MimePart> {
    let documents = node.cloud_init.as_deref().and_then(|document| cloud_init::parts(document).ok());
    let mut parts = documents.unwrap_or_default();
    parts.extend(node.before.as_deref().map(|script| MimePart::new(SCRIPT, cloud_init::executable(script))));
    parts.extend(node.awaits_kubelet().then(|| script(&after_kubelet(node))));
    parts
}

/// A script of ours that stops at its first failure.
pub(super) fn script(commands: &str) -> MimePart {
    MimePart::new(SCRIPT, format!("#!/bin/bash\nset -euo pipefail\n{commands}"))
}

/// A command that writes `text`, which ends in a line break, to `path`.
pub(super) fn write_file(path: &str, mode: &str, text: &str) -> String {
    let install = format!("install -D -m {mode} /dev/stdin {path}");
    if mime::is_plain(text) && !text.lines().any(|line| line == END_OF_FILE) {
        format!("{install} <<'{END_OF_FILE}'\n{text}{END_OF_FILE}\n")
    } else {
        format!("base64 -d <<'{END_OF_FILE}' | {install}\n{}{END_OF_FILE}\n", quote::base64_lines(text))
    }
}

/// Commands that leave a unit to wait for the kubelet. A script could not: the kubelet may start only once
/// cloud-init has ended. The unit is not enabled, so like all user data it runs on the first boot alone. The
/// order is in AL2023's nodeadm-run.service.
fn after_kubelet(node: &NodeSetup) -> String {
    let mut commands = String::new();
    let mut steps = format!(
        "#!/bin/bash\nuntil curl -fso /dev/null --noproxy '*' {}; do sleep 2; done\n",
        kubelet::HEALTH
    );
    if let Some(after) = &node.after {
        commands += &write_file("/etc/eksmith/after", "700", &cloud_init::executable(after));
        steps += "/etc/eksmith/after\n";
    }
    // Both images install cfn-signal (awslabs/amazon-eks-ami, install-worker.sh). On AL2023 its path is
    // assumed to be AL2's.
    if let Some(Signal { stack, region }) = &node.signal {
        let (resource, region) = (resource::GROUP, quote::bash(region));
        steps += &format!(
            "/opt/aws/bin/cfn-signal --exit-code $? --stack {stack} --resource {resource} --region {region}\n"
        );
    }
    let starter = if node.os == Os::Al2023 { "nodeadm-run" } else { "cloud-final" };
    let unit = format!(
        "[Unit]\nDescription=Steps that follow the kubelet's start\nAfter={starter}.service\n\n\
         [Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/etc/eksmith/after-kubelet\n"
    );
    commands += &write_file("/etc/eksmith/after-kubelet", "700", &steps);
    commands += &write_file("/etc/systemd/system/eksmith-after.service", "644", &unit);
    commands + "systemctl daemon-reload\nsystemctl start --no-block eksmith-after.service\n"
}

pub(super) fn check(node: &NodeSetup) -> Vec<Finding> {
    let mut findings = kubelet::check(node);
    let mut scripts: Vec<_> = node.scripts().map(|(keys, script)| (keys, script.to_owned())).collect();

    const KEYS: &str = "bootstrap.cloudInit";
    match node.cloud_init.as_deref().map(cloud_init::parts) {
        Some(Err(cause)) => {
            findings.push(Finding::new(BAD_CLOUD_INIT, node.at(KEYS), format!("`{KEYS}`: {cause}")));
        }
        Some(Ok(parts)) => {
            if parts.iter().any(|part| part.media_type == NODE_CONFIG) {
                let finding =
                    Finding::new(BAD_CLOUD_INIT, node.at(KEYS), format!("`{KEYS}` holds a NodeConfig"));
                findings.push(finding.help(
                    "Move its `spec.kubelet` to `kubelet`, and on al2023 the rest to `bootstrap.settings`.",
                ));
            }
            scripts.extend(parts.iter().map(|part| (KEYS, String::from_utf8_lossy(&part.body).into_owned())));
        }
        None => {}
    }

    for (keys, _) in scripts.iter().filter(|(_, script)| calls_bootstrap(script)) {
        let finding = |why: &str| {
            Finding::new(SECOND_BOOTSTRAP, node.at(keys), format!("`{keys}` calls bootstrap.sh, which {why}"))
        };
        findings.push(match node.os {
            Os::Al2023 => finding("al2023 does not have")
                .help("Remove the call, and move its options to `labels`, `taints` and `kubelet`."),
            _ if node.join.is_none() => finding("EKS calls itself on a managed group"),
            _ => finding("eksmith calls itself"),
        });
    }
    findings
}

/// Whether the bootstrap script is the program of any command, and not just an argument, as in `sed -i`.
fn calls_bootstrap(script: &str) -> bool {
    const LEADS_IN: [&str; 12] =
        ["sudo", "exec", "env", "bash", "sh", "source", ".", "if", "then", "else", "do", "!"];
    let script = script.replace("\\\n", " ");
    let lines = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    lines.flat_map(|line| line.split([';', '&', '|', '(', '['])).any(|command| {
        let mut words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'', ',', ')']));
        let leads_in = |word: &str| {
            word.starts_with('-')
                || word.contains('=')
                || LEADS_IN.contains(&word.trim_start_matches("/bin/"))
        };
        words.find(|word| !leads_in(word)) == Some(BOOTSTRAP_SCRIPT)
    })
}
