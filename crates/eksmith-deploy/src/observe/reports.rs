//! What `outputs`, `status` and `kubeconfig` read. Each gives the `account` guard's refusal in place of a report.

use eksmith_core::facts::{Facts, LiveCluster, Lookups};
use eksmith_core::finding::Finding;
use eksmith_core::model::Cluster;
use eksmith_core::report::{self, Status};
use futures::future::try_join_all;
use futures::{join, try_join};
use serde_json::Value;

use super::{guarded, kubernetes, lookups};
use crate::{Aws, Error, Lease, Result};

/// An answer, or the refusal of the spec's `account` guard.
pub type Guarded<T> = Result<T, Finding>;

/// The ids and ARNs of what exists, keyed by the names in the spec.
pub async fn outputs(aws: &Aws, cluster: &Cluster) -> Result<Guarded<Value>> {
    let live = match guarded(aws, cluster).await? {
        Ok(live) => live,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let live_cluster = live.cluster_of(&cluster.target).cloned().ok_or_else(|| absent(cluster))?;
    let mut lookups = Lookups::default();
    if cluster.target.attach.is_some() {
        lookups.subnets = lookups::attached_subnets(aws, &live_cluster).await?;
    }
    Ok(Ok(report::outputs(cluster, &live_cluster, &Facts { live, lookups })))
}

/// Health, versions and sizes.
pub async fn status(aws: &Aws, cluster: &Cluster) -> Result<Guarded<Status>> {
    let target = &cluster.target;
    let (live, holder) = join!(guarded(aws, cluster), Lease::holder(aws, target));
    let live = match live? {
        Ok(live) => live,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let control_plane = live.cluster_of(target);
    let names = cluster.addons.keys().filter(|_| control_plane.is_some());
    let addons = try_join_all(names.clone().map(|name| aws.addon(&target.name, name)));
    let nodes = async {
        let Some(control_plane) = control_plane else { return Ok(Ok(Vec::new())) };
        Ok(kubernetes::nodes(aws.kube(target, control_plane)).await.map_err(|error| error.to_string()))
    };
    let (addons, nodes) = try_join!(addons, nodes)?;
    let addons = names.zip(addons).filter_map(|(name, addon)| Some((name.clone(), addon?))).collect();
    Ok(Ok(report::status(cluster, &live, addons, nodes, holder?.map(|holder| holder.to_string()))))
}

/// The control plane, once it has an endpoint. It takes no permission but `eks:DescribeCluster`.
pub async fn control_plane(aws: &Aws, cluster: &Cluster) -> Result<Guarded<LiveCluster>> {
    let name = &cluster.target.name;
    let describe = async {
        match aws.describe_cluster(name).await?.ok_or_else(|| absent(cluster))? {
            live if live.endpoint.is_empty() => Err(Error::Failed(format!(
                "cluster {name} is {} and has no endpoint\nTry again once it is ACTIVE.",
                live.status
            ))),
            live => Ok(live),
        }
    };
    if cluster.account.is_some()
        && let Some(refusal) = cluster.refuse_account(&aws.caller().await?.0)
    {
        return Ok(Err(refusal));
    }
    describe.await.map(Ok)
}

fn absent(cluster: &Cluster) -> Error {
    let (name, region) = (&cluster.target.name, &cluster.target.region);
    Error::Failed(match cluster.target.attach {
        Some(_) => {
            format!("there is no cluster {name} in {region}\nCheck the name, the region and the profile.")
        }
        None => {
            format!("this spec has no cluster {name} in {region}\nCheck the profile, or run `eksmith apply`.")
        }
    })
}
