//! From a spec and facts to a graph of steps.

mod step;
mod summary;

use serde::{Deserialize, Serialize};

pub use step::*;
pub use summary::*;

use crate::model::Target;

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
