//! Draining whole groups: as a step, and for `eksmith drain`.

use std::collections::BTreeSet;

use eksmith_core::cfn::names;
use eksmith_core::model::{Target, Update};
use eksmith_core::plan::GroupRef;
use eksmith_kube::{DrainEvent, DrainOptions, DrainReport, Kube, Targets};
use futures::try_join;

use super::Task;
use super::retire::{Retirement, Supply};
use crate::aws::ScalingGroup;
use crate::aws::write::Bounds;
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

impl<'a> Task<'a> {
    /// Retires every node of these frozen groups, while a `supply` brings their successors.
    pub(super) async fn empty_groups(
        self,
        groups: &'a [GroupRef],
        update: &'a Update,
        mut supply: Option<&mut Supply<'a>>,
    ) -> Result<()> {
        // A launch that was under way when a group was frozen may still bring a node.
        loop {
            let found = self.all_found(groups).await?;
            let left: Vec<_> = found.iter().flat_map(|(_, live)| live.instance_ids()).collect();
            if left.is_empty() {
                // They have no node to put back into service.
                self.run.paused.lock().await.retain(|_, paused| !groups.contains(&paused.group));
                return Ok(());
            }
            for (_, live) in &found {
                // Freezing has done this, unless EKS refused.
                self.aws.set_scaling_bounds(live, Bounds { min: 0, ..live.bounds() }).await?;
            }
            Retirement::open(self, found, update).await?.retire(left, supply.as_deref_mut()).await?;
        }
    }
}
