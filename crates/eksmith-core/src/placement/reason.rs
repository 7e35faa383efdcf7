//! Why pods have no place.

use std::fmt;

use crate::facts::workloads::{NodeTerm, PodTerm, Requirement, Workload};
use crate::model::Taint;

/// The rule that leaves pods without a node. Where several rules share in it, it is the one that took the last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The cluster will have no node at all.
    NoNodes,
    /// An entry of the pod's `nodeSelector`.
    NodeSelector(Requirement),
    /// Its required node affinity.
    NodeAffinity(Vec<NodeTerm>),
    /// Each node that it accepts has one of these taints.
    Taints(Vec<Taint>),
    /// The node affinity of a volume that it is bound to.
    Volume(Vec<NodeTerm>),
    /// No node has this much free for a single pod.
    TooBig(String),
    /// No node has this label, over which it spreads or by which it finds other pods.
    NoTopologyLabel(String),
    /// Its required pod affinity.
    Affinity(PodTerm),
    /// Its required pod anti-affinity.
    AntiAffinity(PodTerm),
    /// The required pod anti-affinity of this other workload.
    Shunned(Workload),
    /// More pods ask for some amount than there are places with that much free.
    TooFewSlots {
        /// What each asks for at least.
        each: String,
        /// How many ask.
        pods: u64,
        /// How many can fit.
        slots: u64,
    },
    /// The pods' requests add up to more than is free.
    TooLittle {
        /// Their sum.
        wanted: String,
        /// The most that is free.
        offered: String,
    },
    /// Pods that must be apart outnumber the domains.
    TooFewDomains {
        /// The label that makes the domains.
        key: String,
        /// How many must be apart.
        pods: u64,
        /// How many domains are open to them.
        domains: u64,
    },
    /// Pods that can share no node outnumber the nodes of their group.
    TooFewNodes {
        /// How many nodes they need.
        wanted: u64,
        /// The most that the group will have.
        nodes: u64,
    },
    /// A topology spread constraint.
    Spread {
        /// The label that makes the domains.
        key: String,
        /// Its `maxSkew`.
        max_skew: u64,
        /// How many pods move.
        pods: u64,
        /// How many it lets in.
        slots: u64,
    },
}

fn either(choices: &[impl fmt::Display]) -> String {
    Vec::from_iter(choices.iter().map(|choice| format!("`{choice}`"))).join(" or ")
}

fn pods_of(term: &PodTerm) -> String {
    let selector = term.selector.clone().unwrap_or_default();
    format!("pods with `{selector}`, by `{}`", term.topology_key)
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const USABLE: &str = "node that it can use";
        match self {
            Self::NoNodes => write!(f, "the cluster will have no nodes"),
            Self::NodeSelector(wanted) => write!(f, "no node will match its nodeSelector `{wanted}`"),
            Self::NodeAffinity(terms) => write!(f, "no node will match its node affinity {}", either(terms)),
            Self::Taints(taints) => {
                write!(f, "each node that it selects will have the taint {}", either(taints))
            }
            Self::Volume(terms) => {
                write!(f, "its volume needs {}, which no {USABLE} will have", either(terms))
            }
            Self::TooBig(amount) => write!(f, "no {USABLE} will have {amount} free"),
            Self::NoTopologyLabel(key) => write!(f, "no {USABLE} will have its topology key `{key}`"),
            Self::Affinity(term) => write!(f, "its pod affinity needs a node beside {}", pods_of(term)),
            Self::AntiAffinity(term) => {
                write!(f, "its pod anti-affinity needs a node apart from {}", pods_of(term))
            }
            Self::Shunned(other) => write!(f, "the pod anti-affinity of {other} keeps it off each {USABLE}"),
            Self::TooFewSlots { each, pods, slots } => {
                write!(f, "{pods} pods each need {each}, and at most {slots} will fit")
            }
            Self::TooLittle { wanted, offered } => {
                write!(f, "the pods need {wanted}, and at most {offered} will be free")
            }
            Self::TooFewDomains { key, pods, domains } => {
                write!(
                    f,
                    "pod anti-affinity keeps {pods} pods apart by `{key}`, and at most {domains} will fit"
                )
            }
            Self::TooFewNodes { wanted, nodes } => {
                write!(
                    f,
                    "volumes or selectors tie them to {wanted} different nodes, and the group will have {nodes}"
                )
            }
            Self::Spread { key, max_skew, pods, slots } => write!(
                f,
                "its topology spread over `{key}`, with maxSkew {max_skew}, has room for at most {slots} of {pods} pods"
            ),
        }
    }
}
