//! Whether the pods that a plan evicts can be evicted, and will have a place.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::room::{Afterwards, ends_nodes};
use crate::cfn::{Part, names};
use crate::facts::workloads::{NodeTerm, Pod, PodState, Workload, Workloads};
use crate::finding::workloads::{NO_PLACE_FOR_PODS, POD_MAY_STOP_DRAIN, POD_STOPS_DRAIN, PODS_DEPEND_ON_IT};
use crate::finding::{Finding, KeyPath};
use crate::model::{FargateSelector, GroupKind};
use crate::parts::checking::account::{AccountChecks, list};
use crate::parts::registry;
use crate::placement::{self, Move, Reason, Room, Stranded};
use crate::steps::{Action, Consequence, Effect, Impact};

impl<'a> AccountChecks<'a> {
    /// Reads the cluster's pods only if the plan evicts some.
    pub fn placement(&mut self) -> Option<()> {
        let drained = self.plan.changes.iter().find(|change| ends_nodes(change)).map(|change| &change.part);
        let first = drained.or(self.ends_fargate_pods()).filter(|_| !self.deletes_cluster())?;
        let at = registry::source(first);
        // Asked now, so that both are answered in one round.
        let has_autoscalers = self.facts.survey.autoscalers.ask(()).is_some();
        let workloads = self.ask(&self.facts.survey.workloads, (), &at).filter(|_| has_autoscalers)?;
        let workloads = &*self.without_removed(workloads);
        let mut afterwards = self.afterwards(workloads, &at);
        let mut outcome = placement::check(workloads, &afterwards.room);
        // An autoscaler can start from no nodes only if it runs on Fargate.
        let Room { fargate, pools, .. } = &afterwards.room;
        let may_regrow = !fargate.is_empty() && pools.iter().any(|pool| pool.most > 0);
        let loses_all_nodes = afterwards.nodes == 0 && !may_regrow && !self.has_auto_mode(workloads);
        if (loses_all_nodes || !outcome.stranded.is_empty()) && self.has_other_fargate_profiles(&at) {
            afterwards.room.fargate.push(FargateSelector { namespace: "*".into(), labels: BTreeMap::new() });
            outcome = placement::check(workloads, &afterwards.room);
        }

        let owner = |pod: &Pod| {
            pod.node.as_deref().and_then(|node| afterwards.owners.get(node)).map_or(first, |it| it)
        };
        let mut moves: BTreeMap<&Part, Vec<&Move>> = BTreeMap::new();
        outcome.moves.iter().for_each(|each| moves.entry(owner(each.pod)).or_default().push(each));
        for (part, moves) in moves {
            self.outcome.impacts.insert(part.clone(), impact(&moves, self.is_rolled_by_eks(part)));
            if !self.force && self.changes.get(part).is_some_and(|change| change.drains > 0) {
                self.pods_that_stop_a_drain(part, &moves, &afterwards.room);
            }
        }
        if !(loses_all_nodes && self.last_nodes(workloads, &afterwards, &at)) {
            outcome.stranded.iter().for_each(|each| self.no_place(owner(each.pods[0]), each));
        }
        Some(())
    }

    /// The pods of a controller that the plan removes need no place.
    fn without_removed<'w>(&self, workloads: &'w Workloads) -> Cow<'w, Workloads> {
        let mut workloads = Cow::Borrowed(workloads);
        for (namespace, name) in self.plan.removed_deployments() {
            let removed =
                Workload { namespace: namespace.into(), name: name.into(), kind: "Deployment".into() };
            workloads.to_mut().pods.retain(|pod| pod.workload != removed);
        }
        workloads
    }

    /// Their selectors are not known, so they may take any pod.
    fn has_other_fargate_profiles(&mut self, at: &KeyPath) -> bool {
        let owner = names::owner(&self.cluster.target);
        let mut profiles = self.ask(&self.facts.survey.fargate_profiles, (), at).into_iter().flatten();
        profiles.any(|(_, tags)| tags.get(names::OWNER_TAG) != Some(&owner))
    }

    /// Reports the loss of the cluster's last nodes, and says whether any pod is affected.
    fn last_nodes(&mut self, workloads: &Workloads, afterwards: &Afterwards, at: &KeyPath) -> bool {
        let running = workloads.pods.iter().filter(|pod| pod.state == PodState::Ready);
        let ended = running.filter(|pod| {
            !pod.workload.belongs_to_node() && !placement::runs_on_fargate(&afterwards.room.fargate, pod)
        });
        let ended = BTreeSet::from_iter(ended.map(|pod| &pod.workload));
        if !ended.is_empty() {
            let message = format!("the cluster will have no nodes left for {}", list(&ended));
            let help = "Keep a group with at least one node, or pass `--allow-disruption`.";
            self.disrupts(Finding::new(PODS_DEPEND_ON_IT, at.clone(), message).help(help));
        }
        !ended.is_empty()
    }

    fn no_place(&mut self, part: &Part, Stranded { pods, reason }: &Stranded) {
        let workloads = list(BTreeSet::from_iter(pods.iter().map(|pod| &pod.workload)));
        let (keys, way_out) = remedy(reason);
        // The setting to look at is the one that this edit changes, if it changes any that could be the cause.
        let edited = |key: &&&str| {
            let mut settings = self.changes.get(part).into_iter().flat_map(|change| &change.settings);
            settings.any(|setting| setting.key.split('.').next() == Some(key))
        };
        let at =
            keys.iter().find(edited).map_or(registry::source(part), |key| registry::source(part).keys(key));
        let finding =
            Finding::new(NO_PLACE_FOR_PODS, at, format!("{workloads} would be left with no place: {reason}"));
        self.disrupts(finding.help(format!("{way_out}, or pass `--allow-disruption`.")));
    }

    fn pods_that_stop_a_drain(&mut self, part: &Part, moves: &[&Move], room: &Room) {
        let bare = moves.iter().filter(|each| each.pod.workload.is_bare_pod());
        let overlapped = moves.iter().filter(|each| !each.overlapping_budgets.is_empty());
        let hosts =
            BTreeSet::from_iter(bare.clone().chain(overlapped.clone()).flat_map(|each| &each.pod.node));
        // A shrink can spare such pods only if it keeps all of their nodes.
        let cannot_spare = room
            .pools
            .iter()
            .any(|pool| hosts.iter().filter(|host| pool.live.contains(**host)).count() > pool.most as usize);
        let kinds = [
            (
                Vec::from_iter(bare),
                "no controller would make it again",
                "Delete the pod, or pass `--force` to evict it.",
            ),
            (
                Vec::from_iter(overlapped),
                "Kubernetes evicts no pod that has several disruption budgets",
                "Leave each pod one budget, or pass `--force` to delete the pods when the drain's time is up.",
            ),
        ];
        for (held, why, help) in kinds.into_iter().filter(|(held, ..)| !held.is_empty()) {
            let (code, would) = match cannot_spare || held.iter().any(|each| each.is_certain) {
                true => (POD_STOPS_DRAIN, "would"),
                false => (POD_MAY_STOP_DRAIN, "may"),
            };
            let pods = list(BTreeSet::from_iter(held.iter().map(|each| with_budgets(each))));
            let message = format!("draining group `{}` {would} stop at {pods}: {why}", part.key);
            self.advise(code, &registry::source(part), message, help);
        }
    }

    fn is_rolled_by_eks(&self, part: &Part) -> bool {
        let is_managed =
            self.cluster.node_groups.get(&part.key).is_some_and(|it| it.kind == GroupKind::Managed);
        let mut steps = self.plan.steps.iter().filter(|step| step.part == *part);
        is_managed
            && self.effect(part) == Some(Effect::Roll)
            && !steps.any(|step| matches!(step.action, Action::CreateStack(_) | Action::HandOver { .. }))
    }
}

/// Such as `deployment shop/web (budgets all, web)`.
fn with_budgets(each: &Move) -> String {
    match &each.overlapping_budgets[..] {
        [] => each.pod.workload.to_string(),
        budgets => format!("{} (budgets {})", each.pod.workload, budgets.join(", ")),
    }
}

fn impact(moves: &[&Move], is_rolled_by_eks: bool) -> Impact {
    let certain = BTreeSet::from_iter(moves.iter().filter(|it| it.is_certain).map(|it| &it.pod.workload));
    let mut impact = Impact::default();
    for each in moves {
        let workload = &each.pod.workload;
        let consequences = [
            (Consequence::Moves, each.is_certain),
            (Consequence::MayMove, !certain.contains(workload)),
            (Consequence::Pauses, each.pauses),
            (Consequence::LosesLocalData, each.loses_data),
            (Consequence::HasNoController, workload.is_bare_pod()),
            (Consequence::HasSeveralBudgets, !each.overlapping_budgets.is_empty()),
            (Consequence::ToleratesEveryTaint, each.ignores_cordons && is_rolled_by_eks),
        ];
        for (consequence, _) in consequences.into_iter().filter(|(_, applies)| *applies) {
            impact.0.entry(consequence).or_default().insert(workload.to_string());
        }
    }
    impact
}

/// The keys of a group that could be the cause, with the likeliest first, and the way out.
fn remedy(reason: &Reason) -> (&'static [&'static str], &'static str) {
    const BY_LABELS: &[&str] = &["labels", "instanceTypes", "spot", "os", "type"];
    const BY_ZONES: &[&str] = &["zones", "subnets", "size"];
    let is_about_zones =
        |terms: &[NodeTerm]| terms.iter().flat_map(|it| &it.labels).any(|it| it.key.ends_with("/zone"));
    match reason {
        Reason::NodeSelector(wanted) if wanted.key.ends_with("/zone") => {
            (BY_ZONES, "Keep a node in that zone")
        }
        Reason::NodeSelector(wanted) if wanted.key == "eks.amazonaws.com/nodegroup" => (
            &[],
            "Each generation of a group has a name of its own, so select a label from the group's `labels`",
        ),
        Reason::NodeAffinity(terms) | Reason::Volume(terms) if is_about_zones(terms) => {
            (BY_ZONES, "Keep a node in that zone")
        }
        Reason::Volume(_) => (&[], "Move the data and delete the volume's claim first"),
        Reason::NodeSelector(_) | Reason::NodeAffinity(_) | Reason::NoTopologyLabel(_) => {
            (BY_LABELS, "Give a group the label, or change the workload first")
        }
        Reason::Taints(_) => (&["taints"], "Let the workload tolerate the taint first"),
        Reason::TooBig(_) => (&["instanceTypes", "kubelet", "size"], "Keep nodes that are large enough"),
        Reason::NoNodes | Reason::TooFewSlots { .. } | Reason::TooLittle { .. } => (
            &["size", "instanceTypes", "kubelet"],
            "Keep more or larger nodes, or scale the workloads down first",
        ),
        Reason::Affinity(_)
        | Reason::AntiAffinity(_)
        | Reason::Shunned(_)
        | Reason::TooFewDomains { .. }
        | Reason::TooFewNodes { .. }
        | Reason::Spread { .. } => (BY_ZONES, "Keep enough nodes and zones, or change the workload first"),
    }
}
