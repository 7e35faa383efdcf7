//! Reads from a plan which nodes leave, and what room there will be.

use std::collections::{BTreeMap, BTreeSet};

use super::COMPUTE_TYPE;
use super::new_nodes::{self, Observed};
use crate::cfn::{self, Kind, Part, names};
use crate::facts::workloads::{Node, Workloads};
use crate::facts::{LiveGroup, LiveStack};
use crate::finding::KeyPath;
use crate::model::{Autoscaler, GroupKind, NodeGroup, Pairs, Taint};
use crate::parts::checking::account::AccountChecks;
use crate::placement::{self, Pool, Room};
use crate::steps::{Action, Change, Effect};

/// The cluster's nodes as a plan leaves them.
#[derive(Default)]
pub(super) struct Afterwards<'a> {
    pub room: Room,
    /// The group or Fargate profile of each node that the plan touches, by the node's name.
    pub owners: BTreeMap<&'a str, &'a Part>,
    /// How many nodes there will be before any autoscaler acts.
    pub nodes: usize,
}

/// One live generation of a group.
struct Generation<'a> {
    stack: &'a LiveStack,
    live: &'a LiveGroup,
    /// Each with whether it is outdated already.
    nodes: Vec<(&'a Node, bool)>,
    is_deleted: bool,
}

/// CloudFormation's own roll ends nodes even where nothing drains them.
pub(super) fn ends_nodes(change: &Change) -> bool {
    change.drains > 0 || change.effect == Effect::Roll && change.nodes > 0
}

impl<'a> AccountChecks<'a> {
    pub(super) fn afterwards<'w>(&mut self, workloads: &'w Workloads, at: &KeyPath) -> Afterwards<'w>
    where
        'a: 'w,
    {
        let generations = self.generations(workloads);
        let observed = self.observed(&generations);
        let ours = names::owner_id(&self.cluster.target);
        let autoscalers = self.ask(&self.facts.survey.autoscalers, (), at).into_iter().flatten();
        // Ours sizes only the groups that say `autoscale`.
        let has_other_autoscaler = autoscalers
            .filter(|it| !it.is_karpenter)
            .any(|it| it.labels.get(names::OWNER_LABEL) != Some(&ours));

        let mut afterwards = Afterwards::default();
        for generation in &generations {
            let names = generation.nodes.iter().map(|(node, _)| node.name.as_str());
            if self.changes.contains_key(&generation.stack.part) {
                afterwards.owners.extend(names.clone().map(|name| (name, &generation.stack.part)));
                afterwards.room.reopened.extend(names.clone().map(String::from));
            }
            if generation.is_deleted {
                afterwards.room.leaving.extend(names.map(String::from));
            }
        }
        for (key, group) in &self.cluster.node_groups {
            let part = Part::named(Kind::Group, key);
            let own = Vec::from_iter(generations.iter().filter(|it| it.stack.part == part));
            self.add_group(
                &part,
                group,
                &own,
                &observed,
                group.autoscale || has_other_autoscaler,
                &mut afterwards,
            );
        }
        self.add_fargate(workloads, &mut afterwards);

        let room = &mut afterwards.room;
        let is_unsettled = |node: &&Node| {
            room.leaving.contains(&node.name) || room.pools.iter().any(|pool| pool.live.contains(&node.name))
        };
        afterwards.nodes += workloads.nodes.iter().filter(|node| !is_unsettled(node)).count();
        let without_limit = |node| Pool { new: vec![node], most: u32::MAX, ..Pool::default() };
        if self.has_auto_mode(workloads) || self.has_karpenter() || workloads.has_node_pools {
            room.pools.push(without_limit(new_nodes::made_to_order()));
        }
        // Someone else's Cluster Autoscaler may grow groups that this spec knows nothing of, even from no nodes.
        let known: usize = generations.iter().map(|generation| generation.nodes.len()).sum();
        let has_other_groups = self.cluster.target.attach.is_some()
            || !self.facts.live.other_owners.is_empty()
            || workloads.nodes.iter().filter(|node| node.instance_id.is_some()).count() > known;
        if has_other_autoscaler && has_other_groups {
            room.pools.push(without_limit(new_nodes::of_any_kind()));
        }
        afterwards
    }

    /// Whether EKS itself launches nodes, and so needs none to start from.
    pub(super) fn has_auto_mode(&self, workloads: &Workloads) -> bool {
        let has_karpenter_running = || {
            let running = self.facts.survey.autoscalers.ask(()).into_iter().flatten().flatten();
            running.into_iter().any(|autoscaler| autoscaler.is_karpenter)
        };
        self.cluster.auto_mode.is_some()
            || self.cluster.target.attach.is_some() && workloads.has_node_pools && !has_karpenter_running()
    }

    fn has_karpenter(&self) -> bool {
        self.cluster.autoscaler == Autoscaler::Karpenter
            && self.effect(&Part::karpenter()) != Some(Effect::Remove)
    }

    fn deletes(&self, name: &str) -> bool {
        self.plan
            .steps
            .iter()
            .any(|step| matches!(&step.action, Action::DeleteStack { stack } if stack == name))
    }

    fn generations<'w>(&self, workloads: &'w Workloads) -> Vec<Generation<'w>>
    where
        'a: 'w,
    {
        let nodes = workloads.nodes.iter().filter_map(|node| Some((node.instance_id.as_ref()?, node)));
        let nodes = BTreeMap::from_iter(nodes);
        let live = &self.facts.live;
        let generation = |(name, group): (&String, &'w LiveGroup)| {
            let own = group.instances.iter().filter_map(|it| Some((*nodes.get(&it.id)?, it.outdated)));
            let (stack, is_deleted) = (live.stacks.get(name)?, self.deletes(name));
            Some(Generation { stack, live: group, nodes: own.collect(), is_deleted })
        };
        live.groups.iter().filter_map(generation).collect()
    }

    /// Holds the nodes of the groups that are drained against what their stacks gave them.
    fn observed<'w>(&self, generations: &[Generation<'w>]) -> Observed<'w>
    where
        'a: 'w,
    {
        let mut observed = Observed::default();
        for Generation { stack, live, nodes, .. } in generations {
            let Some(change) = self.changes.get(&stack.part).filter(|change| ends_nodes(change)) else {
                continue;
            };
            let template = self.facts.template_of(stack);
            let recorded =
                template.and_then(|it| it.pointer(cfn::SETTINGS)).map(cfn::pairs).unwrap_or_default();
            let was_given =
                |key: &str| live.labels.contains_key(key) || recorded.contains_key(&format!("labels.{key}"));
            let keys = nodes.iter().flat_map(|(node, _)| node.labels.keys().map(String::as_str));
            observed.added_labels.extend(keys.filter(|key| !was_given(key)));

            let edits_taints = change.settings.iter().any(|setting| setting.key == "taints");
            let written = self.cluster.node_groups.get(&stack.part.key).filter(|_| !edits_taints);
            let given = match live.kind {
                GroupKind::Managed => Vec::from_iter(&live.taints),
                GroupKind::SelfManaged => written.into_iter().flat_map(|group| &group.taints).collect(),
            };
            let lacks = |key: &str| nodes.iter().any(|(node, _)| !node.taints.iter().any(|it| it.key == key));
            observed
                .removed_taints
                .extend(given.into_iter().map(|taint| &*taint.key).filter(|key| lacks(key)));
        }
        observed
    }

    fn add_group(
        &self,
        part: &Part,
        group: &'a NodeGroup,
        generations: &[&Generation],
        observed: &Observed,
        grows: bool,
        Afterwards { room, nodes, .. }: &mut Afterwards,
    ) {
        let change = self.changes.get(part);
        let created = self.plan.steps.iter().rev().find_map(|step| match &step.action {
            Action::CreateStack(deployment) if step.part == *part => deployment.group.as_ref(),
            _ => None,
        });
        let kept = generations.iter().find(|it| !it.is_deleted).filter(|_| created.is_none());
        let Some(name) = created.map(|it| &it.name).or(kept.map(|it| &it.live.name)) else { return };
        let handed_over = self.plan.steps.iter().rev().find_map(|step| match &step.action {
            Action::HandOver { to, nodes, .. } if to.name == *name => Some(*nodes),
            _ => None,
        });
        let serving = generations.iter().map(|it| it.live.desired).sum::<u32>().max(handed_over.unwrap_or(0));
        let size = match (change, created) {
            (Some(change), Some(_)) => group.size.settle(serving).max(change.nodes),
            (Some(_), None) => group.size.settle(serving),
            (None, _) => serving,
        };

        let mut staying = kept.map(|it| it.nodes.clone()).unwrap_or_default();
        let shrinks = change.is_some_and(|change| change.drains > 0) && (size as usize) < staying.len();
        let rolls = change.filter(|change| change.effect == Effect::Roll && handed_over.is_none());
        // A roll that was cut off replaces only the nodes that are still outdated, and counts no others.
        let outdated = kept.map_or(0, |it| it.live.instances.iter().filter(|it| it.outdated).count());
        let goes = |is_outdated| {
            shrinks && size == 0 || rolls.is_some_and(|it| is_outdated || it.nodes as usize > outdated)
        };
        let leaving = staying.extract_if(.., |(_, is_outdated)| goes(*is_outdated));
        room.leaving.extend(leaving.map(|(node, _)| node.name.clone()));
        if let Some(kept) = kept.filter(|_| group.kind == GroupKind::Managed && change.is_some()) {
            room.changed
                .extend(staying.iter().filter_map(|(node, _)| changed_in_place(node, kept.live, group)));
        }

        let most = if grows { group.size.max.max(size) } else { size };
        let new = || new_nodes::of_group(self.cluster, group, name, &self.group_zones(group), observed);
        if shrinks {
            let live = staying.iter().map(|(node, _)| node.name.clone()).collect();
            room.pools.push(Pool {
                live,
                new: if grows || rolls.is_some() { new() } else { Vec::new() },
                most,
            });
            *nodes += size as usize;
        } else if most as usize > staying.len() {
            room.pools.push(Pool { live: BTreeSet::new(), new: new(), most: most - staying.len() as u32 });
            *nodes += (size as usize).saturating_sub(staying.len());
        }
    }

    /// Each Fargate pod has a node of its own, which goes when no profile selects the pod any more.
    fn add_fargate<'w>(&self, workloads: &'w Workloads, Afterwards { room, owners, .. }: &mut Afterwards<'w>)
    where
        'a: 'w,
    {
        let is_removed = |key: &str| self.effect(&Part::named(Kind::Fargate, key)) == Some(Effect::Remove);
        let profiles = self.cluster.fargate_profiles.iter().filter(|(key, _)| !is_removed(key));
        room.fargate = profiles.flat_map(|(_, profile)| profile.selectors.clone()).collect();
        let Some(part) = self.ends_fargate_pods() else { return };
        let is_fargate = |node: &&Node| node.labels.get(COMPUTE_TYPE).is_some_and(|kind| kind == "fargate");
        let nodes = BTreeSet::from_iter(workloads.nodes.iter().filter(is_fargate).map(|node| &node.name));
        for pod in workloads.pods.iter().filter(|pod| !placement::runs_on_fargate(&room.fargate, pod)) {
            if let Some(node) = pod.node.as_ref().filter(|node| nodes.contains(node)) {
                room.leaving.insert(node.clone());
                owners.insert(node, part);
            }
        }
    }

    /// A Fargate profile that the plan deletes, which ends its pods.
    pub(super) fn ends_fargate_pods(&self) -> Option<&'a Part> {
        let mut profiles = self.plan.changes.iter().filter(|change| change.part.kind == Kind::Fargate);
        profiles.find(|change| matches!(change.effect, Effect::Remove | Effect::Replace)).map(|it| &it.part)
    }
}

/// EKS gives a managed group's new labels and taints to the nodes that it has.
fn changed_in_place(
    node: &Node,
    live: &LiveGroup,
    group: &NodeGroup,
) -> Option<(String, (Pairs, Vec<Taint>))> {
    let (mut labels, mut taints) = (node.labels.clone(), node.taints.clone());
    labels.retain(|key, _| !live.labels.contains_key(key));
    labels.extend(group.labels.clone());
    taints.retain(|taint| group.taints.contains(taint) || !live.taints.contains(taint));
    taints.extend(group.taints.iter().filter(|taint| !live.taints.contains(taint)).cloned());
    (labels != node.labels || taints != node.taints).then(|| (node.name.clone(), (labels, taints)))
}
