//! From a spec and facts to a graph of steps. A plan is a pure function of the two.
//!
//! Nothing here names a part or a property. Each part says what it is (`parts::Unit` and `parts::Lifecycle`), and
//! each property what changing it does ([`OnChange`](crate::cfn::OnChange)).

mod apply;
mod bind;
mod departures;
mod desired;
mod destroy;
mod edit;
mod generation;
mod goal;
mod group_tags;
mod group_update;
mod groups;
mod objects;
mod phases;
mod planner;
mod removal;
mod renames;
mod stacks;

use std::collections::BTreeSet;

use crate::cfn::{names, output};
use crate::facts::Live;

pub use desired::{Desired, apply};
pub use destroy::destroy;

pub use crate::cfn::{Binding, GroupRef};
pub use crate::steps::*;

/// What the user asks of one run, beside the spec.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Change only these groups and what they need, and remove nothing else. Empty: all.
    pub only: BTreeSet<String>,
    /// Move images, add-on versions and the Lambda package to the newest.
    pub refresh_images: bool,
    /// Let the caller lose admin access.
    pub allow_lock_out: bool,
    /// Go ahead though running pods would have no place, or would lose what they depend on.
    pub allow_disruption: bool,
}

/// A digest of what a plan relies on. If it has changed, so has the cluster since the plan was made.
///
/// Desired sizes and instances are left out: autoscalers move them all the time, and steps read them afresh.
pub fn basis(live: &Live) -> String {
    let stacks: Vec<_> = (live.stacks.values())
        .map(|stack| {
            (&stack.id, &stack.status, stack.changed_at, &stack.parameters, stack.output(output::DIGEST))
        })
        .collect();
    let groups: Vec<_> = (live.groups.values())
        .map(|group| (&group.arn, group.min, group.max, group.version, &group.labels, &group.taints))
        .collect();
    let cluster = live.cluster.as_ref().map(|cluster| (&cluster.arn, cluster.version));
    names::digest(serde_json::json!([live.caller.account, stacks, groups, cluster]).to_string(), 32)
}
