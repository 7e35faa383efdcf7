//! eksctl's ClusterConfig, version v1alpha5. Where its defaults differ from ours, they are written out.

mod access;
mod addons;
mod bootstrap;
mod group;
mod identity;
mod network;
mod reasons;

pub use reasons::reason;

use super::document::Doc;
use super::foreign::At;
use super::{Context, RemarkKind};

/// The longest that CloudWatch Logs offers short of "never".
const TEN_YEARS: u32 = 3653;

/// All that belongs to the cluster itself, and so stays with a cluster that keeps running.
const CLUSTER_KEYS: [&str; 12] = [
    "metadata",
    "iam",
    "vpc",
    "addons",
    "availabilityZones",
    "cloudWatch",
    "accessConfig",
    "iamIdentityMappings",
    "fargateProfiles",
    "secretsEncryption",
    "kubernetesNetworkConfig",
    "privateCluster",
];

pub fn recognises(root: At) -> bool {
    root.get("kind").peek() == Some("ClusterConfig")
        || root.get("apiVersion").peek().is_some_and(|version| version.starts_with("eksctl.io/"))
}

pub fn map(root: At, context: &Context) -> Doc {
    let mut spec = Doc::map();
    root.get("apiVersion").implied(&["eksctl.io/v1alpha5"]);
    root.get("kind").implied(&["ClusterConfig"]);
    spec.set("name", root.get("metadata.name").string().unwrap_or("<name>".into()));
    spec.set("region", context.region(root.get("metadata.region")));
    spec.set("tags", root.get("metadata.tags").pairs());

    let subnets = network::ListedSubnets::read(root);
    group::map_all(root, &subnets, context, &mut spec);
    if context.options.attach.is_some() {
        leave_cluster(root);
        return spec;
    }
    let version = context.version(root.get("metadata.version"), &spec);
    spec.set("version", version);
    network::map(root, &subnets, &mut spec);
    control_plane(root, &mut spec);
    access::map(root, &mut spec);
    compute(root, &mut spec);
    addons::map(root, &mut spec);
    identity::service_accounts(root, &mut spec);
    spec
}

fn leave_cluster(root: At) {
    let is_ours = |key: &str| {
        ["apiVersion", "kind", "nodeGroups", "managedNodeGroups"]
            .iter()
            .any(|ours| ours.eq_ignore_ascii_case(key))
    };
    for (key, at) in root.entries().filter(|(key, _)| !is_ours(key)) {
        // A key that eksctl does not have may be a misspelt list of node groups, so it stays listed as lost.
        match key {
            "metadata" => at.settle(),
            _ if CLUSTER_KEYS.contains(&key) || reasons::is_cluster_feature(key) => {
                at.remark(RemarkKind::Note, "stays with the running cluster");
            }
            _ => {}
        }
    }
}

fn control_plane(root: At, spec: &mut Doc) {
    let logging = root.get("cloudWatch.clusterLogging");
    let types = logging.get("enableTypes").strings();
    let retention = logging.get("logRetentionInDays").number().filter(|days| days.as_count() != Some(0));
    if !types.is_empty() {
        let is_all = types.iter().any(|kind| matches!(kind.as_text(), Some("*" | "all")));
        spec.set("controlPlane.logs", if is_all { "all".into() } else { Doc::from(types) });
        if retention.is_none() {
            logging.mention(
                RemarkKind::Note,
                "eksctl keeps logs for ever; ten years is the longest period to choose",
            );
        }
        spec.set("controlPlane.logRetentionDays", retention.unwrap_or(TEN_YEARS.into()));
    }
    spec.carry("controlPlane.secretsKey", root.get("secretsEncryption.keyARN").string());
    let iam = root.get("iam");
    match iam.get("serviceRoleARN").string() {
        Some(arn) => spec.set("controlPlane.role", arn),
        None => spec.carry(
            "controlPlane.role.permissionsBoundary",
            iam.get("serviceRolePermissionsBoundary").string(),
        ),
    }
    iam.get("vpcResourceControllerPolicy").implied(&["true"]);
    let support = root.get("upgradePolicy.supportType");
    spec.carry("controlPlane.support", support.text().map(|kind| support.gives(kind.to_lowercase())));
    spec.carry("controlPlane.zonalShift", root.get("zonalShiftConfig.enabled").flag());
    spec.carry("controlPlane.deletionProtection", root.get("deletionProtection").flag());
}

/// Nodes that are in no group: Auto Mode, Karpenter and Fargate.
fn compute(root: At, spec: &mut Doc) {
    let auto_mode = root.get("autoModeConfig");
    if auto_mode.get("enabled").is_true() {
        let pools = auto_mode.get("nodePools");
        match pools.is_list() {
            true => spec.entry("autoMode").insert("nodePools", pools.strings()),
            false => spec.set("autoMode", auto_mode.gives(true)),
        }
    }

    let karpenter = root.get("karpenter");
    if karpenter.is_set() {
        spec.set("autoscaler", karpenter.gives("karpenter"));
        // The chart makes the service account, and the queue is always there.
        karpenter.get("createServiceAccount").flag();
        karpenter.get("withSpotInterruptionQueue").flag();
    }

    for profile in root.get("fargateProfiles").items() {
        let Some(name) = unique_name(profile, spec.get("fargateProfiles")) else { continue };
        let mut settings = profile.gives(Doc::map());
        for selector in profile.get("selectors").items() {
            let mut ours = selector.gives(Doc::map());
            ours.carry("namespace", selector.get("namespace").string());
            ours.set("labels", selector.get("labels").pairs());
            settings.add("selectors", ours);
        }
        settings.set("subnets", profile.get("subnets").strings());
        settings.set("tags", profile.get("tags").pairs());
        spec.entry("fargateProfiles").insert(name, settings);
    }
}

/// The `name` of a list's item, to be its key in `taken`. An item without one of its own is listed as lost.
fn unique_name<'a>(item: At<'a>, taken: Option<&Doc>) -> Option<&'a str> {
    let name = item.get("name").text().filter(|name| taken.is_none_or(|taken| taken.child(name).is_none()));
    if name.is_none() {
        item.remark(RemarkKind::Lost, "it has no name, or that of an earlier item");
    }
    name
}
