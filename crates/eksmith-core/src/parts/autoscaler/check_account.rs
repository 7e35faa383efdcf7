//! The autoscalers that run in the cluster.

use crate::cfn::{Kind, Part, names};
use crate::finding::KeyPath;
use crate::finding::account::{KARPENTER_IN_USE, OTHER_AUTOSCALER};
use crate::model::Autoscaler;
use crate::parts::checking::account::AccountChecks;
use crate::steps::Effect;

impl AccountChecks<'_> {
    /// Reports a Karpenter that still runs when the plan removes its roles. Its nodes are in no group of
    /// ours, so nothing would drain them first.
    pub fn karpenter_in_use(&mut self) {
        let removes = |part: Part| self.changes.get(&part).is_some_and(|it| it.effect == Effect::Remove);
        if !removes(Part::karpenter()) || removes(Kind::Cluster.into()) {
            return;
        }
        let at = KeyPath::of("autoscaler");
        let running = self.ask(&self.facts.survey.autoscalers, (), &at).into_iter().flatten();
        for karpenter in running.filter(|it| it.is_karpenter) {
            let message = format!("Karpenter still runs, as deployment {}", karpenter.name);
            self.report(KARPENTER_IN_USE, &at, message);
        }
    }

    /// Reports any other autoscaler when the plan installs the Cluster Autoscaler. It is not done for
    /// Karpenter, which the user installs, often while a Cluster Autoscaler still runs.
    pub fn other_autoscalers(&mut self) {
        let is_new = self.creates(Part::cluster_autoscaler());
        if !is_new || !matches!(self.cluster.autoscaler, Autoscaler::ClusterAutoscaler { .. }) {
            return;
        }
        let at = KeyPath::of("autoscaler");
        let ours = names::owner_id(&self.cluster.target);
        for other in self.ask(&self.facts.survey.autoscalers, (), &at).into_iter().flatten() {
            if other.labels.get(names::OWNER_LABEL) != Some(&ours) {
                let kind = if other.is_karpenter { "Karpenter" } else { "a Cluster Autoscaler" };
                let message = format!("{kind} runs in the cluster already, as deployment {}", other.name);
                self.report(OTHER_AUTOSCALER, &at, message);
            }
        }
    }
}
