//! The limits that only a group's templates show.

use super::self_managed::LONGEST_SIGNAL_WAIT;
use super::tagging;
use crate::finding::synth::{AUTOSCALER_TAG_TOO_LONG, TOO_MANY_TAGS, UPDATE_POLICY_LIMIT};
use crate::finding::{Finding, KeyPath};
use crate::model::{Cluster, GroupKind, NodeGroup, Strategy};
use crate::parts::checking::tag_rules::MOST_TAGS;

/// In characters. Auto Scaling API Reference, "Tag".
const LONGEST_TAG_KEY: usize = 128;

pub fn group_tags(cluster: &Cluster, key: &str, group: &NodeGroup, found: &mut Vec<Finding>) {
    // It is assumed that EKS gives five tags to a managed group's instances and Auto Scaling group, two of
    // them for autoscalers.
    let (on_instances, on_group) = match group.kind {
        GroupKind::Managed => (5, if group.autoscale { 3 } else { 5 }),
        GroupKind::SelfManaged => (0, 0),
    };
    let asg_tags = tagging::asg_tags(cluster, key, group);
    let counts = [
        // Two more mark the group while it is paused and rolled.
        ("Auto Scaling group", asg_tags.len() + on_group + 2),
        ("instances", tagging::instance_tags(cluster, key, group).len() + on_instances),
    ];
    if let Some((what, count)) = counts.into_iter().find(|(_, count)| *count > MOST_TAGS) {
        let message = format!("the {what} of `{key}` would need {count} tags; the limit is {MOST_TAGS}");
        found.push(Finding::new(TOO_MANY_TAGS, KeyPath::group(key).keys("tags"), message));
    }
    for tag in
        asg_tags.keys().filter(|tag| tag.starts_with(tagging::NODE_TEMPLATE) && tag.len() > LONGEST_TAG_KEY)
    {
        let list =
            if tag[tagging::NODE_TEMPLATE.len()..].starts_with("/taint/") { "taints" } else { "labels" };
        let message = format!("the tag `{tag}` has {} characters; the limit is {LONGEST_TAG_KEY}", tag.len());
        found.push(Finding::new(AUTOSCALER_TAG_TOO_LONG, KeyPath::group(key).keys(list), message));
    }
}

/// What `AutoScalingRollingUpdate` cannot do. CloudFormation's reference, "UpdatePolicy attribute".
pub fn update_policy(key: &str, group: &NodeGroup, found: &mut Vec<Finding>) {
    let update = &group.update;
    let limits = [
        (update.ready_timeout > LONGEST_SIGNAL_WAIT, "readyTimeout", "waits at most 1h for a node"),
        (update.batch.of(group.size.desired) > 100, "batch", "replaces at most 100 nodes at once"),
        (!update.pause.is_zero(), "pause", "goes on as soon as the new nodes have signalled"),
    ];
    for (_, name, limit) in
        limits.iter().filter(|(over, ..)| *over && update.strategy == Strategy::CloudFormation)
    {
        let path = KeyPath::group(key).keys("update").keys(name);
        found.push(Finding::new(UPDATE_POLICY_LIMIT, path, format!("`strategy: cloudFormation` {limit}")));
    }
}
