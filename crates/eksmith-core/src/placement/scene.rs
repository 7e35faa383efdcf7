//! The cluster's pods, sorted by what becomes of them and grouped into classes of equals.

use std::collections::{BTreeMap, BTreeSet};

use super::hosts::{HostSet, Hosts, Origin};
use super::room::Room;
use crate::facts::workloads::{
    Needs, Node, NodeTerm, Operator, Pod, PodState, PodTerm, Selector, Volume, Workloads,
};
use crate::model::{FargateSelector, TaintEffect};

/// What becomes of a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    /// On this host, which surely stays.
    Stays(usize),
    /// It is on this host, which may or may not stay.
    MayMove(usize),
    Moves,
    /// It has no node yet.
    Waits,
}

/// Pods that must have a place afterwards, and that the scheduler cannot tell apart.
pub(super) struct Class<'a> {
    /// Places in [`Workloads::pods`].
    pub pods: Vec<usize>,
    /// The first of them.
    pub sample: &'a Pod,
    /// The node affinity of each bound volume that has one.
    pub volumes: Vec<&'a [NodeTerm]>,
    /// The hosts on which they are now and may remain, whatever the scheduler's rules say by then.
    pub homes: HostSet,
}

impl<'a> Class<'a> {
    pub fn needs(&self) -> &'a Needs {
        &self.sample.needs
    }
}

pub(super) struct Scene<'a> {
    pub workloads: &'a Workloads,
    pub room: &'a Room,
    pub hosts: Hosts<'a>,
    /// Every live node, whether it stays or not.
    nodes: BTreeMap<&'a str, &'a Node>,
    /// One for each pod.
    pub fates: Vec<Fate>,
    volumes: BTreeMap<(&'a str, &'a str), &'a Volume>,
    by_label: BTreeMap<(&'a str, &'a str), Vec<usize>>,
}

impl<'a> Scene<'a> {
    pub fn new(workloads: &'a Workloads, room: &'a Room) -> Self {
        let hosts = Hosts::new(&workloads.nodes, room);
        let fates = workloads.pods.iter().map(|pod| fate(pod, &hosts, room)).collect();
        let bound = workloads.volumes.iter().filter_map(|volume| Some((volume.claim.as_ref()?, volume)));
        let volumes = bound.map(|((namespace, name), volume)| ((&**namespace, &**name), volume)).collect();
        let mut by_label: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (index, pod) in workloads.pods.iter().enumerate() {
            for (key, value) in &pod.labels {
                by_label.entry((key.as_str(), value.as_str())).or_default().push(index);
            }
        }
        let nodes = workloads.nodes.iter().map(|node| (node.name.as_str(), node)).collect();
        Self { workloads, room, hosts, nodes, fates, volumes, by_label }
    }

    pub fn pod(&self, index: usize) -> &'a Pod {
        &self.workloads.pods[index]
    }

    pub fn node_of(&self, pod: &Pod) -> Option<&'a Node> {
        self.nodes.get(pod.node.as_deref()?).copied()
    }

    /// The pods that a drain will or may evict.
    pub fn evicted(&self) -> impl Iterator<Item = (usize, &'a Pod)> {
        self.workloads.pods.iter().enumerate().filter(|(index, pod)| {
            matches!(self.fates[*index], Fate::Moves | Fate::MayMove(_))
                && pod.state != PodState::Ending
                && !pod.workload.belongs_to_node()
        })
    }

    pub fn volumes_of(&self, pod: &'a Pod) -> impl Iterator<Item = &'a Volume> {
        pod.claims.iter().filter_map(|claim| self.volumes.get(&(&*pod.workload.namespace, &**claim)).copied())
    }

    /// The host on which a pod will surely still be when one of this priority is scheduled. That one could
    /// preempt a lower priority (kubernetes.io/docs/concepts/scheduling-eviction/pod-priority-preemption).
    pub fn settled_on(&self, index: usize, priority: i32) -> Option<usize> {
        let pod = self.pod(index);
        let lasts = pod.state != PodState::Ending && !pod.workload.is_job() && pod.needs.priority >= priority;
        match self.fates[index] {
            Fate::Stays(host) if lasts => Some(host),
            _ => None,
        }
    }

    /// The pods of any namespace that have the labels.
    pub fn labelled(&self, selector: &Selector) -> Vec<usize> {
        // Only the pods with the rarest of the wanted labels need a look.
        let listed = selector.0.iter().filter(|each| each.operator == Operator::In).map(|each| {
            let values = BTreeSet::from_iter(&each.values);
            Vec::from_iter(values.into_iter().filter_map(|value| self.by_label.get(&(&*each.key, &**value))))
        });
        let mut pods: Vec<usize> =
            match listed.min_by_key(|lists| lists.iter().map(|it| it.len()).sum::<usize>()) {
                Some(lists) => lists.into_iter().flatten().copied().collect(),
                None => (0..self.workloads.pods.len()).collect(),
            };
        pods.retain(|index| selector.matches(&self.pod(*index).labels));
        pods.sort_unstable();
        pods
    }

    /// The pods that a term is about, in order.
    pub fn selected_by(&self, term: &PodTerm) -> Vec<usize> {
        let mut namespaces = BTreeSet::from_iter(&term.namespaces);
        if let Some(selector) = &term.namespace_selector {
            let chosen = self.workloads.namespaces.iter().filter(|each| selector.matches(&each.labels));
            namespaces.extend(chosen.map(|each| &each.name));
        }
        let mut pods = term.selector.as_ref().map(|selector| self.labelled(selector)).unwrap_or_default();
        pods.retain(|index| namespaces.contains(&self.pod(*index).workload.namespace));
        pods
    }

    /// Groups the pods that must have a place afterwards.
    pub fn classes(&self) -> Vec<Class<'a>> {
        // Labels that no rule looks at, such as a StatefulSet pod's own name, must not split a class.
        let terms = self.workloads.pods.iter().flat_map(|pod| pod.needs.terms());
        let selectors = terms.filter_map(|term| term.selector.as_ref());
        let keys: BTreeSet<&String> = selectors.flat_map(|it| &it.0).map(|each| &each.key).collect();

        let mut classes = BTreeMap::new();
        for (index, pod) in self.evicted().filter(|(_, pod)| self.needs_a_node(pod)) {
            let labels = Vec::from_iter(pod.labels.iter().filter(|(key, _)| keys.contains(key)));
            let affinities = self.volumes_of(pod).map(|volume| volume.affinity.as_slice());
            let volumes = Vec::from_iter(affinities.filter(|terms| !terms.is_empty()));
            let class =
                classes.entry((&pod.workload, labels, volumes.clone(), &pod.needs)).or_insert_with(|| {
                    Class { pods: Vec::new(), sample: pod, volumes, homes: self.hosts.nowhere() }
                });
            class.pods.push(index);
            if let Fate::MayMove(host) = self.fates[index] {
                class.homes.insert(host);
            }
        }
        classes.into_values().collect()
    }

    /// A pod of negative priority is a placeholder that is meant to give way, and a bare one is never made again.
    fn needs_a_node(&self, pod: &Pod) -> bool {
        pod.state == PodState::Ready
            && pod.needs.priority >= 0
            && !pod.needs.has_own_scheduler
            && !pod.workload.is_bare_pod()
            && !runs_on_fargate(&self.room.fargate, pod)
    }
}

fn fate(pod: &Pod, hosts: &Hosts, room: &Room) -> Fate {
    let Some(node) = &pod.node else { return Fate::Waits };
    let Some(&index) = hosts.by_name.get(node.as_str()) else {
        return if room.leaving.contains(node) { Fate::Moves } else { Fate::Waits };
    };
    let host = &hosts.all[index];
    // A new `NoExecute` taint evicts the pods that do not tolerate it (taint-and-toleration, "Concepts").
    let is_thrown_out = host.taints.iter().any(|taint| {
        taint.effect == TaintEffect::NoExecute
            && matches!(host.origin, Origin::Live { node, .. } if !node.taints.contains(taint))
            && !pod.needs.node.tolerations.iter().any(|each| each.tolerates(taint))
    });
    match host.pool {
        _ if is_thrown_out => Fate::Moves,
        Some(_) => Fate::MayMove(index),
        None => Fate::Stays(index),
    }
}

/// Whether any of these selectors takes a pod.
pub(crate) fn runs_on_fargate(selectors: &[FargateSelector], pod: &Pod) -> bool {
    let fits = |pattern: &str, text: &str| fits_wildcards(pattern.as_bytes(), text.as_bytes());
    let has = |(key, value): (&String, &String)| {
        pod.labels.iter().any(|own| fits(key, own.0) && fits(value, own.1))
    };
    selectors.iter().any(|it| fits(&it.namespace, &pod.workload.namespace) && it.labels.iter().all(has))
}

/// A Fargate selector takes `*` for any characters and `?` for one.
fn fits_wildcards(pattern: &[u8], text: &[u8]) -> bool {
    // For each length, whether the pattern so far fits that much of the text.
    let mut fits = vec![false; text.len() + 1];
    fits[0] = true;
    for symbol in pattern {
        if *symbol == b'*' {
            (1..fits.len()).for_each(|length| fits[length] |= fits[length - 1]);
        } else {
            for length in (1..fits.len()).rev() {
                fits[length] = fits[length - 1] && (*symbol == b'?' || *symbol == text[length - 1]);
            }
            fits[0] = false;
        }
    }
    fits[text.len()]
}
