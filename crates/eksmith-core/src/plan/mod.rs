//! From a spec and facts to a graph of steps.

mod step;
mod summary;

use serde::{Deserialize, Serialize};

pub use step::*;
pub use summary::*;

use crate::facts::Live;
use crate::model::Target;
use crate::stack::{Stack, output};

/// What `apply` or `destroy` will do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// [`crate::stack::FORMAT`], for saved plans.
    pub format: u32,
    pub target: Target,
    pub account: String,
    /// A digest of the live state that it was made from.
    pub basis: String,
    /// The same in an operator's terms.
    pub changes: Vec<Change>,
    pub steps: Vec<Step>,
}

/// The live stacks whose templates the planner must see: those that are not the wanted ones already.
pub fn templates_needed(wanted: &[Stack], live: &Live) -> Vec<String> {
    let digests: std::collections::BTreeSet<&str> = wanted
        .iter()
        .filter_map(|stack| stack.template["Outputs"][output::DIGEST]["Value"].as_str())
        .collect();
    let differs = |digest: Option<&str>| digest.is_some_and(|digest| !digests.contains(digest));
    live.stacks
        .iter()
        .filter(|(_, stack)| differs(stack.output(output::DIGEST)))
        .map(|(name, _)| name.clone())
        .collect()
}
