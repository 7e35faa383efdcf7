//! The way into the planner: what a spec comes to in one account.

use std::sync::OnceLock;

use super::Options;
use super::planner::Planner;
use crate::facts::Facts;
use crate::finding::Finding;
use crate::model::Cluster;
use crate::parts;
use crate::parts::{Situation, Unit, checks};
use crate::steps::Plan;

/// A spec together with what it leaves to AWS, such as who the creator is. The spec itself stays as it is.
///
/// Each call may leave questions open in the facts' survey. Its result is then only a draft: answer them, and
/// call again.
#[derive(Debug)]
pub struct Desired {
    cluster: Cluster,
    /// Made once, however often the plan is.
    units: OnceLock<Vec<Unit>>,
}

impl Desired {
    /// Completes a spec. If any finding is an error, there can be no plan.
    pub fn of(spec: &Cluster, facts: &Facts) -> (Self, Vec<Finding>) {
        let (cluster, mut findings) = parts::complete(spec, facts);
        if !findings.iter().any(Finding::is_error) {
            // What AWS has filled in may break a rule that could not be checked offline.
            findings.extend(checks::offline(&cluster).into_iter().filter(Finding::is_error));
        }
        (Self { cluster, units: OnceLock::new() }, findings)
    }

    /// The completed cluster.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Asks what [`Self::plan`] is sure to, at a small part of its cost, and before the live groups are known.
    pub fn ask_ahead(&self, facts: &Facts, options: &Options) {
        Planner::for_apply(Situation::new(&self.cluster, facts), options, self.units()).ask_ahead();
    }

    /// The steps that make the live cluster what the spec says. Run none of them if a finding is an error.
    pub fn plan(&self, facts: &Facts, options: &Options) -> (Plan, Vec<Finding>) {
        let mut planner = Planner::for_apply(Situation::new(&self.cluster, facts), options, self.units());
        planner.apply();
        planner.finish()
    }

    fn units(&self) -> &[Unit] {
        self.units.get_or_init(|| parts::units(&self.cluster))
    }
}

/// [`Desired::of`] and [`Desired::plan`] in one call, for facts that are complete.
pub fn apply(spec: &Cluster, facts: &Facts, options: &Options) -> (Plan, Vec<Finding>) {
    let (desired, mut findings) = Desired::of(spec, facts);
    let (plan, of_plan) = match findings.iter().any(Finding::is_error) {
        true => Planner::new(Situation::new(spec, facts), options, &[], |_| false).finish(),
        false => desired.plan(facts, options),
    };
    findings.extend(of_plan);
    (plan, findings)
}
