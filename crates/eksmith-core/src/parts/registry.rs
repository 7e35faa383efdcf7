//! The one list of all parts: which a spec has, in what order, and the lifecycle of each.

use std::collections::BTreeSet;

use super::addon::template::before_nodes;
use super::autoscaler::{cluster_autoscaler, karpenter};
use super::drainer::{handler, lambda, package};
use super::roles::{node_role, service_account};
use super::{
    KubeObject, Lifecycle, Phase, Unit, access, addon, autoscaler, control_plane, drainer, fargate, group,
    network, roles,
};
use crate::cfn::{Kind, Part, Stack};
use crate::finding::KeyPath;
use crate::model::{Autoscaler, Cluster, Drainer, Version, Vpc};

/// Every part of a cluster, each after those that it needs. The spec must have passed its checks.
pub fn units(cluster: &Cluster) -> Vec<Unit> {
    let mut units = Vec::new();
    each_stack(cluster, &cluster.to_spec(), &mut |stack| {
        let phase = match stack.part.kind {
            Kind::Group => Phase::Nodes,
            Kind::Addon => addon::phase(cluster, &stack.part.key),
            _ => Phase::BeforeNodes,
        };
        units.push(Unit { stack, phase });
    });
    units
}

/// How a part is made, changed and removed.
pub fn lifecycle(part: &Part) -> &'static Lifecycle {
    match part.kind {
        Kind::Network => &network::LIFECYCLE,

        Kind::Logs => &control_plane::logs::LIFECYCLE,
        Kind::Cluster => &control_plane::LIFECYCLE,
        Kind::Egress | Kind::Oidc | Kind::FargateRole => &Lifecycle::ORDINARY,
        Kind::NodeRole | Kind::NodeAccess => &roles::NODE_ROLE,
        Kind::ServiceAccount => &roles::SERVICE_ACCOUNT,
        Kind::Access => &access::LIFECYCLE,
        Kind::Addon => &addon::LIFECYCLE,
        Kind::Fargate => &fargate::LIFECYCLE,
        Kind::Packages => &drainer::BUCKET,
        Kind::Drainer if *part == Part::handler() => &drainer::HANDLER,
        Kind::Drainer => &drainer::FUNCTION,
        Kind::Autoscaler if *part == Part::karpenter() => &autoscaler::KARPENTER,
        Kind::Autoscaler => &autoscaler::CLUSTER_AUTOSCALER,
        Kind::Group => &group::LIFECYCLE,
    }
}

/// Where findings about a part point.
pub fn source(part: &Part) -> KeyPath {
    (lifecycle(part).source)(&part.key)
}

/// The part under which a plan shows the removal of Kubernetes objects that are no controller's.
pub fn holder_of_marks() -> Part {
    Kind::ServiceAccount.into()
}

/// Hands on each stack as soon as it is made. Templates take much memory, and not every caller keeps them.
pub fn each_stack(cluster: &Cluster, spec: &serde_json::Value, on_stack: &mut dyn FnMut(Stack)) {
    let (mut made, mut absent) = (BTreeSet::new(), BTreeSet::new());
    let mut add = |mut stack: Stack| {
        debug_assert!(!absent.contains(&stack.part), "{} comes after a stack that needs it", stack.part);
        absent.extend(stack.after.extract_if(.., |part| !made.contains(part)));
        made.insert(stack.part.clone());
        on_stack(stack);
    };
    if let Vpc::New(vpc) = &cluster.network.vpc {
        add(network::vpc::stack(cluster, spec, vpc));
        network::egress::stack(cluster, spec, vpc).into_iter().for_each(&mut add);
    }
    if let Some(plane) = &cluster.control_plane {
        control_plane::logs::stack(cluster, spec, plane).into_iter().for_each(&mut add);
        add(control_plane::template::stack(cluster, spec, plane));
    }
    if cluster.oidc {
        add(service_account::oidc(cluster, spec));
    }
    node_role::stacks(cluster, spec).into_iter().for_each(&mut add);
    access::template::stacks(cluster, spec).into_iter().for_each(&mut add);
    let addons = |early: bool| {
        let chosen = cluster.addons.iter().filter(move |(name, _)| before_nodes(name) == early);
        chosen.map(|(name, addon)| addon::template::stack(cluster, spec, name, addon))
    };
    addons(true).for_each(&mut add);
    let accounts = cluster.service_accounts.iter();
    accounts.map(|(key, account)| service_account::stack(cluster, spec, key, account)).for_each(&mut add);
    fargate::template::stacks(cluster, spec).into_iter().for_each(&mut add);
    match cluster.drainer {
        Drainer::None => {}
        Drainer::Handler { .. } => add(handler::stack(cluster, spec)),
        Drainer::Lambda { .. } => {
            add(package::bucket(cluster, spec));
            add(lambda::stack(cluster, spec));
        }
    }
    match cluster.autoscaler {
        Autoscaler::None => {}
        Autoscaler::ClusterAutoscaler { .. } => add(cluster_autoscaler::stack(cluster, spec)),
        Autoscaler::Karpenter => add(karpenter::stack(cluster, spec)),
    }
    cluster
        .node_groups
        .iter()
        .map(|(key, group)| group::template::stack(cluster, spec, key, group))
        .for_each(&mut add);
    addons(false).for_each(&mut add);
}

/// The objects that eksmith keeps in a cluster whose control plane is at `version`, in the order to apply them.
pub fn kube_objects(cluster: &Cluster, version: Version) -> Vec<KubeObject> {
    let accounts = cluster.service_accounts.iter();
    let mut objects: Vec<KubeObject> =
        accounts.filter_map(|(key, account)| service_account::object(cluster, key, account)).collect();
    match &cluster.drainer {
        Drainer::None => {}
        Drainer::Handler { image } => objects.extend(handler::objects(cluster, image.as_deref())),
        Drainer::Lambda { .. } => objects.extend(lambda::objects(&cluster.target)),
    }
    if let Autoscaler::ClusterAutoscaler { image, args } = &cluster.autoscaler {
        objects.extend(cluster_autoscaler::objects(cluster, version, image.as_deref(), args));
    }
    objects
}
