//! Which zones a new network takes.

use std::collections::BTreeSet;

use crate::cfn::Kind;
use crate::facts::{REFUSED_ZONES, StackState, Zone};
use crate::finding::change::ZONES_UNUSABLE;
use crate::finding::{Finding, KeyPath};
use crate::model::{Vpc, Zones};
use crate::parts::Situation;

/// The zones of a new network, in the order of its subnets. Those that it has already keep their places.
pub fn choose<'a>(situation: Situation<'a>, findings: &mut Vec<Finding>) -> Vec<&'a Zone> {
    let Situation { cluster, facts, .. } = situation;
    let Vpc::New(vpc) = &cluster.network.vpc else { return Vec::new() };
    let network =
        facts.live.stack(&Kind::Network.into()).filter(|stack| stack.state() != StackState::Unusable);
    let offerings = if network.is_none() { offerings(situation) } else { Vec::new() };
    let all = facts.survey.zones.need(()).map_or(&[][..], Vec::as_slice);
    let pinned = network.into_iter().flat_map(|stack| stack.parameters.values());
    let mut zones: Vec<&Zone> =
        pinned.filter_map(|value| all.iter().find(|zone| zone.id == *value)).collect();
    let eligible = || all.iter().filter(|zone| !REFUSED_ZONES.contains(&zone.id.as_str()));
    let mut usable: Vec<&Zone> = eligible().collect();
    match &vpc.zones {
        Zones::Named(names) => {
            zones.retain(|zone| names.contains(&zone.name));
            usable.retain(|zone| names.contains(&zone.name));
        }
        Zones::Count(_) => usable.sort_by_cached_key(|zone| {
            let asked_for = cluster.node_groups.values().any(|group| group.zones.contains(&zone.name));
            (!asked_for, !offerings.iter().all(|offered| offered.contains(&zone.name)))
        }),
    }
    usable.retain(|zone| !zones.contains(zone));
    zones.extend(usable);
    zones.truncate(vpc.zones.count());
    if zones.len() < vpc.zones.count() {
        let offered = eligible().map(|zone| zone.name.as_str()).collect::<Vec<_>>().join(", ");
        let message = format!("in {}, EKS can use only these zones: {offered}", cluster.target.region);
        findings.push(Finding::new(ZONES_UNUSABLE, KeyPath::of("network.zones"), message));
    }
    zones
}

/// The zones of each of the spec's instance types. They only break ties, so the plan can do without them.
fn offerings<'a>(Situation { cluster, facts, .. }: Situation<'a>) -> Vec<&'a BTreeSet<String>> {
    let types = cluster.node_groups.values().flat_map(|group| group.all_types()).map(|kind| &kind.name);
    let answers = BTreeSet::from_iter(types).into_iter().map(|name| facts.survey.offerings.ask(name));
    answers.filter_map(|answer| answer?.as_ref().ok()).filter(|zones| !zones.is_empty()).collect()
}
