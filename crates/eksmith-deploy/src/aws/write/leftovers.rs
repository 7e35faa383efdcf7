//! Network interfaces, security groups and volumes that a cluster makes outside any stack.

use aws_sdk_ec2::types::{Filter, IpPermission, NetworkInterfaceStatus, Tag, UserIdGroupPair};
use eksmith_core::model::Pairs;

use crate::aws::{IamAction, pairs};
use crate::error::OrAbsent;
use crate::{Aws, Result};

/// Names and values of EC2 filters, all of which must match.
pub(super) type Filters<'a> = &'a [(&'a str, &'a str)];

pub struct Interface {
    pub id: String,
    pub description: String,
    pub detached: bool,
    /// An AWS service made it, and deletes it some time after the thing that it served.
    pub of_service: bool,
    pub security_groups: Vec<String>,
    pub tags: Pairs,
}

pub struct SecurityGroup {
    pub id: String,
    pub name: String,
    pub tags: Pairs,
    ingress: Vec<IpPermission>,
}

impl SecurityGroup {
    /// Its inbound rules, narrowed to those that admit the group `other`.
    fn rules_for(&self, other: &str) -> Vec<IpPermission> {
        let admits =
            |rule: &&IpPermission| rule.user_id_group_pairs().iter().any(|it| it.group_id() == Some(other));
        let narrowed = self.ingress.iter().filter(admits).map(|rule| {
            IpPermission::builder()
                .set_ip_protocol(rule.ip_protocol.clone())
                .set_from_port(rule.from_port)
                .set_to_port(rule.to_port)
                .user_id_group_pairs(UserIdGroupPair::builder().group_id(other).build())
                .build()
        });
        narrowed.collect()
    }

    /// Whether one of its rules names the group `other`, which then cannot be deleted.
    pub fn admits(&self, other: &str) -> bool {
        self.id != other && !self.rules_for(other).is_empty()
    }
}

impl Aws {
    pub(crate) async fn interfaces_where(&self, filters: Filters<'_>) -> Result<Vec<Interface>> {
        let request = self.ec2().describe_network_interfaces().set_filters(sdk_filters(filters));
        let found = request.max_results(1000).into_paginator().items().send().try_collect();
        let found = self.call(IamAction::Ec2DescribeNetworkInterfaces, found).await?.into_iter().map(|it| {
            Interface {
                detached: it.status == Some(NetworkInterfaceStatus::Available),
                of_service: it.requester_managed == Some(true),
                security_groups: it.groups().iter().filter_map(|group| group.group_id.clone()).collect(),
                tags: tags(it.tag_set()),
                id: it.network_interface_id.unwrap_or_default(),
                description: it.description.unwrap_or_default(),
            }
        });
        Ok(found.collect())
    }

    pub(crate) async fn delete_interface(&self, id: &str) -> Result<()> {
        let request = self.ec2().delete_network_interface().network_interface_id(id);
        self.call(IamAction::Ec2DeleteNetworkInterface, request.send()).await.or_absent().map(drop)
    }

    pub(crate) async fn security_groups_where(&self, filters: Filters<'_>) -> Result<Vec<SecurityGroup>> {
        let request = self.ec2().describe_security_groups().set_filters(sdk_filters(filters));
        let found = request.max_results(1000).into_paginator().items().send().try_collect();
        let found = self.call(IamAction::Ec2DescribeSecurityGroups, found).await?.into_iter().map(|it| {
            SecurityGroup {
                tags: tags(it.tags()),
                id: it.group_id.unwrap_or_default(),
                name: it.group_name.unwrap_or_default(),
                ingress: it.ip_permissions.unwrap_or_default(),
            }
        });
        Ok(found.collect())
    }

    /// Removes the rules by which `group` admits `other`.
    pub(crate) async fn stop_admitting(&self, group: &SecurityGroup, other: &str) -> Result<()> {
        let request = self.ec2().revoke_security_group_ingress().group_id(&group.id);
        let request = request.set_ip_permissions(Some(group.rules_for(other)));
        self.call(IamAction::Ec2RevokeSecurityGroupIngress, request.send()).await.or_absent().map(drop)
    }

    pub(crate) async fn delete_security_group(&self, id: &str) -> Result<()> {
        let request = self.ec2().delete_security_group().group_id(id);
        self.call(IamAction::Ec2DeleteSecurityGroup, request.send()).await.or_absent().map(drop)
    }

    /// The id and size in GiB of each volume that does not go with an instance.
    pub(crate) async fn lasting_volumes(&self, filters: Filters<'_>) -> Result<Vec<(String, i32)>> {
        let request = self.ec2().describe_volumes().set_filters(sdk_filters(filters));
        let found = request.max_results(500).into_paginator().items().send().try_collect();
        let mut found = self.call(IamAction::Ec2DescribeVolumes, found).await?;
        found.retain(|volume| {
            !volume.state().is_some_and(|state| state.as_str().starts_with("delet"))
                && !volume.attachments().iter().any(|it| it.delete_on_termination() == Some(true))
        });
        Ok(found.into_iter().filter_map(|volume| volume.volume_id.zip(volume.size)).collect())
    }
}

pub(super) fn sdk_filters(filters: Filters<'_>) -> Option<Vec<Filter>> {
    let all = filters.iter().map(|(name, value)| Filter::builder().name(*name).values(*value).build());
    (!filters.is_empty()).then(|| all.collect())
}

pub(super) fn tags(tags: &[Tag]) -> Pairs {
    pairs(tags.iter().map(|tag| (tag.key(), tag.value())))
}
