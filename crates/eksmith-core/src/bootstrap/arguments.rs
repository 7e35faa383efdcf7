//! `bootstrap.args`: options for the image's own bootstrap script, each followed by its value.

use serde_json::Value;

use super::expected::Expected;
use super::node_setup::NodeSetup;
use crate::finding::Finding;
use crate::finding::bootstrap::BAD_NODE_SETTING;

/// The way out for the option that carries the kubelet's flags.
pub(super) const KUBELET_FLAGS: Expected =
    Expected::Reserved("Move its flags to `kubelet`, `labels` and `taints`.");

/// Our options and then the user's, which replace any of ours by the same name.
pub(super) fn after_ours<'a>(ours: &[(&'a str, &'a str)], node: &NodeSetup<'a>) -> Vec<(&'a str, &'a str)> {
    let theirs: Vec<_> = node.bootstrap_args.chunks_exact(2).map(|pair| (&*pair[0], &*pair[1])).collect();
    let kept =
        |(name, value): &(&str, &str)| !value.is_empty() && theirs.iter().all(|(other, _)| other != name);
    ours.iter().copied().filter(kept).chain(theirs.iter().copied()).collect()
}

/// Holds the user's options against those that `script` has.
pub(super) fn check(node: &NodeSetup, script: &str, options: &Expected) -> Vec<Finding> {
    if node.join.is_none() && !node.bootstrap_args.is_empty() {
        return vec![node.bootstrapped_by_eks("bootstrap.args")];
    }
    let mut findings = Vec::new();
    for (index, pair) in node.bootstrap_args.chunks(2).enumerate() {
        let path = node.at("bootstrap.args").name(2 * index);
        match pair {
            [name, value] if !name.contains([' ', '=']) => {
                findings.extend(options.check_entry(name, &Value::from(value.as_str()), &path, script));
            }
            _ => {
                let message =
                    format!("{script} takes an option and its value as two arguments: `{}`", pair[0]);
                let help = "Make each option one item of the list, and its value the next.";
                findings.push(Finding::new(BAD_NODE_SETTING, path, message).help(help));
                // What follows is out of step.
                break;
            }
        }
    }
    findings
}
