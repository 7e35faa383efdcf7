//! The places where a pod could run afterwards: live nodes, and kinds of new node.

use std::collections::BTreeMap;

use super::room::{Label, NewNode, Room};
use crate::facts::workloads::{Node, NodeRules, NodeTerm, Operator, Requirement};
use crate::model::{Pairs, Taint, TaintEffect};

/// The taint by which the scheduler lets some pods onto a cordoned node.
const CORDON: &str = "node.kubernetes.io/unschedulable";

/// Whether something holds of a node that is only partly known. `min` is "and", and `max` is "or".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Holds {
    No,
    Maybe,
    Yes,
}

pub(super) struct Host<'a> {
    pub origin: Origin<'a>,
    /// Those that keep pods off.
    pub taints: Vec<Taint>,
    /// Its place in [`Room::pools`]. Absent for a node that surely stays.
    pub pool: Option<usize>,
}

#[derive(Clone, Copy)]
pub(super) enum Origin<'a> {
    Live { node: &'a Node, labels: &'a Pairs },
    New(&'a NewNode),
}

pub(super) fn cordon() -> Taint {
    Taint { key: CORDON.to_owned(), value: String::new(), effect: TaintEffect::NoSchedule }
}

/// Whether a taint is one that goes by itself: that of a node's condition, or one that holds pods back until
/// an agent has started, such as Cilium's `agent-not-ready` or the Cluster Autoscaler's `startup-taint`.
fn passes(taint: &Taint) -> bool {
    let prefixes =
        ["node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "startup-taint.", "ignore-taint."];
    taint.key.ends_with("not-ready") || prefixes.iter().any(|prefix| taint.key.starts_with(prefix))
}

fn lasting(taints: &[Taint]) -> Vec<Taint> {
    let keeps_pods_off = |taint: &&Taint| taint.effect != TaintEffect::PreferNoSchedule && !passes(taint);
    taints.iter().filter(keeps_pods_off).cloned().collect()
}

impl<'a> Host<'a> {
    pub fn label(&self, key: &str) -> Label<&'a str> {
        match self.origin {
            Origin::Live { labels, .. } => labels.get(key).map_or(Label::Absent, |value| Label::Is(value)),
            Origin::New(new) => match new.labels.get(key) {
                Some(label) => label.borrowed(),
                None if new.may_have_any_label => Label::Unknown,
                None => Label::Absent,
            },
        }
    }

    pub fn meets(&self, requirement: &Requirement) -> Holds {
        holds(requirement, self.label(&requirement.key))
    }

    /// Terms are alternatives, and all of one term's conditions must hold
    /// (kubernetes.io/docs/concepts/scheduling-eviction/assign-pod-node, "Node affinity").
    pub fn meets_any(&self, terms: &[NodeTerm]) -> Holds {
        let name = match self.origin {
            Origin::Live { node, .. } => Label::Is(node.name.as_str()),
            Origin::New(_) => Label::Unique,
        };
        let meets = |term: &NodeTerm| {
            let by_name = term.name.iter().map(|requirement| holds(requirement, name));
            term.labels.iter().map(|requirement| self.meets(requirement)).chain(by_name).min()
        };
        terms.iter().map(|term| meets(term).unwrap_or(Holds::No)).max().unwrap_or(Holds::Yes)
    }

    /// Whether a pod's `nodeSelector` and node affinity both hold.
    pub fn is_selected_by(&self, rules: &NodeRules) -> Holds {
        rules.selector.iter().map(|each| self.meets(each)).fold(self.meets_any(&rules.affinity), Holds::min)
    }

    pub fn untolerated(&self, rules: &NodeRules) -> Option<&Taint> {
        self.taints.iter().find(|taint| !rules.tolerations.iter().any(|each| each.tolerates(taint)))
    }

    /// Unlike [`Self::untolerated`], it also minds the taints that may pass.
    pub fn is_surely_tolerated(&self, rules: &NodeRules) -> bool {
        let all = match self.origin {
            Origin::Live { node, .. } => &node.taints,
            Origin::New(new) => &new.taints,
        };
        self.untolerated(rules).is_none() && !all.iter().any(passes)
    }
}

fn holds(requirement: &Requirement, label: Label<&str>) -> Holds {
    let surely = |is_so| if is_so { Holds::Yes } else { Holds::No };
    match (label, requirement.operator) {
        (_, Operator::Unknown) | (Label::Unknown, _) => Holds::Maybe,
        (Label::Absent, _) => surely(requirement.accepts(None)),
        (Label::Is(value), _) => surely(requirement.accepts(Some(value))),
        (_, Operator::Exists) | (Label::Unique, Operator::NotIn) => Holds::Yes,
        (_, Operator::DoesNotExist) | (Label::Unique, Operator::In) => Holds::No,
        _ => Holds::Maybe,
    }
}

pub(super) struct Hosts<'a> {
    pub all: Vec<Host<'a>>,
    /// The live ones.
    pub by_name: BTreeMap<&'a str, usize>,
    room: &'a Room,
}

impl<'a> Hosts<'a> {
    pub fn new(nodes: &'a [Node], room: &'a Room) -> Self {
        let (mut all, mut by_name) = (Vec::new(), BTreeMap::new());
        for node in nodes.iter().filter(|node| !room.leaving.contains(&node.name)) {
            let changed = room.changed.get(&node.name);
            let (labels, taints) = changed.map_or((&node.labels, &node.taints), |new| (&new.0, &new.1));
            let mut taints = lasting(taints);
            taints.extend((node.cordoned && !room.reopened.contains(&node.name)).then(cordon));
            let pool = room.pools.iter().position(|pool| pool.live.contains(&node.name));
            by_name.insert(node.name.as_str(), all.len());
            all.push(Host { origin: Origin::Live { node, labels }, taints, pool });
        }
        for (index, pool) in room.pools.iter().enumerate().filter(|(_, pool)| pool.most > 0) {
            let host =
                |new| Host { origin: Origin::New(new), taints: lasting(&new.taints), pool: Some(index) };
            all.extend(pool.new.iter().map(host));
        }
        Self { all, by_name, room }
    }

    pub fn everywhere(&self) -> HostSet {
        let mut set = self.nowhere();
        (0..self.all.len()).for_each(|host| set.insert(host));
        set
    }

    pub fn nowhere(&self) -> HostSet {
        HostSet(vec![0; self.all.len().div_ceil(64)])
    }

    /// The most nodes that a pool will have.
    pub fn size_of(&self, pool: usize) -> u64 {
        self.room.pools[pool].most.into()
    }

    /// The greatest sum of `worth` over any nodes of these hosts that can be there together.
    pub fn at_most(&self, hosts: &HostSet, worth: impl Fn(usize) -> u64) -> u64 {
        let (mut total, mut pooled) = (0u64, Vec::new());
        for host in hosts.iter() {
            match self.all[host].pool {
                None => total = total.saturating_add(worth(host)),
                Some(pool) => {
                    pooled.push((pool, worth(host), matches!(self.all[host].origin, Origin::New(_))))
                }
            }
        }
        pooled.sort_unstable();
        for options in pooled.chunk_by(|one, other| one.0 == other.0) {
            let mut left = self.size_of(options[0].0);
            for (_, worth, repeats) in options.iter().rev() {
                let taken = if *repeats { left } else { left.min(1) };
                total = total.saturating_add(worth.saturating_mul(taken));
                left -= taken;
            }
        }
        total
    }
}

/// Places in [`Hosts::all`], one bit each.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct HostSet(Vec<u64>);

impl HostSet {
    pub fn insert(&mut self, host: usize) {
        self.0[host / 64] |= 1 << (host % 64);
    }

    pub fn contains(&self, host: usize) -> bool {
        self.0[host / 64] & 1 << (host % 64) != 0
    }

    pub fn add_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own |= other);
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(word, bits)| {
            let rests = std::iter::successors(Some(*bits), |bits| Some(bits & bits.wrapping_sub(1)));
            rests.take_while(|bits| *bits != 0).map(move |bits| word * 64 + bits.trailing_zeros() as usize)
        })
    }

    pub fn filter(&self, keep: impl Fn(usize) -> bool) -> Self {
        let mut kept = Self(vec![0; self.0.len()]);
        self.iter().filter(|host| keep(*host)).for_each(|host| kept.insert(host));
        kept
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|bits| *bits == 0)
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(own, other)| own & !other == 0)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(own, other)| own & other != 0)
    }
}
