//! Whether nodes can reach AWS's APIs and the cluster from their subnet.

use crate::facts::{DefaultRoute, RouteTable, SubnetFacts, VpcEndpoint};
use crate::finding::KeyPath;
use crate::finding::account::{NO_ROUTE, ROUTE_DOUBTFUL, SUBNET_UNFIT};
use crate::model::{GroupKind, NODE_ENDPOINTS, NodeGroup};
use crate::parts::checking::account::{AccountChecks, list};

impl<'a> AccountChecks<'a> {
    /// Checks the way from one subnet to AWS's services, for a group or, without one, for Fargate.
    pub fn way_out(
        &mut self,
        id: &str,
        subnet: &SubnetFacts,
        table: &RouteTable,
        group: Option<&NodeGroup>,
        at: &KeyPath,
    ) -> Option<()> {
        let is_public = table.default_route == DefaultRoute::InternetGateway;
        if table.default_route == DefaultRoute::NatGateway || (is_public && subnet.assigns_public_addresses) {
            return None;
        }
        let is_managed = group.is_some_and(|group| group.kind == GroupKind::Managed);
        // The user's own template may ask for a public address.
        if is_public && !is_managed && group.is_some_and(|group| group.launch_template.is_some()) {
            return None;
        }
        let no_address = |checks: &mut Self| {
            let message =
                format!("subnet `{id}` is public but assigns no public addresses, so nodes could not join");
            let help = "Switch on MapPublicIpOnLaunch for the subnet, or use a private one.";
            checks.advise(SUBNET_UNFIT, at, message, help);
        };
        // EKS User Guide, "Simplify node lifecycle with managed node groups".
        if is_public && is_managed {
            no_address(self);
            return None;
        }

        let leads_there = |endpoint: &&VpcEndpoint| {
            endpoint.route_tables.as_ref().is_none_or(|ids| ids.contains(&table.id))
        };
        let endpoints: Vec<_> =
            self.ask(&self.facts.survey.endpoints, &subnet.vpc, at)?.iter().filter(leads_there).collect();
        let mut needed = self.cluster.required_endpoints();
        needed.retain(|service| group.is_some() || *service != "ec2");
        let lacking = needed.iter().filter(|service| !endpoints.iter().any(|it| it.service == **service));
        let lacking: Vec<&str> = lacking.copied().collect();
        let cut_off = lacking.iter().any(|service| NODE_ENDPOINTS.contains(service));
        let lacks = format!("lacks VPC endpoints for {}", list(&lacking));
        match &table.default_route {
            DefaultRoute::Other(_) if lacking.is_empty() => {}
            DefaultRoute::Other(target) => {
                let message = format!("subnet `{id}` {lacks}, and its default route leads to {target}");
                self.report(ROUTE_DOUBTFUL, at, message);
            }
            _ if cut_off && is_public => no_address(self),
            _ if !lacking.is_empty() => {
                let code = if cut_off { NO_ROUTE } else { ROUTE_DOUBTFUL };
                let message = format!("subnet `{id}` has no route to the internet, and {lacks}");
                self.advise(code, at, message, NO_ROUTE.remedy);
            }
            _ => {}
        }
        // EKS User Guide, "Deploy private clusters with limited internet access".
        if !cut_off && !matches!(table.default_route, DefaultRoute::Other(_)) && !self.has_private_endpoint()
        {
            let message =
                format!("subnet `{id}` has no route to the internet, and the cluster no private endpoint");
            self.advise(NO_ROUTE, at, message, "Switch the cluster's private endpoint on.");
        }
        for endpoint in endpoints.into_iter().filter(|endpoint| needed.contains(endpoint.service.as_str())) {
            self.endpoint_admits(endpoint, id, subnet, group, at);
        }
        None
    }

    fn has_private_endpoint(&self) -> bool {
        match &self.cluster.control_plane {
            Some(plane) => plane.endpoint.private,
            None => self.live_cluster().is_some_and(|live| live.endpoint_access.private),
        }
    }

    fn endpoint_admits(
        &mut self,
        endpoint: &VpcEndpoint,
        id: &str,
        subnet: &SubnetFacts,
        group: Option<&NodeGroup>,
        at: &KeyPath,
    ) -> Option<()> {
        let ask = |id: &String| self.ask(&self.facts.survey.security_groups, id, at)?.as_ref();
        let firewalls: Option<Vec<_>> =
            Vec::from_iter(endpoint.security_groups.iter().map(ask)).into_iter().collect();
        let (firewalls, range) = (firewalls?, subnet.range?);
        let own = group.into_iter().flat_map(|group| &group.security_groups);
        let worn: Vec<&String> = own.chain(self.live_cluster().map(|live| &live.security_group_id)).collect();
        // What a prefix list holds is not looked up.
        let admits = firewalls.iter().any(|firewall| {
            firewall.https_ranges.iter().any(|source| source.contains(&range))
                || firewall
                    .https_sources
                    .iter()
                    .any(|source| source.starts_with("pl-") || worn.contains(&source))
        });
        if !admits && !firewalls.is_empty() {
            let (service, groups) = (&endpoint.service, list(&endpoint.security_groups));
            let message = format!("the VPC endpoint for {service} does not admit nodes in subnet `{id}`");
            self.advise(ROUTE_DOUBTFUL, at, message, format!("Allow port 443 from {range} in {groups}."));
        }
        None
    }
}
