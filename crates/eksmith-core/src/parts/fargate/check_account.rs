//! Whether Fargate takes a profile's subnets.

use crate::cfn::{Kind, Part};
use crate::facts::DefaultRoute;
use crate::finding::KeyPath;
use crate::finding::account::SUBNET_UNFIT;
use crate::model::Subnets;
use crate::parts::checking::account::AccountChecks;

impl AccountChecks<'_> {
    /// A profile takes only subnets with no route to an internet gateway. EKS API Reference,
    /// "CreateFargateProfile".
    pub fn fargate_subnets(&mut self) {
        for (key, profile) in &self.cluster.fargate_profiles {
            if !self.renews(&Part::named(Kind::Fargate, key)) {
                continue;
            }
            let at = KeyPath::of("fargateProfiles").name(key).keys("subnets");
            let (ids, at) = match &profile.subnets[..] {
                [] => self.chosen(&Subnets::Private, at),
                ids => (ids.iter().map(String::as_str).collect(), at),
            };
            let Some(vpc) = self.vpc().filter(|_| !ids.is_empty()) else { continue };
            let (routes, subnets) = (self.ask(&self.facts.survey.routes, vpc, &at), self.subnets(ids, &at));
            let Some((routes, subnets)) = routes.zip(subnets) else { continue };
            for (id, subnet) in subnets {
                if routes.of(id).default_route == DefaultRoute::InternetGateway {
                    let message = format!("subnet `{id}` is public, and Fargate takes only private ones");
                    self.report(SUBNET_UNFIT, &at.name(id), message);
                } else {
                    self.way_out(id, subnet, routes.of(id), None, &at.name(id));
                }
            }
        }
    }
}
