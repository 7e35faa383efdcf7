//! NodeObject autoscalers that run in a cluster, whoever installed them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::client::Request;
use crate::resource::Object;
use crate::{Error, Kube};

/// A Deployment that runs a node autoscaler.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Autoscaler {
    /// The Deployment's namespace.
    pub namespace: String,
    /// The Deployment's name.
    pub name: String,
    /// The Deployment's labels.
    pub labels: BTreeMap<String, String>,
    /// What its image is.
    pub kind: AutoscalerKind,
}

/// Which autoscaler it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum AutoscalerKind {
    /// Kubernetes' Cluster Autoscaler, which resizes groups.
    ClusterAutoscaler,
    /// Karpenter, which launches instances of its own.
    Karpenter,
}

impl AutoscalerKind {
    /// Goes by the end of the repository's name, which mirrors keep.
    fn of_image(image: &str) -> Option<Self> {
        let (parent, last) = image.rsplit_once('/').unwrap_or(("", image));
        let name = last.split([':', '@']).next()?;
        let name = name.strip_suffix("-amd64").or(name.strip_suffix("-arm64")).unwrap_or(name);
        if name.ends_with("cluster-autoscaler") {
            Some(Self::ClusterAutoscaler)
        } else {
            let is_karpenter = matches!(name, "karpenter" | "karpenter-controller")
                || (name == "controller" && parent.ends_with("karpenter"));
            is_karpenter.then_some(Self::Karpenter)
        }
    }
}

#[derive(Default, Deserialize)]
struct DeploymentSpec {
    replicas: Option<i32>,
    template: Template,
}

#[derive(Default, Deserialize)]
struct Template {
    spec: Containers,
}

#[derive(Default, Deserialize)]
struct Containers {
    containers: Vec<Container>,
}

#[derive(Deserialize)]
struct Container {
    #[serde(default)]
    image: String,
}

impl Kube {
    /// The autoscalers, known by their image. One that is scaled to zero does not count.
    pub async fn autoscalers(&self) -> Result<Vec<Autoscaler>, Error> {
        let deployments =
            self.list::<Object<DeploymentSpec>>(Request::get("/apis/apps/v1/deployments")).await?;
        let running = deployments.items.into_iter().filter(|deployment| deployment.spec.replicas != Some(0));
        Ok(running
            .filter_map(|Object { metadata, spec, .. }| {
                let kind =
                    spec.template.spec.containers.iter().find_map(|c| AutoscalerKind::of_image(&c.image))?;
                Some(Autoscaler {
                    namespace: metadata.namespace,
                    name: metadata.name,
                    labels: metadata.labels,
                    kind,
                })
            })
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use super::AutoscalerKind::{self, ClusterAutoscaler, Karpenter};

    #[test]
    fn images_are_known_through_mirrors_tags_and_digests() {
        for (image, kind) in [
            ("registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.5", Some(ClusterAutoscaler)),
            ("mirror.example:5000/cluster-autoscaler-arm64@sha256:00", Some(ClusterAutoscaler)),
            ("public.ecr.aws/karpenter/controller:1.9.0@sha256:00", Some(Karpenter)),
            ("mirror.example/karpenter-controller", Some(Karpenter)),
            ("registry.k8s.io/cpa/cluster-proportional-autoscaler:v1.9.0", None),
            ("registry.k8s.io/autoscaling/vpa-recommender:1.4.0", None),
            ("registry.k8s.io/ingress-nginx/controller:v1.13.0", None),
        ] {
            assert_eq!(AutoscalerKind::of_image(image), kind, "{image}");
        }
    }
}
