//! Which subnets a stack gets.

use super::zones;
use crate::cfn::{Kind, output};
use crate::facts::{DefaultRoute, Facts};
use crate::finding::account::{NO_LONGER_FOUND, NOT_FOUND};
use crate::finding::change::NO_SUBNET_IN_ZONES;
use crate::finding::{Finding, KeyPath};
use crate::model::{Cluster, Subnets, Vpc};
use crate::parts::checking::account::not_found;
use crate::parts::{Choice, Request, Situation};

/// The ids of the subnets, narrowed to `zones` if there are any.
pub fn choose(
    situation: Situation,
    request: &Request,
    subnets: &Subnets,
    zones: &[String],
    findings: &mut Vec<Finding>,
) -> Choice {
    let Situation { cluster, facts, .. } = situation;
    let public = *subnets == Subnets::Public;
    let is_new = matches!(cluster.network.vpc, Vpc::New(_)) && !matches!(subnets, Subnets::Ids(_));
    // Each with its zone, which is unknown for an existing subnet that is gone.
    let mut found: Vec<(Option<&str>, String)> = if is_new {
        let key = if public { output::PUBLIC_SUBNET } else { output::PRIVATE_SUBNET };
        let numbered = zones::choose(situation, findings).into_iter().zip(1..);
        numbered.map(|(zone, number)| (Some(zone.name.as_str()), format!("{key}{number}"))).collect()
    } else {
        let ids = existing(situation, subnets).into_iter();
        ids.map(|id| (facts.subnet(id).map(|subnet| subnet.zone.as_str()), id.to_owned())).collect()
    };
    // One that is gone stays where it was chosen before, or its loss alone would replace the group.
    let was_chosen = |id: &str| request.previous.is_some_and(|list| list.split(',').any(|old| old == id));
    if cluster.network.vpc == Vpc::Attached && !matches!(subnets, Subnets::Ids(_)) {
        let all = situation.live.into_iter().flat_map(|live| &live.subnet_ids);
        found.extend(
            all.filter(|id| facts.subnet(id).is_none() && was_chosen(id)).map(|id| (None, id.clone())),
        );
        found.sort_by(|(_, one), (_, other)| one.cmp(other));
    }

    let part = request.part;
    let at = if part.kind == Kind::Group { KeyPath::group(&part.key) } else { KeyPath::of("network") };
    let present: Option<Vec<&str>> = found.iter().map(|(zone, _)| *zone).collect();
    if let Some(present) = present
        && let Some(missing) = zones.iter().find(|zone| !present.contains(&zone.as_str()))
    {
        let message = format!("no subnet of {part} is in {missing}; they are in {}", present.join(", "));
        findings.push(Finding::new(NO_SUBNET_IN_ZONES, at.keys("zones"), message));
    } else if found.is_empty() {
        let tier = if public { "public" } else { "private" };
        let message = format!("{part} needs {tier} subnets, and the cluster has none");
        findings.push(Finding::new(NO_SUBNET_IN_ZONES, at.keys("subnets"), message));
    }
    found.retain(|(zone, id)| {
        zones.is_empty()
            || zone.map_or_else(|| was_chosen(id), |zone| zones.iter().any(|wanted| wanted == zone))
    });
    let chosen: Vec<String> = found.into_iter().map(|(_, subnet)| subnet).collect();
    if is_new { Choice::Outputs(Kind::Network.into(), chosen) } else { Choice::Text(chosen.join(",")) }
}

/// The sorted ids of the existing subnets that a choice stands for. A new network has none.
pub fn existing<'a>(Situation { cluster, facts, live }: Situation<'a>, subnets: &'a Subnets) -> Vec<&'a str> {
    let public = *subnets == Subnets::Public;
    let mut ids: Vec<&String> = match (subnets, &cluster.network.vpc) {
        (Subnets::Ids(ids), _) => ids.iter().collect(),
        (_, Vpc::New(_)) => Vec::new(),
        (_, Vpc::Existing(vpc)) => {
            if public { &vpc.public_subnets } else { &vpc.private_subnets }.iter().collect()
        }
        (_, Vpc::Attached) => {
            let Some(live) = live else { return Vec::new() };
            let routes = facts.survey.routes.need(&live.vpc_id);
            let is_public = |id| {
                routes.is_some_and(|routes| routes.of(id).default_route == DefaultRoute::InternetGateway)
            };
            live.subnet_ids
                .iter()
                .filter(|id| facts.subnet(id).is_some() && is_public(id) == public)
                .collect()
        }
    };
    ids.sort();
    ids.into_iter().map(String::as_str).collect()
}

/// Reports the subnets that the spec names and the account lacks. Beside stacks that exist this only warns, and
/// the checks refuse a change that needs one.
pub fn check_named(cluster: &Cluster, facts: &Facts) -> Vec<Finding> {
    let gone =
        named(cluster).into_iter().filter(|(_, id)| matches!(facts.survey.subnets.need(*id), Some(None)));
    let code = if facts.live.stacks.is_empty() { NOT_FOUND } else { NO_LONGER_FOUND };
    gone.map(|(at, id)| Finding::new(code, at, not_found(cluster, facts, "subnet", id))).collect()
}

/// Every existing subnet that the spec names, with where.
fn named(cluster: &Cluster) -> Vec<(KeyPath, &String)> {
    let mut lists = Vec::new();
    if let Vpc::Existing(vpc) = &cluster.network.vpc {
        lists.push((KeyPath::of("network.privateSubnets"), &vpc.private_subnets));
        lists.push((KeyPath::of("network.publicSubnets"), &vpc.public_subnets));
        lists.push((KeyPath::of("network.podSubnets"), &vpc.pod_subnets));
    }
    lists.extend(
        cluster.control_plane.iter().map(|plane| (KeyPath::of("controlPlane.subnets"), &plane.subnets)),
    );
    for (name, profile) in &cluster.fargate_profiles {
        lists.push((KeyPath::of("fargateProfiles").name(name).keys("subnets"), &profile.subnets));
    }
    for (key, group) in &cluster.node_groups {
        if let Subnets::Ids(ids) = &group.subnets {
            lists.push((KeyPath::group(key).keys("subnets"), ids));
        }
    }
    lists.into_iter().flat_map(|(at, ids)| ids.iter().map(move |id| (at.name(id), id))).collect()
}
