//! What the three formats share about a node: its size, roles and Amazon Linux 2's bootstrap script.

use super::RemarkKind;
use super::document::{Doc, DocValue};
use super::foreign::At;

/// What eksmith gives every node role anyway, or has replaced by a narrower policy.
const NODE_POLICIES: [&str; 3] =
    ["AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy", "AmazonEC2ContainerRegistryPullOnly"];

const BOOTSTRAP_SCRIPT: &str = "/etc/eks/bootstrap.sh";

pub const PORT_OPEN: &str =
    "SSH is open to the whole internet, in the result as in the source; narrow ssh.cidrs";

pub const PERSISTENT_SPOT: &str =
    "Auto Scaling takes only one-time Spot requests that end by terminating, so the group makes those";

pub fn size(min: Doc, desired: Doc, max: Doc) -> Doc {
    DocValue::Map(vec![("min".into(), min), ("desired".into(), desired), ("max".into(), max)]).into()
}

/// Adds policy ARNs to a role definition, AWS's own by their names.
pub fn add_managed_policies(arns: At, is_node_role: bool, role: &mut Doc) {
    for (at, arn) in arns.items().filter_map(|at| Some((at, at.text()?))) {
        // A policy with a path keeps its ARN: the name alone may not give the path back.
        let name = arn.strip_prefix("arn:aws:iam::aws:policy/").filter(|name| !name.contains(['/', '$']));
        if !(is_node_role && name.is_some_and(|name| NODE_POLICIES.contains(&name))) {
            role.add("managedPolicies", at.gives(name.unwrap_or(arn)));
        }
    }
}

pub fn script(at: At, text: &str) -> Option<Doc> {
    (!text.trim().is_empty()).then(|| at.gives(DocValue::Script(text.into())))
}

/// A script that calls Amazon Linux 2's bootstrap script, which eksmith calls by itself.
pub struct BootstrapCall<'a> {
    pub before: &'a str,
    /// Those after the cluster's name.
    pub arguments: Vec<String>,
    pub after: &'a str,
}

impl<'a> BootstrapCall<'a> {
    /// Absent unless there is one call, which is a whole command outside any block.
    pub fn find(script: &'a str) -> Option<Self> {
        let [start] = script.match_indices(BOOTSTRAP_SCRIPT).map(|(start, _)| start).collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (before, rest) = script.split_at(start);
        let before = before.strip_suffix("sudo ").unwrap_or(before);
        let end =
            rest.match_indices('\n').map(|(end, _)| end + 1).find(|end| !rest[..*end].ends_with("\\\n"));
        let (call, after) = rest.split_at(end.unwrap_or(rest.len()));
        let words = shlex::split(call)?;
        let is_whole = (before.is_empty() || before.ends_with('\n'))
            && !words.iter().any(|word| word.ends_with(';') || ["&&", "||", "|"].contains(&word.as_str()));
        is_whole.then(|| Self { before, arguments: words.into_iter().skip(2).collect(), after })
    }
}

/// Splits `--flag=value` and `--flag value` alike.
fn flags(words: Vec<String>) -> Vec<(String, Option<String>)> {
    let mut words = words.into_iter().filter(|word| !word.is_empty()).peekable();
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        flags.push(match word.split_once('=').filter(|_| word.starts_with('-')) {
            Some((flag, value)) => (flag.into(), Some(value.into())),
            None => {
                let value = words.next_if(|next| word == "--kubelet-extra-args" || !next.starts_with("--"));
                (word, value)
            }
        });
    }
    flags
}

/// Carries the arguments of the bootstrap script as settings, which hold on any OS.
pub fn bootstrap_arguments(at: At, words: Vec<String>, group: &mut Doc) {
    for (flag, value) in flags(words) {
        match (flag.as_str(), value.as_deref()) {
            // eksmith looks the cluster up, and runs containerd.
            ("--apiserver-endpoint" | "--b64-cluster-ca" | "--service-ipv4-cidr", _) => {}
            ("--container-runtime", Some("containerd")) => {}
            ("--kubelet-extra-args", Some(arguments)) if let Some(words) = shlex::split(arguments) => {
                kubelet_flags(at, words, group);
            }
            ("--dns-cluster-ip", Some(address)) => group.add("kubelet.config.clusterDNS", at.gives(address)),
            // The kubelet's own limit, unless a flag sets another.
            ("--use-max-pods", Some("false")) if group.get("kubelet.maxPods").is_none() => {
                group.set("kubelet.maxPods", at.gives(110));
            }
            ("--use-max-pods", _) => {}
            _ if group.get("os").and_then(Doc::as_text) == Some("al2") => {
                let mut all = group.get("bootstrap.args").map_or(&[][..], Doc::items).to_vec();
                all.extend([Some(flag), value].into_iter().flatten().map(|word| at.gives(word)));
                group.set("bootstrap.args", all);
            }
            _ => at.mention(
                RemarkKind::Lost,
                format!("`{flag}` is for Amazon Linux 2, which ends with Kubernetes 1.32"),
            ),
        }
    }
}

pub fn kubelet_flags(at: At, words: Vec<String>, group: &mut Doc) {
    for (flag, value) in flags(words) {
        let items = value.iter().flat_map(|value| value.split(',')).filter(|item| !item.is_empty());
        // eksctl's helper script fills these from the group's own settings, which are carried.
        let items = items.filter(|item| !["${NODE_LABELS}", "${NODE_TAINTS}"].contains(item));
        match (flag.as_str(), &value) {
            ("--node-labels", _) => {
                for (key, value) in items.map(|label| label.split_once('=').unwrap_or((label, ""))) {
                    // EKS sets its own labels on the nodes of a managed group.
                    if !key.starts_with("eks.amazonaws.com/") || group.get("type").is_some() {
                        group.entry("labels").insert(key, at.gives(value));
                    }
                }
            }
            ("--register-with-taints", _) => items.for_each(|taint| group.add("taints", at.gives(taint))),
            ("--max-pods", Some(count)) => group.set("kubelet.maxPods", at.gives(Doc::number(count))),
            (_, Some(value)) => group.add("kubelet.args", at.gives(format!("{flag}={value}"))),
            (_, None) => group.add("kubelet.args", at.gives(flag)),
        }
    }
}
