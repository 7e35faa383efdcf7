//! What is provably a cluster's, though no stack holds it. Nothing else is ever swept.

use eksmith_core::cfn::names;
use eksmith_core::cfn::{Kind, output};
use eksmith_core::model::{Pairs, Target};

use super::Task;
use crate::{Error, Result};

/// Tags whose value is the name of the cluster that made the thing.
const NAMING_TAGS: [&str; 5] = [
    "aws:eks:cluster-name",
    "cluster.k8s.amazonaws.com/name",
    "eks:eks-cluster-name",
    "elbv2.k8s.aws/cluster",
    "karpenter.k8s.aws/cluster",
];

/// Whether the tags say that the cluster made the thing. A stack's resources are their stack's to delete.
pub fn made_by_cluster(target: &Target, tags: &Pairs) -> bool {
    let named = NAMING_TAGS.iter().any(|key| tags.get(*key) == Some(&target.name));
    let owned = tags.get(&names::cluster_tag(target)).is_some_and(|value| value == "owned");
    (named || owned) && !tags.contains_key("aws:cloudformation:stack-id")
}

/// Whether one of this spec's stacks holds the thing.
pub fn made_by_spec(target: &Target, tags: &Pairs) -> bool {
    tags.get(names::OWNER_TAG) == Some(&names::owner(target))
}

impl Task<'_> {
    /// The VPC that sweeps keep to. It is unknown only once both the cluster and its own network are gone.
    pub(super) async fn vpc(self) -> Result<Option<String>> {
        let look = || async {
            if let Some(cluster) = self.run.cluster().await?.filter(|cluster| !cluster.vpc_id.is_empty()) {
                return Ok(Some(cluster.vpc_id));
            }
            let network = self.aws.view_stack(&names::stack(self.target, &Kind::Network.into(), 1)).await?;
            Ok(network.and_then(|mut stack| stack.outputs.remove(output::VPC_ID)))
        };
        self.run.vpc.get_or_try_init(look).await.cloned()
    }

    /// The same at the start of a sweep, which is never done on someone else's cluster.
    pub(super) async fn vpc_to_sweep(self) -> Result<Option<String>> {
        if self.target.attach.is_some() {
            return Err(Error::PlanDamaged { reason: "an attached cluster is never swept".into() });
        }
        self.vpc().await
    }
}

/// EC2 filters, narrowed to the VPC if it is known.
pub fn within<'a>(vpc: Option<&'a str>, filters: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
    filters.iter().copied().chain(vpc.map(|id| ("vpc-id", id))).collect()
}

#[cfg(test)]
mod tests {
    use eksmith_core::model::Region;

    use super::*;

    #[test]
    fn only_an_exact_mark_of_this_cluster_is_proof() {
        let target = Target { name: "shop".into(), region: Region("eu-west-1".into()), attach: None };
        let proves = |tags: &[(&str, &str)]| {
            made_by_cluster(
                &target,
                &tags.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect(),
            )
        };
        assert!(proves(&[("kubernetes.io/cluster/shop", "owned")]));
        assert!(proves(&[("elbv2.k8s.aws/cluster", "shop")]));
        assert!(!proves(&[("kubernetes.io/cluster/shop", "shared")]));
        assert!(!proves(&[("kubernetes.io/cluster/shop-2", "owned"), ("elbv2.k8s.aws/cluster", "shop-2")]));
        assert!(!proves(&[("kubernetes.io/cluster/shop", "owned"), ("aws:cloudformation:stack-id", "arn")]));
    }
}
