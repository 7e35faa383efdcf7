//! Whether each running pod that must move will have somewhere to go.
//!
//! This is no scheduler. It says "no" only with a proof: either no node can take a pod, or a count shows that
//! some pods cannot all fit. Whatever is not known is taken in the pods' favour, so silence is no promise.

mod candidates;
mod capacity;
mod counting;
mod hosts;
mod moves;
mod reason;
mod room;
mod scene;
mod spread;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use moves::Move;
pub use reason::Reason;
pub use room::{Label, NewNode, Pool, Room};
pub(crate) use scene::runs_on_fargate;

use crate::facts::workloads::{Pod, Workloads};
use candidates::Candidates;
use capacity::Capacity;
use counting::{Placed, Proof};
use scene::Scene;

/// What becomes of the cluster's pods.
#[derive(Clone, Debug)]
pub struct Outcome<'a> {
    /// The pods that will or may be evicted. DaemonSet and mirror pods are not among them.
    pub moves: Vec<Move<'a>>,
    /// The running pods that surely lack a place.
    pub stranded: Vec<Stranded<'a>>,
}

/// Running pods of which at least one will have no node.
#[derive(Clone, Debug)]
pub struct Stranded<'a> {
    /// The pods as they are now.
    pub pods: Vec<&'a Pod>,
    /// The proof.
    pub reason: Reason,
}

/// Holds the cluster's pods against the room that there will be.
pub fn check<'a>(workloads: &'a Workloads, room: &'a Room) -> Outcome<'a> {
    let scene = Scene::new(workloads, room);
    let classes = scene.classes();
    let capacity = Capacity::new(&scene, &classes);
    let mut candidates = Candidates::new(&scene, &classes);

    let (mut proofs, mut placed): (Vec<Proof>, Vec<Placed>) = Default::default();
    for class in &classes {
        let accepted = candidates.by_node_rules(class);
        let hosts = accepted.clone().and_then(|hosts| candidates.among_pods(class, hosts, &capacity));
        let with_homes = |left: candidates::Left| {
            let mut hosts = class.homes.clone();
            left.iter().for_each(|left| hosts.add_all(left));
            hosts
        };
        let each = match hosts {
            Err(reason) if class.homes.is_empty() => {
                proofs.push((vec![class], reason));
                continue;
            }
            hosts => Placed { class, accepted: with_homes(accepted), hosts: with_homes(hosts) },
        };
        // A Job's pods can take turns, so it is enough that one of them has a place.
        if class.sample.workload.is_job() {
            continue;
        }
        let uneven =
            class.needs().spread.iter().find_map(|spread| {
                spread::too_uneven(&scene, &each, spread, &candidates.selected[&spread.term])
            });
        let alone = || (class.pods.len() > 1).then(|| capacity.shortage(&[class], &each.hosts))?;
        match uneven.map(|reason| (vec![class], reason)).or_else(alone) {
            Some(proof) => proofs.push(proof),
            None => placed.push(each),
        }
    }
    proofs.extend(counting::too_few_domains(&scene, &candidates, &placed));
    proofs.extend(counting::too_few_nodes(&scene, &placed));
    proofs.extend(counting::overfull(&scene, &capacity, &placed));

    let mut by_reason: BTreeMap<String, Stranded> = BTreeMap::new();
    for (classes, reason) in proofs {
        let pods = classes.iter().flat_map(|class| &class.pods).map(|index| scene.pod(*index));
        by_reason
            .entry(reason.to_string())
            .or_insert(Stranded { pods: Vec::new(), reason })
            .pods
            .extend(pods);
    }
    Outcome { moves: moves::moves(&scene), stranded: by_reason.into_values().collect() }
}
