//! EKS's own update calls. The SDK gives each a client token.

use std::collections::BTreeSet;

use aws_sdk_eks::types::{
    self, LogSetup, LogType, Logging, NodegroupScalingConfig, UpdateLabelsPayload, UpdateStatus,
    UpdateTaintsPayload, VpcConfigRequest,
};
use eksmith_core::facts::{EndpointAccess, LiveGroup};
use eksmith_core::model::{Pairs, Taint};

use super::Bounds;
use crate::aws::IamAction;
use crate::error::OrAbsent;
use crate::{Aws, Result};

/// How an update of a cluster or a managed group stands.
#[derive(PartialEq, Eq)]
pub enum UpdateState {
    Running,
    Done,
    Failed(String),
}

/// Calls that start an update return its id.
impl Aws {
    pub(crate) async fn set_cluster_logs(&self, cluster: &str, logs: &BTreeSet<String>) -> Result<String> {
        let setups = [true, false].into_iter().filter_map(|enabled| {
            let kinds = LogType::values().iter().filter(|kind| logs.contains(**kind) == enabled);
            let kinds: Vec<_> = kinds.map(|kind| LogType::from(*kind)).collect();
            (!kinds.is_empty()).then(|| LogSetup::builder().enabled(enabled).set_types(Some(kinds)).build())
        });
        let logging = Logging::builder().set_cluster_logging(Some(setups.collect())).build();
        let request = self.eks().update_cluster_config().name(cluster).logging(logging);
        Ok(id(self.call(IamAction::EksUpdateClusterConfig, request.send()).await?.update))
    }

    pub(crate) async fn set_endpoint_access(&self, cluster: &str, access: &EndpointAccess) -> Result<String> {
        let config = VpcConfigRequest::builder()
            .endpoint_public_access(access.public)
            .endpoint_private_access(access.private)
            .set_public_access_cidrs(access.public.then(|| access.public_cidrs.iter().cloned().collect()));
        let request = self.eks().update_cluster_config().name(cluster).resources_vpc_config(config.build());
        Ok(id(self.call(IamAction::EksUpdateClusterConfig, request.send()).await?.update))
    }

    pub(crate) async fn set_managed_bounds(
        &self,
        cluster: &str,
        group: &str,
        bounds: Bounds,
    ) -> Result<String> {
        let config = NodegroupScalingConfig::builder()
            .min_size(bounds.min as i32)
            .desired_size(bounds.desired as i32)
            .max_size(bounds.max as i32);
        let request = self.eks().update_nodegroup_config().cluster_name(cluster).nodegroup_name(group);
        let request = request.scaling_config(config.build());
        Ok(id(self.call(IamAction::EksUpdateNodegroupConfig, request.send()).await?.update))
    }

    /// Sends only what differs from `live`, since EKS refuses an empty list.
    pub(crate) async fn set_labels_and_taints(
        &self,
        cluster: &str,
        live: &LiveGroup,
        labels: &Pairs,
        taints: &BTreeSet<Taint>,
    ) -> Result<String> {
        let new_labels =
            labels.clone().into_iter().filter(|(key, value)| live.labels.get(key) != Some(value));
        let old_labels = live.labels.keys().filter(|key| !labels.contains_key(*key)).cloned();
        let label_changes = UpdateLabelsPayload::builder()
            .set_add_or_update_labels(unless_empty(new_labels))
            .set_remove_labels(unless_empty(old_labels));
        // A taint is known by its key and effect, so a new value is an update and not a removal.
        let stays = |old: &Taint| taints.iter().any(|new| (&new.key, new.effect) == (&old.key, old.effect));
        let taint_changes = UpdateTaintsPayload::builder()
            .set_add_or_update_taints(unless_empty(taints.difference(&live.taints).map(sdk_taint)))
            .set_remove_taints(unless_empty(live.taints.iter().filter(|old| !stays(old)).map(sdk_taint)));
        let request = self
            .eks()
            .update_nodegroup_config()
            .cluster_name(cluster)
            .nodegroup_name(&live.name)
            .set_labels((live.labels != *labels).then(|| label_changes.build()))
            .set_taints((live.taints != *taints).then(|| taint_changes.build()));
        Ok(id(self.call(IamAction::EksUpdateNodegroupConfig, request.send()).await?.update))
    }

    pub(crate) async fn tag_managed_group(&self, arn: &str, tags: Pairs) -> Result<()> {
        let request = self.eks().tag_resource().resource_arn(arn).set_tags(Some(tags.into_iter().collect()));
        self.call(IamAction::EksTagResource, request.send()).await.map(drop)
    }

    /// The ids of all updates of the control plane, finished or not.
    pub(crate) async fn cluster_updates(&self, cluster: &str) -> Result<Vec<String>> {
        let ids = self.eks().list_updates().name(cluster).into_paginator().items().send().try_collect();
        Ok(self.call(IamAction::EksListUpdates, ids).await.or_absent()?.unwrap_or_default())
    }

    pub(crate) async fn update_state(
        &self,
        cluster: &str,
        group: Option<&str>,
        id: &str,
    ) -> Result<UpdateState> {
        let request = self.eks().describe_update().name(cluster).update_id(id);
        let request = request.set_nodegroup_name(group.map(str::to_owned));
        let update = self.call(IamAction::EksDescribeUpdate, request.send()).await?.update;
        let errors = update.iter().flat_map(|update| update.errors()).filter_map(|it| it.error_message());
        Ok(match update.as_ref().and_then(|update| update.status()) {
            Some(UpdateStatus::Successful) => UpdateState::Done,
            Some(UpdateStatus::Failed) => UpdateState::Failed(errors.collect::<Vec<_>>().join("; ")),
            Some(UpdateStatus::Cancelled) => UpdateState::Failed("it was cancelled".into()),
            _ => UpdateState::Running,
        })
    }
}

fn id(update: Option<types::Update>) -> String {
    update.and_then(|update| update.id).unwrap_or_default()
}

fn unless_empty<T, All: FromIterator<T>>(items: impl Iterator<Item = T>) -> Option<All> {
    let mut items = items.peekable();
    items.peek().is_some().then(|| items.collect())
}

fn sdk_taint(taint: &Taint) -> types::Taint {
    let value = Some(taint.value.clone()).filter(|value| !value.is_empty());
    types::Taint::builder().key(&taint.key).set_value(value).effect(taint.effect.eks().into()).build()
}
