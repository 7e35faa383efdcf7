//! The faults that show only when a spec is turned into templates.

use std::collections::BTreeSet;

use serde_json::Value;

use super::group::LONGEST_SIGNAL_WAIT;
use super::network::{LONGEST_POD_PREFIX, LONGEST_VPC_PREFIX, MOST_ZONES};
use super::{access, addon, lambda, tags};
use crate::finding::synth::*;
use crate::finding::{Finding, KeyPath};
use crate::model::{Cluster, Drainer, GroupKind, NodeGroup, Partition, Strategy, Vpc};
use crate::stack::{Kind, Part, Stack};

const LARGEST_TEMPLATE: usize = 51_200;
const MOST_TAGS: usize = 50;
const LONGEST_TAG_KEY: usize = 128;
const DYNAMIC_REFERENCE: &str = "{{resolve:";

/// What keeps a spec from becoming templates that CloudFormation takes, and takes as they were meant.
pub fn check(cluster: &Cluster) -> Vec<Finding> {
    check_each(cluster, &mut drop)
}

/// The same, and hands on the stacks that it had to make.
pub(crate) fn check_each(cluster: &Cluster, on_stack: &mut dyn FnMut(Stack)) -> Vec<Finding> {
    let spec = cluster.to_spec();
    let mut found = Vec::new();
    address_ranges(cluster, &mut found);
    if !found.is_empty() {
        // A network that cannot be laid out has no template to measure.
        return found;
    }
    cni_configuration(cluster, &mut found);
    access_entries(cluster, &mut found);
    drainer_subnets(cluster, &mut found);
    if !cluster.fargate_profiles.is_empty() && cluster.target.region.partition() == Partition::GovCloud {
        let message = format!("EKS has no Fargate profiles in {}", cluster.target.region);
        found.push(Finding::new(NO_FARGATE_IN_PARTITION, KeyPath::of("fargateProfiles"), message));
    }
    literal_text(&spec, &mut Vec::new(), &mut found);
    let cluster_tags_fit = cluster_tags(cluster, &mut found);
    for (key, group) in &cluster.node_groups {
        if cluster_tags_fit {
            group_tags(cluster, key, group, &mut found);
        }
        update_policy(key, group, &mut found);
    }
    if cluster_tags_fit {
        own_tags(cluster, &mut found);
    }
    super::each_stack(cluster, &spec, &mut |stack| {
        let size = crate::stack::body(&stack.template).len();
        if size > LARGEST_TEMPLATE {
            let message = format!("the template of {} is {size} bytes; the limit is 51,200", stack.part);
            found.push(Finding::new(TEMPLATE_TOO_LARGE, source(&stack.part), message));
        }
        on_stack(stack);
    });
    found
}

/// The setting that is most of a part's template.
fn source(part: &Part) -> KeyPath {
    let mut pieces = part.key.split('/');
    match (part.kind, pieces.next(), pieces.next()) {
        (Kind::NodeRole, Some("shared"), Some(name)) => KeyPath::of("roles").name(name),
        (Kind::NodeRole, Some("group"), Some(name)) => KeyPath::group(name).keys("role"),
        (Kind::Group, ..) => KeyPath::group(&part.key),
        (Kind::Addon, ..) => KeyPath::of("addons").name(&part.key),
        (Kind::ServiceAccount, ..) => KeyPath::of("serviceAccounts").name(&part.key),
        (Kind::Access, ..) => KeyPath::of("access"),
        (Kind::Cluster, ..) => KeyPath::of("controlPlane"),
        _ => KeyPath::of("tags"),
    }
}

fn address_ranges(cluster: &Cluster, found: &mut Vec<Finding>) {
    let Vpc::New(vpc) = &cluster.network.vpc else { return };
    let ranges = [
        ("network.cidr", Some(vpc.cidr), LONGEST_VPC_PREFIX),
        ("network.podCidr", vpc.pod_cidr, LONGEST_POD_PREFIX),
    ];
    for (key, range, longest) in ranges {
        if let Some(range) = range.filter(|range| range.prefix_len() > longest) {
            let message = format!("{range} would give subnets smaller than /28, which EC2 refuses");
            let help = format!("Use a /{longest} or a larger range.");
            found.push(Finding::new(RANGE_TOO_SMALL, KeyPath::of(key), message).help(help));
        }
    }
    if vpc.zones.count() > MOST_ZONES {
        let message = format!("a new network has room for {MOST_ZONES} zones, not {}", vpc.zones.count());
        found.push(
            Finding::new(RANGE_TOO_SMALL, KeyPath::of("network.zones"), message).help("Use fewer zones."),
        );
    }
}

fn cni_configuration(cluster: &Cluster, found: &mut Vec<Finding>) {
    let Some(cni) = cluster.addons.get(addon::CNI) else { return };
    let config = Value::Object(cni.config.clone());
    let at = KeyPath::of("addons").name(addon::CNI).keys("config");
    for setting in addon::cni_settings(cluster) {
        let written = setting.path.iter().fold(&config, |tree, key| &tree[key]);
        let text = written.as_str().map_or_else(|| written.to_string(), String::from);
        if !written.is_null() && text != setting.value {
            let key = setting.path.join(".");
            let message = format!("{key} is `{text}`, but {} needs `{}`", setting.cause, setting.value);
            found.push(Finding::new(CNI_CONFIG_CONFLICT, at.keys(&key), message));
        }
    }
    if cluster.network.custom_networking && cni.config.contains_key("eniConfig") {
        let message = "eniConfig is already made from the network's pod subnets";
        found.push(Finding::new(CNI_CONFIG_CONFLICT, at.keys("eniConfig"), message));
    }
}

fn access_entries(cluster: &Cluster, found: &mut Vec<Finding>) {
    for grant in access::grants(cluster).values() {
        let Some((last, _)) = grant.entries.last() else { continue };
        let mut report = |what: String| {
            let path = KeyPath::of("access.entries").name(last);
            found.push(Finding::new(
                ENTRIES_DO_NOT_MERGE,
                path,
                format!("{} is given {what}", grant.principal),
            ));
        };
        let names: BTreeSet<_> =
            grant.entries.iter().filter_map(|(_, entry)| entry.username.as_ref()).collect();
        if names.len() > 1 {
            report(format!("{} different usernames", names.len()));
        }
        if grant.policies.len() > 20 {
            report(format!("{} policies", grant.policies.len()));
        }
    }
}

fn drainer_subnets(cluster: &Cluster, found: &mut Vec<Finding>) {
    if matches!(cluster.drainer, Drainer::Lambda { .. })
        && lambda::runs_in_vpc(cluster)
        && matches!(&cluster.network.vpc, Vpc::Existing(vpc) if vpc.private_subnets.is_empty())
    {
        let message =
            "the endpoint is not open to all, so the function needs private subnets to reach it from";
        found.push(Finding::new(DRAINER_WITHOUT_SUBNETS, KeyPath::of("drainer"), message));
    }
}

/// Looks through all of the spec that stands in a template as it was written.
fn literal_text(value: &Value, path: &mut Vec<String>, found: &mut Vec<Finding>) {
    let keys: Vec<&str> = path.iter().map(String::as_str).collect();
    let complaint = match (&keys[..], value) {
        // These are encoded on their way, or never reach a template.
        (
            ["nodeGroups", _, "bootstrap" | "kubelet"] | ["addons", _, "config"] | ["autoscaler" | "drainer"],
            _,
        ) => return,
        ([.., key], _) if key.contains(DYNAMIC_REFERENCE) => {
            Some(format!("`{DYNAMIC_REFERENCE}` as a reference"))
        }
        (_, Value::String(text)) if text.contains(DYNAMIC_REFERENCE) => {
            Some(format!("`{DYNAMIC_REFERENCE}` as a reference"))
        }
        // Of the user's maps, these stand in a template as maps.
        (["nodeGroups", _, "labels"], Value::Object(map)) if map.len() == 1 && map.contains_key("Ref") => {
            Some("a lone label `Ref` as a function".into())
        }
        ([.., "tags", "Fn::Transform"], _) => Some("this key as a function".into()),
        ([above @ .., key], _)
            if above.contains(&"policies") && (*key == "Ref" || key.starts_with("Fn::")) =>
        {
            Some(format!("`{key}` as a function, but nothing in a spec is interpolated"))
        }
        _ => None,
    };
    if let Some(complaint) = complaint {
        let message = format!("CloudFormation would take {complaint}");
        return found.push(Finding::new(RESOLVED_BY_CLOUDFORMATION, KeyPath(path.clone()), message));
    }
    let mut descend = |key: String, inner| {
        path.push(key);
        literal_text(inner, path, found);
        path.pop();
    };
    match value {
        Value::Object(map) => map.iter().for_each(|(key, inner)| descend(key.clone(), inner)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, inner)| descend(index.to_string(), inner))
        }
        _ => {}
    }
}

fn cluster_tags(cluster: &Cluster, found: &mut Vec<Finding>) -> bool {
    // A private subnet has the most of ours: owner, part, name, cluster, load balancer role and discovery.
    const ROOM: usize = MOST_TAGS - 6;
    let fit = cluster.tags.len() <= ROOM;
    if !fit {
        let message =
            format!("there are {} tags, and room for {ROOM} beside eksmith's own", cluster.tags.len());
        found.push(Finding::new(TOO_MANY_TAGS, KeyPath::of("tags"), message));
    }
    fit
}

fn own_tags(cluster: &Cluster, found: &mut Vec<Finding>) {
    // Beside the owner and the part.
    const ROOM: usize = MOST_TAGS - 2;
    for (path, own) in cluster.own_tags() {
        let count = cluster.tags.keys().filter(|key| !own.contains_key(*key)).count() + own.len();
        if count > ROOM {
            let message = format!("with the top-level ones there are {count} tags, and room for {ROOM}");
            found.push(Finding::new(TOO_MANY_TAGS, path, message));
        }
    }
}

fn group_tags(cluster: &Cluster, key: &str, group: &NodeGroup, found: &mut Vec<Finding>) {
    // EKS gives five to a managed group's instances and Auto Scaling group, two of them for autoscalers.
    let (on_instances, on_group) = match group.kind {
        GroupKind::Managed => (5, if group.autoscale { 3 } else { 5 }),
        GroupKind::SelfManaged => (0, 0),
    };
    let asg_tags = tags::asg_tags(cluster, key, group);
    let counts = [
        // Two more mark the group while it is paused and rolled.
        ("Auto Scaling group", asg_tags.len() + on_group + 2),
        ("instances", tags::instance_tags(cluster, key, group).len() + on_instances),
    ];
    if let Some((what, count)) = counts.into_iter().find(|(_, count)| *count > MOST_TAGS) {
        let message = format!("the {what} of `{key}` would need {count} tags; the limit is {MOST_TAGS}");
        found.push(Finding::new(TOO_MANY_TAGS, KeyPath::group(key).keys("tags"), message));
    }
    for tag in
        asg_tags.keys().filter(|tag| tag.starts_with(tags::NODE_TEMPLATE) && tag.len() > LONGEST_TAG_KEY)
    {
        let list = if tag[tags::NODE_TEMPLATE.len()..].starts_with("/taint/") { "taints" } else { "labels" };
        let message = format!("the tag `{tag}` has {} characters; the limit is {LONGEST_TAG_KEY}", tag.len());
        found.push(Finding::new(AUTOSCALER_TAG_TOO_LONG, KeyPath::group(key).keys(list), message));
    }
}

fn update_policy(key: &str, group: &NodeGroup, found: &mut Vec<Finding>) {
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
