//! A group's kubelet settings and scripts.

use crate::import::document::Doc;
use crate::import::foreign::At;
use crate::import::node::{self, BootstrapCall};
use crate::import::{RemarkKind, yaml};

/// eksctl's own script, which sets variables for the call that eksmith makes by itself.
const HELPER: &str = "source /var/lib/cloud/scripts/eksctl/bootstrap.helper.sh\n";

/// What the bootstrap script takes from its environment, in place of arguments.
const SCRIPT_VARIABLES: &str = "API_RETRY_ATTEMPTS CONTAINERD_CONFIG_FILE CONTAINER_RUNTIME DNS_CLUSTER_IP \
    DOCKER_CONFIG_JSON ENABLE_DOCKER_BRIDGE KUBELET_EXTRA_ARGS LOCAL_DISKS MOUNT_BPF_FS PAUSE_CONTAINER_VERSION USE_MAX_PODS";

pub fn map(at: At, group: &mut Doc) {
    group.carry("kubelet.config", at.get("kubeletExtraConfig").tree());
    let max_pods = at.get("maxPodsPerNode").number().filter(|count| count.as_count() != Some(0));
    group.carry("kubelet.maxPods", max_pods);
    if let Some(address) = at.get("clusterDNS").string() {
        group.add("kubelet.config.clusterDNS", address);
    }

    let os = group.get("os").and_then(Doc::as_text).unwrap_or("al2023").to_string();
    let commands = at.get("preBootstrapCommands");
    let mut before: Vec<String> = commands.items().filter_map(At::text).map(String::from).collect();
    let own = at.get("overrideBootstrapCommand");
    match own.text().map(|script| (script, BootstrapCall::find(script))) {
        None => {}
        Some((_, Some(call))) => {
            let preamble = call.before.replace(HELPER, "");
            let exported =
                preamble.lines().filter_map(|line| line.trim().strip_prefix("export ")?.split('=').next());
            for name in exported.filter(|name| SCRIPT_VARIABLES.split(' ').any(|known| known == *name)) {
                own.mention(RemarkKind::Lost, format!("{name} no longer reaches the bootstrap script; use `labels`, `taints`, `kubelet` or `bootstrap.args`"));
            }
            if preamble.lines().any(|line| !line.trim().is_empty() && !line.starts_with('#')) {
                before.push(preamble);
            }
            group.carry("bootstrap.after", node::script(own, call.after));
            node::bootstrap_arguments(own, call.arguments, group);
            own.mention(
                RemarkKind::Note,
                "eksmith calls the bootstrap script; the lines around the call run apart from it",
            );
        }
        Some((script, None)) if os == "al2023" && script.contains("NodeConfig") => node_config(own, group),
        Some(_) => own.remark(
            RemarkKind::Lost,
            "eksmith starts the kubelet itself; use `kubelet` and `bootstrap` for the rest",
        ),
    }
    let script = join(&before, !os.starts_with("windows"));
    group.carry("bootstrap.before", node::script(if commands.is_set() { commands } else { own }, &script));

    if os == "bottlerocket" {
        group.carry("bootstrap.settings", at.get("bottlerocket.settings").tree());
        let admin = at.get("bottlerocket.enableAdminContainer");
        // SSH ends in the admin container, so eksctl starts it.
        let is_on = admin
            .flag()
            .or_else(|| at.get("ssh.allow").flag().unwrap_or(group.get("ssh").is_some()).then_some(true));
        group.carry("bootstrap.settings.host-containers.admin.enabled", is_on.map(|on| admin.gives(on)));
    }
}

/// eksctl runs each command apart. In one script, a command that could end or redirect it gets a subshell.
fn join(commands: &[String], is_shell: bool) -> String {
    let mut script = String::new();
    for (index, command) in commands.iter().enumerate() {
        if !script.is_empty() && !script.ends_with('\n') {
            script.push('\n');
        }
        let mut words =
            command.split(|character: char| character.is_whitespace() || ";&|".contains(character));
        let reaches_on = words.any(|word| ["exit", "exec", "cd", "set"].contains(&word));
        match is_shell && reaches_on && index + 1 < commands.len() {
            true => script.push_str(&format!("(\n{}\n)", command.strip_suffix('\n').unwrap_or(command))),
            false => script.push_str(command),
        }
    }
    script
}

fn node_config(at: At, group: &mut Doc) {
    let Some(mut settings) = yaml::embedded(at).and_then(|mut document| document.remove("spec")) else {
        return;
    };
    // eksmith fills in the cluster's coordinates.
    settings.remove("cluster");
    if let Some(mut kubelet) = settings.remove("kubelet") {
        let flags = kubelet.remove("flags");
        let flags = flags.iter().flat_map(Doc::items).filter_map(Doc::as_text).map(String::from);
        node::kubelet_flags(at, flags.collect(), group);
        for (key, value) in kubelet.remove("config").iter().flat_map(Doc::entries) {
            group.entry("kubelet").entry("config").insert(key, value.clone());
        }
        settings.set("kubelet", kubelet);
    }
    group.set("bootstrap.settings", settings);
}
