//! The drainers, as far as the spec alone tells.

use super::lambda;
use crate::finding::synth::DRAINER_WITHOUT_SUBNETS;
use crate::finding::{Finding, KeyPath};
use crate::model::{Cluster, Drainer, Vpc};
use crate::parts::checking::spec::SpecChecks;

impl SpecChecks<'_> {
    pub fn drainer(&mut self) {
        if let Drainer::Handler { image } = &self.cluster.drainer {
            self.image(image.as_deref(), KeyPath::of("drainer.image"));
        }
    }
}

pub fn drainer_subnets(cluster: &Cluster, found: &mut Vec<Finding>) {
    if matches!(cluster.drainer, Drainer::Lambda { .. })
        && lambda::runs_in_vpc(cluster)
        && matches!(&cluster.network.vpc, Vpc::Existing(vpc) if vpc.private_subnets.is_empty())
    {
        let message =
            "the endpoint is not open to all, so the function needs private subnets to reach it from";
        found.push(Finding::new(DRAINER_WITHOUT_SUBNETS, KeyPath::of("drainer"), message));
    }
}
