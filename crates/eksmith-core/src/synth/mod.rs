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
    stacks_of(cluster, &cluster.to_spec())
}

fn stacks_of(cluster: &Cluster, spec: &serde_json::Value) -> Vec<Stack> {
    let mut stacks = Vec::new();
    if let Vpc::New(vpc) = &cluster.network.vpc {
        stacks.push(network::stack(cluster, spec, vpc));
        stacks.extend(egress::stack(cluster, spec, vpc));
    }
    if let Some(plane) = &cluster.control_plane {
        stacks.extend(control_plane::logs(cluster, spec, plane));
        stacks.push(control_plane::stack(cluster, spec, plane));
    }
    stacks.extend(cluster.oidc.then(|| service_account::oidc(cluster, spec)));
    stacks.extend(node_role::stacks(cluster, spec));
    stacks.extend(access::stacks(cluster, spec));
    let addons = |early: bool| {
        let chosen = cluster.addons.iter().filter(move |(name, _)| before_nodes(name) == early);
        chosen.map(|(name, addon)| addon::stack(cluster, spec, name, addon))
    };
    stacks.extend(addons(true));
    let accounts = cluster.service_accounts.iter();
    stacks.extend(accounts.map(|(key, account)| service_account::stack(cluster, spec, key, account)));
    stacks.extend(fargate::stacks(cluster, spec));
    match cluster.drainer {
        Drainer::None => {}
        Drainer::Handler { .. } => stacks.push(handler::stack(cluster, spec)),
        Drainer::Lambda { .. } => {
            stacks.extend([lambda::packages(cluster, spec), lambda::stack(cluster, spec)])
        }
    }
    match cluster.autoscaler {
        Autoscaler::None => {}
        Autoscaler::ClusterAutoscaler { .. } => stacks.push(cluster_autoscaler::stack(cluster, spec)),
        Autoscaler::Karpenter => stacks.push(karpenter::stack(cluster, spec)),
    }
    stacks.extend(cluster.node_groups.iter().map(|(key, group)| group::stack(cluster, spec, key, group)));
    stacks.extend(addons(false));

    let parts: BTreeSet<Part> = stacks.iter().map(|stack| stack.part.clone()).collect();
    for stack in &mut stacks {
        stack.after.retain(|part| parts.contains(part));
    }
    stacks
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
