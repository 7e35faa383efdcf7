//! From a spec and facts to a graph of steps. A plan is a pure function of the two.

mod addons;
mod apply;
mod bind;
mod control_plane;
mod destroy;
mod diff;
mod drift;
mod group_update;
mod groups;
mod guards;
mod kube;
mod pins;
mod planner;
mod removal;
mod shape;
mod stacks;
mod step;
mod summary;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use apply::apply;
pub use destroy::destroy;
pub use step::*;
pub use summary::*;

use crate::facts::Live;
use crate::model::Target;
use crate::names;
use crate::stack::{Stack, output};

/// What `apply` or `destroy` will do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// [`crate::stack::FORMAT`], for saved plans.
    pub format: u32,
    pub target: Target,
    pub account: String,
    /// A digest of the live state that it was made from. See [`basis`].
    pub basis: String,
    /// The steps in an operator's terms.
    pub changes: Vec<Change>,
    pub steps: Vec<Step>,
}

impl Plan {
    /// Who it records as the creator, if it creates a cluster whose creator is an admin.
    pub fn creator(&self) -> Option<&str> {
        self.steps.iter().find_map(|step| match &step.action {
            Action::CreateStack(deployment) => {
                deployment.template["Outputs"][output::CREATOR]["Value"].as_str()
            }
            _ => None,
        })
    }
}

/// What the user asks of one run, beside the spec.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Change only these groups and what they need, and remove nothing else. Empty: all.
    pub only: BTreeSet<String>,
    /// Move images, add-on versions and the Lambda package to the newest.
    pub refresh_images: bool,
    /// Let the caller lose admin access.
    pub allow_lock_out: bool,
}

/// The live stacks whose templates the planner must see: those that are not the wanted ones already.
pub fn templates_needed(wanted: &[Stack], live: &Live) -> Vec<String> {
    let digests: BTreeSet<&str> =
        wanted.iter().filter_map(|stack| shape::digest_of(&stack.template)).collect();
    let differs = |digest: Option<&str>| digest.is_some_and(|digest| !digests.contains(digest));
    let stacks = live.stacks.iter();
    stacks.filter(|(_, stack)| differs(stack.output(output::DIGEST))).map(|(name, _)| name.clone()).collect()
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
