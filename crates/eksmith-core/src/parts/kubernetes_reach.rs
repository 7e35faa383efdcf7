//! Whether the steps that need the Kubernetes API will get through.

use super::access::check_admins::caller_will_be_admin;
use super::checking::account::AccountChecks;
use super::checking::setting::Setting;
use super::{Objects, Situation, registry};
use crate::cfn::{Kind, Part};
use crate::facts::Reach;
use crate::finding::account::KUBERNETES_CLOSED;
use crate::finding::change::KUBERNETES_OUT_OF_REACH;
use crate::finding::{Finding, KeyPath};
use crate::model::Vpc;
use crate::steps::{Action, Step};

impl AccountChecks<'_> {
    /// Whether there is a live cluster, and the plan does not need its API or can use it now.
    pub fn kubernetes_is_open(&mut self) -> bool {
        let plan = self.plan;
        let step = plan.steps.iter().find(|step| step.action.needs_kubernetes());
        let draining = plan.changes.iter().find(|change| change.drains > 0);
        let need = match (step, draining) {
            (Some(step), _) => Some((&step.part, format!("the step `{}`", step.title))),
            (None, Some(change)) => Some((&change.part, format!("draining {}", change.part))),
            (None, None) => None,
        };
        self.live_cluster().is_some_and(|live| !live.is_being_created())
            && need.is_none_or(|(part, what)| self.reach_live_cluster(part, &what))
    }

    /// Says whether the API can be used now.
    fn reach_live_cluster(&mut self, part: &Part, what: &str) -> bool {
        let lifecycle = registry::lifecycle(part);
        let is_in_kubernetes = lifecycle.holds_nodes || lifecycle.objects != Objects::None;
        let at = if is_in_kubernetes { registry::source(part) } else { KeyPath::of("name") };
        let attached = self.cluster.target.attach.is_some();
        let caller = &self.facts.live.caller.principal;
        let (cause, help) = match self.ask(&self.facts.survey.reach, (), &at) {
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
        self.advise(KUBERNETES_CLOSED, &at, format!("{what} needs the Kubernetes API: {cause}"), help);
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
        wider && (mends || self.sets(&Kind::Cluster.into(), &[Setting::Endpoint]))
    }

    fn grants_access(&self) -> bool {
        caller_will_be_admin(self.situation())
            && self.deployments.keys().any(|part| part.kind == Kind::Access)
    }
}

/// A live cluster is asked whether it can be reached. Of a new one, the spec tells.
pub fn new_cluster_is_reached(situation: Situation, steps: &[Step]) -> Option<Finding> {
    let Situation { cluster, facts, live } = situation;
    let spec = cluster.control_plane.as_ref().filter(|_| live.is_none())?;
    let step = steps.iter().find(|step| step.action.needs_kubernetes())?;
    let (path, reason) = if !spec.endpoint.public && matches!(cluster.network.vpc, Vpc::New(_)) {
        (
            "controlPlane.endpoint.public",
            "which will be private in a network that does not exist yet".to_owned(),
        )
    } else if !caller_will_be_admin(situation) {
        ("access", format!("where {} will not be an admin", facts.live.caller.principal))
    } else {
        return None;
    };
    let message = format!("the step \"{}\" needs the Kubernetes API, {reason}", step.title);
    Some(Finding::new(KUBERNETES_OUT_OF_REACH, KeyPath::of(path), message))
}
