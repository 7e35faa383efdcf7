//! The survey's questions to the Kubernetes API.

use eksmith_core::cfn::names;
use eksmith_core::facts::workloads::Workloads;
use eksmith_core::facts::{Budget, KubeFacts, LiveCluster, LiveNode, ObjectId, Reach, RunningAutoscaler};
use eksmith_core::model::{Target, Version};
use eksmith_kube::{AutoscalerKind, Collection, Kube};
use futures::try_join;
use serde::de::IgnoredAny;

use crate::{Error, Result};

/// This owner's objects and role mappings. Nothing if the API is out of reach or closed to the caller.
pub(super) async fn owned(
    kube: Result<Kube>,
    target: &Target,
    live: Option<&LiveCluster>,
) -> Result<Option<KubeFacts>> {
    let kube = match kube {
        Err(Error::NoKubernetes(_)) => return Ok(None),
        kube => kube?,
    };
    let by_config_map = live.is_some_and(|live| !live.access_entries);
    let selector = format!("{}={}", names::OWNER_LABEL, names::owner_id(target));
    let mappings = async { if by_config_map { kube.mapped_roles().await } else { Ok(Vec::new()) } };
    let (objects, mappings) = match try_join!(kube.list_labelled(&selector), mappings) {
        Err(error) if error.is_unreachable() || error.is_denied() => return Ok(None),
        answers => answers?,
    };
    let objects = objects.into_iter().map(|mut object| {
        let digest = object.annotations.remove(names::DIGEST_ANNOTATION).unwrap_or_default();
        let (api_version, kind, namespace, name) =
            (object.api_version, object.kind, object.namespace, object.name);
        (ObjectId { api_version, kind, namespace, name }, digest)
    });
    let mapped_roles = mappings.into_iter().map(|mapping| mapping.role_arn).collect();
    Ok(Some(KubeFacts { objects: objects.collect(), mapped_roles }))
}

pub(super) async fn nodes(kube: Result<Kube>) -> Result<Vec<LiveNode>> {
    let nodes = kube?.nodes().await?.into_iter().map(|node| LiveNode {
        version: Version::of_release(&node.kubelet_version),
        pod_capacity: node.pod_capacity,
        name: node.name,
        instance_id: node.instance_id,
        ready: node.ready,
        cordoned: node.cordoned,
    });
    Ok(nodes.collect())
}

pub(super) async fn probe(kube: Result<Kube>) -> Result<Reach> {
    match kube?.probe().await {
        Ok(()) => Ok(Reach::Open),
        Err(error) if error.is_unreachable() => Ok(Reach::Unreachable(error.to_string())),
        Err(error) if error.is_denied() => Ok(Reach::Denied(error.to_string())),
        Err(error) => Err(error.into()),
    }
}

pub(super) async fn workloads(kube: Result<Kube>) -> Result<Workloads> {
    let kube = kube?;
    let (nodes, pods, daemon_sets, volumes, budgets, namespaces, node_pools) = try_join!(
        kube.all(Collection::Nodes),
        kube.all(Collection::Pods),
        kube.all(Collection::DaemonSets),
        kube.all(Collection::Volumes),
        kube.all(Collection::Budgets),
        kube.all(Collection::Namespaces),
        kube.all::<IgnoredAny>(Collection::NodePools),
    )?;
    Ok(Workloads {
        nodes,
        pods,
        daemon_sets,
        volumes,
        budgets,
        namespaces,
        has_node_pools: !node_pools.is_empty(),
    })
}

pub(super) async fn budgets(kube: Result<Kube>) -> Result<Vec<Budget>> {
    let budgets = kube?.blocking_budgets().await?.into_iter();
    Ok(budgets
        .map(|it| Budget { name: format!("{}/{}", it.namespace, it.name), instance_ids: it.instance_ids })
        .collect())
}

pub(super) async fn autoscalers(kube: Result<Kube>) -> Result<Vec<RunningAutoscaler>> {
    let autoscalers = kube?.autoscalers().await?.into_iter().map(|it| RunningAutoscaler {
        name: format!("{}/{}", it.namespace, it.name),
        is_karpenter: it.kind == AutoscalerKind::Karpenter,
        labels: it.labels,
    });
    Ok(autoscalers.collect())
}
