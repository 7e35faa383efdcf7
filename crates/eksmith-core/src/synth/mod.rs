//! From a resolved spec to CloudFormation stacks and Kubernetes objects, as a pure function.
//!
//! What the spec settles is a literal or a parameter's default. Only what AWS alone knows is passed in.

mod access;
mod addon;
mod check;
mod cluster_autoscaler;
mod control_plane;
mod egress;
mod events;
mod expr;
mod fargate;
mod group;
mod handler;
mod iam;
mod karpenter;
mod kube;
mod lambda;
mod network;
mod node_role;
mod service_account;
mod settings;
mod tags;
mod template;

use std::collections::BTreeSet;

pub use access::admins;
pub use addon::before_nodes;
pub use check::check;
pub(crate) use check::check_each;
pub use iam::identity;
pub use karpenter::karpenter_helm_values;
pub use kube::kube_fill;
pub use node_role::{RoleMapping, node_role_part, role_mappings};
pub use tags::{asg_tags, group_tags};
pub use template::seal;

use crate::model::{Autoscaler, Cluster, Drainer, Subnets, Version, Vpc};
use crate::names;
use crate::stack::{Kind, KubeObject, Part, Stack};
use template::Template;

/// Every stack of a cluster, each after those that it needs. The spec must have passed its checks.
pub fn stacks(cluster: &Cluster) -> Vec<Stack> {
    let mut stacks = Vec::new();
    each_stack(cluster, &cluster.to_spec(), &mut |stack| stacks.push(stack));
    stacks
}

/// Hands on each stack as soon as it is made. Templates take much memory, and not every caller keeps them.
fn each_stack(cluster: &Cluster, spec: &serde_json::Value, on_stack: &mut dyn FnMut(Stack)) {
    let (mut made, mut absent) = (BTreeSet::new(), BTreeSet::new());
    let mut add = |mut stack: Stack| {
        debug_assert!(!absent.contains(&stack.part), "{} comes after a stack that needs it", stack.part);
        absent.extend(stack.after.extract_if(.., |part| !made.contains(part)));
        made.insert(stack.part.clone());
        on_stack(stack);
    };
    if let Vpc::New(vpc) = &cluster.network.vpc {
        add(network::stack(cluster, spec, vpc));
        egress::stack(cluster, spec, vpc).into_iter().for_each(&mut add);
    }
    if let Some(plane) = &cluster.control_plane {
        control_plane::logs(cluster, spec, plane).into_iter().for_each(&mut add);
        add(control_plane::stack(cluster, spec, plane));
    }
    if cluster.oidc {
        add(service_account::oidc(cluster, spec));
    }
    node_role::stacks(cluster, spec).into_iter().for_each(&mut add);
    access::stacks(cluster, spec).into_iter().for_each(&mut add);
    let addons = |early: bool| {
        let chosen = cluster.addons.iter().filter(move |(name, _)| before_nodes(name) == early);
        chosen.map(|(name, addon)| addon::stack(cluster, spec, name, addon))
    };
    addons(true).for_each(&mut add);
    let accounts = cluster.service_accounts.iter();
    accounts.map(|(key, account)| service_account::stack(cluster, spec, key, account)).for_each(&mut add);
    fargate::stacks(cluster, spec).into_iter().for_each(&mut add);
    match cluster.drainer {
        Drainer::None => {}
        Drainer::Handler { .. } => add(handler::stack(cluster, spec)),
        Drainer::Lambda { .. } => {
            add(lambda::packages(cluster, spec));
            add(lambda::stack(cluster, spec));
        }
    }
    match cluster.autoscaler {
        Autoscaler::None => {}
        Autoscaler::ClusterAutoscaler { .. } => add(cluster_autoscaler::stack(cluster, spec)),
        Autoscaler::Karpenter => add(karpenter::stack(cluster, spec)),
    }
    cluster.node_groups.iter().map(|(key, group)| group::stack(cluster, spec, key, group)).for_each(&mut add);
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

/// The part for one of the user's names. A name that would not do as a tag's value is cut and hashed.
pub fn part(kind: Kind, name: &str) -> Part {
    const LONGEST: usize = 200;
    let fits =
        name.len() <= LONGEST && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.:/=+-@".contains(c));
    Part::new(kind, if fits { name.into() } else { names::derived(name, name, LONGEST) })
}

/// Records the keys that decide which subnets a tier has.
fn record_subnet_tier(t: &mut Template, subnets: &Subnets) {
    match subnets {
        Subnets::Private => t.settings.record_keys("network", &["zones", "privateSubnets"]),
        Subnets::Public => t.settings.record_keys("network", &["zones", "publicSubnets"]),
        Subnets::Ids(_) => {}
    }
}
