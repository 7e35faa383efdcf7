//! Health, versions and sizes.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::cfn::{Kind, Part};
use crate::facts::{AddonStatus, Facts, LiveGroup, LiveNode, StackState};
use crate::model::{Cluster, GroupKind, Region, Version};

/// How one spec's share of a cluster is doing.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The cluster's name in EKS.
    pub name: String,
    /// The region that the spec names.
    pub region: Region,
    /// The account of the credentials that did the reading.
    pub account: String,
    /// The control plane and all that the spec lists exist, and nothing is in trouble.
    pub healthy: bool,
    /// Why it is not healthy, in a few words each.
    pub problems: Vec<String>,
    /// The names of the Pending pods in kube-system.
    pub pending_system_pods: Vec<String>,
    /// The control plane's, as EKS spells it. Absent if there is none.
    pub status: Option<String>,
    /// The control plane's. Absent if there is none.
    pub version: Option<Version>,
    /// The run that is writing to the cluster.
    pub held_by: Option<String>,
    /// Why the Kubernetes API could not be asked which nodes are Ready.
    pub kubernetes_error: Option<String>,
    /// Each group's newest generation.
    pub node_groups: BTreeMap<String, GroupStatus>,
    /// Those of the spec's add-ons that are installed, by name.
    pub addons: BTreeMap<String, AddonStatus>,
    /// Groups and add-ons that the spec lists and AWS lacks.
    pub missing: Vec<Part>,
    /// The stacks that have failed, have rolled back or are under way.
    pub stacks: Vec<StackStatus>,
}

/// One generation of a node group.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupStatus {
    /// The name of the EKS node group or the Auto Scaling group.
    pub name: String,
    /// Whether EKS manages it. Serialized as `type`, like the spec's key.
    #[serde(rename = "type")]
    pub kind: GroupKind,
    /// EKS's status. A self-managed group is `ACTIVE` unless it is being deleted.
    pub status: String,
    /// Of its kubelets or, where those are not known, EKS's for a managed group.
    pub versions: BTreeSet<Version>,
    /// The fewest nodes that it may have.
    pub min: u32,
    /// How many nodes it is asked for now, which an autoscaler may have changed.
    pub desired: u32,
    /// The most nodes that it may have.
    pub max: u32,
    /// How many instances it has, less those on their way out.
    pub instances: usize,
    /// How many of them are Ready nodes. Absent without the Kubernetes API.
    pub ready: Option<usize>,
    /// How many of them are closed to new pods.
    pub cordoned: usize,
    /// The instances that the next `apply` replaces.
    pub outdated: usize,
    /// EKS's health issues, and any limit on pods that differs from the spec's, as `Code: message`.
    pub issues: Vec<String>,
    /// Older generations that are still there.
    pub replaces: Vec<GroupStatus>,
}

/// A stack that is not at rest.
#[derive(Clone, Debug, Serialize)]
pub struct StackStatus {
    /// The stack's name in CloudFormation.
    pub name: String,
    /// The part of the cluster that it holds.
    pub part: Part,
    /// As CloudFormation spells it, such as `UPDATE_IN_PROGRESS`.
    pub status: String,
}

impl GroupStatus {
    /// Whether it is active, has no issue, and has all its nodes open to pods.
    pub fn is_healthy(&self) -> bool {
        self.problem().is_none()
    }

    fn problem(&self) -> Option<String> {
        let ready = self.ready.unwrap_or(self.instances);
        if self.status != "ACTIVE" {
            Some(format!("is {}", self.status))
        } else if ready < self.desired as usize {
            Some(format!("has {ready} of {} nodes Ready", self.desired))
        } else if self.cordoned > 0 {
            Some(format!("has {} of {} nodes cordoned", self.cordoned, self.instances))
        } else {
            (!self.issues.is_empty()).then(|| "has health issues".to_owned())
        }
    }
}

impl Status {
    fn find_problems(&self) -> Vec<String> {
        let mut problems = match self.status.as_deref() {
            None => return vec!["there is no control plane".to_owned()],
            Some("ACTIVE") => Vec::new(),
            Some(status) => vec![format!("the control plane is {status}")],
        };
        for (key, newest) in &self.node_groups {
            problems.extend(newest.problem().map(|problem| format!("group {key} {problem}")));
            if newest.replaces.iter().any(|older| older.cordoned > 0) {
                problems.push(format!("group {key} has old nodes cordoned"));
            }
        }
        match self.pending_system_pods.len() {
            0 => {}
            1 => problems.push("1 pod of kube-system is Pending".to_owned()),
            count => problems.push(format!("{count} pods of kube-system are Pending")),
        }
        let addons = self.addons.iter().filter(|(_, addon)| addon.status != "ACTIVE");
        problems.extend(addons.map(|(name, addon)| format!("add-on {name} is {}", addon.status)));
        problems.extend(self.missing.iter().map(|part| format!("{part} does not exist")));
        // A stack that has rolled an update back serves as it did before.
        let stacks = self.stacks.iter().filter(|stack| stack.status != "UPDATE_ROLLBACK_COMPLETE");
        problems.extend(stacks.map(|stack| format!("the stack of {} is {}", stack.part, stack.status)));
        problems
    }
}

/// Sums up what was read. Of the survey, it asks about the spec's add-ons, the cluster's nodes and its system pods.
pub fn status(cluster: &Cluster, Facts { live, survey }: &Facts, held_by: Option<String>) -> Status {
    let control_plane = live.cluster_of(&cluster.target);
    let names = cluster.addons.keys().filter(|_| control_plane.is_some());
    let addons: BTreeMap<String, AddonStatus> =
        names.filter_map(|name| Some((name.clone(), survey.installed_addons.need(name)?.clone()?))).collect();
    let nodes =
        control_plane.and_then(|_| survey.nodes.ask(())).map_or(Ok(&[][..]), |nodes| nodes.as_deref());
    let by_instance = nodes.ok().map(|nodes| {
        BTreeMap::from_iter(nodes.iter().filter_map(|node| Some((node.instance_id.as_deref()?, node))))
    });
    let parts: BTreeSet<&Part> =
        live.groups.keys().filter_map(|name| live.stacks.get(name)).map(|it| &it.part).collect();
    let node_groups = parts.iter().filter_map(|part| {
        let generations = super::generations(live, part).into_iter();
        let max_pods = cluster.node_groups.get(&part.key).and_then(|group| group.kubelet.max_pods);
        let mut replaces: Vec<_> =
            generations.map(|(_, group)| group_status(group, max_pods, by_instance.as_ref())).collect();
        let newest = replaces.pop()?;
        Some((part.key.clone(), GroupStatus { replaces, ..newest }))
    });
    let node_groups: BTreeMap<_, _> = node_groups.collect();

    let listed_groups = cluster.node_groups.keys().map(|key| Part::named(Kind::Group, key));
    let absent_addons = cluster.addons.keys().filter(|name| !addons.contains_key(*name));
    let missing: Vec<Part> = (listed_groups.filter(|part| !parts.contains(part)))
        .chain(absent_addons.map(|name| Part::named(Kind::Addon, name)))
        .collect();
    let restless = live
        .stacks
        .iter()
        .filter(|(_, it)| it.state() != StackState::Settled || it.status.contains("ROLLBACK"));
    let stacks: Vec<_> = restless
        .map(|(name, stack)| StackStatus {
            name: name.clone(),
            part: stack.part.clone(),
            status: stack.status.clone(),
        })
        .collect();

    let pending = control_plane.and_then(|_| survey.pending_pods.ask("kube-system")?.as_ref().ok());

    let status = Status {
        name: cluster.target.name.clone(),
        region: cluster.target.region.clone(),
        account: live.caller.account.clone(),
        healthy: false,
        problems: Vec::new(),
        pending_system_pods: pending.cloned().unwrap_or_default(),
        status: control_plane.map(|plane| plane.status.clone()),
        version: control_plane.map(|plane| plane.version),
        held_by,
        kubernetes_error: nodes.err().map(|why| why.message.clone()),
        node_groups,
        addons,
        missing,
        stacks,
    };
    let problems = status.find_problems();
    Status { healthy: problems.is_empty(), problems, ..status }
}

fn group_status(
    group: &LiveGroup,
    max_pods: Option<u32>,
    by_instance: Option<&BTreeMap<&str, &LiveNode>>,
) -> GroupStatus {
    let nodes = || group.instances.iter().filter_map(|instance| by_instance?.get(instance.id.as_str()));
    let kubelets: BTreeSet<Version> = nodes().filter_map(|node| node.version).collect();
    // EKS adds a limit of its own to a managed group's user data, and only the nodes show which has won.
    let limits: BTreeSet<u32> = nodes().map(|node| node.pod_capacity).filter(|limit| *limit > 0).collect();
    let other_limits = limits.into_iter().filter_map(|limit| {
        let wanted = max_pods.filter(|wanted| *wanted != limit)?;
        Some(format!("MaxPods: nodes take {limit} pods, and `kubelet.maxPods` is {wanted}"))
    });
    GroupStatus {
        name: group.name.clone(),
        kind: group.kind,
        status: group.status.clone(),
        versions: if kubelets.is_empty() { group.version.into_iter().collect() } else { kubelets },
        min: group.min,
        desired: group.desired,
        max: group.max,
        instances: group.instances.len(),
        ready: by_instance.map(|_| nodes().filter(|node| node.ready).count()),
        cordoned: nodes().filter(|node| node.cordoned).count(),
        outdated: group.instances.iter().filter(|instance| instance.outdated).count(),
        issues: group.issues.iter().cloned().chain(other_limits).collect(),
        replaces: Vec::new(),
    }
}
