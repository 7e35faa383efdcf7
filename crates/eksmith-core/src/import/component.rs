//! The configuration of the cfndsl component theonestack/hl-component-eks-cluster.
//!
//! The network, the instance type and the size are parameters of its stack, and in no file. They come from
//! `--set`, or stay as placeholders.

use std::collections::{BTreeMap, BTreeSet};

use super::document::Doc;
use super::foreign::{At, ForeignValue};
use super::node::{self, BootstrapCall};
use super::{Context, RemarkKind, placeholder};

const KEYS: [&str; 18] = [
    "add_ons",
    "auth_type",
    "cfnsignal",
    "cluster_name",
    "detailed_monitoring",
    "draining_lambda",
    "eks_bootstrap",
    "eks_version",
    "extra_tags",
    "iam",
    "max_batch_size",
    "max_cluster_roles",
    "node_type",
    "pause_time",
    "spot",
    "test_metadata",
    "userdata",
    "volume_size",
];
/// The root volume of the EKS image, which the component leaves as it is.
const DEFAULT_VOLUME_GIB: u32 = 20;
const DEFAULT_NAME: &str = "${EnvironmentName}-eks";

pub fn recognises(root: At) -> bool {
    !root.get("kind").is_set()
        && !root.get("name").is_set()
        && root.entries().any(|(key, _)| KEYS.contains(&key))
}

pub fn reason(key: &str) -> &'static str {
    match key {
        "draining_lambda" => {
            "eksmith brings its own function, with the permissions and the event rule that it needs"
        }
        "auth_type" | "node_type" => "eksmith picks the type of each access entry",
        _ => "the component has no such setting",
    }
}

/// Fills in what the component's own stack would: its name and region, and parameters' defaults.
pub fn fill_references(root: &mut ForeignValue, context: &Context) {
    let name = root.at().get("cluster_name").text().map_or_else(|| context.fill(DEFAULT_NAME), String::from);
    let mut known =
        BTreeMap::from([("EksCluster".to_string(), name), ("BootstrapArguments".into(), String::new())]);
    known.extend(context.options.region.clone().map(|region| ("AWS::Region".into(), region)));
    root.rewrite(&mut |text| match text.contains("${") {
        true => placeholder::fill(text, &known, &mut BTreeSet::new()),
        false => text.into(),
    });
}

pub fn map(root: At, context: &Context) -> Doc {
    root.get("test_metadata").settle();
    root.get("auth_type").implied(&["STANDARD"]);
    root.get("node_type").implied(&["EC2_LINUX"]);
    let mut spec = Doc::map();
    spec.set("name", root.get("cluster_name").string().unwrap_or_else(|| context.fill(DEFAULT_NAME).into()));
    spec.set("region", context.region(root.get("region")));
    spec.set("tags", root.get("extra_tags").pairs());
    spec.set("drainer", "lambda");
    let subnets = parameter(context, "SubnetIds").split(',').map(|id| id.trim().into()).collect::<Vec<Doc>>();
    spec.set("nodeGroups.nodes", group(root, context));
    if context.options.attach.is_some() {
        spec.set("nodeGroups.nodes.subnets", subnets);
        for key in ["eks_version", "add_ons", "max_cluster_roles"] {
            root.get(key).remark(RemarkKind::Note, "stays with the running cluster");
        }
        return spec;
    }

    let version = context.version(root.get("eks_version"), &spec);
    spec.set("version", version);
    spec.set("network.vpc", parameter(context, "VPCId"));
    spec.set("network.privateSubnets", subnets);
    spec.set("network.nodeSecurityGroup", "separate");
    spec.set("controlPlane.endpoint.private", false);
    let count = root.get("max_cluster_roles");
    for index in 0..count.parse("a count up to 255", |text| text.parse::<u8>().ok()).unwrap_or(0) {
        spec.add("access.admins", count.gives(parameter(context, &format!("ClusterRoleAdmin{index}"))));
    }
    context.note(
        "access",
        "the component's code makes a third party's support role an admin; the result does not",
    );
    for (name, at) in root.get("add_ons").entries() {
        let mut addon = at.gives(Doc::map());
        addon.carry("version", at.get("version").string());
        addon.carry("resolveConflicts", at.get("resolve_conflicts").text().map(str::to_lowercase));
        spec.entry("addons").insert(name, addon);
    }
    spec
}

/// A parameter that the stack cannot do without.
fn parameter(context: &Context, name: &str) -> String {
    context.fill(&format!("${{{name}}}"))
}

fn group(root: At, context: &Context) -> Doc {
    let given = |name| context.value(name).filter(|value| !value.is_empty());
    let mut group = Doc::map();
    group.set("type", "selfManaged");
    match given("ImageId") {
        Some(id) => {
            group.set("os", "al2");
            group.set("ami", id);
        }
        None => context.note_al2023("the component"),
    }
    group.add("instanceTypes", parameter(context, "InstanceType"));
    let count = |name, default| Doc::number(given(name).unwrap_or(default));
    group
        .set("size", node::size(count("MinSize", "1"), count("DesiredCapacity", "1"), count("MaxSize", "2")));
    group.set("autoscale", given("EnableScaling") != Some("false"));
    spot(root.get("spot"), context, &mut group);
    group.set("volume.size", root.get("volume_size").number().unwrap_or(DEFAULT_VOLUME_GIB.into()));
    group.set("role", role(root.get("iam")));
    group.set("podsUseNodeRole", true);
    group.carry("ssh.keyName", given("KeyName"));
    group.carry("detailedMonitoring", root.get("detailed_monitoring").flag());
    user_data(root, &mut group);

    group.set("update.strategy", "cloudFormation");
    group.carry("update.batch", root.get("max_batch_size").number());
    let pause = root.get("pause_time");
    let timeout = pause.parse("a duration such as PT5M", duration).unwrap_or("5m".into());
    group.set("update.readyTimeout", pause.gives(timeout));
    group
}

/// ISO 8601's `PT1H30M` as `90m`.
fn duration(text: &str) -> Option<String> {
    let parts = text.strip_prefix("PT").filter(|parts| !parts.is_empty())?.split_inclusive(['H', 'M', 'S']);
    let seconds = parts.map(|part| {
        let mut units = [('H', 3600), ('M', 60), ('S', 1)].into_iter();
        units.find_map(|(unit, length)| {
            Some(u64::from(part.strip_suffix(unit)?.parse::<u16>().ok()?) * length)
        })
    });
    let seconds = seconds.sum::<Option<u64>>()?;
    Some(if seconds % 60 == 0 { format!("{}m", seconds / 60) } else { format!("{seconds}s") })
}

fn spot(at: At, context: &Context, group: &mut Doc) {
    if !at.is_set() {
        return;
    }
    if context.value("SpotPrice") == Some("") {
        return at.remark(RemarkKind::Note, "it has no effect while SpotPrice is empty");
    }
    if at.get("type").text().is_some_and(|kind| kind != "one-time") {
        at.get("type").remark(RemarkKind::Lost, node::PERSISTENT_SPOT);
    }
    match at.get("price").number() {
        Some(price) => group.set("spot.maxPrice", price),
        None => group.set("spot", at.gives(true)),
    }
}

/// The file's `iam` is merged over the component's, which lets nodes run the Cluster Autoscaler.
fn role(iam: At) -> Doc {
    let mut role = iam.gives(Doc::map());
    role.add("presets", "autoScaler");
    node::add_managed_policies(iam.get("managed_policies"), true, &mut role);
    let services = iam.get("services");
    let services =
        if services.is_list() { services.strings() } else { services.string().into_iter().collect() };
    role.set(
        "trust",
        services.into_iter().filter(|service| service.as_text() != Some("ec2")).collect::<Vec<_>>(),
    );
    for (name, policy) in iam.get("policies").entries() {
        let mut statement = policy.gives(Doc::map());
        if policy.is_list() {
            statement.set("Action", policy.strings());
        } else {
            for key in ["Effect", "Action", "Resource", "Condition"] {
                statement.carry(key, policy.get(key).tree());
            }
        }
        for (key, default) in [("Effect", "Allow"), ("Resource", "*")] {
            statement.carry(key, statement.get(key).is_none().then_some(default));
        }
        statement.order(&["Effect", "Action", "Resource"]);
        role.entry("policies").insert(name, vec![statement]);
    }
    role
}

/// The component runs `eks_bootstrap`, `userdata` and `cfnsignal` as one script, through `Fn::Sub`.
fn user_data(root: At, group: &mut Doc) {
    let (bootstrap, userdata) = (root.get("eks_bootstrap"), root.get("userdata"));
    let mut after = String::new();
    match bootstrap.text().map(BootstrapCall::find) {
        Some(Some(call)) => {
            group.carry("bootstrap.before", node::script(bootstrap, &substituted(bootstrap, call.before)));
            after = substituted(bootstrap, call.after);
            node::bootstrap_arguments(bootstrap, call.arguments, group);
        }
        Some(None) => bootstrap
            .remark(RemarkKind::Lost, "eksmith starts the kubelet itself; use `kubelet` and `bootstrap`"),
        None => {}
    }
    after.push_str(&substituted(userdata, userdata.text().unwrap_or_default()));
    group
        .carry("bootstrap.after", node::script(if userdata.is_set() { userdata } else { bootstrap }, &after));

    let signal = root.get("cfnsignal");
    if signal.text().is_some_and(|script| {
        !script.replace("\\\n", "").trim().lines().all(|line| line.contains("cfn-signal"))
    }) {
        signal.remark(
            RemarkKind::Lost,
            "eksmith signals once the node is ready; put any other commands in bootstrap.after",
        );
    }
}

/// A script as the node would get it. `${!NAME}` is the shell's variable, and any other was CloudFormation's.
fn substituted(at: At, script: &str) -> String {
    let left: BTreeSet<&str> =
        placeholder::variables(script).filter(|name| !name.starts_with("${!")).collect();
    for name in left {
        at.mention(
            RemarkKind::Placeholder,
            format!("CloudFormation filled in {name}; replace it in `bootstrap`, or use --set"),
        );
    }
    script.replace("${!", "${")
}
