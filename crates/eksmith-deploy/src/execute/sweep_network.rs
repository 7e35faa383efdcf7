//! Removing the interfaces and security groups that keep a network from being deleted.

use std::collections::BTreeSet;

use eksmith_core::cfn::names;
use eksmith_core::cfn::{Kind, Part};
use eksmith_core::model::{Pairs, Target};
use futures::future::try_join_all;
use futures::try_join;

use super::Task;
use super::ownership::{made_by_cluster, made_by_spec, within};
use crate::aws::write::{Interface, SecurityGroup};
use crate::{Error, Result};

const DETACHED: (&str, &str) = ("status", "available");

/// The EC2 filter for the interfaces that hold a security group, subnet or VPC.
pub fn filter_for(id: &str) -> Option<(&'static str, &str)> {
    match id.split_once('-')?.0 {
        "sg" => Some(("group-id", id)),
        "subnet" => Some(("subnet-id", id)),
        "vpc" => Some(("vpc-id", id)),
        _ => None,
    }
}

impl Task<'_> {
    pub(super) async fn sweep_network(self, security_groups: bool) -> Result<()> {
        let vpc = self.vpc_to_sweep().await?;
        let (vpc, target) = (vpc.as_deref(), self.target);
        if !security_groups {
            return self.sweep_interfaces(vpc, &[]).await.map(drop);
        }
        // EKS deletes the cluster's own group with it, unless an interface still holds that.
        let of_eks = self.run.cluster().await?.map(|cluster| cluster.security_group_id);
        self.until_none_left(|| async {
            let all = self.sweep_interfaces(vpc, &[]).await?;
            let is_to_go = |it: &&SecurityGroup| {
                (made_by_cluster(target, &it.tags) || left_by_group(target, &it.tags))
                    && Some(&it.id) != of_eks.as_ref()
                    && it.name != "default"
            };
            let passes = all.iter().filter(is_to_go).map(|group| self.delete_security_group(group, &all));
            Ok(try_join_all(passes.collect::<Vec<_>>()).await?.into_iter().flatten().collect())
        })
        .await
    }

    /// Deletes the cluster's detached interfaces that hold these security groups, subnets or VPCs.
    pub(super) async fn sweep_interfaces_holding(self, ids: &[String]) -> Result<()> {
        let vpc = self.vpc().await?;
        for filter in ids.iter().filter_map(|id| filter_for(id)) {
            self.sweep_interfaces(vpc.as_deref().filter(|_| filter.0 != "vpc-id"), &[filter]).await?;
        }
        Ok(())
    }

    /// Fails if someone else still has something in our VPC. CloudFormation would first take its routes and
    /// gateways away, and then try for many minutes to delete the rest.
    pub(super) async fn require_vacant(self, vpc: &str) -> Result<()> {
        let inside = [("vpc-id", vpc)];
        let groups = self.sweep_interfaces(Some(vpc), &[]).await?;
        let interfaces = self.aws.interfaces_where(&inside).await?;
        let target = self.target;
        let foreign_group = |it: &SecurityGroup| {
            it.name != "default" && !made_by_cluster(target, &it.tags) && !made_by_spec(target, &it.tags)
        };
        let foreign_interface =
            |it: &Interface| !it.of_service && !made_inside(target, it) && !made_by_spec(target, &it.tags);
        if !groups.iter().any(foreign_group) && !interfaces.iter().any(foreign_interface) {
            return Ok(());
        }
        let blockers = self.blockers(&[vpc.to_owned()]).await?;
        Err(Error::NetworkInUse { blockers })
    }

    /// A line for each of these security groups, subnets or VPCs that names what still holds it.
    pub(super) async fn blockers(self, ids: &[String]) -> Result<Vec<String>> {
        let vpc = self.vpc().await?;
        let groups = self.aws.security_groups_where(&within(vpc.as_deref(), &[])).await?;
        let mut lines = Vec::new();
        for filter @ (kind, id) in ids.iter().filter_map(|id| filter_for(id)) {
            let holds =
                |group: &&SecurityGroup| group.admits(id) || (kind == "vpc-id" && group.name != "default");
            let holders = groups.iter().filter(holds).map(|group| format!("{} ({})", group.id, group.name));
            let holders = [self.interfaces_named(filter).await?, holders.collect()].concat();
            if !holders.is_empty() {
                lines.push(format!(
                    "{id} is held by {}. Remove that and repeat the command.",
                    holders.join(", ")
                ));
            }
        }
        Ok(lines)
    }

    async fn interfaces_named(self, filter: (&str, &str)) -> Result<Vec<String>> {
        let name = |it: Interface| {
            if it.description.is_empty() { it.id } else { format!("{} ({})", it.id, it.description) }
        };
        Ok(self.aws.interfaces_where(&[filter]).await?.into_iter().map(name).collect())
    }

    /// Returns the VPC's security groups, which it has had to read.
    async fn sweep_interfaces(
        self,
        vpc: Option<&str>,
        filters: &[(&str, &str)],
    ) -> Result<Vec<SecurityGroup>> {
        let (detached, anywhere) = (within(vpc, &[filters, &[DETACHED]].concat()), within(vpc, &[]));
        let (mut interfaces, groups) =
            try_join!(self.aws.interfaces_where(&detached), self.aws.security_groups_where(&anywhere))?;
        let ours = groups
            .iter()
            .filter(|it| made_by_cluster(self.target, &it.tags) || made_by_spec(self.target, &it.tags));
        let ours: BTreeSet<&str> = ours.map(|group| group.id.as_str()).collect();
        interfaces.retain(|interface| is_leaked(self.target, interface, &ours));
        try_join_all(interfaces.iter().map(|interface| self.aws.delete_interface(&interface.id))).await?;
        if !interfaces.is_empty() {
            self.progress(format!(
                "deleted {}",
                Vec::from_iter(interfaces.into_iter().map(|it| it.id)).join(", ")
            ));
        }
        Ok(groups)
    }

    /// Says what holds the group if it cannot go yet, as it cannot for a while after its load balancer has.
    async fn delete_security_group(
        self,
        group: &SecurityGroup,
        all: &[SecurityGroup],
    ) -> Result<Option<String>> {
        let id = &group.id;
        for other in all.iter().filter(|other| other.admits(id)) {
            // Load balancer controllers write such rules into the group that has the cluster's tag.
            let ours = other.tags.contains_key(&names::cluster_tag(self.target))
                || made_by_cluster(self.target, &other.tags)
                || made_by_spec(self.target, &other.tags);
            if !ours {
                return Err(Error::Failed(format!(
                    "{id} is named in a rule of {} ({}), which is not the cluster's\nRemove that rule and repeat \
                     the command.",
                    other.id, other.name
                )));
            }
            self.aws.stop_admitting(other, id).await?;
        }
        // An interface or a rule that names the group gives this code. EC2 API Reference, "DeleteSecurityGroup".
        match self.aws.delete_security_group(id).await {
            Err(error) if error.code() == Some("DependencyViolation") => {
                let holders = self.interfaces_named(("group-id", id)).await?;
                Ok(Some(if holders.is_empty() {
                    id.clone()
                } else {
                    format!("{id}, held by {}", holders.join(", "))
                }))
            }
            other => other.map(|()| None),
        }
    }
}

/// Whether a node group's stack made the thing. An update lets go of what it cannot delete, such as a security
/// group that an old node still holds.
fn left_by_group(target: &Target, tags: &Pairs) -> bool {
    let part = tags.get(names::PART_TAG).and_then(|part| part.parse::<Part>().ok());
    made_by_spec(target, tags) && part.is_some_and(|part| part.kind == Kind::Group)
}

/// Whether the cluster made the interface and no longer uses it. `ours` are its security groups.
fn is_leaked(target: &Target, interface: &Interface, ours: &BTreeSet<&str>) -> bool {
    let description = &interface.description;
    // A group alone is not proof enough: people put interfaces of their own in the cluster's.
    let by_kubernetes = description.starts_with("aws-K8S-") || description.starts_with("aws-k8s-");
    let in_our_group = interface.security_groups.iter().any(|group| ours.contains(group.as_str()));
    interface.detached && (made_inside(target, interface) || (by_kubernetes && in_our_group))
}

/// Whether the interface says of itself that it is the cluster's.
fn made_inside(target: &Target, interface: &Interface) -> bool {
    made_by_cluster(target, &interface.tags) || interface.description == format!("Amazon EKS {}", target.name)
}
