//! Pods that tolerate a cordon, and so may come back to the node that they were evicted from.
//!
//! Nothing keeps them off it. So the node ends with them on it, but only if their workloads can spare them.

use std::collections::BTreeSet;

use http::Method;

use super::Mover;
use super::ledger::{Workload, by_workload};
use crate::budgets::{BUDGETS, Budget};
use crate::client::{Request, concurrently};
use crate::drain::evictions::deletion;
use crate::drain::run::remaining;
use crate::error::found;
use crate::nodes::NODES;
use crate::pods::Pod;
use crate::watch::Watch;
use crate::{DrainEvent, Error, RemainingPod, StayReason};

fn returners<'a>(pods: &'a Watch<Pod>, nodes: &'a BTreeSet<String>) -> impl Iterator<Item = &'a Pod> {
    let stays = |pod: &&Pod| pod.must_leave() && !pod.is_terminating() && pod.ignores_cordons();
    pods.iter().filter(stays).filter(|pod| nodes.contains(&pod.spec.node_name))
}

impl Mover {
    /// Whether any of these instances has a pod that could come back to it.
    pub async fn has_returners(&mut self, instance_ids: &[String]) -> Result<bool, Error> {
        self.catch_up()?;
        let nodes = self.kube.nodes_of(instance_ids).await?;
        let nodes = nodes.into_iter().map(|node| node.metadata.name).collect();
        Ok(returners(&self.pods, &nodes).next().is_some())
    }

    /// The pods on the drained nodes that cannot be spared. If there is none, all count as gone from here on.
    pub(super) async fn write_off_returners(&mut self) -> Result<Vec<RemainingPod>, Error> {
        let has_come_back = |pod: &&Pod| !self.claimed.contains(&pod.metadata.uid);
        let returners: Vec<_> = returners(&self.pods, &self.nodes).filter(has_come_back).collect();
        if returners.is_empty() {
            return Ok(vec![]);
        }
        let budgets = self.kube.list::<Budget>(Request::get(BUDGETS)).await?.items;
        let (fellows, mut ledger) = (by_workload(self.pods.iter()), self.moves.ledger());
        let claimed: BTreeSet<_> = ledger.debts.values().flat_map(|debt| debt.claims.keys()).collect();
        let serves_elsewhere = |pod: &&Pod| {
            pod.is_up()
                && !pod.is_terminating()
                && !self.nodes.contains(&pod.spec.node_name)
                && !claimed.contains(&pod.metadata.uid)
        };
        let is_needed = |pod: &&&Pod| {
            let fellows = Workload::of(pod).and_then(|workload| fellows.get(&workload));
            let takes_all = fellows.is_some_and(|all| {
                all.iter().filter(|it| it.is_up()).count() > 1 && !all.iter().any(serves_elsewhere)
            });
            let breaks = |budget: &Budget| {
                self.pods.iter().filter(serves_elsewhere).filter(|it| budget.covers(it)).count()
                    < budget.floor()
            };
            pod.is_up() && (takes_all || budgets.iter().filter(|budget| budget.covers(pod)).any(breaks))
        };
        let needed: Vec<_> =
            returners.iter().filter(is_needed).map(|pod| remaining(pod, StayReason::ComesBack)).collect();
        if !needed.is_empty() && !self.options.drain.force {
            return Ok(needed);
        }
        for pod in returners {
            self.written_off.push((pod.metadata.qualified_name(), pod.spec.node_name.clone(), deletion(pod)));
            if let Some(workload) = Workload::of(pod).filter(|_| pod.is_up()) {
                ledger.claim(&workload, pod, &fellows[&workload], &self.nodes);
                self.claimed.insert(pod.metadata.uid.clone());
                self.awaited.insert(workload);
            }
        }
        Ok(vec![])
    }

    /// To be called once the instances of the last [`Mover::vacate`] have been told to end. Moves the pods that had
    /// come back to them, which Kubernetes would take for Ready for a while yet, and waits for their successors.
    pub async fn see_off(&mut self, mut on_event: impl FnMut(DrainEvent) + Send) -> Result<(), Error> {
        let pods = std::mem::take(&mut self.written_off);
        let kube = &self.kube;
        let nodes = BTreeSet::from_iter(pods.iter().map(|(_, node, _)| format!("{NODES}/{node}")));
        let forget = |path| async move { found(kube.send(Request::new(Method::DELETE, path)).await) };
        concurrently(nodes.into_iter().map(forget)).await?;
        for (pod, node, deletion) in pods {
            match kube.send(deletion).await {
                Err(error) if !error.has_status(404) && !error.has_status(409) => return Err(error),
                _ => on_event(DrainEvent::EndedWithNode { pod, node }),
            }
        }
        self.note_departures();
        self.can_add_nodes = false;
        self.await_successors(&mut on_event).await
    }
}
