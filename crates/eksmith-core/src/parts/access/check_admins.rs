//! Whether the caller, and anyone at all, is an admin once a plan is carried out.

use super::template::admins;
use crate::cfn::{Kind, Part, Revision, names, resources};
use crate::finding::change::LOCK_OUT;
use crate::finding::{Finding, KeyPath};
use crate::parts::Situation;

/// Refuses an edit that locks the caller or everyone out. `stacks` are those that exist.
pub fn keeps_admins<'s>(
    situation: Situation,
    stacks: impl Iterator<Item = (&'s Part, &'s Revision)>,
) -> Option<Finding> {
    let entries = stacks.filter(|(part, _)| part.kind == Kind::Access);
    let before: Vec<String> = entries.flat_map(|(_, revision)| admins_in(revision)).collect();
    let caller = &situation.facts.live.caller.principal;
    let message = if !before.is_empty() && admins(situation.cluster).is_empty() {
        "the edit leaves the cluster with no admin".to_owned()
    } else if before.contains(&names::identity(caller)) && !caller_will_be_admin(situation) {
        format!("the edit takes admin access away from {caller}, who is applying it")
    } else {
        return None;
    };
    Some(Finding::new(LOCK_OUT, KeyPath::of("access"), message))
}

pub fn caller_will_be_admin(Situation { cluster, facts, .. }: Situation) -> bool {
    let caller = names::identity(&facts.live.caller.principal);
    admins(cluster).iter().any(|admin| names::identity(admin) == caller)
}

/// The identities that a stack of access entries makes admins of the whole cluster.
fn admins_in(revision: &Revision) -> Vec<String> {
    let is_admin = |entry: &&serde_json::Value| {
        entry["Properties"]["AccessPolicies"].as_array().into_iter().flatten().any(|policy| {
            let arn = policy["PolicyArn"].as_str().unwrap_or_default();
            arn.ends_with("/AmazonEKSClusterAdminPolicy") && policy["AccessScope"]["Type"] == "cluster"
        })
    };
    let entries = resources(revision);
    entries
        .values()
        .filter(is_admin)
        .filter_map(|entry| entry["Properties"]["PrincipalArn"].as_str())
        .map(names::identity)
        .collect()
}
