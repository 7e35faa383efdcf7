//! This owner's Kubernetes objects and role mappings, and the cluster's nodes.

use eksmith_core::facts::{KubeFacts, Live, ObjectId};
use eksmith_core::model::{Cluster, Version};
use eksmith_core::preflight::Node;
use eksmith_core::stack::Kind;
use eksmith_core::{names, synth};
use eksmith_kube::Kube;
use futures::try_join;

use crate::{Aws, Result};

/// Nothing if no plan could have a use for it, or if the API is out of reach or closed to the caller.
pub(super) async fn facts(aws: &Aws, cluster: &Cluster, live: &Live) -> Result<Option<KubeFacts>> {
    let target = &cluster.target;
    let Some(live_cluster) = live.cluster_of(target).filter(|it| !it.endpoint.is_empty()) else {
        return Ok(None);
    };
    let by_config_map = !live_cluster.access_entries;
    let may_have_objects = [Kind::Drainer, Kind::Autoscaler, Kind::ServiceAccount];
    let needed = by_config_map
        || live.stacks.values().any(|stack| may_have_objects.contains(&stack.part.kind))
        || !synth::kube_objects(cluster, live_cluster.version).is_empty();
    if !needed {
        return Ok(None);
    }

    let kube = aws.kube(target, live_cluster)?;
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

pub(crate) async fn nodes(kube: Result<Kube>) -> Result<Vec<Node>> {
    let nodes = kube?.nodes().await?.into_iter().map(|node| Node {
        version: Version::of_release(&node.kubelet_version),
        pod_capacity: node.pod_capacity,
        name: node.name,
        instance_id: node.instance_id,
        ready: node.ready,
    });
    Ok(nodes.collect())
}
