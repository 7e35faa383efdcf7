//! The inputs of the Terraform module terrablocks/aws-eks-unmanaged-node-group, as module blocks or tfvars.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::document::Doc;
use super::foreign::At;
use super::{Context, RemarkKind, key_from, node, placeholder};

const MODULE: &str = "eks-unmanaged-node-group";
const DEFAULT_OWNER: &str = "terraform";
const PORT_LEFT_CLOSED: &str = "the module opens SSH to the whole internet unless it is given a source; the key is \
    kept and the port is left closed, so name who may connect in ssh.cidrs or ssh.securityGroups";

/// The calls of the module by their labels, or else the file itself if it is tfvars.
fn calls(root: At<'_>) -> Vec<(&str, At<'_>)> {
    let is_call = |at: At| match at.get("source").text() {
        Some(source) if source.contains(MODULE) => true,
        // A copy in the project may have any name.
        Some(source) => {
            source.starts_with('.') && at.get("cluster_name").is_set() && at.get("subnet_ids").is_set()
        }
        None => false,
    };
    let mut calls = Vec::new();
    for (key, at) in root.entries() {
        match key.strip_prefix("module.") {
            Some(label) if is_call(at) => calls.push((label, at)),
            Some(_) => at.remark(RemarkKind::Lost, format!("it is not a call of the {MODULE} module")),
            None => {}
        }
    }
    if calls.is_empty() && root.get("cluster_name").is_set() {
        calls.push(("nodes", root));
    }
    calls
}

/// Whether a file that is not HCL is a `.tfvars.json`.
pub fn recognises_json(root: At) -> bool {
    root.get("cluster_name").is_set() && root.get("subnet_ids").is_set()
}

pub fn map(root: At, context: &Context) -> Option<Doc> {
    let calls = calls(root);
    let cluster = calls.first()?.1.get("cluster_name").string().unwrap_or("<name>".into());
    let provider = root.entries().find(|(key, at)| *key == "provider.aws" && !at.get("alias").is_set());
    let mut spec = Doc::map();
    spec.set("name", cluster.clone());
    spec.set("region", context.region(provider.map_or(root, |(_, at)| at).get("region")));
    spec.set("attach.owner", DEFAULT_OWNER);
    let mut groups = Doc::map();
    for (label, at) in calls {
        if at.get("cluster_name").string().is_some_and(|name| name != cluster) {
            at.remark(RemarkKind::Lost, "it is for another cluster; import it from a file of its own");
            continue;
        }
        at.get("version").settle();
        let key = groups.free_key(&key_from(label, "nodes"));
        groups.insert(&key, group(at, context));
    }
    spec.set("nodeGroups", groups);
    Some(spec)
}

pub fn reason(key: &str) -> &'static str {
    match key {
        "count" | "for_each" => "the result has one group for this block; copy it for the others",
        "depends_on" | "providers" => "it has a meaning only in Terraform",
        "iops" => "the module ignores it for this volume type",
        "kms_key" => "the module ignores it on a volume that is not encrypted",
        "node_iam_profile" => "the module ignores it unless create_node_iam_profile is false",
        "ssh_cidr_blocks" | "ssh_source_sg_id" => {
            "the module ignores it without a key, beside ng_sg_ids, or beside the other source"
        }
        _ if key.starts_with("spot_") => "the module ignores it unless use_spot_instances is true",
        _ => "it is not an input of the module",
    }
}

fn group(at: At, context: &Context) -> Doc {
    let mut group = at.gives(Doc::map());
    group.set("type", "selfManaged");
    group.carry("namePrefix", at.get("ng_name").string());
    match at.get("ami_id").string() {
        // The module starts every image with Amazon Linux 2's bootstrap script.
        Some(id) => {
            group.set("os", "al2");
            group.set("ami", id);
        }
        None => context.note_al2023("the module"),
    }
    group.carry("instanceTypes", at.get("instance_type").string().map(|name| vec![name]));
    let count = |key, default: u32| at.get(key).number().unwrap_or(default.into());
    group.set("size", node::size(count("min_size", 2), count("desired_size", 2), count("max_size", 4)));
    // The module tags the group for the Cluster Autoscaler, and lets that use the node's role.
    group.set("autoscale", true);
    group.set("podsUseNodeRole", true);
    if at.get("create_node_iam_profile").flag() == Some(false) {
        group.set(
            "instanceProfile",
            at.get("node_iam_profile").string().unwrap_or("<instance profile>".into()),
        );
    } else {
        group.add("role.presets", "autoScaler");
    }
    group.set("subnets", list(at.get("subnet_ids")));
    volume(at, &mut group);
    spot(at, &mut group);
    security(at, &mut group);
    group.set("tags", at.get("tags").pairs());
    user_data(at, &mut group);
    group
}

/// A list, or else the expression that stands for one or its value from `--set`, with commas between the items.
fn list(at: At) -> Vec<Doc> {
    if at.is_list() {
        return at.strings();
    }
    match at.text() {
        Some(items) if placeholder::find(items).is_none() => {
            items.split(',').map(|item| at.gives(item.trim())).collect()
        }
        expression => expression.map(|text| at.gives(text)).into_iter().collect(),
    }
}

fn volume(at: At, group: &mut Doc) {
    group.carry("volume.size", at.get("volume_size").number());
    let kind = at.get("volume_type").string().unwrap_or("gp2".into());
    at.get("iops").implied(&["0"]);
    let takes_iops = !matches!(kind.as_text(), Some("gp2" | "gp3"));
    group.set("volume.type", kind);
    if takes_iops {
        group.carry("volume.iops", at.get("iops").number().filter(|iops| iops.as_count() != Some(0)));
    }
    at.get("kms_key").implied(&["alias/aws/ebs"]);
    match at.get("encrypt_volume").flag() {
        Some(false) => group.set("volume.encrypted", false),
        _ => group.carry("volume.kmsKey", at.get("kms_key").string()),
    }
}

fn spot(at: At, group: &mut Doc) {
    let (kind, behaviour) = (at.get("spot_type"), at.get("spot_interruption_behavior"));
    let (duration, price) = (at.get("spot_block_duration_minutes"), at.get("spot_max_price"));
    kind.implied(&["one-time"]);
    behaviour.implied(&["terminate"]);
    duration.implied(&["0"]);
    price.implied(&["0"]);
    if !at.get("use_spot_instances").is_true() {
        return;
    }
    match price.number().filter(|price| price.as_text().and_then(|text| text.parse().ok()) != Some(0.0)) {
        Some(price) => group.set("spot.maxPrice", price),
        None => group.set("spot", true),
    }
    for (setting, harmless) in [(kind, "one-time"), (behaviour, "terminate"), (at.get("spot_expiry"), "")] {
        if setting.text().is_some_and(|text| text != harmless) {
            setting.remark(RemarkKind::Lost, node::PERSISTENT_SPOT);
        }
    }
    if duration.text().is_some_and(|minutes| minutes != "0") {
        duration.remark(RemarkKind::Lost, "AWS no longer sells Spot Instances of a set duration");
    }
}

fn security(at: At, group: &mut Doc) {
    let key = at.get("ssh_key_name");
    group.carry("ssh.keyName", key.string());
    let own = list(at.get("ng_sg_ids"));
    if !own.is_empty() {
        group.set("securityGroups", own);
        return group.set("clusterSecurityGroup", false);
    }
    let (source, ranges) = (at.get("ssh_source_sg_id"), at.get("ssh_cidr_blocks"));
    if !key.is_set() {
        return;
    }
    if let Some(id) = source.string() {
        group.add("ssh.securityGroups", id);
    } else if ranges.line().is_none() {
        key.mention(RemarkKind::Unsafe, PORT_LEFT_CLOSED);
    } else {
        let is_world = |range: &Doc| range.as_text().is_some_and(|text| text.ends_with("/0"));
        let cidrs = list(ranges);
        if cidrs.iter().any(is_world) {
            ranges.mention(RemarkKind::Unsafe, node::PORT_OPEN);
        }
        group.set("ssh.cidrs", cidrs);
    }
}

fn user_data(at: At, group: &mut Doc) {
    let arguments = at.get("bootstrap_args");
    let split = |text: &str| {
        shlex::split(text).filter(|words| words.first().is_none_or(|word| word.starts_with('-')))
    };
    if let Some(words) = arguments.parse("arguments of the bootstrap script, written out", split) {
        node::bootstrap_arguments(arguments, words, group);
    }
    let encoded = at.get("user_data_base64");
    let decode = |text: &str| {
        let packed: String = text.split_whitespace().collect();
        String::from_utf8(BASE64_STANDARD.decode(packed).ok()?).ok()
    };
    if let Some(script) = encoded.parse("a script in base64; put it in bootstrap.after", decode) {
        // The module appends it to its own script, after the kubelet has started.
        group.carry("bootstrap.after", node::script(encoded, &script));
        if let Some(name) = placeholder::variables(&script)
            .find(|name| name.contains('.') && !name.contains(['%', '#', ':', '/']))
        {
            encoded.mention(RemarkKind::Placeholder, format!("replace {name} in bootstrap.after"));
        }
    }
}
