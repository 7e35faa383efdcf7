//! Whether nodes can reach the Kubernetes API and AWS. One that cannot fails after 20 minutes, with no cause.

use ipnet::IpNet;

use super::check_spec::private_block;
use crate::finding::KeyPath;
use crate::finding::offline::{API_CLOSED_TO_NODES, INCOMPATIBLE, INVALID_RANGE, MAY_NOT_REACH, NO_WAY_OUT};
use crate::model::{
    Autoscaler, Cluster, Drainer, Endpoint, IpFamily, NODE_ENDPOINTS, Nat, NewVpc, Subnets, Vpc,
};
use crate::parts::checking::spec::SpecChecks;
use crate::suggest::listed;

/// Whether the spec starts machines that no node group describes. They go in the private subnets.
fn has_other_nodes(cluster: &Cluster) -> bool {
    cluster.auto_mode.is_some()
        || cluster.autoscaler == Autoscaler::Karpenter
        || !cluster.fargate_profiles.is_empty()
}

impl SpecChecks<'_> {
    pub fn reach(&mut self) {
        let cluster = self.cluster;
        let Some(plane) = &cluster.control_plane else { return };
        let in_private = has_other_nodes(cluster)
            || cluster.node_groups.values().any(|group| group.subnets == Subnets::Private);
        let cut_off = match &cluster.network.vpc {
            Vpc::New(vpc) if vpc.nat == Nat::None && in_private => Some(vpc),
            _ => None,
        };
        self.public_ranges(&plane.endpoint);
        self.way_to_api(&plane.endpoint, cut_off.is_some());
        if let Some(vpc) = cut_off {
            self.way_to_aws(vpc);
        }
    }

    fn public_ranges(&mut self, endpoint: &Endpoint) {
        let path = KeyPath::of("controlPlane.endpoint.publicCidrs");
        // AWS General Reference, the EKS quotas.
        self.at_most(endpoint.public_cidrs.len(), 40, path.clone(), "public ranges");
        // It is assumed that an empty list gets the default, which is `0.0.0.0/0`.
        if endpoint.public && endpoint.public_cidrs.is_empty() {
            let help = "List who may connect, or set `public: false`.";
            self.advise(
                INVALID_RANGE,
                path.clone(),
                "EKS takes an empty list of ranges to mean everyone",
                help,
            );
        }
        // No reserved addresses: EKS User Guide, "Control network access to cluster API server endpoint". No
        // IPv6 on an IPv4 cluster: EKS API Reference, "VpcConfigRequest".
        for range in &endpoint.public_cidrs {
            let path = path.name(range);
            self.whole_range(*range, path.clone());
            match range {
                IpNet::V4(range) if private_block(*range).is_some() => {
                    let message =
                        format!("{range} is private, and the public endpoint sees only public addresses");
                    self.advise(
                        INVALID_RANGE,
                        path,
                        message,
                        "Remove it: private networks come in by the private endpoint.",
                    );
                }
                IpNet::V6(range) if self.cluster.network.ip_family == IpFamily::Ipv4 => {
                    self.report(
                        INCOMPATIBLE,
                        path,
                        format!("{range} is IPv6, and the endpoint of an IPv4 cluster has no such address"),
                    );
                }
                _ => {}
            }
        }
    }

    /// With private access off, nodes come in by the public endpoint, and must be among its ranges. EKS API
    /// Reference, "VpcConfigRequest".
    fn way_to_api(&mut self, endpoint: &Endpoint, cut_off: bool) {
        if endpoint.private {
            return;
        }
        let path = KeyPath::of("controlPlane.endpoint.private");
        let has_nodes = has_other_nodes(self.cluster) || !self.cluster.node_groups.is_empty();
        let restricted = has_nodes && !endpoint.public_cidrs.contains(&IpNet::default());
        let message =
            "private access is off and `publicCidrs` is restricted, so nodes come from an address that";
        if !endpoint.public {
            self.report(
                API_CLOSED_TO_NODES,
                path,
                "both public and private access are off, so nothing could reach the API",
            );
        } else if cut_off {
            self.report(
                API_CLOSED_TO_NODES,
                path,
                "private access is off and there is no NAT gateway, so nodes cannot reach the API",
            );
        } else if restricted && matches!(self.cluster.network.vpc, Vpc::New(_)) {
            self.report(API_CLOSED_TO_NODES, path, format!("{message} is not listed"));
        } else if restricted {
            let help = "Turn private access on, or make sure that the NAT gateways' addresses are listed.";
            self.advise(MAY_NOT_REACH, path, format!("{message} may not be listed"), help);
        }
    }

    fn way_to_aws(&mut self, vpc: &NewVpc) {
        let cluster = self.cluster;
        let has_instances = cluster.expects_ordinary_nodes() || cluster.auto_mode.is_some();
        let lacking =
            cluster.required_endpoints().into_iter().filter(|service| !vpc.endpoints.contains(*service));
        let (to_join, for_pods): (Vec<_>, Vec<_>) = lacking
            .filter(|service| has_instances || *service != "ec2")
            .partition(|service| NODE_ENDPOINTS.contains(service));
        let path = KeyPath::of("network.nat");
        if !to_join.is_empty() {
            let message = format!(
                "with no NAT gateway, nodes in the private subnets need VPC endpoints for {}",
                listed(to_join)
            );
            self.report(NO_WAY_OUT, path, message);
        } else if !for_pods.is_empty() {
            self.report(
                MAY_NOT_REACH,
                path,
                format!("with no NAT gateway, the spec also needs VPC endpoints for {}", listed(for_pods)),
            );
        }
        if cluster
            .node_groups
            .values()
            .any(|group| group.subnets == Subnets::Public && !group.os.is_windows())
        {
            return;
        }
        let from_internet = [
            ("drainer", cluster.drainer == Drainer::Handler { image: None }, ", or use `drainer: lambda`"),
            (
                "autoscaler",
                matches!(cluster.autoscaler, Autoscaler::ClusterAutoscaler { image: None, .. }),
                "",
            ),
        ];
        for (key, _, other_way) in from_internet.into_iter().filter(|(_, needed, _)| *needed) {
            let message =
                format!("with no NAT gateway, nodes cannot pull the {key}'s image from its public registry");
            let help = format!("Copy the image to ECR and name it in `{key}.image`{other_way}.");
            self.advise(NO_WAY_OUT, KeyPath::of("network.nat"), message, help);
        }
    }
}
