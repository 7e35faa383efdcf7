//! Gives each parameter of a wanted stack its value, or says where the value will come from.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

use super::Binding;
use super::planner::{Planner, Wanted};
use super::shape::Shape;
use crate::facts::{REFUSED_ZONES, Zone};
use crate::finding::change::{NO_SUBNET_IN_ZONES, ZONES_UNUSABLE};
use crate::finding::{Finding, KeyPath};
use crate::model::{Subnets, Version, Vpc, Zones};
use crate::stack::{Input, Kind, Part, Stack, output};

/// The name of the parameter that takes this input.
pub(super) fn parameter_for<'a>(stack: &'a Stack, input: &Input) -> Option<&'a str> {
    stack.inputs.iter().find(|(_, each)| *each == input).map(|(name, _)| name.as_str())
}

impl<'a> Planner<'a> {
    /// The wanted stack with this Kubernetes version. `old` gives what is pinned.
    pub fn bind(&mut self, wanted: &Wanted, version: Version, old: Option<&Shape>) -> Shape {
        let mut parameters = BTreeMap::new();
        for (name, declared) in wanted.template["Parameters"].as_object().into_iter().flatten() {
            let default = || match &declared["Default"] {
                Value::String(text) => Binding::Text(text.clone()),
                Value::Null => Binding::Text(String::new()),
                number => Binding::Text(number.to_string()),
            };
            let previous = || old.and_then(|old| old.parameters.get(name)).cloned();
            let value = match wanted.stack.inputs.get(name) {
                Some(Input::Version) => Some(Binding::Text(version.to_string())),
                // These differ from run to run without being a change, and are set as a step is made.
                Some(Input::Generation | Input::DesiredSize | Input::Creating) => previous(),
                Some(input) => self
                    .pin(&wanted.stack, input, version, old)
                    .or_else(|| self.source(&wanted.stack.part, input)),
                None => None,
            };
            parameters.insert(name.clone(), value.unwrap_or_else(default));
        }
        Shape { template: Rc::clone(&wanted.template), parameters, tags: wanted.stack.tags.clone() }
    }

    /// The value of an input that comes from another stack, the cluster or the network.
    pub fn source(&mut self, part: &Part, input: &Input) -> Option<Binding> {
        match input {
            Input::Output { part, key } => Some(self.output(part, key)),
            Input::Cluster(attribute) => {
                let known = self.live.and_then(|live| live.attribute(*attribute));
                Some(known.map_or(Binding::Cluster(*attribute), Binding::Text))
            }
            Input::ZoneId(index) => Some(Binding::Text(self.zones().get(*index)?.id.clone())),
            Input::ZoneName(index) => Some(Binding::Text(self.zones().get(*index)?.name.clone())),
            Input::ZoneOfSubnet(id) => Some(Binding::Text(self.facts.lookups.subnets.get(id)?.zone.clone())),
            Input::Subnets { subnets, zones } => Some(self.subnets(part, subnets, zones)),
            _ => None,
        }
    }

    pub fn output(&self, part: &Part, key: &str) -> Binding {
        let stack = self.stack_name(part);
        match self.held.get(&stack).and_then(|held| held.outputs.get(key)) {
            Some(value) => Binding::Text(value.clone()),
            None => Binding::Output { stack, key: key.to_owned() },
        }
    }

    /// The zones of a new network, in the order of its subnets. Those that it has already keep their places.
    pub fn zones(&mut self) -> Vec<&'a Zone> {
        let Vpc::New(vpc) = &self.cluster.network.vpc else { return Vec::new() };
        let all = &self.facts.lookups.zones;
        let network = self.held.get(&self.stack_name(&Kind::Network.into()));
        let pinned = network.into_iter().flat_map(|held| held.shape.parameters.values());
        let mut zones: Vec<&Zone> = pinned
            .filter_map(|value| all.iter().find(|zone| *value == Binding::Text(zone.id.clone())))
            .collect();
        let mut usable: Vec<&Zone> =
            all.iter().filter(|zone| !REFUSED_ZONES.contains(&zone.id.as_str())).collect();
        let offered = usable.iter().map(|zone| zone.name.as_str()).collect::<Vec<_>>().join(", ");
        match &vpc.zones {
            Zones::Named(names) => {
                zones.retain(|zone| names.contains(&zone.name));
                usable.retain(|zone| names.contains(&zone.name));
            }
            Zones::Count(_) => {
                let asked_for = |zone: &Zone| {
                    self.cluster.node_groups.values().any(|group| group.zones.contains(&zone.name))
                };
                usable.sort_by_key(|zone| (!asked_for(zone), !zone.offers_all_types));
            }
        }
        usable.retain(|zone| !zones.contains(zone));
        zones.extend(usable);
        zones.truncate(vpc.zones.count());
        if zones.len() < vpc.zones.count() {
            let message =
                format!("in {}, EKS can use only these zones: {offered}", self.cluster.target.region);
            self.findings.push(Finding::new(ZONES_UNUSABLE, KeyPath::of("network.zones"), message));
        }
        zones
    }

    fn subnets(&mut self, part: &Part, subnets: &Subnets, zones: &[String]) -> Binding {
        let known = &self.facts.lookups.subnets;
        let existing =
            |id: &String| (known.get(id).map(|subnet| subnet.zone.clone()), Binding::Text(id.clone()));
        let public = *subnets == Subnets::Public;
        let mut found: Vec<(Option<String>, Binding)> = match (subnets, &self.cluster.network.vpc) {
            (Subnets::Ids(ids), _) => ids.iter().map(existing).collect(),
            (_, Vpc::New(_)) => {
                let key = if public { output::PUBLIC_SUBNET } else { output::PRIVATE_SUBNET };
                let numbered = self.zones().into_iter().zip(1..);
                let subnet = |number: u32| self.output(&Kind::Network.into(), &format!("{key}{number}"));
                numbered.map(|(zone, number)| (Some(zone.name.clone()), subnet(number))).collect()
            }
            (_, Vpc::Existing(vpc)) => {
                let mut ids: Vec<_> =
                    if public { &vpc.public_subnets } else { &vpc.private_subnets }.iter().collect();
                ids.sort();
                ids.into_iter().map(existing).collect()
            }
            (_, Vpc::Attached) => {
                let of_cluster = |id: &String| self.live.is_some_and(|live| live.subnet_ids.contains(id));
                let fitting = known.iter().filter(|(id, subnet)| of_cluster(id) && subnet.public == public);
                fitting.map(|(id, _)| existing(id)).collect()
            }
        };
        let present: Vec<&str> = found.iter().filter_map(|(zone, _)| zone.as_deref()).collect();
        let path = match part.kind {
            Kind::Group => KeyPath::group(&part.key),
            _ => KeyPath::of("network"),
        };
        if let Some(missing) = zones.iter().find(|zone| !present.contains(&zone.as_str())) {
            let message = format!("no subnet of {part} is in {missing}; they are in {}", present.join(", "));
            self.findings.push(Finding::new(NO_SUBNET_IN_ZONES, path.keys("zones"), message));
        } else if found.is_empty() {
            let tier = if public { "public" } else { "private" };
            let message = format!("{part} needs {tier} subnets, and the cluster has none");
            self.findings.push(Finding::new(NO_SUBNET_IN_ZONES, path.keys("subnets"), message));
        }
        found.retain(|(zone, _)| zones.is_empty() || zone.as_ref().is_some_and(|zone| zones.contains(zone)));
        list(found.into_iter().map(|(_, subnet)| subnet).collect())
    }
}

fn list(items: Vec<Binding>) -> Binding {
    let texts =
        items.iter().map(|item| if let Binding::Text(text) = item { Some(text.as_str()) } else { None });
    match texts.collect::<Option<Vec<_>>>() {
        Some(texts) => Binding::Text(texts.join(",")),
        None => Binding::List(items),
    }
}
