//! Which nodes go first, and how many must have come by then. Nothing here makes a call.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use eksmith_core::facts::LiveInstance;
use eksmith_kube::NodeInfo;

/// An instance, with what decides its turn.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub instance: LiveInstance,
    pub is_ready: bool,
    pub is_cordoned: bool,
    /// It holds a pod that can run in no other zone.
    pub is_tied: bool,
}

impl Candidate {
    pub fn new(instance: &LiveInstance, nodes: &[NodeInfo], tied: &BTreeSet<String>) -> Self {
        let node = nodes.iter().find(|node| node.instance_id.as_ref() == Some(&instance.id));
        Self {
            instance: instance.clone(),
            is_ready: node.is_some_and(|node| node.ready),
            is_cordoned: node.is_some_and(|node| node.cordoned),
            is_tied: tied.contains(&instance.id),
        }
    }
}

/// The `count` of those that `may_go` which are missed least. The last Ready node of a zone that a pod needs comes
/// last. First come those that are outdated or out of use, and then those of the fullest zone.
pub fn first_to_go(all: &[Candidate], may_go: impl Fn(&str) -> bool, count: usize) -> Vec<Candidate> {
    let needed: BTreeSet<_> = all.iter().filter(|it| it.is_tied).map(|it| &it.instance.zone).collect();
    let (mut staying, mut leaving) = (Vec::from_iter(all), Vec::new());
    while leaving.len() < count {
        let rank = |index: &usize| {
            let Candidate { instance, is_ready, is_cordoned, is_tied } = staying[*index];
            let neighbours = || staying.iter().filter(|other| other.instance.zone == instance.zone);
            let is_last = *is_ready && neighbours().filter(|other| other.is_ready).count() == 1;
            let keeps_a_zone = is_last && needed.contains(&instance.zone);
            let crowd = Reverse(neighbours().count());
            (keeps_a_zone, !instance.outdated, is_ready, !is_cordoned, crowd, is_tied, &instance.id)
        };
        let choices = (0..staying.len()).filter(|index| may_go(&staying[*index].instance.id));
        let Some(next) = choices.min_by_key(rank) else { break };
        leaving.push(staying.swap_remove(next).clone());
    }
    leaving
}

/// How many of `target` new nodes must be Ready before only `left` of `old` ones remain. It keeps to the
/// proportion, since fewer nodes may be larger ones, and never lets the sum fall below the target.
pub fn new_nodes_needed(target: u32, old: u32, left: u32) -> u32 {
    let all = u64::from(old.max(target).max(1));
    (u64::from(target) * all.saturating_sub(left.into())).div_ceil(all) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An id starts with its zone, and ends with what is special about it.
    fn order(ids: &str, count: usize) -> String {
        let candidate = |id: &str| Candidate {
            instance: LiveInstance {
                id: id.into(),
                zone: id[..1].into(),
                outdated: id.ends_with("outdated"),
            },
            is_ready: !id.ends_with("absent"),
            is_cordoned: id.ends_with("cordoned"),
            is_tied: id.contains("tied"),
        };
        let all: Vec<_> = ids.split(' ').map(candidate).collect();
        let chosen = first_to_go(&all, |id| !id.ends_with("new"), count);
        chosen.into_iter().map(|it| it.instance.id).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn outdated_and_idle_nodes_go_first_and_zones_stay_even() {
        let all = "a-1 a-2 a-3 a-4 b-1 b-2 b-cordoned c-absent c-outdated";
        assert_eq!(order(all, 7), "c-outdated c-absent b-cordoned a-1 a-2 a-3 b-1");
        assert_eq!(order("a-1 b-1 b-new", 99), "b-1 a-1");
    }

    #[test]
    fn a_zone_that_a_pod_needs_keeps_a_node_while_there_is_a_choice() {
        assert_eq!(order("a-tied b-tied c-1", 1), "c-1");
        assert_eq!(order("a-tied-outdated b-1", 1), "b-1");
        assert_eq!(order("a-1 a-tied b-1", 2), "a-1 b-1");
        assert_eq!(order("a-absent a-tied b-1", 2), "a-absent b-1");
        assert_eq!(order("a-tied b-tied", 1), "a-tied");
    }

    #[test]
    fn new_nodes_come_in_proportion_before_old_ones_go() {
        let course =
            |target, old: u32| (0..old).rev().map(|left| new_nodes_needed(target, old, left)).collect();
        let courses: [Vec<u32>; 4] = [course(3, 3), course(2, 4), course(6, 2), course(0, 2)];
        assert_eq!(courses, [vec![1, 2, 3], vec![1, 1, 2, 2], vec![5, 6], vec![0, 0]]);
    }
}
