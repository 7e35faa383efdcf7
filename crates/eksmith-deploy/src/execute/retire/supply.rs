//! The new nodes of a roll or a hand-over: launched just before they are needed, and taken back if they fail.
//!
//! A roll's only state is a tag with the size to return to, so a later run carries on where this one stops.

use std::collections::BTreeSet;

use eksmith_core::cfn::names::ROLLING_TAG;
use eksmith_core::facts::LiveInstance;
use eksmith_core::model::{Pairs, Size, Update};
use eksmith_core::plan::GroupRef;

use super::order::new_nodes_needed;
use super::{Candidate, Retirement, Task};
use crate::aws::ScalingGroup;
use crate::aws::write::Bounds;
use crate::execute::ready::Wanted;
use crate::{Error, Result};

/// The group in which new nodes come up.
pub struct Supply<'a> {
    task: Task<'a>,
    group: &'a GroupRef,
    size: Size,
    update: &'a Update,
    /// Its desired size is the one that this step has set. Any other is an autoscaler's, and stays.
    live: ScalingGroup,
    /// The old nodes are in the same group.
    in_place: bool,
    /// How many nodes would be serving without this step.
    base: u32,
    /// The desired size at the start, less the spare nodes of an earlier run.
    start: u32,
}

impl<'a> Supply<'a> {
    /// For a group that replaces its own outdated nodes.
    pub fn in_place(
        task: Task<'a>,
        group: &'a GroupRef,
        live: ScalingGroup,
        size: Size,
        update: &'a Update,
    ) -> Self {
        let record = live.tags.get(ROLLING_TAG);
        let base = live.desired - record.map_or(0, |record| update.batch.spare(record, live.desired));
        Self { task, group, size, update, live, in_place: true, base, start: base }
    }

    /// For a group that takes over from others, which have as many `nodes`.
    pub fn taking_over(self, nodes: u32) -> Self {
        Self { in_place: false, base: nodes.max(self.live.desired), start: self.live.desired, ..self }
    }

    pub fn live(&self) -> &ScalingGroup {
        &self.live
    }

    /// The size that the group is to end with.
    fn target(&self) -> u32 {
        self.size.settle(self.base)
    }

    /// How many nodes there are without spare ones, before the step or after it, whichever is more.
    pub fn old_size(&self) -> u32 {
        self.base.max(self.target())
    }

    fn new_instances(&self) -> impl Iterator<Item = &LiveInstance> {
        self.live.instances.iter().filter(|instance| !(self.in_place && instance.outdated))
    }

    /// Counts those that are still to be launched too.
    fn new_count(&self) -> u32 {
        let old = self.live.instances.len() - self.new_instances().count();
        self.live.desired.saturating_sub(old as u32)
    }

    pub async fn refresh(&mut self) -> Result<()> {
        let (expected, now) = (self.live.desired, self.task.reread(&self.live).await?);
        if self.in_place {
            self.base = (self.base + now.desired).saturating_sub(expected);
        } else if now.desired > expected {
            self.base = self.base.max(now.desired);
        }
        self.live = now;
        Ok(())
    }

    /// Takes in that this step has ended `count` instances of the Auto Scaling group `name`.
    pub fn note_ended(&mut self, name: &str, count: u32) {
        if name == self.live.name {
            self.live.desired = self.live.desired.saturating_sub(count);
        }
    }

    /// Has one new node Ready, before anything is done to an old one.
    pub async fn prove_one(&mut self) -> Result<()> {
        self.provide(self.target().min(1)).await
    }

    /// Has enough new nodes Ready for only `left` old ones to remain.
    pub async fn provide_for(&mut self, left: u32) -> Result<()> {
        self.refresh().await?;
        self.provide(new_nodes_needed(self.target(), self.old_size(), left)).await
    }

    async fn provide(&mut self, count: u32) -> Result<()> {
        self.launch(count.saturating_sub(self.new_count())).await?;
        self.await_new(count, true).await
    }

    /// Raises the desired size by `count`, and makes the bounds wide enough for the whole step.
    async fn launch(&mut self, count: u32) -> Result<()> {
        let task = self.task;
        if count > 0 && self.live.suspended.contains("Launch") {
            return Err(Error::LaunchSuspended { group: self.live.name.clone() });
        }
        let desired = self.live.desired + count;
        if self.in_place {
            self.record(desired).await?;
        }
        task.pause(self.group, &self.live, &["AZRebalance"]).await?;
        let bounds =
            Bounds { min: self.live.min.min(self.target()), desired, max: self.live.max.max(desired) };
        self.set(bounds).await?;
        self.refresh().await
    }

    /// Tells a later run how many of `desired` nodes are spare.
    async fn record(&self, desired: u32) -> Result<()> {
        let size = self.old_size();
        let record = format!("{size}+{}", desired.saturating_sub(size));
        self.task.aws.tag_scaling_group(&self.live, &Pairs::from([(ROLLING_TAG.into(), record)])).await
    }

    /// The desired size alone is set as an autoscaler sets it, which is quicker than an update by EKS.
    async fn set(&mut self, bounds: Bounds) -> Result<()> {
        if self.in_place || (bounds.min, bounds.max) == (self.live.min, self.live.max) {
            self.task.aws.set_scaling_bounds(&self.live, bounds).await?;
        } else {
            self.task.set_bounds(self.group, &self.live, |_| bounds).await?;
        }
        (self.live.min, self.live.desired, self.live.max) = (bounds.min, bounds.desired, bounds.max);
        Ok(())
    }

    /// Waits until `count` new instances are Ready nodes, or only until they have been launched.
    async fn await_new(&mut self, count: u32, until_ready: bool) -> Result<()> {
        let (task, count) = (self.task, count as usize);
        let kube = task.run.unless_interrupted(task.run.kube()).await?;
        let wanted = if self.in_place { Wanted::UpToDate(count) } else { Wanted::Any(count) };
        let (live, kube) = (self.live.clone(), until_ready.then_some(&kube));
        let _on_their_way = task.run.moves.expect_nodes();
        match task.await_nodes(self.group, live, kube, wanted, self.update.ready_timeout).await {
            Err(
                cause @ (Error::InstancesNotStarted { .. }
                | Error::NodesNotReady { .. }
                | Error::Kubernetes(_)),
            ) => Err(Error::RollCalledOff { cause: Box::new(cause) }),
            Err(error) => Err(error),
            Ok(()) => self.refresh().await,
        }
    }

    /// Has a new node Ready in each zone that a pod of the `batch` is tied to.
    pub async fn cover_zones_of(&mut self, batch: &[Candidate]) -> Result<()> {
        let tied = zones(batch.iter().filter(|it| it.is_tied));
        self.launch_into(self.without_new_node(tied)).await.map(drop)
    }

    fn without_new_node(&self, mut zones: BTreeSet<String>) -> BTreeSet<String> {
        zones.retain(|zone| self.new_instances().all(|instance| instance.zone != *zone));
        zones
    }

    /// Adds nodes, since the successors of the `batch`'s pods are Pending for these `reasons`. Each `round` adds more
    /// than the last. Says whether there was anything left to try.
    pub async fn add_room(&mut self, batch: &[Candidate], reasons: &[&str], round: u32) -> Result<bool> {
        self.refresh().await?;
        if round == 0 && self.launch_into(zones(batch.iter().filter(|it| it.is_tied))).await? {
            return Ok(true);
        }
        let (count, target) = (self.new_count(), self.target());
        if count < target {
            return self.provide(target.min(count + (1 << round.min(16)))).await.map(|()| true);
        }
        // The scheduler's words for constraints that count pods by zone.
        let may_be_zonal =
            reasons.iter().any(|it| it.contains("topology spread") || it.contains("affinity rules"));
        Ok(may_be_zonal && self.launch_into(self.without_new_node(zones(batch.iter()))).await?)
    }

    /// Adds a Ready node in each of these zones that the group has, and says whether it added any.
    ///
    /// Auto Scaling cannot be told where to launch. It picks a zone with the fewest instances (its User Guide, "Add an
    /// Availability Zone"), so this launches until the zones have had their turn, and ends the rest again.
    async fn launch_into(&mut self, mut missing: BTreeSet<String>) -> Result<bool> {
        missing.retain(|zone| self.live.zones.contains(zone) && self.target() > 0);
        let (at_first, mut surplus) = (missing.len(), Vec::new());
        if at_first == 0 {
            return Ok(false);
        }
        for _ in 0..2 * self.live.zones.len() {
            let known = self.live.instance_ids();
            self.launch(1).await?;
            self.await_new(self.new_count(), false).await?;
            let launched = self.new_instances().filter(|instance| !known.contains(&instance.id));
            surplus.extend(launched.filter(|it| !missing.remove(&it.zone)).map(|it| it.id.clone()));
            if missing.is_empty() {
                break;
            }
        }
        self.take_back(surplus).await?;
        self.await_new(self.new_count(), true).await?;
        Ok(missing.len() < at_first)
    }

    async fn retirement(&self) -> Result<Retirement<'a>> {
        Retirement::open(self.task, vec![(self.group, self.live.clone())], self.update).await
    }

    /// Ends new instances, by the same way as any other.
    async fn take_back(&mut self, ids: Vec<String>) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let outcome = self.retirement().await?.retire_at_once(ids).await;
        self.live = self.task.reread(&self.live).await?;
        outcome
    }

    /// Once the old nodes have gone, gives the group its size.
    pub async fn finish(&mut self) -> Result<()> {
        self.refresh().await?;
        let target = self.target();
        if self.live.desired < target {
            self.provide(target).await?;
        } else if self.live.desired > target {
            // Old nodes that went by themselves, as Spot ones do, have left spare ones standing.
            let exact = Size { desired: target, enforced: true, ..self.size };
            let outcome = self.task.shrink(self.group, &self.live, exact, self.update).await;
            self.live = self.task.reread(&self.live).await?;
            outcome?;
            self.call_off_launches(target).await?;
        }
        Ok(())
    }

    /// After a failure, takes back the new nodes that never became Ready, and those without pods beyond one batch.
    pub async fn withdraw(&mut self) -> Result<()> {
        self.refresh().await?;
        let floor = self.start.min(self.target()).max(self.live.min);
        self.call_off_launches(floor).await?;
        let mut retirement = self.retirement().await?;
        let (all, occupied) = (retirement.candidates(None).await?, retirement.occupied().await?);
        let is_new = |id: &String| self.new_instances().any(|instance| instance.id == *id);
        let idle =
            all.into_iter().filter(|it| is_new(&it.instance.id) && !occupied.contains(&it.instance.id));
        let (ready, mut going): (Vec<_>, Vec<_>) = idle.partition(|it| it.is_ready);
        going.truncate(self.live.desired.saturating_sub(floor) as usize);
        let kept = if self.in_place { self.base } else { self.start } + self.update.batch.of(self.old_size());
        let beyond = self.live.desired.saturating_sub(kept.max(floor) + going.len() as u32);
        going.extend(ready.into_iter().take(beyond as usize));
        self.take_back(super::ids(&going)).await
    }

    /// Lowers the desired size towards `floor`, as far as that ends no instance.
    async fn call_off_launches(&mut self, floor: u32) -> Result<()> {
        let desired = floor.max(self.live.instances.len() as u32).min(self.live.desired);
        self.set(Bounds { desired, min: self.live.min.min(desired), ..self.live.bounds() }).await
    }

    /// Takes our marks off. A spare node that may hold pods stays, and with it the tag that tells the next run so.
    pub async fn restore(&mut self) -> Result<()> {
        self.refresh().await?;
        let is_rolling = self.live.tags.contains_key(ROLLING_TAG);
        if is_rolling || !self.in_place {
            // An update by EKS is not waited for once the user has asked to stop. The next plan mends the maximum.
            match self.set(Bounds { max: self.size.max.max(self.live.desired), ..self.live.bounds() }).await {
                Err(Error::Interrupted) => {}
                other => other?,
            }
        }
        self.task.release(&self.live).await?;
        if self.live.desired <= self.old_size() {
            self.task.aws.untag_scaling_group(&self.live, &[ROLLING_TAG]).await?;
        } else if is_rolling {
            self.record(self.live.desired).await?;
        }
        Ok(())
    }
}

fn zones<'c>(candidates: impl Iterator<Item = &'c Candidate>) -> BTreeSet<String> {
    candidates.map(|it| it.instance.zone.clone()).collect()
}
