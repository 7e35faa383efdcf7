//! What a plan does to the pods that run. These are no part of the spec, and so have only checks.

mod check_dependencies;
mod check_placement;
mod new_nodes;
mod room;

use crate::finding::Finding;
use crate::finding::workloads::DISRUPTION_ALLOWED;
use crate::parts::checking::account::AccountChecks;

/// The label that tells the nodes of Fargate and of EKS Auto Mode from others.
const COMPUTE_TYPE: &str = "eks.amazonaws.com/compute-type";

impl AccountChecks<'_> {
    /// Reports an error that `--allow-disruption` turns into a warning.
    fn disrupts(&mut self, finding: Finding) {
        self.add(match self.plan.allow_disruption {
            true => Finding::new(DISRUPTION_ALLOWED, finding.path, finding.message),
            false => finding,
        });
    }
}
