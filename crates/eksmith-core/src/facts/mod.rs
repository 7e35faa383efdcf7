//! What AWS and Kubernetes reported, as plain data. It may be stale by the time it is used.

mod answers;
mod identity;
mod kubernetes;
mod live;
mod survey;
mod table;
pub mod workloads;

pub use answers::*;
pub use identity::Identity;
pub use kubernetes::*;
pub use live::*;
use serde_json::Value;
pub use survey::Survey;
pub use table::{Need, Table, Unanswered};

/// All that a plan is made from, beside the spec.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// What exists of the spec's share of the cluster.
    pub live: Live,
    /// All else, as far as it has been asked for. What is made while a question is open is only a draft.
    pub survey: Survey,
}

impl Facts {
    /// The template that a stack has.
    pub(crate) fn template_of(&self, stack: &LiveStack) -> Option<&Value> {
        self.survey.templates.need(&stack.id)
    }

    /// An existing subnet.
    pub(crate) fn subnet(&self, id: &str) -> Option<&SubnetFacts> {
        self.survey.subnets.need(id)?.as_ref()
    }
}
