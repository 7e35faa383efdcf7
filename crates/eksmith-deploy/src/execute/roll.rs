//! Replacing a self-managed group's outdated instances: add, wait for Ready, drain, terminate.
//!
//! The only state is a tag with the size to return to, so a later run carries on where this one stops.

use eksmith_core::cfn::names::ROLLING_TAG;
use eksmith_core::model::{Pairs, Size, Update};
use eksmith_core::plan::GroupRef;
use eksmith_kube::Kube;

use super::Task;
use super::ready::Wanted;
use super::resize::{first_to_go, node_of};
use crate::aws::ScalingGroup;
use crate::aws::write::Bounds;
use crate::{Error, Result};

struct Roll<'a> {
    task: Task<'a>,
    group: &'a GroupRef,
    size: Size,
    update: &'a Update,
    live: ScalingGroup,
    /// How much of the desired size is the roll's own. Any other change of it is an autoscaler's, and stays.
    surge: u32,
}

impl Task<'_> {
    pub(super) async fn roll(self, group: &GroupRef, size: Size, update: &Update) -> Result<()> {
        let live = self.existing(group).await?;
        let recorded = live.tags.get(ROLLING_TAG).and_then(|size| size.parse::<u32>().ok());
        let surge = recorded.map_or(0, |size| live.desired.saturating_sub(size).min(update.batch.of(size)));
        let mut roll = Roll { task: self, group, size, update, live, surge };
        let outcome = roll.replace_all().await;
        match (roll.restore().await, outcome) {
            (Err(error), Err(first)) => {
                self.warn(format!("the group is still marked as being rolled: {error}"));
                Err(first)
            }
            (restored, outcome) => outcome.and(restored),
        }
    }
}

impl Roll<'_> {
    /// The size that the group would have without the roll.
    fn target(&self) -> u32 {
        self.size.settle(self.live.desired.saturating_sub(self.surge))
    }

    fn outdated(&self) -> u32 {
        self.live.instances.iter().filter(|instance| instance.outdated).count() as u32
    }

    async fn refresh(&mut self) -> Result<()> {
        self.live = self.task.reread(&self.live).await?;
        Ok(())
    }

    async fn replace_all(&mut self) -> Result<()> {
        let task = self.task;
        let mut replaced = 0;
        while self.outdated() > 0 {
            let kube = task.run.unless_interrupted(task.run.kube()).await?;
            if self.live.suspended.contains("Launch") {
                return Err(Error::LaunchSuspended { group: self.live.name.clone() });
            }
            replaced += self.replace_batch(&kube, replaced).await?;
            self.refresh().await?;
        }
        // Nodes that went by themselves, as Spot ones do, have left the surge standing.
        if self.live.desired > self.target() {
            let exact = Size { desired: self.target(), enforced: true, ..self.size };
            task.shrink(self.group, &self.live, exact, self.update).await?;
            self.call_off_launches(exact.desired).await?;
        }
        self.surge = 0;
        Ok(())
    }

    /// Returns how many nodes it dealt with.
    async fn replace_batch(&mut self, kube: &Kube, replaced: usize) -> Result<usize> {
        let (task, target, outdated) = (self.task, self.target(), self.outdated());
        let batch = self.update.batch.of(target).min(outdated);
        task.aws
            .tag_scaling_group(&self.live, &Pairs::from([(ROLLING_TAG.into(), target.to_string())]))
            .await?;
        // Rebalancing would end serving nodes of its own choosing.
        task.pause_processes(&self.live, &["AZRebalance"]).await?;
        let desired = self.live.desired.max(target + batch);
        let raised = Bounds { min: self.live.min.min(target), desired, max: self.live.max.max(desired) };
        self.surge += desired - self.live.desired;
        task.aws.set_scaling_bounds(&self.live, raised).await?;

        let wanted = Wanted::UpToDate((target + batch).saturating_sub(outdated) as usize);
        let timeout = self.update.ready_timeout;
        match task.await_nodes(self.group, self.live.clone(), Some(kube), wanted, timeout).await {
            Err(
                cause @ (Error::InstancesNotStarted { .. }
                | Error::NodesNotReady { .. }
                | Error::Kubernetes(_)),
            ) => {
                if let Err(error) = self.withdraw(kube, target).await {
                    task.warn(format!("the new instances are still there: {error}"));
                }
                return Err(Error::RollCalledOff { cause: Box::new(cause) });
            }
            other => other?,
        }

        self.refresh().await?;
        let nodes = kube.nodes().await?;
        let leaving = first_to_go(&self.live.instances, &nodes, batch.min(self.outdated()) as usize);
        let work = async {
            task.drain_batch(kube, &leaving, self.update, (replaced, replaced + outdated as usize)).await?;
            task.end_instances(&self.live, &leaving).await
        };
        let ended = task.uncordoning_on_failure(kube, &self.live, &leaving, &nodes, work).await?;
        self.surge = self.surge.saturating_sub(ended);
        Ok(leaving.len())
    }

    /// Takes back the part of the surge that never became Ready nodes.
    async fn withdraw(&mut self, kube: &Kube, target: u32) -> Result<()> {
        self.call_off_launches(target).await?;
        let nodes = kube.nodes().await?;
        let new = self.live.instances.iter().filter(|instance| !instance.outdated).map(|it| it.id.clone());
        let failed = new.filter(|id| !node_of(&nodes, id).is_some_and(|node| node.ready));
        let failed: Vec<_> = failed.take(self.surge as usize).collect();
        self.surge = self.surge.saturating_sub(self.task.end_instances(&self.live, &failed).await?);
        Ok(())
    }

    /// Lowers the desired size towards `target`, as far as that ends no instance.
    async fn call_off_launches(&mut self, target: u32) -> Result<()> {
        self.refresh().await?;
        let desired = target.max(self.live.instances.len() as u32).min(self.live.desired);
        self.task.aws.set_scaling_bounds(&self.live, Bounds { desired, ..self.live.bounds() }).await?;
        self.surge = self.surge.saturating_sub(self.live.desired - desired);
        self.live.desired = desired;
        Ok(())
    }

    /// An added node that may hold pods stays, and with it the tag that tells the next run so.
    async fn restore(&mut self) -> Result<()> {
        self.refresh().await?;
        let (task, live) = (self.task, &self.live);
        if !live.tags.contains_key(ROLLING_TAG) {
            return Ok(());
        }
        let bounds = Bounds { max: self.size.max.max(live.desired), ..live.bounds() };
        task.aws.set_scaling_bounds(live, bounds).await?;
        task.resume_processes(live).await?;
        if self.surge == 0 {
            task.aws.untag_scaling_group(live, &[ROLLING_TAG]).await?;
        }
        Ok(())
    }
}
