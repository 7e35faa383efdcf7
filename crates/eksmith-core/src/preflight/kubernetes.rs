//! Whether the steps that need the Kubernetes API will get through, and what they will meet there.

use std::collections::BTreeSet;

use super::{Judge, Reach, list};
use crate::finding::{KeyPath, account};
use crate::model::Autoscaler;
use crate::plan::{Action, Effect};
use crate::stack::{Kind, Part};
use crate::{names, synth};

impl Judge<'_> {
    pub(super) fn kubernetes(&mut self) {
        let plan = self.plan;
        let step = plan.steps.iter().find(|step| step.action.needs_kubernetes());
        let draining = plan.changes.iter().find(|change| change.drains > 0);
        let need = match (step, draining) {
            (Some(step), _) => Some((&step.part, format!("the step `{}`", step.title))),
            (None, Some(change)) => Some((&change.part, format!("draining {}", change.part))),
            (None, None) => None,
        };
        // The planner judges the way into a cluster that does not exist yet.
        if self.live_cluster().is_none() {
            return;
        }
        if need.is_none_or(|(part, what)| self.reach_live_cluster(part, &what)) {
            self.budgets();
            self.other_autoscalers();
            self.karpenter_in_use();
        }
    }

    /// Says whether the API can be used now.
    fn reach_live_cluster(&mut self, part: &Part, what: &str) -> bool {
        let at = match part.kind {
            Kind::Group => KeyPath::group(&part.key),
            Kind::Drainer => KeyPath::of("drainer"),
            Kind::Autoscaler => KeyPath::of("autoscaler"),
            Kind::ServiceAccount => KeyPath::of("serviceAccounts").name(&part.key),
            _ => KeyPath::of("name"),
        };
        let attached = self.cluster.target.attach.is_some();
        let caller = &self.facts.live.caller.principal;
        let (cause, help) = match self.ask(&self.survey.reach, (), &at) {
            Some(Reach::Open) => return true,
            Some(Reach::Unreachable(cause)) if !self.opens_endpoint() => {
                let or =
                    if attached { "" } else { ", or open it to this machine in `controlPlane.endpoint`" };
                (cause, format!("Run eksmith from a network that reaches the cluster's endpoint{or}."))
            }
            Some(Reach::Denied(cause)) if attached => {
                (cause, format!("Ask the cluster's owner to make {caller} an admin of it."))
            }
            Some(Reach::Denied(cause)) if !self.grants_access() => {
                (cause, format!("Add {caller} to `access.admins`, or use an admin's credentials."))
            }
            _ => return false,
        };
        self.advise(
            account::KUBERNETES_CLOSED,
            &at,
            format!("{what} needs the Kubernetes API: {cause}"),
            help,
        );
        false
    }

    fn opens_endpoint(&self) -> bool {
        let mends = self.plan.steps.iter().any(|step| matches!(step.action, Action::MendEndpoint { .. }));
        let (Some(plane), Some(live)) = (&self.cluster.control_plane, &self.facts.live.cluster) else {
            return false;
        };
        let (wanted, now) = (&plane.endpoint, &live.endpoint_access);
        let new_range =
            wanted.public_cidrs.iter().any(|range| !now.public_cidrs.contains(&range.to_string()));
        let wider = (wanted.private && !now.private) || (wanted.public && (!now.public || new_range));
        wider && (mends || self.touches(&Kind::Cluster.into(), "endpoint"))
    }

    fn grants_access(&self) -> bool {
        self.caller_is_admin() && self.deployments.keys().any(|part| part.kind == Kind::Access)
    }

    fn caller_is_admin(&self) -> bool {
        let caller = synth::identity(&self.facts.live.caller.principal);
        synth::admins(self.cluster).iter().any(|admin| synth::identity(admin) == caller)
    }

    fn budgets(&mut self) {
        for change in self.plan.changes.iter().filter(|change| change.drains > 0) {
            let at = KeyPath::group(&change.part.key);
            let Some(budgets) = self.ask(&self.survey.budgets, (), &at) else { return };
            let instances = self.instances_of(&change.part);
            let blocking =
                budgets.iter().filter(|b| b.instance_ids.iter().any(|id| instances.contains(&**id)));
            let blocking: Vec<String> = blocking.map(|budget| budget.name.clone()).collect();
            if !blocking.is_empty() {
                let (group, budgets) = (&change.part.key, list(&blocking));
                let message = format!("draining group `{group}` would be held up by {budgets}");
                self.report(account::BUDGET_BLOCKS, &at, message);
                self.verdict.blocking_budgets.insert(change.part.clone(), blocking);
            }
        }
    }

    /// The instances of every live generation of a group.
    pub(super) fn instances_of(&self, part: &Part) -> BTreeSet<&str> {
        let live = &self.facts.live;
        let stacks = live.stacks.iter().filter(|(_, stack)| stack.part == *part);
        let groups = stacks.filter_map(|(name, _)| live.groups.get(name));
        groups.flat_map(|group| &group.instances).map(|instance| instance.id.as_str()).collect()
    }

    /// Its nodes are in no group of ours, so nothing would drain them before their role goes.
    fn karpenter_in_use(&mut self) {
        let removes = |part: Part| self.changes.get(&part).is_some_and(|it| it.effect == Effect::Remove);
        if !removes(Part::new(Kind::Autoscaler, "karpenter")) || removes(Kind::Cluster.into()) {
            return;
        }
        let at = KeyPath::of("autoscaler");
        let running = self.ask(&self.survey.autoscalers, (), &at).into_iter().flatten();
        for karpenter in running.filter(|it| it.is_karpenter) {
            let message = format!("Karpenter still runs, as deployment {}", karpenter.name);
            self.report(account::KARPENTER_IN_USE, &at, message);
        }
    }

    /// Karpenter is the user's to install, and the usual way to it leads past a running Cluster Autoscaler.
    fn other_autoscalers(&mut self) {
        let is_new = self.creates(Part::new(Kind::Autoscaler, "clusterAutoscaler"));
        if !is_new || !matches!(self.cluster.autoscaler, Autoscaler::ClusterAutoscaler { .. }) {
            return;
        }
        let at = KeyPath::of("autoscaler");
        let ours = names::owner_id(&self.cluster.target);
        for other in self.ask(&self.survey.autoscalers, (), &at).into_iter().flatten() {
            if other.labels.get(names::OWNER_LABEL) != Some(&ours) {
                let kind = if other.is_karpenter { "Karpenter" } else { "a Cluster Autoscaler" };
                let message = format!("{kind} runs in the cluster already, as deployment {}", other.name);
                self.report(account::OTHER_AUTOSCALER, &at, message);
            }
        }
    }
}
