//! Node groups of both types.

use std::path::Path;

use super::network::ListedSubnets;
use super::{bootstrap, identity, unique_name};
use crate::catalog;
use crate::import::document::Doc;
use crate::import::foreign::At;
use crate::import::{Context, RemarkKind, node};
use crate::model::Variant;

const DEFAULT_INSTANCE_TYPE: &str = "m5.large";
const DEFAULT_VOLUME_GIB: u32 = 80;
const DEFAULT_COUNT: u32 = 2;
const DEFAULT_KEY_FILE: &str = "~/.ssh/id_rsa.pub";
const AUTOSCALER_TAGS: &str = "k8s.io/cluster-autoscaler/";

pub fn map_all(root: At, subnets: &ListedSubnets, context: &Context, spec: &mut Doc) {
    let mut groups = Doc::map();
    let cluster = spec.get("name").and_then(Doc::as_text).unwrap_or_default();
    let has_autoscaler = has_autoscaler(root);
    for (list, managed) in [("nodeGroups", false), ("managedNodeGroups", true)] {
        for at in root.get(list).items() {
            let Some(name) = unique_name(at, Some(&groups)) else { continue };
            let mut group = at.gives(Doc::map());
            if !managed {
                group.set("type", "selfManaged");
            }
            machine(at, &mut group);
            device_plugin(at, &group);
            size(at, &mut group);
            placement(at, subnets, context, &mut group);
            security(at, root, &mut group);
            ssh(at, subnets, context, &mut group);
            scheduling(at, &mut group);
            // EKS tags every managed group for the Cluster Autoscaler.
            tags(at, cluster, managed && has_autoscaler, &mut group);
            upkeep(at, &mut group);
            bootstrap::map(at, &mut group);
            groups.insert(name, group);
        }
    }
    spec.set("nodeGroups", groups);
}

/// Whether the file gives anything the Cluster Autoscaler's permissions.
fn has_autoscaler(root: At) -> bool {
    let any = |list, switch| root.get(list).items().any(|item| item.get(switch).is_true());
    let is_named = |item: At| item.get("metadata.name").peek() == Some("cluster-autoscaler");
    ["nodeGroups", "managedNodeGroups"].into_iter().any(|list| any(list, "iam.withAddonPolicies.autoScaler"))
        || any("iam.serviceAccounts", "wellKnownPolicies.autoScaler")
        || any("iam.podIdentityAssociations", "wellKnownPolicies.autoScaler")
        || root.get("iam.serviceAccounts").items().any(is_named)
}

fn machine(at: At, group: &mut Doc) {
    let template = at.get("launchTemplate");
    if template.is_set() {
        group.carry("launchTemplate.id", template.get("id").string());
        let version = template.get("version").number();
        group.set("launchTemplate.version", version.unwrap_or("<the number of its default version>".into()));
    }
    image(at, group);

    let distribution = at.get("instancesDistribution");
    let single = at.get("instanceType").string().filter(|name| name.as_text() != Some("mixed"));
    let listed = [at.get("instanceTypes").strings(), distribution.get("instanceTypes").strings()];
    single.into_iter().chain(listed.into_iter().flatten()).for_each(|name| group.add("instanceTypes", name));
    if group.get("instanceTypes").is_none() && !template.is_set() {
        let selected = at.get("instanceSelector").is_set();
        group.add("instanceTypes", if selected { "<instance type>" } else { DEFAULT_INSTANCE_TYPE });
    }
    if at.get("spot").is_true() {
        group.set("spot", at.get("spot").gives(true));
    }
    spot(distribution, group);

    group.set("volume", volume(at, !template.is_set()));
    at.get("volumeName").implied(&[match group.get("os").and_then(Doc::as_text) {
        Some("bottlerocket") => "/dev/xvdb",
        Some(os) if os.starts_with("windows") => "/dev/sda1",
        _ => "/dev/xvda",
    }]);
    for extra in at.get("additionalVolumes").items() {
        if let Some(device) = extra.get("volumeName").text() {
            group.entry("extraVolumes").insert(device, volume(extra, true));
        }
    }
    group.carry("detailedMonitoring", at.get("enableDetailedMonitoring").flag());
    at.get("efaEnabled").implied(&["false"]);
    at.get("enclaveEnabled").implied(&["false"]);
    // Current instance types are optimised for EBS whatever is asked.
    at.get("ebsOptimized").flag();
    at.get("containerRuntime").implied(&["containerd"]);
}

/// eksctl installs one unasked. Without it, no pod can ask for an accelerator.
fn device_plugin(at: At, group: &Doc) {
    let types = group.get("instanceTypes").map_or(&[][..], Doc::items).iter().filter_map(Doc::as_text);
    let os = group.get("os").and_then(Doc::as_text).unwrap_or("al2023");
    let maker = match types.filter_map(catalog::hardware).find_map(|hardware| hardware.accelerator) {
        // Bottlerocket has NVIDIA's in its image.
        Some(Variant::Nvidia) if ["al2", "al2023"].contains(&os) => "NVIDIA",
        Some(Variant::Neuron) => "Neuron",
        _ => return,
    };
    at.mention(
        RemarkKind::Lost,
        format!("eksctl installs the {maker} device plugin; install it after `eksmith apply`"),
    );
}

fn image(at: At, group: &mut Doc) {
    let family = at.get("amiFamily");
    let name = family.text().unwrap_or_default().to_lowercase();
    let windows = name
        .strip_prefix("windowsserver")
        .and_then(|rest| rest.strip_suffix("container")?.split_at_checked(4));
    match (name.as_str(), windows) {
        ("" | "amazonlinux2023", _) => {}
        ("amazonlinux2", _) => group.set("os", family.gives("al2")),
        ("bottlerocket" | "bottlerocketfips", _) => {
            group.set("os", family.gives("bottlerocket"));
            group.carry("fips", name.ends_with("fips").then_some(true));
        }
        (_, Some((year @ ("2019" | "2022" | "2025"), variant))) => {
            group.set("os", family.gives(format!("windows{year}")));
            group.set("variant", family.gives(variant));
        }
        _ => family.remark(
            RemarkKind::Lost,
            "eksmith boots Amazon Linux, Bottlerocket and Windows; the group gets al2023",
        ),
    }
    let ami = at.get("ami");
    if let Some(id) = ami.text().filter(|id| !["auto", "auto-ssm", "static"].contains(id)) {
        group.set("ami", ami.gives(id));
        group.remove("variant");
        group.remove("fips");
        if group.get("os").is_none() {
            // Only a call of the old bootstrap script tells what an image of no stated family is.
            let calls_script = at
                .get("overrideBootstrapCommand")
                .peek()
                .is_some_and(|script| script.contains("bootstrap.sh"));
            group.set("os", if calls_script { "al2" } else { "al2023" });
        }
    }
}

fn spot(distribution: At, group: &mut Doc) {
    let percent = distribution.get("onDemandPercentageAboveBaseCapacity").number();
    let base = distribution.get("onDemandBaseCapacity").number();
    let (price, allocation) = (distribution.get("maxPrice"), distribution.get("spotAllocationStrategy"));
    let pools = distribution.get("spotInstancePools");
    // Unless told otherwise, Auto Scaling buys 100 % on demand.
    if percent.as_ref().is_none_or(|percent| percent.as_count() == Some(100)) {
        for unused in [price, allocation, pools, distribution.get("capacityRebalance")] {
            unused.remark(RemarkKind::Note, "it has no effect while all capacity is on demand");
        }
        return;
    }
    let mut spot = distribution.gives(Doc::map());
    spot.carry("maxPrice", price.number());
    spot.carry("onDemandBase", base.filter(|base| base.as_count() != Some(0)));
    spot.carry("onDemandPercent", percent.filter(|percent| percent.as_count() != Some(0)));
    spot.set("allocation", allocation.string().unwrap_or("lowest-price".into()));
    pools.implied(&["2"]);
    // Pools are counted in each zone, where an instance type is one. No more can be used than there are.
    let types = group.get("instanceTypes").map_or(0, |types| types.items().len());
    if pools
        .peek()
        .and_then(|count| count.parse::<usize>().ok())
        .is_some_and(|count| count.min(types) == types.min(2))
    {
        pools.settle();
    }
    distribution.get("capacityRebalance").implied(&["true"]);
    group.set("spot", spot);
}

fn volume(at: At, with_defaults: bool) -> Doc {
    let mut volume = at.gives(Doc::map());
    let size = at.get("volumeSize").number().filter(|size| size.as_count() != Some(0));
    volume.carry("size", size.or(with_defaults.then(|| DEFAULT_VOLUME_GIB.into())));
    volume.carry("type", at.get("volumeType").string().filter(|kind| kind.as_text() != Some("gp3")));
    let least_iops =
        matches!(volume.get("type").and_then(Doc::as_text), Some("io1" | "io2")).then(|| 100.into());
    volume.carry("iops", at.get("volumeIOPS").number().or(least_iops));
    volume.carry("throughput", at.get("volumeThroughput").number());
    volume.carry("encrypted", at.get("volumeEncrypted").flag().filter(|encrypted| !encrypted));
    volume.carry("kmsKey", at.get("volumeKmsKeyID").string());
    volume
}

fn size(at: At, group: &mut Doc) {
    let [min, desired, max] = ["minSize", "desiredCapacity", "maxSize"].map(|key| at.get(key).number());
    let min = min.or(desired.clone()).unwrap_or(DEFAULT_COUNT.into());
    let is_open = desired.is_none();
    let desired = desired.unwrap_or(min.clone());
    let max = max.unwrap_or_else(|| if desired.as_count() == Some(0) { 1.into() } else { desired.clone() });
    let mut size = node::size(min, desired, max);
    // Every apply goes back to a `desired` that is written, and would undo scaling that the source allows.
    if is_open {
        size.remove("desired");
    }
    group.set("size", size);
}

fn placement(at: At, subnets: &ListedSubnets, context: &Context, group: &mut Doc) {
    let private = at.get("privateNetworking").is_true();
    at.get("subnets").items().for_each(|subnet| subnets.place(subnet, private, group));
    if group.get("subnets").is_none() {
        let ids = if context.options.attach.is_some() { subnets.ids(private) } else { Vec::new() };
        match ids.is_empty() {
            true => group.carry("subnets", (!private).then_some("public")),
            false => group.set("subnets", ids),
        }
    }
    at.get("availabilityZones").strings().into_iter().for_each(|zone| group.add("zones", zone));
    group.carry("placementGroup", at.get("placement.groupName").string());
    group.set("targetGroups", at.get("targetGroupARNs").strings());
}

fn security(at: At, root: At, group: &mut Doc) {
    let iam = at.get("iam");
    let mut role = identity::role(iam, &identity::NODE);
    let profile = iam.get("instanceProfileARN");
    if let Some(arn) = profile.text() {
        group.set("instanceProfile", profile.gives(arn.rsplit('/').next().unwrap_or(arn)));
    }
    // eksctl adds Systems Manager's policy unless the group lists its own.
    let by_default = !iam.get("attachPolicyARNs").is_set();
    if (at.get("ssh.enableSsm").is_true() || by_default) && role.as_text().is_none() && !profile.is_set() {
        role.add("presets", "ssm");
    }
    // eksctl wants a profile's role named beside it; eksmith reads it from the profile.
    if role.as_text().is_none() || !profile.is_set() {
        group.set("role", role);
    }

    let has_template = group.get("launchTemplate").is_some();
    if !at.get("disablePodIMDS").is_true() && !has_template {
        group.set("podsUseNodeRole", true);
    }
    if at.get("disableIMDSv1").flag() == Some(false) {
        at.get("disableIMDSv1").remark(RemarkKind::Unsafe, "nodes always require IMDSv2");
    }

    let groups = at.get("securityGroups");
    let is_shared = groups.get("withShared").flag() != Some(false);
    let is_local = groups.get("withLocal").flag() != Some(false);
    let shared =
        root.get("vpc.sharedNodeSecurityGroup").string().filter(|_| is_shared && group.get("type").is_some());
    groups
        .get("attachIDs")
        .strings()
        .into_iter()
        .chain(shared)
        .for_each(|id| group.add("securityGroups", id));
    // The cluster's group stands in for both of the groups that eksctl would make.
    if !is_shared && !is_local {
        group.set("clusterSecurityGroup", groups.gives(false));
    }
}

fn ssh(at: At, subnets: &ListedSubnets, context: &Context, group: &mut Doc) {
    let ssh = at.get("ssh");
    let [name, inline, path] = ["publicKeyName", "publicKey", "publicKeyPath"].map(|key| ssh.get(key));
    let sources = ssh.get("sourceSecurityGroupIds");
    let is_allowed = ssh.get("allow").flag().unwrap_or(name.is_set() || inline.is_set() || path.is_set());
    if name.is_set() {
        group.carry("ssh.keyName", name.string());
    } else if !is_allowed {
        [inline, path]
            .iter()
            .for_each(|key| key.remark(RemarkKind::Note, "eksctl ignores it without `allow`"));
    } else if inline.is_set() {
        group.carry("ssh.publicKey", inline.text().map(|key| inline.gives(key.trim())));
    } else {
        group.set("ssh.publicKey", ssh.gives(public_key(path.text().unwrap_or(DEFAULT_KEY_FILE), context)));
    }

    if !is_allowed {
        sources.remark(RemarkKind::Note, "eksctl ignores it without `allow`");
    } else if sources.is_set() {
        group.set("ssh.securityGroups", sources.strings());
    } else if at.get("privateNetworking").is_true() {
        group.add("ssh.cidrs", subnets.cidr.clone().unwrap_or_else(|| ssh.gives("<the VPC's range>")));
    } else {
        group.add("ssh.cidrs", ssh.gives("0.0.0.0/0"));
        ssh.mention(RemarkKind::Unsafe, node::PORT_OPEN);
    }
}

/// The key in a file, or a prompt for it. A file that holds anything else, such as a private key, is not copied.
fn public_key(path: &str, context: &Context) -> String {
    let text = (context.read_file)(Path::new(path)).unwrap_or_default();
    let key = text.trim();
    match ["ssh-", "ecdsa-"].iter().any(|kind| key.starts_with(kind)) && !key.contains('\n') {
        true => key.into(),
        false => format!("<the public key in {path}>"),
    }
}

fn scheduling(at: At, group: &mut Doc) {
    group.set("labels", at.get("labels").pairs());
    let taints = at.get("taints");
    let mut add = |at: At, key: &str, value: &str, effect: &str| {
        let equals = if value.is_empty() { "" } else { "=" };
        group.add("taints", at.gives(format!("{key}{equals}{value}:{effect}")));
    };
    if taints.is_map() {
        for (key, taint) in taints.entries() {
            let text = taint.text().unwrap_or_default();
            let (value, effect) = text.rsplit_once(':').unwrap_or(("", text));
            add(taint, key, value, effect);
        }
    } else {
        for taint in taints.items() {
            let [key, value, effect] =
                ["key", "value", "effect"].map(|key| taint.get(key).text().unwrap_or_default());
            add(taint, key, value, effect);
        }
    }
}

fn tags(at: At, cluster: &str, mut autoscale: bool, group: &mut Doc) {
    autoscale |= at.get("iam.withAddonPolicies.autoScaler").is_true();
    for (key, value) in at.get("tags").pairs().entries() {
        match key.strip_prefix(AUTOSCALER_TAGS) {
            // `autoscale` writes both. The autoscaler goes by their presence, whatever the value.
            Some(rest) if rest == "enabled" || rest == cluster => autoscale = true,
            Some(_) => group.entry("asgTags").insert(key, value.clone()),
            None if key.strip_prefix("kubernetes.io/cluster/") == Some(cluster) => {}
            None => group.entry("tags").insert(key, value.clone()),
        }
    }
    // Tags always reach the Auto Scaling group, and labels and taints do wherever an autoscaler needs them.
    at.get("propagateASGTags").flag();
    group.carry("autoscale", autoscale.then_some(true));

    let (prefix, name) = (at.get("instancePrefix"), at.get("instanceName"));
    match name.text() {
        Some(text) => {
            let whole = prefix.text().map_or(text.into(), |prefix| format!("{prefix}-{text}"));
            group.entry("tags").insert("Name", name.gives(whole));
        }
        None => group.carry("namePrefix", prefix.string()),
    }
}

fn upkeep(at: At, group: &mut Doc) {
    let percent = at.get("updateConfig.maxUnavailablePercentage");
    let batch = at.get("updateConfig.maxUnavailable").number();
    group.carry("update.batch", batch.or_else(|| Some(percent.gives(format!("{}%", percent.text()?)))));
    group.carry("nodeRepair", at.get("nodeRepairConfig.enabled").flag());
    // In one zone there is nothing to balance.
    if ["zones", "subnets"].iter().any(|key| group.get(key).is_some_and(|all| all.items().len() == 1)) {
        let suspended = at.get("asgSuspendProcesses");
        if suspended.items().any(|process| process.peek() != Some("AZRebalance")) {
            suspended.remark(RemarkKind::Lost, super::reason("asgSuspendProcesses"));
        }
        suspended.settle();
    }
}
