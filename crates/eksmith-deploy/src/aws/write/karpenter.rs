//! The instances, launch templates and instance profiles that Karpenter makes.

use aws_sdk_ec2::types::InstanceStateName;
use eksmith_core::model::Pairs;
use futures::future::try_join_all;

use super::leftovers::{Filters, sdk_filters, tags};
use crate::aws::{IamAction, pairs};
use crate::error::OrAbsent;
use crate::{Aws, Result};

pub struct Instance {
    pub id: String,
    pub shutting_down: bool,
}

pub struct InstanceProfile {
    name: String,
    roles: Vec<String>,
    pub tags: Pairs,
}

impl Aws {
    /// Leaves out those that are terminated, and those of Auto Mode, which only EKS can end.
    pub(crate) async fn instances_where(&self, filters: Filters<'_>) -> Result<Vec<Instance>> {
        let request = self.ec2().describe_instances().set_filters(sdk_filters(filters)).max_results(1000);
        let found = request.into_paginator().items().send().try_collect();
        let reservations = self.call(IamAction::Ec2DescribeInstances, found).await?;
        let instances = reservations.iter().flat_map(|it| it.instances()).filter_map(|instance| {
            let state = instance.state()?.name()?;
            let of_eks = instance.operator().is_some_and(|operator| operator.managed() == Some(true));
            let id = instance
                .instance_id
                .clone()
                .filter(|_| *state != InstanceStateName::Terminated && !of_eks)?;
            Some(Instance { id, shutting_down: *state == InstanceStateName::ShuttingDown })
        });
        Ok(instances.collect())
    }

    pub(crate) async fn terminate_instances(&self, ids: &[String]) -> Result<()> {
        // It takes 1,000, and advises fewer. EC2 API Reference, "TerminateInstances".
        let calls = ids.chunks(100).map(|ids| {
            let request = self.ec2().terminate_instances().set_instance_ids(Some(ids.to_vec()));
            self.call(IamAction::Ec2TerminateInstances, request.send())
        });
        try_join_all(calls).await.or_absent().map(drop)
    }

    /// The id and tags of each.
    pub(crate) async fn launch_templates_where(&self, filters: Filters<'_>) -> Result<Vec<(String, Pairs)>> {
        let request = self.ec2().describe_launch_templates().set_filters(sdk_filters(filters));
        let found = request.into_paginator().items().send().try_collect();
        let found = self.call(IamAction::Ec2DescribeLaunchTemplates, found).await?;
        Ok(found.iter().filter_map(|it| Some((it.launch_template_id.clone()?, tags(it.tags())))).collect())
    }

    pub(crate) async fn delete_launch_template(&self, id: &str) -> Result<()> {
        let request = self.ec2().delete_launch_template().launch_template_id(id);
        self.call(IamAction::Ec2DeleteLaunchTemplate, request.send()).await.or_absent().map(drop)
    }

    /// The instance profiles whose names start with `prefix`.
    pub(crate) async fn instance_profiles_named(&self, prefix: &str) -> Result<Vec<InstanceProfile>> {
        let all = self.iam().list_instance_profiles().max_items(1000).into_paginator().items();
        let all = self.call(IamAction::IamListInstanceProfiles, all.send().try_collect()).await?;
        let named = all.into_iter().filter(|profile| profile.instance_profile_name.starts_with(prefix));
        try_join_all(named.map(|profile| async move {
            // The listing leaves tags out. IAM API Reference, "ListInstanceProfiles".
            let name = profile.instance_profile_name;
            let request = self.iam().list_instance_profile_tags().instance_profile_name(&name);
            let reply = self.call(IamAction::IamListInstanceProfileTags, request.send()).await.or_absent()?;
            let tags =
                reply.iter().flat_map(|reply| reply.tags()).map(|it| (Some(it.key()), Some(it.value())));
            let roles = profile.roles.into_iter().map(|role| role.role_name).collect();
            Ok(InstanceProfile { name, roles, tags: pairs(tags) })
        }))
        .await
    }

    pub(crate) async fn delete_instance_profile(&self, profile: &InstanceProfile) -> Result<()> {
        for role in &profile.roles {
            let request = self.iam().remove_role_from_instance_profile().instance_profile_name(&profile.name);
            self.call(IamAction::IamRemoveRoleFromInstanceProfile, request.role_name(role).send())
                .await
                .or_absent()?;
        }
        let request = self.iam().delete_instance_profile().instance_profile_name(&profile.name);
        self.call(IamAction::IamDeleteInstanceProfile, request.send()).await.or_absent().map(drop)
    }
}
