//! Draining whole groups: as a step, and for `eksmith drain`.

use std::collections::BTreeSet;

use eksmith_core::cfn::names;
use eksmith_core::model::{Target, Update};
use eksmith_core::plan::GroupRef;
use eksmith_kube::{DrainEvent, DrainOptions, DrainReport, Kube, Targets};
use futures::try_join;
use tokio::time::sleep;

use super::Task;
use crate::aws::ScalingGroup;
use crate::{Aws, Error, Result};

/// Drains every node of the groups with these keys, all at once. After a failure they stay cordoned.
pub async fn drain_groups(
    aws: &Aws,
    target: &Target,
    keys: &[String],
    options: DrainOptions,
    on_event: impl FnMut(DrainEvent) + Send,
) -> Result<DrainReport> {
    let (kube, instances) = instances_of(aws, target, keys).await?;
    kube.drain(Targets::instances(instances), options, on_event).await.map_err(Error::from)
}

/// Lets pods onto the nodes of these groups again, and returns the names of those that were cordoned.
pub async fn uncordon_groups(aws: &Aws, target: &Target, keys: &[String]) -> Result<Vec<String>> {
    let (kube, instances) = instances_of(aws, target, keys).await?;
    Ok(kube.uncordon(&instances).await?)
}

/// Three calls side by side, however many groups there are and whatever their generation.
async fn instances_of(aws: &Aws, target: &Target, keys: &[String]) -> Result<(Kube, Vec<String>)> {
    let owner = names::owner(target);
    let (cluster, managed, mut all) = try_join!(
        aws.describe_cluster(&target.name),
        aws.scaling_groups_tagged("eks:cluster-name", &target.name),
        aws.scaling_groups_tagged(names::OWNER_TAG, &owner)
    )?;
    all.extend(managed);
    let missing = |what| Error::NotApplied { what, region: target.region.to_string() };
    let kube = aws.kube(target, &cluster.ok_or_else(|| missing(format!("cluster {}", target.name)))?)?;
    let mut instances = BTreeSet::new();
    for key in keys {
        let is_it = |group: &&ScalingGroup| {
            names::is_group_name(target, key, group.tags.get("eks:nodegroup-name").unwrap_or(&group.name))
        };
        let generations: Vec<_> = all.iter().filter(is_it).collect();
        if generations.is_empty() {
            return Err(missing(format!("group {key}")));
        }
        instances.extend(generations.into_iter().flat_map(ScalingGroup::instance_ids));
    }
    Ok((kube, Vec::from_iter(instances)))
}

impl Task<'_> {
    pub(super) async fn drain_group(self, group: &GroupRef, update: &Update) -> Result<()> {
        let mut drained = BTreeSet::new();
        // A launch that was under way when the group was frozen may still bring a node.
        while let Some(live) = self.find(group).await? {
            let mut left = live.instance_ids();
            left.retain(|id| !drained.contains(id));
            if left.is_empty() {
                break;
            }
            let kube = self.run.kube().await?;
            kube.cordon(&left).await?;
            let total = drained.len() + left.len();
            for batch in left.chunks(update.batch.of(total as u32) as usize) {
                self.drain_batch(&kube, batch, update, (drained.len(), total)).await?;
                drained.extend(batch.iter().cloned());
            }
        }
        Ok(())
    }

    /// Drains the next `instances`, after the group's pause unless they are the first of `total`.
    pub(super) async fn drain_batch(
        self,
        kube: &Kube,
        instances: &[String],
        update: &Update,
        (done, total): (usize, usize),
    ) -> Result<()> {
        let options = DrainOptions {
            timeout: update.drain_timeout,
            force: self.run.options.force,
            ..Default::default()
        };
        let stage = |drained| format!("{drained} of {total} nodes drained");
        let on_event = |event| match event {
            DrainEvent::Cordoned { .. } | DrainEvent::NodeDrained { .. } => {}
            DrainEvent::Deleted { .. } => self.warn(event.to_string()),
            _ => self.progress(format!("{}; {event}", stage(done))),
        };
        let work = async {
            if done > 0 {
                sleep(update.pause).await;
            }
            kube.drain(Targets::instances(instances), options, on_event).await.map_err(Error::from)
        };
        self.run.unless_interrupted(work).await?;
        self.progress(stage(done + instances.len()));
        Ok(())
    }
}
