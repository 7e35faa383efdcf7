//! Reading node groups of both types.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use aws_sdk_autoscaling::types::{AutoScalingGroup, Filter, Instance};
use aws_sdk_eks::types::Nodegroup;
use eksmith_core::facts::{LiveGroup, LiveInstance};
use eksmith_core::model::{GroupKind, Pairs, Taint, TaintEffect, Target, Version};
use eksmith_core::plan::GroupRef;
use futures::future::try_join_all;

use super::{Aws, IamAction, pairs};
use crate::Result;
use crate::error::OrAbsent;

/// The most names that DescribeAutoScalingGroups takes, and the most groups that it returns.
/// Auto Scaling API Reference, "DescribeAutoScalingGroups".
const NAMES_PER_CALL: usize = 100;

/// An Auto Scaling group.
#[derive(Clone, Debug, Default)]
pub(crate) struct ScalingGroup {
    pub name: String,
    pub arn: String,
    pub deleting: bool,
    pub min: u32,
    pub max: u32,
    pub desired: u32,
    pub tags: Pairs,
    /// Those of its subnets.
    pub zones: BTreeSet<String>,
    /// Those that are not on their way out.
    pub instances: Vec<LiveInstance>,
    /// How many of them have finished launching.
    pub in_service: usize,
    /// Ids of those on their way out that a lifecycle hook holds.
    pub held_by_hook: Vec<String>,
    pub suspended: BTreeSet<String>,
}

impl ScalingGroup {
    pub fn instance_ids(&self) -> Vec<String> {
        self.instances.iter().map(|instance| instance.id.clone()).collect()
    }
}

impl Aws {
    /// Each of `groups` in turn, or `None` for one that is gone.
    pub async fn describe_groups(
        &self,
        target: &Target,
        groups: &[GroupRef],
    ) -> Result<Vec<Option<LiveGroup>>> {
        let managed = try_join_all(groups.iter().map(|group| async {
            match group.kind {
                GroupKind::Managed => self.managed_group(target, &group.name).await,
                GroupKind::SelfManaged => Ok(None),
            }
        }))
        .await?;
        let own = groups.iter().filter(|group| group.kind == GroupKind::SelfManaged).map(|group| &group.name);
        let behind_managed = managed.iter().flatten().flat_map(|group| &group.asg_name);
        let scaling = self.scaling_groups(own.chain(behind_managed).cloned().collect()).await?;

        let live = groups.iter().zip(managed).map(|(group, managed)| match group.kind {
            GroupKind::SelfManaged => scaling.get(&group.name).cloned().map(self_managed),
            GroupKind::Managed => managed.map(|mut live| {
                if let Some(behind) = live.asg_name.as_ref().and_then(|name| scaling.get(name)).cloned() {
                    (live.desired, live.asg_tags, live.instances) =
                        (behind.desired, behind.tags, behind.instances);
                }
                live
            }),
        });
        Ok(live.collect())
    }

    /// A managed group as EKS alone sees it, without its Auto Scaling group's tags and instances.
    pub(crate) async fn managed_group(&self, target: &Target, name: &str) -> Result<Option<LiveGroup>> {
        let request = self.eks().describe_nodegroup().cluster_name(&target.name).nodegroup_name(name).send();
        let reply = self.call(IamAction::EksDescribeNodegroup, request).await.or_absent()?;
        Ok(reply.and_then(|reply| reply.nodegroup).map(managed))
    }

    /// Those of `names` that exist, by name.
    pub(crate) async fn scaling_groups(&self, names: Vec<String>) -> Result<BTreeMap<String, ScalingGroup>> {
        let pages = try_join_all(names.chunks(NAMES_PER_CALL).map(|names| {
            let request = self.autoscaling().describe_auto_scaling_groups();
            let request = request.set_auto_scaling_group_names(Some(names.to_vec()));
            let pages = request.max_records(NAMES_PER_CALL as i32).into_paginator().items().send();
            self.call(IamAction::AutoScalingDescribeAutoScalingGroups, pages.try_collect())
        }))
        .await?;
        Ok(pages.iter().flatten().map(scaling_group).map(|group| (group.name.clone(), group)).collect())
    }

    pub(crate) async fn scaling_group(&self, name: &str) -> Result<Option<ScalingGroup>> {
        Ok(self.scaling_groups(vec![name.to_owned()]).await?.remove(name))
    }

    /// The names of a group's lifecycle hooks. A group that is gone has none.
    pub(crate) async fn lifecycle_hooks(&self, group: String) -> Result<BTreeSet<String>> {
        let request = self.autoscaling().describe_lifecycle_hooks().auto_scaling_group_name(group).send();
        let reply = self.call(IamAction::AutoScalingDescribeLifecycleHooks, request).await.or_absent()?;
        let hooks = reply.and_then(|reply| reply.lifecycle_hooks).into_iter().flatten();
        Ok(hooks.filter_map(|hook| hook.lifecycle_hook_name).collect())
    }

    /// The Auto Scaling groups that have this tag.
    pub(crate) async fn scaling_groups_tagged(&self, key: &str, value: &str) -> Result<Vec<ScalingGroup>> {
        let request = self.autoscaling().describe_auto_scaling_groups().max_records(NAMES_PER_CALL as i32);
        let request = request.filters(Filter::builder().name(format!("tag:{key}")).values(value).build());
        let groups = request.into_paginator().items().send().try_collect();
        let groups = self.call(IamAction::AutoScalingDescribeAutoScalingGroups, groups).await?;
        Ok(groups.iter().map(scaling_group).collect())
    }
}

fn count(number: Option<i32>) -> u32 {
    number.and_then(|number| number.try_into().ok()).unwrap_or_default()
}

fn state(instance: &Instance) -> &str {
    instance.lifecycle_state().map_or("", |state| state.as_str())
}

fn scaling_group(group: &AutoScalingGroup) -> ScalingGroup {
    let stays =
        |instance: &&Instance| state(instance) == "InService" || state(instance).starts_with("Pending");
    let staying = group.instances().iter().filter(stays);
    let instances = staying.filter_map(|instance| {
        Some(LiveInstance {
            id: instance.instance_id()?.to_owned(),
            zone: instance.availability_zone().unwrap_or_default().to_owned(),
            outdated: is_outdated(instance, group),
        })
    });
    ScalingGroup {
        name: group.auto_scaling_group_name().unwrap_or_default().to_owned(),
        arn: group.auto_scaling_group_arn().unwrap_or_default().to_owned(),
        deleting: group.status().is_some_and(|status| status.to_lowercase().contains("delet")),
        held_by_hook: (group.instances().iter())
            .filter(|instance| state(instance) == "Terminating:Wait")
            .filter_map(|instance| instance.instance_id().map(String::from))
            .collect(),
        min: count(group.min_size()),
        max: count(group.max_size()),
        desired: count(group.desired_capacity()),
        tags: pairs(group.tags().iter().map(|tag| (tag.key(), tag.value()))),
        zones: group.availability_zones().iter().cloned().collect(),
        instances: instances.collect(),
        in_service: group.instances().iter().filter(|instance| state(instance) == "InService").count(),
        suspended: group.suspended_processes().iter().filter_map(|it| it.process_name.clone()).collect(),
    }
}

fn is_outdated(instance: &Instance, group: &AutoScalingGroup) -> bool {
    let mixed = group.mixed_instances_policy().and_then(|policy| policy.launch_template());
    let wanted = group.launch_template().or_else(|| mixed?.launch_template_specification());
    let other_template = wanted.zip(instance.launch_template()).is_some_and(|(wanted, runs)| {
        // `$Latest` and `$Default` never equal an instance's number, so they would roll for ever.
        let numbered = wanted.version().is_some_and(|version| !version.starts_with('$'));
        let ids = wanted.launch_template_id().zip(runs.launch_template_id());
        ids.is_some_and(|(wanted, runs)| wanted != runs) || (numbered && wanted.version() != runs.version())
    });
    let overrides = mixed.map(|mixed| mixed.overrides()).unwrap_or_default();
    let types: BTreeSet<&str> = overrides.iter().filter_map(|kind| kind.instance_type()).collect();
    other_template || instance.instance_type().is_some_and(|kind| !types.is_empty() && !types.contains(kind))
}

fn self_managed(group: ScalingGroup) -> LiveGroup {
    LiveGroup {
        kind: GroupKind::SelfManaged,
        name: group.name.clone(),
        arn: group.arn,
        status: if group.deleting { "DELETING" } else { "ACTIVE" }.to_owned(),
        issues: Vec::new(),
        min: group.min,
        max: group.max,
        desired: group.desired,
        version: None,
        labels: Pairs::new(),
        taints: BTreeSet::new(),
        tags: Pairs::new(),
        asg_name: Some(group.name),
        asg_tags: group.tags,
        instances: group.instances,
    }
}

fn managed(group: Nodegroup) -> LiveGroup {
    let ordered = |map: Option<&HashMap<String, String>>| map.cloned().into_iter().flatten().collect();
    let size = group.scaling_config();
    let issues = group.health().map(|health| health.issues()).unwrap_or_default().iter().map(|issue| {
        format!("{}: {}", issue.code().map_or("", |code| code.as_str()), issue.message().unwrap_or_default())
    });
    let taints = group.taints().iter().filter_map(|taint| {
        let effect = taint.effect()?.as_str();
        Some(Taint {
            key: taint.key()?.to_owned(),
            value: taint.value().unwrap_or_default().to_owned(),
            effect: TaintEffect::ALL.into_iter().find(|known| known.eks() == effect)?,
        })
    });
    let behind = group.resources().and_then(|resources| resources.auto_scaling_groups().first()?.name());
    LiveGroup {
        kind: GroupKind::Managed,
        name: group.nodegroup_name().unwrap_or_default().to_owned(),
        arn: group.nodegroup_arn().unwrap_or_default().to_owned(),
        status: group.status().map_or("", |status| status.as_str()).to_owned(),
        issues: issues.collect(),
        min: count(size.and_then(|size| size.min_size())),
        max: count(size.and_then(|size| size.max_size())),
        desired: count(size.and_then(|size| size.desired_size())),
        version: group.version().and_then(Version::of_release),
        labels: ordered(group.labels()),
        taints: taints.collect(),
        tags: ordered(group.tags()),
        asg_name: behind.map(str::to_owned),
        asg_tags: Pairs::new(),
        instances: Vec::new(),
    }
}
