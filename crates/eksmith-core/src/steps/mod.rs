//! A plan as data. The planner makes it, and the parts' checks read it. Saved plans store it, in format 1.

mod action;
mod summary;

use serde::{Deserialize, Serialize};

use crate::cfn::output;
use crate::model::Target;

pub use action::*;
pub use summary::*;

/// What `apply` or `destroy` will do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// [`crate::cfn::FORMAT`], for saved plans.
    pub format: u32,
    /// The cluster, and the share of it, that the plan is for.
    pub target: Target,
    /// The account that it was made in, and the only one that it may be applied in.
    pub account: String,
    /// A digest of the live state that it was made from. See [`basis`](crate::plan::basis).
    pub basis: String,
    /// The steps in an operator's terms.
    pub changes: Vec<Change>,
    /// What is done, each after the steps that it names. Empty if there is nothing to do.
    pub steps: Vec<Step>,
    /// It was made with `--allow-disruption`, so a drain goes on though the pods that it evicts find no place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_disruption: bool,
}

impl Plan {
    /// The namespace and name of each of eksmith's own Deployments that it removes. Their pods need no new place.
    pub fn removed_deployments(&self) -> impl Iterator<Item = (&str, &str)> {
        let removed = self.steps.iter().flat_map(|step| match &step.action {
            Action::RemoveObjects { objects } => objects.as_slice(),
            _ => &[],
        });
        let deployments = removed.filter(|object| object.kind == "Deployment");
        deployments.filter_map(|object| Some((object.namespace.as_deref()?, object.name.as_str())))
    }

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
