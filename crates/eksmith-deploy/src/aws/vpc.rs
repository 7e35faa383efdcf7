//! What a VPC holds: zones, subnets, routes, endpoints and security groups.

use std::collections::BTreeMap;

use aws_sdk_ec2::types::{self, Filter, VpcAttributeName};
use eksmith_core::facts::Zone;
use eksmith_core::facts::{DefaultRoute, RouteTable, Routes, SecurityGroup, SubnetFacts, VpcEndpoint};
use futures::future::{try_join, try_join_all};
use ipnet::IpNet;

use super::{Aws, IamAction, pairs};
use crate::Result;
use crate::error::OrAbsent;

/// The most values that EC2 takes in one call's filters. Its error `FilterLimitExceeded` gives the number.
const FILTER_VALUES: usize = 200;

/// Unlike a list of ids, a filter does not fail the whole call for one that does not exist.
pub(super) fn filter(name: &str, values: &[impl ToString]) -> Filter {
    Filter::builder().name(name).set_values(Some(values.iter().map(ToString::to_string).collect())).build()
}

/// Makes as few calls as `values` need, side by side, and none for none.
pub(super) async fn filtered<T, Call: Future<Output = Result<Vec<T>>>>(
    name: &str,
    values: &[String],
    call: impl Fn(Filter) -> Call,
) -> Result<Vec<T>> {
    let calls = values.chunks(FILTER_VALUES).map(|chunk| call(filter(name, chunk)));
    Ok(try_join_all(calls).await?.into_iter().flatten().collect())
}

impl Aws {
    /// The region's ordinary zones, sorted by id.
    pub(crate) async fn zones(&self) -> Result<Vec<Zone>> {
        let request = self.ec2().describe_availability_zones().send();
        let reply = self.call(IamAction::Ec2DescribeAvailabilityZones, request).await?;
        let ordinary = reply.availability_zones.into_iter().flatten();
        let mut zones: Vec<_> = ordinary
            .filter(|zone| zone.zone_type().is_none_or(|kind| kind == "availability-zone"))
            .filter_map(|zone| Some(Zone { id: zone.zone_id?, name: zone.zone_name? }))
            .collect();
        zones.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(zones)
    }

    pub(crate) async fn subnets(&self, ids: Vec<String>) -> Result<BTreeMap<String, SubnetFacts>> {
        let call = |filter| {
            let pages = self.ec2().describe_subnets().filters(filter).into_paginator();
            self.call(IamAction::Ec2DescribeSubnets, pages.items().send().try_collect())
        };
        let subnets = filtered("subnet-id", &ids, call).await?.into_iter().filter_map(|subnet| {
            let facts = SubnetFacts {
                range: subnet.cidr_block().and_then(|range| range.parse().ok()),
                free_addresses: subnet.available_ip_address_count.unwrap_or_default().unsigned_abs(),
                assigns_public_addresses: subnet.map_public_ip_on_launch == Some(true),
                assigns_ipv6_addresses: subnet.assign_ipv6_address_on_creation == Some(true)
                    && !subnet.ipv6_cidr_block_association_set().is_empty(),
                vpc: subnet.vpc_id?,
                zone: subnet.availability_zone?,
                zone_id: subnet.availability_zone_id.unwrap_or_default(),
            };
            Some((subnet.subnet_id?, facts))
        });
        Ok(subnets.collect())
    }

    pub(crate) async fn vpc_ranges(&self, vpc: String) -> Result<Option<Vec<IpNet>>> {
        let request = self.ec2().describe_vpcs().filters(filter("vpc-id", &[vpc])).send();
        let reply = self.call(IamAction::Ec2DescribeVpcs, request).await?;
        Ok(reply.vpcs().first().map(|vpc| {
            let associated = vpc.cidr_block_association_set().iter().filter(|block| {
                let state = block.cidr_block_state().and_then(|state| state.state());
                state.is_none_or(|state| state.as_str() == "associated")
            });
            let ranges = associated.filter_map(|block| block.cidr_block()).chain(vpc.cidr_block());
            ranges.filter_map(|range| range.parse().ok()).collect()
        }))
    }

    /// Whether the VPC has both DNS resolution and DNS host names.
    pub(crate) async fn vpc_dns(&self, vpc: String) -> Result<bool> {
        let ask = |attribute| {
            let request = self.ec2().describe_vpc_attribute().vpc_id(&vpc).attribute(attribute).send();
            self.call(IamAction::Ec2DescribeVpcAttribute, request)
        };
        let (support, names) =
            try_join(ask(VpcAttributeName::EnableDnsSupport), ask(VpcAttributeName::EnableDnsHostnames))
                .await?;
        let attributes = [support.enable_dns_support, names.enable_dns_hostnames];
        Ok(attributes.iter().flatten().all(|attribute| attribute.value != Some(false)))
    }

    pub(crate) async fn routes(&self, vpc: String) -> Result<Routes> {
        let pages = self.ec2().describe_route_tables().filters(filter("vpc-id", &[vpc])).into_paginator();
        let mut routes = Routes::default();
        for table in self.call(IamAction::Ec2DescribeRouteTables, pages.items().send().try_collect()).await? {
            let id = table.route_table_id().unwrap_or_default().to_owned();
            let facts = RouteTable { id, default_route: default_route(table.routes()) };
            for association in table.associations() {
                if association.main == Some(true) {
                    routes.main = facts.clone();
                }
                routes.by_subnet.extend(association.subnet_id.clone().map(|subnet| (subnet, facts.clone())));
            }
        }
        Ok(routes)
    }

    pub(crate) async fn vpc_endpoints(&self, vpc: String) -> Result<Vec<VpcEndpoint>> {
        let pages = self.ec2().describe_vpc_endpoints().filters(filter("vpc-id", &[vpc])).into_paginator();
        let endpoints =
            self.call(IamAction::Ec2DescribeVpcEndpoints, pages.items().send().try_collect()).await?;
        let region = format!(".{}.", self.region());
        let facts = endpoints.iter().filter_map(|endpoint| {
            let state = endpoint.state().map_or("available", |state| state.as_str()).to_lowercase();
            let is_gateway = endpoint.vpc_endpoint_type() == Some(&types::VpcEndpointType::Gateway);
            let groups = endpoint.groups().iter().filter_map(|group| group.group_id.clone());
            ["available", "pending"].contains(&state.as_str()).then_some(VpcEndpoint {
                service: endpoint.service_name()?.split_once(&region)?.1.to_owned(),
                route_tables: is_gateway.then(|| endpoint.route_table_ids().to_vec()),
                security_groups: groups.collect(),
            })
        });
        Ok(facts.collect())
    }

    pub(crate) async fn security_groups(&self, ids: Vec<String>) -> Result<BTreeMap<String, SecurityGroup>> {
        let call = |filter| {
            let pages = self.ec2().describe_security_groups().filters(filter).into_paginator();
            self.call(IamAction::Ec2DescribeSecurityGroups, pages.items().send().try_collect())
        };
        let groups = filtered("group-id", &ids, call).await?;
        Ok(groups.iter().filter_map(|group| Some((group.group_id.clone()?, security_group(group)))).collect())
    }

    /// The VPC of a target group.
    pub(crate) async fn target_group(&self, arn: String) -> Result<Option<String>> {
        let request = self.elbv2().describe_target_groups().target_group_arns(arn).send();
        let reply = self.call(IamAction::ElbDescribeTargetGroups, request).await.or_absent()?;
        Ok(reply.and_then(|reply| reply.target_groups?.pop()).map(|group| group.vpc_id.unwrap_or_default()))
    }
}

fn default_route(routes: &[types::Route]) -> DefaultRoute {
    // The half of the address space is how a VPN takes the default route without replacing it.
    let is_default = |route: &&types::Route| {
        matches!(route.destination_cidr_block(), Some("0.0.0.0/0" | "0.0.0.0/1"))
            && route.state() != Some(&types::RouteState::Blackhole)
    };
    let Some(route) = routes.iter().find(is_default) else { return DefaultRoute::Nowhere };
    match route.gateway_id() {
        _ if route.nat_gateway_id.is_some() => DefaultRoute::NatGateway,
        Some(gateway) if gateway.starts_with("igw-") => DefaultRoute::InternetGateway,
        gateway => {
            let targets =
                [gateway, route.transit_gateway_id(), route.instance_id(), route.network_interface_id()];
            DefaultRoute::Other(targets.into_iter().flatten().next().unwrap_or("another network").to_owned())
        }
    }
}

fn security_group(group: &types::SecurityGroup) -> SecurityGroup {
    let mut facts = SecurityGroup {
        vpc: group.vpc_id().unwrap_or_default().to_owned(),
        tags: pairs(group.tags().iter().map(|tag| (tag.key(), tag.value()))),
        ..SecurityGroup::default()
    };
    let admits_https = |rule: &&types::IpPermission| match rule.ip_protocol() {
        Some("tcp" | "6") => rule.from_port <= Some(443) && Some(443) <= rule.to_port,
        protocol => protocol == Some("-1"),
    };
    for rule in group.ip_permissions().iter().filter(admits_https) {
        facts.https_ranges.extend(rule.ip_ranges().iter().filter_map(|r| r.cidr_ip()?.parse::<IpNet>().ok()));
        facts
            .https_sources
            .extend(rule.user_id_group_pairs().iter().filter_map(|pair| pair.group_id.clone()));
        facts
            .https_sources
            .extend(rule.prefix_list_ids().iter().filter_map(|list| list.prefix_list_id.clone()));
    }
    facts
}
