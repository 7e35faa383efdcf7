//! Steps that change a group's settings.

use std::collections::BTreeSet;

use eksmith_core::cfn::names;
use eksmith_core::facts::LiveGroup;
use eksmith_core::model::{GroupKind, Pairs, Taint};
use eksmith_core::plan::GroupRef;

use super::Task;
use super::pace::through_outages;
use crate::aws::ScalingGroup;
use crate::aws::write::Bounds;
use crate::{Error, Result};

impl Task<'_> {
    /// The Auto Scaling group that a group is, or that EKS keeps behind it.
    pub(super) async fn find(self, group: &GroupRef) -> Result<Option<ScalingGroup>> {
        let name = match group.kind {
            GroupKind::SelfManaged => Some(group.name.clone()),
            GroupKind::Managed => {
                self.aws.managed_group(self.target, &group.name).await?.and_then(|it| it.asg_name)
            }
        };
        let Some(name) = name else { return Ok(None) };
        Ok(self.aws.scaling_group(&name).await?.filter(|found| !found.deleting))
    }

    /// Those of `groups` that exist.
    pub(super) async fn all_found(self, groups: &[GroupRef]) -> Result<Vec<(&GroupRef, ScalingGroup)>> {
        let mut found = Vec::new();
        for group in groups {
            found.extend(self.find(group).await?.map(|live| (group, live)));
        }
        Ok(found)
    }

    /// The Auto Scaling group, for a step that makes no sense without it.
    pub(super) async fn existing(self, group: &GroupRef) -> Result<ScalingGroup> {
        self.find(group).await?.ok_or_else(|| gone(&group.name))
    }

    pub(super) async fn reread(self, live: &ScalingGroup) -> Result<ScalingGroup> {
        through_outages(|| self.aws.scaling_group(&live.name)).await?.ok_or_else(|| gone(&live.name))
    }

    /// Gives the group the bounds that `choose` makes of its state, which is read just before the write.
    pub(super) async fn set_bounds(
        self,
        group: &GroupRef,
        live: &ScalingGroup,
        choose: impl Fn(&ScalingGroup) -> Bounds,
    ) -> Result<()> {
        if group.kind == GroupKind::SelfManaged {
            let live = self.reread(live).await?;
            return self.aws.set_scaling_bounds(&live, choose(&live)).await;
        }
        let known_to_eks = self.idle_managed_group(group).await?;
        let live = self.reread(live).await?;
        let mut bounds = choose(&live);
        // A managed group's maximum is at least 1. EKS API Reference, "NodegroupScalingConfig".
        bounds.max = bounds.max.max(1);
        if bounds == (Bounds { min: known_to_eks.min, desired: known_to_eks.desired, max: known_to_eks.max })
        {
            // EKS would see nothing to do, though its copy of the desired size may lag behind the real one.
            return self.aws.set_scaling_bounds(&live, bounds).await;
        }
        let update = self.aws.set_managed_bounds(&self.target.name, &group.name, bounds).await?;
        self.run.unless_interrupted(self.await_update(Some(&group.name), &update)).await
    }

    pub(super) async fn mend_managed_group(
        self,
        group: &GroupRef,
        labels: &Pairs,
        taints: &BTreeSet<Taint>,
        tags: &Pairs,
    ) -> Result<()> {
        let live = self.idle_managed_group(group).await?;
        let mut missing = tags.clone();
        missing.retain(|key, value| live.tags.get(key) != Some(value));
        if !missing.is_empty() {
            self.aws.tag_managed_group(&live.arn, missing).await?;
        }
        if (&live.labels, &live.taints) == (labels, taints) {
            return Ok(());
        }
        let update = self.aws.set_labels_and_taints(&self.target.name, &live, labels, taints).await?;
        self.await_update(Some(&group.name), &update).await
    }

    pub(super) async fn retag(self, group: &GroupRef, set: &Pairs, remove: &BTreeSet<String>) -> Result<()> {
        let live = self.existing(group).await?;
        // Removals go first, to make room under the limit of 50.
        // eksctl keeps to the same, in pkg/cfn/builder/nodegroup.go.
        self.aws.untag_scaling_group(&live, &Vec::from_iter(remove.iter().map(String::as_str))).await?;
        self.aws.tag_scaling_group(&live, set).await
    }

    pub(super) async fn release_hook(self, group: &GroupRef) -> Result<()> {
        if group.kind == GroupKind::Managed {
            return Ok(());
        }
        self.aws.delete_lifecycle_hook(&group.name, &names::lifecycle_hook(self.target)).await
    }

    pub(super) async fn restore_hook(self, group: &GroupRef, seconds: u64, metadata: &str) -> Result<()> {
        let hook = names::lifecycle_hook(self.target);
        self.aws.put_termination_hook(&group.name, &hook, seconds, metadata).await
    }

    /// EKS takes one update of a group at a time.
    async fn idle_managed_group(self, group: &GroupRef) -> Result<LiveGroup> {
        let look = || async {
            let live =
                self.aws.managed_group(self.target, &group.name).await?.ok_or_else(|| gone(&group.name))?;
            Ok(Some(live).filter(|live| !matches!(live.status.as_str(), "CREATING" | "UPDATING")))
        };
        self.run.unless_interrupted(self.run.pace.until(look)).await
    }
}

fn gone(group: &str) -> Error {
    Error::DeletedMeanwhile { what: format!("group {group}") }
}
