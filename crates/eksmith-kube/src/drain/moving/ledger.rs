//! What each workload had before its pods were evicted, and whether it has that again. Nothing here makes a call.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::pods::Pod;
use crate::{AwaitedPod, Trouble};

/// The controller of some pods. All the ReplicaSets of a Deployment are one workload.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Workload {
    pub namespace: String,
    pub kind: String,
    pub name: String,
}

impl Workload {
    pub fn deployment(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), kind: "Deployment".into(), name: name.into() }
    }

    pub fn of(pod: &Pod) -> Option<Self> {
        let owner = pod.owner()?;
        // A Deployment names each ReplicaSet after itself and this label. Kubernetes docs, "Deployments".
        let hash = pod.metadata.labels.get("pod-template-hash").filter(|_| owner.kind == "ReplicaSet");
        let deployment = hash.and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-'));
        let (kind, name) = deployment.map_or((&*owner.kind, &*owner.name), |name| ("Deployment", name));
        Some(Self { namespace: pod.metadata.namespace.clone(), kind: kind.into(), name: name.into() })
    }
}

/// The pods that could be moved and are not on their way out, by workload.
pub(super) fn by_workload<'a>(pods: impl Iterator<Item = &'a Pod>) -> BTreeMap<Workload, Vec<&'a Pod>> {
    let mut grouped = BTreeMap::<_, Vec<_>>::new();
    for pod in pods.filter(|pod| pod.must_leave() && !pod.is_terminating()) {
        if let Some(workload) = Workload::of(pod) {
            grouped.entry(workload).or_default().push(pod);
        }
    }
    grouped
}

/// A workload that has lost pods to a drain, or is about to.
#[derive(Debug, Default)]
pub(super) struct Debt {
    /// How many of its pods were up before.
    pub up: usize,
    /// How many had a node, leaving out those that were evicted without being up.
    placed: usize,
    /// The uids of all pods that it had before. Any other is a successor.
    known: BTreeSet<String>,
    /// The pods that were up and have been chosen for eviction, by uid.
    pub claims: BTreeMap<String, Claim>,
    /// How many pods its controller wants, once it has been asked.
    pub wanted: Option<usize>,
    /// Its successors did not come up, and the user allows that.
    pub excused: bool,
}

#[derive(Debug)]
pub(super) struct Claim {
    pub name: String,
    /// It has left its node, whatever a watch that lags may say.
    pub has_left: bool,
}

impl Debt {
    /// For a workload with these `pods`, of which those on `nodes` are to be evicted. As many as were `unplaced` before
    /// the run may have found room on a spare node since, and need not keep it.
    fn new(pods: &[&Pod], nodes: &BTreeSet<String>, unplaced: usize) -> Self {
        let keeps_its_place = |pod: &&&Pod| pod.is_up() || !nodes.contains(&pod.spec.node_name);
        let most = pods.len().saturating_sub(unplaced);
        Self {
            up: pods.iter().filter(|pod| pod.is_up()).count().min(most),
            placed: pods.iter().filter(|pod| pod.is_placed()).filter(keeps_its_place).count().min(most),
            known: pods.iter().map(|pod| pod.metadata.uid.clone()).collect(),
            ..Self::default()
        }
    }

    /// For a workload that had `up` pods up when an earlier run began to evict them.
    pub fn inherited(up: usize) -> Self {
        Self { up, ..Self::default() }
    }

    fn claim(&mut self, pod: &Pod) {
        self.claims
            .insert(pod.metadata.uid.clone(), Claim { name: pod.metadata.name.clone(), has_left: false });
    }

    /// Those of the workload's `pods` that have not left.
    pub fn present<'a>(&self, pods: &[&'a Pod]) -> Vec<&'a Pod> {
        let has_left = |pod: &Pod| self.claims.get(&pod.metadata.uid).is_some_and(|claim| claim.has_left);
        pods.iter().copied().filter(|pod| !has_left(pod)).collect()
    }

    /// What the workload, which has these `pods` now, is still waiting for. Nothing, once the debt is paid.
    pub fn awaited(&self, workload: &Workload, pods: &[&Pod]) -> Vec<AwaitedPod> {
        let pods = self.present(pods);
        let wanted = self.wanted.unwrap_or(usize::MAX);
        let up = pods.iter().filter(|pod| pod.is_up()).count();
        let placed = pods.iter().filter(|pod| pod.is_placed()).count();
        // A StatefulSet's pods are not alike, so another one that comes up makes up for nothing.
        let by_name = workload.kind == "StatefulSet" && !self.claims.is_empty();
        if up >= wanted || (!by_name && up >= self.up && placed >= self.placed.min(wanted)) {
            return vec![];
        }
        let is_successor = |pod: &&&Pod| {
            if by_name {
                self.claims.values().any(|claim| claim.name == pod.metadata.name)
            } else {
                !self.known.contains(&pod.metadata.uid) || self.claims.contains_key(&pod.metadata.uid)
            }
        };
        let successors: Vec<_> = pods.iter().filter(is_successor).collect();
        let waiting = successors.iter().filter(|pod| !pod.is_up());
        let mut waiting: Vec<_> = waiting
            .map(|pod| AwaitedPod { pod: pod.metadata.qualified_name(), trouble: pod.trouble() })
            .collect();
        // A pod that was broken before has a broken successor, which is not to blame if the others would do.
        let starting = waiting.iter().filter(|pod| !pod.trouble.is_fault()).count();
        if !by_name && starting > 0 && up + starting >= self.up && placed >= self.placed.min(wanted) {
            waiting.retain(|pod| !pod.trouble.is_fault());
        }
        let owed = match (by_name, self.claims.len()) {
            (true, _) => BTreeSet::from_iter(self.claims.values().map(|claim| &claim.name)).len(),
            (false, 0) => self.up,
            (false, claims) => claims.min(self.up),
        };
        if waiting.is_empty() && successors.len() < owed && self.wanted.is_none_or(|all| pods.len() < all) {
            let Workload { namespace, kind, name } = workload;
            return vec![AwaitedPod { pod: format!("{kind} {namespace}/{name}"), trouble: Trouble::Missing }];
        }
        waiting
    }
}

/// Whether a pod that is up has to stay, so that its workload does not lose all its replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hold {
    No,
    /// Its fellows had no place to begin with, though the scheduler may be about to find them one.
    Briefly,
    UntilAnotherIsUp,
}

/// Decides for `pod`, one of its workload's `pods`.
pub(super) fn hold(pod: &Pod, pods: &[&Pod], debt: Option<&Debt>) -> Hold {
    let is_claimed = |other: &Pod| debt.is_some_and(|debt| debt.claims.contains_key(&other.metadata.uid));
    let fellows = pods.iter().filter(|other| other.metadata.uid != pod.metadata.uid && !is_claimed(other));
    let fellows: Vec<_> = fellows.collect();
    match debt {
        _ if fellows.iter().any(|fellow| fellow.is_up()) || pod.controller() == Some("Job") => Hold::No,
        Some(debt) if debt.excused || debt.wanted.is_some_and(|wanted| wanted <= 1) => Hold::No,
        Some(debt) if debt.up > 1 => Hold::UntilAnotherIsUp,
        _ if fellows.is_empty() => Hold::No,
        _ if fellows.iter().all(|fellow| fellow.trouble().scheduler_reason().is_some()) => Hold::Briefly,
        // An earlier run may have stopped just because this fellow does not come up on a new node.
        _ => Hold::UntilAnotherIsUp,
    }
}

/// The debts of one run.
#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub debts: BTreeMap<Workload, Debt>,
    /// How many pods of each workload had no place before the run.
    pub unplaced: BTreeMap<Workload, usize>,
    /// The workloads that the run removes, and so owes nothing.
    pub removed: BTreeSet<Workload>,
    /// Has a further owner for each launch that is being waited for.
    pub launches: Arc<()>,
}

impl Ledger {
    /// What the workload, which has these `pods`, would be owed if those on `nodes` were evicted.
    pub fn assess(&self, workload: &Workload, pods: &[&Pod], nodes: &BTreeSet<String>) -> Debt {
        Debt::new(pods, nodes, self.unplaced.get(workload).copied().unwrap_or_default())
    }

    /// Chooses `pod`, one of the workload's `pods`, for eviction.
    pub fn claim(&mut self, workload: &Workload, pod: &Pod, pods: &[&Pod], nodes: &BTreeSet<String>) {
        let new = self.assess(workload, pods, nodes);
        self.debts.entry(workload.clone()).or_insert(new).claim(pod);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Such as `a:ready`. The uid is the name, and a name that ends in `'` is a new pod under the old name.
    fn pods(kind: &str, described: &str) -> Vec<Pod> {
        let pod = |words: &str| {
            let (uid, state) = words.split_once(':').unwrap();
            let condition = match state {
                "ready" => json!({"type": "Ready", "status": "True"}),
                "pending" => {
                    json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "full"})
                }
                _ => json!({"type": "Ready", "status": "False"}),
            };
            let (node, phase) = if state == "pending" { ("", "Pending") } else { (uid, "Running") };
            serde_json::from_value(json!({
                "metadata": {
                    "name": uid.trim_end_matches('\''), "namespace": "shop", "uid": uid,
                    "labels": {"pod-template-hash": "5d9"},
                    "ownerReferences": [{"kind": kind, "name": "web-5d9", "controller": true}],
                },
                "spec": {"nodeName": node},
                "status": {"phase": phase, "conditions": [condition]},
            }))
            .unwrap()
        };
        described.split_whitespace().map(pod).collect()
    }

    /// The debt of a workload that had the pods `before`, of which `a` is evicted.
    fn debt(kind: &str, before: &str) -> (Workload, Debt) {
        let before = pods(kind, before);
        let mut debt = Debt::new(&Vec::from_iter(&before), &BTreeSet::from(["a".into()]), 0);
        debt.claim(&before[0]);
        debt.claims.get_mut("a").unwrap().has_left = true;
        (Workload::of(&before[0]).unwrap(), debt)
    }

    #[test]
    fn a_workload_waits_for_just_what_the_drain_took() {
        const MISSING: &str = "Deployment shop/web has made no new pod";
        const PENDING: &str = "shop/n is Pending (full)";
        for (kind, before, now, wanted, awaited) in [
            ("ReplicaSet", "a:ready b:ready", "b:ready n:ready", None, ""),
            ("ReplicaSet", "a:ready b:ready", "b:ready n:starting", None, "shop/n is not Ready"),
            ("ReplicaSet", "a:ready b:ready", "b:ready n:pending", None, PENDING),
            // The watch still shows the evicted pod.
            ("ReplicaSet", "a:ready b:ready", "a:ready b:ready", None, MISSING),
            // The controller has scaled down, or has gone.
            ("ReplicaSet", "a:ready b:ready", "b:ready", Some(1), ""),
            ("ReplicaSet", "a:ready b:ready", "", Some(0), ""),
            // What was broken before, or breaks elsewhere, or is added meanwhile, blocks nothing.
            ("ReplicaSet", "a:ready b:pending", "b:pending n:ready", None, ""),
            ("ReplicaSet", "a:ready b:pending", "b:ready n:pending", None, ""),
            ("ReplicaSet", "a:ready b:ready", "b:starting n:ready", None, ""),
            ("ReplicaSet", "a:ready", "m:ready n:pending", None, ""),
            ("ReplicaSet", "a:ready", "m:starting n:pending", None, "shop/m is not Ready"),
            // A fellow that comes up hides no successor without a place.
            ("ReplicaSet", "a:ready b:starting", "b:ready n:pending", None, PENDING),
            ("StatefulSet", "a:ready b:starting", "a':starting b:ready", None, "shop/a is not Ready"),
            ("StatefulSet", "a:ready b:starting", "a':ready b:starting", None, ""),
            ("Job", "a:starting", "n:starting", None, ""),
            ("Job", "a:starting", "n:pending", None, PENDING),
        ] {
            let (workload, debt) = debt(kind, before);
            let found = Debt { wanted, ..debt }.awaited(&workload, &Vec::from_iter(&pods(kind, now)));
            let found: Vec<_> = found.iter().map(ToString::to_string).collect();
            assert_eq!(found.join(", "), awaited, "{kind}: {before} -> {now}");
        }
    }

    #[test]
    fn a_later_run_waits_for_what_a_killed_one_evicted() {
        let now = pods("ReplicaSet", "b:ready n:pending");
        let (workload, now) = (Workload::of(&now[0]).unwrap(), Vec::from_iter(&now));
        assert_eq!(Debt::inherited(2).awaited(&workload, &now).len(), 1);
        assert_eq!(Debt::inherited(1).awaited(&workload, &now), []);
    }

    #[test]
    fn a_pod_that_found_room_only_on_a_spare_node_need_not_keep_it() {
        let (before, now) = (pods("ReplicaSet", "a:ready b:ready"), pods("ReplicaSet", "b:ready n:pending"));
        let debt = Debt::new(&Vec::from_iter(&before), &BTreeSet::from(["a".into()]), 1);
        assert_eq!(debt.awaited(&Workload::of(&now[0]).unwrap(), &Vec::from_iter(&now)), []);
    }

    #[test]
    fn the_last_ready_replica_stays() {
        for (kind, evicted_from, now, expected) in [
            ("ReplicaSet", None, "b:ready", Hold::No),
            ("ReplicaSet", None, "b:ready c:ready", Hold::No),
            ("ReplicaSet", None, "b:ready c:starting", Hold::UntilAnotherIsUp),
            ("ReplicaSet", None, "b:ready c:pending", Hold::Briefly),
            ("ReplicaSet", Some("a:ready b:ready"), "b:ready a:ready", Hold::UntilAnotherIsUp),
            ("ReplicaSet", Some("a:ready b:ready"), "b:ready n:pending", Hold::UntilAnotherIsUp),
            ("ReplicaSet", Some("a:ready b:ready"), "b:ready n:ready", Hold::No),
            ("Job", Some("a:ready b:ready"), "b:ready", Hold::No),
        ] {
            let (now_pods, debt) = (pods(kind, now), evicted_from.map(|before| debt(kind, before).1));
            assert_eq!(
                hold(&now_pods[0], &Vec::from_iter(&now_pods), debt.as_ref()),
                expected,
                "{kind}: {now}"
            );
        }
    }
}
