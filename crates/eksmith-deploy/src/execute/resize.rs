//! Changing a group's size. Left to choose a node to end, EKS and Auto Scaling would ignore disruption budgets.
//! For EKS, see its User Guide, managed-node-groups.html.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use eksmith_core::cfn::names;
use eksmith_core::facts::LiveInstance;
use eksmith_core::model::{Size, Update};
use eksmith_core::plan::GroupRef;
use eksmith_kube::wording::brief;
use eksmith_kube::{Kube, NodeInfo};
use tokio::time::Instant;

use super::Task;
use crate::aws::ScalingGroup;
use crate::aws::write::Bounds;
use crate::{Error, Result};

/// How long Auto Scaling may take to start ending an instance.
const TERMINATION: Duration = Duration::from_mins(5);

impl Task<'_> {
    pub(super) async fn resize(self, group: &GroupRef, size: Size, update: &Update) -> Result<()> {
        let live = self.existing(group).await?;
        self.shrink(group, &live, size, update).await?;
        let wanted =
            |live: &ScalingGroup| Bounds { min: size.min, desired: size.settle(live.desired), max: size.max };
        self.set_bounds(group, &live, wanted).await
    }

    /// Drains and ends nodes until the group has no more than `size` allows.
    pub(super) async fn shrink(
        self,
        group: &GroupRef,
        live: &ScalingGroup,
        size: Size,
        update: &Update,
    ) -> Result<()> {
        let present = |live: &ScalingGroup| live.desired.min(live.instances.len() as u32);
        let mut live = live.clone();
        // An autoscaler may add nodes meanwhile.
        while present(&live) > size.settle(live.desired) {
            let kube = self.run.unless_interrupted(self.run.kube()).await?;
            // Launches that are still owed are called off, or they would replace the nodes that go.
            let room = |live: &ScalingGroup| Bounds {
                min: live.min.min(size.min).min(present(live)),
                desired: present(live),
                max: live.max,
            };
            self.set_bounds(group, &live, room).await?;
            let count = (present(&live) - size.settle(live.desired)) as usize;
            let nodes = kube.nodes().await?;
            let leaving = first_to_go(&live.instances, &nodes, count);
            let batch = update.batch.of(live.desired) as usize;
            let work = async {
                kube.cordon(&leaving).await?;
                for (index, ids) in leaving.chunks(batch).enumerate() {
                    self.drain_batch(&kube, ids, update, (index * batch, count)).await?;
                    self.end_instances(&live, ids).await?;
                }
                Ok(())
            };
            self.uncordoning_on_failure(&kube, &live, &leaving, &nodes, work).await?;
            live = self.reread(&live).await?;
        }
        Ok(())
    }

    /// If `work` fails, those of `ids` that still run take pods again, unless they were cordoned `before`.
    pub(super) async fn uncordoning_on_failure<T>(
        self,
        kube: &Kube,
        live: &ScalingGroup,
        ids: &[String],
        before: &[NodeInfo],
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let outcome = work.await;
        if outcome.is_err() {
            let running = self.aws.scaling_group(&live.name).await.ok().flatten();
            let mut ours = running.as_ref().unwrap_or(live).instance_ids();
            ours.retain(|id| ids.contains(id) && !node_of(before, id).is_some_and(|node| node.cordoned));
            if let Err(error) = kube.uncordon(&ours).await {
                self.warn(format!("{} may still be cordoned: {error}", ours.join(", ")));
            }
        }
        outcome
    }

    /// Ends instances, each with a decrement of the desired size. Returns how many had not gone by themselves.
    pub(super) async fn end_instances(self, live: &ScalingGroup, ids: &[String]) -> Result<u32> {
        let began = Instant::now();
        let (mut asked, mut accepted) = (BTreeSet::new(), BTreeSet::new());
        loop {
            let now = self.reread(live).await?;
            let mut listed = now.instance_ids();
            listed.retain(|id| ids.contains(id));
            if listed.is_empty() {
                // They are drained already. If this fails, the drainer or the hook's timeout lets them go.
                let hook = names::lifecycle_hook(self.target);
                for id in now.held_by_hook.iter().filter(|id| ids.contains(id)) {
                    let _ = self.aws.complete_lifecycle_action(&now.name, &hook, id).await;
                }
                return Ok(asked.len() as u32);
            } else if began.elapsed() > TERMINATION {
                let (ids, waited) = (listed.join(", "), brief(TERMINATION));
                return Err(Error::Failed(format!("Auto Scaling did not end {ids} in {waited}")));
            }
            listed.retain(|id| !accepted.contains(id));
            for id in listed {
                asked.insert(id.clone());
                match self.aws.end_instance(&id).await {
                    Ok(()) => _ = accepted.insert(id),
                    Err(error) if is_inconclusive(&error) => {}
                    Err(error) => return Err(error),
                }
            }
            self.run.pace.pause(began).await;
        }
    }
}

/// Whether only the next listing can tell if the instance still has to be ended.
fn is_inconclusive(error: &Error) -> bool {
    error.is_transient()
        || error.is_not_found()
        || error.says("already being terminated")
        || error.code() == Some("ScalingActivityInProgress")
}

pub(super) fn node_of<'a>(nodes: &'a [NodeInfo], instance: &str) -> Option<&'a NodeInfo> {
    nodes.iter().find(|node| node.instance_id.as_deref() == Some(instance))
}

/// The `count` instances that are missed least: those out of use or outdated, then those of the fullest zone.
pub(super) fn first_to_go(instances: &[LiveInstance], nodes: &[NodeInfo], count: usize) -> Vec<String> {
    let in_use =
        |instance: &LiveInstance| node_of(nodes, &instance.id).is_some_and(|it| it.ready && !it.cordoned);
    let mut staying: Vec<_> = instances.iter().map(|instance| (instance, in_use(instance))).collect();
    let mut leaving = Vec::new();
    while leaving.len() < count {
        let mut zones = BTreeMap::<&str, usize>::new();
        staying.iter().for_each(|(instance, _)| *zones.entry(&instance.zone).or_default() += 1);
        let rank = |index: &usize| {
            let (instance, in_use) = staying[*index];
            (!instance.outdated, in_use, Reverse(zones[instance.zone.as_str()]), &instance.id)
        };
        let Some(next) = (0..staying.len()).min_by_key(rank) else { break };
        leaving.push(staying.swap_remove(next).0.id.clone());
    }
    leaving
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outdated_and_idle_nodes_go_first_and_zones_stay_even() {
        let ids = ["a-1", "a-2", "a-3", "a-4", "b-1", "b-2", "b-cordoned", "c-absent", "c-outdated"];
        let instances =
            ids.map(|id| LiveInstance { id: id.into(), zone: id[..1].into(), outdated: id == "c-outdated" });
        let node = |id: &&str| NodeInfo {
            name: (*id).into(),
            instance_id: Some((*id).into()),
            ready: true,
            cordoned: *id == "b-cordoned",
            kubelet_version: String::new(),
            labels: Default::default(),
            pod_capacity: 0,
        };
        let nodes: Vec<_> = ids.iter().filter(|id| **id != "c-absent").map(node).collect();
        let expected = ["c-outdated", "b-cordoned", "c-absent", "a-1", "a-2", "a-3", "b-1"];
        assert_eq!(first_to_go(&instances, &nodes, 7), expected);
        assert_eq!(first_to_go(&instances, &nodes, 99).len(), ids.len());
    }
}
