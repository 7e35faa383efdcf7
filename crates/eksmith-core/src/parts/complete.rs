//! What a spec leaves to AWS, such as who the creator is or which role an instance profile holds.

use super::access::creator;
use super::addon::{agent, release};
use super::control_plane::attached;
use super::group;
use super::network::subnets;
use crate::facts::Facts;
use crate::finding::Finding;
use crate::model::Cluster;

/// The cluster that a spec comes to in this account. The spec itself stays as it is.
pub fn complete(spec: &Cluster, facts: &Facts) -> (Cluster, Vec<Finding>) {
    let (mut cluster, mut findings) = (spec.clone(), Vec::new());
    findings.extend(creator::settle(&mut cluster.access, facts));
    findings.extend(group::named::complete(&mut cluster, facts));
    findings.extend(subnets::check_named(spec, facts));
    findings.extend(attached::complete(&mut cluster, facts));
    release::complete_identities(&mut cluster, facts);
    findings.extend(agent::keep_for_others(&mut cluster, facts));
    (cluster, findings)
}
