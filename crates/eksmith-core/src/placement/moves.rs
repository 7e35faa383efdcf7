//! What a drain means for each pod that it evicts, apart from finding it a place.

use std::collections::BTreeMap;

use super::hosts::cordon;
use super::scene::{Fate, Scene};
use crate::facts::workloads::{Pod, PodState, Workload};

/// A pod on a node that goes, or that may go.
#[derive(Clone, Debug)]
pub struct Move<'a> {
    /// The pod as it is now.
    pub pod: &'a Pod,
    /// False if its node is one of several of which only some go.
    pub is_certain: bool,
    /// It is its workload's only running replica, so the workload pauses until the successor is Ready.
    pub pauses: bool,
    /// It keeps data on its node, in an emptyDir, hostPath or local volume.
    pub loses_data: bool,
    /// The names of its disruption budgets, if it has several. Kubernetes then refuses to evict it.
    pub overlapping_budgets: Vec<&'a str>,
    /// It tolerates a cordon, as a pod that tolerates every taint does, so its successor may land on a node that
    /// is being drained.
    pub ignores_cordons: bool,
}

pub(super) fn moves<'a>(scene: &Scene<'a>) -> Vec<Move<'a>> {
    let mut replicas: BTreeMap<&Workload, usize> = BTreeMap::new();
    for pod in scene.workloads.pods.iter().filter(|pod| pod.state == PodState::Ready) {
        *replicas.entry(&pod.workload).or_default() += 1;
    }
    let mut budgets: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
    for budget in &scene.workloads.budgets {
        for index in budget.selector.iter().flat_map(|selector| scene.labelled(selector)) {
            // The eviction of a Pending pod asks no budget.
            let pod = scene.pod(index);
            if pod.workload.namespace == budget.namespace && pod.state != PodState::Pending {
                budgets.entry(index).or_default().push(&budget.name);
            }
        }
    }
    let cordon = cordon();
    let describe = |(index, pod): (usize, &'a Pod)| Move {
        pod,
        is_certain: scene.fates[index] == Fate::Moves,
        pauses: pod.state == PodState::Ready
            && replicas[&pod.workload] == 1
            && !pod.workload.is_job()
            && !pod.workload.is_bare_pod(),
        loses_data: pod.state != PodState::Pending
            && (pod.keeps_data_on_node || scene.volumes_of(pod).any(|volume| volume.is_local)),
        overlapping_budgets: budgets.remove(&index).filter(|names| names.len() > 1).unwrap_or_default(),
        ignores_cordons: pod.needs.node.tolerations.iter().any(|each| each.tolerates(&cordon)),
    };
    scene.evicted().map(describe).collect()
}
