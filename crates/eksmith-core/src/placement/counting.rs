//! Proofs by counting that pods which each have somewhere to go cannot all go there.

use std::collections::{BTreeMap, BTreeSet};

use super::Reason;
use super::candidates::Candidates;
use super::capacity::Capacity;
use super::hosts::HostSet;
use super::room::Label;
use super::scene::{Class, Fate, Scene};
use crate::facts::workloads::PodTerm;

/// A class, with where its pods could be afterwards.
pub(super) struct Placed<'c, 'a> {
    pub class: &'c Class<'a>,
    /// By labels and taints alone.
    pub accepted: HostSet,
    /// By every rule.
    pub hosts: HostSet,
}

/// Classes that cannot all have a place, and why.
pub(super) type Proof<'c, 'a> = (Vec<&'c Class<'a>>, Reason);

/// The pods that are confined to some set of hosts must fit into what those hosts have left.
pub(super) fn overfull<'c, 'a>(
    scene: &Scene,
    capacity: &Capacity<'_, 'a>,
    placed: &[Placed<'c, 'a>],
) -> Vec<Proof<'c, 'a>> {
    let mut by_hosts: BTreeMap<&HostSet, Vec<&Class>> = BTreeMap::new();
    let mut anywhere = scene.hosts.nowhere();
    for each in placed {
        by_hosts.entry(&each.accepted).or_default().push(each.class);
        anywhere.add_all(&each.accepted);
    }
    let mut sets: Vec<&HostSet> = by_hosts.keys().copied().collect();
    sets.extend((!by_hosts.contains_key(&anywhere)).then_some(&anywhere));
    sets.sort_by_cached_key(|set| set.iter().count());

    let mut proofs = Vec::new();
    for set in sets {
        let within = by_hosts.iter().filter(|(hosts, _)| hosts.is_within(set));
        let mut classes: Vec<&Class> = within.flat_map(|(_, classes)| classes).copied().collect();
        // The higher the priority, the more pods give way. So each priority is tried with those below it.
        classes.sort_by_key(|class| class.needs().priority);
        let is_last_of_priority = |end: &usize| {
            classes.get(*end).is_none_or(|next| next.needs().priority > classes[end - 1].needs().priority)
        };
        let mut ends = (1..=classes.len()).filter(is_last_of_priority);
        if let Some(proof) = ends.find_map(|end| capacity.shortage(&classes[..end], set)) {
            // A wider set would only report the same pods again.
            by_hosts.retain(|hosts, _| !hosts.is_within(set));
            proofs.push(proof);
        }
    }
    proofs
}

/// Pods that have a term of anti-affinity, and that it is about, each need a domain to themselves.
pub(super) fn too_few_domains<'c, 'a>(
    scene: &Scene,
    candidates: &Candidates,
    placed: &[Placed<'c, 'a>],
) -> Vec<Proof<'c, 'a>> {
    let mut rivals: BTreeMap<&PodTerm, Vec<&Placed>> = BTreeMap::new();
    for each in placed {
        let terms = BTreeSet::from_iter(&each.class.needs().anti_affinity);
        for term in terms.into_iter().filter(|term| candidates.shuns_itself(each.class, term)) {
            rivals.entry(term).or_default().push(each);
        }
    }
    let prove = |(term, rivals): (&PodTerm, Vec<&Placed<'c, 'a>>)| {
        let domain = |host: usize| scene.hosts.all[host].label(&term.topology_key);
        let pods = Vec::from_iter(rivals.iter().flat_map(|each| &each.class.pods));
        let mut hosts = scene.hosts.nowhere();
        rivals.iter().for_each(|each| hosts.add_all(&each.hosts));
        // The rule does not bind on a node without the label, nor on pods that already break it and may stay.
        let mut homes = BTreeSet::new();
        let shares_home = |pod: &&usize| matches!(scene.fates[**pod], Fate::MayMove(host) if !homes.insert(domain(host).value()));
        if hosts.iter().any(|host| matches!(domain(host), Label::Absent | Label::Unknown))
            || pods.iter().any(shares_home)
        {
            return None;
        }
        let named = BTreeSet::from_iter(hosts.iter().filter_map(|host| domain(host).value())).len() as u64;
        let unnamed = scene.hosts.at_most(&hosts, |host| domain(host).value().is_none().into());
        let domains = named.saturating_add(unnamed).min(scene.hosts.at_most(&hosts, |_| 1));
        let pods = pods.len() as u64;
        let reason = Reason::TooFewDomains { key: term.topology_key.clone(), pods, domains };
        (pods > domains).then(|| (rivals.iter().map(|each| each.class).collect(), reason))
    };
    rivals.into_iter().filter_map(prove).collect()
}

/// Pods that depend on one pool and have no host in common, as with volumes in different zones, each need a
/// node of it.
pub(super) fn too_few_nodes<'c, 'a>(scene: &Scene, placed: &[Placed<'c, 'a>]) -> Vec<Proof<'c, 'a>> {
    let mut by_pool: BTreeMap<usize, Vec<&Placed>> = BTreeMap::new();
    for each in placed {
        let mut pools = each.hosts.iter().map(|host| scene.hosts.all[host].pool);
        if let Some(Some(pool)) = pools.next().filter(|first| pools.all(|pool| pool == *first)) {
            by_pool.entry(pool).or_default().push(each);
        }
    }
    let prove = |(pool, mut dependants): (usize, Vec<&Placed<'c, 'a>>)| {
        dependants.sort_by_cached_key(|each| each.hosts.iter().count());
        let mut taken = scene.hosts.nowhere();
        dependants.retain(|each| {
            let is_apart = !each.hosts.overlaps(&taken);
            if is_apart {
                taken.add_all(&each.hosts);
            }
            is_apart
        });
        let (wanted, nodes) = (dependants.len() as u64, scene.hosts.size_of(pool));
        let classes = dependants.iter().map(|each| each.class).collect();
        (wanted > nodes).then_some((classes, Reason::TooFewNodes { wanted, nodes }))
    };
    by_pool.into_iter().filter_map(prove).collect()
}
