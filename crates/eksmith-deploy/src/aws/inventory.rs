//! What EKS offers, and what a cluster holds, whoever made it.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_eks::types::{Category, InsightsFilter, VersionStatus};
use eksmith_core::facts::AddonVersions;
use eksmith_core::facts::{AddonConfiguration, Insight};
use eksmith_core::model::{Pairs, Version};
use eksmith_core::report::AddonStatus;
use futures::future::try_join_all;

use super::{Aws, IamAction};
use crate::Result;
use crate::error::OrAbsent;

impl Aws {
    /// The versions that EKS offers, each with whether it is in extended support.
    pub(crate) async fn cluster_versions(&self) -> Result<BTreeMap<Version, bool>> {
        let pages = self.eks().describe_cluster_versions().into_paginator();
        let all =
            self.call(IamAction::EksDescribeClusterVersions, pages.items().send().try_collect()).await?;
        let offered = all.iter().filter(|info| info.version_status != Some(VersionStatus::Unsupported));
        let versions = offered.filter_map(|info| {
            Some((
                info.cluster_version()?.parse().ok()?,
                info.version_status == Some(VersionStatus::ExtendedSupport),
            ))
        });
        Ok(versions.collect())
    }

    /// Empty for an add-on that EKS does not have for this version.
    pub(crate) async fn addon_versions(&self, name: &str, version: Version) -> Result<AddonVersions> {
        let version = version.to_string();
        let request = self.eks().describe_addon_versions().addon_name(name).kubernetes_version(&version);
        let reply = self
            .call(IamAction::EksDescribeAddonVersions, request.into_paginator().items().send().try_collect());
        let addons = reply.await.or_absent()?.unwrap_or_default();
        let releases = addons.iter().flat_map(|addon| addon.addon_versions()).filter_map(|release| {
            let fit = release.compatibilities().iter().find(|it| it.cluster_version() == Some(&version))?;
            Some((release.addon_version.clone()?, fit.default_version))
        });
        Ok(AddonVersions::of(releases))
    }

    pub(crate) async fn addon_configuration(
        &self,
        (name, version): (String, String),
    ) -> Result<Option<AddonConfiguration>> {
        let request =
            self.eks().describe_addon_configuration().addon_name(name).addon_version(version).send();
        let reply = self.call(IamAction::EksDescribeAddonConfiguration, request).await.or_absent()?;
        Ok(reply.map(|reply| AddonConfiguration {
            schema: reply.configuration_schema.unwrap_or_default(),
            identities: (reply.pod_identity_configuration.into_iter().flatten())
                .filter_map(|it| {
                    Some((it.service_account?, it.recommended_managed_policies.unwrap_or_default()))
                })
                .collect(),
        }))
    }

    pub(crate) async fn addon(&self, cluster: &str, name: &str) -> Result<Option<AddonStatus>> {
        let request = self.eks().describe_addon().cluster_name(cluster).addon_name(name).send();
        let reply = self.call(IamAction::EksDescribeAddon, request).await.or_absent()?;
        Ok(reply.and_then(|reply| reply.addon).map(|addon| {
            let issues = addon.health().into_iter().flat_map(|health| health.issues()).map(|issue| {
                format!(
                    "{}: {}",
                    issue.code().map_or("", |code| code.as_str()),
                    issue.message().unwrap_or("")
                )
            });
            AddonStatus {
                issues: issues.collect(),
                status: addon.status().map_or("", |status| status.as_str()).to_owned(),
                version: addon.addon_version.unwrap_or_default(),
                configuration: addon.configuration_values.unwrap_or_default(),
            }
        }))
    }

    pub(crate) async fn addon_names(&self, cluster: &str) -> Result<BTreeSet<String>> {
        let pages = self.eks().list_addons().cluster_name(cluster).into_paginator();
        Ok(self
            .call(IamAction::EksListAddons, pages.items().send().try_collect())
            .await?
            .into_iter()
            .collect())
    }

    /// The principals that have an access entry.
    pub(crate) async fn access_entries(&self, cluster: &str) -> Result<BTreeSet<String>> {
        let pages = self.eks().list_access_entries().cluster_name(cluster).into_paginator();
        Ok(self
            .call(IamAction::EksListAccessEntries, pages.items().send().try_collect())
            .await?
            .into_iter()
            .collect())
    }

    pub(crate) async fn access_entry_type(&self, cluster: &str, principal: String) -> Result<Option<String>> {
        let request =
            self.eks().describe_access_entry().cluster_name(cluster).principal_arn(principal).send();
        let reply = self.call(IamAction::EksDescribeAccessEntry, request).await.or_absent()?;
        Ok(reply.and_then(|reply| reply.access_entry?.r#type))
    }

    /// The service accounts that have an association, as `namespace/name`.
    pub(crate) async fn pod_identities(&self, cluster: &str) -> Result<BTreeSet<String>> {
        let pages = self.eks().list_pod_identity_associations().cluster_name(cluster).into_paginator();
        let all =
            self.call(IamAction::EksListPodIdentityAssociations, pages.items().send().try_collect()).await?;
        Ok(all
            .iter()
            .filter_map(|it| Some(format!("{}/{}", it.namespace()?, it.service_account()?)))
            .collect())
    }

    pub(crate) async fn upgrade_insights(&self, cluster: &str) -> Result<Vec<Insight>> {
        let filter = InsightsFilter::builder().categories(Category::UpgradeReadiness).build();
        let pages = self.eks().list_insights().cluster_name(cluster).filter(filter).into_paginator();
        let all = self.call(IamAction::EksListInsights, pages.items().send().try_collect()).await?;
        let insights = all.iter().filter_map(|insight| {
            let status = insight.insight_status()?;
            Some(Insight {
                name: insight.name().unwrap_or_default().to_owned(),
                version: insight.kubernetes_version().and_then(Version::of_release),
                status: status.status()?.as_str().to_owned(),
                reason: status.reason().or(insight.description()).unwrap_or_default().to_owned(),
            })
        });
        Ok(insights.collect())
    }

    pub(crate) async fn managed_group_names(&self, cluster: &str) -> Result<BTreeSet<String>> {
        let pages = self.eks().list_nodegroups().cluster_name(cluster).into_paginator();
        Ok(self
            .call(IamAction::EksListNodegroups, pages.items().send().try_collect())
            .await?
            .into_iter()
            .collect())
    }

    /// The tags of each Fargate profile, by its name.
    pub(crate) async fn fargate_profiles(&self, cluster: &str) -> Result<BTreeMap<String, Pairs>> {
        let pages = self.eks().list_fargate_profiles().cluster_name(cluster).into_paginator();
        let names = self.call(IamAction::EksListFargateProfiles, pages.items().send().try_collect()).await?;
        let describe = async |name: String| {
            let request =
                self.eks().describe_fargate_profile().cluster_name(cluster).fargate_profile_name(&name);
            let reply = self.call(IamAction::EksDescribeFargateProfile, request.send()).await.or_absent()?;
            let profile = reply.and_then(|reply| reply.fargate_profile);
            Result::<_>::Ok(profile.map(|profile| (name, profile.tags.into_iter().flatten().collect())))
        };
        Ok(try_join_all(names.into_iter().map(describe)).await?.into_iter().flatten().collect())
    }

    /// Absent if the log group does not exist. Its retention in days is absent if it never expires.
    pub(crate) async fn log_retention(&self, name: &str) -> Result<Option<Option<u32>>> {
        // Groups come in order of name, so the one that is the prefix itself is on the first page.
        // CloudWatch Logs API Reference, "DescribeLogGroups".
        let request = self.logs().describe_log_groups().log_group_name_prefix(name).send();
        let reply = self.call(IamAction::LogsDescribeLogGroups, request).await?;
        let group = reply.log_groups().iter().find(|group| group.log_group_name() == Some(name));
        Ok(group.map(|group| group.retention_in_days.map(i32::unsigned_abs)))
    }
}
