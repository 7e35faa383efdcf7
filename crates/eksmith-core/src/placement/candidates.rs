//! The hosts that one pod could go to, if no other had to move. A host is ruled out only for sure.

use std::collections::{BTreeMap, BTreeSet};

use super::Reason;
use super::capacity::{Capacity, describe};
use super::hosts::{Holds, HostSet};
use super::room::Label;
use super::scene::{Class, Scene};
use crate::facts::workloads::{NodeRules, NodeTerm, PodTerm};

/// The hosts that are left, or the rule that took the last of them.
pub(super) type Left = Result<HostSet, Reason>;

fn narrow(hosts: HostSet, keep: impl Fn(usize) -> bool, reason: impl FnOnce() -> Reason) -> Left {
    Some(hosts.filter(keep)).filter(|left| !left.is_empty()).ok_or_else(reason)
}

/// Whose anti-affinity it is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    Own,
    Theirs,
}

pub(super) struct Candidates<'s, 'a> {
    scene: &'s Scene<'a>,
    by_rules: BTreeMap<(&'a NodeRules, Vec<&'a [NodeTerm]>), Left>,
    /// The hosts that a term of anti-affinity leaves open, to a pod of some priority that has it or is its object.
    apart: BTreeMap<(&'a PodTerm, i32, Side), HostSet>,
    /// The pods that each term of affinity, anti-affinity or spread is about, in order.
    pub selected: BTreeMap<&'a PodTerm, Vec<usize>>,
    /// For a pod, the terms of anti-affinity that are about it.
    shunned_by: BTreeMap<usize, Vec<&'a PodTerm>>,
    /// The pods that have each term of anti-affinity.
    owners: BTreeMap<&'a PodTerm, Vec<usize>>,
}

impl<'s, 'a> Candidates<'s, 'a> {
    pub fn new(scene: &'s Scene<'a>, classes: &[Class<'a>]) -> Self {
        let mut owners: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (index, pod) in scene.workloads.pods.iter().enumerate() {
            pod.needs.anti_affinity.iter().for_each(|term| owners.entry(term).or_default().push(index));
        }
        let of_classes = classes.iter().flat_map(|class| class.needs().terms());
        let terms = BTreeSet::from_iter(of_classes.chain(owners.keys().copied()));
        let selected: BTreeMap<_, _> =
            terms.into_iter().map(|term| (term, scene.selected_by(term))).collect();
        let mut shunned_by = BTreeMap::from_iter(classes.iter().map(|class| (class.pods[0], Vec::new())));
        for term in owners.keys() {
            for pod in &selected[term] {
                shunned_by.entry(*pod).and_modify(|terms| terms.push(*term));
            }
        }
        Self { scene, by_rules: BTreeMap::new(), apart: BTreeMap::new(), selected, shunned_by, owners }
    }

    /// Whether a class has a term of anti-affinity that is about its own pods.
    pub fn shuns_itself(&self, class: &Class, term: &PodTerm) -> bool {
        self.selected[term].binary_search(&class.pods[0]).is_ok()
    }

    /// By the hosts' labels and taints alone. Many classes share the answer.
    pub fn by_node_rules(&mut self, class: &Class<'a>) -> Left {
        let (scene, rules) = (self.scene, &class.needs().node);
        let entry = self.by_rules.entry((rules, class.volumes.clone()));
        entry.or_insert_with(|| accepted(scene, rules, &class.volumes)).clone()
    }

    /// Narrows them by what the pods that stay have taken, and by who those are.
    pub fn among_pods(&mut self, class: &Class<'a>, mut hosts: HostSet, capacity: &Capacity<'_, 'a>) -> Left {
        let needs = class.needs();
        for (resource, amount) in capacity.requests(needs) {
            let free = capacity.free(needs.priority, resource);
            hosts =
                narrow(hosts, |host| free[host] >= amount, || Reason::TooBig(describe(resource, amount)))?;
        }
        // A node without the label is skipped (topology-spread-constraints, "Example: one topology spread
        // constraint"), and can be beside no pod (assign-pod-node, "Inter-pod affinity and anti-affinity").
        for term in needs.spread.iter().map(|spread| &spread.term).chain(&needs.affinity) {
            let has_key = |host| self.domain(host, term) != Label::Absent;
            hosts = narrow(hosts, has_key, || Reason::NoTopologyLabel(term.topology_key.clone()))?;
        }
        for term in &needs.affinity {
            let wanted = &self.selected[term];
            // A wanted pod that moves, or that comes with each new node, could turn up anywhere.
            let is_fixed = |pod: &usize| {
                self.scene.settled_on(*pod, needs.priority).is_some()
                    && !self.scene.pod(*pod).workload.belongs_to_node()
            };
            if wanted.iter().all(is_fixed) {
                let domains = self.domains(wanted, term, needs.priority);
                let may_be_beside = |host| match self.domain(host, term) {
                    Label::Is(domain) => domains.contains(domain),
                    Label::Present | Label::Unknown => !domains.is_empty(),
                    Label::Absent | Label::Unique => false,
                };
                hosts = narrow(hosts, may_be_beside, || Reason::Affinity(term.clone()))?;
            }
        }
        // The scheduler also keeps a pod from those whose own anti-affinity is about it
        // (kubernetes/kubernetes, pkg/scheduler/framework/plugins/interpodaffinity/filtering.go).
        let own = needs.anti_affinity.iter().map(|term| (term, Side::Own));
        let theirs = Vec::from_iter(self.shunned_by[&class.pods[0]].iter().map(|term| (*term, Side::Theirs)));
        for (term, side) in own.chain(theirs) {
            let other = &self.scene.pod(self.owners[term][0]).workload;
            let open = self.apart(term, needs.priority, side);
            hosts = narrow(
                hosts,
                |host| open.contains(host),
                || match side {
                    Side::Own => Reason::AntiAffinity(term.clone()),
                    Side::Theirs => Reason::Shunned(other.clone()),
                },
            )?;
        }
        Ok(hosts)
    }

    fn apart(&mut self, term: &'a PodTerm, priority: i32, side: Side) -> &HostSet {
        let key = (term, priority, side);
        if !self.apart.contains_key(&key) {
            let others = if side == Side::Own { &self.selected[term] } else { &self.owners[term] };
            let taken = self.domains(others, term, priority);
            let is_open = |host| {
                taken.is_empty() || self.domain(host, term).value().is_none_or(|it| !taken.contains(it))
            };
            self.apart.insert(key, self.scene.hosts.everywhere().filter(is_open));
        }
        &self.apart[&key]
    }

    fn domain(&self, host: usize, term: &PodTerm) -> Label<&'a str> {
        self.scene.hosts.all[host].label(&term.topology_key)
    }

    /// The domains in which one of these pods surely stays.
    fn domains(&self, pods: &[usize], term: &PodTerm, priority: i32) -> BTreeSet<&'a str> {
        let hosts = pods.iter().filter_map(|pod| self.scene.settled_on(*pod, priority));
        hosts.filter_map(|host| self.domain(host, term).value()).collect()
    }
}

fn accepted(scene: &Scene, rules: &NodeRules, volumes: &[&[NodeTerm]]) -> Left {
    let all = &scene.hosts.all;
    let mut hosts = narrow(scene.hosts.everywhere(), |_| true, || Reason::NoNodes)?;
    for requirement in &rules.selector {
        let may_meet = |host: usize| all[host].meets(requirement) > Holds::No;
        hosts = narrow(hosts, may_meet, || Reason::NodeSelector(requirement.clone()))?;
    }
    let may_meet = |terms| move |host: usize| all[host].meets_any(terms) > Holds::No;
    hosts = narrow(hosts, may_meet(&rules.affinity), || Reason::NodeAffinity(rules.affinity.clone()))?;
    let taints: BTreeSet<_> = hosts.iter().filter_map(|host| all[host].untolerated(rules)).collect();
    let tolerates = |host: usize| all[host].untolerated(rules).is_none();
    hosts = narrow(hosts, tolerates, || Reason::Taints(taints.into_iter().cloned().collect()))?;
    // A bound volume keeps its pod to the nodes that can mount it (API reference, `VolumeNodeAffinity`).
    for terms in volumes {
        hosts = narrow(hosts, may_meet(terms), || Reason::Volume(terms.to_vec()))?;
    }
    Ok(hosts)
}
