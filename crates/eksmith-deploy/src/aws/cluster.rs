//! The EKS control plane.

use aws_sdk_eks::types::{AuthenticationMode, Cluster};
use eksmith_core::facts::{EndpointAccess, LiveCluster};
use eksmith_core::model::{Target, Version};
use eksmith_kube::{Endpoint, Kube};

use super::{Aws, IamAction};
use crate::error::OrAbsent;
use crate::{Error, Result};

impl Aws {
    /// The cluster of this name, if there is one.
    pub async fn describe_cluster(&self, name: &str) -> Result<Option<LiveCluster>> {
        let request = self.eks().describe_cluster().name(name).send();
        let reply = self.call(IamAction::EksDescribeCluster, request).await.or_absent()?;
        reply.and_then(|reply| reply.cluster).map(live_cluster).transpose()
    }

    /// A client for the cluster's Kubernetes API, whose tokens are signed with these credentials.
    pub fn kube(&self, target: &Target, cluster: &LiveCluster) -> Result<Kube> {
        if cluster.endpoint.is_empty() {
            let (name, status) = (&target.name, &cluster.status);
            return Err(Error::NoKubernetes(format!("cluster {name} is {status} and has no Kubernetes API")));
        }
        let endpoint = Endpoint {
            cluster: target.name.clone(),
            region: target.region.0.clone(),
            url: cluster.endpoint.clone(),
            certificate_authority: cluster.certificate_authority.clone(),
        };
        Ok(Kube::connect(endpoint, self.0.credentials.shared())?)
    }
}

fn live_cluster(cluster: Cluster) -> Result<LiveCluster> {
    let text = |value: Option<&str>| value.unwrap_or_default().to_owned();
    let version = cluster.version().unwrap_or_default();
    let version = Version::of_release(version)
        .ok_or_else(|| Error::Failed(format!("EKS reports an unknown kind of version, `{version}`")))?;
    let vpc = cluster.resources_vpc_config();
    let network = cluster.kubernetes_network_config();
    let service_cidr =
        network.and_then(|network| network.service_ipv6_cidr().or(network.service_ipv4_cidr()));
    let log_setups = cluster.logging().map(|logging| logging.cluster_logging()).unwrap_or_default();
    let logs =
        log_setups.iter().filter(|setup| setup.enabled() == Some(true)).flat_map(|setup| setup.types());
    let mode = cluster.access_config().and_then(|access| access.authentication_mode());
    Ok(LiveCluster {
        arn: text(cluster.arn()),
        status: text(cluster.status().map(|status| status.as_str())),
        version,
        endpoint: text(cluster.endpoint()),
        certificate_authority: text(cluster.certificate_authority().and_then(|authority| authority.data())),
        service_cidr: service_cidr.and_then(|range| range.parse().ok()),
        security_group_id: text(vpc.and_then(|vpc| vpc.cluster_security_group_id())),
        vpc_id: text(vpc.and_then(|vpc| vpc.vpc_id())),
        subnet_ids: vpc.map(|vpc| vpc.subnet_ids().to_vec()).unwrap_or_default(),
        oidc_issuer: text(cluster.identity().and_then(|identity| identity.oidc()?.issuer())),
        access_entries: mode.is_some_and(|mode| *mode != AuthenticationMode::ConfigMap),
        endpoint_access: EndpointAccess {
            public: vpc.is_some_and(|vpc| vpc.endpoint_public_access()),
            private: vpc.is_some_and(|vpc| vpc.endpoint_private_access()),
            public_cidrs: vpc.iter().flat_map(|vpc| vpc.public_access_cidrs()).cloned().collect(),
        },
        logs: logs.map(|kind| kind.as_str().to_owned()).collect(),
        deletion_protection: cluster.deletion_protection().unwrap_or_default(),
    })
}
