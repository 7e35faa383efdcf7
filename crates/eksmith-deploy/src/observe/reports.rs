//! What `outputs`, `status` and `kubeconfig` read.

use eksmith_core::facts::{Facts, LiveCluster, Survey};

use eksmith_core::model::Cluster;
use eksmith_core::report::{self, Status};
use futures::join;
use serde_json::Value;

use super::share::{InAccount, check_account, live_in_account};
use super::survey::Surveyor;
use crate::{Aws, Error, Lease, Result};

/// The ids and ARNs of what exists, keyed by the names in the spec.
pub async fn outputs(aws: &Aws, cluster: &Cluster) -> Result<InAccount<Value>> {
    let live = match live_in_account(aws, cluster).await? {
        Ok(live) => live,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let live_cluster = live.cluster_of(&cluster.target).cloned().ok_or_else(|| absent(cluster))?;
    let mut facts = Facts { live, survey: Survey::default() };
    let outputs = |facts: &Facts| Ok(report::outputs(cluster, &live_cluster, facts));
    Surveyor::new(aws, &cluster.target).settle(&mut facts, outputs).await
}

/// Health, versions and sizes.
pub async fn status(aws: &Aws, cluster: &Cluster) -> Result<InAccount<Status>> {
    let target = &cluster.target;
    let (live, holder) = join!(live_in_account(aws, cluster), Lease::holder(aws, target));
    let live = match live? {
        Ok(live) => live,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let (mut facts, held_by) =
        (Facts { live, survey: Survey::default() }, holder?.map(|holder| holder.to_string()));
    Surveyor::new(aws, target)
        .settle(&mut facts, |facts| Ok(report::status(cluster, facts, held_by.clone())))
        .await
}

/// The control plane, once it has an endpoint. It takes no permission but `eks:DescribeCluster`.
pub async fn control_plane(aws: &Aws, cluster: &Cluster) -> Result<InAccount<LiveCluster>> {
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
    if let Some(refusal) = check_account(aws, cluster).await? {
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
