//! From a resolved spec to CloudFormation stacks and Kubernetes objects, as a pure function.
//!
//! What the spec settles is a literal or a parameter's default. Only what AWS alone knows is passed in.

use crate::cfn::Stack;
use crate::model::Cluster;
use crate::parts;
pub use crate::parts::access::template::admins;
pub use crate::parts::group::tagging::asg_tags;
pub use crate::parts::{KubeObject, RoleMapping, kube_objects, role_mappings};

/// Every stack of a cluster, each after those that it needs. The spec must have passed its checks.
pub fn stacks(cluster: &Cluster) -> Vec<Stack> {
    let mut stacks = Vec::new();
    parts::each_stack(cluster, &cluster.to_spec(), &mut |stack| stacks.push(stack));
    stacks
}
